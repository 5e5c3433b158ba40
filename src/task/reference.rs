//! Results by name: `{{sort.topic}}` is a field of an earlier task's result, and `{{sort.output}}` its text.

use std::borrow::Cow;
use std::rc::Rc;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{Earlier, Output, WorkItem};
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::ids::TaskId;
use crate::io::rows::{Row, json_text};

/// A name in a task's options that stands for another task's result.
#[derive(Clone)]
pub struct Reference {
    /// As it is written.
    pub name: String,
    pub task: TaskId,
    /// `None` for the result's text.
    pub field: Option<String>,
    /// A schema has the field, so a result that lacks it has left it empty.
    pub is_declared: bool,
}

impl WorkItem<'_> {
    /// What `name` stands for, if it is a reference. It is empty while its task has no result.
    pub fn referred(&self, name: &str) -> Option<Result<Cow<'_, str>>> {
        let Reference { task, field, is_declared, .. } = self.task.reference(name)?;
        if !self.run.executor.is_real() && !self.refers_to_stored(name) {
            return Some(Ok(format!("[{name}]").into()));
        }
        let Some(earlier) = self.context.earlier.iter().rfind(|earlier| earlier.task == *task) else {
            return Some(Ok("".into()));
        };
        let Some(field) = field else { return Some(Ok(earlier.output.text().into())) };
        let value = earlier.output.field(field).or_else(|| is_declared.then(String::new));
        Some(value.map(Cow::Owned).ok_or_else(|| {
            let (task, text) = (&earlier.name, excerpt(earlier.output.text()));
            let message = format!(
                "{{{{{name}}}}} is no variable, and the result of \"{task}\" has no such field: {text}"
            );
            Error::new(Code::BadVariable, message)
        }))
    }

    /// A JSON object of the fields of `earlier` that its task names, if it names any.
    pub(super) fn fields_of(&self, earlier: &Earlier) -> Option<Rc<str>> {
        let named = self.task.references.iter().filter(|reference| reference.task == earlier.task);
        let paths = named.filter_map(|reference| reference.field.as_deref());
        let fields: Map<_, _> =
            paths.filter_map(|path| Some((path.to_owned(), earlier.output.field(path)?.into()))).collect();
        (!fields.is_empty()).then(|| Value::Object(fields).to_string().into())
    }
}

impl Output {
    /// As it goes into a prompt. A loop's is the JSON list of each item's.
    fn field(&self, path: &str) -> Option<String> {
        let Self::Items(items) = self else { return field_of(self.fields(), path) };
        let values: Vec<_> =
            (0..items.outputs.len()).map(|index| json_at(items.item(index)?.fields(), path)).collect();
        let texts: Vec<_> = values.iter().map(|value| value.as_deref().unwrap_or("null")).collect();
        (values.is_empty() || values.iter().any(Option::is_some)).then(|| format!("[{}]", texts.join(",")))
    }
}

/// The text of the value at `path` in `json`.
pub fn field_of(json: &str, path: &str) -> Option<String> {
    json_at(json, path).map(|value| json_text(&value).into())
}

/// A text on the way may itself be JSON, as a handler's result is.
fn json_at(json: &str, path: &str) -> Option<String> {
    serde_json::from_str::<IgnoredAny>(json).ok()?;
    let row = Row::of_json(json.trim().into());
    row.json_field(path).map(Into::into).or_else(|| {
        let (first, rest) = path.split_once('.')?;
        json_at(&row.field(first)?, rest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_by_its_path_and_keeps_its_digits() {
        let json = r#"{"order":{"id":12345678901234567890,"tags":["a"]},"found":"{\"to\":\"x\"}"}"#;
        let cases = [
            ("order.id", Some("12345678901234567890")),
            ("order.tags", Some(r#"["a"]"#)),
            ("order.tags.0", Some("a")),
            ("found.to", Some("x")),
            ("order.sum", None),
        ];
        cases.into_iter().for_each(|(path, text)| assert_eq!(field_of(json, path).as_deref(), text));
        assert_eq!(field_of("{ not JSON", "a"), None);
    }
}
