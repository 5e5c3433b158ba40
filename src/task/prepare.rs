//! The first half of the pipeline: all that a work item needs is gathered, and becomes plain data.

use std::collections::HashSet;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::inner_team::StepFile;
use super::keys::Keys;
use super::layout::Layout;
use super::prompt::Prompter;
use super::{Approval, ExecutionState, Executor, Variables, WorkItem};
use crate::agent::recall::Recalled;
use crate::core::error::{Error, Result};
use crate::host::{Gap, is_default};
use crate::io::attachment::{Attachment, Source};

/// What a work item is given besides its task and the earlier results.
#[derive(Default)]
pub struct Inputs {
    pub recalled: Recalled,
    pub attachments: Vec<Attachment>,
}

/// What an executor is given. It can travel, so only a run's leader reads files and stores.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Prepared {
    pub(super) prompt: String,
    /// Why there is no prompt. A handler that never reads it can still run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub(super) no_prompt: Option<Box<Error>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(optional, as = "Option<Vec<Gap>>"))]
    pub(super) gaps: Vec<Gap>,
    /// Jobs that release 0.1.0 queued have this name.
    #[serde(rename = "images", default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(optional, as = "Option<Vec<Attachment>>"))]
    pub(super) attachments: Vec<Attachment>,
    /// The item as JSON, for a handler, if it comes from a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub(super) row: Option<String>,
    /// Its task has been asked for again, so no earlier answer will do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(optional, as = "Option<bool>"))]
    pub(super) redone: bool,
    /// For a team: the variables that may be written with single braces.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, ts(optional, as = "Option<Vec<String>>"))]
    pub(super) keys: Rc<HashSet<String>>,
    /// If a loop's rows share the start of the prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub(super) layout: Option<Box<Layout>>,
    /// For a team that a worker runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(optional, as = "Option<Vec<StepFile>>"))]
    pub(super) step_files: Vec<Rc<StepFile>>,
    /// A person wrote the prompt.
    #[serde(skip)]
    pub(super) edited: bool,
}

impl Prepared {
    pub(super) fn prompt(&self) -> Result<&str> {
        self.no_prompt.as_ref().map_or(Ok(&self.prompt), |error| Err(Error::clone(error)))
    }

    /// Bytes, roughly.
    pub(super) fn size(&self) -> usize {
        let attached: usize = self.attachments.iter().map(|one| one.content().len()).sum();
        let of_steps: usize = self.step_files.iter().map(|file| file.size()).sum();
        self.prompt.len() + attached + of_steps + self.row.as_ref().map_or(0, String::len)
    }
}

impl WorkItem<'_> {
    pub(super) async fn prepare(
        &self,
        variables: &Variables,
        state: &mut ExecutionState,
    ) -> Result<Prepared> {
        let prepared = self.draft(variables, state).await?;
        self.number(state).map(|()| prepared)
    }

    /// Its keys do not yet tell equal work items apart.
    pub(super) async fn draft(&self, variables: &Variables, state: &mut ExecutionState) -> Result<Prepared> {
        let (task, executor) = (self.task, &self.run.executor);
        let prompter = Prompter::new(self, variables);
        if task.team.is_some() {
            let keys = self.run.input.keys.clone();
            let (prompt, shared) = prompter.request_of_team()?;
            let layout = (self.items().next().is_some() && task.asks_a_model())
                .then(|| Layout { shared, is_repeated: self.is_repeated(), ..Layout::default() }.into());
            let mut prepared = Prepared { prompt, keys, layout, ..Prepared::default() };
            if matches!(executor, Executor::Remote(_)) {
                Box::pin(self.load_step_files(&mut prepared)).await?;
            }
            return Ok(prepared);
        }
        let inputs = match (task.recall.is_some() || !task.attachments.is_empty()) && executor.is_real() {
            true => Box::pin(self.gather(&prompter)).await?,
            false => Inputs::default(),
        };
        state.keys = executor.draft_keys(self, &prompter, &inputs).await?;

        let only_handler_reads_it = task.member.is_none()
            && task.guardrails.input.is_empty()
            && task.approval != Some(Approval::Input);
        let mut prepared =
            Prepared { attachments: inputs.attachments, redone: self.is_redone(), ..Prepared::default() };
        if let (None, Some(item)) = (&task.member, self.items().next()) {
            prepared.row = item.value.json();
        }
        let gaps = (only_handler_reads_it && executor.is_real()).then_some(&mut prepared.gaps);
        let member = task.member.as_ref().filter(|member| self.may_lay_out(member));
        member.inspect(|_| prompter.keep_sections());
        match prompter.write(&inputs.recalled, gaps) {
            Ok(prompt) => prepared.prompt = prompt,
            Err(error) => prepared.no_prompt = Some(error.into()),
        }
        if let Some(member) = member.filter(|_| prepared.no_prompt.is_none()) {
            self.lay_out(member, &mut prepared, &prompter.sections(), prompter.shares_attachments());
        }
        Ok(prepared)
    }

    /// Makes its drafted keys its own.
    pub(super) fn number(&self, state: &mut ExecutionState) -> Result<()> {
        if let Some(journal) = self.run.ctx.journal.as_deref().filter(|_| self.task.team.is_some()) {
            let (record, steps) = self.number_steps(journal);
            state.keys = Some(Keys { record, handler: None, former: None }.into());
            state.team.get_or_insert_default().keys = Some(steps.into());
        } else if let Some(keys) = &mut state.keys {
            **keys = self.number_keys(self.run.journal()?, **keys)?;
        }
        Ok(())
    }

    async fn gather(&self, prompter: &Prompter<'_>) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        if let Some(recall) = &self.task.recall {
            inputs.recalled = recall.look_up(self.run.host(), &prompter.query()?).await?;
            let is_shown =
                |memory: &String| self.context.earlier.iter().any(|shown| shown.output.text() == memory);
            inputs.recalled.memory.retain(|memory| !is_shown(memory));
        }
        if let Some(member) = &self.task.member {
            inputs.attachments = self.load_attachments(0, prompter).await?;
            member.agent.check_image_count(&inputs.attachments)?;
        }
        Ok(inputs)
    }

    /// Those of its `attachments` option, which a dry run reads too.
    pub async fn attached_files(&self, variables: &Variables) -> Result<Vec<Attachment>> {
        self.load_attachments(self.task.images, &Prompter::new(self, variables)).await
    }

    pub(super) async fn load_attachments(
        &self,
        first: usize,
        prompter: &Prompter<'_>,
    ) -> Result<Vec<Attachment>> {
        let mut loaded = Vec::new();
        for at in first..self.task.attachments.len() {
            let source = self.attachment_source(at, prompter).await?;
            loaded.push(match self.sent_attachment(&source) {
                Some(sent) => sent?,
                None => source.load().await?,
            });
        }
        Ok(loaded)
    }

    pub(super) async fn attachment_source(&self, at: usize, prompter: &Prompter<'_>) -> Result<Source> {
        let is_image = at < self.task.images;
        let option = if is_image { "images" } else { "attachments" };
        let location = self.attachment_location(option, &self.task.attachments[at], prompter).await?;
        Ok(Source { location, is_image })
    }
}
