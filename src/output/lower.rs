//! Puts a schema in the form that providers take. Answers are checked against the original.

use std::collections::HashMap;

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
/// Keywords that both Anthropic and Gemini take with any value.
const SHARED_KEYWORDS: [&str; 10] = [
    "$defs",
    "$ref",
    "additionalProperties",
    "anyOf",
    "description",
    "items",
    "properties",
    "required",
    "title",
    "type",
];
const GEMINI_KEYWORDS: [&str; 9] = [
    "$anchor",
    "$id",
    "format",
    "maxItems",
    "maximum",
    "minItems",
    "minimum",
    "prefixItems",
    "propertyOrdering",
];
const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
/// Keywords that hold schemas under names of the user's choosing.
const NAMED_SCHEMAS: [&str; 5] =
    ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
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
    describe_lost_refs(&mut root);
    root
}

/// The schema in Anthropic's subset, unless that would forbid answers that the schema allows.
pub fn for_anthropic(schema: &Value) -> Option<Value> {
    let mut lowered = schema.clone();
    let (mut fits, has_defs) = (true, schema.get("$defs").is_some());
    each_schema(&mut lowered, &mut |keywords| {
        use_common_spellings(keywords, has_defs);
        if has_type(keywords, "object") {
            fits &= can_be_closed(keywords);
            keywords.insert("additionalProperties".into(), false.into());
            keywords.entry("properties").or_insert_with(|| json!({}));
        }
        // Closed objects cannot be intersected.
        fits &= !keywords.contains_key("allOf") && !keywords.contains_key("prefixItems");
        fits &= !keywords.contains_key("anyOf") || !keywords.contains_key("properties");
        fits &= ["type", "anyOf", "enum", "const", "$ref"].iter().any(|key| keywords.contains_key(*key));
        fits &= !has_type(keywords, "array") || keywords.get("items").is_some_and(Value::is_object);
        let is_plain = |value: &Value| !value.is_object() && !value.is_array();
        describe_instead(keywords, |key, value| match key {
            "format" => {
                !value.as_str().is_some_and(|format| format == "uri" || STRICT_FORMATS.contains(&format))
            }
            "minItems" => !matches!(value.as_u64(), Some(0 | 1)),
            "enum" => !value.as_array().is_some_and(|values| values.iter().all(is_plain)),
            "const" => !is_plain(value),
            _ => !SHARED_KEYWORDS.contains(&key),
        });
        let properties = keywords.get("properties").and_then(Value::as_object);
        fits &= properties.is_none_or(|properties| properties.values().all(Value::is_object));
    });
    (fits && is_finite(&lowered, &lowered, &mut HashMap::new())).then_some(lowered)
}

/// Every key that the object is meant to hold is among its properties.
fn can_be_closed(object: &Map<String, Value>) -> bool {
    let Some(properties) =
        object.get("properties").and_then(Value::as_object).filter(|named| !named.is_empty())
    else {
        return object.get("additionalProperties") == Some(&Value::Bool(false))
            && !object.contains_key("patternProperties");
    };
    let mut required = object.get("required").and_then(Value::as_array).into_iter().flatten();
    object.get("additionalProperties").is_none_or(|more| more == false)
        && !object.contains_key("patternProperties")
        && required.all(|key| key.as_str().is_some_and(|key| properties.contains_key(key)))
}

/// Each reference in `value` is to a definition, and none leads back to itself. `seen` says of each
/// reference met so far whether it has been followed to its end.
fn is_finite<'a>(value: &'a Value, root: &'a Value, seen: &mut HashMap<&'a str, bool>) -> bool {
    if let Some(target) = value["$ref"].as_str() {
        let ends = seen.get(target).copied().unwrap_or_else(|| {
            seen.insert(target, false);
            let definition = target.strip_prefix("#/$defs/").and_then(|name| root["$defs"].get(name));
            definition.is_some_and(|definition| is_finite(definition, root, seen))
        });
        if !ends {
            return false;
        }
        seen.insert(target, true);
    }
    match value {
        Value::Array(items) => items.iter().all(|item| is_finite(item, root, seen)),
        Value::Object(keywords) => keywords.values().all(|one| is_finite(one, root, seen)),
        _ => true,
    }
}

/// The schema in Gemini's subset, which allows at least what the schema does.
pub fn for_gemini(mut schema: Value) -> Value {
    let is_listable = |value: &Value| value.is_string() || value.is_number();
    let has_defs = schema.get("$defs").is_some();
    each_schema(&mut schema, &mut |keywords| {
        use_common_spellings(keywords, has_defs);
        if let Some(only) = keywords.get("const").filter(|only| is_listable(only)).cloned() {
            keywords.shift_remove("const");
            keywords.insert("enum".into(), json!([only]));
        }
        if keywords.contains_key("patternProperties") {
            keywords.shift_remove("additionalProperties");
        }
        describe_instead(keywords, |key, value| match key {
            "enum" => !value.as_array().is_some_and(|values| values.iter().all(is_listable)),
            "items" => value.is_array(),
            _ => !SHARED_KEYWORDS.contains(&key) && !GEMINI_KEYWORDS.contains(&key),
        });
        if keywords.contains_key("$ref") {
            keywords.retain(|key, _| key.starts_with('$'));
        }
    });
    describe_lost_refs(&mut schema);
    schema
}

/// A provider refuses a reference to a part that has been renamed, or moved into a description.
fn describe_lost_refs(schema: &mut Value) {
    let mut lost = Vec::new();
    each_schema(schema, &mut |keywords| lost.extend(keywords.get("$ref").cloned()));
    // `pointer` does not decode percent signs.
    let is_lost =
        |path: &str| path.starts_with("#/") && !path.contains('%') && schema.pointer(&path[1..]).is_none();
    lost.retain(|target| target.as_str().is_some_and(is_lost));
    if !lost.is_empty() {
        each_schema(schema, &mut |keywords| {
            describe_instead(keywords, |key, target| key == "$ref" && lost.contains(target));
        });
    }
}

/// Rewrites keywords to those that both Anthropic and Gemini know. A root that `has_defs` cannot rename its
/// `definitions`.
fn use_common_spellings(keywords: &mut Map<String, Value>, has_defs: bool) {
    if let Some(Value::Object(only)) =
        keywords.get("allOf").and_then(Value::as_array).filter(|all| all.len() == 1).map(|all| all[0].clone())
        && only.keys().all(|key| !keywords.contains_key(key))
    {
        keywords.shift_remove("allOf");
        keywords.extend(only);
    }
    for (old, new) in [("oneOf", "anyOf"), ("definitions", "$defs")] {
        if !keywords.contains_key(new)
            && let Some(value) = keywords.shift_remove(old)
        {
            keywords.insert(new.into(), value);
        }
    }
    if let Some(Value::String(target)) = keywords.get_mut("$ref").filter(|_| !has_defs) {
        *target = target.replacen("#/definitions/", "#/$defs/", 1);
    }
}

/// Visits `schema` and then each schema that is still inside it.
fn each_schema(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Some(keywords) = schema.as_object_mut() else { return };
    visit(keywords);
    for (key, value) in keywords {
        match (key.as_str(), value) {
            (key, Value::Object(named)) if NAMED_SCHEMAS.contains(&key) => {
                named.values_mut().for_each(|one| each_schema(one, visit));
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => {
                listed.iter_mut().for_each(|one| each_schema(one, visit));
            }
            ("items" | "additionalProperties" | "not" | "if" | "then" | "else" | "contains", one) => {
                each_schema(one, visit)
            }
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

    #[test]
    fn data_that_looks_like_a_reference_is_not_repointed() {
        let item = json!({ "properties": { "enum": { "$ref": "#" } }, "const": { "$ref": "#" } });
        let wire = WireSchema::new(None, json!({ "type": "array", "items": item }));
        assert_eq!(
            wire.json["properties"]["value"]["items"],
            json!({ "properties": { "enum": { "$ref": "#/properties/value" } }, "const": { "$ref": "#" } })
        );
    }

    #[test]
    fn a_reference_to_a_part_that_is_gone_is_described_instead() {
        let (lost, kept) = (json!({ "$ref": "#/oneOf/0/properties/a" }), json!({ "$ref": "#/properties/b" }));
        let schema =
            json!({ "properties": { "b": lost, "c": kept }, "oneOf": [{ "properties": { "a": {} } }] });
        for lowered in [tool_parameters(&schema), for_gemini(schema.clone())] {
            assert_eq!(
                lowered["properties"]["b"],
                json!({ "description": format!("Must also fit: {lost}") })
            );
            assert_eq!(lowered["properties"]["c"], kept);
        }
    }

    #[test]
    fn definitions_are_not_taken_for_the_defs_of_the_same_name() {
        let schema = json!({
            "$ref": "#/definitions/a",
            "$defs": { "a": { "type": "string" } },
            "definitions": { "a": { "type": "number" } },
        });
        assert_eq!(for_anthropic(&schema), None);
        assert_eq!(for_gemini(schema).get("$ref"), None);
    }

    #[test]
    fn recursion_beside_a_reference_is_not_sent_to_anthropic() {
        let mut schema = json!({ "$ref": "#/$defs/a", "$defs": { "a": { "type": "string" } } });
        assert!(for_anthropic(&schema).is_some());
        schema["anyOf"] = json!([{ "$ref": "#" }]);
        assert_eq!(for_anthropic(&schema), None);
    }
}
