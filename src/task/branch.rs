//! How a task that has ended picks one of its routes.

use serde_json::Value;

use super::variables::Variables;
use crate::condition::Condition;
use crate::error::Result;
use crate::host::Host;
use crate::output::Choices;

pub enum Branch {
    /// The answer names the route.
    Table(Choices),
    /// The first route if it holds, else the second.
    When(Condition),
}

/// The route that `condition` picks after a task that gave `output`.
pub async fn judge(host: &dyn Host, condition: &Condition, output: &str) -> Result<usize> {
    let variables = Variables::fetch_as_json(host, condition.variables()).await?;
    let fields: Value = serde_json::from_str(output).unwrap_or_default();
    // The answer is fresher than any variable of the same name.
    let lookup = |path: &str| {
        let field = fields.get(path).or_else(|| fields.pointer(&format!("/{}", path.replace('.', "/"))));
        (path == "previous_output")
            .then(|| output.trim().into())
            .or_else(|| field.cloned())
            .or_else(|| serde_json::from_str(variables.get(path)?).ok())
    };
    Ok(usize::from(!condition.holds(&lookup)?))
}
