//! Excel's workbooks up to 2003, which are read into memory.
//!
//! calamine gives their values but not their number formats, without which the zip code `00501` would be
//! `501`. So those are taken from the records here. Records are named as in Microsoft's [MS-XLS].

use std::collections::HashMap;
use std::io::Read;

use calamine::{Data, DataRef, Reader, XlsError, XlsOptions};

use super::formats::Style;
use super::xlsx::{Merges, tabs};
use super::{Book, Stop, Tab, Visit, damaged, password_protected};
use crate::io::rows::Fault;
use crate::io::rows::blocks::{Blocks, Bytes};

/// In all its sheets, with the empty cells between values, since calamine keeps room for those too.
const MOST_CELLS: usize = 10_000_000;

const FORMULA: u16 = 0x06;
const EOF: u16 = 0x0a;
const FILE_PASS: u16 = 0x2f;
const BOUND_SHEET: u16 = 0x85;
const MUL_RK: u16 = 0xbd;
const XF: u16 = 0xe0;
const NUMBER: u16 = 0x203;
const RK: u16 = 0x27e;
const FORMAT: u16 = 0x41e;
const BOF: u16 = 0x809;

struct Xls {
    book: calamine::Xls<Bytes>,
    stream: Vec<u8>,
    /// Where each sheet starts in `stream`.
    starts: Vec<usize>,
    styles: Vec<Style>,
    /// The style of each number in the sheet that is read, by row and column.
    style_of: HashMap<(u16, u16), u16>,
    merges: Merges,
    /// `None` if the sheet has no formula.
    has_formula_value: Option<bool>,
}

/// `None` for a compound file of another kind, such as Word's.
pub fn open(file: &Blocks) -> Result<Option<Box<dyn Book>>, Fault> {
    let mut compound = cfb::CompoundFile::open(Bytes::new(file)).map_err(damaged)?;
    // That is how an `.xlsx` file with a password is stored.
    if compound.exists("EncryptedPackage") {
        return Err(password_protected());
    }
    let Some(name) = ["Workbook", "Book"].into_iter().find(|name| compound.is_stream(name)) else {
        return Ok(None);
    };
    let mut stream = Vec::new();
    compound
        .open_stream(name)
        .and_then(|part| part.take(file.length()).read_to_end(&mut stream))
        .map_err(damaged)?;
    let (starts, styles) = read_globals(&stream)?;
    let mut options = XlsOptions::default();
    options.max_cells = MOST_CELLS;
    let book = calamine::Xls::new_with_options(Bytes::new(file), options).map_err(|error| match error {
        XlsError::CellLimitExceeded { .. } => Fault::new(format!(
            "Its sheets span more than the limit of {MOST_CELLS} cells for an .xls file. Save it as .xlsx."
        )),
        error => damaged(error),
    })?;
    Ok(Some(Box::new(Xls {
        book,
        stream,
        starts,
        styles,
        style_of: HashMap::new(),
        merges: Merges::default(),
        has_formula_value: None,
    })))
}

impl Book for Xls {
    fn tabs(&mut self) -> Result<Vec<Tab>, Fault> {
        Ok(tabs(self.book.sheets_metadata().to_vec(), self))
    }

    fn prepare(&mut self, sheet: usize) -> Result<(), Fault> {
        self.merges = Merges::new(self.book.merge_cells_by_sheet_id(sheet).map_err(damaged)?);
        let stream = self.starts.get(sheet).and_then(|&start| self.stream.get(start..));
        for (kind, data) in records(stream.unwrap_or_default()) {
            let (row, first) = (word(data, 0), word(data, 2));
            if kind == FORMULA {
                let is_blank =
                    matches!(data.get(6..14), Some([0, 0, 0, 0, 0, 0, 0, 0] | [3, .., 0xff, 0xff]));
                *self.has_formula_value.get_or_insert(false) |= !is_blank;
            }
            // Each number of a MulRk takes 6 bytes, and starts with its style as a lone one does.
            let count = match kind {
                FORMULA | NUMBER | RK => 1,
                MUL_RK => data.len().saturating_sub(6) / 6,
                _ => 0,
            };
            self.style_of
                .extend((0..count).map(|at| ((row, first.wrapping_add(at as u16)), word(data, 4 + 6 * at))));
        }
        Ok(())
    }

    /// The format has no mark for a formula that was never calculated.
    fn notice(&self) -> Option<String> {
        let notice = "Every formula in the sheet is empty or 0, as when a program has saved them uncalculated. \
            If so, open the workbook in a spreadsheet program, have it recalculated, and save it.";
        (self.has_formula_value == Some(false)).then(|| notice.into())
    }

    fn cells(&mut self, sheet: usize, visit: Visit) -> Result<(), Stop> {
        let name = self.book.sheets_metadata()[sheet].name.clone();
        let range = self.book.worksheet_range(&name).map_err(damaged)?;
        let ((top, left), general) = (range.start().unwrap_or_default(), Style::default());
        for (row, column, value) in range.used_cells() {
            let (row, column) = (top + row as u32, left + column as u32);
            let id = self.style_of.get(&(row as u16, column as u16));
            let style = id.and_then(|&id| self.styles.get(usize::from(id))).unwrap_or(&general);
            let value = match value {
                Data::Empty => DataRef::Empty,
                Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
                    DataRef::SharedString(text)
                }
                Data::Int(number) => DataRef::Int(*number),
                Data::Float(number) => DataRef::Float(*number),
                Data::Bool(value) => DataRef::Bool(*value),
                Data::DateTime(serial) => DataRef::DateTime(*serial),
                Data::Error(error) => DataRef::Error(error.clone()),
            };
            self.merges.visit(
                (row, column),
                &value,
                &style.text(&value, self.book.has_1904_epoch()),
                visit,
            )?;
        }
        Ok(())
    }
}

/// Where each sheet starts, and the styles.
fn read_globals(stream: &[u8]) -> Result<(Vec<usize>, Vec<Style>), Fault> {
    let is_before_97 = word(stream, 4) == 0x500;
    let (mut starts, mut codes, mut formats) = (Vec::new(), HashMap::new(), Vec::new());
    for (kind, data) in records(stream) {
        match kind {
            FILE_PASS => return Err(password_protected()),
            BOUND_SHEET => starts.push(usize::from(word(data, 0)) | usize::from(word(data, 2)) << 16),
            XF => formats.push(word(data, 2)),
            FORMAT => {
                let (encoding, text) = match data {
                    [_, _, _, text @ ..] if is_before_97 => (encoding_rs::WINDOWS_1252, text),
                    [_, _, _, _, 0, text @ ..] => (encoding_rs::WINDOWS_1252, text),
                    [_, _, _, _, _, text @ ..] => (encoding_rs::UTF_16LE, text),
                    _ => continue,
                };
                codes.insert(word(data, 0), encoding.decode_without_bom_handling(text).0);
            }
            _ => {}
        }
    }
    let code = |id: u16| codes.get(&id).map(AsRef::as_ref).or_else(|| ssfmt::format_code_from_id(id.into()));
    Ok((starts, formats.into_iter().map(|id| code(id).map(Style::new).unwrap_or_default()).collect()))
}

/// The kind and data of each record from a BOF to its EOF, less those of the charts in between.
fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let mut depth = 0usize;
    std::iter::from_fn(move || {
        let (kind, data);
        (kind, (data, stream)) =
            (word(stream, 0), stream.get(4..)?.split_at_checked(word(stream, 2).into())?);
        depth = (depth + usize::from(kind == BOF)).checked_sub((kind == EOF).into())?;
        (depth > 0).then_some((depth == 1).then_some((kind, data)))
    })
    .flatten()
}

/// The 16 bits at `at`, or 0 past the end.
fn word(bytes: &[u8], at: usize) -> u16 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |word| u16::from_le_bytes(*word))
}
