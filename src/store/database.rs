//! Opens a SQLite database of ours, and refuses any other before writing a byte to it.

use std::fmt::Display;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, OptionalExtension, TransactionBehavior};

use super::private;
use crate::core::error::{Code, Error, Result};
use crate::io::system;

/// "PRAI" in ASCII.
const APPLICATION_ID: i32 = 0x5052_4149;
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
const READ_ONLY: &str = "The file is read-only. Make it and its folder writable, or use a copy.";

/// One kind of data. A file can hold several, each at its own version.
pub struct Format {
    pub kind: &'static str,
    pub version: u32,
    /// Creates the kind's tables.
    pub schema: &'static str,
}

/// Opens or creates the file at `path`, or with none a database that lives in this process.
pub fn open(path: Option<&Path>, format: &Format) -> Result<Connection> {
    let (mut connection, has_tables) = match path {
        Some(path) => open_file(path, format)?,
        None => (Connection::open_in_memory()?, false),
    };
    if !has_tables {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have been quicker.
        if !holds(&transaction, format)? {
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.execute_batch(
                "CREATE TABLE IF NOT EXISTS formats (kind TEXT PRIMARY KEY, version INTEGER NOT NULL) STRICT",
            )?;
            transaction.execute("INSERT INTO formats VALUES (?, ?)", (format.kind, format.version))?;
            transaction.execute_batch(format.schema)?;
        }
        transaction.commit()?;
    }
    Ok(connection)
}

/// Reads without creating or changing anything. `None` if the file holds no data of this kind.
pub fn look<T>(path: &Path, format: &Format, read: impl Fn(&Connection) -> Result<T>) -> Result<Option<T>> {
    let unreadable = |error| failed(format!("The file cannot be read: {error}."));
    let path = system::resolve(path);
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(failed("This is not a file."));
    }
    let modified = || path.metadata().and_then(|file| file.modified()).map_err(unreadable);
    loop {
        let before = modified()?;
        let (connection, at_rest) = open_to_look(&path)?;
        let outcome =
            holds(&connection, format).and_then(|holds| holds.then(|| read(&connection)).transpose());
        // Otherwise a writer came meanwhile.
        if !at_rest || modified()? == before {
            return outcome;
        }
    }
}

/// A connection that leaves no trace, and whether it takes it that nobody writes.
pub fn open_to_look(path: &Path) -> Result<(Connection, bool)> {
    let path = system::resolve(path);
    path.metadata().map_err(|error| failed(format!("The file cannot be read: {error}.")))?;
    let escaped: String = path.to_string_lossy().bytes().map(|byte| format!("%{byte:02X}")).collect();
    // With no log there is no writer, and only an immutable file is read without making a log.
    let at_rest = !has_log(&path);
    let uri = format!("file:{escaped}?immutable={at_rest}");
    let connection =
        Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok((connection, at_rest))
}

fn has_log(path: &Path) -> bool {
    path.with_file_name(format!("{}-wal", path.file_name().unwrap_or_default().display())).exists()
}

/// Also says whether the file has the format's tables.
fn open_file(path: &Path, format: &Format) -> Result<(Connection, bool)> {
    // Only SQLite may open the file: closing any other descriptor would drop this process's locks on it.
    match path.metadata() {
        Ok(file) if !file.is_file() => return Err(failed("This is not a file.")),
        Ok(file) if file.permissions().readonly() => return Err(failed(READ_ONLY)),
        // SQLite takes a file of one byte for an empty one, and would overwrite it.
        Ok(file) if file.len() == 1 => return Err(not_a_database()),
        Ok(_) => {}
        Err(_) => path
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .map_err(|error| failed(format!("Its folder cannot be made: {error}.")))?,
    }
    private::create(path);
    let has_log = has_log(path);
    let mut connection = Connection::open(path)?;
    if connection.is_readonly(MAIN_DB)? {
        return Err(failed(READ_ONLY));
    }
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // Closing a refused file must not merge its owner's log into it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
    let has_tables = holds(&*connection.transaction()?, format)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    private::protect(path);
    use_write_ahead_log(&connection)?;
    // Otherwise a deleted chat or memory could still be read from the file's free pages.
    connection.pragma_update(None, "secure_delete", true)?;
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    Ok((connection, has_tables))
}

/// Whether the database has the format's tables. It is an error if it never may.
fn holds(connection: &Connection, format: &Format) -> Result<bool> {
    let owner: i32 = connection.pragma_query_value(None, "application_id", |row| row.get(0))?;
    if owner == 0 && !connection.prepare("SELECT 1 FROM sqlite_schema")?.exists(())? {
        return Ok(false);
    }
    if owner != APPLICATION_ID {
        return Err(failed("This is another program's database. Choose another path."));
    }
    let stored =
        connection.query_row("SELECT version FROM formats WHERE kind = ?", [format.kind], |row| row.get(0));
    match stored.optional()? {
        None::<u32> => Ok(false),
        Some(version) if version == format.version => Ok(true),
        Some(version) => Err(failed(format!(
            "The file has format {version} for {}, and this version of praisonai reads format {}. Upgrade \
             praisonai.",
            format.kind, format.version
        ))),
    }
}

/// The switch upgrades a read lock, so SQLite fails it at once rather than wait for another opener.
fn use_write_ahead_log(connection: &Connection) -> Result<()> {
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && Instant::now() < deadline =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return Ok(outcome?),
        }
    }
}

pub fn failed(message: impl Into<String>) -> Error {
    Error::new(Code::StoreFailed, message)
}

pub fn damaged(detail: impl Display) -> Error {
    failed(format!("The file is damaged ({detail}). Restore it from a backup, or choose another path."))
}

fn not_a_database() -> Error {
    failed("The file is not a SQLite database. Choose another path.")
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => not_a_database(),
            Some(ErrorCode::DatabaseCorrupt) => damaged(error),
            Some(ErrorCode::ReadOnly) => failed(READ_ONLY),
            Some(ErrorCode::DatabaseBusy) => {
                failed(format!("Another writer kept the file locked for {} s.", BUSY_TIMEOUT.as_secs()))
            }
            _ => failed(format!("SQLite failed: {error}.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTES: Format = Format { kind: "notes", version: 1, schema: "CREATE TABLE notes (text)" };

    fn in_new_folder(test: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let folder = std::env::temp_dir().join(format!("praisonai-{}", fastrand::u64(..)));
        let outcome = test(&folder.join("store.db"));
        std::fs::remove_dir_all(folder).map_err(Error::internal).and(outcome)
    }

    #[test]
    fn each_kind_of_data_has_its_own_version() -> Result<()> {
        in_new_folder(|path| {
            open(Some(path), &Format { version: 2, ..NOTES })?;
            open(Some(path), &Format { kind: "lists", version: 1, schema: "CREATE TABLE lists (text)" })?;
            let refusal = open(Some(path), &NOTES).err().map(|error| error.message).unwrap_or_default();
            assert!(refusal.starts_with("The file has format 2 for notes"), "{refusal}");
            Ok(())
        })
    }

    #[test]
    fn many_can_create_one_file_at_once() -> Result<()> {
        in_new_folder(|path| {
            std::thread::scope(|scope| {
                let openers = [(); 8].map(|()| scope.spawn(|| open(Some(path), &NOTES).map(drop)));
                openers.into_iter().try_for_each(|opener| opener.join().map_err(|_| failed("panicked"))?)
            })
        })
    }
}
