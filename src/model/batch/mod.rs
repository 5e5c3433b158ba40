//! The providers' batch APIs: many requests in one job, answered within a day at half the price.

mod anthropic;
#[cfg(any(test, feature = "fuzz"))]
#[path = "../../../fuzz/batch.rs"]
pub mod fuzz;
mod gemini;
mod openai;
mod server;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::server::Server;
use super::endpoint::Endpoint;
use super::format::parse;
use super::http::Transport;
use super::negotiate::format_at;
use super::prices::{Price, Tier};
use super::{Connection, Reply, Request, Reuse, Route, failure};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::core::usage::Usage;
use crate::host::Host;

/// One provider's wire protocol. Its calls run on tokio, and none is repeated here.
trait Protocol: Sync {
    /// The most requests and bytes in one batch.
    fn limits(&self) -> (usize, usize);
    /// Fails if the server has no such API.
    fn ping<'a>(&self, server: &'a Server) -> Call<'a, ()>;
    /// Does all that comes before the batch exists, which is free, and gives the body that creates it.
    fn upload<'a>(&self, server: &'a Server, token: Key, lines: &'a [Line]) -> Call<'a, Bytes>;
    /// Gives the batch's id.
    fn create<'a>(&self, server: &'a Server, body: Bytes) -> Call<'a, String>;
    fn find<'a>(&self, server: &'a Server, intent: Intent) -> Call<'a, Search>;
    fn look<'a>(&self, server: &'a Server, id: &'a str) -> Call<'a, Status>;
    fn cancel<'a>(&self, server: &'a Server, id: &'a str) -> Call<'a, ()>;
}

type Call<'a, T> = BoxFuture<'a, Result<T>>;

/// A request in a batch.
pub struct Line {
    /// Its only tie to its answer.
    pub id: String,
    pub body: Bytes,
}

/// What is known of a batch before it is created, by which to find it if its id is lost.
#[derive(Clone)]
pub struct Intent {
    pub token: Key,
    pub requests: usize,
    pub created_ms: u64,
    /// The ids of batches that have proved to be others, so that no later search downloads them again.
    pub ruled_out: Arc<Mutex<HashSet<String>>>,
}

pub enum Search {
    Found(String),
    /// One that may be it has yet to end.
    Undecided,
    Absent,
}

pub enum Status {
    /// With how many requests have ended, if the provider says.
    Running(Option<u64>),
    /// By id. `None` is for a request that was not worked on, and is not billed.
    Ended(Ending, Vec<(String, Option<Answer>)>),
}

/// What the end of a batch means for a request that has no line in its results.
pub enum Ending {
    /// It should have one.
    Completed,
    /// The batch expired or was cancelled first.
    CutShort,
    /// The same, but up to so many requests were answered, and their answers are not given back.
    Lost(u64),
    QueueFull,
    Failed(Answer),
}

/// What became of one request. Runs store it.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    /// The body of a whole reply.
    Reply(Box<RawValue>),
    Error {
        status: Option<u16>,
        body: String,
    },
    /// The batch completed, and its results say nothing of the request.
    Missing,
}

/// One model's batches at one endpoint.
#[derive(Clone)]
pub struct BatchApi {
    protocol: &'static dyn Protocol,
    endpoint: Arc<Endpoint>,
}

impl Line {
    /// An id starts with its batch's token, since Anthropic has no other place for one.
    pub fn id(token: Key, request: Key) -> String {
        format!("{}{request}", Self::prefix(token))
    }

    fn prefix(token: Key) -> String {
        format!("{:016x}-", token.short())
    }
}

impl Connection<'_> {
    /// Fails if the model has no batches.
    pub fn batch_api(&self) -> Result<BatchApi> {
        self.route.batch_api()
    }

    /// The body of `request` for a batch, and where that batch goes.
    pub fn encode_for_batch(&self, request: &Request) -> Result<(BatchApi, Bytes)> {
        // What one turn writes to the provider's cache would have lapsed by the next batch.
        let request =
            &Request { reuse: Reuse { shared: request.reuse.shared, ..Reuse::default() }, ..*request };
        self.encode_unstreamed(request, |route, body| Ok((route.batch_api()?, body)))
    }

    /// Reads the answer to `request` from a batch that went to the endpoint `path`.
    pub fn read_batch_answer(&self, request: &Request, path: &str, answer: &Answer) -> Result<Reply> {
        let Route::Http(endpoint) = self.route else { return Err(no_batches("A model object")) };
        let read = match answer {
            Answer::Reply(body) => self.read_unstreamed(endpoint, request, path, body.get()),
            Answer::Error { status, body } => Err(failure::from_body(*status, body)),
            // It may have been billed, so it is not sent again unasked.
            Answer::Missing => Err(Error {
                is_final: true,
                ..Error::new(Code::BadResponse, "The batch's results have no answer with this request's id.")
            }),
        };
        read.map(|reply| Reply { tier: Tier::Batch, ..reply })
            .map_err(|error| endpoint.transport.blame(error))
    }
}

impl Route<'_> {
    fn batch_api(self) -> Result<BatchApi> {
        let Self::Http(endpoint) = self else { return Err(no_batches("A model object")) };
        let (provider, path) = (endpoint.provider.names[0], endpoint.url.path());
        let protocol: &dyn Protocol = match provider {
            "openai" | "groq" => &openai::OpenAi,
            "anthropic" if path.ends_with("/messages") => &anthropic::Anthropic,
            "google" if path.ends_with("enerateContent") => &gemini::Gemini,
            _ => return Err(no_batches(&format!("{} ({provider})", endpoint.transport.label))),
        };
        Ok(BatchApi { protocol, endpoint: Arc::new(endpoint.clone()) })
    }
}

fn no_batches(what: &str) -> Error {
    Error::option(format!(
        "{what} has no batch API that can be used. batch needs a model of OpenAI, Groq, Anthropic or Gemini, \
         given by name and in its provider's own format."
    ))
}

impl BatchApi {
    /// That of the endpoint which would answer its requests one by one.
    pub fn path(&self) -> &str {
        self.endpoint.url.path()
    }

    /// Whether their requests can share a batch, given that they are for one model.
    pub fn is_same(&self, other: &Self) -> bool {
        self.path() == other.path()
            && Arc::ptr_eq(&self.endpoint.limiter, &other.endpoint.limiter)
            && self.endpoint.transport.headers == other.endpoint.transport.headers
    }

    /// The most requests and bytes in one batch.
    pub fn limits(&self) -> (usize, usize) {
        self.protocol.limits()
    }

    /// What an answer was billed, for when there is no request to read it for.
    pub fn usage_of(&self, path: &str, answer: &Answer, price: Option<&Price>) -> Usage {
        let Answer::Reply(body) = answer else { return Usage::ONE_REQUEST };
        let (mut reader, mut reply) = (format_at(&self.endpoint, path).reader(None), Reply::default());
        // A reply that cannot be read has no tokens, and so an unknown cost.
        let _ = reader.read_whole(body.get(), &mut reply).and_then(|()| reader.finish(&mut reply));
        reply.tier = Tier::Batch;
        // The rate of a search depends on the request.
        let usd = reply
            .cost_at(price.filter(|_| reply.findings.as_ref().is_none_or(|found| found.billed == 0)), 0.0);
        Usage { requests: 1, usd, ..reply.usage }
    }

    /// Refuses a server that takes the provider's requests but not its batches. Any other failure shows later.
    pub async fn check(&self, host: &dyn Host) -> Result<()> {
        match self.call(host, (), |api, server, ()| async move { api.ping(&server).await }).await {
            Err(error) if matches!(error.status, Some(404 | 405 | 501)) => {
                Err(no_batches(&self.endpoint.transport.label))
            }
            _ => Ok(()),
        }
    }

    /// Gives what [`Self::create`] takes. Nothing is billed yet.
    pub async fn upload(&self, host: &dyn Host, token: Key, lines: Arc<[Line]>) -> Result<Bytes> {
        self.call(host, lines, |api, server, lines| async move { api.upload(&server, token, &lines).await })
            .await
    }

    pub async fn create(&self, host: &dyn Host, body: Bytes) -> Result<String> {
        self.call(host, body, |api, server, body| async move { api.create(&server, body).await }).await
    }

    pub async fn find(&self, host: &dyn Host, intent: Intent) -> Result<Search> {
        self.call(host, intent, |api, server, intent| async move { api.find(&server, intent).await }).await
    }

    /// Downloads the results too, if the batch has ended.
    pub async fn look(&self, host: &dyn Host, id: String) -> Result<Status> {
        self.call(host, id, |api, server, id| async move { api.look(&server, &id).await }).await
    }

    pub async fn cancel(&self, host: &dyn Host, id: String) -> Result<()> {
        self.call(host, id, |api, server, id| async move { api.cancel(&server, &id).await }).await
    }

    /// It is made again only if its key was refused, and there is a new one.
    async fn call<A: Clone, T: Send + 'static, F>(
        &self,
        host: &dyn Host,
        argument: A,
        call: impl Fn(&'static dyn Protocol, Server, A) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let exchange = async |transport: Arc<Transport>| {
            let calling = call(self.protocol, Server(transport.clone()), argument.clone());
            background::spawn(calling).await?.map_err(|error| transport.blame(error))
        };
        self.endpoint.with_key(host, exchange).await
    }
}

/// Writes each request as an object of `fields`, with its body last under `name`.
fn write_lines(out: &mut Vec<u8>, lines: &[Line], between: u8, name: &str, fields: impl Fn(&str) -> String) {
    out.reserve(lines.iter().map(|line| line.body.len() + 200).sum());
    for (at, Line { id, body }) in lines.iter().enumerate() {
        out.extend((at > 0).then_some(between));
        out.extend(format!("{{{},\"{name}\":", fields(id)).as_bytes());
        // A schema or a stored turn may be JSON over several lines. A line break is never within a string.
        body.split(|byte| matches!(byte, b'\n' | b'\r')).for_each(|part| out.extend_from_slice(part));
        out.push(b'}');
    }
}

/// Fails for a download that broke off within a line.
fn read_lines<'a, T: Deserialize<'a>>(text: &'a str) -> Result<Vec<T>> {
    text.lines().filter(|line| !line.trim().is_empty()).map(parse).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_request_is_one_line_whatever_it_holds(texts in prop::collection::vec("(?s).{0,20}", 1..6)) {
            let line = |(at, text): (usize, &String)| Line {
                id: Line::id(Key::ROOT, Key::ROOT.numbered(at as u64)),
                body: format!("{:#}", json!({ "text": text })).into(),
            };
            let (lines, mut file): (Vec<_>, _) = (texts.iter().enumerate().map(line).collect(), Vec::new());
            write_lines(&mut file, &lines, b'\n', "body", |id| format!(r#""id":"{id}""#));
            let read: Vec<Value> = read_lines(std::str::from_utf8(&file).unwrap()).unwrap();
            let expected = lines.iter().zip(&texts).map(|(line, text)| json!({ "id": line.id, "body": { "text": text } }));
            prop_assert_eq!(read, expected.collect::<Vec<_>>());
            // Anthropic's limit.
            prop_assert!(lines.iter().all(|line| line.id.len() <= 64));
        }
    }
}
