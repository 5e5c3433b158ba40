//! A model's stored answer: found by its request, and then screened by the guardrails that it has not passed.

use serde::{Deserialize, Serialize};

use super::prepare::Inputs;
use super::prompt::Prompter;
use super::{Effects, ExecutionState, Prepared, WorkItem};
use crate::agent::Member;
use crate::agent::recall::Recalled;
use crate::core::error::{Code, Result};
use crate::core::key::Key;
use crate::io::attachment::Attachment;
use crate::model::{ModelRequest, Request, Turn};
use crate::output::{Accepted, GuardrailIds, Side};
use crate::store::journal::Journal;

/// The guardrails that a stored answer has passed. What they took out of it is not stored.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Screened {
    guardrails: GuardrailIds,
    /// A digest of the prompt that was sent, if they changed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    changed_prompt: Option<Key>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    changed_answer: bool,
}

impl WorkItem<'_> {
    /// The identity of its first request, as the task wrote it. Memory is left out, since the run itself adds
    /// to it, and so are the names of the tasks whose results it is shown.
    pub(super) async fn request_identity(
        &self,
        member: &Member,
        journal: &Journal,
        prompter: &Prompter<'_>,
        inputs: &Inputs,
    ) -> Result<Key> {
        let recalled = Recalled { memory: Vec::new(), knowledge: inputs.recalled.knowledge.clone() };
        let prompt = prompter.without_names().add_to_key(Key::ROOT, &recalled, journal)?;
        let content = &Request {
            system: &member.agent.system_message(self.context.previous_text()),
            turns: &[Turn::User { text: prompt.to_string().into(), attachments: inputs.attachments.clone() }],
            schema: self.task.expects().schema.and_then(|schema| schema.wire.as_ref()),
            tools: &member.tools_with(&self.task.tools).map(|tool| &tool.wire).collect::<Vec<_>>(),
            reuse: Default::default(),
            spares_search: false,
            tool_use: Default::default(),
        };
        let request = ModelRequest { model: member.model.connect(self.run.host()).await?, content };
        Ok(member.approach.mark(request.identity().with([member.models(self.run.host()).await?])))
    }

    /// Those that a stored answer must have passed. A handler's are part of its key.
    pub(super) fn guardrail_ids(&self) -> GuardrailIds {
        self.task.fingerprint.borrow().guardrails.clone()
    }

    /// Whether a record was made under today's guardrails. In version 1, the key said so.
    pub(super) fn is_screened(&self, effects: &Effects, state: &ExecutionState) -> bool {
        let today = &self.task.fingerprint.borrow().guardrails;
        let is_former = || state.keys.as_ref().is_some_and(|keys| keys.former == Some(keys.record));
        match &effects.screened {
            Some(screened) => screened.guardrails == *today,
            None => *today == GuardrailIds::default() || is_former(),
        }
    }

    /// `prompt` as the input guardrails leave it.
    pub(super) async fn screen_prompt(&self, prompt: String, state: &mut ExecutionState) -> Result<String> {
        let changed = Side::Input.screen(self.run.host(), &self.task.guardrails.input, &prompt).await?;
        state.effects.screened = changed.as_ref().map(|changed| {
            Box::new(Screened { changed_prompt: Some(Key::ROOT.with([changed])), ..Screened::default() })
        });
        Ok(changed.unwrap_or(prompt))
    }

    /// `attachments` as the input guardrails leave them. A change to one is noted as one to the prompt.
    pub(super) async fn screen_files(
        &self,
        attachments: &[Attachment],
        state: &mut ExecutionState,
    ) -> Result<Vec<Attachment>> {
        if self.task.guardrails.input.is_empty() {
            return Ok(attachments.into());
        }
        let (sent, change) = Box::pin(self.screened_files(attachments)).await?;
        // Work that goes on after an outage has its prompt, and has noted the change.
        if change.is_some() && state.prompt.is_none() {
            let noted = &mut state.effects.screened.get_or_insert_default().changed_prompt;
            *noted = both(*noted, change);
        }
        Ok(sent)
    }

    /// With their digest, if a guardrail has changed any.
    async fn screened_files(&self, given: &[Attachment]) -> Result<(Vec<Attachment>, Option<Key>)> {
        let mut sent = given.to_vec();
        self.task.guardrails.screen_text_files(self.run.host(), &mut sent).await?;
        let is_changed =
            sent.iter().zip(given).any(|(sent, given)| sent.is_text() && sent.content() != given.content());
        let change = is_changed.then(|| Key::ROOT.with(sent.iter().flat_map(Attachment::identity)));
        Ok((sent, change))
    }

    /// Keeps the steps of a prompt that guardrails have changed apart from those of any other form of it.
    pub(super) fn mark_steps(&self, state: &mut ExecutionState) {
        let today = self.guardrail_ids();
        state.stats.guardrails = today.digest();
        let is_changed = state.effects.screened.as_ref().is_some_and(|noted| noted.changed_prompt.is_some());
        if is_changed && state.keys.as_ref().is_some_and(|keys| keys.former.is_none()) {
            state.stats.checkpoint = state.stats.checkpoint.map(|at| at.with(today.input.iter().flatten()));
        }
    }

    /// Notes, for its record, that a new answer has passed today's guardrails.
    pub(super) fn note_screened(&self, answer: &Accepted, state: &mut ExecutionState) {
        let guardrails = self.guardrail_ids();
        if guardrails != GuardrailIds::default() {
            let screened = state.effects.screened.get_or_insert_default();
            (screened.guardrails, screened.changed_answer) = (guardrails, answer.unscreened.is_some());
        }
    }

    /// A stored answer as today's guardrails leave it, or `None` if the model must be asked again.
    pub(super) async fn screen_stored(
        &self,
        mut answer: String,
        screened: &mut Screened,
        prepared: &Prepared,
    ) -> Result<Option<String>> {
        let prompt = prepared.prompt()?;
        let (host, guardrails, today) = (self.run.host(), &self.task.guardrails, self.guardrail_ids());
        let passed = std::mem::replace(&mut screened.guardrails, today.clone());
        if passed.input != today.input {
            // Only running them all again shows what they make of the prompt together.
            let passed = if screened.changed_prompt.is_some() { Vec::new() } else { passed.input.concat() };
            let is_same = async |prompt: &str| -> Result<bool> {
                let all = guardrails.input.iter().zip(&today.input);
                let sent = Side::Input.screen_new(host, all, &passed, prompt, true).await?;
                let (_, files) = self.screened_files(&prepared.attachments).await?;
                Ok(both(sent.map(|sent| Key::ROOT.with([sent])), files) == screened.changed_prompt)
            };
            // It may have been stored before its prompt had a layout.
            let plain = prepared.plain_prompt().filter(|_| screened.changed_prompt.is_some());
            if !(is_same(prompt).await? || plain.is_some() && is_same(&plain.unwrap_or_default()).await?) {
                return Ok(None);
            }
        }
        // A change cannot be undone when its guardrail has gone, and must not be made twice.
        let is_kept = |id| today.output.iter().flatten().any(|kept| kept == id);
        if screened.changed_answer && !passed.output.iter().flatten().all(is_kept) {
            return Ok(None);
        }
        let may_repeat = !screened.changed_answer;
        match Side::Output
            .screen_new(
                host,
                guardrails.output.iter().zip(&today.output),
                &passed.output.concat(),
                &answer,
                may_repeat,
            )
            .await
        {
            Ok(Some(changed)) => (answer, screened.changed_answer) = (changed, true),
            Ok(None) => {}
            Err(error) if error.code == Code::OutputBlocked => return Ok(None),
            Err(error) => return Err(error),
        }
        Ok(Some(answer))
    }
}

/// One digest of what guardrails changed in a prompt and in its files.
fn both(prompt: Option<Key>, files: Option<Key>) -> Option<Key> {
    prompt.into_iter().chain(files).reduce(|prompt, files| prompt.with([files]))
}
