//! The executor of a dry run, which calls nothing.

use crate::core::error::Result;
use crate::output::Accepted;
use crate::task::ExecutionState;
use crate::task::prepare::Prepared;

pub fn execute(prepared: &Prepared, state: &mut ExecutionState) -> Result<Accepted> {
    state.skips_memory = true;
    Ok(Accepted::unchecked(prepared.prompt()?))
}
