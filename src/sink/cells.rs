//! Text as a CSV cell that no spreadsheet runs.

use std::borrow::Cow;

/// The full-width signs start a formula in East Asian editions of Excel.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Puts an apostrophe before text that would open as a formula.
pub fn defuse(text: &str) -> Cow<'_, str> {
    let start = text.trim_start_matches(|sign: char| sign.is_whitespace() || sign.is_control());
    if start.starts_with(FORMULA_SIGNS) && !is_number(start) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Rust also parses `-inf` and `-nan`, which a spreadsheet takes for formulas.
fn is_number(text: &str) -> bool {
    text.ends_with(|last: char| last.is_ascii_digit()) && text.parse::<f64>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text() {
        for text in ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " \r\n=1", "＝1", "-inf", "-", "-1e"] {
            assert_eq!(defuse(text), format!("'{text}"));
        }
    }

    #[test]
    fn numbers_and_other_text_stay() {
        for text in ["-5", "+5", "-0.25", "-.5", "-1e-7", "007", "a=b", "", " "] {
            assert_eq!(defuse(text), text);
        }
    }
}
