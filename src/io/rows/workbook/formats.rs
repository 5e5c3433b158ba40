//! The text of a cell of Excel's, which stores a value and a number format.

use std::borrow::Cow;

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType};
use ssfmt::ast::{DatePart, FormatPart};
use ssfmt::{FormatOptions, NumberFormat};

pub const DAY_MS: i64 = 86_400_000;
/// The calendar repeats after 400 years, which have this many days.
const ERA_DAYS: i64 = 146_097;
/// From the year 0 to the year 9999, in either date system.
const DAYS: std::ops::Range<f64> = -693_959.0..2_958_466.0;

#[derive(Default)]
pub struct Style {
    /// `None` for a number that is shown in full.
    number: Option<NumberFormat>,
    /// Shown in thousands or millions.
    is_scaled: bool,
    has_date: bool,
    has_time: bool,
    has_milliseconds: bool,
}

impl Style {
    pub fn new(code: &str) -> Self {
        let Ok(format) = NumberFormat::parse(code) else { return Self::default() };
        let mut style = Self::default();
        let parts = || format.sections().iter().flat_map(|section| &section.parts);
        for part in parts() {
            use DatePart::{Hour, Hour2, Minute, Minute2, Second, Second2, SubSecond};
            match part {
                FormatPart::DatePart(SubSecond(_)) => style.has_milliseconds = true,
                FormatPart::DatePart(Hour | Hour2 | Minute | Minute2 | Second | Second2) => {
                    style.has_time = true
                }
                FormatPart::DatePart(_) => style.has_date = true,
                _ => {}
            }
        }
        let next_parts = parts().skip(1).map(Some).chain([None]);
        style.is_scaled = parts().zip(next_parts).any(|(part, next)| {
            *part == FormatPart::ThousandsSeparator && !matches!(next, Some(FormatPart::Digit(_)))
        });
        // An exponent would hide the last digits of an id.
        let is_in_full = parts().any(|part| matches!(part, FormatPart::Scientific { .. }))
            || parts().all(|part| {
                matches!(
                    part,
                    FormatPart::GeneralNumber | FormatPart::TextPlaceholder | FormatPart::Locale(_)
                )
            });
        style.number = (!is_in_full && !format.is_date_format()).then_some(format);
        style
    }

    pub fn text<'a>(&self, value: &'a DataRef, is_1904: bool) -> Cow<'a, str> {
        match value {
            DataRef::Empty => "".into(),
            DataRef::SharedString(text) => (*text).into(),
            DataRef::DateTimeIso(text) if self.has_date && !self.has_time => {
                text.split('T').next().unwrap_or(text).into()
            }
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.into(),
            DataRef::Bool(value) => boolean(*value).into(),
            DataRef::Error(error) => error.to_string().into(),
            DataRef::Int(number) => self.number(*number as f64).into(),
            DataRef::Float(number) => self.number(*number).into(),
            DataRef::DateTime(serial) => self.moment(serial, is_1904).into(),
        }
    }

    fn number(&self, number: f64) -> String {
        let Some(format) = &self.number else { return in_full(number) };
        // ssfmt rounds the binary number, which for 1.005 is just under the half, and it truncates a whole
        // number that is shown in thousands. A nudge has both rounded as a spreadsheet does.
        let needs_nudge = number.fract() != 0.0 || self.is_scaled;
        let nudged = if needs_nudge { without_noise(number) * (1.0 + 2.0 * f64::EPSILON) } else { number };
        let mut shown = format.format(nudged, &FormatOptions::default());
        if number < 0.0 && shown.starts_with('-') && !shown.contains(|digit| matches!(digit, '1'..='9')) {
            shown.remove(0);
        }
        // The spaces only align a column, and a format that shows nothing hides a value that is there.
        if shown.trim().is_empty() { in_full(number) } else { with_sign(shown.trim(), number) }
    }

    fn moment(&self, serial: &ExcelDateTime, is_1904: bool) -> String {
        let days = serial.as_f64();
        if !DAYS.contains(&days) {
            return in_full(days);
        }
        let milliseconds = (days * DAY_MS as f64).round() as i64;
        let (day, time) = (milliseconds.div_euclid(DAY_MS), milliseconds.rem_euclid(DAY_MS));
        // The value decides where the format is unknown, as those built into East Asian editions are.
        let (has_date, has_time) = if self.has_date || self.has_time {
            (self.has_date, self.has_time)
        } else {
            (day != 0, time != 0)
        };
        if serial.is_duration() || (!has_date && day < 0) {
            clock(milliseconds, self.has_milliseconds)
        } else if !has_date {
            time_of_day(time, self.has_milliseconds)
        } else if has_time {
            format!("{}T{}", date(day, is_1904), time_of_day(time, self.has_milliseconds))
        } else {
            date(day, is_1904)
        }
    }
}

/// A format may show a negative number only by its colour, which text does not have.
pub fn with_sign(shown: &str, number: f64) -> String {
    let lacks_sign = number < 0.0
        && shown.contains(|digit| matches!(digit, '1'..='9'))
        && !shown.contains(['-', '−', '(']);
    [if lacks_sign { "-" } else { "" }, shown].concat()
}

fn date(day: i64, is_1904: bool) -> String {
    // calamine has no days before the epoch, which LibreOffice writes.
    let eras = if day < 0 { 5 } else { 0 };
    let serial = ExcelDateTime::new((day + eras * ERA_DAYS) as f64, ExcelDateTimeType::DateTime, is_1904);
    let (year, month, day, ..) = serial.to_ymd_hms_milli();
    format!("{:04}-{month:02}-{day:02}", i64::from(year) - eras * 400)
}

/// Its last half second is not rounded into the next day.
pub fn time_of_day(milliseconds: i64, has_milliseconds: bool) -> String {
    clock(if has_milliseconds { milliseconds } else { milliseconds.min(DAY_MS - 1000) }, has_milliseconds)
}

/// Also for a duration, such as `36:00:00`.
pub fn clock(milliseconds: i64, has_milliseconds: bool) -> String {
    let (sign, length) = (if milliseconds < 0 { "-" } else { "" }, milliseconds.unsigned_abs());
    let length = if has_milliseconds { length } else { length + 500 };
    let (seconds, fraction) = (length / 1000, length % 1000);
    let fraction = if has_milliseconds { format!(".{fraction:03}") } else { String::new() };
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

pub fn boolean(value: bool) -> &'static str {
    if value { "TRUE" } else { "FALSE" }
}

/// With an exponent only where it would have more than 20 digits or so.
pub fn in_full(number: f64) -> String {
    let number = without_noise(number);
    if number == 0.0 {
        "0".into()
    } else if (1e-9..1e21).contains(&number.abs()) {
        number.to_string()
    } else {
        format!("{number:E}").replace('E', "E+").replace("+-", "-")
    }
}

/// Spreadsheets show 15 digits, so `0.1 + 0.2` is `0.3`. A whole number may be an id, and keeps them all.
fn without_noise(number: f64) -> f64 {
    if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_typed_number_reads_as_it_was_typed(text in "-?[1-9][0-9]{0,7}(\\.[0-9]{0,6}[1-9])?") {
            prop_assert_eq!(in_full(text.parse().unwrap()), text);
        }

        #[test]
        fn any_format_gives_a_number_some_text(code in "[0#?,.%/ ;@_*\\\\\"\\[\\]$<1E+dmyhs€-]{0,12}", number: f64) {
            prop_assert!(!Style::new(&code).number(number).is_empty());
        }
    }

    #[test]
    fn the_two_date_systems_are_1462_days_apart() {
        for day in [-300_000, -1, 1523, 46_082] {
            assert_eq!(date(day, false), date(day - 1462, true));
        }
        assert_eq!([date(-1, false), date(46_082, false)], ["1899-12-29", "2026-03-01"]);
    }
}
