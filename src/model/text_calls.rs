//! Reads tool calls that a model wrote into its text, as local models do when their server's parser misses them.

use std::cell::{Cell, RefCell};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::format::{arguments_text, is_json, unfenced};
use super::{Request, ToolCall};
use crate::output::shape;

/// What models are trained to write before a call: Qwen and Hermes, Llama, Mistral, Granite and Phi.
const MARKERS: [&str; 7] = [
    "<tool_call>",
    "<function=",
    "<tools>",
    "<|python_tag|>",
    "[TOOL_CALLS]",
    "<|tool_call|>",
    "<function_call>",
];
/// How many places of one marker are looked at, since each costs a pass over the text.
const MOST_MENTIONS: usize = 16;
const CLOSERS: [&str; 6] =
    ["</tool_call>", "</tools>", "<|eom_id|>", "<|/tool_call|>", "</function_call>", ";"];
/// How a call with no marker starts, less its white space.
const JSON_STARTS: [&str; 5] =
    [r#"{"name":"#, r#"{"type":"function""#, r#"{"function":"#, r#"{"tool_calls":"#, r#"{"arguments":"#];

pub enum Found<'a> {
    Calls {
        preamble: &'a str,
        calls: Vec<ToolCall>,
    },
    /// Meant as a call, so it is no answer either.
    Unreadable,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written<'a> {
    #[serde(alias = "tool")]
    name: Option<String>,
    #[serde(borrow, alias = "parameters", alias = "args", alias = "input")]
    arguments: Option<&'a RawValue>,
    function: Option<&'a RawValue>,
    tool_calls: Option<&'a RawValue>,
    #[serde(rename = "type")]
    _kind: Option<&'a RawValue>,
    #[serde(rename = "id")]
    _id: Option<&'a RawValue>,
}

/// Nothing if `text` is an answer. JSON that only stands in prose is one, and so is any that names no tool.
pub fn find<'a>(text: &'a str, request: &Request) -> Option<Found<'a>> {
    // A tag within a string of JSON is only quoted.
    let thought =
        text.find("</think>").filter(|_| !is_json(unfenced(text))).map_or(0, |at| at + "</think>".len());
    let said = &text[thought..];
    let json = unfenced(said);
    if let Some(at) = first_marker(said, request).filter(|_| !is_json(json)) {
        let preamble = text[..thought + at].trim_end();
        return Some(
            read(&said[at..], request).map_or(Found::Unreadable, |calls| Found::Calls { preamble, calls }),
        );
    }
    // An answer of the asked shape is not a call, whatever it looks like.
    if !json.starts_with(['{', '[']) || request.schema.is_some_and(|schema| is_asked_for(json, &schema.json))
    {
        return None;
    }
    let is_offered = |name: &str| request.tools.iter().any(|tool| tool.name == name);
    if let Some(calls) = read(json, request) {
        return calls
            .iter()
            .all(|call| is_offered(&call.name))
            .then(|| Found::Calls { preamble: &text[..thought], calls });
    }
    let start = squeezed_start(json);
    let (name, rest) = start.strip_prefix(r#"{"name":""#)?.split_once("\",")?;
    let has_arguments = rest.starts_with(r#""arguments""#) || rest.starts_with(r#""parameters""#);
    (is_offered(name) && has_arguments).then_some(Found::Unreadable)
}

/// The part of `schema` that names the fields of `json` may be a list's item, a branch or a definition.
fn is_asked_for(json: &str, schema: &Value) -> bool {
    let answer: Value = serde_json::from_str(json).unwrap_or_default();
    let fields = answer.get(0).unwrap_or(&answer).as_object();
    let has = |part: &Value, key: &str| part["properties"].get(key).is_some();
    let names_all = |part: &Value| fields.is_some_and(|fields| fields.keys().all(|key| has(part, key)));
    has(schema, "name") || shape::find(schema, &names_all).is_some()
}

/// One that is quoted in a code block or within a sentence does not count, nor one that no call follows.
fn first_marker(text: &str, request: &Request) -> Option<usize> {
    let counts = |at: &usize| {
        let before = text[..*at].trim_end_matches(' ');
        (before.is_empty() || before.ends_with(['\n', '.', ':']))
            && before.matches("```").count().is_multiple_of(2)
    };
    let first = |marker: &&str| {
        let places = text.match_indices(marker).map(|(at, _)| at).take(MOST_MENTIONS);
        places.filter(counts).find(|at| starts_call(marker, &text[*at..], request))
    };
    MARKERS.iter().filter_map(first).min()
}

/// `text` starts with `marker`.
fn starts_call(marker: &str, text: &str, request: &Request) -> bool {
    let rest = text[marker.len()..].trim_start();
    match marker {
        "<function=" => true,
        // Ordinary XML has this element too.
        "<tools>" => read(text, request).is_some_and(|calls| {
            calls.iter().all(|call| request.tools.iter().any(|tool| tool.name == call.name))
        }),
        // Prose goes on with a plain word and a space.
        _ => {
            let (word, after) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
            word.is_empty() || !after.starts_with(' ') || request.tools.iter().any(|tool| tool.name == word)
        }
    }
}

/// The calls, if `text` is calls and nothing else.
fn read(mut text: &str, request: &Request) -> Option<Vec<ToolCall>> {
    let mut calls = Vec::new();
    loop {
        text = text.trim_start();
        if text.is_empty() {
            return Some(calls).filter(|calls| !calls.is_empty());
        }
        text = if let Some(rest) = text.strip_prefix("<function=") {
            let (name, rest) = rest.split_once('>')?;
            let (body, rest) = rest.split_once("</function>")?;
            calls.push(call(name, &tagged_arguments(name, body.trim(), request)?));
            rest
        } else if let Some(rest) = MARKERS.iter().chain(&CLOSERS).find_map(|tag| text.strip_prefix(tag)) {
            rest
        } else if text.starts_with(['{', '[']) {
            let (json, rest) = leading_json(text)?;
            add_json(json, 0, &mut calls)?;
            rest
        } else {
            let (name, rest) = text.split_once("[ARGS]")?;
            let (json, rest) = leading_json(rest)?;
            calls.push(call(name, json.get()));
            rest
        };
    }
}

fn call(name: &str, arguments: &str) -> ToolCall {
    ToolCall { id: String::new(), name: name.trim().into(), arguments: arguments.into() }
}

fn leading_json(text: &str) -> Option<(&RawValue, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    Some((values.next()?.ok()?, &text[values.byte_offset()..]))
}

fn add_json(json: &RawValue, depth: u8, calls: &mut Vec<ToolCall>) -> Option<()> {
    // The deepest form is `{ tool_calls: [{ function }] }`.
    let deeper = (depth <= 3).then_some(depth + 1)?;
    if let Ok(list) = serde_json::from_str::<Vec<&RawValue>>(json.get()) {
        return list.into_iter().try_for_each(|one| add_json(one, deeper, calls));
    }
    let written: Written = serde_json::from_str(json.get()).ok()?;
    if let Some(inner) = written.tool_calls.or(written.function) {
        return add_json(inner, deeper, calls);
    }
    calls.push(call(&written.name?, &arguments_text(Some(written.arguments?)).ok()?));
    Some(())
}

/// Llama writes JSON within `<function=…>`, and Qwen Coder a tag for each parameter, with no quotes.
fn tagged_arguments(name: &str, mut body: &str, request: &Request) -> Option<String> {
    if body.starts_with('{') {
        return Some(body.into());
    }
    let tool = request.tools.iter().find(|tool| tool.name == name);
    let mut arguments = IndexMap::new();
    while !body.is_empty() {
        let (key, rest) = body.strip_prefix("<parameter=")?.split_once('>')?;
        let (value, rest) = rest.split_once("</parameter>")?;
        let value = value.strip_prefix('\n').unwrap_or(value);
        let value = value.strip_suffix('\n').unwrap_or(value);
        let is_text = tool.is_some_and(|tool| tool.parameters.json["properties"][key]["type"] == "string");
        let json = serde_json::from_str::<Box<RawValue>>(value).ok().filter(|_| !is_text);
        arguments.insert(key, json.or_else(|| to_raw_value(value).ok())?);
        body = rest.trim_start();
    }
    serde_json::to_string(&arguments).ok()
}

fn squeezed_start(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace()).take(100).collect()
}

/// Keeps text from its reader for as long as it may be a call.
pub struct Gate<'a> {
    on_text: &'a dyn Fn(String),
    held: RefCell<String>,
    /// Some text has passed, so only a marker can start a call.
    has_passed: Cell<bool>,
}

impl<'a> Gate<'a> {
    pub fn new(on_text: &'a dyn Fn(String)) -> Self {
        Self { on_text, held: RefCell::default(), has_passed: Cell::new(false) }
    }

    pub fn pass(&self, text: String) {
        let mut text = self.held.take() + &text;
        let may_be_marker = |at: &usize| MARKERS.iter().any(|marker| agrees(&text[*at..], marker));
        let doubtful = match !self.has_passed.get() && may_start_call(&text) {
            true => Some(0),
            false => text.match_indices(['<', '[']).map(|(at, _)| at).find(may_be_marker),
        };
        if doubtful == Some(0) {
            self.held.replace(text);
            return;
        }
        self.held.replace(text.split_off(doubtful.unwrap_or(text.len())));
        self.has_passed.set(true);
        (self.on_text)(text);
    }

    /// The answer has proved to be one.
    pub fn open(&self) {
        (self.on_text)(self.held.take());
    }
}

/// They are the same for as far as both go.
fn agrees(text: &str, opener: &str) -> bool {
    text.starts_with(opener) || opener.starts_with(text)
}

fn may_start_call(text: &str) -> bool {
    let start = squeezed_start(text);
    let json = start.strip_prefix("```json").or(start.strip_prefix("```")).unwrap_or(&start);
    let json = json.strip_prefix('[').unwrap_or(json);
    "```json".starts_with(&start)
        || MARKERS.iter().any(|marker| agrees(&start, marker))
        || JSON_STARTS.iter().any(|opener| agrees(json, opener))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use serde_json::json;

    use super::*;
    use crate::model::WireTool;

    const PIECES: [&str; 16] = [
        "<tool_call>",
        "</tool_call>",
        "<function=f>",
        "</function>",
        "<parameter=a>",
        "</parameter>",
        "[ARGS]",
        r#"{"name":"f","arguments":{"a":1}}"#,
        "{",
        "[",
        "]",
        "```",
        "\n",
        "é",
        "f",
        "</think>",
    ];

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_is_an_answer_or_calls_after_a_start_of_it(pieces in prop::collection::vec(select(&PIECES[..]), 0..7)) {
            let tool = WireTool { name: "f".into(), description: String::new(), parameters: std::rc::Rc::new(json!({}).into()) };
            let text = pieces.concat();
            let request = Request { system: "", turns: &[], schema: None, tools: &[&tool], reuse: Default::default(), spares_search: false, tool_use: Default::default() };
            if let Some(Found::Calls { preamble, calls }) = find(&text, &request) {
                prop_assert!(text.starts_with(preamble) && !calls.is_empty());
            }
        }

        #[test]
        fn an_opened_gate_has_passed_all_the_text(pieces in prop::collection::vec(select(&PIECES[..]), 0..7)) {
            let read = RefCell::new(String::new());
            let on_text = |text: String| read.borrow_mut().push_str(&text);
            let gate = Gate::new(&on_text);
            pieces.iter().for_each(|piece| gate.pass(piece.to_string()));
            gate.open();
            prop_assert_eq!(read.take(), pieces.concat());
        }
    }
}
