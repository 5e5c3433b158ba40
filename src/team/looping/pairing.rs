//! What each item of a loop is shown of the results before it.

use super::source::Items;
use crate::error::{Code, Error, Result};
use crate::task::{Context, Output, SourceId, Unit};

/// The context that all the items share, before each is paired.
pub fn shared_context<'a>(whole: &Unit<'a>, items: &Items, skip_on_failure: bool) -> Result<Context<'a>> {
    let mut context = whole.context.clone();
    // The publisher's result is usually the whole list, which every item would pay for again.
    let left_out =
        items.publisher.filter(|&visit| Some(visit) != context.previous || !whole.task.quotes_previous());
    context.earlier.retain(|earlier| {
        Some(earlier.visit) != left_out
            || matches!(&earlier.output, Output::Items(other) if other.source == items.id)
    });
    // A loop over the file that an earlier one wrote has that one's results in its rows.
    leave_out(
        &mut context,
        |output| matches!((output, &items.id), (Output::Filed(filed), SourceId::File(path)) if filed.target.path == *path),
    );
    if whole.task.member.is_some() {
        context.check_kept()?;
    }
    for earlier in &context.earlier {
        let (name, Output::Items(other)) = (earlier.name, &earlier.output) else { continue };
        if other.source != items.id {
            // Joined now, or each item would add up its size again.
            earlier.output.text();
        } else if other.available != items.available {
            let message = format!(
                "It reads {} items where \"{name}\" read {}, so they cannot be paired. Give both the same header option.",
                items.available, other.available
            );
            return Err(Error::new(Code::BadFile, message));
        } else if other.outputs.len() < items.total {
            let limit = other.outputs.len();
            return Err(Error::option(format!(
                "Its items are paired with those of \"{name}\", which has a limit of {limit}. Give it that limit too."
            )));
        } else if !skip_on_failure && items.total > 0 && other.outputs.iter().all(Option::is_none) {
            let message = format!("Its items are paired with those of \"{name}\", which failed.");
            return Err(Error::new(Code::DependencyFailed, message));
        }
    }
    Ok(context)
}

/// Of each earlier loop over `source`, leaves only the output for the item at `index`.
pub fn pair(context: &mut Context, source: &SourceId, index: usize) -> Result<()> {
    for earlier in &mut context.earlier {
        let Output::Items(partner) = &earlier.output else { continue };
        if partner.source == *source {
            let failed =
                || Error::new(Code::DependencyFailed, format!("This item failed in \"{}\".", earlier.name));
            earlier.output = Output::Text(partner.outputs[index].clone().ok_or_else(failed)?);
            earlier.is_partner = true;
        }
    }
    Ok(())
}

/// Leaves out each earlier loop over `source` in which the item at `index` failed. Says whether there was one.
pub fn drop_failed_partners(context: &mut Context, source: &SourceId, index: usize) -> bool {
    leave_out(
        context,
        |output| matches!(output, Output::Items(partner) if partner.source == *source && partner.outputs[index].is_none()),
    )
}

fn leave_out(context: &mut Context, is_unwanted: impl Fn(&Output) -> bool) -> bool {
    let before = context.earlier.len();
    for left_out in context.earlier.extract_if(.., |earlier| is_unwanted(&earlier.output)) {
        context.previous.take_if(|previous| *previous == left_out.visit);
    }
    context.earlier.len() < before
}
