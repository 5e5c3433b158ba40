//! The thread that appends a run's records, many to a transaction.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use futures::channel::oneshot;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use super::lock::RunLock;
use super::temporary::TemporaryStore;
use super::{Change, Entry};
use crate::core::error::{Error, Result};
use crate::core::lock;

/// How long a record may wait for others to share its commit. A crash loses no more than this.
const GATHERING: Duration = Duration::from_millis(2);
const LARGEST_BATCH: usize = 4096;
/// This many runs within [`LINGER`] are a quick succession.
const BUSY_RUNS: u32 = 16;
const LINGER: Duration = Duration::from_millis(100);

pub enum Command {
    Append(Change),
    /// Answers once everything before it is committed.
    Flush(oneshot::Sender<()>),
    /// Stores the run's status, and answers once the lock is free.
    Close(String, oneshot::Sender<()>),
    /// Answers once the store is gone.
    Remove(TemporaryStore, oneshot::Sender<()>),
}

#[derive(Default)]
pub struct Progress {
    /// Sent and not yet committed.
    pub backlog: AtomicUsize,
    pub failure: OnceLock<Error>,
}

pub struct Writer {
    pub connection: Connection,
    pub run: i64,
    pub lock: RunLock,
    pub progress: Arc<Progress>,
}

impl Writer {
    pub fn serve(mut self, commands: Receiver<Command>) {
        let mut batch = Vec::new();
        let mut due = Instant::now();
        loop {
            let command = match batch.is_empty() {
                true => commands.recv().map_err(RecvTimeoutError::from),
                false => gather_until(&commands, due),
            };
            match command {
                Ok(Command::Append(entry)) => {
                    if batch.is_empty() {
                        due = Instant::now() + GATHERING;
                    }
                    batch.push(entry);
                    if batch.len() >= LARGEST_BATCH {
                        self.commit(&mut batch, "running");
                    }
                }
                Ok(Command::Flush(done)) => {
                    self.commit(&mut batch, "running");
                    let _ = done.send(());
                }
                Ok(Command::Close(status, done)) => {
                    self.commit(&mut batch, &status);
                    drop(self.lock);
                    let kept_open = should_linger().then_some(self.connection);
                    let _ = done.send(());
                    return kept_open.map_or((), |_connection| std::thread::sleep(LINGER));
                }
                Ok(Command::Remove(store, done)) => {
                    let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
                    drop(self.connection);
                    store.remove(self.lock);
                    return done.send(()).unwrap_or_default();
                }
                Err(RecvTimeoutError::Timeout) => self.commit(&mut batch, "running"),
                Err(RecvTimeoutError::Disconnected) => return self.commit(&mut batch, "cancelled"),
            }
        }
    }

    fn commit(&mut self, batch: &mut Vec<Change>, status: &str) {
        // With records lost, the run must not be listed as finished.
        let status = if self.progress.failure.get().is_some() { "failed" } else { status };
        if let Err(error) = self.write(batch, status) {
            let _ = self.progress.failure.set(error);
        }
        self.progress.backlog.fetch_sub(batch.len(), Ordering::Relaxed);
        batch.clear();
    }

    fn write(&mut self, batch: &[Change], status: &str) -> Result<()> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let (now, mut spent) = (now_ms(), Some(0.0));
        let mut insert =
            transaction.prepare_cached("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        for change in batch {
            match change {
                Change::Record(Entry { key, text, memo, result }) => {
                    let (task, item, details) = match result {
                        Some(result) => {
                            (Some(&result.task), result.item.map(|item| item as i64), Some(&result.details))
                        }
                        None => (None, None, None),
                    };
                    insert.execute((self.run, key.0, text, memo, task, item, now, details))?
                }
                Change::Outcome { item, record, text, details } => transaction
                    .prepare_cached("INSERT INTO outcomes VALUES (?, ?, ?, ?, ?)")?
                    .execute((self.run, item.map(|item| item as i64), record, text, details))?,
                Change::Begin { tasks } => {
                    transaction.execute("DELETE FROM outcomes WHERE run = ?", [self.run])?;
                    transaction.execute(
                        "UPDATE runs SET tasks = ?,
                         earlier_record = (SELECT coalesce(max(id), 0) FROM records) WHERE id = ?",
                        (tasks, self.run),
                    )?
                }
                Change::Spent(usd) => {
                    spent = spent.zip(*usd).map(|(spent, usd)| spent + usd);
                    0
                }
            };
        }
        drop(insert);
        transaction
            .prepare_cached(
                "UPDATE runs SET status = ?, updated_ms = ?, usd = round(usd + ?, 12) WHERE id = ?",
            )?
            .execute((status, now, spent, self.run))?;
        Ok(transaction.commit()?)
    }
}

/// As `recv_timeout`, but a record does not wake this thread, which would take a system call for each.
/// Whoever awaits an answer unparks it.
fn gather_until(commands: &Receiver<Command>, due: Instant) -> Result<Command, RecvTimeoutError> {
    loop {
        match commands.try_recv() {
            Ok(command) => return Ok(command),
            Err(TryRecvError::Disconnected) => return Err(RecvTimeoutError::Disconnected),
            Err(TryRecvError::Empty) if Instant::now() >= due => return Err(RecvTimeoutError::Timeout),
            Err(TryRecvError::Empty) => std::thread::park_timeout(due - Instant::now()),
        }
    }
}

/// The last connection to close folds the log into the file and syncs it, which is most of a short
/// run's cost. When runs end in quick succession, one connection stays open so that they share that.
fn should_linger() -> bool {
    static LATELY: Mutex<Option<(Instant, u32)>> = Mutex::new(None);
    let mut lately = lock(&LATELY);
    let (since, ended) = lately.filter(|(since, _)| since.elapsed() < LINGER).unwrap_or((Instant::now(), 0));
    *lately = Some((since, ended + 1));
    ended == BUSY_RUNS
}

pub fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}
