//! Typed output: finding the JSON in an answer and checking it against the user's schema.

mod checker;
mod decision;
mod doubt;
mod explain;
mod extract;
mod fit;
#[cfg(any(test, feature = "fuzz"))]
#[path = "../../fuzz/output.rs"]
pub mod fuzz;
mod guardrails;
mod js_types;
mod lower;
mod parameters;
pub mod shape;
mod validator;

use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

pub use self::checker::CheckedJson;
pub use self::checker::Checker;
pub use self::decision::Choices;
use self::fit::Writer;
pub use self::guardrails::{GuardrailIds, GuardrailSet, Guardrails, Side};
pub use self::lower::{Dialect, Lowered, WireSchema, outline, wire_name};
pub use self::parameters::Parameters;
use self::validator::JsonValidator;
use crate::core::background;
use crate::core::error::{Code, Error, Result, excerpt};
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
    /// A Standard Schema's own description of itself, to which `json` adds JavaScript's types.
    #[cfg_attr(test, ts(type = "unknown", optional))]
    pub declared: Option<Value>,
    /// A Standard Schema's own validator: JSON text in, a list of faults out.
    pub validate: Option<Callback<CheckedJson, Vec<String>>>,
}

pub struct Schema {
    /// What the provider is sent.
    pub wire: Option<WireSchema>,
    checker: Checker,
    validate: Option<Callback<CheckedJson, Vec<String>>>,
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

impl Accepted {
    pub fn unchecked(text: impl Into<Rc<str>>) -> Self {
        Self { raw: text.into(), parsed: None, route: 0, unscreened: None }
    }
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
    pub guardrails: &'a [GuardrailSet],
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
            let screening = Side::Output.screen(host, self.guardrails, &text);
            if let Some(changed) = Box::pin(screening).await? {
                let reshaped = self.shape(host, &changed, Origin::HandlerOrCache).await;
                shaped = reshaped.map(|accepted| Accepted { unscreened: Some(text), ..accepted });
            }
        }
        let mut accepted = shaped?;
        if let Some(choices) = self.choices {
            let field = (origin == Origin::Model).then(|| choices.decision_in(&accepted.raw)).flatten();
            if let Some(doubt) = field.and_then(|(_, json)| doubt::about(&accepted.raw, json)) {
                return Err(ambiguous(doubt));
            }
            accepted.route = choices.pick(&accepted.raw, last_attempt)?;
        }
        Ok(accepted)
    }

    async fn shape(self, host: &dyn Host, answer: &str, origin: Origin) -> Result<Accepted> {
        match self.schema {
            Some(schema) => Box::pin(schema.accept(host, answer, origin)).await,
            None => Ok(Accepted::unchecked(answer)),
        }
    }
}

impl Schema {
    pub fn compile(SchemaSpec { name, mut json, declared, validate }: SchemaSpec) -> Result<Self> {
        let checker = Checker::compile(json.as_mut().unwrap_or(&mut Value::Null), validate.is_some())?;
        let wire = json.map(|json| WireSchema::new(name.as_deref(), json, declared));
        Ok(Self { wire, checker, validate })
    }

    /// Finds the one JSON value in `answer` that fits.
    async fn accept(&self, host: &dyn Host, answer: &str, origin: Origin) -> Result<Accepted> {
        let (text, checker) = (answer.to_owned(), self.checker.clone());
        let writer = if origin == Origin::Model { Writer::Model } else { Writer::Program };
        let unwrap = self.wire.as_ref().filter(|_| origin == Origin::Model).map(WireSchema::unwrapper);
        let candidates = background::compute(text.len(), move || {
            let check = |json| {
                let doubt = (writer == Writer::Model).then(|| doubt::about(&text, json)).flatten();
                (checker.check(unwrap.map_or(json, |unwrap| unwrap(json)).into(), writer), doubt)
            };
            extract::json_values(&text).into_iter().map(check).collect::<Vec<_>>()
        })
        .await?;

        let (mut accepted, mut fault) = (None, None);
        for (mut checked, doubt) in candidates {
            let mut parsed = Parsed::Raw;
            if let Some(callback) = self.validate {
                let reply = host.call(callback, checked.argument()).await;
                parsed = Parsed::Kept(reply.answer.call);
                let faults = reply.into_json(Code::InvalidOutput)?;
                checked.faults = if faults.is_empty() { checked.faults } else { faults };
                checked.faults.truncate(FAULTS_REPORTED);
            }
            if !checked.faults.is_empty() {
                fault = Some(checked.faults.join("; "));
            } else if accepted.replace((checked.json, parsed, doubt)).is_some() {
                return Err(invalid("it holds more than one JSON value that fits"));
            }
        }
        let no_value = || format!("it holds no complete JSON value: {}", excerpt(answer));
        match accepted {
            Some((json, parsed, None)) => {
                Ok(Accepted { raw: json.into(), parsed: Some(parsed), route: 0, unscreened: None })
            }
            Some((.., Some(doubt))) => Err(ambiguous(doubt)),
            None => Err(invalid(&fault.unwrap_or_else(no_value))),
        }
    }
}

fn invalid(fault: &str) -> Error {
    Error::new(Code::InvalidOutput, format!("The answer does not fit the schema: {fault}"))
}

fn ambiguous(doubt: &str) -> Error {
    Error::new(Code::InvalidOutput, format!("The answer is ambiguous: {doubt}. Give one JSON value alone."))
}
