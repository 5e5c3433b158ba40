//! Writes a request's JSON.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::core::error::{Error, Result};

/// A tool of the user's, or one that the provider runs.
#[derive(serde::Serialize)]
#[serde(untagged)]
pub enum AnyTool<T> {
    Own(T),
    Hosted(serde_json::Value),
}

pub fn to_body(body: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(body).map_err(Error::internal)
}

pub fn to_raw(part: &impl Serialize) -> Result<Box<RawValue>> {
    to_raw_value(part).map_err(Error::internal)
}
