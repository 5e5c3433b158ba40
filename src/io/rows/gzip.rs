//! Unpacks a gzip file as it is read.

use std::io::Read;

use flate2::read::MultiGzDecoder;

use super::Fault;
use super::blocks::{BLOCK, Blocks, Bytes, Source};

pub const SIGNATURE: &[u8] = b"\x1f\x8b\x08";

const ALWAYS_ALLOWED: u64 = 256 << 20;
/// Tables shrink 3 to 50 times, and a file made to exhaust its reader 1,000 times.
const LARGEST_RATIO: u64 = 200;

/// How many bytes a compressed file may unpack to.
#[derive(Clone, Copy)]
pub struct Allowance(pub u64);

impl Allowance {
    pub fn of(file: &Blocks) -> Self {
        Self(file.length().saturating_mul(LARGEST_RATIO).max(ALWAYS_ALLOWED))
    }

    pub fn check(self, unpacked: u64) -> Result<(), Fault> {
        if unpacked <= self.0 {
            return Ok(());
        }
        Err(Fault::new(format!(
            "It unpacks to more than the limit, which is {} MiB or {LARGEST_RATIO} times its size. \
             If it really holds that much, give the rows as a plain text file.",
            ALWAYS_ALLOWED >> 20
        )))
    }
}

pub struct Gzip {
    file: Blocks,
    decoder: MultiGzDecoder<Bytes>,
    unpacked: u64,
}

impl Gzip {
    pub fn new(file: Blocks) -> Self {
        Self { decoder: MultiGzDecoder::new(Bytes::new(&file)), file, unpacked: 0 }
    }
}

impl Source for Gzip {
    fn rewind(&mut self) -> Result<(), Fault> {
        *self = Self::new(self.file.clone());
        Ok(())
    }

    fn read(&mut self, bytes: &mut Vec<u8>) -> Result<bool, Fault> {
        let read = (&mut self.decoder).take(BLOCK).read_to_end(bytes).map_err(|error| {
            Fault::new(format!("It is a gzip file that is damaged or cut short ({error})."))
        })?;
        self.unpacked += read as u64;
        Allowance::of(&self.file).check(self.unpacked)?;
        Ok(read > 0)
    }
}
