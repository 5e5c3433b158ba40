//! The executor that does a work item in this process. Each kind of work has an arm in [`WorkItem::work`].

use std::pin::pin;
use std::rc::Rc;

use crate::agent::approval::Checkpoint;
use crate::agent::{AgentRequest, Member, StreamMode};
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::host::event::Listening;
use crate::host::{Gate, HandlerCall, HostMessage, HostRequest};
use crate::model::{Reuse, Turn};
use crate::output::{Accepted, Expects, Origin};
use crate::task::prepare::Prepared;
use crate::task::{ExecutionState, WorkItem};

impl WorkItem<'_> {
    pub(super) async fn work(&self, prepared: &mut Prepared, state: &mut ExecutionState) -> Result<Accepted> {
        let site = self.call_site(state);
        let outcome = match &self.task.member {
            None => site.around(pin!(self.run_handler(prepared, state))).await,
            Some(member) => site.around(Box::pin(self.ask_model(member, prepared, state)).as_mut()).await,
        };
        self.run.ctx.settle_nested(&mut state.stats).and(outcome)
    }

    async fn run_handler(&self, prepared: &mut Prepared, state: &mut ExecutionState) -> Result<Accepted> {
        let given = self.given(state);
        let ExecutionState { stats, effects, .. } = state;
        loop {
            stats.attempts += 1;
            let has_more_attempts = stats.attempts < self.task.retry.attempts;
            let Prepared { prompt, no_prompt, gaps, row, edited, .. } =
                if has_more_attempts { prepared.clone() } else { std::mem::take(prepared) };
            let mut input = no_prompt.map_or(Ok(prompt), |error| Err(*error));
            if !self.task.guardrails.input.is_empty() {
                input = Ok(Box::pin(self.task.guardrails.screen_input(self.run.host(), input?)).await?);
            }
            let call = HandlerCall {
                work_id: self.id(),
                previous: self.context.previous,
                previous_is_partner: self.context.previous_is_partner(),
                input,
                gaps,
                idempotency_key: stats.checkpoint.map(|checkpoint| checkpoint.key.to_string()),
                given,
                edited,
                row,
            };
            let permit = Gate::enter_step(self.task.id).await;
            let mut answer = self.run.host().ask(HostMessage::Handler(Box::new(call))).await;
            drop(permit);
            self.run.ctx.check_nested()?;
            let (call, stop) = (answer.call, answer.stop);
            (effects.stop, effects.variables) = (stop, answer.memo.take());
            if stop {
                self.run.stop();
            }
            let last_attempt = self.run.stopped.get() || !has_more_attempts;
            let outcome = match answer.into_text(Code::HandlerFailed) {
                Ok(text) if !self.task.expects().checks_anything() => Ok(Accepted::unchecked(text)),
                Ok(text) => {
                    let expects = self.expects_of_handler(stop);
                    Box::pin(expects.accept(self.run.host(), &text, Origin::HandlerOrCache, last_attempt))
                        .await
                }
                Err(error) => Err(Box::pin(self.run.ctx.with_inner(error)).await),
            };
            match self.run.ctx.check_nested().map(|()| outcome)? {
                Err(error) if !last_attempt => {
                    Box::pin(self.task.retry.pause(stats.attempts, error.clone())).await?;
                    self.run.ctx.retrying(stats, &error);
                }
                Ok(accepted) if self.task.expects().checks_anything() => {
                    self.run.host().notify(HostRequest::Accepted { call, task_run: self.task_run });
                    return Ok(accepted);
                }
                outcome => return outcome,
            }
        }
    }

    pub(super) async fn has_answered(&self) -> bool {
        for model in self.task.members().flat_map(|member| member.all_models()) {
            let connection = model.connect(self.run.host()).await;
            if connection.is_ok_and(|connection| self.run.ctx.has_answered(&connection.limiter())) {
                return true;
            }
        }
        false
    }

    /// A handler that stops the run has no route to choose.
    pub(super) fn expects_of_handler(&self, stop: bool) -> Expects<'_> {
        let expects = self.task.expects();
        Expects { choices: expects.choices.filter(|_| !stop), ..expects }
    }

    async fn ask_model(
        &self,
        member: &Member,
        prepared: &mut Prepared,
        state: &mut ExecutionState,
    ) -> Result<Accepted> {
        // An item that waited out an outage goes on with the same prompt, from the turn that failed.
        let text: Rc<str> = match state.prompt.clone() {
            Some(text) => text,
            None if self.task.guardrails.input.is_empty() => prepared.prompt()?.into(),
            None => self.screen_prompt(prepared.prompt()?.into(), state).await?.into(),
        };
        let files = self.screen_files(&prepared.attachments, state).await?;
        self.mark_steps(state);
        let has_tools = !member.tools.is_empty() || !self.task.tools.is_empty();
        let has_steps = has_tools || member.model.web().is_some() || member.approach.has_stages();
        // Work that goes on after an outage comes to each of its stored stages again.
        (state.stats.autonomy, state.stats.sources, state.stats.history) = (None, None, None);
        state.stats.tool_faults.clear();
        if self.run.ctx.journal.is_none() && has_steps && self.items().next().is_some() {
            state.stats.checkpoint = Some(Checkpoint { key: Key::ROOT, work_id: self.id() });
        }
        if text.trim().is_empty() {
            return Err(Error::new(Code::BadVariable, "The prompt is empty once its slots are filled."));
        }
        state.prompt = Some(text.clone());
        if let Some(learnt) = state.learnt.clone() {
            let answer =
                self.task.expects().accept(self.run.host(), &learnt, Origin::HandlerOrCache, true).await?;
            // It was learnt from answers that guardrails had changed already, and was audited as it is.
            if answer.unscreened.is_some() && answer.raw != learnt {
                return Err(Error::new(Code::OutputBlocked, "A guardrail changed the cascade's answer."));
            }
            state.stats.attempts = 1;
            self.note_screened(&answer, state);
            return Ok(answer);
        }
        let plain = prepared.plain_prompt().filter(|_| *text == *prepared.prompt);
        let ask = AgentRequest {
            member,
            tools: &self.task.tools,
            system: member.agent.system_message(self.context.previous_text()),
            later_turns: 0,
            is_rearranged: plain.is_some(),
            // What a task recalls is part of its work, so whoever takes it over needs that too.
            question: plain.map_or_else(|| text.clone(), Rc::from),
            reuse: Reuse { shared: self.shared_start(prepared, &text), ..Reuse::default() },
            turns: vec![Turn::User { text, attachments: files }],
            expects: self.task.expects(),
            retry: self.task.retry,
            caching: self.task.caching && !prepared.redone,
            stream_mode: if self.run.ctx.listening == Listening::Tokens {
                StreamMode::Watcher
            } else {
                StreamMode::Nobody
            },
        };
        state.stats.is_quick = self.is_repeated() && self.task.answer_times.are_quick();
        let answered = ask.answer(&self.run.ctx, &mut state.stats).await;
        state.stats.slowest.inspect(|&slowest| self.task.answer_times.add(slowest, answered.is_ok()));
        state.effects.workings = state.stats.workings.take();
        let answer = answered?.answer;
        state.effects.model = state.stats.model.take();
        state.effects.sources = state.stats.sources.take();
        self.note_screened(&answer, state);
        Ok(answer)
    }
}
