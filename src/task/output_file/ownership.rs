//! Whether the file at an output path is one that this run wrote, and whether it is still as written.

use std::path::Path;

use super::OutputFile;
use crate::core::background;
use crate::core::error::Result;
use crate::core::key::Key;
use crate::io::sink::{Checksum, ChecksumFile, Target, first_results};
use crate::store::journal::Journal;
use crate::task::{Run, Task};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// This run or an earlier call of it wrote these very bytes.
    Own,
    /// It wrote others there.
    Edited,
    /// Version 0.1.0 wrote it for this run, and stored only its inode and creation time.
    Unchecked,
    Foreign,
}

impl Run {
    /// `identity` is from [`Target::existing`].
    pub(super) async fn origin(
        &self,
        task: &Task,
        output: &OutputFile,
        target: &Target,
        identity: &str,
    ) -> Result<Origin> {
        let (placed, journal) = (self.files.placed(target), self.ctx.journal.as_deref());
        if placed.is_none() && journal.is_none() {
            return Ok(Origin::Foreign);
        }
        if placed == Some(None) || self.is_own(target, placed.flatten()).await? {
            return Ok(Origin::Own);
        }
        let Some(journal) = journal.filter(|_| placed.is_none()) else { return Ok(Origin::Edited) };
        let name = target.path.file_name().unwrap_or_default().to_string_lossy();
        if journal.find(journal.root.with(["outputFile", &name, identity]))?.is_some() {
            return Ok(Origin::Unchecked);
        }
        for key in path_keys(journal, output, target).await? {
            if journal.find(key)?.is_some() {
                return Ok(Origin::Edited);
            }
        }
        Ok(if holds_former_result(journal, task, target).await? {
            Origin::Unchecked
        } else {
            Origin::Foreign
        })
    }

    /// `paths`, less the files that an earlier call of the run wrote and this one has yet to write again, and
    /// their other versions. Their names may come from variables that are not set yet.
    pub async fn without_later_outputs(&self, paths: Vec<String>, store: String) -> Result<Vec<String>> {
        let Some(journal) = self.ctx.journal.as_deref() else { return Ok(paths) };
        let root = journal.root;
        let describe = move |path: String| {
            let file = Target::new(path);
            let original = file.original().map(|original| keys_of(root, &original, store.as_ref()));
            (keys_of(root, &file, store.as_ref()), original, file)
        };
        let files: Vec<_> = background::blocking(move || paths.into_iter().map(describe).collect()).await?;
        let mut kept = Vec::new();
        for (own, original, file) in files {
            let own = Some(own).filter(|_| !self.files.is_placed(&file.path));
            let mut is_output = false;
            for key in own.into_iter().chain(original).flatten() {
                is_output |= journal.find(key)?.is_some();
            }
            kept.extend((!is_output).then_some(file.given));
        }
        Ok(kept)
    }

    /// Whether the file has the checksum `expected`, or one that an earlier call noted.
    pub(super) async fn is_own(&self, target: &Target, expected: Option<Key>) -> Result<bool> {
        let journal = self.ctx.journal.as_deref();
        let (place, checksums) = (target.clone(), self.checksum_file(target));
        let (checksum, was_being_written) = background::blocking(move || {
            let checksum = Checksum::of_file(&place).map_err(|error| place.cannot_write(error))?;
            Result::<_>::Ok((checksum, checksums.is_some_and(|checksums| checksums.holds(checksum))))
        })
        .await??;
        let stored = journal.map_or(Ok(None), |journal| journal.find(content_key(journal, checksum)))?;
        Ok(was_being_written || expected == Some(checksum) || stored.is_some())
    }

    /// `None` in a run that no later call resumes.
    pub(super) fn checksum_file(&self, target: &Target) -> Option<ChecksumFile> {
        Some(ChecksumFile::beside(target, self.ctx.journal.as_ref()?.root))
    }

    /// Stores that the run writes to `target`, and the bytes if they are known. It comes before the writing,
    /// so that no crash leaves a file that the run does not know.
    pub(super) async fn claim(
        &self,
        output: &OutputFile,
        target: &Target,
        checksum: Option<Key>,
    ) -> Result<()> {
        let Some(journal) = self.ctx.journal.as_deref() else { return Ok(()) };
        let paths = path_keys(journal, output, target).await?;
        store(journal, paths.into_iter().chain(checksum.map(|checksum| content_key(journal, checksum)))).await
    }

    /// Moves the checksum of a finished file into the store.
    pub(super) async fn store_checksum(&self, target: &Target, checksum: Key) -> Result<()> {
        // The host of a cancelled run stores nothing more, so the hidden file goes on telling.
        let can_store = |journal: &&Journal| journal.file().is_some() || !self.host().is_cancelled();
        let Some(journal) = self.ctx.journal.as_deref().filter(can_store) else { return Ok(()) };
        store(journal, [content_key(journal, checksum)]).await?;
        let checksums = ChecksumFile::beside(target, journal.root);
        background::blocking(move || checksums.remove()).await
    }
}

/// A copy of a file that version 0.1.0 wrote has another inode, so it is known by a result in it.
async fn holds_former_result(journal: &Journal, task: &Task, target: &Target) -> Result<bool> {
    let Some(store) = journal.file().filter(|_| journal.has_former_keys()) else { return Ok(false) };
    let (place, is_loop) = (target.clone(), task.looping.is_some());
    let read = move || match is_loop {
        true => first_results(&place),
        false => std::fs::read_to_string(&place.path).ok().map(|text| vec![text]),
    };
    for text in background::blocking(read).await?.unwrap_or_default() {
        if store.has_result(&task.name, text).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn store(journal: &Journal, keys: impl IntoIterator<Item = Key>) -> Result<()> {
    for key in keys {
        if journal.find(key)?.is_none() {
            journal.put(key, String::new(), None);
        }
    }
    journal.flush().await
}

fn content_key(journal: &Journal, checksum: Key) -> Key {
    journal.root.with([b"outputFile content", checksum.as_ref()])
}

async fn path_keys(journal: &Journal, output: &OutputFile, target: &Target) -> Result<[Key; 2]> {
    let (root, place, store) = (journal.root, target.clone(), output.store.clone());
    background::blocking(move || keys_of(root, &place, &store)).await
}

/// The path as written and as seen from the store. One of them is the same in a copy of the project.
fn keys_of(root: Key, target: &Target, store: &Path) -> [Key; 2] {
    [("outputFile path", &target.given), ("outputFile from store", &target.path_from(store))]
        .map(|(kind, path)| root.with([kind, path]))
}
