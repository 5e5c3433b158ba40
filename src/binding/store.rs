//! The store behind a `Memory` or a `KnowledgeBase`. `js/stores/store.ts` is the other half.

use std::rc::Rc;

use napi_derive::napi;
use serde::Serialize;

use super::engine::Engine;
use super::from_json;
use crate::core::error::{Error, Result};
use crate::store::{Document, Embedder, Store};

/// A `StoredDocument` on its way in. As JSON, its texts would be escaped only to be unescaped.
#[napi(object, object_to_js = false)]
pub struct GivenDocument {
    pub id: String,
    pub content: String,
    pub role: Option<String>,
    pub timestamp: Option<f64>,
    pub metadata: Option<String>,
}

impl From<GivenDocument> for Document {
    fn from(GivenDocument { id, content, role, timestamp, metadata }: GivenDocument) -> Self {
        Self { id, content, role, timestamp, metadata }
    }
}

/// Documents that cross a few at a time, and are then added together.
#[napi]
#[derive(Default)]
pub struct DocumentList {
    documents: Vec<Document>,
}

#[napi]
impl DocumentList {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn extend(&mut self, documents: Vec<GivenDocument>) {
        self.documents.extend(documents.into_iter().map(Document::from));
    }
}

/// Its methods block. Documents come back as JSON.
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

    /// Another collection of the same database.
    #[napi]
    pub fn sibling(&self, collection: String) -> StoreHandle {
        Self { store: Rc::new(self.store.sibling(&collection)) }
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
    pub fn replace_all(&self, documents: Vec<GivenDocument>) -> napi::Result<()> {
        let documents: Vec<_> = documents.into_iter().map(Into::into).collect();
        Ok(self.store.now(|collection| collection.replace_all(&documents))?)
    }

    #[napi(catch_unwind)]
    pub fn close(&self) {
        self.store.close();
    }

    /// This and the other `start` methods begin a run on `engine`, which ends with `{ Ok }` or `{ Err }`.
    #[napi]
    pub fn start_add(&self, engine: &Engine, id: u32, list: &mut DocumentList) {
        let documents = std::mem::take(&mut list.documents);
        engine.start(id, |ctx| self.store.clone().add(ctx.host.clone(), documents));
    }

    #[napi]
    pub fn start_add_file(&self, engine: &Engine, id: u32, path: String, document: GivenDocument) {
        engine.start(id, |ctx| self.store.clone().add_file(ctx.host.clone(), path.into(), document.into()));
    }

    #[napi]
    pub fn start_search(&self, engine: &Engine, id: u32, query: String) -> napi::Result<()> {
        let query = from_json(&query)?;
        engine.start(id, |ctx| self.store.clone().search(ctx.host.clone(), query));
        Ok(())
    }
}

/// Begins a run on `engine`, which ends with `{ Ok }` or `{ Err }`, or with `null` if it is cancelled.
#[napi]
pub fn start_embedding(engine: &Engine, id: u32, spec: String, texts: Vec<String>) -> napi::Result<()> {
    let embedder = Embedder::new(from_json(&spec)?)?;
    engine.start(id, |ctx| async move {
        let host = &*ctx.host;
        host.unless_cancelled(embedder.embed_all(host, &texts)).await
    });
    Ok(())
}

fn to_json(value: impl Serialize) -> Result<String> {
    serde_json::to_string(&value).map_err(Error::internal)
}
