//! One task's pipeline, from its start hooks to its completion hooks.
//!
//! The rerun gate and the dependency check come before it, in the scheduler.

mod branch;
mod context;
mod definition;
mod item;
mod prompt;
mod variables;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use serde_json::json;

pub use self::branch::Branch;
pub use self::context::{Context, Earlier, ItemOutputs, Output, SourceId};
pub use self::definition::{Task, WorkSpec};
pub use self::item::{Item, ItemValue, Loop, Source};
use self::prompt::Prompter;
pub use self::prompt::{RunInput, is_built_in};
pub use self::variables::Variables;
use crate::agent::recall::Recalled;
use crate::agent::{Ask, Echo, Member, Scope, Tally};
use crate::error::{Code, Error, Result};
use crate::host::{Details, HandlerCall, Host, Message, Note, Place, Record, TaskStatus};
use crate::image;
use crate::model::Turn;
use crate::output::{Accepted, Origin};

/// What all the tasks of one run share.
pub struct Run {
    pub scope: Scope,
    pub input: RunInput,
    /// Nothing new may start.
    pub stopped: Cell<bool>,
}

impl Run {
    pub fn host(&self) -> &dyn Host {
        &*self.scope.host
    }

    /// Reports a visit or an item that has no result of its own.
    pub fn report(&self, place: Place, details: Details) {
        self.host().tell(Message::Finished(Box::new(Record {
            place,
            raw: Rc::default(),
            duration_ms: 0.0,
            details,
        })));
    }
}

/// One piece of work: a visit to a task, or one item of a loop.
pub struct Unit<'a> {
    pub run: &'a Run,
    pub task: &'a Task,
    pub visit: usize,
    pub item: Option<Item<'a>>,
    pub context: Context<'a>,
    /// An input failed, and the task goes ahead without it.
    pub degraded: bool,
}

/// What is reported of a unit besides its result.
pub struct Trace {
    started: Instant,
    pub tally: Tally,
    prompt: Option<Rc<str>>,
}

impl Unit<'_> {
    pub async fn perform(&self) -> Result<Accepted> {
        let mut trace = self.begin().await;
        let outcome = async {
            let variables = self.variables().await?;
            let mut accepted = self.produce(&variables, &mut trace).await?;
            if let Some(Branch::When(_)) = self.task.branch.as_deref() {
                accepted.route = Box::pin(self.route_after(&Output::Text(accepted.raw.clone()))).await?;
            }
            Ok(accepted)
        }
        .await;
        self.complete(&outcome, trace).await;
        outcome
    }

    pub async fn begin(&self) -> Trace {
        if self.task.start_hooks {
            self.run.host().query(Note::Starting { task: self.task.index }).await;
        }
        Trace { started: Instant::now(), tally: Tally::default(), prompt: None }
    }

    pub async fn variables(&self) -> Result<Variables> {
        Variables::fetch(self.run.host(), self.run.input.paths_in(self.task.templates())).await
    }

    pub async fn produce(&self, variables: &Variables, trace: &mut Trace) -> Result<Accepted> {
        let prompter = Prompter::new(self, variables);
        // The rarer steps are boxed, so that a plain handler step does not carry their state.
        let recalled = match self.task.recall {
            Some(_) => Box::pin(self.recall(&prompter)).await?,
            None => Recalled::default(),
        };
        let accepted = match &self.task.member {
            None => self.run_handler(&prompter, &recalled, &mut trace.tally).await?,
            Some(member) => Box::pin(self.ask_model(member, &prompter, &recalled, trace)).await?,
        };
        if let Some(recall) = self.task.recall.as_ref().filter(|_| !trace.tally.cached) {
            let metadata = json!({ "task": self.task.name });
            Box::pin(recall.remember(self.run.host(), &accepted.raw, "assistant", metadata)).await?;
        }
        Ok(accepted)
    }

    /// The route that the task's `when` picks, or its only one.
    pub async fn route_after(&self, output: &Output) -> Result<usize> {
        match self.task.branch.as_deref() {
            Some(Branch::When(condition)) => branch::judge(self.run.host(), condition, output.text()).await,
            _ => Ok(0),
        }
    }

    pub async fn complete(&self, outcome: &Result<Accepted>, Trace { started, tally, prompt }: Trace) {
        let accepted = outcome.as_ref().ok();
        let details = Details {
            status: if accepted.is_some() {
                TaskStatus::with_result(self.degraded)
            } else {
                TaskStatus::Failed
            },
            attempts: tally.attempts,
            cached: tally.cached,
            usage: tally.usage,
            prompt,
            handed_to: tally.handed_to,
            parsed: accepted.and_then(|accepted| accepted.parsed),
            error: outcome.as_ref().err().cloned(),
        };
        let finished = Message::Finished(Box::new(Record {
            place: self.place(),
            raw: accepted.map(|accepted| accepted.raw.clone()).unwrap_or_default(),
            duration_ms: started.elapsed().as_secs_f64() * 1e3,
            details,
        }));
        // The host runs the completion hooks before it answers.
        if self.task.complete_hooks && accepted.is_some() {
            self.run.host().ask(finished).await;
        } else {
            self.run.host().tell(finished);
        }
    }

    pub fn place(&self) -> Place {
        Place { visit: self.visit, task: self.task.index, item: self.item.as_ref().map(|item| item.index) }
    }

    async fn recall(&self, prompter: &Prompter<'_>) -> Result<Recalled> {
        let Some(recall) = &self.task.recall else { return Ok(Recalled::default()) };
        let mut recalled = recall.look_up(self.run.host(), &prompter.query()?).await?;
        recalled
            .memory
            .retain(|memory| self.context.earlier.iter().all(|shown| shown.output.text() != memory));
        Ok(recalled)
    }

    async fn run_handler(
        &self,
        prompter: &Prompter<'_>,
        recalled: &Recalled,
        tally: &mut Tally,
    ) -> Result<Accepted> {
        loop {
            tally.attempts += 1;
            let mut input = prompter.prompt(recalled);
            if !self.task.guardrails.input.is_empty() {
                input = Ok(Box::pin(self.task.guardrails.screen_input(self.run.host(), input?)).await?);
            }
            let call = HandlerCall {
                place: self.place(),
                previous: self.context.previous,
                previous_is_partner: self.context.previous_is_partner,
                input,
                row: match &self.item {
                    Some(Item { value: ItemValue::Row(row), .. }) => Some(row.json()),
                    _ => None,
                },
            };
            let answer = self.run.host().ask(Message::Handler(Box::new(call))).await;
            let (call, stop) = (answer.call, answer.stop);
            self.run.stopped.set(self.run.stopped.get() || stop);
            let last_attempt = self.run.stopped.get() || tally.attempts >= self.task.retry.attempts;
            let outcome = match answer.into_text(Code::HandlerFailed) {
                Ok(text) => {
                    self.task
                        .expects()
                        .accept(self.run.host(), &text, Origin::HandlerOrCache, last_attempt)
                        .await
                }
                Err(error) => Err(error),
            };
            match outcome {
                Err(error) if !last_attempt => Box::pin(self.task.retry.pause(tally.attempts, error)).await?,
                Ok(accepted) if self.task.expects().checks_anything() => {
                    self.run.host().notify(Note::Accepted { call, visit: self.visit });
                    return Ok(accepted);
                }
                outcome => return outcome,
            }
        }
    }

    async fn ask_model(
        &self,
        member: &Member,
        prompter: &Prompter<'_>,
        recalled: &Recalled,
        trace: &mut Trace,
    ) -> Result<Accepted> {
        let text: Rc<str> =
            self.task.guardrails.screen_input(self.run.host(), prompter.prompt(recalled)?).await?.into();
        if text.trim().is_empty() {
            return Err(Error::new(Code::BadVariable, "The prompt is empty once its slots are filled."));
        }
        trace.prompt = Some(text.clone());
        member.agent.check_image_count(self.task.images.len())?;
        let mut images = Vec::new();
        for source in &self.task.images {
            images.push(image::to_url(prompter.fill(source)).await?.into());
        }
        let ask = Ask {
            member,
            tools: &self.task.tools,
            system: member.agent.system_message(self.context.previous_text()),
            turns: vec![Turn::User { text, images }],
            expects: self.task.expects(),
            retry: self.task.retry,
            caching: self.task.caching,
            echo: Echo::Nobody,
        };
        Ok(ask.answer(&self.run.scope, &mut trace.tally).await?.answer)
    }
}
