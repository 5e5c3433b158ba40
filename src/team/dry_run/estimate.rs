//! Adds up a task's prompts, and turns them into requests, tokens and dollars.

use super::{DryRun, SAMPLES, TaskEstimate, left_to_handler};
use crate::agent::budget::TOKENS_PER_BYTE;
use crate::core::error::Result;
use crate::model::Model;
use crate::model::attachments::weight;
use crate::task::{Task, Variables, WorkItem};

/// The prompts of one task, added up.
#[derive(Default)]
pub struct Sizes {
    prompts: usize,
    bytes: usize,
    /// Its agent's, once there are attachments to check against it.
    model: Option<Model>,
    has_unread_attachment: bool,
}

impl Sizes {
    pub async fn add(
        &mut self,
        work: &WorkItem<'_>,
        variables: &Variables,
        after_handler: bool,
        estimate: &mut TaskEstimate,
    ) -> Result<()> {
        let prompt = match work.produce(variables, &mut work.new_state()).await {
            // A handler need not read its prompt.
            Err(_) if work.task.member.is_none() => return Ok(()),
            prompt => prompt?.raw,
        };
        if self.prompts == 0 {
            estimate.unknown.extend(gaps(work, variables, after_handler));
        }
        if work.task.attachments.len() > work.task.images {
            Box::pin(self.add_attachments(work, variables, after_handler, estimate)).await?;
        }
        self.prompts += 1;
        self.bytes += prompt.len();
        if estimate.samples.len() < SAMPLES {
            estimate.samples.push(prompt.to_string());
        }
        Ok(())
    }

    async fn add_attachments(
        &mut self,
        work: &WorkItem<'_>,
        variables: &Variables,
        after_handler: bool,
        estimate: &mut TaskEstimate,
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
        Ok(())
    }
}

/// What a real prompt would hold and this one lacks.
fn gaps(work: &WorkItem, variables: &Variables, after_handler: bool) -> Vec<String> {
    let unfilled = work.unknown_slots(variables).map(|slot| match after_handler {
        true => left_to_handler(slot),
        false => format!("\"{slot}\" is not a variable, so its slot would be sent as written."),
    });
    let named = work.task.references.iter().filter(|reference| variables.get(&reference.name).is_none());
    let named = named.map(|reference| format!("The value of {{{{{}}}}} is not counted.", reference.name));
    let shown = work
        .context
        .earlier
        .iter()
        .filter(|earlier| work.task.member.is_some() && !work.task.is_quoting(earlier.task));
    let results = shown.map(|earlier| {
        format!("The result of \"{}\" goes into its prompt, and is not counted.", earlier.name)
    });
    unfilled.chain(named).chain(results).collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

impl DryRun<'_> {
    pub async fn estimate(&self, task: &Task, sizes: Sizes, estimate: &mut TaskEstimate) -> Result<()> {
        let Some(member) = &task.member else {
            (estimate.requests, estimate.input_tokens, estimate.max_output_tokens) =
                (Some(0), Some(0.0), Some(0.0));
            (estimate.input_usd, estimate.max_output_usd) = (Some(0.0), Some(0.0));
            return Ok(());
        };
        let schema = task.expects().schema.and_then(|schema| schema.wire.as_ref());
        let tools: Vec<_> = member.tools.iter().chain(&task.tools).map(|tool| &tool.wire).collect();
        let tool_bytes = tools
            .iter()
            .map(|tool| tool.name.len() + tool.description.len() + tool.parameters.json.to_string().len());
        let with_each = member.agent.system_message("").len()
            + schema.map_or(0, |schema| schema.json.to_string().len())
            + tool_bytes.sum::<usize>();
        let input = ((sizes.bytes + sizes.prompts * with_each) as f64 * TOKENS_PER_BYTE).ceil();
        let output = member.model.max_tokens().map(|tokens| tokens as f64 * sizes.prompts as f64);
        (estimate.requests, estimate.input_tokens, estimate.max_output_tokens) =
            (Some(sizes.prompts), Some(input), output);

        let doubts = [
            (output.is_none(), "The length of its answers has no bound, since its agent has no maxTokens."),
            (!tools.is_empty(), "Each round of tool calls is another request, which is not counted."),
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
            (self.run.input.resume.is_some(), "Results already stored under the runId are counted too."),
        ];
        estimate
            .unknown
            .extend(doubts.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()));
        let model = member.model.without_key()?;
        let model = model.connect(self.run.host()).await?;
        let price = self.budget.and_then(|budget| budget.given_price(model)).or_else(|| model.listed_price());
        self.budget.map(|budget| budget.check_price(model.model_name(), price.as_deref())).transpose()?;
        if let Some(price) = price {
            (estimate.input_usd, estimate.max_output_usd) =
                (Some(price.of_tokens(1.0, 0.0) * input), output.map(|tokens| price.of_tokens(0.0, tokens)));
        }
        Ok(())
    }
}
