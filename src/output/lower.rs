//! Puts a schema in the form that providers take. Answers are checked against the original.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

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
const STRICT_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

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

/// A tool's parameters as every provider takes them: a plain object at the root, and `items` on each array.
pub fn tool_parameters(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    root.shift_remove("$schema");
    root.entry("type").or_insert("object".into());
    root.entry("properties").or_insert_with(|| json!({}));
    let alternatives = COMBINATORS.iter().filter_map(|key| schema[key].as_array()).flatten();
    for (key, property) in alternatives.filter_map(|one| one["properties"].as_object()).flatten() {
        if let Some(properties) = root["properties"].as_object_mut() {
            // Where the alternatives disagree, the description has the rule.
            let listed = properties.entry(key).or_insert_with(|| property.clone());
            if listed != property && schema["properties"].get(key).is_none() {
                *listed = json!({});
            }
        }
    }
    describe_instead(&mut root, |key, _| COMBINATORS.contains(&key) || ["enum", "not"].contains(&key));
    let mut root = Value::Object(root);
    each_schema(&mut root, &mut |keywords| {
        if has_type(keywords, "array") {
            keywords.entry("items").or_insert_with(|| json!({}));
        }
    });
    root
}

/// Visits `schema` and then each schema that is still inside it.
fn each_schema(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Some(keywords) = schema.as_object_mut() else { return };
    visit(keywords);
    for (key, value) in keywords {
        match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|one| each_schema(one, visit));
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => {
                listed.iter_mut().for_each(|one| each_schema(one, visit));
            }
            ("items" | "additionalProperties", one) => each_schema(one, visit),
            _ => {}
        }
    }
}

/// Moves the keywords that a provider would refuse into the description, where the model still reads them.
fn describe_instead(keywords: &mut Map<String, Value>, refused: impl Fn(&str, &Value) -> bool) {
    let mut moved = Map::new();
    keywords.retain(|key, value| {
        let keep = !refused(key, value);
        if !keep {
            moved.insert(key.clone(), value.take());
        }
        keep
    });
    if !moved.is_empty() {
        let said = keywords.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{said}\n\nMust also fit: {}", Value::Object(moved));
        keywords.insert("description".into(), description.trim_start().into());
    }
}

fn has_type(keywords: &Map<String, Value>, kind: &str) -> bool {
    keywords.get("type").is_some_and(|named| {
        named == kind || named.as_array().is_some_and(|all| all.iter().any(|one| one == kind))
    })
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
            keywords.values_mut().for_each(repoint_refs);
        }
        _ => {}
    }
}

fn is_strict(schema: &Value) -> bool {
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
}
