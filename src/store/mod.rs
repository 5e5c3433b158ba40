//! What is kept in SQLite. `Memory` and `KnowledgeBase` are both a [`Store`] of searchable passages.

mod collection;
pub mod database;
mod embedder;
mod file;
mod index;
pub mod journal;
mod private;
mod queue;
mod search;
pub mod sessions;
mod sketch;
pub mod split;
pub mod spool;
mod vectors;
pub mod words;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde::Deserialize;

pub use self::collection::{Collection, Document, Match};
use self::database::failed;
pub use self::embedder::Embedder;
use self::embedder::EmbedderSpec;
use self::queue::Queue;
pub use self::search::Query;
use crate::core::background;
use crate::core::error::{Error, Result};
use crate::host::Host;

/// Passages in one request for embeddings.
const EMBEDDING_BATCH: u32 = 64;
/// A token is at least a byte, so this much fits the 8,192 tokens that OpenAI's embedding models take.
const LONGEST_EMBEDDED_QUERY: usize = 8000;

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct StoreSpec {
    path: Option<PathBuf>,
    /// Stores on one file see each other's documents only if this is the same.
    collection: String,
    capacity: Option<u32>,
    embedder: Option<EmbedderSpec>,
}

pub struct Store {
    /// Empty once the store is closed.
    collection: Rc<Queue<Option<Collection>>>,
    name: Arc<str>,
    embedder: Option<Rc<Embedder>>,
    /// Held while passages are embedded, so that none is paid for twice.
    embedding: tokio::sync::Mutex<()>,
}

impl Store {
    pub fn open(spec: StoreSpec) -> Result<Self> {
        let embedder = spec.embedder.map(Embedder::new).transpose()?.map(Rc::new);
        let name = spec.collection.as_str().into();
        let collection = Collection::open(spec.path.as_deref(), spec.collection, spec.capacity)?;
        let collection = Rc::new(Queue::new(Some(collection)));
        Ok(Self { collection, name, embedder, embedding: Default::default() })
    }

    /// Another collection, on the same connection and with the same settings.
    pub fn sibling(&self, name: &str) -> Self {
        let (collection, embedder) = (self.collection.clone(), self.embedder.clone());
        Self { collection, name: name.into(), embedder, embedding: Default::default() }
    }

    /// Blocks until the calls made before this one have taken effect.
    pub fn now<T>(&self, work: impl FnOnce(&mut Collection) -> Result<T>) -> Result<T> {
        self.collection.now(|collection| work(unless_closed(collection)?.select(&self.name)))
    }

    pub fn close(&self) {
        self.collection.now(Option::take);
    }

    pub fn add(
        self: Rc<Self>,
        host: Rc<dyn Host>,
        documents: Vec<Document>,
    ) -> LocalBoxFuture<'static, Result<()>> {
        self.write(host, move |collection| collection.add(&documents))
    }

    /// Adds `document` with the text of the file at `path` as its content, and gives it back.
    pub fn add_file(
        self: Rc<Self>,
        host: Rc<dyn Host>,
        path: PathBuf,
        mut document: Document,
    ) -> LocalBoxFuture<'static, Result<Document>> {
        self.write(host, move |collection| {
            document.content = file::read_text(&path).map_err(|error| error.within(path.display()))?;
            collection.add(std::slice::from_ref(&document))?;
            Ok(document)
        })
    }

    pub fn search(
        self: Rc<Self>,
        host: Rc<dyn Host>,
        query: Query,
    ) -> LocalBoxFuture<'static, Result<Vec<Match>>> {
        if self.embedder.is_none() || query.text.trim().is_empty() {
            return self.later(move |collection| collection.search(&query, None)).boxed_local();
        }
        async move {
            let embedder = self.embedder.as_ref().ok_or_else(|| Error::internal("no embedder"))?;
            self.embed_passages(&*host, embedder).await?;
            let text = query.text.trim_start();
            let start = text[..text.floor_char_boundary(LONGEST_EMBEDDED_QUERY)].to_owned();
            let (model, vectors) = (embedder.name(), embedder.embed(&*host, vec![start]).await?);
            self.later(move |collection| collection.search(&query, vectors.first().map(|v| (&*model, v))))
                .await
        }
        .boxed_local()
    }

    /// The text is stored before it is embedded: a blocking call that follows could not wait for that.
    fn write<T: Send + 'static>(
        self: Rc<Self>,
        host: Rc<dyn Host>,
        work: impl FnOnce(&mut Collection) -> Result<T> + Send + 'static,
    ) -> LocalBoxFuture<'static, Result<T>> {
        let written = self.later(work);
        async move {
            let outcome = written.await?;
            if let Some(embedder) = &self.embedder {
                let embedded = self.embed_passages(&*host, embedder).await;
                embedded.map_err(|error| error.within("The text is stored, but not yet embedded"))?;
            }
            Ok(outcome)
        }
        .boxed_local()
    }

    /// Embeds every passage that lacks a vector, however it came to be stored.
    async fn embed_passages(&self, host: &dyn Host, embedder: &Embedder) -> Result<()> {
        let _embedding = background::wait(self.embedding.lock()).await;
        loop {
            let model = embedder.name();
            let lacking = self.later(move |collection| collection.lacking_vectors(&model, EMBEDDING_BATCH));
            let (keys, texts): (Vec<_>, Vec<_>) = lacking.await?.into_iter().unzip();
            if keys.is_empty() {
                return Ok(());
            }
            let vectors: Vec<_> = keys.into_iter().zip(embedder.embed(host, texts).await?).collect();
            let model = embedder.name();
            self.later(move |collection| collection.add_vectors(&model, &vectors)).await?;
        }
    }

    fn later<T: Send + 'static, W: FnOnce(&mut Collection) -> Result<T> + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T>> + use<T, W> {
        let name = self.name.clone();
        self.collection.later(move |collection| work(unless_closed(collection)?.select(&name)))
    }
}

fn unless_closed(collection: &mut Option<Collection>) -> Result<&mut Collection> {
    collection.as_mut().ok_or_else(|| failed("The store is closed."))
}
