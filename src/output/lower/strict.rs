//! Whether a schema meets the rules of OpenAI's strict mode.

use serde_json::{Map, Value};

use super::keywords::has_type;

/// Keywords that OpenAI's strict mode takes. Any other makes it refuse the request.
const STRICT_KEYWORDS: [&str; 24] = [
    "$defs",
    "$ref",
    "additionalProperties",
    "anyOf",
    "const",
    "definitions",
    "description",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "items",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "multipleOf",
    "pattern",
    "properties",
    "required",
    "title",
    "type",
    "format",
];
pub const STRICT_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

pub fn is_strict(schema: &Value) -> bool {
    let Some(keywords) = schema.as_object() else { return false };
    let has = |key| keywords.contains_key(key);
    let is = |kind| has_type(keywords, kind);
    let mut children = (["properties", "$defs", "definitions"].into_iter())
        .filter_map(|key| schema[key].as_object())
        .flat_map(Map::values)
        .chain(schema["anyOf"].as_array().into_iter().flatten())
        .chain(keywords.get("items"));
    keywords.keys().all(|key| STRICT_KEYWORDS.contains(&key.as_str()))
        && (has("type") || has("anyOf") || (has("$ref") && keywords.len() == 1))
        && schema["format"].as_str().is_none_or(|format| STRICT_FORMATS.contains(&format))
        && (!is("array") || has("items"))
        && (!is("object") || is_closed(schema))
        && children.all(is_strict)
}

fn is_closed(object: &Value) -> bool {
    let required =
        |key: &String| object["required"].as_array().is_some_and(|keys| keys.iter().any(|k| k == key));
    object["additionalProperties"] == false
        && object["properties"].as_object().is_some_and(|properties| properties.keys().all(required))
}
