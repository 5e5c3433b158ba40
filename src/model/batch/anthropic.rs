//! Anthropic's Message Batches: the requests go in the call that creates the batch, which has no label.

use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Answer, Call, Ending, Intent, Line, Protocol, Search, Server, Status, read_lines, write_lines};
use crate::core::error::Result;
use crate::core::key::Key;
use crate::core::lock;
use crate::model::format::Count;

pub struct Anthropic;

/// How far this machine's clock may be ahead of the provider's.
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
struct Batch {
    id: String,
    processing_status: String,
    created_at: String,
    request_counts: HashMap<String, Count>,
}

#[derive(Deserialize)]
struct Page {
    data: Vec<Batch>,
    has_more: bool,
}

#[derive(Deserialize)]
struct ResultLine {
    custom_id: String,
    result: Outcome,
}

#[derive(Deserialize)]
struct Outcome {
    r#type: String,
    message: Option<Box<RawValue>>,
    #[serde(default)]
    error: Value,
}

fn at(server: &Server, rest: &str) -> String {
    format!("{}/batches{rest}", server.path())
}

impl Protocol for Anthropic {
    fn limits(&self) -> (usize, usize) {
        (100_000, 256_000_000)
    }

    fn ping<'a>(&self, server: &'a Server) -> Call<'a, ()> {
        Box::pin(async { server.download((&at(server, ""), &[("limit", "1")])).await.map(drop) })
    }

    fn upload<'a>(&self, _server: &'a Server, _token: Key, lines: &'a [Line]) -> Call<'a, Bytes> {
        Box::pin(async {
            let mut body = Vec::from(r#"{"requests":["#);
            write_lines(&mut body, lines, b',', "params", |id| format!(r#""custom_id":"{id}""#));
            body.extend(b"]}");
            Ok(body.into())
        })
    }

    fn create<'a>(&self, server: &'a Server, body: Bytes) -> Call<'a, String> {
        Box::pin(async { Ok(server.post::<Batch>(&at(server, ""), body).await?.id) })
    }

    /// Its time and size make a batch a candidate, and only the ids in its results prove it.
    fn find<'a>(&self, server: &'a Server, intent: Intent) -> Call<'a, Search> {
        Box::pin(async move {
            let earliest = UNIX_EPOCH + Duration::from_millis(intent.created_ms).saturating_sub(CLOCK_SKEW);
            let (prefix, mut after, mut search) =
                (Line::prefix(intent.token), None::<String>, Search::Absent);
            loop {
                let query: Vec<_> =
                    after.iter().map(|id| ("after_id", &**id)).chain([("limit", "100")]).collect();
                let mut page: Page = server.get((&at(server, ""), &query)).await?;
                // The newest come first.
                for batch in &page.data {
                    if humantime::parse_rfc3339(&batch.created_at).is_ok_and(|created| created < earliest) {
                        return Ok(search);
                    }
                    if batch.request_counts.values().map(|count| count.or_zero()).sum::<u64>()
                        != intent.requests as u64
                        || lock(&intent.ruled_out).contains(&batch.id)
                    {
                        continue;
                    }
                    if batch.processing_status != "ended" {
                        search = Search::Undecided;
                        continue;
                    }
                    match results(server, &batch.id).await?.first() {
                        Some((id, _)) if id.starts_with(&prefix) => {
                            return Ok(Search::Found(batch.id.clone()));
                        }
                        Some(_) => drop(lock(&intent.ruled_out).insert(batch.id.clone())),
                        // A download that ended early proves nothing.
                        None => {}
                    }
                }
                match page.data.pop().filter(|_| page.has_more) {
                    Some(last) => after = Some(last.id),
                    None => return Ok(search),
                }
            }
        })
    }

    fn look<'a>(&self, server: &'a Server, id: &'a str) -> Call<'a, Status> {
        Box::pin(async move {
            let batch: Batch = server.get((&at(server, &format!("/{id}")), &[])).await?;
            Ok(match &*batch.processing_status {
                "ended" => Status::Ended(Ending::Completed, results(server, id).await?),
                _ => Status::Running(None),
            })
        })
    }

    fn cancel<'a>(&self, server: &'a Server, id: &'a str) -> Call<'a, ()> {
        Box::pin(async move {
            server.post::<IgnoredAny>(&at(server, &format!("/{id}/cancel")), "{}".into()).await.map(drop)
        })
    }
}

async fn results(server: &Server, id: &str) -> Result<Vec<(String, Option<Answer>)>> {
    answers(&server.download((&at(server, &format!("/{id}/results")), &[])).await?)
}

pub(super) fn answers(results: &str) -> Result<Vec<(String, Option<Answer>)>> {
    Ok(read_lines(results)?
        .into_iter()
        .map(|line: ResultLine| (line.custom_id, line.result.into_answer()))
        .collect())
}

impl Outcome {
    fn into_answer(self) -> Option<Answer> {
        // A line has no HTTP status, so this is the one that its type of error goes with.
        let status = match self.error["error"]["type"].as_str().unwrap_or_default() {
            "invalid_request_error" => Some(400),
            "authentication_error" => Some(401),
            "billing_error" => Some(402),
            "permission_error" => Some(403),
            "not_found_error" => Some(404),
            "rate_limit_error" => Some(429),
            "api_error" => Some(500),
            "timeout_error" => Some(504),
            "overloaded_error" => Some(529),
            _ => None,
        };
        match (&*self.r#type, self.message) {
            ("canceled" | "expired", _) => None,
            (_, Some(message)) => Some(Answer::Reply(message)),
            ("errored", None) => Some(Answer::Error { status, body: self.error.to_string() }),
            _ => Some(Answer::Missing),
        }
    }
}
