//! Names a record by what it depends on.

use std::fmt;

use sha2::{Digest, Sha256};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(pub(super) [u8; 16]);

impl Key {
    pub const ROOT: Self = Self([0; 16]);

    /// A key that depends on this one and on `parts`. Lengths go in, so no two lists of parts run together.
    pub fn with<Part: AsRef<[u8]>>(self, parts: impl IntoIterator<Item = Part>) -> Self {
        let mut digest = Sha256::new_with_prefix(self.0);
        for part in parts {
            digest.update((part.as_ref().len() as u64).to_le_bytes());
            digest.update(part);
        }
        Self(std::array::from_fn({
            let digest = digest.finalize();
            move |at| digest[at]
        }))
    }

    /// Enough to find a record by, in half the memory.
    pub(super) fn short(self) -> u64 {
        u128::from_le_bytes(self.0) as u64
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:032x}", u128::from_be_bytes(self.0))
    }
}
