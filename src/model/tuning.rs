//! The settings that each format names in its own way, and the user's `providerOptions`. They are merged into a body.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Settings;
use super::json::{to_body, to_raw};
use crate::core::error::{Error, Result};

/// The fields that the engine relies on, in any format, and what sets each. Case and `_` do not count.
const RESERVED: [(&[&str], &str); 9] = [
    (&["model"], "Set llm."),
    (
        &["messages", "input", "contents", "system", "instructions", "systeminstruction"],
        "It holds the prompt.",
    ),
    (
        &["previousresponseid", "conversation", "background", "n", "generationconfig.candidatecount"],
        "Each request must give one whole answer by itself.",
    ),
    (&["tools", "functions"], "Set tools."),
    (&["toolchoice", "functioncall", "toolconfig.functioncallingconfig"], "Set toolChoice."),
    (&["stream", "streamoptions.includeusage"], "Set stream."),
    (&["servicetier"], "Set serviceTier."),
    (
        &["maxtokens", "maxcompletiontokens", "maxoutputtokens", "generationconfig.maxoutputtokens"],
        "Set maxTokens.",
    ),
    (
        &[
            "responseformat",
            "text.format",
            "outputconfig.format",
            "generationconfig.responsemimetype",
            "generationconfig.responseschema",
            "generationconfig.responsejsonschema",
        ],
        "Set outputSchema.",
    ),
];

#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum ToolChoice {
    Auto,
    None,
    Required,
    Tool(String),
}

/// What one request demands of its tools.
#[derive(Clone, Copy, Default, Hash, PartialEq)]
pub enum ToolUse {
    #[default]
    Free,
    Forbidden,
    Required,
    /// Of the tool at this place.
    Of(usize),
}

impl ToolUse {
    /// That of a first request, which offers the tools with these `names`.
    pub fn of<'a>(choice: Option<&ToolChoice>, names: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut names = names.peekable();
        let lacks = |what: &str| Error::option(format!("toolChoice needs {what}, and the request has none."));
        match choice {
            Some(ToolChoice::None) if names.peek().is_some() => Ok(Self::Forbidden),
            Some(ToolChoice::Required) => names.next().map(|_| Self::Required).ok_or_else(|| lacks("a tool")),
            Some(ToolChoice::Tool(name)) => {
                let at = names.position(|other| other == name);
                at.map(Self::Of).ok_or_else(|| lacks(&format!("a tool named {name:?}")))
            }
            _ => Ok(Self::Free),
        }
    }

    pub fn is_forced(self) -> bool {
        matches!(self, Self::Required | Self::Of(_))
    }
}

impl Settings {
    pub fn is_flex(&self) -> bool {
        self.service_tier.as_deref() == Some("flex")
    }

    /// Whether there is anything for a format to name.
    pub(super) fn is_tuned(&self) -> bool {
        let Self { reasoning, top_p, seed, stop, tool_choice, service_tier, provider_options, .. } = self;
        reasoning.is_some()
            || top_p.is_some()
            || seed.is_some()
            || stop.is_some()
            || tool_choice.is_some()
            || service_tier.is_some()
            || provider_options.is_some()
    }

    /// These, with a task's `own` in their place.
    pub(super) fn with(&self, own: Self) -> Result<Self> {
        let base = self.clone();
        let provider_options = match (base.provider_options, own.provider_options) {
            (Some(base), Some(own)) => {
                let both = merge(&to_raw(&base)?, &own)?;
                Some(serde_json::from_str(both.get()).map_err(Error::internal)?)
            }
            (base, own) => own.or(base),
        };
        Ok(Self {
            reasoning: own.reasoning.or(base.reasoning),
            top_p: own.top_p.or(base.top_p),
            seed: own.seed.or(base.seed),
            stop: own.stop.or(base.stop),
            tool_choice: own.tool_choice.or(base.tool_choice),
            service_tier: own.service_tier.or(base.service_tier),
            web: own.web.or(base.web).filter(|web| !web.off),
            provider_options,
            ..base
        })
    }

    /// The tokens that its `reasoning` stands for, for a model that takes no level.
    pub(super) fn thinking_budget(&self) -> Option<u64> {
        self.reasoning.as_deref().map(|level| match level {
            "none" => 0,
            "minimal" | "low" => 1024,
            "medium" => 8192,
            _ => 24_576,
        })
    }
}

/// Refuses `providerOptions` that would replace a reserved field, or an object that holds one.
pub fn check(options: &Map<String, Value>, (shown, within): (&str, &str)) -> Result<()> {
    for (name, value) in options {
        let shown = format!("{shown}.{name}");
        let path = within.to_owned() + &name.to_lowercase().replace('_', "");
        if let Some((_, advice)) = RESERVED.iter().find(|(paths, _)| paths.contains(&&*path)) {
            return Err(Error::option(format!("{shown} cannot be set. {advice}")));
        }
        let within = path + ".";
        if RESERVED.iter().flat_map(|(paths, _)| *paths).any(|reserved| reserved.starts_with(&within)) {
            let fields =
                value.as_object().ok_or_else(|| Error::option(format!("{shown} must be an object.")))?;
            check(fields, (&shown, &within))?;
        }
    }
    Ok(())
}

/// `body` with the fields of `named` that are set, and then the user's own.
pub fn add_to(body: &[u8], mut named: Value, settings: &Settings) -> Result<Vec<u8>> {
    drop_unset(&mut named);
    let mut body: Box<RawValue> = serde_json::from_slice(body).map_err(Error::internal)?;
    for more in named.as_object().into_iter().chain(&settings.provider_options) {
        body = merge(&body, more)?;
    }
    to_body(&body)
}

fn drop_unset(json: &mut Value) {
    let Value::Object(fields) = json else { return };
    fields.values_mut().for_each(drop_unset);
    fields.retain(|_, value| !value.is_null() && value.as_object().is_none_or(|inner| !inner.is_empty()));
}

/// What `more` does not touch stays as it is written, so that a long integer keeps its digits.
fn merge(object: &RawValue, more: &Map<String, Value>) -> Result<Box<RawValue>> {
    let mut fields: BTreeMap<String, Box<RawValue>> =
        serde_json::from_str(object.get()).map_err(Error::internal)?;
    for (name, value) in more {
        let merged = match (fields.get(name), value) {
            (Some(known), Value::Object(inner)) if known.get().starts_with('{') => merge(known, inner)?,
            // Responses needs the reasoning that the engine has listed there.
            (Some(known), Value::Array(own)) if name == "include" => {
                let known: Vec<Value> = serde_json::from_str(known.get()).unwrap_or_default();
                to_raw(&known.iter().filter(|one| !own.contains(one)).chain(own).collect::<Vec<_>>())?
            }
            _ => to_raw(value)?,
        };
        fields.insert(name.clone(), merged);
    }
    to_raw(&fields)
}
