//! The values of run variables. The host owns them, so they are fetched when a task needs them.

use std::collections::BTreeMap;

use super::Run;
use crate::core::error::{Code, Result};
use crate::core::ids::{CallId, TaskRunId};
use crate::host::{Host, request};

/// Values by path.
#[derive(Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// Each as the text that goes into a prompt.
    pub async fn fetch(run: &Run, paths: Vec<String>) -> Result<Self> {
        Self::ask(run.host(), run.first_run(), paths, false, None).await
    }

    /// As [`Self::fetch`], before there is a run.
    pub async fn at_start(host: &dyn Host, paths: Vec<String>) -> Result<Self> {
        Self::ask(host, TaskRunId::default(), paths, false, None).await
    }

    pub async fn fetch_as_json(run: &Run, paths: Vec<String>, kept: Option<CallId>) -> Result<Self> {
        Self::ask(run.host(), run.first_run(), paths, true, kept).await
    }

    async fn ask(
        host: &dyn Host,
        visit: TaskRunId,
        paths: Vec<String>,
        json: bool,
        kept: Option<CallId>,
    ) -> Result<Self> {
        if paths.is_empty() {
            return Ok(Self::default());
        }
        let request = request::Variables { visit, paths, json, kept };
        host.query(request).await.into_json(Code::BadVariable).map(Self)
    }

    pub fn get(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(String::as_str)
    }
}
