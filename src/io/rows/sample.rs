//! The first records of a file, and what they show of its shape.

use super::columns::Names;
use super::records::{MOST_COLUMNS, Record, Records};
use super::{Fault, Layout};

const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;

pub struct Sample {
    pub separator: Option<u8>,
    /// The number of the last line before them.
    pub top: u64,
    pub records: Vec<Record>,
    /// Why a record is left out.
    pub fault: Option<Fault>,
}

impl Sample {
    pub fn take(source: &mut dyn Records, top: u64) -> Result<Self, Fault> {
        source.restart_after(top)?;
        let mut sample = Self { separator: source.separator(), top, records: Vec::new(), fault: None };
        let (mut record, mut bytes) = (Record::default(), 0);
        for _ in 0..SAMPLE_ROWS {
            let before = source.line();
            match source.read_filled(&mut record) {
                Ok(true) => sample.records.push(record.clone()),
                Ok(false) => break,
                // No line came, so no other dialect will do better.
                Err(fault) if fault.line > Some(source.line()) || source.line() == before => {
                    return Err(fault);
                }
                // Read as one column instead, a table past the limit would pass unnoticed.
                Err(fault)
                    if record.cells.len() == MOST_COLUMNS
                        && record.spaced == 0
                        && sample.records.is_empty() =>
                {
                    return Err(fault);
                }
                Err(fault) => _ = sample.fault.get_or_insert(fault),
            }
            bytes += record.cells.bytes();
            if bytes > SAMPLE_BYTES && sample.records.len() > 1 {
                break;
            }
        }
        Ok(sample)
    }

    pub fn take_fault_above(&mut self, row: usize) -> Option<Fault> {
        let line = self.records.get(row).map_or(u64::MAX, |record| record.first_line);
        self.fault.take_if(|fault| fault.line < Some(line))
    }

    pub fn row_naming(&self, layout: &Layout) -> Option<usize> {
        let row = self.records.iter().position(|record| holds_names(record, layout))?;
        let (found, above) = (&self.records[row], &self.records[..row]);
        let is_as_full =
            |record: &Record| record.cells.filled() >= found.cells.filled() && !is_comment(record);
        // A value in the data may happen to be the name of a slot.
        let is_data = if layout.required.is_empty() {
            above.iter().any(is_as_full)
        } else {
            let adjoins = |last: &Record| last.last_line + 1 == found.first_line && is_as_full(last);
            found.cells.filled() > 1
                && self.first_full_row().is_some_and(|full| full < row)
                && above.last().is_some_and(adjoins)
        };
        (!is_data).then_some(row)
    }

    /// The first row below any titles. `None` if no row has two values.
    pub fn first_full_row(&self) -> Option<usize> {
        // In a short sheet, the titles may be as many as the rows.
        let middle = if self.is_even() { self.records.len() / 2 } else { 0 };
        let is_used = |&index: &usize| {
            [&self.records[..], &self.records[middle..]].iter().any(|records| {
                2 * records.iter().filter(|record| record.cells.is_filled(index)).count() > records.len()
            })
        };
        // The first column may be an index with no name, as pandas writes it.
        let used: Vec<usize> = (1..self.usual_width()).filter(is_used).collect();
        let is_wide = |record: &Record| record.cells.filled() > 1 && !is_comment(record);
        let is_full =
            |record: &Record| is_wide(record) && used.iter().all(|&index| record.cells.is_filled(index));
        let mut row =
            self.records.iter().position(is_full).or_else(|| self.records.iter().position(is_wide))?;
        // A short row with no gaps just above is no title, but the header of rows that are too long.
        while let [.., above, record] = &self.records[..=row]
            && above.last_line + 1 == record.first_line
            && is_tight(above)
            && above.cells.filled() == above.cells.len()
        {
            row -= 1;
        }
        Some(row)
    }

    /// Most rows have a separator where prose would have none.
    pub fn is_plain_table(&self) -> bool {
        let is_tab = self.separator == Some(b'\t');
        let is_split = |record: &Record| is_tight(record) || (is_tab && record.cells.len() > 1);
        let split = self.count(is_split);
        let is_comma = self.separator == Some(b',');
        let first = self.records.iter().position(is_split);
        split >= self.records.len().min(2)
            && 2 * split >= self.records.len()
            && first.is_some_and(|row| !(is_comma && splits_only_numbers(&self.records[row], row > 0)))
    }

    pub fn is_even(&self) -> bool {
        self.fault.is_none() && self.records.len() > 1 && self.fit() == self.records.len()
    }

    pub fn has_column_of_numbers(&self) -> bool {
        (0..self.usual_width())
            .any(|index| self.records[1..].iter().all(|record| is_number(record.cells.get(index))))
    }

    /// The commonest number of cells among the rows that have several.
    pub fn usual_width(&self) -> usize {
        let widths = self.records.iter().map(|record| record.cells.len()).filter(|&width| width > 1);
        widths.max_by_key(|&width| self.count(|record| record.cells.len() == width)).unwrap_or(0)
    }

    /// How many rows agree on their number of cells.
    pub fn fit(&self) -> usize {
        let width = self.usual_width();
        self.count(|record| record.cells.len() == width)
    }

    fn count(&self, test: impl Fn(&Record) -> bool) -> usize {
        self.records.iter().filter(|record| test(record)).count()
    }
}

/// Some separator has no space after it.
pub fn is_tight(record: &Record) -> bool {
    record.spaced + 1 < record.cells.len()
}

/// A line such as `# Exported: 2 May, 10:00`, but not the header `#,name`.
pub fn is_comment(record: &Record) -> bool {
    record.cells.get(0).starts_with("# ") && !is_tight(record)
}

/// Each comma is that of prose or of a number: "Paid 1,200 today", or "12,5" below a header.
fn splits_only_numbers(record: &Record, has_row_above: bool) -> bool {
    let is_natural = |(before, after): (&str, &str)| {
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let in_number = before.ends_with(|letter: char| letter.is_ascii_digit()) && digits > 0;
        let in_words = before.contains(' ') || after.contains(' ');
        after.starts_with(' ')
            || (in_number && ((digits == 3 && in_words) || (has_row_above && record.cells.len() == 2)))
    };
    record.cells.iter().zip(record.cells.iter().skip(1)).all(is_natural)
}

/// Also amounts, dates and times.
pub fn is_number(cell: &str) -> bool {
    cell.contains(|letter: char| letter.is_ascii_digit()) && !cell.contains(char::is_alphabetic)
}

pub fn holds_names(record: &Record, layout: &Layout) -> bool {
    let names = Names::new(record.cells.clone());
    let holds = |name: &String| names.has(name);
    if layout.required.is_empty() {
        layout.optional.iter().any(holds)
    } else {
        layout.required.iter().all(holds)
    }
}
