//! The files that a run reads and writes: rows in, rows out, and attachments.

pub mod attachment;
pub mod files;
pub mod rows;
pub mod sink;
pub mod system;
