//! What a task is to do, checked and compiled once.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::cascade::{CascadeOption, CascadeSpec};
use super::item::{Loop, LoopSpec};
use super::output_file::{OutputFile, OutputFileSpec};
use super::{Branch, InnerTeam, Reducer, Reference, Source};
use crate::agent::approach::ApproachSpec;
use crate::agent::recall::Recall;
use crate::agent::tools::{self, Tool, ToolSpec};
use crate::agent::{AnswerTimes, FallbackSpec, Member};
use crate::core::error::{Error, Result};
use crate::core::ids::TaskId;
use crate::core::key::Key;
use crate::core::retry::{DEFAULT_ATTEMPTS, Policy};
use crate::core::template::Template;
use crate::host::Host;
use crate::model::Settings;
use crate::output::{Expects, GuardrailIds, Guardrails, Schema, SchemaSpec};

/// Says nothing, so it is left out of prompts.
const DEFAULT_EXPECTED_OUTPUT: &str = "Complete the task successfully";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct WorkSpec {
    description: String,
    expected_output: Option<String>,
    /// Its index among the plan's agents. A task with none has a handler or a team.
    agent: Option<usize>,
    fallback: Option<Vec<FallbackSpec>>,
    images: Option<Vec<String>>,
    attachments: Option<Vec<String>>,
    schema: Option<Box<SchemaSpec>>,
    tools: Option<Vec<ToolSpec>>,
    guardrails: Option<Box<Guardrails>>,
    recall: Option<Box<Recall>>,
    looping: Option<Box<LoopSpec>>,
    output_file: Option<Box<OutputFileSpec>>,
    approval: Option<Approval>,
    cascade: Option<CascadeSpec>,
    approach: Option<Box<ApproachSpec>>,
    /// In place of its agent's.
    #[cfg_attr(test, ts(type = "Omit<Settings, 'stream'>", optional))]
    settings: Option<Box<Settings>>,
    caching: Option<bool>,
    attempts: Option<u32>,
    retry_delay_ms: Option<f64>,
    start_hooks: Option<bool>,
    complete_hooks: Option<bool>,
}

impl WorkSpec {
    /// The name of the loop that it reduces.
    pub fn reduced(&self) -> Option<&String> {
        Some(&self.looping.as_ref()?.reduce.as_ref()?.of)
    }

    /// Gives a handler the attempts of a model, unless its task names a number.
    pub fn retry_handler(&mut self) {
        if self.agent.is_none() {
            self.attempts.get_or_insert(DEFAULT_ATTEMPTS);
        }
    }
}

/// What a person must approve.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Approval {
    Input,
    Result,
}

/// Digests of what only the host can see of a task, such as its code.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Fingerprint {
    pub today: String,
    /// Its `version` option, as JSON.
    pub version: Option<String>,
    /// Those of a model's answer. A handler's are part of `today`.
    pub guardrails: GuardrailIds,
}

pub struct Task {
    pub id: TaskId,
    /// That of a step follows that of its outer task, as in `tickets.sort`.
    pub name: String,
    /// What its own team calls it.
    pub own_name: Rc<str>,
    pub description: Template,
    pub expected_output: Option<Template>,
    /// The first `images` of them were given as such.
    pub attachments: Vec<Template>,
    pub images: usize,
    /// `None` when a handler or a team does the work.
    pub member: Option<Rc<Member>>,
    pub team: Option<Box<InnerTeam>>,
    /// Its steps' too, if they are to tasks outside its team.
    pub references: Vec<Reference>,
    /// As a loop, it may have more items under way than it began with: it asks a provider, and no `concurrency` is set.
    pub may_widen: bool,
    /// The tasks that reduce its results.
    pub reducers: Vec<Reducer>,
    own_schema: Option<Box<Schema>>,
    pub tools: Vec<Rc<Tool>>,
    /// Its agent's and then its own.
    pub guardrails: Guardrails,
    pub branch: Option<Box<Branch>>,
    pub recall: Option<Box<Recall>>,
    pub looping: Option<Rc<Loop>>,
    pub output_file: Option<Box<OutputFile>>,
    pub approval: Option<Approval>,
    pub cascade: Option<Box<CascadeOption>>,
    pub fingerprint: RefCell<Fingerprint>,
    /// A digest of what input guardrails last made of the start that its rows share.
    pub screened_start: Cell<Option<Key>>,
    pub answer_times: AnswerTimes,
    pub caching: bool,
    /// Its failure is planned for.
    pub may_fail: bool,
    /// In an evaluation, it is another form of the task before it, and may share that one's stored answers with a real run.
    pub is_variant: bool,
    pub retry: Policy,
    pub start_hooks: bool,
    pub complete_hooks: bool,
}

impl Task {
    pub fn new(
        id: TaskId,
        (prefix, own_name): (&str, String),
        spec: WorkSpec,
        mut branch: Option<Branch>,
        members: &[Rc<Member>],
    ) -> Result<Self> {
        let name = [prefix, &own_name].concat();
        let member =
            spec.agent.map(|at| members.get(at).cloned().ok_or_else(|| Error::internal("no such agent")));
        let member = match (member.transpose()?, spec.settings) {
            (Some(member), Some(own)) => {
                Some(member.with(*own).map_err(|error| error.within(format_args!("Task \"{name}\"")))?.into())
            }
            (member, _) => member,
        };
        let member = match (member, spec.fallback) {
            (Some(member), Some(specs)) => Some(
                member.with_fallback(specs).map_err(|error| error.within(format_args!("Task \"{name}\"")))?,
            ),
            (member, _) => member,
        };
        let member = match (member, spec.approach) {
            (Some(member), Some(own)) => Some(
                member.with_approach(*own).map_err(|error| error.within(format_args!("Task \"{name}\"")))?,
            ),
            (member, _) => member,
        };
        // A handler may have side effects, so it runs once unless its task says otherwise.
        let usual =
            member.as_ref().map_or(Policy { attempts: 1, delay_ms: 0.0 }, |member| member.agent.retry);
        let schema = spec.schema.map(|schema| Schema::compile(*schema).map(Box::new)).transpose();
        let looping = spec.looping.map(|looping| Loop::new(*looping).map(Rc::new)).transpose();
        let looping = looping.map_err(|error| error.within(format_args!("Task \"{name}\"")))?;
        if looping.is_some() && matches!(branch, Some(Branch::Table(_))) {
            let why = "a loop gives no single decision to route by. Put routing on a task after it.";
            return Err(Error::option(format!("Task \"{name}\": {why}")));
        }
        let of_agent = member.as_ref().map_or(&[][..], |member| &member.tools);
        let tools = tools::compile_beside(spec.tools.unwrap_or_default(), of_agent);
        let mut guardrails =
            member.as_ref().map(|member| member.agent.guardrails.clone()).unwrap_or_default();
        if let Some(own) = spec.guardrails {
            guardrails.input.extend(own.input);
            guardrails.output.extend(own.output);
        }
        let mut task = Self {
            id,
            tools: tools.map_err(|error| error.within(format_args!("Task \"{name}\"")))?,
            guardrails,
            caching: spec.caching.unwrap_or(member.as_ref().is_some_and(|member| member.agent.caching)),
            branch: None,
            recall: spec.recall,
            looping,
            output_file: spec.output_file.map(|output| Box::new(OutputFile::new(*output))),
            approval: spec.approval,
            cascade: None,
            fingerprint: RefCell::default(),
            screened_start: Cell::default(),
            answer_times: AnswerTimes::default(),
            description: Template::parse(spec.description),
            expected_output: (spec.expected_output)
                .filter(|text| !text.trim().is_empty() && text != DEFAULT_EXPECTED_OUTPUT)
                .map(Template::parse),
            images: spec.images.as_ref().map_or(0, Vec::len),
            attachments: spec
                .images
                .into_iter()
                .chain(spec.attachments)
                .flatten()
                .map(Template::parse)
                .collect(),
            member,
            own_schema: schema
                .map_err(|error| error.within(format_args!("Task \"{name}\": outputPydantic")))?,
            retry: Policy {
                attempts: spec.attempts.unwrap_or(usual.attempts),
                delay_ms: spec.retry_delay_ms.unwrap_or(usual.delay_ms),
            },
            start_hooks: spec.start_hooks == Some(true),
            complete_hooks: spec.complete_hooks == Some(true),
            name,
            own_name: own_name.into(),
            team: None,
            may_fail: false,
            is_variant: false,
            references: Vec::new(),
            may_widen: false,
            reducers: Vec::new(),
        };
        if let (Some(Branch::Table(choices)), Some(fields)) = (&mut branch, task.declared_fields()) {
            choices.read_from(fields);
        }
        task.branch = branch.map(Box::new);
        let cascade = spec.cascade.map(|spec| CascadeOption::new(spec, &task).map(Box::new)).transpose();
        task.cascade = cascade.map_err(|error| error.within(format_args!("Task \"{}\"", task.name)))?;
        Ok(task)
    }

    pub fn expects(&self) -> Expects<'_> {
        Expects {
            guardrails: &self.guardrails.output,
            schema: self.own_schema.as_deref().or_else(|| self.member.as_ref()?.agent.schema.as_ref()),
            choices: if let Some(Branch::Table(choices)) = self.branch.as_deref() {
                Some(choices)
            } else {
                None
            },
        }
    }

    pub async fn model_name(&self, host: &dyn Host) -> Result<Option<String>> {
        let Some(member) = self.members().next() else { return Ok(None) };
        Ok(Some(member.model.connect(host).await?.model_name().into()))
    }

    /// The fields of its schema, if that is of an object whose fields are known.
    pub fn declared_fields(&self) -> Option<&Map<String, Value>> {
        let object = self.expects().schema?.wire.as_ref().filter(|wire| !wire.wrapped)?;
        object.json.get("properties")?.as_object()
    }

    /// The steps of its team and of theirs, in the order of their ids.
    pub fn all_steps(&self) -> Vec<&Self> {
        self.team.as_ref().map_or_else(Vec::new, |team| with_steps(team.steps()))
    }

    /// Its own agent, or those of its steps.
    pub fn members(&self) -> impl Iterator<Item = &Rc<Member>> {
        self.member.iter().chain(self.all_steps().into_iter().flat_map(|step| &step.member))
    }

    /// Whether it does, or a step of its team.
    pub fn asks_a_model(&self) -> bool {
        self.member.is_some() || self.team.iter().flat_map(|team| team.steps()).any(Self::asks_a_model)
    }

    /// Whether it, or a step of its team, is a loop that writes a model's answers to a file.
    pub fn files_answers(&self) -> bool {
        self.output_file.is_some() && self.looping.is_some() && self.asks_a_model()
            || self.team.iter().flat_map(|team| team.steps()).any(Self::files_answers)
    }

    pub fn is_handler(&self) -> bool {
        self.member.is_none() && self.team.is_none()
    }

    /// Whether it is one, or a step of its team.
    pub fn has_handler(&self) -> bool {
        self.is_handler() || self.team.iter().flat_map(|team| team.steps()).any(Self::has_handler)
    }

    pub fn reference(&self, name: &str) -> Option<&Reference> {
        self.references.iter().find(|reference| reference.name == name)
    }

    pub fn is_quoting(&self, task: TaskId) -> bool {
        self.references.iter().any(|reference| reference.task == task)
    }

    /// Its `{{slots}}` and the names that its steps leave open, each with whether an item or a variable must fill it.
    pub fn slots(&self) -> impl Iterator<Item = (&str, bool)> {
        let own = self.templates().flat_map(Template::slots).filter(|slot| slot.doubled);
        let of_steps = self.team.iter().flat_map(|team| &team.open_names);
        own.map(|slot| (slot.name, self.reference(slot.name).is_none()))
            .chain(of_steps.map(|(name, is_required)| (name.as_str(), *is_required)))
    }

    /// All that its own options name: in slots, in its `when`, and as what it loops over.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let (list, path) = match self.looping.as_ref().map(|looping| &looping.source) {
            Some(Source::List(name)) => (Some(name.clone()), &[][..]),
            Some(Source::File(path, _)) => (None, std::slice::from_ref(path)),
            Some(Source::Files(globs)) => (None, &globs.patterns[..]),
            Some(Source::Results(_)) | None => (None, &[][..]),
        };
        let judged = match self.branch.as_deref() {
            Some(Branch::When(condition)) => condition.variables(),
            _ => Vec::new(),
        };
        let slots = self.templates().chain(path).flat_map(Template::slots).filter(|slot| slot.doubled);
        slots.map(|slot| slot.name.to_owned()).chain(judged).chain(list)
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        [&self.description].into_iter().chain(&self.expected_output).chain(&self.attachments)
    }
}

/// `tasks` and then all their steps, in the order of their ids.
pub fn with_steps(tasks: &[Task]) -> Vec<&Task> {
    tasks.iter().chain(tasks.iter().flat_map(Task::all_steps)).collect()
}
