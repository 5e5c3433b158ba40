//! Recognises an event that is the previous one with other text, which most of a stream is.
//!
//! The event is the same byte for byte but in its slots, and each slot holds one plain JSON token or
//! white space. So parsing it would find the same fields, and only the text need be read.

use std::ops::Range;

use memchr::memmem;

/// Fields that change with every event of OpenAI's, and that no reader reads.
const UNREAD_FIELDS: [(&[u8], Slot); 2] =
    [(b"\"obfuscation\":\"", Slot::UnreadString), (b"\"sequence_number\":", Slot::UnreadNumber)];

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Text,
    UnreadString,
    UnreadNumber,
    /// Spaces before the last brace, with which a server may hide a token's length.
    Padding,
}

impl Slot {
    /// How many of `bytes` fill it. What must come next is the caller's to check.
    fn length(self, bytes: &[u8]) -> Option<usize> {
        let run = |fits: fn(u8) -> bool| bytes.iter().position(|byte| !fits(*byte));
        match self {
            Self::Text => run(|byte| byte >= b' ' && byte != b'"' && byte != b'\\'),
            Self::UnreadString => run(|byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\'),
            Self::UnreadNumber if bytes.starts_with(b"0") => Some(1),
            Self::UnreadNumber => run(|byte| byte.is_ascii_digit()).filter(|length| *length > 0),
            Self::Padding => run(|byte| byte == b' '),
        }
    }
}

#[derive(Default)]
pub struct Pattern {
    event: Vec<u8>,
    /// In order. Empty while there is no pattern.
    slots: Vec<(Range<usize>, Slot)>,
}

impl Pattern {
    pub fn forget(&mut self) {
        self.slots.clear();
    }

    /// `event` is a whole one as it was sent, `data` its JSON object, and `text` a slice of `data`.
    pub fn learn(&mut self, event: &[u8], data: &str, text: &str) {
        self.forget();
        let Some(start) = place_of_data(event, data) else { return };
        let Some(text_at) = text.as_bytes().first().and_then(|first| data.as_bytes().element_offset(first))
        else {
            return;
        };
        let mut add =
            |at: usize, length: usize, slot| self.slots.push((start + at..start + at + length, slot));
        add(text_at, text.len(), Slot::Text);
        let unpadded = data.strip_suffix('}').unwrap_or(data).trim_end_matches(' ').len();
        add(unpadded, data.len() - 1 - unpadded, Slot::Padding);
        for (key, slot) in UNREAD_FIELDS {
            let Some(at) = memmem::find(data.as_bytes(), key).map(|at| at + key.len()) else { continue };
            let value = &data.as_bytes()[at..];
            if let Some(length) = slot.length(value).filter(|length| b"\",}".contains(&value[*length])) {
                add(at, length, slot);
            }
        }
        self.slots.sort_unstable_by_key(|(place, _)| (place.start, place.end));
        self.event.clear();
        self.event.extend_from_slice(event);
    }

    /// If `bytes` start with such an event, its text and what follows the event.
    pub fn read<'a>(&self, mut bytes: &'a [u8]) -> Option<(&'a str, &'a [u8])> {
        let (mut text, mut from) = (None, 0);
        for (place, slot) in &self.slots {
            let rest = bytes.strip_prefix(&self.event[from..place.start])?;
            let (filling, rest) = rest.split_at(slot.length(rest)?);
            if *slot == Slot::Text {
                text = str::from_utf8(filling).ok();
            }
            (bytes, from) = (rest, place.end);
        }
        Some((text?, bytes.strip_prefix(&self.event[from..])?))
    }
}

/// Where `data` starts, if all of it is on the event's last line.
fn place_of_data(event: &[u8], data: &str) -> Option<usize> {
    let before = event.trim_ascii_end().strip_suffix(data.as_bytes())?;
    let earlier_lines = before.strip_suffix(b" ").unwrap_or(before).strip_suffix(b"data:")?;
    matches!(earlier_lines.last(), None | Some(b'\n' | b'\r')).then_some(before.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_that_quotes_the_data_is_not_taken_for_it() {
        assert_eq!(place_of_data(b": {}\ndata: {}\n\n", "{}"), Some(11));
        assert_eq!(place_of_data(b"data: {}\n: {}\n\n", "{}"), None);
        assert_eq!(place_of_data(b"data: {}\n: data: {}\n\n", "{}"), None);
    }
}
