//! Reads a sheet of a workbook as a table.
//!
//! `xlsx`, `xls` and `ods` each give a sheet's cells as text, and `sheet` gathers those into records.

mod archive;
mod formats;
mod ods;
mod sheet;
mod xls;
mod xlsx;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Deserialize;

use self::sheet::Sheet;
use super::blocks::{Blocks, Bytes};
use super::columns::same_name;
use super::gzip::Allowance;
use super::lines::{LARGEST_ROW, Lines};
use super::sample::Sample;
use super::table::Table;
use super::{Fault, Layout, header};
use crate::core::error::excerpt;

pub const EXTENSIONS: [&str; 5] = ["xlsx", "xlsm", "xls", "ods", "fods"];
const ZIP: &[u8] = b"PK\x03\x04";
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";
const MOST_SHEETS_LISTED: usize = 20;

/// The task's `sheet`.
#[derive(Clone, Deserialize, PartialEq)]
#[serde(untagged)]
pub enum SheetOption {
    Name(String),
    /// From 1, among the sheets that are not hidden.
    Number(u64),
}

/// A workbook in one format. A sheet is known by its place in `tabs`.
trait Book: Send {
    fn tabs(&mut self) -> Result<Vec<Tab>, Fault>;

    /// Checks a sheet, and learns what else must be known before its cells are read.
    fn prepare(&mut self, sheet: usize) -> Result<(), Fault>;

    /// What the user should know of the sheet that was prepared.
    fn notice(&self) -> Option<String> {
        None
    }

    /// Visits the cells that hold something, row by row.
    fn cells(&mut self, sheet: usize, visit: Visit) -> Result<(), Stop>;
}

type Visit<'a> = &'a mut dyn FnMut(Cell) -> Result<(), Stop>;

struct Tab {
    name: String,
    is_hidden: bool,
    has_data: bool,
}

/// Rows and columns count from 0.
struct Cell<'a> {
    row: u64,
    column: u64,
    text: &'a str,
    /// Below `row` if it is merged with the cells beneath it.
    last_row: u64,
    is_error: bool,
}

/// Why a visit to a sheet's cells ends early.
enum Stop {
    Enough,
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// A visit that ends early if the sheet holds data.
fn stop_at_data(cell: Cell) -> Result<(), Stop> {
    if cell.text.trim().is_empty() { Ok(()) } else { Err(Stop::Enough) }
}

/// The table and the place of its sheet. `None` if the content is not a workbook, whatever its name.
pub fn open(file: &Blocks, head: &[u8], layout: &Layout) -> Result<Option<(Table, usize)>, Fault> {
    if !head.starts_with(ZIP) && head != COMPOUND_FILE {
        return Ok(None);
    }
    // The snapshot must hold every block before any is read out of order.
    std::io::copy(&mut Bytes::new(file), &mut std::io::sink())?;
    let open = || {
        let book = if head == COMPOUND_FILE { xls::open(file) } else { archive::open(file) };
        book?.map(|book| open_table(book, Allowance::of(file), layout)).transpose()
    };
    // The parsers of some records trust the lengths in them.
    catch_unwind(AssertUnwindSafe(open)).unwrap_or_else(|_| Err(damaged("a part of it is malformed")))
}

fn open_table(
    mut book: Box<dyn Book>,
    allowance: Allowance,
    layout: &Layout,
) -> Result<(Table, usize), Fault> {
    if layout.separator.is_some() || layout.encoding.is_some() {
        return Err(Fault::new("A workbook has no `separator` or `encoding`. Remove the option."));
    }
    let index = choose(&book.tabs()?, layout.sheet.as_ref())?;
    book.prepare(index)?;
    let mut sheet = Sheet::open(book, index, allowance)?;
    let (sample, header) = header::find(Sample::take(&mut sheet, 0)?, layout)?;
    Ok((Table::open(Box::new(sheet), &sample, header, layout)?, index))
}

fn choose(tabs: &[Tab], option: Option<&SheetOption>) -> Result<usize, Fault> {
    let all = || 0..tabs.len();
    let mut visible = all().filter(|&at| !tabs[at].is_hidden);
    let (chosen, problem) = match option {
        Some(SheetOption::Name(name)) => (
            all()
                .find(|&at| tabs[at].name == *name)
                .or_else(|| all().find(|&at| same_name(&tabs[at].name, name))),
            format!("It has no sheet \"{}\".", excerpt(name)),
        ),
        Some(SheetOption::Number(number)) => (
            visible.zip(1..).find(|(_, own)| own == number).map(|(at, _)| at),
            format!("It has no sheet number {number}."),
        ),
        None => match visible.clone().filter(|&at| tabs[at].has_data).collect::<Vec<_>>()[..] {
            [only] => return Ok(only),
            [] if tabs.iter().any(|tab| tab.has_data) => (None, "Only hidden sheets hold data.".into()),
            [] => return visible.next().ok_or_else(|| damaged("it has no sheet")),
            _ => (None, "Several sheets hold data.".into()),
        },
    };
    chosen.ok_or_else(|| {
        let describe = |tab: &Tab| {
            let remark = if !tab.has_data {
                " (empty)"
            } else if tab.is_hidden {
                " (hidden)"
            } else {
                ""
            };
            format!("\"{}\"{remark}", excerpt(&tab.name))
        };
        let mut names: Vec<String> = tabs.iter().take(MOST_SHEETS_LISTED).map(describe).collect();
        names.extend((tabs.len() > names.len()).then(|| format!("and {} more", tabs.len() - names.len())));
        Fault::new(format!("{problem} Set `sheet` to one of {}.", names.join(", ")))
    })
}

/// For text that is named as a workbook. Many programs export CSV or HTML as `.xls`, since Excel opens both.
pub fn check_is_plain_text(lines: &mut Lines) -> Result<(), Fault> {
    let text = lines.unread()?.trim_start().to_ascii_lowercase();
    let is_markup =
        text.starts_with('<') && ["</", "<?xml", "<html", "<table"].iter().any(|tag| text.contains(tag));
    if is_markup || text.starts_with("mime-version:") {
        return Err(Fault::new(
            "It is HTML or XML under the name of a workbook. Open it in a spreadsheet program, and save it as .xlsx.",
        ));
    }
    if text.is_empty() { Err(damaged("it is empty")) } else { Ok(()) }
}

fn damaged(cause: impl Display) -> Fault {
    let cause = excerpt(&cause.to_string());
    Fault::new(format!("It is damaged or cut short ({cause}). Save or download it again."))
}

fn password_protected() -> Fault {
    Fault::new("It is protected by a password. Save a copy without one.")
}

fn too_large(row: u64) -> Fault {
    Fault::at(row + 1, format!("The row is larger than the limit of {} MiB.", LARGEST_ROW >> 20))
}

fn uncalculated(row: u64, column: u64) -> Fault {
    Fault::new(format!(
        "The formula in cell {} was saved without its value. \
         Open the workbook in a spreadsheet program, have it recalculated, and save it.",
        cell_name(row, column)
    ))
}

/// As in `B7`.
fn cell_name(row: u64, column: u64) -> String {
    let places = std::iter::successors(Some(column), |rest| (rest / 26).checked_sub(1));
    let letters: Vec<char> = places.map(|rest| char::from(b'A' + (rest % 26) as u8)).collect();
    format!("{}{}", letters.iter().rev().collect::<String>(), row.saturating_add(1))
}
