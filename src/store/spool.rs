//! Texts that wait on disk to be read back in order, however many there are and in whatever order they came.
//!
//! They are in a temporary SQLite database, which has no name, goes with its process, and stays in memory while small.

use std::sync::{Arc, Mutex, MutexGuard};

use rusqlite::{Connection, Row};

use crate::core::error::{Code, Error, Result};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spooled {
    /// Empty for those that have no value to be grouped by.
    pub group: String,
    /// The index of the first item that it stands for, and how many those are.
    pub place: usize,
    pub items: usize,
    pub text: String,
}

#[derive(Clone)]
pub struct Spool(Arc<Mutex<Connection>>);

impl Spool {
    pub fn new() -> Result<Self> {
        let connection = Connection::open("").map_err(failed)?;
        let begin =
            "PRAGMA journal_mode = OFF; BEGIN; CREATE TABLE texts (name TEXT, place, items, text TEXT)";
        connection.execute_batch(begin).map_err(failed)?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    pub fn add(&self, Spooled { group, place, items, text }: &Spooled) -> Result<()> {
        let connection = self.lock()?;
        let mut insert =
            connection.prepare_cached("INSERT INTO texts VALUES (?, ?, ?, ?)").map_err(failed)?;
        insert.execute((group, *place as i64, *items as i64, text)).map(drop).map_err(failed)
    }

    pub fn count(&self) -> Result<usize> {
        Ok(self.lock()?.last_insert_rowid() as usize)
    }

    /// The one that was added after `at` others.
    pub fn get(&self, at: usize) -> Result<Spooled> {
        let connection = self.lock()?;
        let mut select =
            connection.prepare_cached("SELECT * FROM texts WHERE rowid = ? + 1").map_err(failed)?;
        select.query_row([at as i64], read).map_err(failed)
    }

    /// By group, with the unnamed one last, and then by place. It blocks for as long as the sort takes.
    pub fn in_order(&self, mut take: impl FnMut(Spooled) -> Result<()>) -> Result<()> {
        let connection = self.lock()?;
        let mut select =
            connection.prepare("SELECT * FROM texts ORDER BY name = '', name, place").map_err(failed)?;
        select.query_map([], read).map_err(failed)?.try_for_each(|one| take(one.map_err(failed)?))
    }

    fn lock(&self) -> Result<MutexGuard<'_, Connection>> {
        self.0.lock().map_err(Error::internal)
    }
}

fn read(row: &Row) -> rusqlite::Result<Spooled> {
    let number = |at| row.get(at).map(|number: i64| number as usize);
    Ok(Spooled { group: row.get(0)?, place: number(1)?, items: number(2)?, text: row.get(3)? })
}

fn failed(error: rusqlite::Error) -> Error {
    Error::new(
        Code::StoreFailed,
        format!("The results to reduce could not be kept in a temporary file: {error}"),
    )
}
