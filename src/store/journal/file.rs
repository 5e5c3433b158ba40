//! A journal in a SQLite file, which a thread of its own writes.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Sender, channel};
use std::thread::Thread;
use std::time::Duration;

use futures::channel::oneshot;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::earlier::Earlier;
use super::lock::RunLock;
use super::temporary::{self, TemporaryStore};
use super::writer::{self, Command, Progress, Writer};
use super::{Change, FORMAT, Found, Key, VERSION, check_version, in_store};
use crate::core::background;
use crate::core::error::{Error, Result};
use crate::store::database;

/// Past this many records in memory only, work waits for the disk.
const LARGEST_BACKLOG: usize = 8192;

/// A store may have been made without it. A run with no row has version 1.
const VERSIONS_TABLE: &str = "CREATE TABLE IF NOT EXISTS run_versions (
  run INTEGER PRIMARY KEY,
  version INTEGER NOT NULL,
  last_former_record INTEGER NOT NULL
) STRICT";

pub struct File {
    pub(super) path: PathBuf,
    pub(super) run: i64,
    pub(super) version: u32,
    /// Up to this id, the run's records were made by version 1.
    pub last_former_record: i64,
    /// What its earlier calls cost, if that is known.
    pub earlier_usd: Option<f64>,
    earlier_status: Option<String>,
    earlier: RefCell<Option<Earlier>>,
    commands: Sender<Command>,
    writer: Thread,
    progress: Arc<Progress>,
}

impl File {
    pub async fn open(path: PathBuf, run_id: String) -> Result<Self> {
        background::blocking(move || {
            let opened = database::open(Some(&path), &FORMAT).and_then(|connection| {
                Self::start(&path, &run_id, connection, RunLock::take(&path, &run_id)?)
            });
            opened.map_err(|error| in_store(&path, error))
        })
        .await?
    }

    pub(super) async fn open_temporary(path: PathBuf) -> Result<(Self, TemporaryStore)> {
        let open = |path: &Path| {
            let (store, lock) = TemporaryStore::lock(path)?;
            match database::open(Some(&store.path), &FORMAT) {
                Ok(connection) => Ok((Self::start(&store.path, temporary::RUN, connection, lock)?, store)),
                Err(error) if store.is_new => {
                    store.remove(lock);
                    Err(error)
                }
                Err(error) => Err(error),
            }
        };
        background::blocking(move || open(&path).map_err(|error| in_store(&path, error))).await?
    }

    fn start(path: &Path, run_id: &str, mut connection: Connection, lock: RunLock) -> Result<Self> {
        // All is read before anything is written, so that a damaged file is left as it is.
        let (earlier_run, earlier_status) = connection
            .query_row("SELECT id, status FROM runs WHERE name = ?", [run_id], |row| {
                Ok((row.get(0)?, row.get(1)?))
            })
            .optional()?
            .unzip();
        let read = |run| Earlier::read(&connection, run, || database::open(Some(path), &FORMAT));
        let earlier = earlier_run.map(read).transpose()?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute(VERSIONS_TABLE, ())?;
        transaction.execute(
            "INSERT INTO runs (name, status, started_ms, updated_ms, usd) VALUES (?1, 'running', ?2, ?2, 0)
             ON CONFLICT (name) DO UPDATE SET status = 'running', updated_ms = ?2",
            (run_id, writer::now_ms()),
        )?;
        let run = earlier_run.unwrap_or(transaction.last_insert_rowid());
        let (version, last_former_record) = match earlier_run {
            Some(_) => version_of(&transaction, run)?,
            None => {
                transaction.execute("REPLACE INTO run_versions VALUES (?, ?, 0)", (run, VERSION))?;
                (VERSION, 0)
            }
        };
        if version < VERSION {
            // Version 1 kept only what its latest call cost.
            transaction.execute("UPDATE runs SET usd = NULL WHERE id = ?", [run])?;
        }
        let earlier_usd =
            transaction.query_row("SELECT usd FROM runs WHERE id = ?", [run], |row| row.get(0))?;
        transaction.commit()?;

        let (commands, received) = channel();
        let progress = Arc::<Progress>::default();
        let writer = Writer { connection, run, lock, progress: progress.clone() };
        let writer = std::thread::Builder::new()
            .name("praisonai-journal".into())
            .spawn(|| writer.serve(received))
            .map_err(Error::internal)?;
        Ok(Self {
            path: path.into(),
            run,
            version,
            last_former_record,
            earlier_usd,
            earlier_status,
            earlier: RefCell::new(earlier),
            commands,
            writer: writer.thread().clone(),
            progress,
        })
    }

    /// No earlier call has begun the run.
    pub fn is_new(&self) -> bool {
        self.earlier_status.is_none()
    }

    pub fn find(&self, key: Key) -> Result<Option<Found>> {
        let found = self.earlier.borrow_mut().as_mut().map_or(Ok(None), |earlier| earlier.find(key));
        found.map_err(|error| in_store(&self.path, error))
    }

    pub fn change(&self, change: Change) {
        self.progress.backlog.fetch_add(1, Ordering::Relaxed);
        let _ = self.commands.send(Command::Append(change));
    }

    pub async fn ready(&self) -> Result<()> {
        while self.progress.backlog.load(Ordering::Relaxed) > LARGEST_BACKLOG {
            background::sleep(Duration::from_millis(1)).await?;
        }
        self.progress.failure.get().map_or(Ok(()), |failure| Err(in_store(&self.path, failure.clone())))
    }

    pub async fn flush(&self) -> Result<()> {
        self.command(Command::Flush).await
    }

    pub async fn close(&self, status: String) -> Result<()> {
        // The last connection to close folds the log into the file, which is the writer's job.
        self.earlier.take();
        self.command(|done| Command::Close(status, done)).await
    }

    pub(super) async fn remove(&self, store: TemporaryStore) -> Result<()> {
        self.earlier.take();
        self.send(|done| Command::Remove(store, done)).await
    }

    /// Ends a call that was refused before it did anything.
    pub async fn close_unused(&self) -> Result<()> {
        self.close(self.earlier_status.clone().unwrap_or_else(|| "failed".into())).await
    }

    async fn command(&self, command: impl FnOnce(oneshot::Sender<()>) -> Command) -> Result<()> {
        self.send(command).await?;
        self.ready().await
    }

    async fn send(&self, command: impl FnOnce(oneshot::Sender<()>) -> Command) -> Result<()> {
        let (done, wait) = oneshot::channel();
        let _ = self.commands.send(command(done));
        self.writer.unpark();
        background::wait(wait).await.map_err(Error::internal)
    }
}

/// Of a run that has begun before: its version, and the last of its records that version 1 made.
fn version_of(connection: &Connection, run: i64) -> Result<(u32, i64)> {
    connection.execute(
        "INSERT OR IGNORE INTO run_versions SELECT ?1, 1, coalesce(max(id), 0) FROM records WHERE run = ?1",
        [run],
    )?;
    let select = "SELECT version, last_former_record FROM run_versions WHERE run = ?";
    let (version, last) = connection.query_row(select, [run], |row| Ok((row.get(0)?, row.get(1)?)))?;
    Ok((check_version(version)?, last))
}
