//! A task that reduces a loop's results. It is a loop itself, whose items are batches of those results.

use std::cell::RefCell;
use std::collections::HashMap;

use serde::Deserialize;

use super::prompt::Prompter;
use super::{Item, ItemValue, Source, Task, Variables, WorkItem};
use crate::agent::Member;
use crate::agent::recall::{Recalled, add_section};
use crate::core::error::{Error, Result};
use crate::core::ids::TaskId;
use crate::host::BatchRole;
use crate::store::spool::Spool;

/// The slot that stands for a group's value.
pub const GROUP_SLOT: &str = "group";

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct Reduce {
    /// The name of the loop.
    pub of: String,
    pub group_by: Option<String>,
    pub max_input_tokens: Option<usize>,
}

/// What a loop knows of a task that reduces it.
pub struct Reducer {
    pub task: TaskId,
    pub group_by: Option<GroupBy>,
}

pub struct GroupBy {
    pub path: String,
    /// Whether the loop's results have that field, if that is known before they are made.
    pub is_field: Option<bool>,
    /// The step or field that it leads into, if no schema says that this has it.
    pub within: Option<String>,
}

/// By the task that reduces them: the results of a loop's latest run, or why they cannot be had.
pub type Spools = RefCell<HashMap<TaskId, Result<Spool>>>;

/// What one call is shown.
#[derive(Clone, Default)]
pub struct Batch {
    pub role: BatchRole,
    /// A JSON value on each line.
    pub lines: String,
    /// The index of the first item that they stand for, and how many those are.
    pub place: usize,
    pub items: usize,
    /// The lines are earlier calls' answers.
    pub of_answers: bool,
    /// One of those calls failed, so this one cannot be made.
    pub fault: Option<Error>,
}

impl BatchRole {
    /// Its group in words. `js/report/entries.ts` has the same.
    pub fn label(&self) -> Option<&str> {
        self.group.as_deref().map(|group| if group.is_empty() { "(none)" } else { group })
    }
}

impl Batch {
    pub(super) fn add_to(&self, prompt: &mut String, task: &Task) {
        if let Some((path, label)) = task.group_by().zip(self.role.label()) {
            add_section(
                prompt,
                &["All of these have the same ", path],
                &serde_json::json!(label).to_string(),
            );
        }
        let (items, lines) = (self.items.to_string(), &self.lines);
        if self.of_answers {
            let what = "Partial answers to this task, one on each line. Each says how many items it stands for. \
                Combine them, and weigh each by its items, which in all are ";
            add_section(prompt, &[what, &items], lines);
        } else {
            add_section(prompt, &["Results, one JSON value on each line, ", &items, " in all"], lines);
        }
        if self.role.is_partial {
            prompt.push_str(
                "\n\nThese are only some of the items. Your answer will be combined with others, \
                so keep it short, and keep the counts and whatever else the final answer needs.",
            );
        }
    }
}

impl Task {
    pub fn reduce(&self) -> Option<&Reduce> {
        if let Source::Results(reduce) = &self.looping.as_ref()?.source { Some(reduce) } else { None }
    }

    pub fn group_by(&self) -> Option<&str> {
        self.reduce()?.group_by.as_deref()
    }

    /// Whether it has a result for each of several items or groups.
    pub fn has_rows(&self) -> bool {
        self.looping.is_some() && self.reduce().is_none_or(|reduce| reduce.group_by.is_some())
    }

    /// The `groupBy` of each task that reduces it, if that may be a column of its input.
    pub fn group_columns(&self) -> impl Iterator<Item = &GroupBy> {
        self.reducers.iter().flat_map(|reducer| &reducer.group_by).filter(|by| by.is_field != Some(true))
    }
}

impl WorkItem<'_> {
    pub fn batch(&self) -> Option<&Batch> {
        if let Some(Item { value: ItemValue::Batch(batch), .. }) = &self.item { Some(batch) } else { None }
    }

    /// Its answer is only a step towards a result, so hooks, memory and a person's judgement are not for it.
    pub(super) fn is_partial(&self) -> bool {
        self.batch().is_some_and(|batch| batch.role.is_partial)
    }

    /// The bytes of its prompt and of its agent's instructions.
    pub fn prompt_size(&self, variables: &Variables) -> Result<usize> {
        let system = |member: &Member| member.agent.system_message(self.context.previous_text()).len();
        let prompt = Prompter::new(self, variables).write(&Recalled::default(), None)?;
        Ok(prompt.len() + self.task.member.as_deref().map_or(0, system))
    }
}
