//! The store behind a `Memory` or a `KnowledgeBase`. `js/store.ts` is the other half.

use std::rc::Rc;

use napi_derive::napi;
use serde::Serialize;

use super::engine::Engine;
use super::from_json;
use crate::error::{Error, Result};
use crate::store::Store;

/// Its methods block. Documents cross as JSON.
#[napi]
pub struct StoreHandle {
    store: Rc<Store>,
}

#[napi]
impl StoreHandle {
    #[napi(constructor, catch_unwind)]
    pub fn new(spec: String) -> napi::Result<Self> {
        Ok(Self { store: Rc::new(Store::open(from_json(&spec)?)?) })
    }

    #[napi(catch_unwind)]
    pub fn get(&self, id: String) -> napi::Result<String> {
        Ok(to_json(self.store.now(|collection| collection.get(&id))?)?)
    }

    #[napi(catch_unwind)]
    pub fn list(&self, last: Option<u32>) -> napi::Result<String> {
        Ok(to_json(self.store.now(|collection| collection.list(last))?)?)
    }

    #[napi(catch_unwind)]
    pub fn count(&self) -> napi::Result<i64> {
        Ok(self.store.now(|collection| collection.count())?)
    }

    #[napi(catch_unwind)]
    pub fn delete(&self, id: String) -> napi::Result<bool> {
        Ok(self.store.now(|collection| collection.delete(&id))?)
    }

    #[napi(catch_unwind)]
    pub fn replace_all(&self, documents: String) -> napi::Result<()> {
        Ok(self.store.now(|collection| collection.replace_all(&from_json::<Vec<_>>(&documents)?))?)
    }

    #[napi(catch_unwind)]
    pub fn close(&self) {
        self.store.close();
    }

    /// This and the other `start` methods begin a run on `engine`, which ends with `{ Ok }` or `{ Err }`.
    #[napi]
    pub fn start_add(&self, engine: &Engine, id: u32, documents: String) {
        engine.start(id, |scope| self.store.clone().add(scope.host.clone(), move || from_json(&documents)));
    }

    #[napi]
    pub fn start_add_file(
        &self,
        engine: &Engine,
        id: u32,
        path: String,
        document: String,
    ) -> napi::Result<()> {
        let document = from_json(&document)?;
        engine.start(id, |scope| self.store.clone().add_file(scope.host.clone(), path.into(), document));
        Ok(())
    }

    #[napi]
    pub fn start_search(&self, engine: &Engine, id: u32, query: String) -> napi::Result<()> {
        let query = from_json(&query)?;
        engine.start(id, |scope| self.store.clone().search(scope.host.clone(), query));
        Ok(())
    }
}

fn to_json(value: impl Serialize) -> Result<String> {
    serde_json::to_string(&value).map_err(Error::internal)
}
