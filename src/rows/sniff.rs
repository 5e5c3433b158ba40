//! Judges from the top of a file how it is split and where its header is.

use std::cmp::Reverse;

use super::columns::{listed, positions};
use super::lines::Lines;
use super::records::{Dialect, MOST_COLUMNS, Record};
use super::{Fault, Layout};

/// On a tie the first wins, as the least likely to be part of a value.
const SEPARATORS: [u8; 4] = *b"\t;|,";
const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;

/// The first records of a file under one dialect.
pub struct Sample {
    pub dialect: Dialect,
    pub records: Vec<Record>,
    /// Why a record is left out.
    fault: Option<Fault>,
}

pub struct Reading {
    pub sample: Sample,
    /// An index into the sample.
    pub header: Option<usize>,
    /// The number of the last line before the data.
    pub top: u64,
}

pub fn judge(lines: &mut Lines, extension: &str, layout: &Layout) -> Result<Reading, Fault> {
    if let (Some(false), Some(name)) = (layout.header, layout.required.first()) {
        return Err(Fault::new(format!(
            "With `header: false` no column is called \"{name}\". Use {{{{item}}}}, or remove the option."
        )));
    }
    let hint = lines.next()?.and_then(|(_, line)| excel_hint(line));
    let top = u64::from(hint.is_some());
    let stated = layout.separator.or(hint);
    if stated.is_some_and(|separator| !separator.is_ascii() || b"\"\r\n".contains(&separator)) {
        return Err(Fault::new("The `separator` must be an ASCII character, and not a quote or a line end."));
    }
    let mut samples = Vec::new();
    for &separator in if stated.is_some() { stated.as_slice() } else { &SEPARATORS } {
        samples.push(Sample::take(lines, top, Dialect::Separated { separator, padded: false })?);
    }
    let is_text = !matches!(extension, "csv" | "tsv" | "tab" | "psv");

    let named = if layout.header == Some(false) { None } else { named_header(&samples, layout) };
    let (mut sample, header) = match named {
        Some((index, row)) if stated.is_some() || samples[index].records[row].cells.len() > 1 => {
            (samples.swap_remove(index), Some(row))
        }
        Some((index, row)) => {
            let line = samples[index].records[row].first_line;
            let sample = Sample::of_one_column(lines, top, is_text)?;
            let Some(row) = sample.records.iter().position(|record| record.first_line == line) else {
                return Err(missing_column(samples, layout));
            };
            (sample, Some(row))
        }
        None if !layout.required.is_empty() => return Err(missing_column(samples, layout)),
        None => {
            let table = match stated {
                Some(_) => samples.pop(),
                None => likeliest_table(samples, is_text, layout.header)?,
            };
            let mut sample = table.map_or_else(|| Sample::of_one_column(lines, top, is_text), Ok)?;
            let header = sample.unnamed_header(layout.header)?;
            // The broken row may be the real header.
            if let Some(fault) = header.and_then(|row| sample.take_fault_above(row)) {
                return Err(fault);
            }
            (sample, header)
        }
    };
    let first = sample.records.get(header.unwrap_or(0));
    if let (Dialect::Separated { padded, .. }, Some(first)) = (&mut sample.dialect, first) {
        *padded = first.spaced > 0 && first.spaced + 1 >= first.cells.extent();
    }
    let top = header.map_or(top, |row| sample.records[row].last_line);
    Ok(Reading { sample, header, top })
}

/// The separator in a first line such as `sep=;`.
fn excel_hint(line: &str) -> Option<u8> {
    match line.trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, rest @ ..] => {
            rest.iter().all(|byte| byte == separator).then_some(*separator)
        }
        _ => None,
    }
}

/// The sample and the row that first hold the columns which the task names.
fn named_header(samples: &[Sample], layout: &Layout) -> Option<(usize, usize)> {
    let found =
        samples.iter().enumerate().filter_map(|(index, sample)| Some((index, sample.row_naming(layout)?)));
    let header = |&(index, row): &(usize, usize)| &samples[index].records[row];
    // A title may be the name of a column, as "Feedback" is above "id,feedback".
    let is_title = |found: &(usize, usize)| header(found).cells.filled() == 1;
    let first =
        found.clone().min_by_key(|found| (header(found).first_line, Reverse(header(found).cells.len())))?;
    let below = |(index, sample): (usize, &Sample)| {
        let row = sample.records.iter().position(|record| record.first_line > header(&first).first_line)?;
        let record = &sample.records[row];
        (is_tight(record) && record.cells.filled() > 1 && holds_names(record, layout)).then_some((index, row))
    };
    samples.iter().enumerate().filter(|_| is_title(&first)).find_map(below).or(Some(first))
}

fn holds_names(record: &Record, layout: &Layout) -> bool {
    let holds = |name: &String| positions(&record.cells, name).next().is_some();
    if layout.required.is_empty() {
        layout.optional.iter().any(holds)
    } else {
        layout.required.iter().all(holds)
    }
}

fn missing_column(mut samples: Vec<Sample>, layout: &Layout) -> Fault {
    let required = || layout.required.iter().map(String::as_str);
    let lacks = |record: &Record, name: &str| positions(&record.cells, name).next().is_none();
    let index = (0..samples.len()).max_by_key(|&index| samples[index].fit()).unwrap_or_default();
    let mut sample = samples.swap_remove(index);
    let row = sample.first_full_row().unwrap_or(0);
    if let Some(fault) = sample.take_fault_above(row) {
        return fault;
    }
    let Some(header) = sample.records.get(row) else {
        return Fault::new(format!("It is empty, so it has no column {}.", listed(required())));
    };
    let missing = listed(required().filter(|name| lacks(header, name)));
    let found = listed(header.cells.iter());
    let advice =
        "Correct the name, use {{item}} for a whole row, or set `separator` if the row is split wrongly.";
    Fault::at(header.first_line, format!("There is no column {missing}. This row has {found}. {advice}"))
}

/// `None` is a file of one column.
fn likeliest_table(
    samples: Vec<Sample>,
    is_text: bool,
    header: Option<bool>,
) -> Result<Option<Sample>, Fault> {
    let is_candidate =
        |sample: &Sample| !is_text || header == Some(true) || sample.dialect.separator() == Some(b'\t');
    let (plain, doubtful): (Vec<_>, Vec<_>) =
        samples.into_iter().filter(is_candidate).partition(Sample::is_plain_table);
    if let Some(best) = plain.into_iter().min_by_key(|sample| Reverse(sample.fit())) {
        return Ok(Some(best));
    }
    // What is left may be a table typed as "name, city", or prose with as many commas in each line.
    let names_columns = |record: &Record| record.cells.len() > 1 && record.cells.iter().all(is_label);
    if header == Some(true) {
        let is_table =
            |sample: &Sample| sample.is_even() || sample.records.first().is_some_and(names_columns);
        return Ok(doubtful.into_iter().find(is_table));
    }
    let Some(even) = doubtful.into_iter().find(Sample::is_even) else { return Ok(None) };
    let first = &even.records[0];
    match header {
        Some(_) => Ok(None),
        None if !names_columns(first) => Ok(None),
        None if even.has_column_of_numbers() => Ok(Some(even)),
        None => Err(Fault::at(
            first.first_line,
            format!(
                "{} may be the names of columns, or one line of text. \
                 Set `header: true` for a table, or `header: false` for one item a line.",
                listed(first.cells.iter())
            ),
        )),
    }
}

impl Sample {
    fn take(lines: &mut Lines, top: u64, dialect: Dialect) -> Result<Self, Fault> {
        lines.restart_after(top)?;
        let mut sample = Self { dialect, records: Vec::new(), fault: None };
        let (mut record, mut bytes) = (Record::default(), 0);
        for _ in 0..SAMPLE_ROWS {
            let before = lines.number();
            match record.read(lines, dialect) {
                Ok(true) => sample.records.push(record.clone()),
                Ok(false) => break,
                // No line came, so no other dialect will do better.
                Err(fault) if fault.line > Some(lines.number()) || lines.number() == before => {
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

    /// The quotes in a text file are its own, unless it is quoted throughout as a spreadsheet would.
    fn of_one_column(lines: &mut Lines, top: u64, is_text: bool) -> Result<Self, Fault> {
        let sample = Self::take(lines, top, Dialect::Single)?;
        let needs_quotes = |record: &Record| !record.quoted && record.cells.get(0).contains([',', '"']);
        if is_text && (sample.fault.is_some() || sample.records.iter().any(needs_quotes)) {
            return Self::take(lines, top, Dialect::Verbatim);
        }
        Ok(sample)
    }

    fn take_fault_above(&mut self, row: usize) -> Option<Fault> {
        let line = self.records.get(row).map_or(u64::MAX, |record| record.first_line);
        self.fault.take_if(|fault| fault.line < Some(line))
    }

    fn row_naming(&self, layout: &Layout) -> Option<usize> {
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

    fn unnamed_header(&self, header: Option<bool>) -> Result<Option<usize>, Fault> {
        let row = match (header, self.first_full_row()) {
            (Some(false), _) | (None, None) => return Ok(None),
            (Some(true), row) => return Ok(row.or((!self.records.is_empty()).then_some(0))),
            (None, Some(row)) => row,
        };
        let record = &self.records[row];
        match record.cells.iter().find(|cell| is_number(cell)) {
            None => Ok(Some(row)),
            Some(number) => Err(Fault::at(
                record.first_line,
                format!(
                    "This row holds the number {}, so it may be data rather than the names of columns. \
                     Set `header: true` or `header: false`.",
                    listed([number].into_iter())
                ),
            )),
        }
    }

    /// The first row below any titles. `None` if no row has two values.
    fn first_full_row(&self) -> Option<usize> {
        let is_used =
            |&index: &usize| 2 * self.count(|record| record.cells.is_filled(index)) > self.records.len();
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
    fn is_plain_table(&self) -> bool {
        let is_tab = self.dialect.separator() == Some(b'\t');
        let is_split = |record: &Record| is_tight(record) || (is_tab && record.cells.len() > 1);
        let split = self.count(is_split);
        let is_comma = self.dialect.separator() == Some(b',');
        let first = self.records.iter().position(is_split);
        split >= self.records.len().min(2)
            && 2 * split >= self.records.len()
            && first.is_some_and(|row| !(is_comma && splits_only_numbers(&self.records[row], row > 0)))
    }

    fn is_even(&self) -> bool {
        self.fault.is_none() && self.records.len() > 1 && self.fit() == self.records.len()
    }

    fn has_column_of_numbers(&self) -> bool {
        (0..self.usual_width())
            .any(|index| self.records[1..].iter().all(|record| is_number(record.cells.get(index))))
    }

    /// The commonest number of cells among the rows that have several.
    fn usual_width(&self) -> usize {
        let widths = self.records.iter().map(|record| record.cells.len()).filter(|&width| width > 1);
        widths.max_by_key(|&width| self.count(|record| record.cells.len() == width)).unwrap_or(0)
    }

    /// How many rows agree on their number of cells.
    fn fit(&self) -> usize {
        let width = self.usual_width();
        self.count(|record| record.cells.len() == width)
    }

    fn count(&self, test: impl Fn(&Record) -> bool) -> usize {
        self.records.iter().filter(|record| test(record)).count()
    }
}

/// Some separator has no space after it.
fn is_tight(record: &Record) -> bool {
    record.spaced + 1 < record.cells.len()
}

/// A line such as `# Exported: 2 May, 10:00`, but not the header `#,name`.
fn is_comment(record: &Record) -> bool {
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

fn is_label(cell: &str) -> bool {
    cell.split_whitespace().count() <= 3 && !cell.trim_end().ends_with(['.', '!', '?']) && !is_number(cell)
}

/// Also amounts, dates and times.
fn is_number(cell: &str) -> bool {
    cell.contains(|letter: char| letter.is_ascii_digit()) && !cell.contains(char::is_alphabetic)
}
