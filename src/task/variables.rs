//! The values of run variables. The host owns them, so they are fetched when a task needs them.

use std::collections::BTreeMap;

use super::Run;
use crate::core::error::{Code, Result};
use crate::core::ids::CallId;
use crate::host::request;

/// Values by path.
#[derive(Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// Each as the text that goes into a prompt.
    pub async fn fetch(run: &Run, paths: Vec<String>) -> Result<Self> {
        Self::ask(run, paths, false, None).await
    }

    pub async fn fetch_as_json(run: &Run, paths: Vec<String>, kept: Option<CallId>) -> Result<Self> {
        Self::ask(run, paths, true, kept).await
    }

    async fn ask(run: &Run, paths: Vec<String>, json: bool, kept: Option<CallId>) -> Result<Self> {
        if paths.is_empty() {
            return Ok(Self::default());
        }
        let request = request::Variables { visit: run.first_run(), paths, json, kept };
        run.host().query(request).await.into_json(Code::BadVariable).map(Self)
    }

    pub fn get(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(String::as_str)
    }
}
