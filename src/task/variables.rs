//! The values of run variables. The host owns them, so they are fetched when a task needs them.

use std::collections::BTreeMap;

use crate::error::{Code, Result};
use crate::host::{Host, Note};

/// Values by path, each as the text that goes into a prompt.
#[derive(Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub async fn fetch(host: &dyn Host, paths: Vec<String>) -> Result<Self> {
        if paths.is_empty() {
            return Ok(Self::default());
        }
        host.query(Note::Variables { paths }).await.into_json(Code::BadVariable).map(Self)
    }

    pub fn get(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(String::as_str)
    }
}
