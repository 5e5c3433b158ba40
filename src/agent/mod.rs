//! An agent: instructions and a model, asked until the answer is acceptable.

mod ask;
mod cache;
pub mod chat;
pub mod recall;
pub mod retry;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde::Deserialize;

pub use self::ask::{Ask, Tally};
use self::cache::Cache;
use self::recall::Recall;
use self::retry::Policy;
use crate::error::Result;
use crate::host::{Host, Usage};
use crate::model::{Llm, Model, Settings, Turn};
use crate::output::{Schema, SchemaSpec};
use crate::template::{Slot, Template};

const DEFAULT_ATTEMPTS: u32 = 3;

/// The one slot that instructions can hold.
pub const PREVIOUS_RESULT: &str = "previous_result";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct AgentSpec {
    #[serde(flatten)]
    persona: Persona,
    llm: Option<Llm>,
    settings: Settings,
    schema: Option<SchemaSpec>,
    recall: Option<Recall>,
    attempts: Option<u32>,
    retry_delay_ms: Option<f64>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
struct Persona {
    instructions: String,
    markdown: Option<bool>,
}

impl Persona {
    fn into_system_message(self) -> String {
        let format = self.markdown.map(|markdown| match markdown {
            true => "Format your answer in Markdown.",
            false => "Answer in plain text, without Markdown.",
        });
        let parts = [self.instructions.as_str()].into_iter().chain(format);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }
}

pub struct Agent {
    instructions: Template,
    pub model: Rc<Model>,
    pub schema: Option<Schema>,
    /// For chats. A task has its own.
    recall: Recall,
    pub retry: Policy,
    cache: Cache,
    pub history: RefCell<Vec<Turn>>,
}

impl Agent {
    pub fn new(spec: AgentSpec) -> Result<Self> {
        Ok(Self {
            instructions: Template::parse(spec.persona.into_system_message()),
            model: Rc::new(Model::new(spec.llm, spec.settings)?),
            schema: spec
                .schema
                .map(Schema::compile)
                .transpose()
                .map_err(|error| error.within("outputSchema"))?,
            recall: spec.recall.unwrap_or_default(),
            retry: Policy {
                attempts: spec.attempts.unwrap_or(DEFAULT_ATTEMPTS),
                delay_ms: spec.retry_delay_ms.unwrap_or(0.0),
            },
            cache: Cache::default(),
            history: RefCell::default(),
        })
    }

    pub fn quotes_previous_result(&self) -> bool {
        self.instructions.slots().any(|slot| slot.name == PREVIOUS_RESULT)
    }

    pub fn system_message(&self, previous_result: &str) -> String {
        self.instructions.fill(|Slot { name, .. }| (name == PREVIOUS_RESULT).then_some(previous_result))
    }
}

/// What all the calls of one run share.
pub struct Scope {
    pub host: Rc<dyn Host>,
    usage: Cell<Usage>,
}

impl Scope {
    pub fn new(host: Rc<dyn Host>) -> Self {
        Self { host, usage: Cell::default() }
    }

    pub fn usage(&self) -> Usage {
        self.usage.get()
    }

    fn spend(&self, tally: &mut Tally, usage: Usage) {
        tally.usage = tally.usage + usage;
        self.usage.set(self.usage.get() + usage);
    }
}
