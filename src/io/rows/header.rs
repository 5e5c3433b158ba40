//! Finds the header of a table, below any titles.

use std::cmp::Reverse;

use super::columns::{Names, listed};
use super::records::Record;
use super::sample::{Sample, holds_names, is_comment, is_number, is_tight};
use super::{Fault, Layout};

/// The sample and the row of its header, where there is no doubt how rows are split into cells.
pub fn find(sample: Sample, layout: &Layout) -> Result<(Sample, Option<usize>), Fault> {
    match by_names(std::slice::from_ref(&sample), layout) {
        Some((_, row)) => Ok((sample, Some(row))),
        None if layout.required.is_empty() => without_names(sample, layout.header),
        None => Err(missing_column(vec![sample], layout)),
    }
}

/// The sample and the row that first hold the columns which the task names.
pub fn by_names(samples: &[Sample], layout: &Layout) -> Option<(usize, usize)> {
    if layout.header == Some(false) {
        return None;
    }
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

pub fn missing_column(mut samples: Vec<Sample>, layout: &Layout) -> Fault {
    if let (Some(false), Some(name)) = (layout.header, layout.required.first()) {
        return Fault::new(format!(
            "With `header: false` no column is called \"{name}\". Use {{{{item}}}}, or remove the option."
        ));
    }
    let required = || layout.required.iter().map(String::as_str);
    let index = (0..samples.len()).max_by_key(|&index| samples[index].fit()).unwrap_or_default();
    let mut sample = samples.swap_remove(index);
    let row = likeliest(&sample).unwrap_or(0);
    if let Some(fault) = sample.take_fault_above(row) {
        return fault;
    }
    let Some(header) = sample.records.get(row) else {
        return Fault::new(format!("It is empty, so it has no column {}.", listed(required())));
    };
    let names = Names::new(header.cells.clone());
    let missing = listed(required().filter(|name| !names.has(name)));
    let found = listed(header.cells.iter());
    let advice = match sample.separator {
        Some(_) => {
            "Correct the name, use {{item}} for a whole row, or set `separator` if the row is split wrongly."
        }
        None => "Correct the name, or use {{item}} for a whole row.",
    };
    Fault::at(header.first_line, format!("There is no column {missing}. This row has {found}. {advice}"))
}

/// For a task that names none of the columns. `stated` is its `header` option.
pub fn without_names(mut sample: Sample, stated: Option<bool>) -> Result<(Sample, Option<usize>), Fault> {
    let header = match (stated, sample.first_full_row().map(|row| &sample.records[row])) {
        (Some(false), _) | (None, None) => None,
        (Some(true), _) => likeliest(&sample).or((!sample.records.is_empty()).then_some(0)),
        (None, Some(full)) => {
            if let Some(number) = full.cells.iter().find(|cell| is_number(cell)) {
                let message = format!(
                    "This row holds the number {}, so it may be data rather than the names of columns. \
                     Set `header: true` or `header: false`.",
                    listed([number].into_iter())
                );
                return Err(Fault::at(full.first_line, message));
            }
            likeliest(&sample)
        }
    };
    // The broken row may be the real header.
    header.and_then(|row| sample.take_fault_above(row)).map_or(Ok((sample, header)), Err)
}

/// The first full row, unless a row above it is a header with empty cells and not a title.
fn likeliest(sample: &Sample) -> Option<usize> {
    let (records, full, width) = (&sample.records, sample.first_full_row()?, sample.usual_width());
    let above = (0..full).filter(|&row| records[row].cells.len() >= width && !is_comment(&records[row]));
    let has_names = |&row: &usize| records[row].cells.filled() > 1 && !is_setting(&records[row]);
    let adjoins_next = |&row: &usize| records[row].last_line + 1 == records[row + 1].first_line;
    let with_gaps = match kind_of(&records[full], &records[full + 1..]) {
        Kind::Names => None,
        // One of them must be the header. A pair such as `Author,Ann` is the last choice.
        Kind::Data => {
            let named = above.clone().filter(has_names);
            let mut likely =
                named.clone().filter(|&row| records[row].cells.extent() > 2 && !has_number(&records[row]));
            (likely.clone().find(adjoins_next).or_else(|| likely.next_back()))
                .or_else(|| named.clone().rfind(|&row| !has_number(&records[row])))
                .or_else(|| above.clone().rfind(|&row| row + 1 == full))
        }
        Kind::Unclear => {
            let names_the_second = |row: &usize| width == 2 && records[*row].cells.is_filled(1);
            above.filter(adjoins_next).find(|row| has_names(row) || names_the_second(row))
        }
    };
    with_gaps.or(Some(full))
}

enum Kind {
    Names,
    Data,
    Unclear,
}

/// Judges a row by the columns that hold numbers below it.
fn kind_of(record: &Record, below: &[Record]) -> Kind {
    let mut kind = if below.is_empty() && has_number(record) { Kind::Data } else { Kind::Unclear };
    for (index, cell) in record.cells.iter().enumerate().filter(|(index, _)| record.cells.is_filled(*index)) {
        let mut values =
            below.iter().map(|row| row.cells.get(index)).filter(|value| !value.trim().is_empty());
        let Some(first) = values.next().filter(|first| is_number(first)) else { continue };
        // Years are also the names of columns.
        if is_number(cell) && (!starts_with_year(cell) || starts_with_year(first)) {
            return Kind::Data;
        }
        // With an empty first cell, it may be the second row of a header.
        if record.cells.is_filled(0) && values.all(is_number) {
            kind = Kind::Names;
        }
    }
    kind
}

/// A line above a table such as `Exported:,today` or `Account,1234`.
fn is_setting(record: &Record) -> bool {
    record.cells.filled() == 2
        && record.cells.extent() == 2
        && (record.cells.get(0).trim_end().ends_with(':') || has_number(record))
}

fn has_number(record: &Record) -> bool {
    record.cells.iter().any(is_number)
}

fn starts_with_year(cell: &str) -> bool {
    let digits = cell.trim_start().split(|sign: char| !sign.is_ascii_digit()).next();
    digits.is_some_and(|digits| digits.parse::<u16>().is_ok_and(|year| (1900..2200).contains(&year)))
}
