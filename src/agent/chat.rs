//! One turn of a conversation with an agent, outside any team.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Agent, Ask, Scope, Tally};
use crate::error::{Error, Result};
use crate::model::Turn;
use crate::output::Expects;

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct ChatInput {
    prompt: Rc<str>,
    /// Add the turn to the history.
    remember: bool,
    /// Send the answer's text as it is written.
    echo: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum ChatEnd {
    Answer(Rc<str>),
    Failure(Error),
    Cancelled,
}

pub async fn run(agent: Rc<Agent>, scope: Scope, input: ChatInput) -> ChatEnd {
    match scope.host.unless_cancelled(answer(&agent, &scope, input)).await {
        Some(Ok(answer)) => ChatEnd::Answer(answer),
        Some(Err(error)) => ChatEnd::Failure(error),
        None => ChatEnd::Cancelled,
    }
}

async fn answer(
    agent: &Agent,
    scope: &Scope,
    ChatInput { prompt, remember, echo }: ChatInput,
) -> Result<Rc<str>> {
    let host = &*scope.host;
    let mut turns = agent.history.borrow().clone();
    let mut with_recall = prompt.to_string();
    agent.recall.look_up(host, &prompt).await?.add_to(&mut with_recall);
    turns.push(Turn::user(with_recall));
    let ask = Ask {
        agent,
        model: &agent.model,
        system: agent.system_message(""),
        turns,
        expects: Expects { schema: agent.schema.as_ref(), choices: None },
        retry: agent.retry,
        caching: false,
        // With a schema, the text on the wire is not the answer yet.
        echo: echo && agent.schema.is_none(),
    };
    let answer = ask.answer(scope, &mut Tally::default()).await?.raw;
    for (content, role) in [(&prompt, "user"), (&answer, "assistant")] {
        agent.recall.remember(host, content, role, json!({})).await?;
    }
    if remember {
        agent.history.borrow_mut().extend([Turn::user(prompt), Turn::assistant(answer.clone())]);
    }
    Ok(answer)
}
