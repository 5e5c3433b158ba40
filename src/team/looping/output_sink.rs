//! Gives a loop's output file a row for every item, run or not.

use std::collections::BTreeMap;

use super::source::Items;
use crate::core::error::{Code, Error, Result};
use crate::host::{AnsweredBy, TaskStatus};
use crate::io::rows::Row;
use crate::io::sink::{Format, Line, Table};
use crate::task::{FileOutput, Item, ItemValue, LoopFile, OutputFile, Task, WorkItem};

pub struct OutputSink<'a> {
    whole: &'a WorkItem<'a>,
    output: &'a OutputFile,
    /// `None` once it is closed.
    file: Option<LoopFile>,
    /// The place and the input of each item that has been taken and has not ended.
    unended: BTreeMap<usize, (usize, Row)>,
    /// One past the last item that has ended.
    reached: usize,
    /// The last item with a result, and the last whose failure was the key's or the server's.
    last_result: Option<usize>,
    last_unserved: Option<usize>,
}

impl<'a> OutputSink<'a> {
    /// `answered_by` has a column's name for each cascade.
    pub async fn open(
        whole: &'a WorkItem<'a>,
        output: &'a OutputFile,
        items: &mut Items,
        answered_by: Vec<String>,
    ) -> Result<Self> {
        let target = whole.choose_target(output).await?;
        items.learn_columns(whole.run.host()).await?;
        let columns = items.columns.take().ok_or_else(|| Error::internal("the columns are gone"))?;
        let (task, format) = (whole.task, Format::of(&target.given)?);
        let declared =
            || task.declared_fields().into_iter().flat_map(|fields| fields.keys()).map(String::as_str);
        let table = match &task.team {
            Some(_) => Table::of_steps(format, columns, paths_in(task)),
            None => Table::new(format, columns, task.expects().schema.map(|_| declared().collect())),
        };
        let table =
            table.with_sources(task.member.as_ref().is_some_and(|member| member.has_web(&task.tools)));
        let file = Some(LoopFile::open(whole, output, target, table.with_answered_by(answered_by)).await?);
        Ok(Self {
            whole,
            output,
            file,
            unended: BTreeMap::new(),
            reached: 0,
            last_result: None,
            last_unserved: None,
        })
    }

    /// Resolves when the disk has kept up, and fails if a row could not be written.
    pub async fn ready(&self) -> Result<()> {
        match &self.file {
            Some(file) => file.writer.ready().await,
            None => Ok(()),
        }
    }

    pub fn begin(&mut self, items: &mut Items, item: &Item) {
        let input = match &item.value {
            ItemValue::Row(row) => items.whole_row.take().unwrap_or_else(|| row.clone()),
            ItemValue::File(file) => Row::of_json(file.json()),
            ItemValue::Batch(batch) => super::reduce::row_of(batch),
            ItemValue::Listed(_) => items.take_listed(item.index),
        };
        self.unended.insert(item.index, (item.place(), input));
    }

    /// A team's row is made of its `fields`, whatever its outcome.
    pub fn end(
        &mut self,
        index: usize,
        outcome: RowOutcome,
        fields: Option<&str>,
        answered_by: Vec<Option<AnsweredBy>>,
    ) {
        let Some((file, (place, input))) = self.file.as_ref().zip(self.unended.remove(&index)) else {
            return;
        };
        match outcome {
            RowOutcome::Result(..) => self.last_result = self.last_result.max(Some(index)),
            RowOutcome::Error(error) if error.hits_every_call() || error.suggests_outage() => {
                self.last_unserved = self.last_unserved.max(Some(index));
            }
            _ => {}
        }
        let (status, output, error) = match outcome {
            RowOutcome::Result(status, text) => (status, Some(text.to_owned()), None),
            // The budget's own message holds what was spent by then, which depends on timing.
            RowOutcome::Error(error) if error.code == Code::BudgetExceeded => unrun(Some(error.code)),
            RowOutcome::Error(error) => {
                (TaskStatus::without_result(error), None, Some(coded(error.code, &error.message)))
            }
            RowOutcome::Unrun(why) => unrun(why),
        };
        let output = fields.map(Into::into).or(output);
        self.reached = self.reached.max(index + 1);
        file.warn_if_long(self.whole.run);
        let sources = self.whole.run.files.sources.borrow_mut().remove(&(self.whole.task_run, index));
        file.writer.add(place, Line { input, status, output, error, answered_by, sources });
    }

    /// Also resolves to where the rows are, in words, if that is not the task's `outputFile`.
    pub async fn close(mut self, is_through: bool) -> (Result<FileOutput>, Option<String>) {
        self.fill_gaps();
        let Some(file) = &mut self.file else { return (Err(Error::internal("the file is gone")), None) };
        file.is_cut_short = self.last_unserved > self.last_result;
        let digest = file.close(self.whole, self.output, is_through).await;
        let (task, target) = (self.whole.task.name.clone(), file.place.clone());
        let filed = digest.map(|digest| FileOutput { task, target, digest: digest.to_string() });
        (filed, self.file.take().and_then(|file| file.tell_place(self.whole.run)))
    }

    /// Lets the finished rows behind an item that will never end be written.
    fn fill_gaps(&mut self) {
        while let Some((&index, _)) = self.unended.range(..self.reached).next() {
            self.end(index, RowOutcome::Unrun(None), None, Vec::new());
        }
    }
}

/// A cancellation drops the loop, and the run then closes its file.
impl Drop for OutputSink<'_> {
    fn drop(&mut self) {
        if self.file.is_some() {
            let (task_run, in_hooks) = (self.whole.task_run, self.whole.run.files.in_hooks.borrow());
            for (&(_, index), (status, raw)) in in_hooks.range((task_run, 0)..=(task_run, usize::MAX)) {
                self.end(index, RowOutcome::Result(*status, raw), None, Vec::new());
            }
            self.fill_gaps();
        }
        self.whole.run.files.dropped.borrow_mut().extend(self.file.take());
    }
}

pub enum RowOutcome<'a> {
    Result(TaskStatus, &'a str),
    Error(&'a Error),
    /// With the kind of failure that stopped the loop, if one did.
    Unrun(Option<Code>),
}

/// The way to each value in a task's result that gets a column. An empty one leads to the whole result.
fn paths_in(task: &Task) -> Vec<Vec<String>> {
    let under = |step: &Task| {
        let (name, paths) = (
            step.own_name.to_string(),
            if step.looping.is_some() { vec![Vec::new()] } else { paths_in(step) },
        );
        paths.into_iter().map(move |path| [vec![name.clone()], path].concat())
    };
    match (&task.team, task.declared_fields().filter(|fields| !fields.is_empty())) {
        (Some(team), _) => team.steps().iter().flat_map(under).collect(),
        (None, Some(fields)) => fields.keys().map(|field| vec![field.clone()]).collect(),
        (None, None) => vec![Vec::new()],
    }
}

fn unrun(why: Option<Code>) -> (TaskStatus, Option<String>, Option<String>) {
    let message = "The loop stopped before this item was done.";
    (TaskStatus::Skipped, None, Some(why.map_or(message.into(), |code| coded(code, message))))
}

fn coded(code: Code, message: &str) -> String {
    format!("{}: {message}", serde_json::json!(code).as_str().unwrap_or_default())
}
