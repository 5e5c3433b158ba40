//! Puts a schema in the form that providers take. Answers are checked against the original.

mod keywords;
mod strict;
mod subsets;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::keywords::NAMED_SCHEMAS;
use self::strict::is_strict;
pub use self::subsets::{for_anthropic, for_gemini, tool_parameters};

const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
/// Keywords that hold data, in which `$ref` is a key like any other.
const DATA: [&str; 4] = ["const", "enum", "default", "examples"];

#[derive(Debug)]
pub struct WireSchema {
    pub name: String,
    /// Always describes an object.
    pub json: Value,
    /// The user's root is not an object, so it was put under the key `value`.
    pub wrapped: bool,
    /// It meets the rules of OpenAI's strict mode.
    pub strict: bool,
}

impl WireSchema {
    pub fn new(name: Option<&str>, mut json: Value) -> Self {
        if let Some(root) = json.as_object_mut() {
            root.shift_remove("$schema");
            if root.contains_key("properties") {
                root.entry("type").or_insert("object".into());
            }
        }
        let wrapped = json["type"] != "object";
        let json = if wrapped { wrap(json) } else { json };
        Self { name: wire_name(name.unwrap_or("response")), strict: is_strict(&json), json, wrapped }
    }
}

/// Providers allow letters, digits, `_` and `-`, up to 64 of them.
pub fn wire_name(name: &str) -> String {
    name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}

fn wrap(mut inner: Value) -> Value {
    repoint_refs(&mut inner);
    let mut outer = json!({ "type": "object", "required": ["value"], "additionalProperties": false });
    for key in DEFINITIONS {
        if let Some(definitions) = inner.as_object_mut().and_then(|inner| inner.shift_remove(key)) {
            outer[key] = definitions;
        }
    }
    outer["properties"] = json!({ "value": inner });
    outer
}

/// Undoes [`wrap`]. A server that ignores schemas may answer with the bare value.
pub fn unwrap(json: &str) -> &str {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wrapper<'a> {
        #[serde(borrow)]
        value: &'a RawValue,
    }
    match serde_json::from_str::<Wrapper>(json) {
        Ok(wrapper) if json.starts_with('{') => wrapper.value.get(),
        _ => json,
    }
}

fn repoint_refs(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(repoint_refs),
        Value::Object(keywords) => {
            if let Some(Value::String(target)) = keywords.get_mut("$ref")
                && (target == "#" || target.starts_with("#/"))
                && !target.split('/').nth(1).is_some_and(|key| DEFINITIONS.contains(&key))
            {
                target.replace_range(..1, "#/properties/value");
            }
            for (key, value) in keywords.iter_mut().filter(|(key, _)| !DATA.contains(&key.as_str())) {
                match value {
                    Value::Object(named) if NAMED_SCHEMAS.contains(&key.as_str()) => {
                        named.values_mut().for_each(repoint_refs);
                    }
                    _ => repoint_refs(value),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_closed_objects_with_every_key_required_are_strict() {
        let open = json!({ "type": "object", "properties": { "a": { "type": "string" } } });
        assert!(!WireSchema::new(None, open.clone()).strict);
        let mut closed = open;
        closed["required"] = json!(["a"]);
        closed["additionalProperties"] = json!(false);
        assert!(WireSchema::new(None, closed).strict);
    }

    #[test]
    fn another_root_is_wrapped_with_its_references_intact() {
        let items = json!({ "anyOf": [{ "$ref": "#" }, { "$ref": "#/$defs/n" }] });
        let wire =
            WireSchema::new(Some("a b"), json!({ "type": "array", "items": items, "$defs": { "n": true } }));
        assert_eq!(wire.name, "a_b");
        assert_eq!(wire.json["$defs"], json!({ "n": true }));
        assert_eq!(
            wire.json["properties"]["value"]["items"]["anyOf"],
            json!([{ "$ref": "#/properties/value" }, { "$ref": "#/$defs/n" }])
        );
        assert_eq!((unwrap(r#"{"value": [1]}"#), unwrap("[1]")), ("[1]", "[1]"));
    }

    #[test]
    fn data_that_looks_like_a_reference_is_not_repointed() {
        let item = json!({ "properties": { "enum": { "$ref": "#" } }, "const": { "$ref": "#" } });
        let wire = WireSchema::new(None, json!({ "type": "array", "items": item }));
        assert_eq!(
            wire.json["properties"]["value"]["items"],
            json!({ "properties": { "enum": { "$ref": "#/properties/value" } }, "const": { "$ref": "#" } })
        );
    }
}
