//! Refuses a run with `batch` that could not keep its promise, before any model is called.

use super::plan::Plan;
use crate::agent::batch::{has_had_batches, no_fallback};
use crate::core::error::{Error, Result};
use crate::host::Host;
use crate::model::batch::BatchApi;
use crate::store::journal::Journal;
use crate::task::{Resume, with_steps};

/// A cancel under a mistyped `runId` would seem to work, while the real batches went on.
pub async fn check_cancel(Resume { run_id, path, .. }: &Resume) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let why = match Journal::view(path.into(), run_id).await? {
        None => "there is no such run",
        Some(journal) if !has_had_batches(&journal)? => "that run has never had one",
        Some(_) => return Ok(()),
    };
    Err(Error::option(format!(
        "No batch of the runId \"{run_id}\" was cancelled: in the store {path}, {why}. \"praisonai runs\" lists its runs."
    )))
}

/// The batch API of each model that the plan's loops ask, by the model's lasting name.
pub async fn apis(plan: &Plan, host: &dyn Host) -> Result<Vec<(String, BatchApi)>> {
    let mut apis: Vec<(String, BatchApi)> = Vec::new();
    let loops: Vec<_> = with_steps(&plan.tasks).into_iter().filter(|task| task.looping.is_some()).collect();
    if loops.is_empty() {
        return Err(Error::option("batch sends a run's loops in batches, and this team has no loop."));
    }
    for task in loops {
        for member in task.members().flat_map(|member| [&**member].into_iter().chain(member.advisers())) {
            let model = member.model.connect(host).await?;
            let within = |error: Error| error.within(format_args!("Task \"{}\"", task.name));
            if member.all_models().nth(1).is_some() {
                return Err(within(no_fallback()));
            }
            let (name, api) = (model.lasting_name(), model.batch_api().map_err(within)?);
            if apis.iter().all(|(known, _)| *known != name) {
                api.check(host).await.map_err(within)?;
                apis.push((name, api));
            }
        }
    }
    Ok(apis)
}
