//! JSON Lines. Values stay as their source text, so `1.10` and 64-bit ids keep every digit.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::columns::{Names, listed, same_name};
use super::json_array::JsonArray;
use super::lines::Lines;
use super::records::Cells;
use super::{Fault, Format, Layout, Row};
use crate::core::json::{Text, depths};

const DEEPEST: usize = 128;
const ONE_A_LINE: &str = "A JSON file must be one array, or have one whole value on each line. \
    If the rows are inside an object, take them out, as `jq .rows` does.";

/// `None` unless the file is JSON, by its extension or by a first line that is an object.
pub fn recognise(lines: &mut Lines, extension: &str, layout: &Layout) -> Result<Option<Kind>, Fault> {
    let has_table_options = layout.header == Some(true) || layout.separator.is_some();
    if matches!(extension, "jsonl" | "ndjson" | "json") {
        if has_table_options {
            return Err(Fault::new("JSON has no `header` or `separator`. Remove the option."));
        }
        return Ok(Some(if JsonArray::recognise(lines, extension)? { Kind::Array } else { Kind::Lines }));
    }
    let first = next_filled(lines)?.unwrap_or_default();
    lines.restart_after(0)?;
    let is_object = first.starts_with('{') && serde_json::from_str::<IgnoredAny>(&first).is_ok();
    Ok((is_object && !has_table_options).then_some(Kind::Lines))
}

pub enum Kind {
    Array,
    Lines,
}

pub struct JsonLines {
    pub lines: Lines,
    pub required: Vec<String>,
}

impl Format for JsonLines {
    fn next_row(&mut self) -> Result<Option<Row>, Fault> {
        let Some(line) = next_filled(&mut self.lines)? else { return Ok(None) };
        check_value(&line, |error| {
            format!(
                "The line is not JSON ({}). {ONE_A_LINE}",
                error.replace(" at line 1 column", " at column")
            )
        })
        .and_then(|()| check_keys(&line, &self.required))
        .map_err(|message| Fault::at(self.lines.number(), message))?;
        Ok(Some(Row::of_json(line)))
    }

    fn restart(&mut self) -> Result<(), Fault> {
        self.lines.restart_after(0)
    }

    fn notices(&self) -> Vec<String> {
        self.lines.notice().into_iter().collect()
    }
}

/// `explain` makes a message of the parser's.
pub fn check_value(json: &str, explain: impl Fn(String) -> String) -> Result<(), String> {
    if is_too_deep(json) {
        return Err(format!("The value is nested deeper than the limit of {DEEPEST} levels."));
    }
    serde_json::from_str::<IgnoredAny>(json).map(drop).map_err(|error| explain(error.to_string()))
}

pub fn check_keys(json: &str, required: &[String]) -> Result<(), String> {
    let members = Members::default();
    let Some(missing) = required.iter().find(|path| members.find(json, path).is_none()) else {
        return Ok(());
    };
    let keys = &members.of(json).keys;
    let problem = if keys.has(missing) { "more than one" } else { "no" };
    let found = if keys.cells.len() == 0 { "none".to_owned() } else { listed(keys.cells.iter()) };
    Err(format!("The row has {problem} \"{missing}\", which the task names. Its keys: {found}."))
}

pub fn next_filled(lines: &mut Lines) -> Result<Option<String>, Fault> {
    while let Some((_, line)) = lines.next()? {
        if !line.trim().is_empty() {
            return Ok(Some(line.trim().to_owned()));
        }
    }
    Ok(None)
}

/// serde_json sets no limit on values that it only skips.
fn is_too_deep(json: &str) -> bool {
    let has_enough_brackets = memchr::memchr2_iter(b'[', b'{', json.as_bytes()).nth(DEEPEST).is_some();
    has_enough_brackets && depths(json).any(|(_, depth)| depth > DEEPEST)
}

/// A string's content, or any other value as written.
pub fn text(json: &str) -> Cow<'_, str> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(content) if !content.contains('\\') => content.into(),
        Some(_) => serde_json::from_str(json).map_or(json.into(), |Text(text)| text),
        None => json.into(),
    }
}

/// `json` less every member that `path` may name, or with `null` for an array's item. The other values stay as
/// they were written.
pub fn without(json: &str, path: &str) -> String {
    let (first, rest) = path.split_once('.').map_or((path, None), |(first, rest)| (first, Some(rest)));
    if let Ok(index) = first.parse::<usize>()
        && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json)
    {
        let item = |(at, item): (usize, &RawValue)| match rest {
            _ if at != index => item.get().into(),
            Some(rest) => without(item.get(), rest),
            None => "null".into(),
        };
        return format!("[{}]", items.into_iter().enumerate().map(item).collect::<Vec<String>>().join(","));
    }
    if !json.starts_with('{') {
        return json.into();
    }
    let mut members = Vec::new();
    let add = |key: &str, value: &RawValue| {
        let dot = path.match_indices('.').map(|(dot, _)| dot).find(|&dot| same_name(key, &path[..dot]));
        let value = dot.map_or_else(|| value.get().into(), |dot| without(value.get(), &path[dot + 1..]));
        members.extend((!same_name(key, path)).then(|| format!("{}:{value}", serde_json::Value::from(key))));
    };
    drop(serde_json::Deserializer::from_str(json).deserialize_map(EachMember(add)));
    format!("{{{}}}", members.join(","))
}

/// Where the members of one JSON text are. It is split when the first is wanted, and only once.
#[derive(Default)]
pub struct Members(OnceLock<Box<Split>>);

/// An object's values under their keys, or an array's under their indexes.
struct Split {
    keys: Names,
    values: Vec<(Range<usize>, Members)>,
}

impl Members {
    /// The JSON text of the value at `path`.
    pub fn find<'a>(&self, json: &'a str, path: &str) -> Option<&'a str> {
        let member = |name| self.of(json).get(name).map(|(place, inner)| (&json[place.clone()], inner));
        // A key may hold dots itself.
        member(path).map(|(value, _)| value).or_else(|| {
            path.match_indices('.').find_map(|(dot, _)| {
                let (value, inner) = member(&path[..dot])?;
                inner.find(value, &path[dot + 1..])
            })
        })
    }

    fn of(&self, json: &str) -> &Split {
        self.0.get_or_init(|| Box::new(Split::of(json)))
    }
}

impl Split {
    fn of(json: &str) -> Self {
        let (mut keys, mut values) = (Cells::default(), Vec::new());
        let mut add = |key: &str, value: &RawValue| {
            let start = value.get().as_ptr().addr() - json.as_ptr().addr();
            keys.push(key);
            values.push((start..start + value.get().len(), Members::default()));
        };
        match json.bytes().next() {
            Some(b'{') => drop(serde_json::Deserializer::from_str(json).deserialize_map(EachMember(add))),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
                items.into_iter().enumerate().for_each(|(index, item)| add(&index.to_string(), item));
            }
            _ => {}
        }
        Self { keys: Names::new(keys), values }
    }

    /// The exact key (the last, as in `JSON.parse`), or else the only one in another case.
    fn get(&self, name: &str) -> Option<&(Range<usize>, Members)> {
        let mut similar = self.keys.positions(name);
        let exact = similar.clone().filter(|&at| self.keys.cells.get(at) == name).last();
        exact.or_else(|| similar.next().filter(|_| similar.next().is_none())).map(|at| &self.values[at])
    }
}

struct EachMember<F>(F);

impl<'de, F: FnMut(&str, &RawValue)> Visitor<'de> for EachMember<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.0(&text(key.get()), value);
        }
        Ok(())
    }
}
