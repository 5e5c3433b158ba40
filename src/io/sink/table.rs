//! The columns of a loop's output file, and one item as a row of it.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde::Serializer;
use serde::ser::SerializeMap;
use serde_json::value::RawValue;

use super::Shape;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::host::{AnsweredBy, TaskStatus};
use crate::io::rows::formulas::guard;
use crate::io::rows::{MOST_COLUMNS, Row, json_text};

/// Without it, Excel reads the file in the system's legacy encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Csv,
    JsonLines,
}

impl Format {
    pub fn of(path: &str) -> Result<Self> {
        match Path::new(path).extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") => Ok(Self::Csv),
            Some("jsonl") => Ok(Self::JsonLines),
            _ => Err(Error::option(format!(
                "a loop's outputFile must end in .csv or .jsonl, unlike \"{}\".",
                excerpt(path)
            ))),
        }
    }
}

/// How one item ended.
pub struct Line {
    pub input: Row,
    pub status: TaskStatus,
    pub output: Option<String>,
    pub error: Option<String>,
    /// For each cascade.
    pub answered_by: Vec<Option<AnsweredBy>>,
    /// A list in JSON.
    pub sources: Option<String>,
}

impl Line {
    /// Bytes of memory, roughly.
    pub fn size(&self) -> usize {
        let texts = self.output.iter().chain(&self.error).chain(&self.sources).map(String::len);
        2 * size_of::<Self>() + self.input.size() + texts.sum::<usize>()
    }
}

type Fields<'a> = IndexMap<String, &'a RawValue>;

/// Every field that any item has, in the order first seen.
pub struct InputColumns {
    names: IndexSet<String>,
    /// For an item that is a single value.
    lone_name: String,
    /// Not every item has been seen, so later ones may have other fields.
    pub is_partial: bool,
}

impl InputColumns {
    pub fn new(lone_name: &str) -> Self {
        Self { names: IndexSet::new(), lone_name: lone_name.into(), is_partial: false }
    }

    pub fn add(&mut self, row: &Row) -> Result<()> {
        let (json, mut after) = (row.json(), 0);
        for name in self.fields(&json).map_err(Error::internal)?.into_keys() {
            after = 1 + match (self.names.get_index_of(&name), unnamed_position(&name)) {
                (Some(index), _) => index,
                // A gap in a header is a field only of the rows that fill it, so it may be seen late.
                (None, Some(position)) if json.starts_with('{') && self.names.len() < MOST_COLUMNS => {
                    let is_earlier =
                        |name: &&String| unnamed_position(name).is_some_and(|other| other < position);
                    let index = after + self.names[after..].iter().take_while(is_earlier).count();
                    self.names.shift_insert(index, name);
                    index
                }
                (None, _) => self.names.insert_full(name).0,
            };
        }
        if self.names.len() > MOST_COLUMNS {
            let message =
                format!("The items have over {MOST_COLUMNS} different fields, too many for outputFile.");
            return Err(Error::new(Code::TooLarge, message));
        }
        Ok(())
    }

    fn fields<'a>(&self, json: &'a str) -> serde_json::Result<Fields<'a>> {
        let values = || serde_json::from_str::<Vec<&RawValue>>(json);
        let lone = || Ok([(self.lone_name.clone(), serde_json::from_str(json)?)].into());
        match json.trim_start().as_bytes().first() {
            Some(b'{') => serde_json::from_str(json).or_else(|_| lone()),
            Some(b'[') => Ok((1..).map(|position| format!("column_{position}")).zip(values()?).collect()),
            _ => lone(),
        }
    }
}

fn unnamed_position(name: &str) -> Option<usize> {
    name.strip_prefix("column_")?.trim_end_matches('_').parse().ok()
}

/// Names in use, without regard to case, since that is how a loop would read the file back.
#[derive(Clone)]
struct Taken(HashSet<String>);

impl Taken {
    /// `wanted`, or else the first free one of `wanted_2`, `wanted_3` and so on.
    fn claim(&mut self, wanted: &str) -> String {
        let (mut name, mut number) = (wanted.to_owned(), 1);
        while !self.0.insert(name.trim().to_uppercase()) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        name
    }
}

pub struct Table {
    format: Format,
    inputs: InputColumns,
    /// What the output, the status and the error are called.
    own: [String; 3],
    /// The column of each field that the schema declares. `None` if answers are not JSON.
    parsed: Option<IndexMap<String, String>>,
    /// For a team's results, in place of the output and its fields: each column, and the keys that lead to its value.
    steps: Option<Vec<(String, Vec<String>)>>,
    /// The column of a CSV file that holds, as JSON, the fields of an item that have none of their own.
    others: Option<String>,
    /// A column for each cascade.
    answered_by: Vec<String>,
    sources: Option<String>,
    taken: Taken,
}

impl Table {
    pub fn new(format: Format, inputs: InputColumns, declared: Option<Vec<&str>>) -> Self {
        let mut taken = Taken(inputs.names.iter().map(|name| name.trim().to_uppercase()).collect());
        let own = ["output", "status", "error"].map(|name| taken.claim(name));
        let parsed = declared
            .map(|fields| fields.into_iter().map(|field| (field.into(), taken.claim(field))).collect());
        let others = (inputs.is_partial && format == Format::Csv).then(|| taken.claim("other_fields"));
        Self {
            format,
            inputs,
            own,
            parsed,
            steps: None,
            others,
            answered_by: Vec::new(),
            sources: None,
            taken,
        }
    }

    /// For lines whose output is a JSON object of results by step.
    pub fn of_steps(format: Format, inputs: InputColumns, paths: Vec<Vec<String>>) -> Self {
        let mut table = Self::new(format, inputs, None);
        table.taken.0.remove(&table.own[0].to_uppercase());
        table.steps =
            Some(paths.into_iter().map(|path| (table.taken.claim(&path.join(".")), path)).collect());
        table
    }

    pub fn with_answered_by(mut self, columns: Vec<String>) -> Self {
        self.answered_by = columns.iter().map(|name| self.taken.claim(name)).collect();
        self
    }

    pub fn with_sources(mut self, has_web: bool) -> Self {
        self.sources = has_web.then(|| self.taken.claim("sources"));
        self
    }

    pub fn shape(&self) -> Shape {
        let [_, status, _] = &self.own;
        Shape { format: self.format, status: status.clone() }
    }

    /// The start of the file, if there is one, and then `lines`.
    pub fn encode(&self, with_start: bool, lines: &[Line]) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        if self.format == Format::JsonLines {
            lines.iter().try_for_each(|line| self.json_line(line, &mut out))?;
            return Ok(out);
        }
        if with_start {
            out.extend(BYTE_ORDER_MARK.as_bytes());
        }
        // All text is quoted, for spreadsheets that also split at semicolons and tabs.
        let mut csv = csv::WriterBuilder::new()
            .terminator(csv::Terminator::CRLF)
            .quote_style(csv::QuoteStyle::NonNumeric)
            .from_writer(out);
        if with_start {
            let [output, rest @ ..] = &self.own;
            let parsed = self.parsed.iter().flat_map(IndexMap::values);
            let steps = self.steps.iter().flatten().map(|(name, _)| name);
            let output = self.steps.is_none().then_some(output);
            let names = self
                .inputs
                .names
                .iter()
                .chain(&self.others)
                .chain(output)
                .chain(parsed)
                .chain(steps)
                .chain(&self.sources)
                .chain(&self.answered_by)
                .chain(rest);
            write_cells(&mut csv, names.map(Into::into))?;
        }
        lines.iter().try_for_each(|line| self.csv_line(line, &mut csv))?;
        csv.into_inner().map_err(csv::IntoInnerError::into_error)
    }

    fn csv_line(&self, line: &Line, csv: &mut csv::Writer<Vec<u8>>) -> io::Result<()> {
        fn cell(value: Option<&RawValue>) -> Cow<'_, str> {
            value.map(RawValue::get).filter(|json| *json != "null").map(json_text).unwrap_or_default()
        }
        let input = line.input.json();
        let (input, answer) = (self.inputs.fields(&input)?, self.answer_fields(line));
        let status = serde_json::to_value(line.status)?;
        let cells = (self.inputs.names.iter().map(|name| cell(input.get(name).copied())))
            .chain(self.others.as_ref().map(|_| self.other_fields(&input)).transpose()?.map(Into::into))
            .chain(self.steps.is_none().then(|| line.output.as_deref().unwrap_or_default().into()))
            .chain(self.parsed.iter().flat_map(IndexMap::keys).map(|field| cell(answer.get(field).copied())))
            .chain(self.step_values(line).map(|(_, value)| cell(value)))
            .chain(self.sources.as_ref().map(|_| line.sources.as_deref().unwrap_or_default().into()))
            .chain(self.answerers(line).map(|(_, by)| by.unwrap_or_default().into()))
            .chain([status.as_str(), line.error.as_deref()].map(|text| text.unwrap_or_default().into()));
        write_cells(csv, cells)
    }

    fn other_fields(&self, input: &Fields) -> serde_json::Result<String> {
        let others: IndexMap<_, _> =
            input.iter().filter(|(name, _)| !self.inputs.names.contains(*name)).collect();
        if others.is_empty() { Ok(String::new()) } else { serde_json::to_string(&others) }
    }

    fn json_line(&self, line: &Line, out: &mut Vec<u8>) -> io::Result<()> {
        let [output, status, error] = &self.own;
        let start = out.len();
        let mut serializer = serde_json::Serializer::new(&mut *out);
        let mut object = serializer.serialize_map(None)?;
        let mut taken = Cow::Borrowed(&self.taken);
        for (name, value) in self.inputs.fields(&line.input.json())? {
            let is_late = self.inputs.is_partial && !self.inputs.names.contains(&name);
            let name = if is_late { taken.to_mut().claim(&name) } else { name };
            object.serialize_entry(&name, value)?;
        }
        if self.steps.is_none() {
            object.serialize_entry(output, &line.output)?;
        }
        for (name, value) in self.step_values(line) {
            object.serialize_entry(name, &value)?;
        }
        for (field, value) in self.answer_fields(line) {
            match self.parsed.as_ref().and_then(|parsed| parsed.get(&field)) {
                Some(name) => object.serialize_entry(name, value)?,
                None => object.serialize_entry(&taken.to_mut().claim(&field), value)?,
            }
        }
        if let Some(name) = &self.sources {
            let sources: Option<&RawValue> = line.sources.as_deref().map(serde_json::from_str).transpose()?;
            object.serialize_entry(name, &sources)?;
        }
        self.answerers(line).try_for_each(|(name, by)| object.serialize_entry(name, &by))?;
        object.serialize_entry(status, &line.status)?;
        object.serialize_entry(error, &line.error)?;
        object.end()?;
        // Values are copied as written, so that no digit is lost. A line break in one is only layout.
        out[start..].iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
        out.push(b'\n');
        Ok(())
    }

    fn answerers<'a>(&'a self, line: &'a Line) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        let word = |by| if matches!(by, AnsweredBy::Model) { "model" } else { "cascade" };
        let of_line = move |at: usize| line.answered_by.get(at).copied().flatten().map(word);
        self.answered_by.iter().enumerate().map(move |(at, name)| (name.as_str(), of_line(at)))
    }

    /// A step that was not reached has no value.
    fn step_values<'a>(&'a self, line: &'a Line) -> impl Iterator<Item = (&'a str, Option<&'a RawValue>)> {
        let fields = |json| serde_json::from_str::<Fields>(json).ok();
        let by_step = self.steps.as_ref().and_then(|_| fields(line.output.as_deref()?)).unwrap_or_default();
        self.steps.iter().flatten().map(move |(name, path)| {
            let within = |value: &'a RawValue, key: &String| fields(value.get())?.get(key).copied();
            (name.as_str(), by_step.get(&path[0]).and_then(|&step| path[1..].iter().try_fold(step, within)))
        })
    }

    fn answer_fields<'a>(&self, line: &'a Line) -> Fields<'a> {
        let json = line.output.as_deref().filter(|_| self.parsed.is_some());
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}

fn write_cells<'a>(
    csv: &mut csv::Writer<Vec<u8>>,
    cells: impl Iterator<Item = Cow<'a, str>>,
) -> io::Result<()> {
    for cell in cells {
        csv.write_field(&*guard(&cell))?;
    }
    Ok(csv.write_record(None::<&[u8]>)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_value_displaces_another(
            columns in prop::collection::btree_set("(output|status|Error|a)(_2)?", 1..5),
            fields in prop::collection::btree_set("(output|status|error|a|A)(_2|_3)?", 0..5),
            declared in 0..5usize,
        ) {
            let object = |names: &std::collections::BTreeSet<String>, value: &str| {
                Value::Object(names.iter().map(|name| (name.clone(), json!(value))).collect()).to_string()
            };
            let input = Row::of_json(object(&columns, "given"));
            let mut inputs = InputColumns::new("item");
            inputs.add(&input)?;
            let declared = fields.iter().take(declared).map(String::as_str).collect();
            let table = Table::new(Format::JsonLines, inputs, Some(declared));
            let output = Some(object(&fields, "parsed"));
            let line = Line { input, status: TaskStatus::Completed, output, error: None, answered_by: Vec::new(), sources: None };
            let row: IndexMap<String, Value> = serde_json::from_slice(&table.encode(true, &[line])?)?;
            prop_assert_eq!(row.len(), columns.len() + fields.len() + 3);
            prop_assert!(columns.iter().all(|name| row[name] == "given"));
        }
    }
}
