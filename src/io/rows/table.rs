//! The rows of a table, each checked against the table's shape.

use super::columns::{self, Names, listed};
use super::formulas::unguard;
use super::oddities::Oddities;
use super::records::{Record, Records};
use super::row::Shape;
use super::sample::Sample;
use super::{Fault, Format, Layout, Row};
use crate::core::error::excerpt;

pub struct Table {
    source: Box<dyn Records>,
    /// The last line before the rows.
    top: u64,
    shape: Shape,
    /// How many cells may hold a value.
    width: usize,
    /// A row may leave off its last cells, but none that the task uses.
    fewest_cells: usize,
    /// Above `width` only where all the first rows end in empty cells. In a row on its own, an extra
    /// empty cell means that an unquoted separator has pushed the values to the right.
    most_cells: usize,
    record: Record,
    is_guarded: bool,
    description: Option<String>,
    oddities: Oddities,
}

impl Table {
    /// `sample` is the top of `source`, and `header_row` is the header's place in it.
    pub fn open(
        mut source: Box<dyn Records>,
        sample: &Sample,
        header_row: Option<usize>,
        layout: &Layout,
    ) -> Result<Self, Fault> {
        let header = header_row.map(|row| &sample.records[row]);
        let top = header.map_or(sample.top, |header| header.last_line);
        source.restart_after(top)?;
        let data = &sample.records[header_row.map_or(0, |row| row + 1)..];
        let shortest = data.iter().map(|record| record.cells.len()).min().unwrap_or(1);
        let named = header.map(|header| named_columns(header, layout)).transpose()?.unwrap_or_default();
        let (shape, width, fewest_cells) = match header {
            Some(Record { cells, .. }) => {
                let fewest =
                    named.iter().max().map_or(usize::MAX, |last| (last + 1).max(2)).min(cells.extent());
                (Shape::Named(columns::from_header(cells).into()), cells.len(), fewest)
            }
            None => {
                let widest = data.iter().map(|record| record.cells.extent()).max();
                let width = widest.map_or(1, |widest| widest.min(data[0].cells.len()));
                (Shape::Unnamed { width }, width, width)
            }
        };
        let description = describe(sample, header_row, layout, width, !named.is_empty());
        let oddities =
            Oddities::new(header.map(|header| header.cells.clone()), sample.separator, named, data);
        Ok(Self {
            source,
            top,
            // A last column may be empty in all the first rows.
            width: if header.is_none() && width > 1 { width.max(shortest) } else { width },
            shape,
            fewest_cells,
            most_cells: width.max(shortest),
            record: Record::default(),
            is_guarded: layout.is_guarded,
            description,
            oddities,
        })
    }

    fn misfit(&self) -> Fault {
        let (count, width, separator) =
            (self.record.cells.len(), self.width, separator_name(self.source.separator()));
        let advice = if count < width {
            "Add the missing cells, put quotes around a value that holds a line break, or remove the row."
        } else {
            "Put quotes around a value that holds the separator, or set `separator` if the file has another."
        };
        let cells = if count == 1 { "cell" } else { "cells" };
        let message =
            format!("Split at {separator}, the row has {count} {cells} but the table has {width}. {advice}");
        Fault::at(self.record.first_line, message)
    }
}

impl Format for Table {
    fn notices(&self) -> Vec<String> {
        self.description.iter().cloned().chain(self.oddities.notices()).chain(self.source.notice()).collect()
    }

    fn restart(&mut self) -> Result<(), Fault> {
        self.source.restart_after(self.top)
    }

    fn next_row(&mut self) -> Result<Option<Row>, Fault> {
        if !self.source.read_filled(&mut self.record)? {
            return Ok(None);
        }
        let cells = &self.record.cells;
        let count = cells.len();
        if count < self.fewest_cells
            || count > self.most_cells
            || (count > self.width && cells.extent() > self.width)
        {
            return Err(self.misfit());
        }
        self.oddities.note(&self.record);
        let cells = if self.is_guarded { cells.iter().map(unguard).collect() } else { cells.clone() };
        Ok(Some(Row::of_cells(cells, self.shape.clone())))
    }
}

fn named_columns(header: &Record, layout: &Layout) -> Result<Vec<usize>, Fault> {
    let (names, mut named) = (Names::new(header.cells.clone()), Vec::new());
    for name in layout.required.iter().chain(&layout.optional) {
        let mut found = names.positions(name);
        let first = found.next();
        if let (Some(first), Some(second)) = (first, found.next()) {
            let (first, second) = (first + 1, second + 1);
            let message =
                format!("Columns {first} and {second} are both called \"{name}\". Rename one of them.");
            return Err(Fault::at(header.first_line, message));
        }
        named.extend(first);
    }
    Ok(named)
}

/// Says how the file is read, unless the task settles it.
fn describe(
    sample: &Sample,
    header: Option<usize>,
    layout: &Layout,
    width: usize,
    is_named: bool,
) -> Option<String> {
    let (records, separator) = (&sample.records, separator_name(sample.separator));
    let Some(row) = header else {
        let first = records.first()?;
        return match (width, layout.header) {
            (1, None) => Some(format!(
                "Each line is one item, starting with \"{}\". Set `header: true` if that is a header, or `header: false` if not.",
                excerpt(first.cells.get(0))
            )),
            (2.., _) if sample.separator != layout.separator => Some(format!(
                "Each row is split at {separator} into {width} cells. Set `separator` to choose."
            )),
            _ => None,
        };
    };
    let (header, above) = (&records[row], &records[..row]);
    let may_be_data = |record: &Record| !is_named || record.cells.filled() >= header.cells.filled().min(2);
    let is_guess = !is_named && layout.header.is_none();
    let is_set_apart = records.get(row + 1).is_some_and(|next| next.first_line > header.last_line + 1);
    let names_only_the_first =
        header.cells.extent() == 1 && records[row..].iter().any(|record| record.cells.extent() > 1);
    let may_be_title = !is_named && (width == 1 && is_set_apart || names_only_the_first);
    if !is_guess && !may_be_title && !above.iter().any(may_be_data) {
        return None;
    }
    let mut notice =
        format!("Line {} is read as the header: {}.", header.first_line, listed(header.cells.iter()));
    if !above.is_empty() {
        notice.push_str(" The lines above it are passed over.");
    }
    if is_guess {
        notice.push_str(" Set `header: true` if that is right, or `header: false` if it is data.");
    }
    Some(notice)
}

fn separator_name(separator: Option<u8>) -> String {
    match separator {
        Some(b'\t') => "tabs".to_owned(),
        Some(separator) => format!("\"{}\"", char::from(separator)),
        None => "line ends".to_owned(),
    }
}
