//! A critic reviews an answer and its writer revises it, until the critic is content or the rounds end.

use serde::Deserialize;
use serde_json::{Value, json};

use super::stages::{Draft, Stages};
use super::{check_llm, read, schema_of};
use crate::agent::FallbackSpec;
use crate::core::error::{Code, Result};
use crate::host::{Callback, Critique};
use crate::model::Turn;
use crate::output::Schema;

const DEFAULT_ROUNDS: usize = 3;
const DEFAULT_CRITERIA: &str = "Is it correct and complete, and does it do what was asked?";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct ReflectionSpec {
    rounds: Option<usize>,
    /// The critic's yes does not count before this round.
    min_rounds: Option<usize>,
    prompt: Option<String>,
    llm: Option<FallbackSpec>,
    /// Takes an answer, and says whether it needs no review.
    stop_when: Option<Callback<String, bool>>,
}

pub struct Reflection {
    spec: ReflectionSpec,
    pub(super) rounds: usize,
    min_rounds: usize,
    schema: Schema,
}

#[derive(Deserialize)]
struct Verdict {
    critique: String,
    satisfied: bool,
}

impl Reflection {
    pub fn new(spec: ReflectionSpec) -> Result<Self> {
        check_llm("reflection", spec.llm.as_ref())?;
        // The critique comes first, so that the verdict follows from it.
        let fields = json!({ "critique": { "type": "string" }, "satisfied": { "type": "boolean" } });
        let (rounds, min_rounds) = (spec.rounds.unwrap_or(DEFAULT_ROUNDS), spec.min_rounds.unwrap_or(1));
        Ok(Self { spec, rounds, min_rounds, schema: schema_of("critique", fields)? })
    }

    pub fn llm(&self) -> Option<&FallbackSpec> {
        self.spec.llm.as_ref()
    }

    pub fn stop_when(&self) -> Option<Callback<String, bool>> {
        self.spec.stop_when
    }

    pub fn identity(&self) -> Value {
        json!([self.rounds, self.min_rounds, self.spec.prompt, self.llm().map(FallbackSpec::identity)])
    }

    /// The fewest and the most that it adds.
    pub fn requests(&self) -> (usize, usize) {
        (if self.spec.stop_when.is_some() { 0 } else { self.min_rounds * 2 - 1 }, self.rounds * 2)
    }

    pub async fn improve(&self, stages: &mut Stages<'_>, mut draft: Draft) -> Result<Draft> {
        for round in 1..=self.rounds {
            if self.is_good_enough(stages, &draft).await? {
                break;
            }
            let Verdict { critique, satisfied } =
                self.review(stages, &draft).await.map_err(|error| error.within("The critique"))?;
            let request = format!(
                "A review of your answer:\n{critique}\n\nWrite the whole answer again, improved, and in the form that was asked for. Do not mention the review, and do not repeat an action that you have taken."
            );
            stages.workings().critiques.push(Critique {
                answer: draft.answer.raw.clone(),
                critique,
                satisfied,
            });
            if satisfied && round >= self.min_rounds {
                break;
            }
            draft = stages.revise(draft, request).await?;
        }
        Ok(draft)
    }

    async fn is_good_enough(&self, stages: &Stages<'_>, draft: &Draft) -> Result<bool> {
        let Some(stop_when) = self.spec.stop_when else { return Ok(false) };
        let answer = stages.ctx.host.call(stop_when, draft.answer.raw.to_string()).await;
        stages.ctx.check_nested()?;
        answer.into_json(Code::HandlerFailed).map_err(|error| error.within("reflection.stopWhen threw"))
    }

    /// The critic is shown what the answer rests on, but no earlier draft.
    async fn review(&self, stages: &mut Stages<'_>, draft: &Draft) -> Result<Verdict> {
        let mut request = String::new();
        let of_tools = draft.turns.iter().skip(stages.ask.turns.len()).flat_map(|turn| match turn {
            Turn::Tool { results } => &results[..],
            _ => &[],
        });
        for result in of_tools {
            request += &format!("The tool {} gave:\n{}\n\n", result.name, result.text);
        }
        for step in &stages.workings().plan {
            let result = step.result.as_deref().unwrap_or_default();
            request += &format!("The step \"{}\" gave:\n{result}\n\n", step.description);
        }
        if !stages.sources().is_empty() {
            let pages = stages.sources().iter().map(|page| format!("\n- {}: {}", page.title, page.url));
            request += &format!("A web search found these pages:{}\n\n", pages.collect::<String>());
        }
        request += &format!(
            "Review the last answer as a strict critic. {}\nIn \"critique\", say briefly what must change. Set \"satisfied\" to true only if nothing must.",
            self.spec.prompt.as_deref().unwrap_or(DEFAULT_CRITERIA)
        );
        let mut turns = stages.conversation();
        turns.extend([Turn::assistant(draft.answer.raw.clone()), Turn::user(request)]);
        let critic = (stages.ask.member.critic(self), self.llm().is_some());
        read(&stages.consult(critic, turns, &self.schema).await?.raw)
    }
}
