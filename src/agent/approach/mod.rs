//! How an agent goes about an answer: whether it plans, whether it reviews, and how freely it uses tools.

pub(super) mod autonomy;
mod planning;
mod reflection;
mod stages;

use std::cell::OnceCell;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

pub use self::autonomy::Autonomy;
use self::planning::{Planning, PlanningSpec};
use self::reflection::Reflection;
pub(super) use self::stages::Offer;
use self::stages::Stages;
use super::agent_loop::Exchange;
use super::{AgentRequest, CallStats, FallbackSpec, Member, RunContext, StreamMode};
use crate::core::error::{Error, Result};
use crate::core::key::Key;
use crate::model::Llm;
use crate::output::{Schema, SchemaSpec};

/// A task's option takes the place of its agent's, unless it is absent.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct ApproachSpec {
    reflection: Option<Switch<reflection::ReflectionSpec>>,
    planning: Option<Switch<PlanningSpec>>,
    autonomy: Option<Switch<Autonomy>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
enum Switch<T> {
    Off,
    On(T),
}

fn switch<Spec, T: Clone>(
    given: Option<Switch<Spec>>,
    usual: &Option<T>,
    compile: impl FnOnce(Spec) -> Result<T>,
) -> Result<Option<T>> {
    match given {
        None => Ok(usual.clone()),
        Some(Switch::Off) => Ok(None),
        Some(Switch::On(spec)) => compile(spec).map(Some),
    }
}

#[derive(Default)]
pub struct Approach {
    reflection: Option<Rc<Reflection>>,
    planning: Option<Rc<Planning>>,
    pub autonomy: Option<Autonomy>,
    critic: OnceCell<Box<Member>>,
    planner: OnceCell<Box<Member>>,
}

/// A copy is for a member with another model or other settings, so it makes its own critic and planner.
impl Clone for Approach {
    fn clone(&self) -> Self {
        let (reflection, planning) = (self.reflection.clone(), self.planning.clone());
        Self { reflection, planning, autonomy: self.autonomy, ..Self::default() }
    }
}

impl Approach {
    pub fn with(&self, own: ApproachSpec) -> Result<Self> {
        Ok(Self {
            reflection: switch(own.reflection, &self.reflection, |spec| Reflection::new(spec).map(Rc::new))?,
            planning: switch(own.planning, &self.planning, |spec| Planning::new(spec).map(Rc::new))?,
            autonomy: switch(own.autonomy, &self.autonomy, Ok)?,
            ..Self::default()
        })
    }

    /// Whether one answer is made of several.
    pub fn has_stages(&self) -> bool {
        self.reflection.is_some() || self.planning.is_some()
    }

    /// The fewest and the most requests for one answer, without tools and retries.
    pub fn requests(&self) -> (usize, usize) {
        let planned = self.planning.as_ref().map_or((1, 1), |planning| planning.requests());
        let reviewed = self.reflection.as_ref().map_or((0, 0), |reflection| reflection.requests());
        (planned.0 + reviewed.0, planned.1 + reviewed.1)
    }

    /// The most of those that are offered tools: a plan's steps, or else the draft and its revisions.
    pub fn requests_with_tools(&self) -> usize {
        match (&self.planning, &self.reflection) {
            (Some(planning), _) => planning.max_steps,
            (None, reflection) => 1 + reflection.as_ref().map_or(0, |reflection| reflection.rounds),
        }
    }

    /// `key`, changed by whatever here shapes an answer. Approvals do not: the tools that have run under
    /// one rule must not run again under another.
    pub fn mark(&self, key: Key) -> Key {
        let only_suggests = self.autonomy.is_some_and(Autonomy::only_suggests);
        if !self.has_stages() && !only_suggests {
            return key;
        }
        let reflection = self.reflection.as_ref().map(|reflection| reflection.identity());
        let planning = self.planning.as_ref().map(|planning| planning.identity());
        key.with([json!([reflection, planning, only_suggests]).to_string()])
    }

    /// As [`Self::mark`], within this process, which can also tell the user's functions and model objects apart.
    pub fn cache_mark(&self) -> String {
        let mark = self.mark(Key::ROOT);
        if mark == Key::ROOT {
            return String::new();
        }
        let stop_when = self.reflection.as_ref().and_then(|reflection| reflection.stop_when());
        let llms = [
            self.reflection.as_ref().and_then(|own| own.llm()),
            self.planning.as_ref().and_then(|own| own.llm()),
        ];
        let objects = llms.map(|spec| match spec?.llm {
            Llm::Own(callback) | Llm::Sdk { callback, .. } => Some(callback.id),
            Llm::Named(_) => None,
        });
        format!(" {mark} {:?} {objects:?}", stop_when.map(|callback| callback.id))
    }
}

impl Member {
    /// Its critic and its planner, if it has them.
    pub fn advisers(&self) -> impl Iterator<Item = &Self> {
        let Approach { reflection, planning, .. } = &self.approach;
        let critic = reflection.as_ref().map(|reflection| self.critic(reflection));
        critic.into_iter().chain(planning.as_ref().map(|planning| self.planner(planning)))
    }

    fn critic(&self, reflection: &Reflection) -> &Self {
        self.approach.critic.get_or_init(|| self.adviser(reflection.llm()).into())
    }

    fn planner(&self, planning: &Planning) -> &Self {
        self.approach.planner.get_or_init(|| self.adviser(planning.llm()).into())
    }
}

/// Answers `ask` by the stages of its member's approach.
pub(super) async fn answer(
    ask: &AgentRequest<'_>,
    ctx: &RunContext,
    stats: &mut CallStats,
) -> Result<Exchange> {
    let Approach { reflection, planning, .. } = &ask.member.approach;
    // A critic that lacks its key fails now, and not once the draft is paid for.
    for adviser in ask.member.advisers() {
        adviser.model.connect(&*ctx.host).await?;
    }
    let mut stages = Stages::new(ask, ctx, stats);
    // An answer that may yet be revised is shown to nobody.
    let stream_mode = if reflection.is_some() { StreamMode::Nobody } else { ask.stream_mode };
    let mut draft = match planning {
        Some(planning) => planning.answer(&mut stages, stream_mode).await?,
        None => stages.draft(ask.turns.clone(), Offer::AsAsked, stream_mode).await?,
    };
    if let Some(reflection) = reflection {
        draft = reflection.improve(&mut stages, draft).await?;
    }
    Ok(stages.finish(draft))
}

fn schema_of(name: &str, properties: Value) -> Result<Schema> {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    let json = json!({ "type": "object", "properties": properties, "required": required });
    Schema::compile(SchemaSpec { name: Some(name.into()), json: Some(json), declared: None, validate: None })
}

fn check_llm(option: &str, llm: Option<&FallbackSpec>) -> Result<()> {
    llm.map_or(Ok(()), |llm| llm.settings.check()).map_err(|error| error.within(format_args!("{option}.llm")))
}

fn read<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(Error::internal)
}
