//! Gathers a sheet's cells into records of one width, as a spreadsheet's own export has them.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use super::{Book, Cell, Stop, cell_name, damaged, too_large};
use crate::io::rows::Fault;
use crate::io::rows::gzip::Allowance;
use crate::io::rows::lines::LARGEST_ROW;
use crate::io::rows::records::{Cells, MOST_COLUMNS, Record, Records};

/// Rows with data, times the columns from the first to the last with data.
const MOST_CELLS: u64 = 250_000_000;
const BATCH_BYTES: usize = 64 << 10;

/// Rows, each with its number from 1.
type Batch = Vec<(u64, Cells)>;
type Rows = Receiver<Result<Batch, Fault>>;

pub struct Sheet {
    index: usize,
    survey: Survey,
    book_notice: Option<String>,
    /// The book, until it is first read.
    book: Option<Box<dyn Book>>,
    /// A parser borrows its book and cannot be put aside between rows, so a thread runs it, a batch ahead.
    /// The thread ends and gives the book back when the receiver is dropped.
    reading: Option<(Rows, JoinHandle<Box<dyn Book>>)>,
    batch: std::vec::IntoIter<(u64, Cells)>,
    line: u64,
}

impl Sheet {
    pub fn open(mut book: Box<dyn Book>, index: usize, allowance: Allowance) -> Result<Self, Fault> {
        let mut survey = Survey { first_column: u64::MAX, ..Survey::default() };
        if let Err(Stop::Fault(fault)) = book.cells(index, &mut |cell| Ok(survey.add(&cell, allowance)?)) {
            return Err(fault);
        }
        Ok(Self {
            index,
            survey,
            book_notice: book.notice(),
            book: Some(book),
            reading: None,
            batch: Default::default(),
            line: 0,
        })
    }

    fn stop_reading(&mut self) -> Result<(), Fault> {
        if let Some((rows, thread)) = self.reading.take() {
            drop(rows);
            self.book = thread.join().ok();
        }
        self.book.as_ref().map(drop).ok_or_else(|| damaged("a part of it is malformed"))
    }
}

impl Records for Sheet {
    fn restart_after(&mut self, number: u64) -> Result<(), Fault> {
        self.stop_reading()?;
        (self.batch, self.line) = (Default::default(), number);
        let (sender, rows) = sync_channel(1);
        let (index, columns) = (self.index, self.survey.first_column..self.survey.end_column);
        let gatherer = Gatherer::new(columns, number, sender);
        if let Some(book) = self.book.take() {
            let thread = std::thread::Builder::new().spawn(move || gatherer.run(book, index))?;
            self.reading = Some((rows, thread));
        }
        Ok(())
    }

    fn line(&self) -> u64 {
        self.line
    }

    fn read(&mut self, record: &mut Record) -> Result<bool, Fault> {
        loop {
            if let Some((line, cells)) = self.batch.next() {
                (self.line, record.first_line, record.last_line, record.cells) = (line, line, line, cells);
                return Ok(true);
            }
            match self.reading.as_ref().and_then(|(rows, _)| rows.recv().ok()) {
                Some(batch) => self.batch = batch?.into_iter(),
                None => return self.stop_reading().map(|()| false),
            }
        }
    }

    fn separator(&self) -> Option<u8> {
        None
    }

    fn notice(&self) -> Option<String> {
        let merged = self.survey.first_under_merged.map(|line| {
            format!("Line {line} is the first that shares a merged cell with a row above it, and has its value too.")
        });
        let notices: Vec<String> = merged
            .into_iter()
            .chain(self.survey.first_error.clone())
            .chain(self.book_notice.clone())
            .collect();
        (!notices.is_empty()).then(|| notices.join(" "))
    }
}

/// What one pass over the cells shows. The size that a sheet states for itself is often wrong.
#[derive(Default)]
struct Survey {
    first_column: u64,
    end_column: u64,
    rows: u64,
    bytes: u64,
    latest: Option<(u64, u64)>,
    /// The last row that a merged cell reaches.
    merged_to: Option<u64>,
    first_under_merged: Option<u64>,
    first_error: Option<String>,
}

impl Survey {
    fn add(&mut self, cell: &Cell, allowance: Allowance) -> Result<(), Fault> {
        let (place, name) = (Some((cell.row, cell.column)), || cell_name(cell.row, cell.column));
        if place <= self.latest {
            return Err(damaged(format!("cell {} is out of order", name())));
        }
        if cell.column >= MOST_COLUMNS as u64 {
            return Err(Fault::new(format!("Cell {} is past the limit of {MOST_COLUMNS} columns.", name())));
        }
        if self.latest.is_none_or(|(row, _)| row < cell.row) {
            self.rows += 1;
            if Some(cell.row) <= self.merged_to {
                self.first_under_merged.get_or_insert(cell.row + 1);
            }
        }
        self.latest = place;
        self.merged_to = self.merged_to.max(Some(cell.last_row));
        if cell.is_error {
            let notice =
                || format!("Cell {} is the first with an error, and is read as \"{}\".", name(), cell.text);
            self.first_error.get_or_insert_with(notice);
        }
        if !cell.text.trim_start().is_empty() {
            self.first_column = self.first_column.min(cell.column);
            self.end_column = self.end_column.max(cell.column + 1);
        }
        if self.rows * self.end_column.saturating_sub(self.first_column).max(1) > MOST_CELLS {
            return Err(Fault::new(format!(
                "The sheet has more than the limit of {MOST_CELLS} cells up to {}. Remove any stray values beside the table.",
                cell_name(cell.row, self.end_column.saturating_sub(1))
            )));
        }
        // A text is stored once, however many cells have it.
        let bytes = (cell.text.len() as u64).saturating_mul(cell.last_row - cell.row + 1);
        self.bytes = self.bytes.saturating_add(bytes);
        allowance.check(self.bytes)
    }
}

struct Gatherer {
    columns: std::ops::Range<u64>,
    /// The number of the last row that is not wanted.
    top: u64,
    sender: SyncSender<Result<Batch, Fault>>,
    row: Option<u64>,
    cells: Cells,
    /// By column: the last row and the text of a cell that is merged with those beneath it.
    merged: HashMap<u64, (u64, String)>,
    batch: Batch,
    batch_bytes: usize,
}

impl Gatherer {
    fn new(columns: std::ops::Range<u64>, top: u64, sender: SyncSender<Result<Batch, Fault>>) -> Self {
        let (cells, merged, batch) = Default::default();
        Self { columns, top, sender, row: None, cells, merged, batch, batch_bytes: 0 }
    }

    fn run(mut self, mut book: Box<dyn Book>, index: usize) -> Box<dyn Book> {
        let ended = book.cells(index, &mut |cell| self.add(&cell));
        if let Err(Stop::Fault(fault)) = ended.and_then(|()| self.end_row()).and_then(|()| self.send()) {
            // With no receiver, nobody needs to know.
            _ = self.sender.send(Err(fault));
        }
        book
    }

    fn add(&mut self, cell: &Cell) -> Result<(), Stop> {
        if !self.columns.contains(&cell.column) {
            return Ok(());
        }
        if self.row != Some(cell.row) {
            self.end_row()?;
            self.row = Some(cell.row);
        }
        self.fill_to(cell.column);
        match cell.text.contains('\r') {
            true => self.cells.push(&cell.text.replace("\r\n", "\n").replace('\r', "\n")),
            false => self.cells.push(cell.text),
        }
        if cell.last_row > cell.row {
            self.merged.insert(cell.column, (cell.last_row, self.cells.get(self.cells.len() - 1).to_owned()));
        }
        Ok(())
    }

    fn fill_to(&mut self, end: u64) {
        for column in self.columns.start + self.cells.len() as u64..end {
            let merged = self.merged.get(&column).filter(|(last_row, _)| self.row <= Some(*last_row));
            self.cells.push(merged.map_or("", |(_, text)| text));
        }
    }

    fn end_row(&mut self) -> Result<(), Stop> {
        let Some(line) = self.row.map(|row| row + 1) else { return Ok(()) };
        self.fill_to(self.columns.end);
        if self.cells.bytes() > LARGEST_ROW {
            return Err(too_large(line - 1).into());
        }
        if line > self.top {
            self.batch_bytes += self.cells.bytes() + self.cells.len() * size_of::<usize>();
            self.batch.push((line, self.cells.clone()));
        }
        self.cells.clear();
        if self.batch_bytes < BATCH_BYTES { Ok(()) } else { self.send() }
    }

    fn send(&mut self) -> Result<(), Stop> {
        self.batch_bytes = 0;
        self.sender.send(Ok(std::mem::take(&mut self.batch))).map_err(|_| Stop::Enough)
    }
}
