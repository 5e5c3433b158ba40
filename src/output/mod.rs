//! Typed output: finding the JSON in an answer and checking it against the user's schema.

mod extract;
mod lower;

use std::rc::Rc;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

pub use self::lower::WireSchema;
use crate::background;
use crate::error::{Code, Error, Result, excerpt};
use crate::host::{Callback, Host, Parsed};

/// How many of an answer's faults the model is told about.
const FAULTS_REPORTED: usize = 5;

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct SchemaSpec {
    pub name: Option<String>,
    /// Absent for a Standard Schema that cannot describe itself.
    #[cfg_attr(test, ts(type = "unknown", optional))]
    pub json: Option<Value>,
    /// A Standard Schema's own validator: JSON text in, a list of faults out.
    pub validate: Option<Callback>,
}

pub struct Schema {
    /// What the provider is sent.
    pub wire: Option<WireSchema>,
    validator: Validator,
}

enum Validator {
    Json(Arc<jsonschema::Validator>),
    Standard(Callback),
}

/// An answer that passed its checks.
pub struct Accepted {
    pub raw: Rc<str>,
    pub parsed: Option<Parsed>,
}

impl Accepted {
    pub fn text(raw: Rc<str>) -> Self {
        Self { raw, parsed: None }
    }
}

impl Schema {
    pub fn compile(spec: SchemaSpec) -> Result<Self> {
        let validator = match (spec.validate, &spec.json) {
            (Some(callback), _) => Validator::Standard(callback),
            (None, json) => jsonschema::options()
                .should_validate_formats(true)
                .build(json.as_ref().unwrap_or(&Value::Null))
                .map(|validator| Validator::Json(Arc::new(validator)))
                .map_err(|error| Error::option(format!("not a valid JSON Schema: {}", describe(&error))))?,
        };
        Ok(Self { wire: spec.json.map(|json| WireSchema::new(spec.name.as_deref(), json)), validator })
    }

    /// Finds the one JSON value in `answer` that fits.
    pub async fn accept(&self, host: &dyn Host, answer: &str) -> Result<Accepted> {
        let text = answer.to_owned();
        let wrapped = self.wire.as_ref().is_some_and(|wire| wire.wrapped);
        let candidates = background::compute(text.len(), move || {
            let found = extract::json_values(&text).into_iter();
            found.map(|json| if wrapped { lower::unwrap(json) } else { json }.to_owned()).collect::<Vec<_>>()
        })
        .await?;

        let mut accepted = None;
        let mut fault = format!("it holds no complete JSON value: {}", excerpt(answer));
        for json in candidates {
            match self.check(host, &json).await? {
                Ok(_) if accepted.is_some() => {
                    return Err(invalid("it holds more than one JSON value that fits"));
                }
                Ok(parsed) => accepted = Some(Accepted { raw: json.into(), parsed: Some(parsed) }),
                Err(faults) => fault = faults,
            }
        }
        accepted.ok_or_else(|| invalid(&fault))
    }

    /// The outer error is a failure to check; the inner one lists what is wrong with `json`.
    async fn check(&self, host: &dyn Host, json: &str) -> Result<Result<Parsed, String>> {
        let (mut faults, parsed): (Vec<String>, _) = match &self.validator {
            Validator::Json(validator) => {
                let (validator, json) = (validator.clone(), json.to_owned());
                (background::compute(json.len(), move || json_faults(&validator, &json)).await?, Parsed::Raw)
            }
            Validator::Standard(callback) => {
                let answer = host.call(*callback, json.into()).await;
                let kept = Parsed::Kept(answer.call);
                (answer.into_json(Code::InvalidOutput)?, kept)
            }
        };
        faults.truncate(FAULTS_REPORTED);
        Ok(if faults.is_empty() { Ok(parsed) } else { Err(faults.join("; ")) })
    }
}

fn json_faults(validator: &jsonschema::Validator, json: &str) -> Vec<String> {
    match serde_json::from_str(json) {
        Ok(value) => {
            validator.iter_errors(&value).take(FAULTS_REPORTED).map(|error| describe(&error)).collect()
        }
        Err(error) => vec![error.to_string()],
    }
}

fn describe(error: &jsonschema::ValidationError) -> String {
    let fault = excerpt(&error.to_string());
    match error.instance_path().to_string() {
        path if path.is_empty() => fault,
        path => format!("{path}: {fault}"),
    }
}

fn invalid(fault: &str) -> Error {
    Error::new(Code::InvalidOutput, format!("The answer does not fit the schema: {fault}"))
}
