//! Adds up the prompts that a task has left to send.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{DryRun, SAMPLES, TaskEstimate, left_to_handler};
use crate::agent::budget::{ASSUMED_LONGEST_ANSWER, TOKENS_PER_BYTE};
use crate::core::error::Result;
use crate::model::Model;
use crate::model::attachments::weight;
use crate::task::{Earlier, Kept, Output, Task, Variables, WorkItem, stand_in_for};

/// A work item's stored answer, and the route that it picks if it is sure to hold.
pub type Known = (Option<Output>, Option<usize>);

/// The results of a task run that are yet to be made.
#[derive(Clone, Copy, Default)]
pub struct Awaited {
    count: usize,
    /// With those that are stored, if a loop makes them.
    rows: Option<usize>,
    /// The most that each may have.
    pub tokens: f64,
}

impl Awaited {
    pub fn of(task: &Task, count: usize, rows: Option<usize>) -> Self {
        let steps = task.all_steps().into_iter().chain([task]);
        let longest = steps.filter_map(|step| Some(step.member.as_ref()?.model.max_tokens()));
        let tokens = longest.map(|tokens| tokens.map_or(ASSUMED_LONGEST_ANSWER, |tokens| tokens as f64));
        Self { count, rows, tokens: tokens.fold(0.0, f64::max) }
    }
}

/// The prompts of one task, added up.
#[derive(Default)]
pub struct Sizes {
    pub prompts: usize,
    pub bytes: usize,
    /// Of those, the prompts that may never be sent, and their bytes.
    pub doubtful: (usize, usize),
    /// The same for the prompts that equal an earlier one.
    pub repeated: (usize, usize),
    /// The requests that an earlier call has sent in a batch. They are not among the prompts.
    pub in_batches: usize,
    /// The most that results yet to be made may add.
    pub awaited_tokens: f64,
    /// What they all begin with.
    pub shared: Option<Vec<u8>>,
    seen: HashSet<u64>,
    /// Its agent's, once there are attachments to check against it.
    model: Option<Model>,
    has_unread_attachment: bool,
}

impl Sizes {
    pub(super) async fn add(
        &mut self,
        dry_run: &DryRun<'_>,
        work: &WorkItem<'_>,
        variables: &Variables,
        estimate: &mut TaskEstimate,
    ) -> Result<Known> {
        let kept = work.find_kept(variables).await?;
        let answer = match kept {
            Kept::Result(accepted) => return Ok((Some(Output::Text(accepted.raw)), Some(accepted.route))),
            Kept::InBatch => {
                self.in_batches += 1;
                return Ok((None, None));
            }
            Kept::Answer(ref text) => Some(Output::Text(text.clone())),
            Kept::Nothing | Kept::NoKey => None,
        };
        let prompt = match work.produce(variables, &mut work.new_state()).await {
            // A handler need not read its prompt.
            Err(_) if work.task.member.is_none() => return Ok((None, None)),
            prompt => prompt?.raw,
        };
        let has_no_key = matches!(kept, Kept::NoKey);
        if self.prompts == 0 {
            estimate.unknown.extend(gaps(dry_run, work, variables));
            let why =
                "Its stored results cannot be looked up without its model's API key, so all are counted.";
            estimate.unknown.extend(has_no_key.then(|| why.into()));
        }
        let (bytes_before, mut hasher) = (self.bytes, DefaultHasher::new());
        if work.task.attachments.len() > work.task.images {
            Box::pin(self.add_attachments(work, variables, dry_run.after_handler, estimate, &mut hasher))
                .await?;
        }
        self.prompts += 1;
        self.bytes += prompt.len();
        let bytes = self.bytes - bytes_before;
        let may_be_stored = has_no_key || work.task.recall.is_some() && work.run.ctx.journal.is_some();
        if dry_run.may_be_skipped || answer.is_some() || may_be_stored {
            self.doubtful = sum(self.doubtful, (1, bytes));
        }
        let mut is_known = work.task.images == 0 && !self.has_unread_attachment;
        for (earlier, tokens) in dry_run.awaited_in(work) {
            self.awaited_tokens += tokens;
            // One placeholder stands for each row's own result.
            is_known &= !earlier.is_partner && !earlier.task_run.is_step();
        }
        if dry_run.may_be_skipped && work.context.earlier.is_empty() {
            self.awaited_tokens +=
                dry_run.awaited.borrow().values().map(|one| one.tokens).fold(0.0, f64::max);
        }
        let quotes_previous = work.task.member.as_ref().is_some_and(|own| own.agent.quotes_previous_result());
        (&*prompt, quotes_previous.then(|| work.context.previous_text())).hash(&mut hasher);
        if is_known && !self.seen.insert(hasher.finish()) {
            self.repeated = sum(self.repeated, (1, bytes));
        }
        self.share(prompt.as_bytes());
        if estimate.samples.len() < SAMPLES {
            estimate.samples.push(prompt.to_string());
        }
        Ok((answer, None))
    }

    fn share(&mut self, prompt: &[u8]) {
        let shared = self.shared.get_or_insert_with(|| prompt.into());
        if !prompt.starts_with(shared) {
            shared.truncate(shared.iter().zip(prompt).take_while(|(one, other)| one == other).count());
        }
    }

    /// With those of the same step in another row.
    pub fn and(mut self, other: Self) -> Self {
        other.shared.iter().for_each(|shared| self.share(shared));
        let repeats = other.seen.into_iter().filter(|&digest| !self.seen.insert(digest)).count();
        let repeated = sum(other.repeated, (repeats, repeats * other.bytes / other.prompts.max(1)));
        Self {
            prompts: self.prompts + other.prompts,
            bytes: self.bytes + other.bytes,
            in_batches: self.in_batches + other.in_batches,
            doubtful: sum(self.doubtful, other.doubtful),
            repeated: sum(self.repeated, repeated),
            awaited_tokens: self.awaited_tokens + other.awaited_tokens,
            ..self
        }
    }

    async fn add_attachments(
        &mut self,
        work: &WorkItem<'_>,
        variables: &Variables,
        after_handler: bool,
        estimate: &mut TaskEstimate,
        hasher: &mut DefaultHasher,
    ) -> Result<()> {
        let Some(member) = &work.task.member else { return Ok(()) };
        let attachments = match work.attached_files(variables).await {
            // An earlier task may write the file, or give its path.
            Err(error) if after_handler || !work.context.earlier.is_empty() => {
                if !std::mem::replace(&mut self.has_unread_attachment, true) {
                    let why = error.message;
                    estimate
                        .unknown
                        .push(format!("Attachments that cannot be read yet are not counted. {why}"));
                }
                return Ok(());
            }
            attachments => attachments?,
        };
        let model = match &self.model {
            Some(model) => model,
            None => self.model.insert(member.model.without_key()?),
        };
        member.agent.check_image_count(&attachments)?;
        model.connect(work.run.host()).await?.check_attachments(&attachments)?;
        self.bytes += attachments.iter().map(weight).sum::<usize>();
        attachments.iter().for_each(|one| one.content().hash(hasher));
        Ok(())
    }
}

fn sum(one: (usize, usize), other: (usize, usize)) -> (usize, usize) {
    (one.0 + other.0, one.1 + other.1)
}

/// What a real prompt would hold and this one lacks.
fn gaps(dry_run: &DryRun, work: &WorkItem, variables: &Variables) -> Vec<String> {
    let unfilled = work.unknown_slots(variables).map(|slot| match dry_run.after_handler {
        true => left_to_handler(slot),
        false => format!("\"{slot}\" is not a variable, so its slot would be sent as written."),
    });
    let named = work.task.references.iter().filter(|reference| variables.get(&reference.name).is_none());
    let named = named.filter(|reference| !work.refers_to_stored(&reference.name));
    let named = named.map(|reference| format!("The value of {{{{{}}}}} is not counted.", reference.name));
    let awaited = dry_run.awaited_in(work);
    let shown = (awaited.iter().map(|(earlier, _)| earlier))
        .filter(|earlier| work.task.member.is_some() && !work.task.is_quoting(earlier.task));
    let results = shown.map(|earlier| {
        format!("The result of \"{}\" goes into its prompt, and is not counted.", earlier.name)
    });
    unfilled.chain(named).chain(results).collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

impl DryRun<'_> {
    /// The earlier results in its prompt that are yet to be made, each with the most tokens that it may have.
    fn awaited_in<'a>(&self, work: &'a WorkItem) -> Vec<(&'a Earlier, f64)> {
        let awaited = self.awaited.borrow();
        let with_tokens = |earlier: &'a Earlier| {
            let Awaited { count, tokens, .. } = awaited.get(&earlier.task.0).copied()?;
            let is_awaited = || earlier.output.text() == stand_in_for(&earlier.name);
            let count = if earlier.is_partner { is_awaited().into() } else { count };
            (count > 0).then_some((earlier, tokens * count as f64))
        };
        work.context.earlier.iter().filter_map(with_tokens).collect()
    }

    /// The most calls that a `reduce` can make, each with a prompt of `bytes` and `room` for results.
    /// `None` if that depends on its groups, or on a handler's results.
    pub(super) fn sizes_of_reduce(&self, task: &Task, bytes: usize, room: usize) -> Option<Sizes> {
        let is_source = |other: &&Task| other.reducers.iter().any(|reducer| reducer.task == task.id);
        let source = self.plan.tasks.iter().find(is_source).filter(|_| task.group_by().is_none())?;
        let Awaited { rows, tokens, .. } = *self.awaited.borrow().get(&source.id.0)?;
        let (mut lines, mut tokens, mut sizes) = (rows.filter(|_| tokens > 0.0)?, tokens, Sizes::default());
        // The first level takes at least one result in a call, and the others two answers.
        for fewest in std::iter::once(1).chain(std::iter::repeat(2)) {
            sizes.awaited_tokens += lines as f64 * tokens;
            lines = lines.div_ceil(((room as f64 * TOKENS_PER_BYTE / tokens) as usize).max(fewest));
            (sizes.prompts, tokens) = (sizes.prompts + lines, Awaited::of(task, 0, None).tokens);
            if lines <= 1 {
                break;
            }
        }
        let bytes = sizes.prompts * bytes;
        Some(Sizes { bytes, doubtful: (sizes.prompts, bytes), ..sizes })
    }

    /// What the figures of a task with prompts to send leave out.
    pub(super) fn doubts(&self, task: &Task) -> Vec<String> {
        let Some(member) = &task.member else { return Vec::new() };
        let doubts = [
            (
                member.model.max_tokens().is_none(),
                "The length of its answers has no bound, since its agent has no maxTokens.",
            ),
            (
                member.tools_with(&task.tools).next().is_some(),
                "Each round of tool calls is another request, which is not counted.",
            ),
            (
                member.approach.has_stages(),
                "With reflection or planning, the model decides how many requests an answer takes. The fewest are counted, and the range of dollars covers the most.",
            ),
            (task.images > 0, "Its images are neither checked nor counted."),
            (
                task.attachments.len() > task.images,
                "What a PDF or an image costs depends on the model, so the figure for one is rough.",
            ),
            (task.recall.is_some(), "What memory and knowledge add to its prompt is not counted."),
            (
                !task.guardrails.input.is_empty() || !task.guardrails.output.is_empty(),
                "Its guardrails were not run.",
            ),
            (
                task.recall.is_some() && self.run.ctx.journal.is_some(),
                "A stored answer that knowledge went into is not found, and is counted again.",
            ),
        ];
        doubts.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()).collect()
    }
}
