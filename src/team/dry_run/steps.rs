//! The estimates of an inner team's steps: a dry run of that team for each work item, added up.

use std::rc::Rc;

use super::estimate::Known;
use super::{DryRun, SAMPLES, TaskEstimate};
use crate::core::error::{Error, Result};
use crate::host::{HostRequest, Steps, WorkResult};
use crate::task::{Output, Variables, WorkItem};
use crate::team::inner::object_of;

impl DryRun<'_> {
    /// Adds what the team of `work` would do to `totals`. Fails with the first thing that would fail in it.
    pub(super) async fn add_steps(
        &self,
        work: &WorkItem<'_>,
        variables: &Variables,
        totals: &mut Vec<TaskEstimate>,
    ) -> Result<Known> {
        let run = work.dry_inner_run(variables).await?;
        let plan = &self.plan.inner[&work.task.id];
        let mut inner = DryRun {
            after_handler: self.after_handler,
            may_be_skipped: self.may_be_skipped,
            ..DryRun::new(plan, &run, self.awaited)
        };
        let mut estimates = Box::pin(inner.all()).await;
        let known = inner.end(work);
        let fault = estimates.iter_mut().filter_map(TaskEstimate::take_fault).reduce(|first, _| first);
        for estimate in estimates {
            match totals.iter_mut().find(|total| total.name == estimate.name) {
                Some(total) => total.add(estimate),
                None => totals.push(estimate),
            }
        }
        fault.map_or(Ok(known), Err)
    }

    /// Ends the inner run of `work`, with its result if every step has a stored one.
    fn end(&self, work: &WorkItem) -> Known {
        if !self.is_stored {
            self.run.host().notify(HostRequest::TeamDropped { work_id: work.id() });
            return (None, None);
        }
        let results = || self.outputs.iter().flatten();
        let raw = results().next_back().map_or_else(Rc::default, |last| last.output.shared_text());
        let fields = self
            .plan
            .tasks
            .iter()
            .filter_map(|task| Some((task, &results().rfind(|result| result.task == task.id)?.output)));
        let steps = Some(Steps::Order(results().map(|result| result.task_run).collect()));
        work.run.report_as(work.id(), raw.clone(), WorkResult { steps, ..WorkResult::default() });
        (Some(Output::Team(raw, object_of(fields).into())), Some(0))
    }
}

impl TaskEstimate {
    fn take_fault(&mut self) -> Option<Error> {
        let first = std::mem::take(&mut self.errors).into_iter().next()?;
        Some(first.within(format_args!("Step \"{}\"", self.name)))
    }

    fn add(&mut self, other: Self) {
        self.rows = self.rows.zip(other.rows).map(|(rows, more)| rows + more);
        self.stored += other.stored;
        self.sizes = self.sizes.take().zip(other.sizes).map(|(sizes, more)| sizes.and(more));
        self.samples.extend(other.samples.into_iter().take(SAMPLES - self.samples.len()));
        // What is unknown is mostly the same for every row.
        if self.unknown.is_empty() {
            self.unknown = other.unknown;
        }
    }
}
