//! The files of a store that lasts only until its run completes. All of this blocks.

use std::fs;
use std::path::{Path, PathBuf};

use super::lock::RunLock;
use crate::core::error::Result;
use crate::io::system;
use crate::store::database::failed;
use crate::store::private;

/// Such a store holds one run.
pub const RUN: &str = "unnamed";

#[derive(Clone)]
pub struct TemporaryStore {
    pub path: PathBuf,
    pub is_new: bool,
    /// Those that were made for it, the innermost first.
    folders: Vec<PathBuf>,
}

impl TemporaryStore {
    pub fn existing(path: PathBuf) -> Self {
        Self { path, is_new: false, folders: Vec::new() }
    }

    /// The lock comes before the store is opened, since whoever holds it may remove the store.
    pub fn lock(path: &Path) -> Result<(Self, RunLock)> {
        let cannot = |error| failed(format!("Its folder cannot be made: {error}."));
        let path = std::path::absolute(path).map_err(cannot)?;
        let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists());
        let folders: Vec<PathBuf> = missing.map(Into::into).collect();
        folders.first().map(fs::create_dir_all).transpose().map_err(cannot)?;
        private::create(&path);
        let lock = RunLock::take(&path, RUN)?;
        let is_new = path.metadata().is_ok_and(|file| file.len() == 0);
        Ok((Self { path, is_new, folders }, lock))
    }

    /// No connection may be open.
    pub fn remove(&self, lock: RunLock) {
        // The store goes first, since it would be damaged without its log. SQLite discards a log without a store.
        for suffix in ["", "-wal", "-shm"] {
            let mut path = self.path.clone().into_os_string();
            path.push(suffix);
            system::remove(path.as_ref());
        }
        drop(lock);
        // A folder that holds anything stays.
        self.folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}
