//! Writes results to files: `target` is where, `table` is what a loop's rows look like, and `writer`
//! puts them on the disk in input order. `docs/output.md` states the rules.

mod cells;
mod table;
mod target;
mod writer;

pub use self::table::{Format, InputColumns, Line, Table};
pub use self::target::Target;
pub use self::writer::Writer;
