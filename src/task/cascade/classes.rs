//! The fixed set of answers that a task can give, numbered for the learner.

use serde_json::{Value, json};

use crate::cascade::Answer;
use crate::core::error::{Error, Result};
use crate::core::key::Key;
use crate::output::{Accepted, Expects};

/// A `$ref` that leads to itself never ends in a fixed set.
const DEEPEST: usize = 8;
const MOST_LISTED: usize = 1000;

pub enum Classes {
    Fields(Vec<Field>),
    /// The keys of a routing table, with `None` for its `default` row.
    Decisions(Vec<Option<String>>),
}

pub struct Field {
    /// Empty if it is the whole answer.
    path: Vec<String>,
    /// `None` stands for leaving it out.
    values: Vec<Option<Value>>,
}

impl Classes {
    pub fn of(expects: Expects) -> Result<Self> {
        let needed =
            "cascade needs an answer from a fixed set: an outputSchema of enums and booleans, or routing";
        let Some(schema) = expects.schema else {
            let keys = expects.choices.map(|choices| Self::Decisions(choices.decisions()));
            return keys.ok_or_else(|| Error::option(format!("{needed}.")));
        };
        let wire = schema
            .wire
            .as_ref()
            .ok_or_else(|| Error::option(format!("{needed}. Its schema has no JSON form.")))?;
        let root = if wire.wrapped { &wire.json["properties"]["value"] } else { &wire.json };
        let mut fields = Vec::new();
        add_fields(&wire.json, root, Vec::new(), true, &mut fields).map_err(|path| {
            match path.is_empty() {
                true => Error::option(format!("{needed}.")),
                false => Error::option(format!("{needed}. \"{}\" can be anything else.", path.join("."))),
            }
        })?;
        Ok(Self::Fields(fields))
    }

    /// A digest of which answer has which number.
    pub fn identity(&self) -> Key {
        match self {
            Self::Decisions(keys) => Key::ROOT.with([json!(keys).to_string()]),
            Self::Fields(fields) => {
                Key::ROOT.with(fields.iter().map(|Field { path, values }| json!([path, values]).to_string()))
            }
        }
    }

    /// `None` for an answer outside the set.
    pub fn number(&self, accepted: &Accepted) -> Option<Answer> {
        let fields = match self {
            Self::Decisions(_) => return Some([accepted.route as u32].into()),
            Self::Fields(fields) => fields,
        };
        let answer: Value = serde_json::from_str(&accepted.raw).ok()?;
        let number = |Field { path, values }: &Field| {
            let given = path.iter().try_fold(&answer, |value, key| value.get(key));
            values.iter().position(|value| value.as_ref() == given).map(|at| at as u32)
        };
        fields.iter().map(number).collect()
    }

    /// Every answer as [`Self::text`] writes it, or none if there are too many to try.
    pub fn texts(&self) -> Vec<String> {
        let sizes: Vec<usize> = match self {
            Self::Decisions(keys) => vec![keys.len()],
            Self::Fields(fields) => fields.iter().map(|field| field.values.len()).collect(),
        };
        let count = sizes.iter().fold(1, |count: usize, &size| count.saturating_mul(size));
        let text = |mut number: usize| {
            let digit = |size: &usize| {
                let value = number % size;
                number /= size;
                value as u32
            };
            self.text(&sizes.iter().map(digit).collect())
        };
        if count > MOST_LISTED { Vec::new() } else { (0..count).filter_map(text).collect() }
    }

    /// The answer as a model would write it. Only the model knows what it would write to take the `default` route.
    pub fn text(&self, answer: &Answer) -> Option<String> {
        let fields = match self {
            Self::Decisions(keys) => return keys[answer[0] as usize].clone(),
            Self::Fields(fields) => fields,
        };
        let mut whole = Value::Object(Default::default());
        for (Field { path, values }, &number) in fields.iter().zip(answer) {
            // An object is there even if all its fields are left out.
            let Some((last, outer)) = path.split_last() else {
                whole = values[number as usize].clone().unwrap_or_default();
                continue;
            };
            let object = outer.iter().fold(&mut whole, |value, key| &mut value[key]);
            if object.is_null() {
                *object = Value::Object(Default::default());
            }
            values[number as usize].iter().for_each(|value| object[last] = value.clone());
        }
        Some(whole.to_string())
    }

    /// For the report: the name of one field's value, such as `refund`, or `angry: true` if there are several fields.
    pub fn label(&self, field: usize, number: u32) -> String {
        let fields = match self {
            Self::Decisions(keys) => return keys[number as usize].clone().unwrap_or("default".into()),
            Self::Fields(fields) => fields,
        };
        let Field { path, values } = &fields[field];
        let value = match &values[number as usize] {
            Some(Value::String(text)) => text.clone(),
            value => value.as_ref().map_or("(none)".into(), Value::to_string),
        };
        if fields.len() == 1 { value } else { format!("{}: {value}", path.join(".")) }
    }
}

/// Fails with the path of a field whose values cannot be listed.
fn add_fields(
    root: &Value,
    schema: &Value,
    path: Vec<String>,
    is_required: bool,
    fields: &mut Vec<Field>,
) -> Result<(), Vec<String>> {
    if let Some(values) = values_of(root, schema, 0) {
        let values = values.into_iter().map(Some).chain((!is_required).then_some(None)).collect();
        fields.push(Field { path, values });
        return Ok(());
    }
    let schema = referred(root, schema).unwrap_or(schema);
    let properties = schema["properties"].as_object();
    let Some(properties) = properties.filter(|all| !all.is_empty() && is_required && path.len() < DEEPEST)
    else {
        return Err(path);
    };
    properties.iter().try_for_each(|(name, inner)| {
        let is_required = schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
        add_fields(root, inner, [&path[..], std::slice::from_ref(name)].concat(), is_required, fields)
    })
}

fn values_of(root: &Value, schema: &Value, depth: usize) -> Option<Vec<Value>> {
    if let Some(values) =
        schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(|all| &all[..]))
    {
        return Some(values.into());
    }
    let within = |inner: &Value| (depth < DEEPEST).then(|| values_of(root, inner, depth + 1)).flatten();
    let of_type = |name: &Value| match name.as_str()? {
        "boolean" => Some(vec![false.into(), true.into()]),
        "null" => Some(vec![Value::Null]),
        _ => None,
    };
    let parts: Option<Vec<_>> =
        match (schema["anyOf"].as_array().or(schema["oneOf"].as_array()), &schema["type"]) {
            (Some(choices), _) => choices.iter().map(within).collect(),
            (None, Value::Null) => return within(referred(root, schema)?),
            (None, Value::Array(names)) => names.iter().map(of_type).collect(),
            (None, name) => return of_type(name),
        };
    Some(parts?.concat())
}

fn referred<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classes(schema: &Value) -> Result<Classes, Vec<String>> {
        let mut fields = Vec::new();
        add_fields(schema, schema, Vec::new(), true, &mut fields).map(|()| Classes::Fields(fields))
    }

    #[test]
    fn every_answer_of_a_schema_is_written_as_it_was_read() {
        let schema = json!({
            "$defs": { "kind": { "enum": ["a", "b"] } },
            "required": ["kind", "mood"],
            "properties": {
                "kind": { "$ref": "#/$defs/kind" },
                "mood": { "properties": { "angry": { "type": ["boolean", "null"] } } },
                "stars": { "anyOf": [{ "const": 1 }, { "const": 2 }] },
            },
        });
        let classes = classes(&schema).unwrap();
        for text in [r#"{"kind":"b","mood":{"angry":null},"stars":2}"#, r#"{"kind":"a","mood":{}}"#] {
            assert_eq!(classes.text(&classes.number(&Accepted::unchecked(text)).unwrap()).unwrap(), text);
        }
        assert_eq!(classes.label(1, 1), "mood.angry: true");
    }

    #[test]
    fn a_field_with_no_fixed_values_is_named() {
        let schema = json!({ "required": ["a"], "properties": { "a": { "$ref": "#" } } });
        assert!(classes(&schema).is_err());
        let schema = json!({ "properties": { "ok": { "type": "boolean" }, "why": { "type": "string" } } });
        assert_eq!(classes(&schema).err().unwrap(), ["why"]);
    }
}
