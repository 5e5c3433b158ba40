//! Reads which row of a routing table an answer chose.

use serde_json::{Map, Value};

use super::extract;
use crate::core::error::{Code, Error, Result, excerpt};

const DECISION: &str = "decision";
const DEFAULT: &str = "default";

/// The keys of a routing table, in its order.
#[derive(Debug)]
pub struct Choices {
    /// Trimmed and in lower case.
    keys: Vec<String>,
    written: Vec<String>,
    /// The keys as the model is told them.
    pub listed: String,
    /// The field of a JSON answer that holds its decision.
    pub field: String,
}

impl Choices {
    pub fn new<'a>(written: impl Iterator<Item = &'a str> + Clone) -> Result<Self> {
        let keys: Vec<String> = written.clone().map(normal).collect();
        if let Some((_, key)) = keys.iter().enumerate().find(|(at, key)| keys[..*at].contains(key)) {
            return Err(Error::option(format!("two keys are both \"{key}\" but for case or spaces.")));
        }
        let offered: Vec<&str> = written.clone().filter(|key| normal(key) != DEFAULT).collect();
        if offered.is_empty() {
            return Err(Error::option("it has no decision to choose."));
        }
        Ok(Self {
            keys,
            written: written.map(Into::into).collect(),
            listed: offered.join(", "),
            field: DECISION.into(),
        })
    }

    /// The answer that picks each row. The `default` row has none.
    pub fn decisions(&self) -> Vec<Option<String>> {
        self.written.iter().map(|key| (normal(key) != DEFAULT).then(|| key.clone())).collect()
    }

    /// A schema with no `decision` may have one other field that offers these choices.
    pub fn read_from(&mut self, fields: &Map<String, Value>) {
        let is_key = |value: &Value| value.as_str().is_some_and(|value| self.keys.contains(&normal(value)));
        let offers =
            |schema: &Value| schema["enum"].as_array().is_some_and(|values| values.iter().any(is_key));
        let found: Vec<_> = fields.iter().filter(|(_, schema)| offers(schema)).collect();
        if let ([(name, _)], false) = (&found[..], fields.contains_key(DECISION)) {
            self.field = (*name).clone();
        }
    }

    /// With the JSON that holds it.
    pub fn decision_in<'a>(&self, answer: &'a str) -> Option<(String, &'a str)> {
        let [json] = extract::json_values(answer)[..] else { return None };
        match serde_json::from_str::<Value>(json).ok()?.get(&self.field)? {
            Value::String(text) => Some((text.clone(), json)),
            other => Some((other.to_string(), json)),
        }
    }

    /// The `default` row is taken only when the question will not be asked again.
    pub fn pick(&self, answer: &str, last_attempt: bool) -> Result<usize> {
        let field = self.decision_in(answer);
        let decision =
            normal(field.as_ref().map_or_else(|| extract::after_reasoning(answer), |(text, _)| text));
        let row = |key: &str| self.keys.iter().position(|known| known == key);
        // Quotes, emphasis and a full stop do not make it another word.
        let found = row(&decision).or_else(|| row(decision.trim_matches(|c| "\"'`*.!".contains(c))));
        found.or_else(|| row(DEFAULT).filter(|_| last_attempt)).ok_or_else(|| {
            let message =
                format!("The decision must be one of: {}. It was \"{}\".", self.listed, excerpt(&decision));
            Error::new(Code::InvalidOutput, message)
        })
    }
}

fn normal(key: &str) -> String {
    key.trim().to_lowercase()
}
