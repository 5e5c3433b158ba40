//! The model writes a plan, does its steps one by one with the tools, and then answers.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::stages::{Draft, Offer, Stages};
use super::{check_llm, read, schema_of};
use crate::agent::approval::{self, Decision, Question, Request};
use crate::agent::{FallbackSpec, StreamMode};
use crate::core::error::{Code, Error, Result, excerpt};
use crate::host::PlannedStep;
use crate::model::Turn;
use crate::output::{Expects, Origin, Schema};

const DEFAULT_STEPS: usize = 5;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct PlanningSpec {
    max_steps: Option<usize>,
    llm: Option<FallbackSpec>,
    needs_approval: bool,
}

pub struct Planning {
    spec: PlanningSpec,
    pub(super) max_steps: usize,
    schema: Schema,
}

#[derive(Deserialize)]
struct Plan {
    steps: Vec<String>,
}

impl Planning {
    pub fn new(spec: PlanningSpec) -> Result<Self> {
        check_llm("planning", spec.llm.as_ref())?;
        let (max_steps, step) =
            (spec.max_steps.unwrap_or(DEFAULT_STEPS), json!({ "type": "string", "minLength": 1 }));
        let steps = json!({ "type": "array", "items": step, "minItems": 1, "maxItems": max_steps });
        Ok(Self { spec, max_steps, schema: schema_of("plan", json!({ "steps": steps }))? })
    }

    pub fn llm(&self) -> Option<&FallbackSpec> {
        self.spec.llm.as_ref()
    }

    pub fn identity(&self) -> Value {
        json!([self.max_steps, self.llm().map(FallbackSpec::identity)])
    }

    /// The fewest and the most: the plan, its steps and the answer.
    pub fn requests(&self) -> (usize, usize) {
        (3, self.max_steps + 2)
    }

    pub async fn answer(&self, stages: &mut Stages<'_>, stream_mode: StreamMode) -> Result<Draft> {
        if self.spec.needs_approval && stages.ctx.lasting_journal().is_none() {
            return Err(approval::cannot_pause("planning.needsApproval"));
        }
        let mut steps = self.write(stages).await.map_err(|error| error.within("The plan"))?;
        show(stages, &steps);
        if self.spec.needs_approval {
            steps = self.approved(stages, steps).await?;
            show(stages, &steps);
        }
        let list: String =
            steps.iter().zip(1..).map(|(step, number)| format!("\n{number}. {step}")).collect();
        stages.depend_on(&list);
        let mut turns = stages.conversation();
        turns.push(Turn::assistant(format!("My plan:{list}")));
        for (at, step) in steps.iter().enumerate() {
            let result = run_step(stages, &mut turns, at, step).await?;
            stages.workings().plan[at].result = Some(result);
        }
        turns.push(Turn::user(
            "The steps are over. From their results, give your whole answer to the request, in the form that was asked for. Do not mention the plan.",
        ));
        stages.draft(turns, Offer::Nothing, stream_mode).await
    }

    /// The planner is told of the tools, and can call none.
    async fn write(&self, stages: &mut Stages<'_>) -> Result<Vec<String>> {
        let ask = stages.ask;
        let mut request = format!(
            "Do not answer yet. Write a plan for this in \"steps\": as few as will do, and at most {}. Each is one sentence that says what to do. The answer is written after them, and is no step.",
            self.max_steps
        );
        if ask.member.model.web().is_some() {
            request += " The steps can search the web.";
        }
        for (at, tool) in ask.offered_tools(stages.ctx).await?.into_iter().enumerate() {
            let heading = if at == 0 { " The steps can use these tools:" } else { "" };
            request += &format!("{heading}\n- {}: {}", tool.wire.name, excerpt(&tool.wire.description));
        }
        let mut turns = stages.conversation();
        if let Some(Turn::User { text, .. }) = turns.last_mut() {
            *text = format!("{text}\n\n{request}").into();
        }
        let planner = (ask.member.planner(self), self.llm().is_some());
        Ok(read::<Plan>(&stages.consult(planner, turns, &self.schema).await?.raw)?.steps)
    }

    async fn approved(&self, stages: &Stages<'_>, steps: Vec<String>) -> Result<Vec<String>> {
        let text = json!({ "steps": steps }).to_string();
        let request =
            Request::new(stages.ctx, stages.start, Question { kind: "plan", tool: None, text: &text })?;
        let steps = match request.decision()? {
            Decision::Yes => steps,
            Decision::No(reason) => return Err(Error::new(Code::Refused, approval::refusal(&reason))),
            Decision::Edit(edit) => {
                let expects = Expects { schema: Some(&self.schema), choices: None, guardrails: &[] };
                let edited = expects.accept(&*stages.ctx.host, &edit, Origin::HandlerOrCache, true).await;
                read::<Plan>(&edited.map_err(|error| request.ask_again(&error.message))?.raw)?.steps
            }
        };
        request.make_final()?;
        Ok(steps)
    }
}

/// Does the step at this place of a plan, and adds it and its result to `turns`.
async fn run_step(stages: &mut Stages<'_>, turns: &mut Vec<Turn>, at: usize, step: &str) -> Result<Rc<str>> {
    let number = at + 1;
    turns.push(Turn::user(format!("Do step {number} only, and say what came of it: {step}")));
    let result = stages.work(turns.clone(), if at == 0 { Offer::AsAsked } else { Offer::Unforced }).await;
    let result = result.map_err(|error| error.within(format_args!("Step {number} of the plan")))?.raw;
    turns.push(Turn::assistant(result.clone()));
    Ok(result)
}

fn show(stages: &mut Stages<'_>, steps: &[String]) {
    let unstarted = |step: &String| PlannedStep { description: step.clone(), result: None };
    stages.workings().plan = steps.iter().map(unstarted).collect();
}
