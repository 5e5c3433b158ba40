//! A journal that the host keeps, for a run whose processes share no disk.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Entry, Found, Key};
use crate::core::error::{Code, Result};
use crate::core::usage::Cost;
use crate::host::{Host, JournalStep, RemoteRequest, WorkId, remote};

pub struct Carried {
    host: Rc<dyn Host>,
    earlier: HashMap<Key, JournalStep>,
}

impl Carried {
    pub fn new(host: Rc<dyn Host>, earlier: Vec<JournalStep>) -> Self {
        Self { host, earlier: earlier.into_iter().map(|step| (step.key, step)).collect() }
    }

    pub fn find(&self, key: Key) -> Option<Found> {
        self.earlier.get(&key).map(|step| Found { id: 0, text: step.text.clone(), memo: step.memo.clone() })
    }

    pub fn store(&self, Entry { key, text, memo, .. }: Entry, work_id: Option<WorkId>) {
        self.host.notify(RemoteRequest::Step { work_id, step: JournalStep { key, text, memo } }.into());
    }

    pub fn spend(&self, cost: Cost) {
        self.host.notify(RemoteRequest::Spent { usd: cost.dollars() }.into());
    }

    pub async fn flush(&self) -> Result<()> {
        self.host.query(remote::Flush {}).await.into_json(Code::StoreFailed).map(drop)
    }
}
