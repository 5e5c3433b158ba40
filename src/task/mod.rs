//! One task's pipeline, from its start hooks to its completion hooks.
//!
//! The rerun gate and the dependency check come before it, in the scheduler.

mod definition;
mod prompt;
mod variables;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

pub use self::definition::{Member, Task, WorkSpec};
use self::prompt::Prompter;
pub use self::prompt::{Context, Earlier, RunInput};
use self::variables::Variables;
use crate::agent::{Ask, Scope, Tally};
use crate::error::{Code, Error, Result};
use crate::host::{Details, HandlerCall, Host, Message, Note, Record, TaskStatus};
use crate::image;
use crate::model::Turn;
use crate::output::Accepted;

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
}

/// One piece of work that the scheduler has released.
pub struct Unit<'a> {
    pub run: &'a Run,
    pub task: &'a Task,
    pub visit: usize,
    pub context: Context<'a>,
    /// An input failed, and the task goes ahead without it.
    pub degraded: bool,
}

/// What is reported of a unit besides its result.
#[derive(Default)]
struct Trace {
    tally: Tally,
    prompt: Option<Rc<str>>,
}

impl Unit<'_> {
    pub async fn perform(&self) -> Result<Rc<str>> {
        if self.task.start_hooks {
            self.run.host().query(Note::Starting { task: self.task.index }).await;
        }
        let started = Instant::now();
        let mut trace = Trace::default();
        let outcome = self.produce(&mut trace).await;
        self.complete(&outcome, trace, started).await;
        outcome.map(|accepted| accepted.raw)
    }

    async fn produce(&self, trace: &mut Trace) -> Result<Accepted> {
        let variables =
            Variables::fetch(self.run.host(), prompt::variable_paths(self.task, &self.run.input)).await?;
        let prompter = Prompter::new(&self.run.input, &self.context, &variables);
        match &self.task.member {
            None => self.run_handler(&prompter, &mut trace.tally).await,
            // Boxed so that a handler step does not carry the model call's much larger state.
            Some(member) => Box::pin(self.ask_model(member, &prompter, trace)).await,
        }
    }

    async fn run_handler(&self, prompter: &Prompter<'_>, tally: &mut Tally) -> Result<Accepted> {
        loop {
            tally.attempts += 1;
            let call = HandlerCall {
                task: self.task.index,
                previous: self.context.previous,
                input: prompter.prompt(self.task).map_err(|error| error.message),
            };
            let answer = self.run.host().ask(Message::Handler(call)).await;
            let stop = answer.stop;
            self.run.stopped.set(self.run.stopped.get() || stop);
            let outcome = match (answer.into_text(Code::HandlerFailed), self.task.schema()) {
                (Ok(text), Some(schema)) => Box::pin(schema.accept(self.run.host(), &text)).await,
                (text, _) => text.map(|text| Accepted::text(text.into())),
            };
            match outcome {
                Err(error) if !stop => Box::pin(self.task.retry.pause(tally.attempts, error)).await?,
                outcome => return outcome,
            }
        }
    }

    async fn ask_model(
        &self,
        member: &Member,
        prompter: &Prompter<'_>,
        trace: &mut Trace,
    ) -> Result<Accepted> {
        let text: Rc<str> = prompter.prompt(self.task)?.into();
        if text.trim().is_empty() {
            return Err(Error::new(Code::BadVariable, "The prompt is empty once its slots are filled."));
        }
        trace.prompt = Some(text.clone());
        let mut images = Vec::new();
        for source in &self.task.images {
            images.push(image::to_url(prompter.fill(source)).await?.into());
        }
        let ask = Ask {
            agent: &member.agent,
            model: &member.model,
            system: member.agent.system_message(self.context.previous_text().unwrap_or_default()),
            turns: vec![Turn::User { text, images }],
            schema: self.task.schema(),
            retry: self.task.retry,
            caching: self.task.caching,
            echo: false,
        };
        ask.answer(&self.run.scope, &mut trace.tally).await
    }

    async fn complete(&self, outcome: &Result<Accepted>, Trace { tally, prompt }: Trace, started: Instant) {
        let accepted = outcome.as_ref().ok();
        let details = Details {
            status: match accepted {
                None => TaskStatus::Failed,
                Some(_) if self.degraded => TaskStatus::Degraded,
                Some(_) => TaskStatus::Completed,
            },
            attempts: tally.attempts,
            cached: tally.cached,
            usage: tally.usage,
            prompt,
            parsed: accepted.and_then(|accepted| accepted.parsed),
            error: outcome.as_ref().err().cloned(),
        };
        let finished = Message::Finished(Box::new(Record {
            visit: self.visit,
            task: self.task.index,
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
}
