//! JSON Lines. Values stay as their source text, so `1.10` and 64-bit ids keep every digit.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::columns::{listed, same_name};
use super::lines::Lines;
use super::{Fault, Layout, Row};

const DEEPEST: usize = 128;
const ONE_A_LINE: &str = "JSON Lines has one whole value on each line; `jq -c '.[]'` makes that of an array.";

pub struct JsonLines {
    required: Vec<String>,
}

impl JsonLines {
    /// By the file's extension, or by a first line that is an object.
    pub fn recognise(lines: &mut Lines, extension: &str, layout: &Layout) -> Result<Option<Self>, Fault> {
        let first = next_filled(lines)?.unwrap_or_default();
        let has_table_options = layout.header == Some(true) || layout.separator.is_some();
        let is_json = matches!(extension, "jsonl" | "ndjson" | "json")
            || (!has_table_options
                && first.starts_with('{')
                && serde_json::from_str::<IgnoredAny>(&first).is_ok());
        if is_json && has_table_options {
            return Err(Fault::new("JSON Lines has no `header` or `separator`. Remove the option."));
        }
        if is_json && first.starts_with('[') && next_filled(lines)?.is_none() {
            return Err(Fault::new(format!("It is a single JSON array. {ONE_A_LINE}")));
        }
        lines.restart_after(0)?;
        Ok(is_json.then(|| Self { required: layout.required.clone() }))
    }

    pub fn next_row(&self, lines: &mut Lines) -> Result<Option<Row>, Fault> {
        let Some(line) = next_filled(lines)? else { return Ok(None) };
        self.check(&line).map_err(|message| Fault::at(lines.number(), message))?;
        Ok(Some(Row::of_json(line)))
    }

    fn check(&self, line: &str) -> Result<(), String> {
        if is_too_deep(line) {
            return Err(format!("The value is nested deeper than the limit of {DEEPEST} levels."));
        }
        serde_json::from_str::<IgnoredAny>(line).map_err(|error| {
            let reason = error.to_string().replace(" at line 1 column", " at column");
            format!("The line is not JSON ({reason}). {ONE_A_LINE}")
        })?;
        if self.required.is_empty() {
            return Ok(());
        }
        let members = members(line);
        let Some(missing) = self.required.iter().find(|path| find_among(&members, path).is_none()) else {
            return Ok(());
        };
        let keys = || members.iter().map(|(key, _)| key.as_ref());
        let problem = if keys().any(|key| same_name(key, missing)) { "more than one" } else { "no" };
        let found = if members.is_empty() { "none".to_owned() } else { listed(keys()) };
        Err(format!("The row has {problem} \"{missing}\", which the task names. Its keys: {found}."))
    }
}

fn next_filled(lines: &mut Lines) -> Result<Option<String>, Fault> {
    while let Some((_, line)) = lines.next()? {
        if !line.trim().is_empty() {
            return Ok(Some(line.trim().to_owned()));
        }
    }
    Ok(None)
}

/// serde_json sets no limit on values that it only skips.
fn is_too_deep(json: &str) -> bool {
    if memchr::memchr2_iter(b'[', b'{', json.as_bytes()).nth(DEEPEST).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut bytes) = (0usize, false, json.bytes());
    while let Some(byte) = bytes.next().filter(|_| depth <= DEEPEST) {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > DEEPEST
}

/// A string's content, or any other value as written.
pub fn text(json: &str) -> Cow<'_, str> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(content) if !content.contains('\\') => content.into(),
        Some(_) => serde_json::from_str(json).map_or(json.into(), |Text(text)| text),
        None => json.into(),
    }
}

/// The JSON text of the value at `path`.
pub fn find<'a>(json: &'a str, path: &str) -> Option<&'a str> {
    find_among(&members(json), path)
}

type Member<'a> = (Cow<'a, str>, &'a str);

fn find_among<'a>(members: &[Member<'a>], path: &str) -> Option<&'a str> {
    // A key may hold dots itself.
    member(members, path).or_else(|| {
        path.match_indices('.').find_map(|(dot, _)| find(member(members, &path[..dot])?, &path[dot + 1..]))
    })
}

/// The exact key (the last, as in `JSON.parse`), or else the only one in another case.
fn member<'a>(members: &[Member<'a>], name: &str) -> Option<&'a str> {
    let mut similar = members.iter().filter(|(key, _)| same_name(key, name));
    let exact = members.iter().rfind(|(key, _)| key == name);
    exact.or_else(|| similar.next().filter(|_| similar.next().is_none())).map(|(_, value)| *value)
}

/// An object's values under their keys, or an array's under their indexes.
fn members(json: &str) -> Vec<Member<'_>> {
    match json.bytes().next() {
        Some(b'{') => serde_json::Deserializer::from_str(json).deserialize_map(Members).unwrap_or_default(),
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
            items
                .into_iter()
                .enumerate()
                .map(|(index, item)| (index.to_string().into(), item.get()))
                .collect()
        }
        _ => Vec::new(),
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<Member<'de>>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(8);
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            members.push((text(key.get()), value.get()));
        }
        Ok(members)
    }
}

/// A string in which a lone surrogate becomes U+FFFD. serde_json allows one only in bytes.
struct Text(Cow<'static, str>);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Text("".into()))
    }
}

impl Visitor<'_> for Text {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(mut self, bytes: &[u8]) -> Result<Self, E> {
        for chunk in bytes.utf8_chunks() {
            self.0.to_mut().push_str(chunk.valid());
            // Each of a surrogate's three bytes is a chunk of its own.
            if chunk.invalid() == [0xED] {
                self.0.to_mut().push(char::REPLACEMENT_CHARACTER);
            }
        }
        Ok(self)
    }
}
