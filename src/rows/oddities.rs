//! Rows of a table that may not be data. They stay items, and the user is told.

use super::records::Record;

const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

pub struct Oddities {
    /// The columns that the task names.
    named: Vec<usize>,
    /// The line of the first row that is empty in all of those, as a row of units is.
    first_blank: Option<u64>,
    /// The line of the latest row, if it is labelled as a total.
    total: Option<u64>,
}

impl Oddities {
    pub fn new(named: Vec<usize>) -> Self {
        Self { named, first_blank: None, total: None }
    }

    pub fn note(&mut self, Record { cells, first_line, .. }: &Record) {
        if !self.named.is_empty() && !self.named.iter().any(|&index| cells.is_filled(index)) {
            self.first_blank.get_or_insert(*first_line);
        }
        let is_total = cells.len() > 1 && TOTALS.iter().any(|word| cells.get(0).eq_ignore_ascii_case(word));
        self.total = is_total.then_some(*first_line);
    }

    pub fn notices(&self) -> impl Iterator<Item = String> {
        let blank = self.first_blank.map(|line| {
            format!(
                "Line {line} is the first with no value in any column that the task names. \
                 Such rows are items too."
            )
        });
        let total = self.total.map(|line| format!("Line {line} looks like a total, but is an item too."));
        blank.into_iter().chain(total)
    }
}
