//! An agent answering for itself: in a chat, after a handoff, or for its manager.

use std::cell::RefCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::agent_loop::Exchange;
use super::follow_ups::request_ends;
use super::history::window::{History, Trimmed};
use super::nested::Partner;
use super::{AgentRequest, CallStats, Member, RunContext, StreamMode};
use crate::core::error::{Error, Result};
use crate::core::key::Key;
use crate::host::HostRequest;
use crate::host::event::Listening;
use crate::io::attachment::{Attachment, Source};
use crate::model::{Reuse, Turn};
use crate::output::{Accepted, Expects};

/// A turn of text and attachments, as the host writes and reads them.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct Message {
    role: Role,
    text: Rc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attachments: Option<Vec<Attachment>>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
enum Role {
    User,
    Assistant,
}

impl Message {
    /// Tool calls and their results are left out.
    pub fn from_turn(turn: &Turn) -> Option<Self> {
        match turn {
            Turn::User { text, attachments } => Some(Self {
                role: Role::User,
                text: text.clone(),
                attachments: (!attachments.is_empty()).then(|| attachments.clone()),
            }),
            Turn::Assistant { text, calls, .. } if calls.is_empty() => {
                Some(Self { role: Role::Assistant, text: text.clone(), attachments: None })
            }
            _ => None,
        }
    }

    fn into_turn(self) -> Turn {
        match self.role {
            Role::User => Turn::User { text: self.text, attachments: self.attachments.unwrap_or_default() },
            Role::Assistant => Turn::assistant(self.text),
        }
    }
}

/// Makes `stored` the history. Only text is stored, so the agent's own copy, with its attachments and
/// tool calls, is kept while it agrees.
pub fn adopt(history: &mut Vec<Turn>, stored: Vec<Turn>) {
    let mut own: Vec<Message> = history.iter().filter_map(Message::from_turn).collect();
    let older = own.len().saturating_sub(stored.len());
    let is_same = |(own, stored): (&Message, &Turn)| {
        Message::from_turn(stored).is_some_and(|stored| own.role == stored.role && own.text == stored.text)
    };
    if own.len() < stored.len() || !own[older..].iter().zip(&stored).all(is_same) {
        *history = stored;
    } else if older > 0 {
        *history = own.drain(older..).map(Message::into_turn).collect();
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct ChatInput {
    /// From the caller's system messages, to follow the instructions.
    system: String,
    /// Add the exchange to the history.
    remember: bool,
    /// Which of the agent's conversations it is part of. Default: its own.
    #[cfg_attr(test, ts(optional))]
    conversation: Option<String>,
    /// A loop's other items may be talking to this agent too.
    shares_history: bool,
    stream_mode: StreamMode,
    #[serde(default)]
    #[cfg_attr(test, ts(optional, as = "Option<Listening>"))]
    listening: Listening,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum ChatEnd {
    /// The answer has come as a request of its own. These are the turns given, if there were guardrails to change them.
    Screened(Option<Vec<Message>>),
    /// As `Screened`, but a resumed run has replayed an exchange that the history already holds.
    Repeated,
    Failure(Error),
    Cancelled,
}

/// A turn, and the attachments that are yet to be read for it.
pub type Unread = (Turn, Vec<Source>);

/// `turns` end with the user's.
pub async fn run(member: Rc<Member>, mut ctx: RunContext, turns: Vec<Unread>, input: ChatInput) -> ChatEnd {
    ctx.listening = input.listening;
    let ctx = ctx.open();
    match ctx.host.unless_cancelled(converse(&member, &ctx, turns, input)).await {
        Some(Ok(end)) => end,
        Some(Err(error)) => ChatEnd::Failure(error),
        None => ChatEnd::Cancelled,
    }
}

async fn converse(
    member: &Member,
    ctx: &RunContext,
    unread: Vec<Unread>,
    input: ChatInput,
) -> Result<ChatEnd> {
    let (agent, given) = (&member.agent, unread.len());
    let mut turns = Vec::with_capacity(given);
    for (mut turn, sources) in unread {
        if let Turn::User { attachments, .. } = &mut turn {
            for source in sources {
                attachments.push(Box::pin(source.load()).await?);
            }
        }
        turns.push(turn);
    }
    agent.check_image_count(turns.iter().flat_map(Turn::attachments))?;
    let in_item = ctx.outer_runs().find(|outer| {
        input.shares_history
            && outer.site.work.is_some_and(|work| work.item.is_some() || work.task_run.is_step())
    });
    let keeps_apart = in_item.is_some();
    let caller = in_item.or_else(|| ctx.storing_run());
    let partner = &Partner(agent.clone(), input.conversation.clone());
    let own = caller.as_ref().map(|caller| caller.with_chat(partner, |own| own.clone())).unwrap_or_default();
    let conversation = agent.conversations.open(input.conversation);
    let mut history = conversation.borrow().turns.clone();
    let mut trimmed = conversation.borrow().trimmed.clone();
    if keeps_apart {
        // A summary of one item's turns is not for the others.
        trimmed = Rc::new(RefCell::clone(&trimmed));
        history.extend_from_slice(&own.turns);
    }
    let mut stats =
        CallStats { earlier_turns: history.len(), earlier_questions: own.questions, ..CallStats::default() };
    let asked = caller.filter(|_| input.remember).map(|caller| {
        // The items of a nested team share the outer item's key, and equal ones must not swap answers.
        let item = caller.site.work.and_then(|work| work.item).filter(|_| caller.ctx.journal.is_none());
        // Later answers depend on the files too. Stored keys hold nothing of an earlier question's images.
        let files = turns.iter().flat_map(Turn::attachments).filter(|one| !one.is_image());
        let question = Key::ROOT
            .with(texts(&turns).iter().map(|text| &**text).chain(files.flat_map(Attachment::identity)));
        let question = question.numbered(item.unwrap_or_default() as u64);
        caller.with_chat(partner, |own| own.questions.push(question));
        (caller, question)
    });
    let question = Question {
        history,
        trimmed,
        turns,
        system: &input.system,
        outer: None,
        stream_mode: input.stream_mode,
    };
    let Response { turns, answer } = respond(member, ctx, &mut stats, question).await.inspect_err(|_| {
        if let Some((caller, question)) = &asked {
            caller.with_chat(partner, |own| {
                own.questions.iter().rposition(|one| one == question).map(|at| own.questions.remove(at))
            });
        }
    })?;
    if let Some(sources) = &stats.sources {
        ctx.host.notify(HostRequest::Sources { sources: sources.to_vec() });
    }
    if ctx.listening.covers(None) {
        ctx.host.notify(HostRequest::ChatUsage { usage: ctx.usage() });
    }
    ctx.host.notify(HostRequest::Answer { text: answer.raw.as_ref().into() });
    let screened = (!agent.guardrails.input.is_empty()).then(|| {
        turns[..given]
            .iter()
            .filter_map(Message::from_turn)
            .map(|message| Message { attachments: None, ..message })
            .collect()
    });
    if let Some((caller, _)) = asked {
        caller.with_chat(partner, |own| own.turns.extend_from_slice(&turns));
        let times_in = |all: &[Turn]| {
            let said = texts(&turns);
            texts(all).windows(said.len()).filter(|some| **some == said).count()
        };
        if stats.replayed && times_in(&conversation.borrow().turns) > times_in(&own.turns) {
            return Ok(ChatEnd::Repeated);
        }
    }
    if input.remember && !keeps_apart {
        conversation.borrow_mut().turns.extend(turns);
    }
    Ok(ChatEnd::Screened(screened))
}

fn texts(turns: &[Turn]) -> Vec<Rc<str>> {
    turns.iter().filter_map(Message::from_turn).map(|message| message.text).collect()
}

pub struct Question<'a> {
    history: Vec<Turn>,
    trimmed: Rc<RefCell<Trimmed>>,
    /// The new turns, which the guardrails have yet to see.
    turns: Vec<Turn>,
    system: &'a str,
    /// What was expected of the agent that handed the question over.
    outer: Option<Expects<'a>>,
    stream_mode: StreamMode,
}

impl Question<'_> {
    pub fn alone(text: &str) -> Self {
        Self {
            history: Vec::new(),
            trimmed: Rc::default(),
            turns: vec![Turn::user(text)],
            system: "",
            outer: None,
            stream_mode: StreamMode::Nobody,
        }
    }
}

pub struct Response {
    pub answer: Accepted,
    /// The new turns and all that followed them.
    turns: Vec<Turn>,
}

pub async fn respond(
    member: &Member,
    ctx: &RunContext,
    stats: &mut CallStats,
    question: Question<'_>,
) -> Result<Response> {
    let Question { history: mut sent, trimmed, mut turns, system, outer, stream_mode } = question;
    stats.history = History::new(&sent, trimmed);
    let (agent, host) = (&member.agent, &*ctx.host);
    let mut prompt = Rc::<str>::default();
    for turn in &mut turns {
        if let Turn::User { text, attachments } = turn {
            if !agent.guardrails.input.is_empty() {
                *text = agent.guardrails.screen_input(host, text.to_string()).await?.into();
                Box::pin(agent.guardrails.screen_text_files(host, attachments)).await?;
            }
            prompt = text.clone();
        }
    }
    sent.extend(turns.iter().cloned());
    // What is recalled for a question is not in the history that the next request has.
    let (goes_on, mut unstable) = (outer.is_none() && agent.follow_ups.goes_on(system, &sent), 0);
    if let Some(Turn::User { text, .. }) = sent.last_mut() {
        let recalled = agent.recall.look_up(host, text).await?;
        if !recalled.memory.is_empty() || !recalled.knowledge.is_empty() {
            let mut with_recall = text.to_string();
            recalled.add_to(&mut with_recall);
            (*text, unstable) = (with_recall.into(), 1);
        }
    }
    let guardrails = [&agent.guardrails.output[..], outer.map_or(&[], |outer| outer.guardrails)].concat();
    let ends = {
        let mut ends = request_ends(&sent).skip(unstable).filter(|_| goes_on);
        [ends.next(), ends.next()]
    };
    let ask = AgentRequest {
        member,
        system: [&agent.system_message(""), system]
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n"),
        turns: sent,
        question: prompt.clone(),
        later_turns: 0,
        is_rearranged: false,
        reuse: Reuse { shared: None, turns: ends },
        tools: &[],
        expects: Expects {
            schema: outer.and_then(|outer| outer.schema).or(agent.schema.as_ref()),
            choices: outer.and_then(|outer| outer.choices),
            guardrails: &guardrails,
        },
        retry: agent.retry,
        caching: agent.caching,
        stream_mode,
    };
    let exchange = ask.answer(ctx, stats).await?;
    if !stats.cached && !stats.replayed {
        for (content, role) in [(&prompt, "user"), (&exchange.answer.raw, "assistant")] {
            agent.recall.remember(host, content, role, json!({})).await?;
        }
    }
    turns.extend(exchange.turns);
    Ok(Response { answer: exchange.answer, turns })
}

/// `target` answers the question with which `asked` begins. It may be on another provider, so only text and
/// attachments pass.
pub async fn take_over(
    target: &Member,
    ctx: &RunContext,
    stats: &mut CallStats,
    (earlier, asked): (&[Turn], &[Turn]),
    expects: Expects<'_>,
    stream_mode: StreamMode,
) -> Result<Exchange> {
    let [history, turns]: [Vec<Turn>; 2] = [earlier, asked]
        .map(|turns| turns.iter().filter_map(Message::from_turn).map(Message::into_turn).collect());
    let within = |error: Error| error.within(format_args!("Handoff to \"{}\"", target.agent.name));
    target.agent.check_image_count(turns.iter().flat_map(Turn::attachments)).map_err(within)?;
    let (name, whole) = (&target.agent.name, stats.history.as_ref().map(|history| history.trimmed.clone()));
    let trimmed = whole.as_ref().map(|whole| whole.borrow().of_target(name)).unwrap_or_default();
    let trimmed = Rc::new(RefCell::new(trimmed));
    let question =
        Question { history, trimmed: trimmed.clone(), turns, system: "", outer: Some(expects), stream_mode };
    stats.handed_to = Some(target.agent.name.clone());
    // The handoff is part of the attempt that asked for it.
    let attempts = stats.attempts;
    stats.attempts -= 1;
    let outcome = respond(target, ctx, stats, question).await.map(|response| Exchange::of(response.answer));
    whole.inspect(|whole| whole.borrow_mut().keep_for_target(name, trimmed.take()));
    // That attempt reached a model, even if the target answered from its cache or not at all.
    (stats.attempts, stats.cached) = (stats.attempts.max(attempts), false);
    outcome.map_err(within)
}
