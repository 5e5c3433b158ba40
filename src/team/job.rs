//! A worker's part in a run that another may lead: the payloads of one chunk, through the stored executor.

use std::collections::HashMap;
use std::pin::pin;
use std::rc::Rc;

use futures::future::select;
use serde::{Deserialize, Serialize};

use super::looping::streak::{self, Streaks};
use super::plan::Plan;
use crate::agent::RunContext;
use crate::agent::approval::{Decision, Decisions};
use crate::agent::budget::Budget;
use crate::core::error::{Error, Result};
use crate::core::ids::TaskRunId;
use crate::core::key::Key;
use crate::host::{WorkId, remote};
use crate::store::journal::{Journal, JournalStep};
use crate::task::pool::{Event, Pool};
use crate::task::{Ended, Executor, JobPayload, JobResult, Run, RunInput, Task};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", rename = "EngineJob"))]
pub struct Job {
    run_id: String,
    work_id: WorkId,
    concurrency: usize,
    model: Option<String>,
    orders: Vec<JobPayload>,
    /// What these payloads stored before: steps on the way, and results that may no longer hold.
    steps: Vec<JournalStep>,
    endings: HashMap<Key, String>,
    decisions: HashMap<String, Decision>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct JobEnd {
    /// A failure that the loop's other items would have too.
    halt: Option<Error>,
}

pub async fn work(plan: Rc<Plan>, mut ctx: RunContext, job: Job) -> Result<JobEnd> {
    let task = plan.tasks.get(job.work_id.task.0).ok_or_else(|| Error::internal("no such task"))?;
    // The environment can choose the model, and is no part of a team's definition.
    if let (Ok(Some(own)), Some(leaders)) = (task.model_name(&*ctx.host).await, job.model)
        && own != leaders
    {
        let message =
            format!("One worker would ask \"{own}\" and another \"{leaders}\". Set llm on the agent.");
        return Ok(JobEnd { halt: Some(Error::option(message)) });
    }
    let mut steps = Vec::new();
    for (key, json) in job.endings {
        steps.extend(serde_json::from_str::<JobResult>(&json).map_err(Error::internal)?.into_step(key));
    }
    steps.extend(job.steps);
    ctx.journal = Some(Box::new(Journal::carried(ctx.host.clone(), &job.run_id, steps)));
    ctx.budget = plan.budget.clone().map(|spec| Box::new(Budget::new(spec, Some(ctx.host.clone()))));
    ctx.decisions = Decisions(job.decisions);
    ctx.is_shared = true;

    let run = Run::new(ctx, RunInput::default(), Executor::Stored);
    let heed_stop = async {
        run.host().query(remote::AwaitStop {}).await;
        run.stop();
        std::future::pending().await
    };
    let perform = perform(&run, task, job.work_id.task_run, job.orders, job.concurrency);
    let (heed_stop, perform) = (pin!(heed_stop), pin!(perform));
    let halt = run.host().unless_cancelled(select(heed_stop, perform)).await;
    Ok(JobEnd { halt: halt.and_then(|either| either.factor_first().0) })
}

/// Each payload sends its own result. At the first sign of an outage the rest go back to the leader, whose
/// loop sees enough rows to tell whether it is one.
async fn perform(
    run: &Run,
    task: &Task,
    task_run: TaskRunId,
    payloads: Vec<JobPayload>,
    concurrency: usize,
) -> Option<Error> {
    // A task that the scheduler has released runs, as it would in one process.
    let is_stopped = || run.stopped.get() && task.looping.is_some();
    let (mut pool, mut left) = (Pool::new(concurrency, run.host()), payloads.into_iter());
    let (mut streaks, mut halt, mut gives_back) = (Streaks::new(concurrency), None, false);
    loop {
        while pool.has_room()
            && !(gives_back || halt.is_some() || is_stopped() || streaks.is_too_long())
            && let Some(payload) = left.next()
        {
            pool.start(async {
                if is_stopped() { None } else { Some(payload.perform(run, task, task_run).await) }
            });
        }
        match pool.event().await {
            Event::Ended(Some(Ended::Reported { work, outcome, key, tried_server })) => {
                halt = halt.or(streaks.add(&work, &outcome, key, tried_server.is_some()).err());
                gives_back |= outcome.as_ref().is_err_and(Error::suggests_outage);
                halt = halt.or(outcome.err().filter(streak::stops_at_once));
            }
            Event::Ended(_) | Event::Room => {}
            Event::Empty if streaks.is_too_long() => {
                halt = halt.or(streaks
                    .end(
                        run.ctx.journal.as_deref(),
                        WorkId { task_run, task: task.id, item: None },
                        left.len(),
                    )
                    .await);
            }
            Event::Empty => return halt,
        }
    }
}
