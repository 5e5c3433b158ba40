//! A unit in a run with a `runId`: found in the journal, or done and then stored, with approvals around it.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::prompt::Prompter;
use super::{Approval, Inputs, Item, ItemValue, Trace, Unit};
use crate::agent::approval::{self, Checkpoint, Decision, Question};
use crate::agent::recall::Recalled;
use crate::error::{Code, Error, Result};
use crate::host::Note;
use crate::output::{Accepted, Expects, Origin};
use crate::store::journal::{Entry, Journal, Key, TaskResult};

/// What a handler did besides giving its output.
#[derive(Default, Deserialize, Serialize, PartialEq)]
#[serde(default)]
pub struct Effects {
    pub stop: bool,
    /// The host's note of the variables and results that it read, and the variables that it set.
    pub variables: Option<String>,
}

impl Unit<'_> {
    pub(super) async fn work_once(
        &self,
        journal: &Journal,
        prompter: &Prompter<'_>,
        mut inputs: Inputs,
        trace: &mut Trace,
    ) -> Result<Accepted> {
        let key = match trace.key {
            Some(key) => key,
            None => *trace.key.insert(journal.next_with(self.key(journal, prompter, &inputs).await?)),
        };
        let mut checkpoint = Checkpoint { key, place: self.place() };
        if self.task.approval == Some(Approval::Input) {
            let text = prompter.prompt(&without_memory(&inputs.recalled))?;
            inputs.edit = self.approve(checkpoint, "input", &text)?;
            checkpoint = checkpoint.with(&inputs.edit);
        }
        let accepted = match self.replay(journal, checkpoint.key).await? {
            Some(accepted) => {
                trace.resumed = true;
                accepted
            }
            None => {
                journal.ready().await?;
                trace.tally.checkpoint = Some(checkpoint);
                self.run_start_hooks(trace).await;
                let accepted = self.work(prompter, &inputs, trace).await?;
                journal.append(self.entry(checkpoint.key, &accepted, trace)?);
                accepted
            }
        };
        match self.task.approval {
            Some(Approval::Result) => self.approve_result(journal, checkpoint, accepted, trace).await,
            _ => Ok(accepted),
        }
    }

    /// Covers all that the engine gives the model or the handler. Memory is left out, since the run
    /// itself adds to it. What a handler reads beyond this is checked when its record is found.
    async fn key(&self, journal: &Journal, prompter: &Prompter<'_>, inputs: &Inputs) -> Result<Key> {
        let task = self.task;
        let mut key = journal.root.with([task.name.as_str(), &task.fingerprint.borrow()]);
        key = match prompter.prompt(&without_memory(&inputs.recalled)) {
            Ok(prompt) => key.with([prompt]),
            Err(error)
                if task.member.is_some() || !matches!(error.code, Code::TooLarge | Code::ResultsNotKept) =>
            {
                return Err(error);
            }
            Err(_) => key
                .with(self.context.earlier.iter().map(|earlier| earlier.output.text()))
                .with([prompter.fill(&task.description)]),
        };
        if let Some(member) = &task.member {
            let system = member.agent.system_message(self.context.previous_text());
            let models = member.models(self.run.host()).await?;
            return Ok(key.with([system, models]).with(inputs.images.iter().map(|image| image.as_bytes())));
        }
        Ok(match &self.item {
            Some(Item { value: ItemValue::Row(row), .. }) => key.with([row.json()]),
            Some(item) => key.with(item.field("").as_deref()),
            None => key,
        })
    }

    async fn replay(&self, journal: &Journal, key: Key) -> Result<Option<Accepted>> {
        let Some(found) = journal.find(key)? else { return Ok(None) };
        let effects: Effects = found
            .memo
            .map_or(Ok(Effects::default()), |memo| serde_json::from_str(&memo))
            .map_err(Error::internal)?;
        // The guardrails have seen this text, and may cost a call. The schema gives its value back.
        let expects = Expects { guardrails: &[], ..self.expects_of_handler(effects.stop) };
        let Ok(accepted) = expects.accept(self.run.host(), &found.text, Origin::HandlerOrCache, true).await
        else {
            return Ok(None);
        };
        if let Some(memo) = effects.variables {
            let answer = self.run.host().query(Note::Restore { place: self.place(), memo }).await;
            if !answer.into_json::<bool>(Code::BadVariable)? {
                return Ok(None);
            }
        }
        self.run.stopped.set(self.run.stopped.get() || effects.stop);
        Ok(Some(accepted))
    }

    fn entry(&self, key: Key, accepted: &Accepted, trace: &Trace) -> Result<Entry> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Stored<'a> {
            duration_ms: f64,
            attempts: u32,
            #[serde(skip_serializing_if = "Option::is_none")]
            usage: Option<[u64; 3]>,
            #[serde(skip_serializing_if = "Option::is_none")]
            prompt: &'a Option<Rc<str>>,
        }
        let usage = trace.tally.usage;
        let stored = Stored {
            duration_ms: trace.started.elapsed().as_micros() as f64 / 1e3,
            attempts: trace.tally.attempts,
            usage: (usage.requests > 0).then_some([usage.input_tokens, usage.output_tokens, usage.requests]),
            prompt: &trace.prompt,
        };
        let details = serde_json::to_string(&stored).map_err(Error::internal)?;
        Ok(Entry {
            key,
            text: accepted.raw.to_string(),
            memo: (trace.effects != Effects::default()).then(|| json!(trace.effects).to_string()),
            result: Some(TaskResult { task: self.task.name.clone(), item: self.place().item, details }),
        })
    }

    /// The result is stored before anyone is asked, so that it is not paid for again when they answer.
    async fn approve_result(
        &self,
        journal: &Journal,
        checkpoint: Checkpoint,
        mut accepted: Accepted,
        trace: &mut Trace,
    ) -> Result<Accepted> {
        if let Some(edit) = self.approve(checkpoint, "result", &accepted.raw)? {
            let expects = Expects { guardrails: &[], ..self.task.expects() };
            let edited = expects.accept(self.run.host(), &edit, Origin::HandlerOrCache, true).await;
            accepted = edited.map_err(|error| error.within("The edit in approvals cannot be used"))?;
        }
        // It is new to the hooks and to memory the first time that it gets this far.
        let passed = checkpoint.key.with(["approved", &accepted.raw]);
        trace.resumed = journal.find(passed)?.is_some();
        if !trace.resumed {
            journal.put(passed, String::new());
        }
        Ok(accepted)
    }

    /// The edited text, if there is one.
    fn approve(&self, checkpoint: Checkpoint, kind: &'static str, text: &str) -> Result<Option<String>> {
        match approval::decide(&self.run.scope, Some(checkpoint), Question { kind, tool: None, text })? {
            Decision::Yes => Ok(None),
            Decision::Edit(text) => Ok(Some(text)),
            Decision::No(reason) => Err(Error::new(Code::Refused, approval::refusal(&reason))),
        }
    }
}

fn without_memory(recalled: &Recalled) -> Recalled {
    Recalled { memory: Vec::new(), knowledge: recalled.knowledge.clone() }
}
