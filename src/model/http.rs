//! One HTTP exchange with a model server, from the request to the end of its reply. Runs on tokio.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{Either, select};
use reqwest::header::HeaderMap;
use reqwest::{Method, Request, Response, Url};
use serde::de::IgnoredAny;
use tokio::time::{Instant, Sleep, sleep, timeout, timeout_at};

use super::client::Pool;
use super::events::Events;
use super::format::{Format, Reader, decode, ended_early, unreadable};
use super::progress::{IdleLimits, Progress, Timeouts};
use super::tokens::Feed;
use super::{Reply, failure, tokens};
use crate::core::background;
use crate::core::error::{Code, Error, Result};

/// How often a stream's progress is looked at.
const TICK: Duration = Duration::from_secs(5);
/// How long a finished answer waits for its usage and end marker, which some servers never send.
const GRACE: Duration = Duration::from_secs(1);
/// A stream that lasts longer than this comes token by token.
const BURST: Duration = Duration::from_millis(100);
const ERROR_BODY_WAIT: Duration = Duration::from_secs(3);
/// Anything shorter is no real key, and masking it would garble the message.
const SHORTEST_SECRET: usize = 8;

/// Everything about a request but its body. Not `Debug`, since it holds a key.
#[derive(Clone)]
pub struct Transport {
    pub client: Arc<Pool>,
    pub url: Url,
    pub headers: HeaderMap,
    pub format: &'static dyn Format,
    pub timeout: Timeouts,
    pub max_tokens: Option<u64>,
    /// Names the model and host in errors.
    pub label: String,
    /// Kept out of errors, since servers quote keys back.
    pub secrets: Vec<String>,
}

pub async fn exchange(
    transport: Arc<Transport>,
    body: Bytes,
    tokens: Option<tokens::Sender>,
) -> Result<Reply> {
    transport.guard(transport.attempt(body, tokens)).await
}

/// An exchange whose reply comes whole and is not a chat answer.
pub async fn fetch<T>(transport: Arc<Transport>, body: Bytes, read: fn(&str) -> Result<T>) -> Result<T> {
    let attempt = async {
        let mut reply = Vec::new();
        transport.read_rest(&mut transport.post(body).await?, &mut reply).await?;
        read(&decode(&reply))
    };
    transport.guard(attempt).await
}

impl Transport {
    /// Applies the user's timeout, and keeps secrets out of the error.
    async fn guard<T>(&self, attempt: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = match self.timeout.whole {
            None => attempt.await,
            Some(limit) => timeout(limit, attempt).await.unwrap_or_else(|_| Err(failure::timed_out(limit))),
        };
        outcome.map_err(|error| self.blame(error))
    }

    /// Names the model in `error`, and keeps secrets out of it.
    pub fn blame(&self, error: Error) -> Error {
        let request_id = error.request_id.as_deref().map(|id| self.redact(id).into());
        Error { message: self.redact(&error.message), request_id, ..error }.within(&self.label)
    }

    async fn post(&self, body: Bytes) -> Result<Response> {
        let head = || {
            let mut request = Request::new(Method::POST, self.url.clone());
            *request.headers_mut() = self.headers.clone();
            request
        };
        let mut response = self.unless_idle(Instant::now(), self.client.execute(head, body)).await?;

        let status = response.status();
        if !status.is_success() {
            let mut body = Vec::new();
            let _ = timeout(ERROR_BODY_WAIT, self.read_rest(&mut response, &mut body)).await;
            return Err(failure::from_response(
                status.as_u16(),
                response.headers(),
                &String::from_utf8_lossy(&body),
            ));
        }
        Ok(response)
    }

    async fn attempt(&self, body: Bytes, tokens: Option<tokens::Sender>) -> Result<Reply> {
        let response = self.post(body).await?;
        let id = failure::request_id(response.headers()).map(str::to_owned);
        match self.read_reply(response, tokens).await {
            Ok(reply) => Ok(Reply { request_id: id.map(|id| self.redact(&id)), ..reply }),
            Err(error) => Err(error.with_request_id(id.as_deref())),
        }
    }

    async fn read_reply(&self, mut response: Response, tokens: Option<tokens::Sender>) -> Result<Reply> {
        // The first byte tells a stream from a whole reply more reliably than what was asked for or declared.
        let (mut start, began) = (Bytes::new(), Instant::now());
        while start.is_empty() || start[0] == b':' {
            let chunk =
                self.unless_idle(began, response.chunk()).await?.ok_or_else(|| unreadable("it is empty"))?;
            start = if start.is_empty() { chunk } else { [start, chunk].concat().into() };
            start = start.slice_ref(after_keep_alives(&start));
            check_size(start.len())?;
        }
        let (mut reader, mut reply) = (self.format.reader(self.max_tokens), Reply::default());
        reply.quotas = failure::quotas(response.headers());
        let mut feed = Feed::new(tokens);
        if b"{[<".contains(&start[0]) {
            let mut body = Vec::from(start);
            self.read_rest(&mut response, &mut body).await?;
            reader.read_whole(&decode(&body), &mut reply)?;
        } else {
            self.read_stream(response, start, &mut *reader, &mut reply, &mut feed)
                .await
                .inspect_err(|_| feed.flush(&reply.text))?;
        }
        reader.finish(&mut reply)?;
        feed.flush(&reply.text);
        Ok(reply)
    }

    /// Reads until the body ends, or has been whole JSON for a while on a socket left open. White space is
    /// how a server keeps a whole reply alive, so it is no progress.
    async fn read_rest(&self, response: &mut Response, body: &mut Vec<u8>) -> Result<()> {
        let (mut last_progress, mut is_unfinished) = (Instant::now(), false);
        loop {
            let read = self.unless_idle(last_progress, response.chunk());
            let read =
                if is_unfinished { Ok(read.await) } else { timeout_at(last_progress + GRACE, read).await };
            let chunk = match read {
                Ok(Ok(Some(chunk))) => chunk,
                Ok(Ok(None)) => return Ok(()),
                Ok(Err(error)) if error.code != Code::Timeout => return Err(error),
                _ if serde_json::from_slice::<IgnoredAny>(body).is_ok() => return Ok(()),
                Ok(Err(idle)) => return Err(idle),
                Err(_) => {
                    is_unfinished = true;
                    continue;
                }
            };
            if !chunk.trim_ascii().is_empty() {
                (last_progress, is_unfinished) = (Instant::now(), false);
            }
            body.extend_from_slice(&chunk);
            check_size(body.len())?;
        }
    }

    async fn read_stream(
        &self,
        mut response: Response,
        start: Bytes,
        reader: &mut dyn Reader,
        reply: &mut Reply,
        feed: &mut Feed,
    ) -> Result<()> {
        let mut events = Events::new();
        let mut next = Some(start.clone());
        let mut grace_ends = None;
        let mut timer = pin!(sleep(self.tick()));
        let (began, mut open) = (Instant::now(), None);
        loop {
            if open.is_none() && began.elapsed() > BURST {
                open = Some(background::open_stream());
            }
            let closed = next.is_none();
            // A last event that lacks its blank line still counts.
            let chunk = next.unwrap_or(Bytes::from_static(b"\n\n"));
            let size = reply.size();
            let ended = events.read(&chunk, reader, reply);
            check_size(reply.size())?;
            if reply.size() > size {
                // Some servers give a finish reason with every chunk.
                grace_ends = None;
            }
            match ended {
                Ok(true) => {
                    if let Some(error) = reply.ending.is_none().then(|| events.stray_error()).flatten() {
                        return Err(error);
                    }
                    // Reading to the end lets the connection be used again.
                    let drain = async move { while let Ok(Some(_)) = response.chunk().await {} };
                    tokio::spawn(timeout(GRACE, drain));
                    return Ok(());
                }
                _ if closed && reply.ending.is_some() => return Ok(()),
                _ if closed && !start.contains(&b':') => {
                    return Err(unreadable(&String::from_utf8_lossy(&start)));
                }
                _ if closed => return Err(ended_early()),
                other => other?,
            };
            next = if reply.ending.is_some() {
                feed.flush(&reply.text);
                let deadline = *grace_ends.get_or_insert_with(|| Instant::now() + GRACE);
                timeout_at(deadline, response.chunk()).await.ok().and_then(|chunk| chunk.ok()?)
            } else {
                self.next_chunk(&mut response, timer.as_mut(), &mut events.progress, feed, &reply.text)
                    .await?
            };
        }
    }

    /// One timer serves a whole stream, for held-back text and for progress: one for each token would
    /// cost more than parsing it.
    async fn next_chunk(
        &self,
        response: &mut Response,
        mut timer: Pin<&mut Sleep>,
        progress: &mut Progress,
        feed: &mut Feed,
        text: &str,
    ) -> Result<Option<Bytes>> {
        if let Some(due) = feed.offer(text).filter(|due| *due < timer.deadline()) {
            timer.as_mut().reset(due);
        }
        let mut chunk = pin!(response.chunk());
        loop {
            // The timer comes first, or a flood of keep-alives would keep it from being seen.
            if let Either::Right((read, _)) = select(timer.as_mut(), chunk.as_mut()).await {
                progress.note_bytes();
                return read.map_err(failure::from_transport);
            }
            feed.flush(text);
            let now = Instant::now();
            self.timeout.idle.map(|limits| progress.check(now, limits)).transpose()?;
            timer.as_mut().reset(now + self.tick());
        }
    }

    fn tick(&self) -> Duration {
        self.timeout.idle.map_or(TICK, |limits| TICK.min(limits.usual() / 4))
    }

    async fn unless_idle<T>(
        &self,
        since: Instant,
        read: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T> {
        let outcome = match self.timeout.idle.map(IdleLimits::usual) {
            None => read.await,
            Some(limit) => timeout(limit.saturating_sub(since.elapsed()), read)
                .await
                .map_err(|_| failure::idle_for(limit))?,
        };
        outcome.map_err(failure::from_transport)
    }

    /// Masks the start of a secret too, since a quoted body may have been cut in the middle of one.
    fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.secrets {
            let Some(start) = secret.get(..SHORTEST_SECRET) else { continue };
            let mut before = text.len();
            while let Some(at) = text[..before].rfind(start) {
                let same = text[at..].chars().zip(secret.chars()).take_while(|(one, other)| one == other);
                text.replace_range(at..at + same.map(|(c, _)| c.len_utf8()).sum::<usize>(), "[redacted]");
                before = at;
            }
        }
        text
    }
}

/// Passes over a byte-order mark, white space and whole comment lines.
fn after_keep_alives(bytes: &[u8]) -> &[u8] {
    let mut bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    loop {
        bytes = bytes.trim_ascii_start();
        match bytes.starts_with(b":").then(|| memchr::memchr2(b'\n', b'\r', bytes)).flatten() {
            Some(end) => bytes = &bytes[end..],
            None => return bytes,
        }
    }
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes > failure::LARGEST_REPLY { Err(failure::too_large()) } else { Ok(()) }
}
