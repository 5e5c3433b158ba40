//! Keeps a loop's items for the run's page, which shows them beside their results. Resuming needs none of it.

use std::fmt::Write;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::source::Items;
use crate::core::error::Code;
use crate::host::{HostRequest, request};
use crate::store::journal::{Change, File, Journal};
use crate::task::{Item, ItemValue, Loop, Source, WorkItem};

/// An item with more bytes of JSON is cut to `MOST_FIELDS` fields of `LONGEST_FIELD` characters.
const LARGEST_WHOLE: usize = 8 << 10;
const MOST_FIELDS: usize = 100;
const LONGEST_FIELD: usize = 1000;
/// The items of one loop are kept until they come to this many bytes.
const MOST_BYTES: usize = 128 << 20;
const CHUNK_BYTES: usize = 64 << 10;
/// So that the page of a slow run has the items that are under way.
const CHUNK_AGE: Duration = Duration::from_millis(50);

pub struct InputLog<'a> {
    whole: &'a WorkItem<'a>,
    store: Option<&'a File>,
    tells_host: bool,
    /// `[index, item]` pairs as JSON, each after a comma.
    chunk: String,
    flushed: Instant,
    bytes: usize,
}

impl<'a> InputLog<'a> {
    /// `None` if no page could show these items, or the host has them already.
    pub fn open(whole: &'a WorkItem<'a>, looping: &Loop, items: &Items) -> Option<Box<Self>> {
        let is_shown = whole.run.inner.is_none() && !matches!(looping.source, Source::Results(_));
        let is_array = matches!(looping.source, Source::List(_)) && !items.is_iterable();
        let tells_host = looping.keep_results && !is_array;
        let store = whole.run.ctx.lasting_journal().and_then(Journal::file);
        (is_shown && (tells_host || store.is_some())).then(|| {
            Self { whole, store, tells_host, chunk: String::new(), flushed: Instant::now(), bytes: 0 }.into()
        })
    }

    pub async fn add(&mut self, item: &Item, is_last: bool) {
        if self.bytes > MOST_BYTES {
            return;
        }
        if let Some(json) = self.json_of(item).await.map(shortened) {
            self.bytes += json.len();
            // Writing to a string cannot fail.
            let _ = write!(self.chunk, ",[{},{json}]", item.index);
        }
        if is_last || self.chunk.len() > CHUNK_BYTES || self.flushed.elapsed() > CHUNK_AGE {
            self.flush();
        }
    }

    async fn json_of(&self, item: &Item) -> Option<String> {
        if !matches!(item.value, ItemValue::Listed(_)) {
            return item.value.json();
        }
        if let Some(text) = item.field("").filter(|text| !text.starts_with(['{', '['])) {
            return serde_json::to_string(&text).ok();
        }
        let fields = request::PlainFields { visit: self.whole.task_run, index: item.index };
        self.whole.run.host().query(fields).await.into_json(Code::BadVariable).ok()
    }

    fn flush(&mut self) {
        self.flushed = Instant::now();
        let Some(pairs) = self.chunk.strip_prefix(',') else { return };
        let (visit, json) = (self.whole.task_run, format!("[{pairs}]"));
        self.chunk.clear();
        if let Some(store) = self.store {
            let details = serde_json::json!({ "visit": visit, "inputs": true }).to_string();
            store.change(Change::Outcome { item: None, record: None, text: Some(json.clone()), details });
        }
        if self.tells_host {
            self.whole.run.host().notify(HostRequest::Inputs { visit, json });
        }
    }
}

impl Drop for InputLog<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

fn shortened(json: String) -> String {
    if json.len() <= LARGEST_WHOLE {
        return json;
    }
    let cut = |value: Value| -> Value {
        let text = if let Value::String(text) = value { text } else { value.to_string() };
        match text.char_indices().nth(LONGEST_FIELD) {
            Some((end, _)) => format!("{}…", &text[..end]).into(),
            None => text.into(),
        }
    };
    let value: Value = match serde_json::from_str(&json).unwrap_or_default() {
        Value::Object(fields) => {
            fields.into_iter().take(MOST_FIELDS).map(|(name, value)| (name, cut(value))).collect()
        }
        Value::Array(values) => values.into_iter().take(MOST_FIELDS).map(cut).collect(),
        value => cut(value),
    };
    value.to_string()
}
