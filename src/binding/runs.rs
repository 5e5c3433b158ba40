//! Stored runs, for the command. These block, since it has nothing else to do.

use std::path::Path;

use napi_derive::napi;
use serde::Serialize;

use crate::core::error::{Error, Result};
use crate::store::journal::read;

/// Each field is JSON. The work items cross one by one, since together they may outgrow a string.
#[napi(object)]
pub struct StoredCall {
    pub run: String,
    pub tasks: String,
    pub units: Vec<String>,
    pub inputs: String,
}

/// The JSON of each `StoredRun`.
#[napi(catch_unwind)]
pub fn stored_runs(path: String) -> napi::Result<String> {
    Ok(to_json(read::runs(Path::new(&path))?)?)
}

#[napi(catch_unwind)]
pub fn stored_call(path: String, run_id: String) -> napi::Result<Option<StoredCall>> {
    let Some(call) = read::latest_call(Path::new(&path), &run_id)? else { return Ok(None) };
    let units = call.units.into_iter().map(to_json).collect::<Result<_>>()?;
    Ok(Some(StoredCall { run: to_json(call.run)?, tasks: call.tasks, units, inputs: to_json(call.inputs)? }))
}

fn to_json(value: impl Serialize) -> Result<String> {
    serde_json::to_string(&value).map_err(Error::internal)
}
