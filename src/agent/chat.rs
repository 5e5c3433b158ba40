//! One turn of a conversation with an agent, outside any team.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Agent, Ask, Scope, Tally};
use crate::error::Error;
use crate::model::Turn;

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
    let question = Turn::user(input.prompt);
    let turns = agent.history.borrow().iter().chain([&question]).cloned().collect();
    let ask = Ask {
        agent: &agent,
        model: &agent.model,
        system: agent.system_message(""),
        turns,
        schema: agent.schema.as_ref(),
        retry: agent.retry,
        caching: false,
        // With a schema, the text on the wire is not the answer yet.
        echo: input.echo && agent.schema.is_none(),
    };
    match scope.host.unless_cancelled(ask.answer(&scope, &mut Tally::default())).await {
        None => ChatEnd::Cancelled,
        Some(Err(error)) => ChatEnd::Failure(error),
        Some(Ok(answer)) => {
            if input.remember {
                agent.history.borrow_mut().extend([question, Turn::Assistant { text: answer.raw.clone() }]);
            }
            ChatEnd::Answer(answer.raw)
        }
    }
}
