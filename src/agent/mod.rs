//! An agent: instructions, a model and tools, asked until the answer is acceptable.

mod agent_loop;
pub mod approach;
pub mod approval;
pub mod batch;
pub mod budget;
pub mod caller;
pub mod chat;
mod definition;
mod follow_ups;
mod history;
mod layers;
mod member;
pub mod nested;
pub mod recall;
pub mod relay;
pub mod replay;
mod tool_calls;
mod tool_failures;
pub mod tools;
mod web;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

pub use self::agent_loop::AgentRequest;
use self::approval::{Checkpoint, Decisions};
use self::budget::Budget;
pub use self::definition::{Agent, PREVIOUS_RESULT};
pub use self::layers::StreamMode;
pub use self::layers::answer_times::AnswerTimes;
pub use self::layers::fallback::FallbackSpec;
pub use self::member::Member;
use crate::core::error::Error;
use crate::core::ids::SpanId;
use crate::core::key::Key;
use crate::core::page::Sources;
use crate::core::usage::Usage;
use crate::host::event::{EngineEvent, Listening};
use crate::host::{Host, HostRequest, WorkId};
use crate::model::limits::Limiter;
use crate::store::journal::Journal;

/// What all the calls of one run share.
pub struct RunContext {
    pub host: Rc<dyn Host>,
    pub budget: Option<Box<Budget>>,
    pub journal: Option<Box<Journal>>,
    pub batches: std::cell::OnceCell<Rc<batch::Batches>>,
    pub decisions: Decisions,
    pub recent_steps: replay::RecentSteps,
    pub listening: Listening,
    /// Other processes work on the same run, within the same rate limits.
    pub is_shared: bool,
    pub link: Rc<nested::Link>,
    usage: Cell<Usage>,
    told_of_rate_limit: Cell<bool>,
    told_of_failed_tool: Cell<bool>,
    /// The models that have answered in this run, each known by its limiter.
    answered: RefCell<Vec<Arc<Limiter>>>,
}

/// What an answer cost, whether or not one came.
#[derive(Clone, Default)]
pub struct CallStats {
    pub attempts: u32,
    pub cached: bool,
    pub usage: Usage,
    /// The agent that took over, if one did.
    pub handed_to: Option<String>,
    /// The model that answered last, if its agent has a fallback.
    pub model: Option<String>,
    pub sources: Sources,
    /// Where the turns and tool results on the way to it are stored.
    pub checkpoint: Option<Checkpoint>,
    /// The task that it is for, and the tool call within that if a manager asked for it.
    pub work_id: Option<WorkId>,
    pub parent_span: Option<SpanId>,
    /// Why each attempt but the last failed.
    pub faults: Vec<String>,
    /// The failures of the tools that the answer had to do without, which make it degraded.
    pub tool_faults: Vec<String>,
    /// A digest of the task's guardrails, by which a stored turn says what it has passed.
    pub guardrails: Option<Key>,
    /// The answer is one that an earlier call of the run gave.
    pub replayed: bool,
    /// A nested call's key leaves out this many turns of history, and has its work item's earlier questions instead.
    pub earlier_turns: usize,
    pub earlier_questions: Vec<Key>,
    /// Others like it have been answered quickly, so it need not be streamed.
    pub is_quick: bool,
    /// How long the slowest of its requests took.
    pub slowest: Option<std::time::Duration>,
    /// The strictest of the agents that the work has passed through.
    pub autonomy: Option<approach::Autonomy>,
    /// The answer is a stage of another, and no record will hold it.
    pub keeps_answer: bool,
    pub workings: Option<Box<crate::host::Workings>>,
    /// The turns that a request may leave out.
    pub history: Option<Rc<history::window::History>>,
}

impl RunContext {
    pub fn new(host: Rc<dyn Host>) -> Self {
        Self {
            host,
            budget: None,
            journal: None,
            batches: Default::default(),
            decisions: Decisions::default(),
            recent_steps: replay::RecentSteps::default(),
            listening: Listening::No,
            is_shared: false,
            link: Rc::default(),
            usage: Cell::default(),
            told_of_rate_limit: Cell::new(false),
            told_of_failed_tool: Cell::new(false),
            answered: RefCell::default(),
        }
    }

    /// That of a run with a `runId`, which also stores handlers and approvals.
    pub fn lasting_journal(&self) -> Option<&Journal> {
        self.journal.as_deref().filter(|journal| !journal.is_temporary())
    }

    /// Counts what was spent on the run elsewhere.
    pub fn count(&self, usage: Usage) {
        self.usage.set(self.usage.get() + usage);
    }

    pub fn usage(&self) -> Usage {
        self.usage.get()
    }

    pub fn emit(&self, work_id: Option<WorkId>, event: impl FnOnce() -> EngineEvent) {
        if self.listening.covers(work_id) {
            self.host.notify(HostRequest::Event { work_id, event: event() });
        }
    }

    /// Notes that the latest attempt failed and another follows.
    pub fn retrying(&self, stats: &mut CallStats, error: &Error) {
        stats.faults.push(error.message.clone());
        self.emit(stats.work_id, || EngineEvent::Retry { attempt: stats.attempts, error: error.clone() });
    }

    pub fn has_answered(&self, model: &Arc<Limiter>) -> bool {
        self.answered.borrow().iter().any(|known| Arc::ptr_eq(known, model))
    }

    fn note_answer(&self, model: Arc<Limiter>) {
        if !self.has_answered(&model) {
            self.answered.borrow_mut().push(model);
        }
    }

    fn spend(&self, stats: &mut CallStats, usage: Usage) {
        stats.usage = stats.usage + usage;
        self.bill(usage);
        self.count_in_outer_runs(usage);
    }

    /// Counts what this process has spent on the run.
    fn bill(&self, usage: Usage) {
        self.count(usage);
        self.journal.iter().for_each(|journal| journal.spend(usage.usd));
    }
}
