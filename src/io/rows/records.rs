//! Rows of cells, before it is known which are titles, the header or data.

use super::Fault;

/// As many as a sheet of Excel has.
pub const MOST_COLUMNS: usize = 16_384;

/// Where a table's rows come from. A line is a line of text, or a row of a sheet.
pub trait Records: Send {
    /// Goes back so that the next record starts after line `number`.
    fn restart_after(&mut self, number: u64) -> Result<(), Fault>;

    /// The number of the line last read, from 1.
    fn line(&self) -> u64;

    /// Reads the next record over `record`, whose memory is reused, and says whether there was one.
    fn read(&mut self, record: &mut Record) -> Result<bool, Fault>;

    /// The same, passing over empty records.
    fn read_filled(&mut self, record: &mut Record) -> Result<bool, Fault> {
        while self.read(record)? {
            if !record.cells.text.trim_start().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What the cells were split at, if they were.
    fn separator(&self) -> Option<u8>;

    /// What was guessed in order to read them.
    fn notice(&self) -> Option<String>;
}

#[derive(Clone, Default)]
pub struct Cells {
    text: String,
    ends: Vec<usize>,
}

impl Cells {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn push(&mut self, cell: &str) {
        self.append(cell);
        self.end_cell();
    }

    /// Adds to a cell that is not ended yet.
    pub fn append(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub fn end_cell(&mut self) {
        self.ends.push(self.text.len());
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    /// Empty past the last cell.
    pub fn get(&self, index: usize) -> &str {
        let Some(&end) = self.ends.get(index) else { return "" };
        &self.text[index.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn is_filled(&self, index: usize) -> bool {
        !self.get(index).trim_start().is_empty()
    }

    pub fn filled(&self) -> usize {
        (0..self.len()).filter(|&index| self.is_filled(index)).count()
    }

    /// The number of cells, less the empty ones at the end.
    pub fn extent(&self) -> usize {
        (0..self.len()).rfind(|&index| self.is_filled(index)).map_or(0, |last| last + 1)
    }
}

impl<'a> FromIterator<&'a str> for Cells {
    fn from_iter<Texts: IntoIterator<Item = &'a str>>(texts: Texts) -> Self {
        let mut cells = Self::default();
        texts.into_iter().for_each(|text| cells.push(text));
        cells
    }
}

#[derive(Clone, Default)]
pub struct Record {
    pub cells: Cells,
    pub first_line: u64,
    pub last_line: u64,
    /// Some cell is in quotes.
    pub quoted: bool,
    /// How many separators have a space after them.
    pub spaced: usize,
}
