//! Judges from the first bytes of a file whether it is text, and in which encoding.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{Fault, mac_roman};
use crate::core::error::excerpt;

pub struct Choice {
    pub encoding: &'static Encoding,
    pub guessed: bool,
    /// Why the guess cannot be relied on.
    pub doubt: Option<String>,
}

pub fn choose(head: &[u8], label: Option<&str>) -> Result<Choice, Fault> {
    let stated = label.map(from_label).transpose()?;
    let known = Encoding::for_bom(head).map(|(encoding, _)| encoding).or(stated).or(match head {
        [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    });
    refuse_binary(head, known.unwrap_or(UTF_8))?;
    if let Some(encoding) = known.or_else(|| is_mostly_utf8(head).then_some(UTF_8)) {
        return Ok(Choice { encoding, guessed: false, doubt: None });
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(head, false);
    let (encoding, doubt) = mac_roman::judge(head, detector.guess(None, Utf8Detection::Deny));
    Ok(Choice { encoding, guessed: true, doubt })
}

fn from_label(label: &str) -> Result<&'static Encoding, Fault> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Fault::new(format!(
            "The `encoding` \"{}\" is unknown. Use a label such as 'utf-8', 'windows-1252' or 'shift_jis'.",
            excerpt(label)
        ))
    })
}

/// A damaged byte in UTF-8 must be reported: another encoding would accept it and garble the rest.
fn is_mostly_utf8(head: &[u8]) -> bool {
    if str::from_utf8(head).is_ok() {
        return true;
    }
    let (mut sound, mut damaged) = (0, 0);
    for chunk in head.utf8_chunks() {
        sound += chunk.valid().chars().filter(|letter| !letter.is_ascii()).count();
        damaged += usize::from(!chunk.invalid().is_empty());
    }
    sound >= damaged
}

/// A PDF may be all text, and have other lines before its header. Text that only mentions `%PDF` is not one.
fn is_pdf(text: &str) -> bool {
    let has_header = || text.split(['\n', '\r']).any(|line| line.starts_with("%PDF-"));
    text.trim_start().starts_with("%PDF-") || has_header() && text.contains(" 0 obj")
}

fn refuse_binary(head: &[u8], encoding: &'static Encoding) -> Result<(), Fault> {
    // Text may hold a stray NUL or colour codes. Compressed data is one tenth control bytes.
    let (text, ..) = encoding.decode(&head[..head.len().min(4096)]);
    let controls = text.bytes().filter(|byte| matches!(byte, 0..=8 | 14..=26)).count();
    // A signature alone proves little: "BMW" starts like a bitmap.
    let kind = infer::get(head).filter(|kind| controls > 1 || kind.extension() == "pdf" && is_pdf(&text));
    let what = match kind {
        Some(kind) if kind.matcher_type() != infer::MatcherType::Text => {
            format!("a .{} file", kind.extension())
        }
        _ if controls > 2 + text.len() / 25 => "binary data".to_owned(),
        _ => return Ok(()),
    };
    Err(Fault::new(format!("It is {what}, not text. Save or export the rows as \"CSV UTF-8\".")))
}
