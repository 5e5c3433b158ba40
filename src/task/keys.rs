//! What a work item is known by in its run's journal.

use std::cell::RefCell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::former::FormerContexts;
use super::prompt::Prompter;
use super::roster::{Redo, Roster};
use super::{Context, ExecutionState, Inputs, Item, ItemValue, Output, Task, WorkItem};
use crate::agent::recall::Recalled;
use crate::core::error::{Code, Result};
use crate::core::ids::TaskRunId;
use crate::core::key::Key;
use crate::host::{Given, Host};
use crate::io::attachment::Attachment;
use crate::store::journal::Journal;

#[derive(Clone, Copy)]
pub struct Keys {
    /// That of its result.
    pub record: Key,
    pub handler: Option<HandlerKeys>,
    /// In a run of version 1: the one key that it had there.
    pub former: Option<Key>,
}

/// A handler's record is found without its prompt, which it may never read.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct HandlerKeys {
    pub idempotency: Key,
    /// A digest of the prompt, for the record of a handler that reads it.
    pub input: Key,
    /// Without its source, so that mending a handler costs none of its agents' answers.
    #[serde(skip)]
    #[cfg_attr(test, ts(skip))]
    pub nested: Option<Key>,
}

impl Keys {
    /// Where its result may be. A handler's record of version 1 holds only for the prompt that it was made with.
    pub fn records(&self) -> impl Iterator<Item = Key> + use<> {
        let former = self.handler.and(self.former).filter(|&former| former != self.record);
        [self.record].into_iter().chain(former)
    }

    /// What the steps on the way to its result, and a person's decision on that, are stored under.
    pub fn steps(&self) -> Key {
        self.handler.map_or(self.record, |handler| handler.idempotency)
    }

    /// What the answers of the agents that are called in it are stored under.
    pub fn nested_calls(&self) -> Key {
        self.handler.and_then(|handler| handler.nested).unwrap_or(self.steps())
    }

    /// What the calls made in its completion hooks are stored under.
    pub fn hooks(&self) -> Key {
        self.record.with(["hooks"])
    }

    /// What a person's decision on its prompt is stored under.
    pub fn prompt(&self) -> Key {
        let Some(handler) = self.handler else { return self.record };
        self.former.unwrap_or_else(|| self.record.with([handler.input]))
    }
}

/// What a run's keys depend on besides their own work items.
#[derive(Default)]
pub struct KeyState {
    pub(super) roster: Roster,
    /// By task run and index, for an item that is not the first of its kind: how many came before.
    repeats: RefCell<HashMap<(TaskRunId, usize), u64>>,
    pub(super) former: FormerContexts,
}

impl KeyState {
    pub async fn open(
        host: &dyn Host,
        journal: &Journal,
        tasks: &[&Task],
        redo: Option<Redo>,
    ) -> Result<Self> {
        let former =
            if journal.has_former_keys() { FormerContexts::open(host).await? } else { Default::default() };
        Ok(Self { roster: Roster::open(journal, tasks, redo).await?, former, ..Self::default() })
    }
}

impl WorkItem<'_> {
    /// Its task has been asked for again, so no earlier answer will do.
    pub(super) fn is_redone(&self) -> bool {
        self.run.keys.roster.redone.contains_key(&self.task.name)
            || self.step_keys().is_some_and(|keys| keys.is_redone)
    }

    /// What the host needs to tell whether a handler's `input` and `previousResult` are the same.
    pub(super) fn given(&self, state: &ExecutionState) -> Option<Given> {
        let (input, previous) = (state.keys.as_ref()?.handler?.input, self.context.previous);
        Some(Given { input, previous, is_partner: self.context.previous_is_partner() })
    }

    /// A loop calls this for each item in input order, also for one that cannot run yet. Otherwise an
    /// equal item after that one would have another key in the call in which both run.
    pub fn count_item(&self) {
        let (Some(journal), true, Some(item)) =
            (self.run.ctx.lasting_journal(), self.task.is_handler(), &self.item)
        else {
            return;
        };
        let repeats = self.count(journal, self.with_item(self.key_root(journal).with([&self.task.name])));
        let repeats = repeats + self.passed_over(None);
        if repeats > 0 {
            self.run.keys.repeats.borrow_mut().insert((self.task_run, item.index), repeats);
        }
    }

    /// A loop with a sample calls this for every item in input order. Equal items are numbered as they come, so
    /// those that are passed over must count, or the full run would give their keys to other rows.
    pub fn count_equals(&self, item: &Item, is_picked: bool, is_paired: bool) -> Vec<(Key, u64)> {
        let Some(journal) = self.run.ctx.lasting_journal() else { return Vec::new() };
        let work = WorkItem { item: Some(item.clone()), context: Context::default(), fields: None, ..*self };
        let task = self.task;
        let is_quoted = task.description.slots().any(|slot| slot.doubled && item.slot(slot.name).is_some());
        let parts = match task.member {
            None => work.parts_for_steps(),
            // Equal items need not make equal requests.
            Some(_)
                if is_paired || task.recall.as_ref().is_some_and(|recall| recall.searches_knowledge()) =>
            {
                Vec::new()
            }
            Some(_) if is_quoted => {
                let values: Vec<_> = task.slots().filter_map(|(name, _)| item.slot(name)).collect();
                vec![Key::ROOT.with(values.iter().map(|value| value.as_bytes()))]
            }
            Some(_) => vec![work.with_item(Key::ROOT)],
        };
        let count = |part: Key, among: &str| self.count(journal, part.with([among, &task.name]));
        let passed = |part| (part, count(part, "all") - if is_picked { count(part, "sample") } else { 0 });
        parts.into_iter().map(passed).collect()
    }

    /// How many earlier items that equal its own in `part`, or else in the first, are not in its loop's sample.
    pub(super) fn passed_over(&self, part: Option<Key>) -> u64 {
        let mut passed = self.item.iter().flat_map(|item| &item.sampled).flat_map(|sampled| &sampled.passed);
        passed.find(|(own, _)| part.is_none_or(|part| part == *own)).map_or(0, |&(_, count)| count)
    }

    /// These do not yet tell equal work items apart.
    pub(super) async fn draft_keys(
        &self,
        journal: &Journal,
        prompter: &Prompter<'_>,
        inputs: &Inputs,
    ) -> Result<Keys> {
        let task = self.task;
        let fingerprint = task.fingerprint.borrow().today.clone();
        let former = match journal.has_former_keys() && !self.is_redone() && self.run.inner.is_none() {
            true => Box::pin(self.former_key(journal, prompter, inputs)).await,
            false => None,
        };
        if let Some(member) = &task.member {
            let request = self.request_identity(member, journal, prompter, inputs).await?;
            let rank = self.run.keys.roster.rank(&task.name).to_le_bytes();
            let record = self.key_root(journal).with([request.as_ref(), fingerprint.as_bytes(), &rank]);
            let record = self.with_contents(record);
            return Ok(Keys { record, handler: None, former });
        }
        let of_task = self.with_redo(self.key_root(journal).with([&task.name, &fingerprint]));
        let input = self.with_inputs(of_task, journal, prompter, inputs).await?;
        let record = self.with_item(of_task.with(["handler", &prompter.own_description()]));
        Ok(Keys { record, handler: Some(HandlerKeys { idempotency: record, input, nested: None }), former })
    }

    /// Makes them this work item's alone. The order of these calls is what tells equal work items apart.
    pub(super) fn number_keys(&self, journal: &Journal, mut keys: Keys) -> Result<Keys> {
        match &mut keys.handler {
            // Counted first, so that a redo of one task does not pass its answers to an equal one.
            None => {
                let repeats = self.count(journal, keys.record) + self.passed_over(None);
                keys.record = self.with_redo(keys.record.numbered(repeats));
            }
            Some(handler) => {
                let repeats = match &self.item {
                    Some(item) => self.run.keys.repeats.borrow().get(&(self.task_run, item.index)).copied(),
                    None => Some(self.count(journal, self.key_root(journal).with([&self.task.name]))),
                };
                keys.record = keys.record.numbered(repeats.unwrap_or_default());
                let (name, fingerprint) = (&self.task.name, self.task.fingerprint.borrow());
                let of_task = [name]
                    .into_iter()
                    .chain(&fingerprint.version)
                    .chain(self.run.keys.roster.redone.get(name));
                handler.nested = Some(
                    self.with_item(self.key_root(journal).with(of_task))
                        .numbered(repeats.unwrap_or_default()),
                );
                handler.idempotency = match self.run.input.request.as_str() {
                    "" => keys.record,
                    request if self.run.inner.is_some() => keys.record.with([request]),
                    request => keys.record.with([journal.digest_of(None, || Key::ROOT.with([request]))]),
                };
                keys.record = self.with_files(keys.record);
            }
        }
        super::former::adopt(journal, keys)
    }

    fn with_redo(&self, key: Key) -> Key {
        self.run.keys.roster.redone.get(&self.task.name).map_or(key, |call| key.with([call]))
    }

    /// Covers all that the engine gives a handler, or in version 1 a model. Memory is left out, since the run
    /// itself adds to it.
    pub(super) async fn with_inputs(
        &self,
        key: Key,
        journal: &Journal,
        prompter: &Prompter<'_>,
        inputs: &Inputs,
    ) -> Result<Key> {
        let task = self.task;
        let recalled = Recalled { memory: Vec::new(), knowledge: inputs.recalled.knowledge.clone() };
        let key = match prompter.add_to_key(key, &recalled, journal) {
            Ok(key) => key,
            // A handler need not read its prompt.
            Err(error)
                if task.member.is_some()
                    || error.code == Code::Internal
                    || prompter.check_item().is_err() =>
            {
                return Err(error);
            }
            Err(_) => key
                .with(self.context.earlier.iter().map(|earlier| earlier.digest(journal)))
                .with([prompter.fill(&task.description)]),
        };
        let Some(member) = &task.member else { return Ok(self.with_item(key)) };
        let system = member.agent.system_message(self.context.previous_text());
        let models = member.models(self.run.host()).await?;
        Ok(key.with([system, models]).with(inputs.attachments.iter().flat_map(Attachment::identity)))
    }

    /// Results that were not kept are read from their file, where no read is seen. An item has its own row.
    fn with_files(&self, key: Key) -> Key {
        let shown = self.context.earlier.iter().filter(|_| self.item.is_none());
        shown.fold(key, |key, earlier| match &earlier.output {
            Output::File(filed) => key.with([&filed.digest]),
            _ => key,
        })
    }

    /// A handler or a tool may read an item's file, of which the prompt has only the path.
    fn with_contents(&self, key: Key) -> Key {
        self.items().filter_map(|item| item.value.file()?.digest).fold(key, |key, digest| key.with([digest]))
    }

    pub(super) fn with_item(&self, key: Key) -> Key {
        let key = self.with_contents(key);
        match &self.item {
            Some(Item { value: ItemValue::Row(row), .. }) => key.with([row.json()]),
            Some(item) => key.with(item.field("").as_deref()),
            None => key,
        }
    }
}
