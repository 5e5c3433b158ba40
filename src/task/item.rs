//! What a loop runs over, and one item of it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::{Arrivals, Batch, Reduce};
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::core::template::Template;
use crate::io::files::{FIELDS, MatchedFile};
use crate::io::rows::{Layout, Row, SheetOption, same_name};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct LoopSpec {
    loop_over: Option<String>,
    input_file: Option<String>,
    input_files: Option<Vec<String>>,
    /// With `input_files`: the path of the team's run store.
    store: Option<String>,
    loop_var: Option<String>,
    header: Option<bool>,
    separator: Option<char>,
    encoding: Option<String>,
    #[cfg_attr(test, ts(type = "string | number", optional))]
    sheet: Option<SheetOption>,
    concurrency: Option<usize>,
    outage_timeout: Option<f64>,
    limit: Option<usize>,
    sample: Option<usize>,
    withheld: Option<Withheld>,
    keep_results: Option<bool>,
    pub(super) reduce: Option<Reduce>,
}

/// In an evaluation: the fields that hold the truth, which no task is shown.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Withheld {
    pub fields: Vec<String>,
    /// This loop's items are the ones that are scored, so some must have each field.
    is_required: bool,
}

pub struct Loop {
    pub source: Source,
    /// The slot that stands for the item.
    pub variable: String,
    pub concurrency: Option<usize>,
    pub outage_timeout_ms: Option<f64>,
    pub limit: Option<usize>,
    pub sample: Option<usize>,
    pub withheld: Option<Withheld>,
    pub keep_results: bool,
}

pub enum Source {
    /// The path of a run variable.
    List(String),
    File(Template, Layout),
    /// Batches of another loop's results.
    Results(Reduce),
    Files(Globs),
}

pub struct Globs {
    pub patterns: Vec<Template>,
    pub encoding: Option<String>,
    pub store: String,
    /// The `outputFile` of each task of its team and of the teams around that, and whether that task has these globs.
    pub outputs: RefCell<Vec<(Rc<Template>, bool)>>,
}

impl Source {
    /// Whether two loops name the same variable or path, which is known without opening either.
    pub fn is_written_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(one), Self::List(other)) => one == other,
            (Self::File(one, ours), Self::File(other, theirs)) => {
                one.text() == other.text() && ours.sheet == theirs.sheet
            }
            (Self::Files(one), Self::Files(other)) => {
                one.patterns.iter().map(Template::text).eq(other.patterns.iter().map(Template::text))
            }
            _ => false,
        }
    }
}

impl Loop {
    pub fn new(spec: LoopSpec) -> Result<Self> {
        let separator = spec.separator.map(u8::try_from).transpose().map_err(Error::internal)?;
        let layout = Layout {
            header: spec.header,
            separator,
            encoding: spec.encoding,
            sheet: spec.sheet,
            ..Layout::default()
        };
        let source = match (spec.loop_over, spec.input_file, spec.input_files, spec.reduce) {
            (Some(path), None, None, _) => Source::List(path),
            (None, Some(path), None, _) => Source::File(Template::parse(path), layout),
            (None, None, Some(patterns), _) => Source::Files(Globs {
                patterns: patterns.into_iter().map(Template::parse).collect(),
                encoding: layout.encoding,
                store: spec.store.unwrap_or_default(),
                outputs: RefCell::default(),
            }),
            (_, _, Some(_), _) => {
                return Err(Error::option("set only one of loopOver, inputFile and inputFiles."));
            }
            (None, None, None, Some(reduce)) => Source::Results(reduce),
            _ => return Err(Error::option("set loopOver or inputFile, not both.")),
        };
        Ok(Self {
            source,
            variable: spec.loop_var.unwrap_or_else(|| "item".into()),
            concurrency: spec.concurrency,
            outage_timeout_ms: spec.outage_timeout,
            limit: spec.limit,
            sample: spec.sample,
            withheld: spec.withheld,
            keep_results: spec.keep_results != Some(false),
        })
    }

    /// The withheld fields, each with whether the items must have it.
    pub fn labels(&self) -> impl Iterator<Item = (&String, bool)> {
        self.withheld.iter().flat_map(|own| own.fields.iter().map(|field| (field, own.is_required)))
    }

    /// Whether `slot` is the item's, which is known without opening the source.
    pub fn fills(&self, slot: &str) -> bool {
        self.field(slot).is_some() || matches!(self.source, Source::Files(_)) && FIELDS.contains(&slot)
    }

    /// For a slot in a loop over a list, whose fields go only by the item's name.
    pub fn no_such_variable(&self, slot: &str) -> Error {
        let item = &self.variable;
        let message = format!("{{{{{slot}}}}} is not a variable. For a field, write {{{{{item}.{slot}}}}}.");
        Error::new(Code::BadVariable, message)
    }

    /// The path within the item that `slot` names: empty for `{{item}}`, `a.b` for `{{item.a.b}}`.
    pub fn field<'a>(&self, slot: &'a str) -> Option<&'a str> {
        let rest = slot.strip_prefix(&self.variable)?;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
    }
}

#[derive(Clone)]
pub struct Item {
    pub index: usize,
    /// Its loop has more items than this one, or may have.
    pub has_others: bool,
    pub looping: Rc<Loop>,
    pub value: ItemValue,
    pub sampled: Option<Rc<Sampled>>,
    /// For each task of its loop that has a cascade.
    pub cascades: Option<Rc<Vec<Arrivals>>>,
}

/// Where an item stands in its loop's sample.
pub struct Sampled {
    pub place: usize,
    /// For each part of it that a key depends on: how many earlier items with the same were passed over.
    pub passed: Vec<(Key, u64)>,
}

#[derive(Clone)]
pub enum ItemValue {
    /// The text of each path that the task uses, sorted by path, or why the item has none. The item itself stays with the host.
    Listed(Result<Vec<(String, String)>, String>),
    Row(Row),
    Batch(Box<Batch>),
    File(Arc<MatchedFile>),
}

impl ItemValue {
    /// The handler's `item` as JSON, unless the host has the item itself.
    pub fn json(&self) -> Option<String> {
        match self {
            Self::Listed(_) | Self::Batch(_) => None,
            Self::Row(row) => Some(row.json()),
            Self::File(file) => Some(file.json()),
        }
    }

    pub fn file(&self) -> Option<&MatchedFile> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    /// Fails if it is a file that could not be read, or a batch that lacks a part.
    pub fn check(&self) -> Result<()> {
        let fault = if let Self::Batch(batch) = self {
            batch.fault.as_ref()
        } else {
            self.file().and_then(|file| file.fault.as_ref())
        };
        fault.cloned().map_or(Ok(()), Err)
    }
}

impl Item {
    pub fn place(&self) -> usize {
        self.sampled.as_ref().map_or(self.index, |sampled| sampled.place)
    }

    pub fn slot(&self, name: &str) -> Option<Cow<'_, str>> {
        let column = match &self.value {
            ItemValue::Row(row) => row.field(name),
            ItemValue::File(file) => file.field(name),
            ItemValue::Listed(_) | ItemValue::Batch(_) => None,
        };
        column.or_else(|| self.field(self.looping.field(name)?))
    }

    /// The item as text, less the fields that `slots` name. `None` if nothing is left of it.
    pub fn text_without<'s>(&self, slots: impl Iterator<Item = &'s str>) -> Option<Cow<'_, str>> {
        let whole = self.field("")?;
        let mut fields: Option<Value> = None;
        for slot in slots {
            let Some(value) = self.slot(slot) else { continue };
            if value == whole {
                return None;
            }
            let fields = fields.get_or_insert_with(|| serde_json::from_str(&whole).unwrap_or_default());
            for path in [slot].into_iter().chain(self.looping.field(slot)) {
                remove_text(fields, path, &value);
            }
        }
        match fields {
            None => Some(whole),
            Some(rest) => (!is_hollow(&rest)).then(|| rest.to_string().into()),
        }
    }

    pub fn field(&self, path: &str) -> Option<Cow<'_, str>> {
        match &self.value {
            ItemValue::Row(row) if path.is_empty() => Some(row.text()),
            ItemValue::Row(row) => row.field(path),
            ItemValue::File(file) => file.field(path),
            ItemValue::Batch(batch) => batch.role.label().filter(|_| path.is_empty()).map(Into::into),
            ItemValue::Listed(fields) => {
                let fields = fields.as_ref().ok()?;
                let at = fields.binary_search_by_key(&path, |(known, _)| known).ok()?;
                Some(fields[at].1.as_str().into())
            }
        }
    }
}

/// Takes `text` out of the place that `path` names. Other fields may hold the same text, and stay.
fn remove_text(json: &mut Value, path: &str, text: &str) {
    let is_text = |value: &Value| value.as_str() == Some(text);
    match json {
        Value::Object(fields) => fields.retain(|name, value| !(is_text(value) && same_name(name, path))),
        // By value, since an earlier slot may have moved the rest up.
        Value::Array(values) if !path.contains('.') => values.retain(|value| !is_text(value)),
        _ => {}
    }
    // A key may hold dots itself.
    for (dot, _) in path.match_indices('.') {
        let inner = match &mut *json {
            Value::Array(values) => path[..dot].parse().ok().and_then(|at: usize| values.get_mut(at)),
            other => other.get_mut(&path[..dot]),
        };
        if let Some(inner) = inner {
            remove_text(inner, &path[dot + 1..], text);
        }
    }
}

fn is_hollow(json: &Value) -> bool {
    match json {
        Value::Object(fields) => fields.values().all(is_hollow),
        Value::Array(values) => values.iter().all(is_hollow),
        value => value.is_null(),
    }
}
