//! Knows an output file by its bytes, also one whose writer was killed. All of this blocks.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::Target;
use crate::core::key::Key;
use crate::io::system;

#[derive(Clone, Default)]
pub struct Checksum(Sha256);

impl Checksum {
    pub fn of(bytes: &[u8]) -> Key {
        Self(Sha256::new_with_prefix(bytes)).key()
    }

    pub fn of_file(target: &Target) -> io::Result<Key> {
        let (mut file, mut checksum, mut block) =
            (File::open(&target.path)?, Self::default(), vec![0; 64 << 10]);
        while let read @ 1.. = file.read(&mut block)? {
            checksum.0.update(&block[..read]);
        }
        Ok(checksum.key())
    }

    pub fn key(&self) -> Key {
        Key::ROOT.with([self.0.clone().finalize()])
    }
}

/// A hidden file beside one that a run is writing. It holds that file's checksum from before and after the
/// latest write, one of which is right whenever the process dies. The run's store gets only the last.
pub struct ChecksumFile(PathBuf);

impl ChecksumFile {
    pub fn beside(target: &Target, run: Key) -> Self {
        let name = run.with(["checksums 1", &target.path.file_name().unwrap_or_default().to_string_lossy()]);
        Self(target.path.with_file_name(format!(".praisonai-{name}.tmp")))
    }

    pub fn create(&self) -> io::Result<RunningChecksum> {
        // A worker that has lost the lead may still have the old one open.
        self.remove();
        Ok(RunningChecksum { file: File::create_new(&self.0)?, checksum: Checksum::default() })
    }

    pub fn holds(&self, checksum: Key) -> bool {
        fs::read_to_string(&self.0).is_ok_and(|text| text.lines().any(|line| line == checksum.to_string()))
    }

    pub fn remove(&self) {
        system::remove(&self.0);
    }
}

pub struct RunningChecksum {
    file: File,
    pub checksum: Checksum,
}

impl RunningChecksum {
    /// Call it before `bytes` are written.
    pub fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        let before = self.checksum.key();
        self.checksum.0.update(bytes);
        self.file.rewind()?;
        self.file.write_all(format!("{before}\n{}\n", self.checksum.key()).as_bytes())
    }
}
