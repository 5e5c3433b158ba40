//! The estimates of an inner team's steps: a dry run of that team for each work item, added up.

use super::{DryRun, SAMPLES, TaskEstimate};
use crate::core::error::{Error, Result};
use crate::host::HostRequest;
use crate::task::{Variables, WorkItem};

impl DryRun<'_> {
    /// Adds what the team of `work` would do to `totals`. Fails with the first thing that would fail in it.
    pub(super) async fn add_steps(
        &self,
        work: &WorkItem<'_>,
        variables: &Variables,
        totals: &mut Vec<TaskEstimate>,
    ) -> Result<()> {
        let run = work.dry_inner_run(variables).await?;
        let plan = &self.plan.inner[&work.task.id];
        let mut inner = DryRun { plan, run: &run, outputs: Vec::new(), ..*self };
        let mut estimates = Box::pin(inner.all()).await;
        run.host().notify(HostRequest::TeamDropped { work_id: work.id() });
        let fault = estimates.iter_mut().filter_map(TaskEstimate::take_fault).reduce(|first, _| first);
        for estimate in estimates {
            match totals.iter_mut().find(|total| total.name == estimate.name) {
                Some(total) => total.add(estimate),
                None => totals.push(estimate),
            }
        }
        fault.map_or(Ok(()), Err)
    }
}

impl TaskEstimate {
    fn take_fault(&mut self) -> Option<Error> {
        let first = std::mem::take(&mut self.errors).into_iter().next()?;
        Some(first.within(format_args!("Step \"{}\"", self.name)))
    }

    fn add(&mut self, other: Self) {
        fn add<T: std::ops::Add<Output = T>>(total: &mut Option<T>, more: Option<T>) {
            *total = total.take().zip(more).map(|(total, more)| total + more);
        }
        add(&mut self.rows, other.rows);
        add(&mut self.requests, other.requests);
        add(&mut self.input_tokens, other.input_tokens);
        add(&mut self.max_output_tokens, other.max_output_tokens);
        add(&mut self.input_usd, other.input_usd);
        add(&mut self.max_output_usd, other.max_output_usd);
        self.samples.extend(other.samples.into_iter().take(SAMPLES - self.samples.len()));
        // What is unknown is mostly the same for every row.
        if self.unknown.is_empty() {
            self.unknown = other.unknown;
        }
    }
}
