//! Spools results as they come, each as the line that a later call is shown.

use std::collections::BTreeMap;

use serde_json::json;

use crate::core::error::{Error, Result};
use crate::core::ids::TaskId;
use crate::output::Accepted;
use crate::store::spool::{Spool, Spooled};
use crate::task::{GroupBy, Reducer, WorkItem, field_of};
use crate::team::references::TEXT;

/// Gathers a loop's results for one task that reduces them.
pub struct Collector<'a> {
    task: TaskId,
    group_by: Option<&'a GroupBy>,
    /// A failure here is that task's, and not the loop's.
    spool: Result<Spool>,
    /// There are results that should have the field or column to group by, and whether any of them did.
    has_group: Option<bool>,
}

impl<'a> Collector<'a> {
    pub fn all_of(whole: &WorkItem<'a>) -> Vec<Self> {
        let new = |Reducer { task, group_by }: &'a Reducer| Self {
            task: *task,
            group_by: group_by.as_ref(),
            spool: Spool::new(),
            has_group: None,
        };
        whole.task.reducers.iter().map(new).collect()
    }

    pub fn add(&mut self, work: &WorkItem, raw: &str) {
        let Ok(spool) = &self.spool else { return };
        let group = self.group_by.and_then(|by| group_of(by, work, raw));
        let is_due = |by: &GroupBy| match &by.within {
            Some(step) => field_of(work.fields.as_deref().unwrap_or(raw), step).is_some(),
            None => by.is_field != Some(true),
        };
        if self.has_group != Some(true) && self.group_by.is_some_and(is_due) {
            self.has_group = Some(group.is_some());
        }
        let group = group.filter(|value| value != "null").unwrap_or_default().trim().into();
        if let Err(error) =
            spool.add(&Spooled { group, place: work.index(), items: 1, text: line_of(work, raw) })
        {
            self.spool = Err(error);
        }
    }

    /// For a loop that has a result.
    pub fn hand_over(self, whole: &WorkItem) {
        let spool = match self.group_by.filter(|_| self.has_group == Some(false)) {
            Some(by) => Err(no_such_group(&by.path, &whole.task.own_name)),
            None => self.spool,
        };
        whole.run.spools.borrow_mut().insert(self.task, spool);
    }
}

pub fn no_such_group(path: &str, task: &str) -> Error {
    Error::option(format!(
        "groupBy names \"{path}\", which no result of \"{task}\" has, and no item of its input. \
        For a field of a model's answer, give its task an outputSchema."
    ))
}

fn group_of(GroupBy { path, is_field, .. }: &GroupBy, work: &WorkItem, raw: &str) -> Option<String> {
    let json = work.fields.as_deref().unwrap_or(raw);
    let field = || {
        let of_step = || field_of(work.fields.as_deref()?, path.strip_suffix(TEXT)?.strip_suffix('.')?);
        field_of(json, path)
            .or_else(|| (path == TEXT && *is_field != Some(true)).then(|| raw.into()))
            .or_else(of_step)
    };
    let column = || {
        let item = work.item.as_ref()?;
        item.slot(path).or_else(|| item.field(path)).map(Into::into)
    };
    match is_field {
        Some(true) => field(),
        Some(false) => column(),
        None => field().or_else(column),
    }
}

/// One JSON value with no line break, so that no result can pose as two.
fn line_of(work: &WorkItem, raw: &str) -> String {
    let is_json =
        || work.task.expects().schema.is_some() && serde_json::from_str::<serde::de::IgnoredAny>(raw).is_ok();
    match work.fields.as_deref().or_else(|| is_json().then_some(raw)) {
        // In JSON, a line can end only between tokens.
        Some(json) => json.split(['\r', '\n']).map(str::trim).collect(),
        None => json!(raw).to_string(),
    }
}

/// Gathers the answers to one level's batches, which are the next level's lines.
pub struct Answers {
    pub spool: Spool,
    /// By group: its first batch that failed, with the place of that.
    pub faults: BTreeMap<String, (usize, Error)>,
}

impl Answers {
    pub fn add(&mut self, work: &WorkItem, outcome: &Result<Accepted>) {
        let Some(batch) = work.batch() else { return };
        let (group, place, items) = (batch.role.group.clone().unwrap_or_default(), batch.place, batch.items);
        // One that failed still counts towards the size of its group.
        let answer = outcome.as_ref().map(|accepted| line_of(work, &accepted.raw)).unwrap_or_default();
        let text = format!(r#"{{"items":{items},"answer":{answer}}}"#);
        let added = self.spool.add(&Spooled { group: group.clone(), place, items, text });
        if let Some(error) = outcome.as_ref().err().cloned().or(added.err())
            && self.faults.get(&group).is_none_or(|(first, _)| place < *first)
        {
            let error = error.within(format_args!("The call for {items} results from item {place} on"));
            self.faults.insert(group, (place, error));
        }
    }
}
