//! Keeps two callers from driving one run. The system frees the lock when its holder dies.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use super::Key;
use crate::error::{Code, Error, Result};
use crate::store::database::failed;

pub struct RunLock {
    _file: File,
    path: PathBuf,
}

impl RunLock {
    pub fn take(store: &Path, run_id: &str) -> Result<Self> {
        let cannot = |error| failed(format!("The run's lock file cannot be made beside it: {error}."));
        // Every path to the store must lead to the same lock.
        let mut path = store.canonicalize().map_err(cannot)?.into_os_string();
        path.push(format!("-{}.lock", Key::ROOT.with([run_id])));
        let path = PathBuf::from(path);
        loop {
            let file = File::options().create(true).append(true).open(&path).map_err(cannot)?;
            match file.try_lock() {
                Ok(()) if is_at(&file, &path) => return Ok(Self { _file: file, path }),
                // The last holder removed the file as we opened it.
                Ok(()) => {}
                Err(TryLockError::Error(error)) => return Err(cannot(error)),
                Err(TryLockError::WouldBlock) => {
                    let message = format!(
                        "Run \"{run_id}\" is being driven by another call or process. Wait for that to end."
                    );
                    return Err(Error::new(Code::RunLocked, message));
                }
            }
        }
    }
}

impl Drop for RunLock {
    fn drop(&mut self) {
        // Elsewhere, a caller could not tell that the file it has locked is gone.
        if cfg!(unix) {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.metadata().is_ok_and(|open| path.metadata().is_ok_and(|named| open.ino() == named.ino()))
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> bool {
    true
}
