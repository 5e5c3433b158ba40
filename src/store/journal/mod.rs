//! What a run has finished, by the digest of its inputs, so that nothing is paid for twice.
//!
//! Resuming needs no stored state of the scheduler: the run starts over, and each unit whose key is
//! found ends at once.

mod carried;
mod earlier;
mod file;
mod history;
mod keys;
mod lock;
pub mod read;
mod temporary;
mod view;
mod writer;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use self::carried::Carried;
pub use self::file::File;
use self::keys::Seen;
use self::temporary::TemporaryStore;
use self::view::View;
use super::database::Format;
use crate::core::error::{Code, Error, Result};
use crate::core::ids::TaskRunId;
use crate::core::key::Key;
use crate::core::usage::Cost;
pub use crate::host::JournalStep;
use crate::host::{Host, WorkId};

const FORMAT: Format = Format { kind: "runs", version: 1, schema: include_str!("schema.sql") };

/// Of the way in which a new run's keys are made. A run keeps the version that it began with.
const VERSION: u32 = 2;

pub struct Entry {
    pub key: Key,
    pub text: String,
    pub memo: Option<String>,
    pub result: Option<TaskResult>,
}

/// Says whose result an entry is, for those who look at a run.
pub struct TaskResult {
    pub task: String,
    pub item: Option<usize>,
    pub details: String,
}

pub enum Change {
    Record(Entry),
    /// A call begins, with these tasks as JSON.
    Begin {
        tasks: String,
    },
    Outcome {
        item: Option<usize>,
        record: Option<i64>,
        text: Option<String>,
        details: String,
    },
    /// A reply has cost this many dollars, if that is known.
    Spent(Option<f64>),
}

#[derive(Clone)]
pub struct Found {
    pub id: i64,
    pub text: String,
    pub memo: Option<String>,
}

pub struct Journal {
    /// Sets this run's keys apart from every other run's.
    pub root: Key,
    version: u32,
    seen: RefCell<Seen>,
    seen_former: RefCell<Seen>,
    /// Of the results that keys have depended on, by task run.
    digests: RefCell<BTreeMap<Option<TaskRunId>, Key>>,
    keeper: Keeper,
    temporary: Option<TemporaryStore>,
    /// Something has been stored since [`Self::note_start`].
    has_progress: Cell<bool>,
}

enum Keeper {
    File(Box<File>),
    Host(Carried),
    /// A file that is only read. What would be stored is dropped.
    View(Box<View>),
}

impl Journal {
    pub async fn open(path: PathBuf, run_id: String) -> Result<Self> {
        let file = File::open(path, run_id.clone()).await?;
        Ok(Self::new(&run_id, file.version, Keeper::File(Box::new(file))))
    }

    /// For a dry run, which neither makes, locks nor changes the file. `None` if it holds no such run.
    pub async fn view(path: PathBuf, run_id: &str) -> Result<Option<Self>> {
        let view = View::open(path, run_id.into()).await?;
        Ok(view.map(|view| Self::new(run_id, view.version, Keeper::View(Box::new(view)))))
    }

    /// The journal of a run on workers, of which this process is given only the `earlier` steps that it may need.
    pub fn carried(host: Rc<dyn Host>, run_id: &str, earlier: Vec<JournalStep>) -> Self {
        Self::new(run_id, VERSION, Keeper::Host(Carried::new(host, earlier)))
    }

    /// For the leader of such a run, which makes its keys.
    pub fn of_version(self, version: Option<u32>) -> Result<Self> {
        Ok(Self { version: check_version(version.unwrap_or(VERSION))?, ..self })
    }

    fn new(run_id: &str, version: u32, keeper: Keeper) -> Self {
        Self {
            root: Key::ROOT.with([run_id]),
            version,
            seen_former: RefCell::default(),
            seen: RefCell::default(),
            digests: RefCell::default(),
            keeper,
            temporary: None,
            has_progress: Cell::new(false),
        }
    }

    /// One that lasts only until its run completes. It finds only the records of the same `job`.
    pub async fn temporary(path: PathBuf, job: &str) -> Result<Self> {
        let (file, store) = File::open_temporary(path).await?;
        Ok(Self { temporary: Some(store), ..Self::new(job, file.version, Keeper::File(Box::new(file))) })
    }

    /// As [`Self::view`], of a temporary store.
    pub async fn view_temporary(path: PathBuf, job: &str) -> Result<Option<Self>> {
        let view = Self::view(path.clone(), temporary::RUN).await?;
        let (root, temporary) = (Key::ROOT.with([job]), Some(TemporaryStore::existing(path)));
        Ok(view.map(|view| Self { root, temporary, ..view }))
    }

    pub fn is_temporary(&self) -> bool {
        self.temporary.is_some()
    }

    /// What has been stored so far is no reason to keep a temporary store.
    pub fn note_start(&self) {
        self.has_progress.set(false);
    }

    /// Ends the call. A temporary store goes if its run `is_over`, or if it holds nothing to go on from.
    pub async fn close(&self, status: String, is_over: bool) -> Result<()> {
        let Some(file) = self.file() else { return Ok(()) };
        match &self.temporary {
            Some(store) if is_over || store.is_new && !self.has_progress.get() => {
                file.remove(store.clone()).await
            }
            _ => file.close(status).await,
        }
    }

    /// Notes `key`, and says how often it has come before in this call. Two equal rows are still two rows.
    pub fn count(&self, key: Key) -> u64 {
        self.seen.borrow_mut().count(key)
    }

    pub fn has_former_keys(&self) -> bool {
        self.version < VERSION
    }

    /// A key of version 1 for the next work item with these inputs.
    pub fn next_former_with(&self, inputs: Key) -> Key {
        inputs.numbered(self.seen_former.borrow_mut().count(inputs))
    }

    /// The digest of a task run's result, which is made only once.
    pub fn digest_of(&self, task_run: Option<TaskRunId>, make: impl FnOnce() -> Key) -> Key {
        // Those of a row's steps would pile up.
        if task_run.is_some_and(TaskRunId::is_step) {
            return make();
        }
        *self.digests.borrow_mut().entry(task_run).or_insert_with(make)
    }

    /// The latest record of an earlier call under `key`.
    pub fn find(&self, key: Key) -> Result<Option<Found>> {
        match &self.keeper {
            Keeper::File(file) => file.find(key),
            Keeper::Host(carried) => Ok(carried.find(key)),
            Keeper::View(view) => view.find(key),
        }
    }

    /// Stores a unit's result.
    pub fn append(&self, entry: Entry, work_id: WorkId) {
        self.store(entry, Some(work_id));
    }

    /// Stores a step on the way to the result of `work_id`, or one of the run as a whole.
    pub fn put(&self, key: Key, text: String, work_id: Option<WorkId>) {
        self.store(Entry { key, text, memo: None, result: None }, work_id);
    }

    fn store(&self, entry: Entry, work_id: Option<WorkId>) {
        self.has_progress.set(true);
        match &self.keeper {
            Keeper::File(file) => file.change(Change::Record(entry)),
            Keeper::Host(carried) => carried.store(entry, work_id),
            Keeper::View(_) => {}
        }
    }

    /// Adds to what the run has cost over all its calls. Each reply is stored as it comes, so a crash hides none.
    pub fn spend(&self, cost: Cost) {
        match &self.keeper {
            _ if cost == Cost::default() => {}
            Keeper::File(file) => file.change(Change::Spent(cost.dollars())),
            Keeper::Host(carried) => carried.spend(cost),
            Keeper::View(_) => {}
        }
    }

    /// Up to this id, the run's records were made by version 1. `None` on workers, where they have no ids.
    pub fn last_former_record(&self) -> Option<i64> {
        match &self.keeper {
            Keeper::File(file) => Some(file.last_former_record),
            Keeper::View(view) => Some(view.last_former_record),
            Keeper::Host(_) => None,
        }
    }

    /// The file of a local run, which also holds what `praisonai report` shows.
    pub fn file(&self) -> Option<&File> {
        if let Keeper::File(file) = &self.keeper { Some(file) } else { None }
    }

    /// Resolves when more work may start, and fails if its result could not be stored.
    pub async fn ready(&self) -> Result<()> {
        match self.file() {
            Some(file) => file.ready().await,
            None => Ok(()),
        }
    }

    pub async fn flush(&self) -> Result<()> {
        match &self.keeper {
            Keeper::File(file) => file.flush().await,
            Keeper::Host(carried) => carried.flush().await,
            Keeper::View(_) => Ok(()),
        }
    }
}

fn check_version(version: u32) -> Result<u32> {
    if version <= VERSION {
        return Ok(version);
    }
    let message = format!(
        "The run has version {version}, and this version of praisonai reads up to {VERSION}. Upgrade praisonai."
    );
    Err(Error::new(Code::StoreFailed, message))
}

fn in_store(path: &std::path::Path, error: Error) -> Error {
    error.within(format_args!("Run store {}", path.display()))
}
