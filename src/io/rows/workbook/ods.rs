//! OpenDocument spreadsheets, streamed from their XML.
//!
//! Each cell is stored with the text that it shows. calamine drops that text, so `00501` would be `501` and
//! `15%` would be `0.15`. It also holds all sheets in memory, with each repeated cell written out.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::BufReader;

use quick_xml::XmlVersion;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use zip::read::ZipFile;

use super::archive::Archive;
use super::formats::{DAY_MS, boolean, clock, in_full, time_of_day, with_sign};
use super::{Book, Cell, Stop, Tab, Visit, damaged, stop_at_data, too_large, uncalculated};
use crate::io::rows::Fault;
use crate::io::rows::blocks::Bytes;
use crate::io::rows::lines::LARGEST_ROW;
use crate::io::rows::records::MOST_COLUMNS;

pub const MIME_TYPE: &str = "application/vnd.oasis.opendocument.spreadsheet";
/// As many as LibreOffice's largest sheets have.
const MOST_ROWS: u64 = 1 << 24;

pub struct Ods(pub Archive);

impl Book for Ods {
    fn tabs(&mut self) -> Result<Vec<Tab>, Fault> {
        let (mut content, mut tabs) = (Content::open(&mut self.0)?, Vec::new());
        while let Some((name, is_hidden)) = content.next_sheet()? {
            tabs.push(Tab { name, is_hidden, has_data: content.cells(&mut stop_at_data).is_err() });
        }
        Ok(tabs)
    }

    fn prepare(&mut self, _sheet: usize) -> Result<(), Fault> {
        Ok(())
    }

    fn cells(&mut self, sheet: usize, visit: Visit) -> Result<(), Stop> {
        let mut content = Content::open(&mut self.0)?;
        for _ in 0..=sheet {
            content.next_sheet()?;
        }
        content.cells(visit)
    }
}

struct Content<'a> {
    xml: quick_xml::Reader<BufReader<ZipFile<'a, Bytes>>>,
    hiding_styles: HashSet<String>,
}

/// Equal cells side by side.
struct Run {
    columns: std::ops::Range<u64>,
    text: String,
    rows_spanned: u64,
    is_error: bool,
}

impl<'a> Content<'a> {
    fn open(archive: &'a mut Archive) -> Result<Self, Fault> {
        let part = archive.by_name("content.xml").map_err(damaged)?;
        let mut xml = quick_xml::Reader::from_reader(BufReader::new(part));
        xml.config_mut().expand_empty_elements = true;
        Ok(Self { xml, hiding_styles: HashSet::new() })
    }

    fn next<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<Event<'b>, Fault> {
        buffer.clear();
        match self.xml.read_event_into(buffer).map_err(damaged)? {
            Event::Eof => Err(damaged("its content ends early")),
            event => Ok(event),
        }
    }

    /// Goes to the start of the next sheet, and gives its name and whether it is hidden.
    fn next_sheet(&mut self) -> Result<Option<(String, bool)>, Fault> {
        let (mut buffer, mut style) = (Vec::new(), None);
        loop {
            let tag = match self.next(&mut buffer)? {
                Event::Start(tag) => tag,
                Event::End(tag) if tag.name().as_ref() == "office:spreadsheet" => return Ok(None),
                _ => continue,
            };
            match tag.name().as_ref() {
                "style:style" => style = attribute(&tag, "style:name")?.map(Cow::into_owned),
                "style:table-properties" if attribute(&tag, "table:display")?.as_deref() == Some("false") => {
                    self.hiding_styles.extend(style.take());
                }
                "table:table" => {
                    let is_hidden = attribute(&tag, "table:style-name")?
                        .is_some_and(|style| self.hiding_styles.contains(&*style));
                    return Ok(Some((
                        attribute(&tag, "table:name")?.unwrap_or_default().into_owned(),
                        is_hidden,
                    )));
                }
                // It holds copies of other files' cells.
                "table:dde-links" => return Ok(None),
                _ => {}
            }
        }
    }

    fn cells(&mut self, visit: Visit) -> Result<(), Stop> {
        let (mut buffer, mut inner, mut runs) = (Vec::new(), Vec::new(), Vec::<Run>::new());
        let (mut rows, mut column, mut bytes) = (0..0, 0, 0);
        loop {
            match self.next(&mut buffer)? {
                Event::Start(tag) if tag.name().as_ref() == "table:table-row" => {
                    rows = rows.end..rows.end + count(attribute(&tag, "table:number-rows-repeated")?)?;
                    (column, bytes) = (0, 0);
                }
                Event::Start(tag)
                    if matches!(tag.name().as_ref(), "table:table-cell" | "table:covered-table-cell") =>
                {
                    let run = self.read_cell(&tag, rows.start, column, &mut inner)?;
                    (column, bytes) = (run.columns.end, bytes + run.text.len());
                    if bytes > LARGEST_ROW {
                        return Err(too_large(rows.start).into());
                    }
                    // One cell past the last column is enough to have the sheet refused.
                    let is_wanted = runs.last().is_none_or(|last| last.columns.end <= MOST_COLUMNS as u64);
                    runs.extend((is_wanted && !run.text.is_empty()).then_some(run));
                }
                Event::End(tag) if tag.name().as_ref() == "table:table-row" && !runs.is_empty() => {
                    if rows.end > MOST_ROWS {
                        return Err(Fault::new(format!(
                            "The sheet has more than the limit of {MOST_ROWS} rows."
                        ))
                        .into());
                    }
                    for row in rows.clone() {
                        for Run { columns, text, rows_spanned, is_error } in &runs {
                            let (last_row, is_error) = (row + rows_spanned - 1, *is_error);
                            columns.clone().try_for_each(|column| {
                                visit(Cell { row, column, text, last_row, is_error })
                            })?;
                        }
                    }
                    runs.clear();
                }
                Event::End(tag) if tag.name().as_ref() == "table:table" => return Ok(()),
                _ => {}
            }
        }
    }

    fn read_cell(
        &mut self,
        tag: &BytesStart,
        row: u64,
        column: u64,
        buffer: &mut Vec<u8>,
    ) -> Result<Run, Fault> {
        let shown = self.read_text(row, buffer)?;
        let mut run =
            Run { columns: column..column + 1, text: String::new(), rows_spanned: 1, is_error: false };
        let (mut value, mut has_formula) = (None, false);
        for found in tag.attributes().with_checks(false) {
            let found = found.map_err(damaged)?;
            let text = || found.normalized_value(XmlVersion::Implicit1_0).map_err(damaged);
            match found.key.as_ref() {
                "table:number-columns-repeated" => run.columns.end = column + count(Some(text()?))?,
                "table:number-rows-spanned" => run.rows_spanned = count(Some(text()?))?,
                "table:formula" => has_formula = true,
                "office:value-type" | "calcext:value-type" => run.is_error |= text()? == "error",
                "office:value"
                | "office:date-value"
                | "office:time-value"
                | "office:boolean-value"
                | "office:string-value" => value = Some((found.key, text()?)),
                _ => {}
            }
        }
        if has_formula && value.is_none() && shown.is_none() {
            return Err(uncalculated(row, column));
        }
        let shown = shown.unwrap_or_default();
        let value = value.filter(|_| !run.is_error);
        run.text = value.and_then(|(key, value)| from_value(key.as_ref(), &value, &shown)).unwrap_or(shown);
        Ok(run)
    }

    /// Reads to the end of a cell, and gives its own paragraphs: not those of a comment or a drawing.
    fn read_text(&mut self, row: u64, buffer: &mut Vec<u8>) -> Result<Option<String>, Fault> {
        let (mut text, mut paragraphs) = (String::new(), 0);
        // Below the cell, and below the outermost element that is passed over.
        let (mut depth, mut skipped) = (0, 0);
        loop {
            match self.next(buffer)? {
                Event::End(_) if skipped > 0 => skipped -= 1,
                Event::End(_) if depth > 0 => depth -= 1,
                Event::End(_) => return Ok((paragraphs > 0).then_some(text)),
                Event::Start(tag) => {
                    let name = tag.name();
                    let name: &str = name.as_ref();
                    if skipped > 0 || !name.starts_with("text:") || name == "text:ruby-text" {
                        skipped += 1;
                        continue;
                    }
                    depth += 1;
                    match name {
                        "text:p" | "text:h" => {
                            text.extend((paragraphs > 0).then_some('\n'));
                            paragraphs += 1;
                        }
                        "text:line-break" => text.push('\n'),
                        "text:tab" => text.push('\t'),
                        "text:s" => {
                            let spaces = count(attribute(&tag, "text:c")?)?.min(LARGEST_ROW as u64 + 1);
                            text.push_str(&" ".repeat(spaces as usize));
                        }
                        _ => {}
                    }
                }
                _ if skipped > 0 || depth == 0 => {}
                Event::Text(part) => text.push_str(&part.xml10_content()),
                Event::CData(part) => text.push_str(&part.xml10_content()),
                Event::GeneralRef(name) => {
                    text.push_str(&unescape(&format!("&{};", &*name)).map_err(damaged)?)
                }
                _ => {}
            }
            if text.len() > LARGEST_ROW {
                return Err(too_large(row));
            }
        }
    }
}

/// The text of a cell that is not read as it is `shown`. `key` is the attribute that holds its `value`.
fn from_value(key: &str, value: &str, shown: &str) -> Option<String> {
    // The signs stand for a value that does not fit its column or its format.
    let is_blank = shown.trim().trim_matches('#').is_empty() || shown == "#FMT";
    let has_milliseconds = shown
        .rsplit_once(':')
        .is_some_and(|(_, end)| matches!(end.as_bytes(), [_, _, b'.' | b',', b'0'..=b'9', ..]));
    let rounded = |seconds: f64| (seconds * 1000.0).round() as i64;
    match key {
        "office:boolean-value" => Some(boolean(value.eq_ignore_ascii_case("true") || value == "1").into()),
        "office:value" => {
            let is_exponent =
                |signs: &[u8]| matches!(signs, [b'0'..=b'9', b'E' | b'e', b'+' | b'-' | b'0'..=b'9']);
            let is_in_full = is_blank || shown.as_bytes().windows(3).any(is_exponent);
            let number = value.parse().ok()?;
            Some(if is_in_full { in_full(number) } else { with_sign(shown.trim(), number) })
        }
        "office:date-value" if is_blank => Some(value.into()),
        "office:date-value" => {
            let (date, time) = value.split_once('T').unwrap_or((value, "00:00:00"));
            // A date alone has three numbers at most. Some countries write a time with dots.
            let numbers = shown.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty());
            if !shown.contains(':') && numbers.count() <= 3 {
                return Some(date.into());
            }
            let seconds =
                time.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?));
            let time = seconds.map(|seconds| time_of_day(rounded(seconds), has_milliseconds));
            Some(time.map_or(value.into(), |time| format!("{date}T{time}")))
        }
        "office:time-value" => {
            let milliseconds = rounded(seconds_in(value)?);
            // A time of day shows no whole days, and a duration does.
            let hours = shown.split_once(':').and_then(|(hours, _)| hours.trim().parse::<u8>().ok());
            let is_of_day = hours.is_some_and(|hours| hours < 24) && milliseconds > 0;
            Some(match is_of_day {
                true => time_of_day(milliseconds % DAY_MS, has_milliseconds),
                false => clock(milliseconds, has_milliseconds),
            })
        }
        _ => shown.is_empty().then(|| value.into()),
    }
}

/// Of a duration such as `PT36H05M00S`.
fn seconds_in(duration: &str) -> Option<f64> {
    let (sign, rest) = duration.strip_prefix('-').map_or((1.0, duration), |rest| (-1.0, rest));
    let (mut rest, mut seconds) = (rest.strip_prefix('P')?, 0.0);
    for (letter, length) in [('D', 86_400.0), ('H', 3600.0), ('M', 60.0), ('S', 1.0)] {
        if let Some((number, after)) = rest.split_once(letter) {
            seconds += length * number.trim_start_matches('T').parse::<f64>().ok()?;
            rest = after;
        }
    }
    rest.is_empty().then_some(sign * seconds)
}

fn attribute<'t>(tag: &'t BytesStart, name: &str) -> Result<Option<Cow<'t, str>>, Fault> {
    let found = tag.try_get_attribute(name).map_err(damaged)?;
    found.map(|found| found.normalized_value(XmlVersion::Implicit1_0).map_err(damaged)).transpose()
}

/// How often something is repeated.
fn count(text: Option<Cow<str>>) -> Result<u64, Fault> {
    text.map_or(Ok(1), |text| text.parse::<u32>().map(|count| count.max(1).into()).map_err(damaged))
}
