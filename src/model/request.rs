//! One call to a model as plain data, and the identity by which its stored answer is found.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::quirks::Quirks;
use super::tuning::{self, ToolChoice};
use super::web::WebSearch;
use super::{Connection, Request, Turn, WireTool};
use crate::core::error::Result;
use crate::core::key::Key;
use crate::host::Callback;
use crate::io::attachment::Attachment;
use crate::output::{Dialect, WireSchema};

/// The settings that say how a request travels. Every other one says what to ask of the model.
const OF_TRANSPORT: [&str; 7] = ["baseUrl", "apiKey", "headers", "timeout", "idleTimeout", "stream", "api"];
/// The settings that are meant for one provider, and that a fallback must not inherit.
const OF_PROVIDER: [&str; 6] = ["baseUrl", "apiKey", "headers", "api", "providerOptions", "serviceTier"];

#[derive(Clone, Copy)]
pub struct ModelRequest<'a> {
    /// With its [`Settings`].
    pub model: Connection<'a>,
    /// The messages, tools and schema.
    pub content: &'a Request<'a>,
}

impl ModelRequest<'_> {
    /// Equal for two requests if an answer to one will do for the other, in this process or a later one.
    /// All model objects look alike here, so their callers add what the host knows of them.
    pub fn identity(&self) -> Key {
        let Request { system, turns, schema, tools, reuse: _, tool_use: _, spares_search: _ } = self.content;
        let tools: Vec<_> = tools.iter().map(|tool| tool.declared()).collect();
        let turns: Vec<_> = turns.iter().map(TurnIdentity::of).collect();
        let content = (system, turns, tools, schema.map(WireSchema::identity));
        // Text and JSON values always have a JSON form.
        let content = serde_json::to_vec(&content).unwrap_or_default();
        self.model.model.identity().with([self.model.lasting_name().as_bytes(), &content])
    }

    /// The body to send, before any adaptation to what the model refuses.
    pub fn encode(&self) -> Result<Bytes> {
        self.model.route.encode(&self.model.model.settings, self.content)
    }

    /// The same on no service tier, which changes no answer.
    pub fn encode_without_tier(&self) -> Result<Bytes> {
        self.model
            .route
            .encode(&Settings { service_tier: None, ..self.model.model.settings.clone() }, self.content)
    }
}

/// Stored identities were made when images were the only attachments, so the field keeps their name.
#[derive(Serialize)]
#[serde(tag = "role", rename_all = "camelCase")]
enum TurnIdentity<'a> {
    User {
        text: &'a str,
        images: Vec<&'a str>,
    },
    #[serde(untagged)]
    Other(&'a Turn),
}

impl<'a> TurnIdentity<'a> {
    fn of(turn: &'a Turn) -> Self {
        let Turn::User { text, attachments } = turn else { return Self::Other(turn) };
        Self::User { text, images: attachments.iter().flat_map(Attachment::identity).collect() }
    }
}

impl WireTool {
    /// Its name, description and parameters, in the user's own words.
    pub fn declared(&self) -> (&str, &str, &Value) {
        (&self.name, &self.description, self.parameters.declared.as_ref().unwrap_or(&self.parameters.json))
    }
}

/// How to reach a model and what to ask of it. Not `Debug`, since it holds a key.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct Settings {
    pub base_url: Option<String>,
    /// With a `key_function`, a name that stands for its keys.
    pub api_key: Option<String>,
    #[serde(skip_serializing)]
    pub key_function: Option<Callback<(), String>>,
    pub headers: Option<BTreeMap<String, String>>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    /// An effort level.
    pub reasoning: Option<String>,
    pub top_p: Option<f64>,
    #[cfg_attr(test, ts(type = "number", optional))]
    pub seed: Option<i64>,
    pub stop: Option<Vec<String>>,
    pub tool_choice: Option<ToolChoice>,
    /// The provider's own search.
    pub web: Option<WebSearch>,
    /// `default`, `flex` or `priority`.
    pub service_tier: Option<String>,
    #[cfg_attr(test, ts(type = "Record<string, unknown>", optional))]
    pub provider_options: Option<Map<String, Value>>,
    /// Milliseconds for one whole request.
    pub timeout: Option<f64>,
    /// Milliseconds for which the model may make no progress.
    pub idle_timeout: Option<f64>,
    pub stream: bool,
    /// The user did not ask for it.
    #[serde(skip_serializing)]
    #[cfg_attr(test, ts(optional, as = "Option<bool>"))]
    pub stream_is_optional: bool,
    /// `low`, `high` or `auto`.
    pub image_detail: Option<String>,
    pub api: Option<Api>,
    /// Those of the model's that affect the request at hand.
    #[serde(skip)]
    #[cfg_attr(test, ts(skip))]
    pub(super) quirks: Quirks,
    /// That of a model object.
    #[serde(skip)]
    #[cfg_attr(test, ts(skip))]
    pub(super) dialect: Dialect,
}

/// One of OpenAI's two formats.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Api {
    Chat,
    Responses,
}

impl Settings {
    /// What is asked of the model, as `GenerationSettings` in `js/model/llm-config.ts`. Unset settings are
    /// left out, so that adding one to this struct changes no stored identity and no recording.
    pub(super) fn generation(&self) -> Map<String, Value> {
        let Value::Object(mut all) = json!(self) else { return Map::new() };
        all.retain(|name, value| !value.is_null() && !OF_TRANSPORT.contains(&name.as_str()));
        all
    }

    /// Refuses those that could never work.
    pub fn check(&self) -> Result<()> {
        super::endpoint::check(self)?;
        self.provider_options.iter().try_for_each(|options| tuning::check(options, ("providerOptions", "")))
    }

    /// A fallback's `own`, and the rest from these.
    pub(super) fn for_fallback(&self, own: &Self) -> Self {
        let mut all = json!(own);
        for (name, value) in all.as_object_mut().into_iter().flatten() {
            if value.is_null() && !OF_PROVIDER.contains(&name.as_str()) {
                *value = json!(self)[name].take();
            }
        }
        let all = serde_json::from_value(all).unwrap_or_else(|_| own.clone());
        Self { stream: self.stream, key_function: own.key_function, ..all }
    }

    pub fn identity(&self) -> Key {
        let mut all = self.generation();
        // An answer that it cut off is a failure, so no stored one depends on it.
        all.remove("maxTokens");
        // It decides only the price and the wait.
        all.remove("serviceTier");
        all.values_mut().for_each(Value::sort_all_objects);
        if let Some(url) = &self.base_url {
            let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
            all.insert("baseUrl".into(), [path.trim_end_matches('/'), query].concat().into());
        }
        all.sort_keys();
        Key::ROOT.with([Value::Object(all).to_string()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(settings: Value) -> Key {
        serde_json::from_value::<Settings>(settings).unwrap().identity()
    }

    #[test]
    fn a_turn_with_images_has_the_identity_that_was_stored() {
        let turns = [
            Turn::User { text: "a".into(), attachments: vec![Attachment::Image("http://b".into())] },
            Turn::assistant("c"),
        ];
        let json = serde_json::to_string(&turns.each_ref().map(TurnIdentity::of)).unwrap();
        assert_eq!(
            json,
            r#"[{"role":"user","text":"a","images":["http://b"]},{"role":"assistant","text":"c"}]"#
        );
    }

    #[test]
    fn only_what_shapes_an_answer_counts() {
        let usual = identity(json!({ "baseUrl": "http://a/v1" }));
        let same = json!({ "baseUrl": "http://a/v1/", "apiKey": "k", "maxTokens": 9, "stream": true });
        assert!(identity(same) == usual);
        assert!(identity(json!({ "baseUrl": "http://a/v2" })) != usual);
        assert!(identity(json!({ "baseUrl": "http://a/v1", "temperature": 0 })) != usual);
    }

    #[test]
    fn an_unset_setting_is_no_part_of_it_and_each_name_left_out_is_a_setting() {
        assert!(identity(json!({})) == Key::ROOT.with(["{}"]));
        let all = json!(Settings::default());
        assert!(OF_TRANSPORT.iter().all(|name| all.get(name).is_some()));
    }
}
