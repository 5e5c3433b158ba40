//! Keeps two callers from driving one run. The system frees the lock when its holder dies.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::Key;
use crate::core::error::{Code, Error, Result};
use crate::io::system;
use crate::store::database::failed;
use crate::store::private;

pub struct RunLock {
    file: Option<File>,
    path: PathBuf,
}

impl RunLock {
    pub fn take(store: &Path, run_id: &str) -> Result<Self> {
        let cannot = |error| failed(format!("The run's lock file cannot be made beside it: {error}."));
        let path = path_of(store, run_id);
        loop {
            let file = open(&path).map_err(cannot)?;
            // A process that died may have left it.
            private::restrict(&path);
            match file.try_lock() {
                Ok(()) if is_at(&file, &path) => return Ok(Self { file: Some(file), path }),
                // The last holder removed the file as we opened it.
                Ok(()) => {}
                Err(TryLockError::Error(error)) => return Err(cannot(error)),
                // Only `is_held` shares the lock, and for an instant.
                Err(TryLockError::WouldBlock) if file.try_lock_shared().is_ok() => std::thread::yield_now(),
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

/// Whether a live process is driving the run.
pub fn is_held(store: &Path, run_id: &str) -> Result<bool> {
    let cannot = |error| failed(format!("The run's lock file cannot be read: {error}."));
    let path = path_of(store, run_id);
    match system::retry_while_in_use(|| File::open(&path)).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Ok(false),
        Ok(Err(TryLockError::WouldBlock)) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) | Ok(Err(TryLockError::Error(error))) => Err(cannot(error)),
    }
}

/// Every path to the store must lead to the same lock.
fn path_of(store: &Path, run_id: &str) -> PathBuf {
    let mut path = system::resolve(store).into_os_string();
    path.push(format!("-{}.lock", Key::ROOT.with([run_id])));
    path.into()
}

fn open(path: &Path) -> io::Result<File> {
    // Windows cannot lock a file that is open only for appending, and these options read too.
    let mut options = private::file_options();
    // Others may read and write, but not delete. So the file keeps its name for as long as it is open.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 0b011);
    system::retry_while_in_use(|| options.create(true).append(true).open(path))
}

impl Drop for RunLock {
    fn drop(&mut self) {
        // On Windows it must be closed first, and it stays if the next holder has opened it by then.
        self.file.take_if(|_| cfg!(windows));
        let _ = std::fs::remove_file(&self.path);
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
