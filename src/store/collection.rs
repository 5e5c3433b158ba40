//! The documents of one knowledge base or of one user's memory, in SQLite. Every call blocks.

use std::path::Path;

use lru::LruCache;
use rusqlite::config::DbConfig::{SQLITE_DBCONFIG_ENABLE_FKEY, SQLITE_DBCONFIG_ENABLE_TRIGGER};
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};
use serde::Serialize;

use super::database::{self, Format};
use super::search::{Query, Searcher};
use super::split;
use super::vectors::{self, Vector};
use crate::core::error::{Code, Error, Result};

const FORMAT: Format = Format { kind: "passages", version: 1, schema: include_str!("schema.sql") };
/// An index that has been dropped is built again from the database.
const MOST_IDLE_INDEXES: usize = 256;
const LARGEST_DOCUMENT: u64 = 64 << 20;

#[derive(Clone, Serialize)]
#[cfg_attr(
    test,
    derive(ts_rs::TS),
    ts(export, export_to = "wire.ts", rename = "StoredDocument", optional_fields)
)]
pub struct Document {
    pub id: String,
    pub content: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<f64>,
    /// As JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", rename = "StoredMatch"))]
pub struct Match {
    document: Document,
    score: f32,
}

pub struct Collection {
    connection: Connection,
    name: String,
    /// Adding past this many documents drops the oldest.
    capacity: Option<u32>,
    searcher: Searcher,
    /// The passages up to this key are known to have vectors.
    embedded: i64,
    /// The same two, of the other collections that were last selected.
    idle: LruCache<String, (Searcher, i64)>,
}

impl Collection {
    pub fn open(path: Option<&Path>, name: String, capacity: Option<u32>) -> Result<Self> {
        let connection = database::open(path, &FORMAT)?;
        connection.pragma_update(None, "foreign_keys", true)?;
        let (searcher, idle) = (Searcher::new(name.clone()), LruCache::unbounded());
        Ok(Self { connection, searcher, name, capacity, embedded: 0, idle })
    }

    /// Makes it the collection `name` of the same database, so that many users' memories need one connection.
    pub fn select(&mut self, name: &str) -> &mut Self {
        use std::mem::replace;
        if self.name != name {
            let (searcher, embedded) = self.idle.pop(name).unwrap_or_else(|| (Searcher::new(name.into()), 0));
            let left = (replace(&mut self.searcher, searcher), replace(&mut self.embedded, embedded));
            self.idle.put(replace(&mut self.name, name.into()), left);
            if self.idle.len() > MOST_IDLE_INDEXES {
                self.idle.pop_lru();
            }
        }
        self
    }

    /// Adds all of `documents` or none. Each replaces any with its id.
    pub fn add(&mut self, documents: &[Document]) -> Result<()> {
        // Reading first finds a damaged file before anything is written to it.
        self.searcher.catch_up(&*self.connection.transaction()?)?;
        check_sizes(documents)?;
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        insert(&transaction, &self.name, documents)?;
        if let Some(capacity) = self.capacity {
            keep_newest(&transaction, &self.name, capacity)?;
        }
        transaction.commit()?;
        // So that the next search does not pay for this batch.
        self.searcher.catch_up(&*self.connection.transaction()?)
    }

    /// No two of `documents` may have the same id.
    pub fn replace_all(&mut self, documents: &[Document]) -> Result<()> {
        check_sizes(documents)?;
        let excess = self.capacity.map_or(0, |capacity| documents.len().saturating_sub(capacity as usize));
        self.follow_deletions(false)?;
        let outcome = self.refill(&documents[excess..]);
        self.follow_deletions(true)?;
        outcome
    }

    pub fn delete(&self, id: &str) -> Result<bool> {
        delete(&self.connection, &self.name, id)
    }

    pub fn get(&self, id: &str) -> Result<Option<Document>> {
        let sql =
            "SELECT id, content, role, timestamp, metadata FROM documents WHERE collection = ? AND id = ?";
        Ok(self.connection.prepare_cached(sql)?.query_row((&self.name, id), read).optional()?)
    }

    /// The `last` documents or all of them, oldest first.
    pub fn list(&self, last: Option<u32>) -> Result<Vec<Document>> {
        let mut select = self.connection.prepare_cached(
            "SELECT id, content, role, timestamp, metadata FROM documents WHERE collection = ?
             ORDER BY key DESC LIMIT coalesce(?, -1)",
        )?;
        let mut documents = select.query_map((&self.name, last), read)?.collect::<Result<Vec<_>, _>>()?;
        documents.reverse();
        Ok(documents)
    }

    pub fn count(&self) -> Result<i64> {
        let sql = "SELECT count(*) FROM documents WHERE collection = ?";
        Ok(self.connection.prepare_cached(sql)?.query_row([&self.name], |row| row.get(0))?)
    }

    pub fn search(&mut self, query: &Query, meaning: Option<(&str, &Vector)>) -> Result<Vec<Match>> {
        let snapshot = self.connection.transaction()?;
        let mut select = snapshot.prepare_cached(
            "SELECT id, coalesce(iif(?, NULL, text), content), role, timestamp, metadata
             FROM passages JOIN documents ON documents.key = document WHERE passages.key = ?",
        )?;
        let ranked = self.searcher.rank(&snapshot, query, meaning)?.into_iter();
        ranked
            .map(|(key, score)| Ok(Match { document: select.query_row((query.whole, key), read)?, score }))
            .collect()
    }

    /// The keys and texts of the next passages that have no vector from `model`.
    pub fn lacking_vectors(&mut self, model: &str, most: u32) -> Result<Vec<(i64, String)>> {
        let snapshot = self.connection.transaction()?;
        let lacking = vectors::lacking(&snapshot, &self.name, model, self.embedded, most)?;
        self.embedded = match lacking.first() {
            Some((key, _)) => key - 1,
            None => snapshot.query_row("SELECT coalesce(max(key), 0) FROM passages", (), |row| row.get(0))?,
        };
        Ok(lacking)
    }

    pub fn add_vectors(&mut self, model: &str, vectors: &[(i64, Vector)]) -> Result<()> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        vectors::insert(&transaction, &self.name, model, vectors)?;
        Ok(transaction.commit()?)
    }

    /// The schema's cascades and trigger work row by row, and keep SQLite from emptying a table at once.
    fn follow_deletions(&self, on: bool) -> Result<()> {
        for rule in [SQLITE_DBCONFIG_ENABLE_FKEY, SQLITE_DBCONFIG_ENABLE_TRIGGER] {
            self.connection.set_db_config(rule, on)?;
        }
        Ok(())
    }

    fn refill(&mut self, documents: &[Document]) -> Result<()> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        clear(&transaction, &self.name)?;
        insert(&transaction, &self.name, documents)?;
        Ok(transaction.commit()?)
    }
}

fn check_sizes(documents: &[Document]) -> Result<()> {
    documents.iter().try_for_each(|Document { id, content, .. }| {
        check_size(content.len() as u64).map_err(|error| error.within(id))
    })
}

pub fn check_size(bytes: u64) -> Result<()> {
    if bytes > LARGEST_DOCUMENT {
        let message = format!("The text is larger than the limit of {} MB.", LARGEST_DOCUMENT >> 20);
        return Err(Error::new(Code::TooLarge, message));
    }
    Ok(())
}

fn insert(connection: &Connection, collection: &str, documents: &[Document]) -> Result<()> {
    let mut insert_document = connection.prepare_cached(
        "INSERT INTO documents (collection, id, role, timestamp, metadata, content) VALUES (?, ?, ?, ?, ?, ?)",
    )?;
    let mut insert_passage =
        connection.prepare_cached("INSERT INTO passages (collection, document, text) VALUES (?, ?, ?)")?;
    for Document { id, content, role, timestamp, metadata } in documents {
        delete(connection, collection, id)?;
        let key = insert_document.insert((collection, id, role, timestamp, metadata, content))?;
        for passage in split::passages(content) {
            insert_passage.execute((collection, key, (passage.len() < content.len()).then_some(passage)))?;
        }
    }
    Ok(())
}

fn delete(connection: &Connection, collection: &str, id: &str) -> Result<bool> {
    let sql = "DELETE FROM documents WHERE collection = ? AND id = ?";
    Ok(connection.prepare_cached(sql)?.execute((collection, id))? > 0)
}

/// Does the work of the cascades and the trigger itself.
fn clear(connection: &Connection, collection: &str) -> Result<()> {
    let others = "SELECT 1 FROM documents WHERE collection < ?1 UNION ALL SELECT 1 FROM documents WHERE collection > ?1";
    let removed = if connection.prepare(others)?.exists([collection])? {
        let vectors = "DELETE FROM vectors WHERE passage IN (SELECT key FROM passages WHERE collection = ?)";
        connection.execute(vectors, [collection])?;
        connection.execute("DELETE FROM documents WHERE collection = ?", [collection])?;
        connection.execute("DELETE FROM passages WHERE collection = ?", [collection])?
    } else {
        connection.execute_batch("DELETE FROM vectors; DELETE FROM documents")?;
        connection.execute("DELETE FROM passages", ())?
    };
    if removed > 0 {
        let count = "INSERT INTO removals VALUES (?1, ?2) ON CONFLICT DO UPDATE SET count = count + ?2";
        connection.execute(count, (collection, removed as i64))?;
    }
    Ok(())
}

fn keep_newest(connection: &Connection, collection: &str, count: u32) -> Result<()> {
    let sql = "DELETE FROM documents WHERE key IN
               (SELECT key FROM documents WHERE collection = ? ORDER BY key DESC LIMIT -1 OFFSET ?)";
    connection.prepare_cached(sql)?.execute((collection, count))?;
    Ok(())
}

fn read(row: &Row) -> rusqlite::Result<Document> {
    Ok(Document {
        id: row.get(0)?,
        content: row.get(1)?,
        role: row.get(2)?,
        timestamp: row.get(3)?,
        metadata: row.get(4)?,
    })
}
