//! Streams a file as decoded lines, whatever its line ends.

use encoding_rs::{Decoder, DecoderResult};

use super::Fault;
use super::blocks::Source;
use super::encoding::{self, Choice};

pub const LARGEST_ROW: usize = 16 << 20;
/// How much of a file decides its encoding.
const HEAD: usize = 1 << 20;

pub struct Lines {
    file: Box<dyn Source>,
    choice: Choice,
    decoder: Decoder,
    bytes: Vec<u8>,
    text: String,
    /// Where the next line starts in `text`.
    start: usize,
    number: u64,
    rest: Rest,
}

/// What follows the text decoded so far.
#[derive(PartialEq)]
enum Rest {
    More,
    Nothing,
    Undecodable,
}

impl Lines {
    pub fn open(mut file: Box<dyn Source>, label: Option<&str>) -> Result<Self, Fault> {
        let mut head = Vec::new();
        file.rewind()?;
        while head.len() < HEAD && file.read(&mut head)? {}
        file.rewind()?;
        if head.len() == HEAD {
            // A letter cut in two would count as damage.
            head.truncate(head.iter().rposition(u8::is_ascii).unwrap_or(head.len()));
        }
        let choice = encoding::choose(&head, label)?;
        if let Some(doubt) = &choice.doubt {
            let name = choice.encoding.name().to_lowercase();
            return Err(Fault::new(format!(
                "{doubt} Save it as UTF-8, or set `encoding` to its own, such as '{name}' or 'macintosh'."
            )));
        }
        let decoder = choice.encoding.new_decoder();
        Ok(Self {
            file,
            choice,
            decoder,
            bytes: vec![],
            text: String::new(),
            start: 0,
            number: 0,
            rest: Rest::More,
        })
    }

    pub fn notice(&self) -> Option<String> {
        let name = self.choice.guessed.then(|| self.choice.encoding.name())?;
        Some(format!("It is not UTF-8 and was read as {name}; set `encoding` if letters look wrong."))
    }

    /// The number of the line last read, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Goes back so that the next line is the one after line `number`.
    pub fn restart_after(&mut self, number: u64) -> Result<(), Fault> {
        self.file.rewind()?;
        self.decoder = self.choice.encoding.new_decoder();
        self.text.clear();
        (self.start, self.number, self.rest) = (0, 0, Rest::More);
        while self.number < number && self.next()?.is_some() {}
        Ok(())
    }

    /// The next line with its number, and without its line end.
    pub fn next(&mut self) -> Result<Option<(u64, &str)>, Fault> {
        let mut length = 0;
        let ending = loop {
            let unread = &self.text.as_bytes()[self.start..];
            length = memchr::memchr2(b'\n', b'\r', &unread[length..]).map_or(unread.len(), |at| length + at);
            if length > LARGEST_ROW {
                let message = format!("The line is longer than the limit of {} MiB.", LARGEST_ROW >> 20);
                return Err(Fault::at(self.number + 1, message));
            }
            match (&unread[length..], &self.rest) {
                ([] | [b'\r'], Rest::More) => self.refill()?,
                ([b'\r', b'\n', ..], _) => break 2,
                ([_, ..], _) => break 1,
                ([], Rest::Undecodable) => return Err(self.undecodable(Some(self.number + 1))),
                ([], Rest::Nothing) if length == 0 => return Ok(None),
                ([], Rest::Nothing) => break 0,
            }
        };
        let line = &self.text[self.start..self.start + length];
        self.start += length + ending;
        self.number += 1;
        // Old Windows tools, `copy a+b` among them, end a file with Ctrl-Z.
        let line = if ending == 0 { line.strip_suffix('\x1a').unwrap_or(line) } else { line };
        // Files that were joined keep their byte-order marks.
        Ok(Some((self.number, line.strip_prefix('\u{feff}').unwrap_or(line))))
    }

    /// Some of the text that comes next, for a format whose lines do not matter. Empty at the end.
    pub fn unread(&mut self) -> Result<&str, Fault> {
        while self.start == self.text.len() && self.rest == Rest::More {
            self.refill()?;
        }
        if self.start == self.text.len() && self.rest == Rest::Undecodable {
            return Err(self.undecodable(None));
        }
        Ok(&self.text[self.start..])
    }

    /// Passes over the first `length` bytes of [`Self::unread`].
    pub fn consume(&mut self, length: usize) {
        self.start += length;
    }

    fn refill(&mut self) -> Result<(), Fault> {
        self.text.drain(..self.start);
        self.start = 0;
        self.bytes.clear();
        let last = !self.file.read(&mut self.bytes)?;
        let room = self.decoder.max_utf8_buffer_length_without_replacement(self.bytes.len());
        self.text.reserve(room.unwrap_or_default());
        self.rest =
            match self.decoder.decode_to_string_without_replacement(&self.bytes, &mut self.text, last).0 {
                DecoderResult::InputEmpty if last => Rest::Nothing,
                DecoderResult::InputEmpty => Rest::More,
                DecoderResult::Malformed(..) | DecoderResult::OutputFull => Rest::Undecodable,
            };
        Ok(())
    }

    fn undecodable(&self, line: Option<u64>) -> Fault {
        let name = self.choice.encoding.name();
        let advice = "Save the file as UTF-8, or set `encoding` to its own, such as 'windows-1252'.";
        let what = if line.is_some() { "The line" } else { "It" };
        Fault { line, message: format!("{what} holds bytes that are not {name}. {advice}") }
    }
}
