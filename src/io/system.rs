//! File operations that need care on Windows, on macOS or on a network share. All of this blocks.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};
use std::time::Duration;

/// Windows' codes for a file that another program has open. The first also means that it is being deleted.
const ACCESS_DENIED: i32 = 5;
const SHARING_VIOLATION: i32 = 32;
/// The waits double from 1 ms, so these take a second in all.
const RETRIES: u32 = 10;
/// A row can give a path of any depth, and `resolve` recurses once for each name that is missing.
const DEEPEST: usize = 256;

/// As `canonicalize`, but the end of the path need not exist, and it works on the virtual drives of Windows.
pub fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let folder = || path.parent().filter(|folder| folder.components().count() < DEEPEST).map(resolve);
    path.canonicalize().unwrap_or_else(|_| match (folder(), path.file_name()) {
        (Some(folder), Some(name)) => folder.join(name).canonicalize().unwrap_or_else(|_| folder.join(name)),
        // It ends in `..`.
        (Some(folder), None) => folder.parent().unwrap_or(&folder).into(),
        (None, _) => path.clone(),
    })
}

/// The network share or the device that a Windows path begins with.
pub fn share_of(path: &Path) -> Option<Prefix<'_>> {
    let Component::Prefix(prefix) = path.components().next()? else { return None };
    Some(prefix.kind()).filter(|kind| !matches!(kind, Prefix::Disk(_) | Prefix::VerbatimDisk(_)))
}

/// On Windows a colon in a name makes it a drive, or a hidden stream of another file.
pub fn is_drive_or_stream(name: &str) -> bool {
    cfg!(windows) && name.contains(':')
}

/// Windows refuses to rename or delete a file that another program has open, as a virus scanner has each new one.
pub fn retry_while_in_use<T>(operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    retry(|error| is_in_use(error) || cfg!(windows) && error.raw_os_error() == Some(ACCESS_DENIED), operation)
}

fn retry<T>(may_pass: fn(&io::Error) -> bool, mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for attempt in 0..RETRIES {
        match operation() {
            Err(error) if may_pass(&error) => std::thread::sleep(Duration::from_millis(1 << attempt)),
            outcome => return outcome,
        }
    }
    operation()
}

fn is_in_use(error: &io::Error) -> bool {
    cfg!(windows) && error.raw_os_error() == Some(SHARING_VIOLATION)
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    retry_while_in_use(|| fs::rename(from, to))
}

/// A file that cannot be removed stays.
pub fn remove(path: &Path) {
    let _ = retry_while_in_use(|| fs::remove_file(path));
}

/// Whether a program such as Excel has the file open, so that it cannot be replaced.
#[cfg(windows)]
pub fn is_held_open(path: &Path) -> bool {
    use std::os::windows::fs::OpenOptionsExt;
    const DELETE: u32 = 0x1_0000;
    retry(is_in_use, || File::options().access_mode(DELETE).open(path)).is_err_and(|error| is_in_use(&error))
}

#[cfg(not(windows))]
pub fn is_held_open(_: &Path) -> bool {
    false
}

/// On macOS `sync_all` asks for a flush of the drive's own cache, which network shares refuse.
pub fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        #[cfg(target_os = "macos")]
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY | libc::EINVAL)) => {
            // SAFETY: the descriptor is open for as long as `file` is borrowed.
            let code = unsafe { libc::fsync(std::os::fd::AsRawFd::as_raw_fd(file)) };
            if code == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
        }
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it succeeded, and in how many attempts.
    fn attempts(kind: io::ErrorKind, failures: u32) -> (bool, u32) {
        let mut made = 0;
        let operation = || {
            made += 1;
            if made > failures { Ok(()) } else { Err(kind.into()) }
        };
        (retry(|error| error.kind() == io::ErrorKind::ResourceBusy, operation).is_ok(), made)
    }

    #[test]
    fn a_path_of_any_depth_is_resolved() {
        let deep = std::env::temp_dir().join("missing/".repeat(100_000)).join("a.png");
        assert!(resolve(&deep).ends_with("missing/a.png"));
    }

    #[test]
    fn only_a_busy_file_is_tried_again_and_not_for_ever() {
        assert_eq!(attempts(io::ErrorKind::ResourceBusy, 3), (true, 4));
        assert_eq!(attempts(io::ErrorKind::ResourceBusy, 99), (false, RETRIES + 1));
        assert_eq!(attempts(io::ErrorKind::NotFound, 3), (false, 1));
    }
}
