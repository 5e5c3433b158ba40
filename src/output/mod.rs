//! Typed output: finding the JSON in an answer and checking it against the user's schema.

mod decision;
mod extract;
#[cfg(any(test, feature = "fuzz"))]
#[path = "../../fuzz/output.rs"]
pub mod fuzz;
mod guardrails;
mod lower;
mod validator;

use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

pub use self::decision::Choices;
pub use self::guardrails::Guardrails;
pub use self::lower::{WireSchema, for_anthropic, for_gemini, tool_parameters, wire_name};
pub use self::validator::JsonValidator;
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
    Json(JsonValidator),
    Standard(Callback),
}

/// An answer that passed its checks.
pub struct Accepted {
    pub raw: Rc<str>,
    pub parsed: Option<Parsed>,
    /// Which of its task's routes it leads to.
    pub route: usize,
    /// The text before a guardrail changed it.
    pub unscreened: Option<Rc<str>>,
}

/// Only a model was sent the provider's form of the schema, and answers in that form.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Model,
    HandlerOrCache,
}

/// What an answer must be.
#[derive(Clone, Copy)]
pub struct Expects<'a> {
    pub schema: Option<&'a Schema>,
    pub choices: Option<&'a Choices>,
    pub guardrails: &'a [Callback],
}

impl Expects<'_> {
    pub fn checks_anything(self) -> bool {
        self.schema.is_some() || self.choices.is_some() || !self.guardrails.is_empty()
    }

    pub async fn accept(
        self,
        host: &dyn Host,
        answer: &str,
        origin: Origin,
        last_attempt: bool,
    ) -> Result<Accepted> {
        let mut shaped = self.shape(host, answer, origin).await;
        if !self.guardrails.is_empty() {
            // An answer that does not fit is screened too, since the error quotes it.
            let text = shaped.as_ref().map_or_else(|_| answer.into(), |accepted| accepted.raw.clone());
            let screening = guardrails::screen(host, self.guardrails, &text, Code::OutputBlocked, "answer");
            if let Some(changed) = Box::pin(screening).await? {
                let reshaped = self.shape(host, &changed, Origin::HandlerOrCache).await;
                shaped = reshaped.map(|accepted| Accepted { unscreened: Some(text), ..accepted });
            }
        }
        let mut accepted = shaped?;
        if let Some(choices) = self.choices {
            accepted.route = choices.pick(&accepted.raw, last_attempt)?;
        }
        Ok(accepted)
    }

    async fn shape(self, host: &dyn Host, answer: &str, origin: Origin) -> Result<Accepted> {
        match self.schema {
            Some(schema) => Box::pin(schema.accept(host, answer, origin)).await,
            None => Ok(Accepted { raw: answer.into(), parsed: None, route: 0, unscreened: None }),
        }
    }
}

impl Schema {
    pub fn compile(spec: SchemaSpec) -> Result<Self> {
        let validator = match (spec.validate, &spec.json) {
            (Some(callback), _) => Validator::Standard(callback),
            (None, json) => Validator::Json(JsonValidator::of(json.as_ref().unwrap_or(&Value::Null))?),
        };
        Ok(Self { wire: spec.json.map(|json| WireSchema::new(spec.name.as_deref(), json)), validator })
    }

    /// Finds the one JSON value in `answer` that fits.
    async fn accept(&self, host: &dyn Host, answer: &str, origin: Origin) -> Result<Accepted> {
        let text = answer.to_owned();
        let wrapped = origin == Origin::Model && self.wire.as_ref().is_some_and(|wire| wire.wrapped);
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
                Ok(parsed) => {
                    accepted =
                        Some(Accepted { raw: json.into(), parsed: Some(parsed), route: 0, unscreened: None })
                }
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
                (background::compute(json.len(), move || validator.faults(&json)).await?, Parsed::Raw)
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

fn invalid(fault: &str) -> Error {
    Error::new(Code::InvalidOutput, format!("The answer does not fit the schema: {fault}"))
}
