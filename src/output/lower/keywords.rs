//! Walks a schema, and moves what a provider would refuse into descriptions.

use serde_json::{Map, Value};

/// Keywords that hold schemas under names of the user's choosing.
pub const NAMED_SCHEMAS: [&str; 5] =
    ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

/// Visits `schema` and then each schema that is still inside it.
pub fn each_schema(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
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
pub fn describe_instead(keywords: &mut Map<String, Value>, refused: impl Fn(&str, &Value) -> bool) {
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

/// A provider refuses a reference to a part that has been renamed, or moved into a description.
pub fn describe_lost_refs(schema: &mut Value) {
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

pub fn has_type(keywords: &Map<String, Value>, kind: &str) -> bool {
    keywords.get("type").is_some_and(|named| {
        named == kind || named.as_array().is_some_and(|all| all.iter().any(|one| one == kind))
    })
}
