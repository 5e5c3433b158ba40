//! Sends as much of a chat's history as fits, and less if the model finds that too long.
//!
//! A refused request is not billed, so it uses no attempt. No tool runs again, and the history itself stays whole.

use std::cell::Cell;
use std::rc::Rc;

use super::fallback::Failover;
use super::{Layer, ModelCall, StreamMode};
use crate::agent::history::summary;
use crate::agent::history::window::{self, History};
use crate::core::error::{Code, Error, Result};
use crate::core::usage::Usage;
use crate::host::HostRequest;
use crate::model::{ModelRequest, Request, Reuse, Turn};

/// With less room than this, a summary could say nothing.
const LEAST_ROOM_FOR_SUMMARY: usize = 128;
const LONGEST_SUMMARY: usize = 1000;
/// So that a small `maxHistoryTokens` does not cut a long history into many requests.
const LEAST_SUMMED_UP_AT_ONCE: usize = 2000;
/// No provider's own limit on an answer is lower, so an answer that stops short of it has filled the window.
const LOWEST_ANSWER_LIMIT: u64 = 4096;

pub struct Fitted<'a, Next>(pub Option<&'a Failover<'a>>, pub Next);

impl<Next: Layer<Output = Turn>> Layer for Fitted<'_, Next> {
    type Output = Turn;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Turn> {
        let history = call.stats.history.clone();
        match history
            .as_deref()
            .and_then(|history| Some((history, history.split(call.request.content.turns)?)))
        {
            Some((history, turns)) => Box::pin(self.fit(call, history, turns)).await,
            None => self.1.send(call).await,
        }
    }
}

impl<Next: Layer<Output = Turn>> Fitted<'_, Next> {
    async fn fit(
        &self,
        call: &mut ModelCall<'_>,
        History { trimmed, is_lent, .. }: &History,
        (history, latest): (&[Turn], &[Turn]),
    ) -> Result<Turn> {
        let (window, whole) = (&call.agent.window, call.request.content);
        let exchanges = window::exchanges(history);
        let sizes: Vec<usize> = exchanges.iter().map(|turns| window::tokens(turns)).collect();
        let rest = whole.size(0) / window::BYTES_PER_TOKEN + window::tokens(latest);
        let (mut cut, mut notes) = trimmed.borrow().find(&exchanges);
        let density = || trimmed.borrow().density();
        let used = |cut: usize, notes: &Option<Rc<str>>| {
            sizes[cut..].iter().sum::<usize>() + window::tokens(&summary::turns(notes.as_ref()))
        };
        let (mut room, mut summarizes) = (window.room(rest, density()), window.summarizes() && !is_lent);
        let max_tokens = call.request.model.max_tokens();
        let longest_summary = max_tokens.map_or(LONGEST_SUMMARY, |most| LONGEST_SUMMARY.min(most as usize));
        // The size of the shortest request of text that was too long.
        let mut refused = None;
        let mut was_cut_off = false;
        loop {
            match room {
                Some(room) if used(cut, &notes) > room && summarizes && room >= LEAST_ROOM_FOR_SUMMARY => {
                    let (from, most) = (cut, (room / 4).min(longest_summary));
                    cut = window::cut(&sizes, room - room / 8 - most).max(from);
                    notes = self.sum_up(call, notes, &exchanges[from..cut], room, most).await?;
                    trimmed.borrow_mut().keep(&exchanges[..cut], notes.clone());
                    if used(cut, &notes) > room {
                        notes = None;
                    }
                }
                Some(room) if used(cut, &notes) > room => (cut, notes) = (window::cut(&sizes, room), None),
                // One long question may have pushed out turns that now fit again.
                Some(room) if !window.summarizes() && used(cut, &notes) < room / 2 => {
                    cut = cut.min(window::cut(&sizes, room));
                }
                _ => {}
            }
            let (sent, before) = (used(cut, &notes), call.stats.usage);
            let outcome = if cut == 0 {
                self.1.send(call).await
            } else {
                let left_out: usize = exchanges[..cut].iter().map(|turns| turns.len()).sum();
                let mut turns = summary::turns(notes.as_ref());
                let moved = whole.reuse.turns.map(|at| Some(at?.checked_sub(left_out)? + turns.len()));
                turns.extend_from_slice(&whole.turns[left_out..]);
                let content =
                    Request { turns: &turns, reuse: Reuse { turns: moved, ..whole.reuse }, ..*whole };
                self.send_instead(call, &content, call.stream_mode, call.streamed).await
            };
            let usage = call.stats.usage.since(before);
            // The server's count includes the pages that a search has read.
            let is_measured =
                usage.searches == 0 && trimmed.borrow_mut().measure(rest + sent, usage.input_tokens);
            // A fallback's window says nothing of the agent's own model.
            let is_own_model = !is_lent && !self.0.is_some_and(Failover::has_given_way);
            let learn = |refused: Option<usize>, room: Option<usize>| {
                let Some((refused, room)) = refused.zip(room).filter(|_| is_own_model) else { return };
                if window.learn(refused as f64 * density(), (rest + room) as f64 * density())
                    && !window.summarizes()
                {
                    call.ctx.host.warn(format!(
                        "A conversation has outgrown the model of \"{}\", which is now sent only the newest turns. \
                         To keep a summary of the others, set summarizeHistory.",
                        call.agent.name
                    ));
                }
            };
            let error = match outcome {
                Ok(turn) => {
                    learn(refused, room);
                    if is_own_model {
                        window.note_answered((rest + sent) as f64 * density());
                        if !window.summarizes() {
                            trimmed.borrow_mut().keep(&exchanges[..cut], None);
                        }
                    }
                    return Ok(turn);
                }
                Err(error) => error,
            };
            // An answer that was cut off has been paid for, so it is asked for again only once.
            let is_cut_off = is_measured && !was_cut_off && has_filled_window(call, &error, usage);
            if error.code != Code::ContextTooLong && !is_cut_off {
                return Err(error);
            }
            if sent == 0 {
                return Err(error.within("Even with no earlier turns"));
            }
            was_cut_off |= is_cut_off;
            // The size of a file is too rough a guess to learn from.
            let mut files =
                exchanges[cut..].iter().copied().flatten().chain(latest).flat_map(Turn::attachments);
            refused = files.all(|file| file.is_text()).then_some(rest + sent);
            room = Some(sent * 2 / 3);
            // No summary is paid for while the question itself may be what is too long.
            summarizes &= rest < sent || window.has_answered(rest as f64 * density());
            if call.streamed.get() {
                if call.stream_mode == StreamMode::Consumer {
                    // The text cannot be taken back, but the next turn can do better.
                    learn(refused, room);
                    return Err(error);
                }
                call.streamed.set(false);
                call.ctx.retrying(call.stats, &error);
                if call.stats.work_id.is_none() {
                    call.ctx.host.notify(HostRequest::DiscardText);
                }
            }
        }
    }

    /// A summary of up to `most` tokens, of `notes` and `exchanges`. What does not fit one request is read in parts.
    async fn sum_up(
        &self,
        call: &mut ModelCall<'_>,
        mut notes: Option<Rc<str>>,
        exchanges: &[&[Turn]],
        room: usize,
        most: usize,
    ) -> Result<Option<Rc<str>>> {
        let transcript = summary::transcript(exchanges);
        let (mut unread, mut at_once) = (&*transcript, room.max(LEAST_SUMMED_UP_AT_ONCE));
        while !unread.is_empty() {
            let part = summary::head(unread, at_once);
            let content = Request {
                system: summary::INSTRUCTIONS,
                turns: &[Turn::user(summary::prompt(notes.as_deref(), part, most))],
                schema: None,
                tools: &[],
                reuse: Reuse::default(),
                tool_use: Default::default(),
                spares_search: true,
            };
            // A batch finds its answers by the checkpoint, and a later call may have no summary to make.
            let turn_at = call.stats.checkpoint;
            call.stats.checkpoint = turn_at.map(|at| at.with(["summary", part]));
            let outcome = self.send_instead(call, &content, StreamMode::Nobody, &Cell::new(false)).await;
            call.stats.checkpoint = turn_at;
            match outcome {
                Ok(Turn::Assistant { text, .. }) if !text.trim().is_empty() => {
                    (notes, unread) = (Some(summary::head(&text, most).into()), &unread[part.len()..]);
                }
                Ok(_) => return Err(Error::new(Code::EmptyAnswer, "The summary of the history is empty.")),
                Err(error) if error.code == Code::ContextTooLong && at_once > LEAST_ROOM_FOR_SUMMARY => {
                    at_once = part.len() / window::BYTES_PER_TOKEN / 2;
                }
                Err(error) => return Err(error.within("The history was not summarised")),
            }
        }
        Ok(notes.map(|notes| summary::head(&notes, most).into()))
    }

    async fn send_instead(
        &self,
        call: &mut ModelCall<'_>,
        content: &Request<'_>,
        stream_mode: StreamMode,
        streamed: &Cell<bool>,
    ) -> Result<Turn> {
        let request = ModelRequest { model: call.request.model, content };
        let (body, stats) = (request.encode()?, &mut *call.stats);
        let (agent, rate_limit, ctx) = (call.agent, call.rate_limit, call.ctx);
        let mut call =
            ModelCall { request, body, agent, rate_limit, ctx, stats, stream_mode, streamed, batch: None };
        Box::pin(self.1.send(&mut call)).await
    }
}

/// Some servers take any prompt that fits, and end the answer where the window does.
fn has_filled_window(call: &ModelCall<'_>, error: &Error, usage: Usage) -> bool {
    let allowed = call.request.model.max_tokens().unwrap_or(LOWEST_ANSWER_LIMIT);
    error.code == Code::Truncated && usage.output_tokens < (allowed - allowed / 8).min(usage.input_tokens)
}
