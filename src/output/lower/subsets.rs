//! The subsets of JSON Schema that tool parameters, Anthropic and Gemini allow.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::keywords::{describe_instead, describe_lost_refs, each_schema, has_type};
use super::strict::STRICT_FORMATS;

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

#[cfg(test)]
mod tests {
    use super::*;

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
