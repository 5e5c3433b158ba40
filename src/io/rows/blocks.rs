//! Reads a file's bytes as they were when they were first read, or not at all.
//!
//! A size and a time do not show every edit, and a copy would need as much room again. So each block
//! is compared with its digest before any of it is used, which takes 8 bytes for every 64 KiB.

use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::Fault;
use crate::core::lock;

pub const BLOCK: u64 = 64 << 10;
const CHANGED: &str = "It has changed since this run first read it, so its rows would not line up with the \
    results so far. Run again when nothing is writing to it. A handler that makes new rows must put them in another file.";

/// What a file held when it was first read. All its readers share one.
#[derive(Default)]
pub struct Snapshot {
    length: OnceLock<u64>,
    digests: Mutex<Vec<u64>>,
}

impl Snapshot {
    /// Both must have been read to the end.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let digests = |of: &Self| lock(&of.digests).clone();
        std::ptr::eq(self, other) || digests(self) == digests(other)
    }

    fn agrees(&self, index: usize, block: &[u8]) -> bool {
        let mut hasher = DefaultHasher::new();
        hasher.write(block);
        let mut digests = lock(&self.digests);
        if index == digests.len() {
            digests.push(hasher.finish());
        }
        digests.get(index) == Some(&hasher.finish())
    }
}

/// What text is decoded from: a file's blocks, or something that unpacks them.
pub trait Source: Send {
    fn rewind(&mut self) -> Result<(), Fault>;

    /// Appends the next block to `bytes`, and says whether there was one.
    fn read(&mut self, bytes: &mut Vec<u8>) -> Result<bool, Fault>;
}

/// Clones share the open file and its position, so only the latest to rewind may read.
#[derive(Clone)]
pub struct Blocks {
    file: Arc<File>,
    snapshot: Arc<Snapshot>,
    /// What is appended later is left unread.
    length: u64,
    next: u64,
    has_changed: Arc<AtomicBool>,
}

impl Blocks {
    pub fn open(path: &str, snapshot: Arc<Snapshot>) -> Result<Self, Fault> {
        // Checked before opening, which would wait for ever on a pipe with no writer.
        let metadata = std::fs::metadata(path)?;
        if !metadata.is_file() {
            let what = if metadata.is_dir() { "a folder" } else { "a pipe or a device" };
            return Err(Fault::new(format!("It is {what}. Give the path of a file.")));
        }
        let file = Arc::new(File::open(path)?);
        let now = file.metadata()?.len();
        let length = *snapshot.length.get_or_init(|| now);
        Ok(Self { file, snapshot, length, next: 0, has_changed: Arc::default() })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Whether any clone has met a change. A library that unpacks the file would call that damage.
    pub fn check_unchanged(&self) -> Result<(), Fault> {
        if self.has_changed.load(Ordering::Relaxed) { Err(Fault::new(CHANGED)) } else { Ok(()) }
    }

    pub fn has_grown(&self) -> bool {
        self.file.metadata().is_ok_and(|now| now.len() > self.length)
    }
}

impl Source for Blocks {
    fn rewind(&mut self) -> Result<(), Fault> {
        self.next = 0;
        Ok(self.file.rewind()?)
    }

    fn read(&mut self, bytes: &mut Vec<u8>) -> Result<bool, Fault> {
        let (start, wanted) = (bytes.len(), self.length.saturating_sub(self.next * BLOCK).min(BLOCK));
        if wanted > 0 {
            let read = (&*self.file).take(wanted).read_to_end(bytes)? as u64;
            if read < wanted || !self.snapshot.agrees(self.next as usize, &bytes[start..]) {
                self.has_changed.store(true, Ordering::Relaxed);
            }
            self.next += 1;
        }
        self.check_unchanged().map(|()| wanted > 0)
    }
}

/// The same blocks as `Read` and `Seek`, for libraries. It cannot skip a block that was never read.
pub struct Bytes {
    file: Blocks,
    block: Vec<u8>,
    block_index: Option<u64>,
    position: u64,
}

impl Bytes {
    pub fn new(file: &Blocks) -> Self {
        Self { file: file.clone(), block: Vec::new(), block_index: None, position: 0 }
    }
}

impl Read for Bytes {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.file.length {
            return Ok(0);
        }
        let index = self.position / BLOCK;
        if self.block_index != Some(index) {
            (self.block_index, self.file.next) = (None, index);
            self.block.clear();
            (&*self.file.file).seek(SeekFrom::Start(index * BLOCK))?;
            self.file.read(&mut self.block).map_err(|fault| io::Error::other(fault.message))?;
            self.block_index = Some(index);
        }
        let read = (&self.block[(self.position % BLOCK) as usize..]).read(into)?;
        self.position += read as u64;
        Ok(read)
    }
}

impl Seek for Bytes {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.file.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
