//! The keys of a run of version 1, so that it resumes with no call repeated. No other run comes here.
//!
//! There, a handler's key held its whole prompt, no key held a model object's settings, and an item's
//! prompt held every earlier loop's results and its own images.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::keys::Keys;
use super::prompt::Prompter;
use super::{Context, Earlier, Inputs, Output, SourceId, WorkItem};
use crate::core::error::{Code, Error, Result};
use crate::core::ids::{TaskId, TaskRunId};
use crate::core::key::Key;
use crate::host::Host;
use crate::host::request::FormerFingerprints;
use crate::store::journal::Journal;

/// Each of the maps is by task run.
#[derive(Default)]
pub struct FormerContexts {
    /// By task, as [`FormerFingerprints`] gives them.
    fingerprints: Vec<(String, bool)>,
    /// The results that version 1 showed a loop's items.
    shown: RefCell<HashMap<TaskRunId, Rc<[Shown]>>>,
    /// The items, or `None` for the task run itself, whose result version 1 did not have.
    added: RefCell<HashMap<TaskRunId, HashSet<Option<usize>>>>,
    /// A loop's joined results without those, and their digest.
    joined: RefCell<HashMap<TaskRunId, (Rc<str>, Key)>>,
}

impl FormerContexts {
    pub async fn open(host: &dyn Host) -> Result<Self> {
        let fingerprints = host.query(FormerFingerprints {}).await.into_json(Code::Internal)?;
        Ok(Self { fingerprints, ..Self::default() })
    }

    /// `earlier` as the item at `index` was shown it when version 1 last ran, if it was.
    fn as_it_was(&self, earlier: Earlier, index: Option<usize>) -> Option<Earlier> {
        let added = self.added.borrow();
        let Some(added) = added.get(&earlier.task_run) else { return Some(earlier) };
        let Output::Items(items) = &earlier.output else {
            return (!added.contains(&index.filter(|_| earlier.is_partner))).then_some(earlier);
        };
        let join = || {
            let kept = items
                .outputs
                .iter()
                .enumerate()
                .filter(|(at, _)| !added.contains(&Some(items.picks.index_at(*at))));
            let text = kept.filter_map(|(_, text)| text.as_deref()).collect::<Vec<_>>().join("\n\n");
            let digest = Key::ROOT.with([&text]);
            (text.into(), digest)
        };
        let (text, digest) = self.joined.borrow_mut().entry(earlier.task_run).or_insert_with(join).clone();
        Some(Earlier { output: Output::Text(text), known_digest: Some(digest), ..earlier })
    }
}

struct Shown {
    task_run: TaskRunId,
    task: TaskId,
    name: Rc<str>,
    /// `None` if each item's own context has it, or has rightly left it out.
    output: Option<Output>,
}

impl WorkItem<'_> {
    /// For a loop over `source`, which the task run `publisher` made. `shared` is what its items are shown today.
    pub fn note_former_context(&self, shared: &Context, source: &SourceId, publisher: Option<TaskRunId>) {
        if !self.run.ctx.journal.as_deref().is_some_and(Journal::has_former_keys) {
            return;
        }
        let was_shown = |earlier: &&Earlier| match (&earlier.output, source) {
            // Version 1 had no results by name.
            _ if earlier.only_if_quoted => false,
            (Output::Items(partner), _) if partner.source == *source => true,
            (Output::File(filed), SourceId::File(path)) if filed.target.path == *path => false,
            _ if Some(earlier.task_run) != publisher => true,
            _ => publisher == self.context.previous && self.task.quotes_previous(),
        };
        let shown = self.context.earlier.iter().filter(was_shown).map(|earlier| {
            let is_still_shown = shared.earlier.iter().any(|other| other.task_run == earlier.task_run);
            let output = (!is_still_shown).then(|| earlier.output.clone());
            // Joined now, or each item would add up its size again.
            output.as_ref().map(Output::text);
            Shown { task_run: earlier.task_run, task: earlier.task, name: earlier.name.clone(), output }
        });
        self.run.keys.former.shown.borrow_mut().insert(self.task_run, shown.collect());
    }

    /// Notes that it has a result, which came from the record `replayed` or is new.
    pub(super) fn note_former_result(&self, journal: &Journal, replayed: Option<i64>) {
        let Some(last) = journal.last_former_record().filter(|_| journal.has_former_keys()) else { return };
        if replayed.is_none_or(|id| id > last) {
            self.run.keys.former.added.borrow_mut().entry(self.task_run).or_default().insert(self.id().item);
        }
    }

    /// `None` if version 1 could not have done this work item.
    pub(super) async fn former_key(
        &self,
        journal: &Journal,
        prompter: &Prompter<'_>,
        inputs: &Inputs,
    ) -> Option<Key> {
        let former = &self.run.keys.former;
        let (fingerprint, ignores_prompt) = &former.fingerprints[self.task.id];
        let shown = former.shown.borrow().get(&self.task_run).cloned();
        let earlier: Vec<_> = match &shown {
            Some(shown) => shown.iter().filter_map(|shown| shown.for_item(&self.context)).collect(),
            None => self.context.earlier.clone(),
        };
        // A result that has come since must not hide the record of a work item that does not depend on it.
        let is_unread = |earlier: &Earlier| match self.task.member {
            Some(_) => self.context.earlier.iter().all(|own| own.task_run != earlier.task_run),
            None => *ignores_prompt,
        };
        let earlier: Vec<_> = (earlier.into_iter())
            .filter_map(|one| if is_unread(&one) { former.as_it_was(one, self.id().item) } else { Some(one) })
            .collect();
        let previous =
            self.context.previous.filter(|previous| earlier.iter().any(|one| one.task_run == *previous));
        let context = Context { earlier, previous };
        let work = WorkItem { item: self.item.clone(), context, fields: None, ..*self };
        let of_task = journal.root.with([&self.task.name, fingerprint]);
        work.with_inputs(of_task, journal, &prompter.with_whole_item(&work), inputs).await.ok()
    }
}

impl Shown {
    fn for_item(&self, own: &Context) -> Option<Earlier> {
        let Self { task_run, task, ref name, .. } = *self;
        let earlier = match self.output.clone() {
            Some(output) => Earlier {
                task_run,
                task,
                name: name.clone(),
                output,
                is_partner: false,
                only_if_quoted: false,
                known_digest: None,
            },
            None => own.earlier.iter().find(|earlier| earlier.task_run == task_run)?.clone(),
        };
        Some(Earlier { only_if_quoted: false, ..earlier })
    }
}

/// Lets a work item go on under its former key, and with it find its stored turns, decisions and result.
pub fn adopt(journal: &Journal, mut keys: Keys) -> Result<Keys> {
    let Some(former) = keys.former.map(|key| journal.next_former_with(key)) else { return Ok(keys) };
    keys.former = Some(former);
    // Workers look only under an order's own key. Their runs expire, and keep the former keys until then.
    let on_workers = journal.last_former_record().is_none();
    let own = keys.handler.as_mut().map_or(&mut keys.record, |handler| &mut handler.idempotency);
    *own = if on_workers { former } else { pin(journal, *own, former)? };
    if on_workers {
        keys.record = former;
    }
    Ok(keys)
}

/// The first key to meet a former one takes its place for good. So it lasts when only the former would
/// change, and a work item that only today's key tells from that one does not get its result.
fn pin(journal: &Journal, key: Key, former: Key) -> Result<Key> {
    let (alias, claim) = (key.with(["alias"]), former.with(["claimed"]));
    if let Some(found) = journal.find(alias)? {
        return Key::try_from(found.text).map_err(Error::internal);
    }
    if journal.find(claim)?.is_some() {
        return Ok(key.with(["unclaimed"]));
    }
    if key != former {
        journal.put(alias, former.to_string(), None);
        journal.put(claim, String::new(), None);
    }
    Ok(former)
}
