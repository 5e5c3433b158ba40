//! How a task that has ended picks one of its routes.

use std::borrow::Cow;

use serde_json::Value;

use super::variables::Variables;
use super::{Output, WorkItem};
use crate::core::condition::{Condition, parse_exactly};
use crate::core::error::Result;
use crate::host::Parsed;
use crate::output::Choices;

pub enum Branch {
    /// The answer names the route.
    Table(Choices),
    /// The first route if it holds, else the second.
    When(Condition),
}

/// The route that `condition` picks after a task that gave `output`.
pub async fn judge(
    work: &WorkItem<'_>,
    condition: &Condition,
    output: &Output,
    parsed: Option<Parsed>,
) -> Result<usize> {
    // The user's validator may have added to the answer or changed it, and its value is with the host.
    let kept = if let Some(Parsed::Kept(call)) = parsed { Some(call) } else { None };
    let variables = Variables::fetch_as_json(work.run, condition.variables(), kept).await?;
    let fields = parse_exactly(output.fields()).filter(|_| kept.is_none()).unwrap_or_default();
    // The answer is fresher than any variable of the same name.
    let lookup = |path: &str| {
        let field = fields.get(path).or_else(|| fields.pointer(&format!("/{}", path.replace('.', "/"))));
        (path == "previous_output")
            .then(|| output.text().trim().into())
            .or_else(|| field.cloned())
            .or_else(|| {
                work.item_slot(path).map(|text| value_of(text, |value| value.is_array() || value.is_object()))
            })
            .or_else(|| serde_json::from_str(variables.get(path)?).ok())
            .or_else(|| work.referred(path)?.ok().map(|text| value_of(text, |value| !value.is_string())))
            .or_else(|| (path == "input").then(|| work.run.input.request.as_str().into()))
    };
    Ok(usize::from(!condition.holds(&lookup)?))
}

/// Reads back a value from the text that it has in a prompt, if that is JSON of a kind that it `may_be`.
fn value_of(text: Cow<str>, may_be: fn(&Value) -> bool) -> Value {
    parse_exactly(&text).filter(may_be).unwrap_or_else(|| text.into())
}
