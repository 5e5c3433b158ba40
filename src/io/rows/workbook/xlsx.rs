//! Excel's workbooks since 2007. The cells are streamed, and the table of texts that they share is in memory.

use std::collections::HashMap;

use calamine::{DataRef, Dimensions, Reader, SheetType, SheetVisible};

use super::formats::Style;
use super::{Book, Cell, Stop, Tab, Visit, damaged, stop_at_data, uncalculated};
use crate::io::rows::Fault;
use crate::io::rows::blocks::{Blocks, Bytes};

/// Formulas and merged cells each take a pass over the sheet, which is saved if the archive has no sign of them.
pub const MARKS: [&[&str]; 3] =
    [&["</f>", ":f>"], &["mergeCell"], &["fullCalcOnLoad=\"1\"", "fullCalcOnLoad=\"true\""]];

pub struct Xlsx {
    book: calamine::Xlsx<Bytes>,
    may_have_formulas: bool,
    may_have_merges: bool,
    asks_for_calculation: bool,
    merges: Merges,
}

impl Xlsx {
    pub fn open(file: &Blocks, marks: [bool; 3]) -> Result<Self, Fault> {
        let [may_have_formulas, may_have_merges, asks_for_calculation] = marks;
        let book = calamine::Xlsx::new(Bytes::new(file)).map_err(damaged)?;
        Ok(Self { book, may_have_formulas, may_have_merges, asks_for_calculation, merges: Merges::default() })
    }

    /// `None` for a sheet that has no cells, such as a chart.
    fn name(&self, sheet: usize) -> Option<String> {
        let sheet = &self.book.sheets_metadata()[sheet];
        (sheet.typ == SheetType::WorkSheet).then(|| sheet.name.clone())
    }

    /// A program that writes a formula without calculating it leaves its value out. Or it writes 0 for all
    /// of them, and asks whoever opens the workbook to calculate.
    fn check_formulas(&mut self, name: &str) -> Result<(), Fault> {
        let mut cells = self.book.worksheet_cells_reader(name).map_err(damaged)?;
        let (mut first, mut all_are_zero) = (None, true);
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
            let fault = || uncalculated(cell.pos.0.into(), cell.pos.1.into());
            match &cell.value {
                _ if cell.formula.is_none() => continue,
                DataRef::Empty => return Err(fault()),
                DataRef::Float(number) => all_are_zero &= *number == 0.0,
                DataRef::DateTime(serial) => all_are_zero &= serial.as_f64() == 0.0,
                _ => all_are_zero = false,
            }
            first.get_or_insert_with(fault);
        }
        first.filter(|_| all_are_zero && self.asks_for_calculation).map_or(Ok(()), Err)
    }
}

impl Book for Xlsx {
    fn tabs(&mut self) -> Result<Vec<Tab>, Fault> {
        Ok(tabs(self.book.sheets_metadata().to_vec(), self))
    }

    fn prepare(&mut self, sheet: usize) -> Result<(), Fault> {
        let Some(name) = self.name(sheet) else { return Ok(()) };
        if self.may_have_merges {
            self.merges = Merges::new(self.book.merge_cells_by_sheet_name(&name).map_err(damaged)?);
        }
        if self.may_have_formulas { self.check_formulas(&name) } else { Ok(()) }
    }

    fn cells(&mut self, sheet: usize, visit: Visit) -> Result<(), Stop> {
        let Some(name) = self.name(sheet) else { return Ok(()) };
        let is_1904 = self.book.has_1904_epoch();
        let mut cells = self.book.worksheet_cells_reader(&name).map_err(damaged)?;
        let mut styles = HashMap::new();
        while let Some((cell, id)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let style = styles.entry(id).or_insert_with(|| {
                let format = cells.styles().get(id).and_then(|style| style.number_format.as_ref());
                format.map(|format| Style::new(&format.format_code)).unwrap_or_default()
            });
            let value = cell.get_value();
            self.merges.visit(cell.get_position(), value, &style.text(value, is_1904), visit)?;
        }
        Ok(())
    }
}

/// For either of Excel's formats. A sheet that cannot be read may hold data.
pub fn tabs(sheets: Vec<calamine::Sheet>, book: &mut dyn Book) -> Vec<Tab> {
    let tab = |(index, sheet): (usize, calamine::Sheet)| Tab {
        name: sheet.name,
        is_hidden: sheet.visible != SheetVisible::Visible,
        has_data: book.cells(index, &mut stop_at_data).is_err(),
    };
    sheets.into_iter().enumerate().map(tab).collect()
}

/// The last row of each merged cell, by its first row and column.
#[derive(Default)]
pub struct Merges(HashMap<(u32, u32), u32>);

impl Merges {
    pub fn new(areas: Vec<Dimensions>) -> Self {
        let tall = areas.into_iter().filter(|area| area.end.0 > area.start.0);
        Self(tall.map(|area| (area.start, area.end.0)).collect())
    }

    pub fn visit(
        &self,
        (row, column): (u32, u32),
        value: &DataRef,
        text: &str,
        visit: Visit,
    ) -> Result<(), Stop> {
        if text.is_empty() {
            return Ok(());
        }
        let last_row = self.0.get(&(row, column)).copied().unwrap_or(row).into();
        visit(Cell {
            row: row.into(),
            column: column.into(),
            text,
            last_row,
            is_error: matches!(value, DataRef::Error(_)),
        })
    }
}
