//! Checks JSON text against a JSON Schema.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::sync::Arc;

use jsonschema::json::JsonText;
use lru::LruCache;
use serde_json::Value;

use super::FAULTS_REPORTED;
use crate::error::{Error, Result, excerpt};

/// An object with none of these is some other description of a shape.
const ROOT_KEYWORDS: [&str; 14] = [
    "type",
    "properties",
    "required",
    "items",
    "prefixItems",
    "additionalProperties",
    "enum",
    "const",
    "$ref",
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
];
const MOST_KEPT: NonZeroUsize = NonZeroUsize::MIN.saturating_add(127);

thread_local! {
    /// By the schema's text. A server makes an agent for each request, with the same few schemas.
    static COMPILED: RefCell<LruCache<String, JsonValidator>> = RefCell::new(LruCache::new(MOST_KEPT));
}

#[derive(Clone)]
pub struct JsonValidator(Arc<jsonschema::Validator<JsonText>>);

impl JsonValidator {
    pub fn of(schema: &Value) -> Result<Self> {
        let text = serde_json::to_string(schema).map_err(Error::internal)?;
        COMPILED
            .with_borrow_mut(|compiled| compiled.try_get_or_insert(text, || Self::compile(schema)).cloned())
    }

    /// The first few things that are wrong with `json`.
    pub fn faults(&self, json: &str) -> Vec<String> {
        match JsonText::parse(json.as_bytes()) {
            Ok(document) if self.0.is_valid(document.root()) => Vec::new(),
            Ok(document) => self
                .0
                .iter_errors(document.root())
                .take(FAULTS_REPORTED)
                .map(|error| describe(&error))
                .collect(),
            Err(error) => vec![error.to_string()],
        }
    }

    fn compile(schema: &Value) -> Result<Self> {
        if schema
            .as_object()
            .is_some_and(|root| !root.is_empty() && !ROOT_KEYWORDS.iter().any(|key| root.contains_key(*key)))
        {
            let advice =
                "Write { type: 'object', properties: { … } }, or wrap validators in z.object({ … }).";
            return Err(Error::option(format!(
                "it has no JSON Schema keyword, so it would accept anything. {advice}"
            )));
        }
        match jsonschema::options_for::<JsonText>().should_validate_formats(true).build(schema) {
            Ok(validator) => Ok(Self(Arc::new(validator))),
            Err(error) => Err(Error::option(format!("not a valid JSON Schema: {}", describe(&error)))),
        }
    }
}

fn describe(error: &jsonschema::ValidationError) -> String {
    let fault = excerpt(&error.to_string());
    match error.instance_path().to_string() {
        path if path.is_empty() => fault,
        path => format!("{path}: {fault}"),
    }
}
