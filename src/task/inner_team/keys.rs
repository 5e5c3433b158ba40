//! Keeps the stored steps of one row apart from those of another.
//!
//! Equal work items are told apart by the order in which they come, but rows reach their later steps in any
//! order. So each step's number is settled when its row begins, from the part of the row that the step depends on.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::core::ids::TaskId;
use crate::core::key::Key;
use crate::store::journal::Journal;
use crate::task::{Task, WorkItem};

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct StepKeys {
    /// For each step, and each step of a step's team: what its keys begin with.
    roots: Vec<(TaskId, Key)>,
    /// A step has been asked for again.
    pub is_redone: bool,
}

impl WorkItem<'_> {
    /// What its keys begin with.
    pub(in crate::task) fn key_root(&self, journal: &Journal) -> Key {
        self.root_of(self.task).unwrap_or(journal.root)
    }

    fn root_of(&self, step: &Task) -> Option<Key> {
        let roots = &self.step_keys()?.roots;
        roots.iter().find(|(task, _)| *task == step.id).map(|(_, root)| *root)
    }

    pub(in crate::task) fn step_keys(&self) -> Option<&StepKeys> {
        self.run.inner.as_ref()?.keys.as_deref()
    }

    /// Notes `key`, and says how often it has come before in this run of its team.
    pub(in crate::task) fn count(&self, journal: &Journal, key: Key) -> u64 {
        match &self.run.inner {
            Some(run) => *run.seen.borrow_mut().entry(key).and_modify(|seen| *seen += 1).or_default(),
            None => journal.count(key),
        }
    }

    /// The key of this work item, whose work is a team, and those of its steps.
    pub(in crate::task) fn number_steps(&self, journal: &Journal) -> (Key, StepKeys) {
        let mut numbered: Vec<(Key, Key)> = Vec::new();
        let mut number = |part: Key| match numbered.iter().find(|(known, _)| *known == part) {
            Some(&(_, key)) => key,
            None => {
                let repeats = self.count(journal, part.with([self.task.id.0.to_le_bytes()]));
                let key = part.numbered(repeats + self.passed_over(Some(part)));
                numbered.push((part, key));
                key
            }
        };
        let whole = self.with_item(Key::ROOT);
        let own = self.key_root(journal).with([self.task.name.as_bytes(), number(whole).as_ref()]);
        let roster = &self.run.keys.roster;
        let mut keys = StepKeys { roots: Vec::new(), is_redone: self.is_redone() };
        // A step depends on what those before it were shown, and with a paired loop on any of the item.
        let mut quoted = self.context.earlier.iter().all(|earlier| !earlier.is_partner).then(Quoted::new);
        for step in self.task.all_steps() {
            quoted = quoted.and_then(|quoted| self.quote(step, quoted));
            let redo = roster.redone.get(&step.name);
            let root = self.root_of(step).unwrap_or_else(|| {
                journal.root.numbered(roster.rank(&step.name)).with(redo.map(String::as_str))
            });
            keys.roots.push((step.id, root.with([number(quoted.as_ref().map_or(whole, digest))])));
            keys.is_redone |= redo.is_some();
        }
        (own, keys)
    }

    /// Each part of its item that [`Self::number_steps`] may number, the whole item first.
    pub(in crate::task) fn parts_for_steps(&self) -> Vec<Key> {
        let (mut parts, mut quoted) = (vec![self.with_item(Key::ROOT)], Some(Quoted::new()));
        for step in self.task.all_steps() {
            quoted = quoted.and_then(|quoted| self.quote(step, quoted));
            parts.extend(quoted.as_ref().map(digest));
        }
        parts.dedup();
        parts
    }

    /// Adds to `quoted` the item's fields that a step's prompt quotes. `None` if the step may depend on any.
    fn quote<'a>(&'a self, step: &'a Task, mut quoted: Quoted<'a>) -> Option<Quoted<'a>> {
        let item = self.item.as_ref().filter(|_| step.member.is_some())?;
        let mut fields = step.slots().filter_map(|(name, _)| Some((name, item.slot(name)?))).peekable();
        fields.peek()?;
        quoted.extend(fields);
        Some(quoted)
    }
}

type Quoted<'a> = BTreeMap<&'a str, Cow<'a, str>>;

fn digest(quoted: &Quoted) -> Key {
    Key::ROOT.with(quoted.iter().flat_map(|(name, text)| [name.as_bytes(), text.as_bytes()]))
}
