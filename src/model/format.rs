//! What a wire format must provide.

use std::borrow::Cow;

use serde::de::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::attachments::Rules;
use super::endpoint::Endpoint;
use super::quirks::Quirks;
use super::{Reply, Request, Settings};
use crate::core::error::{Code, Error, Result, excerpt};
pub use crate::core::json::{Text, decode};

pub trait Format: Sync {
    /// The whole path, given that of the base URL.
    fn path(&self, base: &str, model: &str, stream: bool) -> String;
    fn stream_query(&self) -> Option<(&'static str, &'static str)> {
        None
    }
    /// Where the key goes if it is not a bearer token.
    fn key_header(&self) -> Option<&'static str> {
        None
    }
    fn fixed_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }
    fn takes_image_detail(&self) -> bool {
        true
    }
    /// Whether the model takes Anthropic's breakpoints in this format.
    fn takes_cache_control(&self, _endpoint: &Endpoint) -> bool {
        false
    }
    fn attachment_rules(&self, endpoint: &Endpoint) -> Rules;
    fn encode(&self, endpoint: &Endpoint, settings: &Settings, request: &Request) -> Result<Vec<u8>>;
    /// The fields for the settings of `tuning.rs`, with `null` for those that are unset.
    fn tuning(&self, endpoint: &Endpoint, settings: &Settings, request: &Request) -> Value;
    /// The settings that it has no field for.
    fn lacks(&self) -> Quirks {
        Quirks::default()
    }
    fn reader(&self, max_tokens: Option<u64>) -> Box<dyn Reader>;
}

/// Reads one reply. Text goes into `reply` as it comes, and calls at the finish.
pub trait Reader: Send {
    fn read_whole(&mut self, body: &str, reply: &mut Reply) -> Result<()>;
    /// Reads a server-sent event whose data is a JSON object.
    fn read_event<'a>(&mut self, data: &'a str, reply: &mut Reply) -> Result<Stream<'a>>;
    /// Does all that an event of the kind [`Stream::Text`] does when it follows its like.
    fn add_text(&mut self, text: &str, reply: &mut Reply) {
        reply.text.push_str(text);
    }
    fn finish(self: Box<Self>, reply: &mut Reply) -> Result<()>;
}

pub enum Stream<'a> {
    Open,
    /// Still open, and the same event again would add nothing but its text, which is this slice of its data.
    /// With an empty slice it says only that the event had text.
    Text(&'a str),
    Ended,
}

impl<'a> Stream<'a> {
    /// After an event that held `text` and nothing else to add.
    pub fn after(text: &Option<Text<'a>>) -> Self {
        if let Some(Text(Cow::Borrowed(text))) = text { Self::Text(text) } else { Self::Open }
    }
}

/// A provider's own SDK takes a base URL without the API's version, and other clients one with it.
pub fn with_version(base: &str, version: &str) -> String {
    match base.rsplit('/').next().map(str::as_bytes) {
        Some([b'v', b'0'..=b'9', ..]) => base.into(),
        _ => format!("{base}/{version}"),
    }
}

pub fn ended_early() -> Error {
    Error::new(Code::Connection, "The stream ended before the answer did.")
}

/// A call's arguments should be JSON in a string, but some servers send the JSON itself.
pub fn arguments_text(arguments: Option<&RawValue>) -> Result<Cow<'_, str>> {
    let json = arguments.map_or("", RawValue::get);
    Ok(if json.starts_with('"') { parse::<Text>(json)?.0 } else { json.into() })
}

/// A number of tokens. One that is no count, such as -1, must not cost the answer that came with it.
#[derive(Clone, Copy, Default)]
pub struct Count(pub Option<u64>);

impl Count {
    pub fn or_zero(self) -> u64 {
        self.0.unwrap_or(0)
    }
}

/// The counts within a count, under any format's names. All are absent if it is not an object.
#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(default)]
pub struct Details {
    pub cached_tokens: Count,
    pub cache_write_tokens: Count,
    #[serde(alias = "thinking_tokens")]
    pub reasoning_tokens: Count,
    pub ephemeral_1h_input_tokens: Count,
}

impl Details {
    pub fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(serde_json::from_str(<&RawValue>::deserialize(deserializer)?.get()).unwrap_or_default())
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = <&RawValue>::deserialize(deserializer)?.get().trim_matches('"').parse::<f64>().ok();
        Ok(Self(number.filter(|count| (0.0..f64::INFINITY).contains(count)).map(|count| count as u64)))
    }
}

/// The text within a code fence that is all of it, or else all of it.
pub fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.map_or(text, |code| code.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_').trim())
}

/// A whole object or list, and nothing else.
pub fn is_json(text: &str) -> bool {
    text.starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

pub fn text_of<'a>(text: &'a Option<Text>) -> &'a str {
    text.as_ref().map_or("", |text| &text.0)
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| unreadable(&format!("{error}: {json}")))
}

pub fn unreadable(detail: &str) -> Error {
    Error::new(Code::BadResponse, format!("The server's reply is not a model's answer: {}", excerpt(detail)))
}
