//! What each item of a loop is shown of the results before it.

use std::path::PathBuf;

use super::source::Items;
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::io::sink::Target;
use crate::task::{Context, Earlier, Output, Run, SourceId, Task, WorkItem};
use crate::team::missing::item_failed_in;
use crate::team::plan::Plan;

/// The context that all the items share, before each is paired.
pub async fn shared_context(whole: &WorkItem<'_>, items: &Items, plan: &Plan) -> Result<Context> {
    let skip_on_failure = plan.node(whole.task.id).skip_on_failure;
    let mut context = Context { earlier: Vec::new(), previous: whole.context.previous };
    for earlier in &whole.context.earlier {
        check_same_files(earlier, whole, items)?;
        let is_previous = Some(earlier.task_run) == context.previous;
        if is_for_every_item(earlier, whole, items, plan).await? {
            context.earlier.push(earlier.clone());
        } else if is_previous && whole.task.quotes_previous() || whole.task.is_quoting(earlier.task) {
            context.earlier.push(Earlier { only_if_quoted: true, ..earlier.clone() });
        } else if is_previous && matches!(earlier.output, Output::File(_)) {
            // There is no text to give a handler as its `previousResult`.
            context.previous = None;
        }
    }
    if whole.task.asks_a_model() {
        context.check_kept()?;
    }
    for earlier in &context.earlier {
        let (name, Output::Items(other)) = (&earlier.name, &earlier.output) else { continue };
        if other.source != items.id {
            // Joined now, or each item would add up its size again.
            earlier.output.text();
        } else if items.is_iterable() {
            let message = format!(
                "It loops over the same iterable as \"{name}\", so their items cannot be paired. Make them the tasks of one loop's team, or use an array."
            );
            return Err(Error::new(Code::BadVariable, message));
        } else if other.available != items.available {
            let message = format!(
                "It reads {} items where \"{name}\" read {}, so they cannot be paired. Give both the same header option.",
                items.available, other.available
            );
            return Err(Error::new(Code::BadFile, message));
        } else if (0..items.total).any(|place| other.place_of(items.picks.index_at(place)).is_none()) {
            let (size, option) =
                (other.outputs.len(), if other.picks.is_sample() { "sample" } else { "limit" });
            return Err(Error::option(format!(
                "Its items are paired with those of \"{name}\", which has a {option} of {size}. Give it that {option} too."
            )));
        } else if !skip_on_failure && items.total > 0 && other.outputs.iter().all(Option::is_none) {
            let message = format!("Its items are paired with those of \"{name}\", which failed.");
            return Err(Error::new(Code::DependencyFailed, message));
        }
    }
    Ok(context)
}

/// Two loops over one glob are meant to be paired. Only a loop that is visited again starts afresh.
fn check_same_files(earlier: &Earlier, whole: &WorkItem, items: &Items) -> Result<()> {
    if let (Output::Items(other), SourceId::Files { globs, paths }) = (&earlier.output, &items.id)
        && matches!(&other.source, SourceId::Files { globs: same, paths: theirs } if same == globs && theirs != paths)
        && earlier.task != whole.task.id
    {
        let name = &earlier.name;
        let message = format!(
            "Its inputFiles match other files than they did for \"{name}\", so the two cannot be paired."
        );
        return Err(Error::new(Code::BadFile, message));
    }
    Ok(())
}

/// A result that holds many rows' data would show each item the others', and be paid for with each.
async fn is_for_every_item(
    earlier: &Earlier,
    whole: &WorkItem<'_>,
    items: &Items,
    plan: &Plan,
) -> Result<bool> {
    if matches!(&earlier.output, Output::Items(partner) if partner.source == items.id) {
        return Ok(true);
    }
    // The items were made from it, so each has its own part already.
    if items.publisher == Some(earlier.task_run) {
        return Ok(false);
    }
    // An outer team's result has been judged already.
    let Some(position) = plan.position(earlier.task) else { return Ok(true) };
    let task = plan.task(earlier.task);
    if items.are_written_by(whole.run, task).await? {
        return Ok(false);
    }
    let node = plan.node(whole.task.id);
    // A handler is told why it cannot read results that were not kept.
    let is_explained = whole.task.is_handler() && matches!(earlier.output, Output::File(_));
    // One `reduce` that saw the result of another would be redone whole for any changed row.
    Ok(task.looping.is_none()
        || !task.has_rows() && whole.task.reduce().is_none()
        || node.retain_full_context
        || node.dependencies.contains(&position) && !node.only_named.contains(&position)
        || is_explained)
}

impl Items {
    /// Whether they are the rows of `task`'s output file.
    pub async fn are_written_by(&self, run: &Run, task: &Task) -> Result<bool> {
        let SourceId::File(input) = &self.id else { return Ok(false) };
        run.writes(task, input.clone()).await
    }
}

impl Run {
    /// Whether `path` is the output file of `task`. It need not exist.
    pub async fn writes(&self, task: &Task, path: PathBuf) -> Result<bool> {
        let Some(output) = &task.output_file else { return Ok(false) };
        let (written, _) = self.fill_path(&output.path).await?;
        background::blocking(move || Target::new(written).is_at(&path)).await
    }
}

/// Of each earlier loop over `source`, leaves only the output for the item at `index`. If there is none,
/// the item fails, or with `skip_on_failure` goes without that loop.
pub fn pair(context: &mut Context, source: &SourceId, index: usize, skip_on_failure: bool) -> Result<()> {
    let lacks_output = |earlier: &mut Earlier| {
        let Output::Items(partner) = &earlier.output else { return false };
        if partner.source == *source {
            let Some(output) = partner.place_of(index).and_then(|place| partner.item(place)) else {
                return true;
            };
            (earlier.output, earlier.is_partner) = (output, true);
        }
        false
    };
    for failed in context.earlier.extract_if(.., lacks_output) {
        if !skip_on_failure {
            return Err(item_failed_in(&failed.name));
        }
        context.previous.take_if(|previous| *previous == failed.task_run);
    }
    Ok(())
}
