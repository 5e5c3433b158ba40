//! A journal that the host keeps, for a run whose processes share no disk.

use std::collections::HashMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Entry, Found, Key};
use crate::error::{Code, Result};
use crate::host::{Host, RemoteNote};

/// A record, as the host is given it and gives it back.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", rename = "JournalStep"))]
pub struct Step {
    pub key: Key,
    pub text: String,
    pub memo: Option<String>,
}

pub struct Carried {
    host: Rc<dyn Host>,
    earlier: HashMap<Key, Step>,
}

impl Carried {
    pub fn new(host: Rc<dyn Host>, earlier: Vec<Step>) -> Self {
        Self { host, earlier: earlier.into_iter().map(|step| (step.key, step)).collect() }
    }

    pub fn find(&self, key: Key) -> Option<Found> {
        self.earlier.get(&key).map(|step| Found { id: 0, text: step.text.clone(), memo: step.memo.clone() })
    }

    pub fn store(&self, Entry { key, text, memo, .. }: Entry, item: Option<usize>) {
        self.host.notify(RemoteNote::Step { item, step: Step { key, text, memo } }.into());
    }

    pub async fn flush(&self) -> Result<()> {
        self.host.query(RemoteNote::Flush.into()).await.into_text(Code::StoreFailed).map(drop)
    }
}
