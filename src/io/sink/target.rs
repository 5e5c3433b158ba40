//! The place of an output file. A new file is made beside it and then renamed, so what was there
//! before is never half overwritten. All of this blocks.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use crate::core::error::{Code, Error, Result, excerpt};
use crate::io::system::{self, resolve};

#[derive(Clone)]
pub struct Target {
    /// As the user wrote it, with its slots filled.
    pub given: String,
    /// Absolute, with links followed.
    pub path: PathBuf,
}

/// What the names of a file's other versions add to its own.
const LABELS: [&str; 3] = ["partial", "edited", "earlier"];

/// A file that is not in its place yet. Dropped before that, it is removed.
pub struct Draft {
    file: File,
    path: Temporary,
}

struct Temporary(PathBuf);

impl Drop for Temporary {
    fn drop(&mut self) {
        system::remove(&self.0);
    }
}

impl Target {
    pub fn new(given: String) -> Self {
        Self { path: resolve(Path::new(&given)), given }
    }

    /// Tells the file that is there now from any other that has had its name. Fails if it is plain
    /// without trying that nothing can be written there.
    pub fn existing(&self) -> Result<Option<String>> {
        let mut names = self.path.components().filter(|part| matches!(part, Component::Normal(_)));
        if names.any(|name| system::is_drive_or_stream(&name.as_os_str().to_string_lossy())) {
            return Err(self.error("On Windows a name cannot hold a colon."));
        }
        match self.path.metadata() {
            Ok(found) if !found.is_file() => Err(self.error("It is not a regular file.")),
            Ok(found) if found.permissions().readonly() => Err(self.error("It is read-only.")),
            Ok(_) if system::is_held_open(&self.path) => {
                Err(self.error("It is open in another program, so it cannot be replaced. Close it there."))
            }
            Ok(found) => Ok(Some(format!("{:?} {:?}", inode(&found).map(|(_, inode)| inode), born(&found)))),
            Err(_) if self.given.ends_with(std::path::is_separator) => Err(self.error("It names a folder.")),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.cannot_write(error)),
        }
    }

    /// Whether `path` leads here. It need not exist.
    pub fn is_at(&self, path: &Path) -> bool {
        self.path == resolve(path)
    }

    /// Neither file is opened: closing a database's file would drop this process's locks on it.
    pub fn is(&self, other: &Path) -> bool {
        let inode_of = |path: &Path| inode(&path.metadata().ok()?);
        self.is_at(other) || inode_of(&self.path).is_some_and(|own| Some(own) == inode_of(other))
    }

    /// Whether this is the database at `store`, or a file that SQLite keeps beside it.
    pub fn is_part_of(&self, store: &Path) -> bool {
        ["", "-wal", "-shm", "-journal"].into_iter().any(|suffix| {
            let mut part = resolve(store).into_os_string();
            part.push(suffix);
            self.is(Path::new(&part))
        })
    }

    pub fn draft(&self, contents: &[u8]) -> Result<Draft> {
        let make = || {
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            let mut draft = self.temporary()?;
            if !contents.is_empty() {
                draft.file.write_all(contents)?;
                system::sync(&draft.file)?;
            }
            Ok(draft)
        };
        make().map_err(|error| self.cannot_write(error))
    }

    /// A file with no name, on the target's disk, since the system's temporary folder may be in memory.
    pub fn scratch(&self) -> io::Result<File> {
        self.temporary().map(|draft| draft.file)
    }

    fn temporary(&self) -> io::Result<Draft> {
        let path = self.path.with_file_name(format!(".praisonai-{:016x}.tmp", fastrand::u64(..)));
        Ok(Draft { file: self.create_like(&path)?, path: Temporary(path) })
    }

    /// A new file that no more people can read than the one at the target.
    fn create_like(&self, path: &Path) -> io::Result<File> {
        let file = File::create_new(path)?;
        // A disk that gives all files one mode may refuse to set even that.
        if let Ok(replaced) = self.path.metadata()
            && replaced.permissions() != file.metadata()?.permissions()
        {
            file.set_permissions(replaced.permissions())?;
        }
        Ok(file)
    }

    /// For `out.csv` and the label `a`: `out.a.csv`, `out.a-2.csv` and so on.
    pub fn names_beside(&self, label: &'static str) -> impl Iterator<Item = Self> {
        (1..).map(move |number: u64| {
            let mut name = self.path.file_stem().unwrap_or_default().to_owned();
            name.push(if number == 1 { format!(".{label}") } else { format!(".{label}-{number}") });
            if let Some(extension) = self.path.extension() {
                name.extend([".".as_ref(), extension]);
            }
            let (given, path) = (Path::new(&self.given), self.path.with_file_name(&name));
            let shown = if given.is_symlink() { path.clone() } else { given.with_file_name(name) };
            Self { given: shown.to_string_lossy().into(), path }
        })
    }

    /// Whether `path` has a name that a partial or an earlier version of this file is given.
    pub fn has_beside(&self, path: &Path) -> bool {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let digits = stem.rsplit_once('-').and_then(|(_, number)| number.parse::<u16>().ok());
        let at = usize::from(digits.unwrap_or(1).saturating_sub(1));
        let is_at = |label| self.names_beside(label).nth(at).is_some_and(|beside| beside.path == path);
        LABELS.into_iter().any(|label| stem.contains(label) && is_at(label))
    }

    /// The file of which this is named like a partial, edited or earlier version.
    pub fn original(&self) -> Option<Self> {
        let (before, last) = self.given.rsplit_once('.')?;
        let with_ending = before.rsplit_once('.').map(|(stem, _)| format!("{stem}.{last}"));
        let is_labelled = |_: &String| LABELS.iter().any(|label| self.given.contains(label));
        let names = with_ending.into_iter().chain([before.into()]).filter(is_labelled);
        names.map(Self::new).find(|original| original.has_beside(&self.path))
    }

    /// Makes an empty file under the first of those names that is free.
    pub fn create_beside(&self, label: &'static str) -> Result<(Self, File)> {
        let created = self.names_beside(label).find_map(|beside| match self.create_like(&beside.path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => None,
            file => Some(file.map(|file| (beside, file))),
        });
        created.unwrap_or(Err(ErrorKind::AlreadyExists.into())).map_err(|error| self.cannot_write(error))
    }

    pub fn move_to(&self, other: &Self) -> Result<()> {
        system::rename(&self.path, &other.path).map_err(|error| other.cannot_write(error))
    }

    /// The way here from the folder of `file`.
    pub fn path_from(&self, file: &Path) -> String {
        let file = resolve(file);
        let mut ways = file.ancestors().skip(1).enumerate();
        let way = ways.find_map(|(ups, folder)| Some((ups, self.path.strip_prefix(folder).ok()?)));
        let (ups, rest) = way.unwrap_or((0, &self.path));
        format!("{}{}", "../".repeat(ups), rest.display())
    }

    /// Puts the draft in place, still open for more.
    pub fn install(&self, Draft { file, path }: Draft, may_replace: bool) -> Result<File> {
        if !may_replace {
            // Unlike a rename, a link fails if the name is taken.
            match fs::hard_link(&path.0, &self.path) {
                Ok(()) => return Ok(file),
                Err(_) if self.path.exists() => {
                    return Err(self.error("It exists, and this run did not write it: it appeared just now. Choose another path, or set overwrite: true."));
                }
                // Some file systems have no links.
                Err(_) => {}
            }
        }
        system::rename(&path.0, &self.path).map(|()| file).map_err(|error| self.cannot_write(error))
    }

    /// Fails unless the path still leads to `file`, and that has the `length` that was written.
    pub fn check_holds(&self, file: &File, length: u64) -> Result<()> {
        let own = file.metadata().map_err(|error| self.cannot_write(error))?;
        match self.path.metadata() {
            Ok(found) if (inode(&found), born(&found), found.len()) == (inode(&own), born(&own), length) => {
                Ok(())
            }
            Err(error) if error.kind() != ErrorKind::NotFound => Err(self.cannot_write(error)),
            _ => Err(self.error(
                "It was edited, deleted, moved or replaced during the run, so rows may be missing from it.",
            )),
        }
    }

    pub fn cannot_write(&self, error: io::Error) -> Error {
        self.error(format_args!("It cannot be written: {error}."))
    }

    pub fn error(&self, why: impl Display) -> Error {
        Error::new(Code::WriteFailed, format!("outputFile \"{}\": {why}", excerpt(&self.given)))
    }
}

/// Inodes are reused, but not within the same instant.
fn born(file: &Metadata) -> Option<u128> {
    Some(file.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_nanos())
}

/// With its device.
#[cfg(unix)]
fn inode(file: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> Option<(u64, u64)> {
    None
}
