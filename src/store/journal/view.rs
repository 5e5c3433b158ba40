//! A run's records in a file that is only read.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension};

use super::earlier::Earlier;
use super::{Found, Key, check_version, in_store, read};
use crate::core::background;
use crate::core::error::Result;
use crate::store::database;

pub struct View {
    path: PathBuf,
    pub version: u32,
    pub last_former_record: i64,
    earlier: RefCell<Earlier>,
}

impl View {
    pub async fn open(path: PathBuf, run_id: String) -> Result<Option<Self>> {
        background::blocking(move || match path.exists() {
            true => read::look(&path, |connection| Self::read(connection, &path, &run_id)),
            false => Ok(None),
        })
        .await?
    }

    fn read(connection: &Connection, path: &Path, run_id: &str) -> Result<Option<Self>> {
        let run = connection.query_row("SELECT id FROM runs WHERE name = ?", [run_id], |row| row.get(0));
        let Some(run) = run.optional()? else { return Ok(None) };
        let select = "SELECT version, last_former_record FROM run_versions WHERE run = ?";
        let stored = match connection.table_exists(None, "run_versions")? {
            true => connection.query_row(select, [run], |row| Ok((row.get(0)?, row.get(1)?))).optional()?,
            false => None,
        };
        let (version, last_former_record) = stored.unwrap_or((1, i64::MAX));
        let earlier = Earlier::read(connection, run, || Ok(database::open_to_look(path)?.0))?.into();
        Ok(Some(Self { path: path.into(), version: check_version(version)?, last_former_record, earlier }))
    }

    pub fn find(&self, key: Key) -> Result<Option<Found>> {
        self.earlier.borrow_mut().find(key).map_err(|error| in_store(&self.path, error))
    }
}
