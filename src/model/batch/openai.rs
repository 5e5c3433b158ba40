//! OpenAI's batches, and those shaped like them: a file of requests goes in, and files of results come out.

use bytes::Bytes;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Answer, Call, Ending, Intent, Line, Protocol, Search, Server, Status, read_lines, write_lines};
use crate::core::error::Result;
use crate::core::key::Key;
use crate::model::format::{Count, parse};

pub struct OpenAi;

/// The key in a batch's `metadata` that holds its token.
const LABEL: &str = "praisonai";

#[derive(Deserialize)]
struct Created {
    id: String,
}

#[derive(Deserialize)]
struct Batch {
    status: String,
    output_file_id: Option<String>,
    error_file_id: Option<String>,
    request_counts: Option<Counts>,
    #[serde(default)]
    errors: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    completed: Count,
    failed: Count,
}

#[derive(Deserialize)]
struct Page {
    data: Vec<Listed>,
    has_more: Option<bool>,
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    #[serde(default)]
    metadata: Value,
}

#[derive(Deserialize)]
struct ResultLine {
    custom_id: Option<String>,
    response: Option<Response>,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
struct Response {
    status_code: u16,
    body: Box<RawValue>,
}

/// The API's root, and the endpoint as a batch names it.
fn split(server: &Server) -> (&str, &'static str) {
    let path = server.path();
    match path.strip_suffix("/responses") {
        Some(root) => (root, "/v1/responses"),
        None => (path.trim_end_matches("/chat/completions"), "/v1/chat/completions"),
    }
}

fn at(server: &Server, rest: &str) -> String {
    format!("{}/{rest}", split(server).0)
}

impl Protocol for OpenAi {
    fn limits(&self) -> (usize, usize) {
        // OpenAI takes 200 MB, and Groq's SDK says 100.
        (50_000, 100_000_000)
    }

    fn ping<'a>(&self, server: &'a Server) -> Call<'a, ()> {
        Box::pin(async { server.download((&at(server, "batches"), &[("limit", "1")])).await.map(drop) })
    }

    fn upload<'a>(&self, server: &'a Server, token: Key, lines: &'a [Line]) -> Call<'a, Bytes> {
        Box::pin(async move {
            // The token is random, so no request holds it, and it can be the form's boundary.
            let (endpoint, part) =
                (split(server).1, format!("--{token}\r\nContent-Disposition: form-data; name="));
            let mut form = Vec::from(format!(
                "{part}\"purpose\"\r\n\r\nbatch\r\n{part}\"file\"; filename=\"requests.jsonl\"\r\n\
                 Content-Type: application/jsonl\r\n\r\n"
            ));
            let fields = |id: &str| format!(r#""custom_id":"{id}","method":"POST","url":"{endpoint}""#);
            write_lines(&mut form, lines, b'\n', "body", fields);
            form.extend(format!("\n\r\n--{token}--\r\n").as_bytes());
            let headers = [("content-type", &*format!("multipart/form-data; boundary={token}"))];
            let (_, file) =
                server.send(Method::POST, (&at(server, "files"), &[]), &headers, form.into()).await?;
            let batch = json!({
                "input_file_id": parse::<Created>(&file)?.id,
                "endpoint": endpoint,
                "completion_window": "24h",
                "metadata": { LABEL: token },
            });
            Ok(batch.to_string().into())
        })
    }

    fn create<'a>(&self, server: &'a Server, body: Bytes) -> Call<'a, String> {
        Box::pin(async { Ok(server.post::<Created>(&at(server, "batches"), body).await?.id) })
    }

    fn find<'a>(&self, server: &'a Server, intent: Intent) -> Call<'a, Search> {
        Box::pin(async move {
            let (token, mut after) = (intent.token.to_string(), None::<String>);
            loop {
                let query: Vec<_> =
                    after.iter().map(|id| ("after", &**id)).chain([("limit", "100")]).collect();
                let mut page: Page = server.get((&at(server, "batches"), &query)).await?;
                if let Some(batch) = page.data.iter().find(|batch| batch.metadata[LABEL] == token) {
                    return Ok(Search::Found(batch.id.clone()));
                }
                match page.data.pop().filter(|_| page.has_more == Some(true)) {
                    Some(last) => after = Some(last.id),
                    None => return Ok(Search::Absent),
                }
            }
        })
    }

    fn look<'a>(&self, server: &'a Server, id: &'a str) -> Call<'a, Status> {
        Box::pin(async move {
            let batch: Batch = server.get((&at(server, &format!("batches/{id}")), &[])).await?;
            let error = &batch.errors["data"][0];
            let ending = match &*batch.status {
                "completed" => Ending::Completed,
                "expired" | "cancelled" => Ending::CutShort,
                "failed" if error["code"] == "token_limit_exceeded" => Ending::QueueFull,
                "failed" => Ending::Failed(failure(error)),
                _ => {
                    let ended = |counts: Counts| counts.completed.or_zero() + counts.failed.or_zero();
                    return Ok(Status::Running(batch.request_counts.map(ended)));
                }
            };
            let mut answers = Vec::new();
            for file in batch.output_file_id.iter().chain(&batch.error_file_id) {
                let text = server.download((&at(server, &format!("files/{file}/content")), &[])).await?;
                answers.extend(self::answers(&text)?);
            }
            Ok(Status::Ended(ending, answers))
        })
    }

    fn cancel<'a>(&self, server: &'a Server, id: &'a str) -> Call<'a, ()> {
        Box::pin(async move {
            server
                .post::<IgnoredAny>(&at(server, &format!("batches/{id}/cancel")), "{}".into())
                .await
                .map(drop)
        })
    }
}

pub(super) fn answers(results: &str) -> Result<Vec<(String, Option<Answer>)>> {
    Ok(read_lines(results)?.into_iter().filter_map(ResultLine::into_answer).collect())
}

impl ResultLine {
    fn into_answer(self) -> Option<(String, Option<Answer>)> {
        let answer = match self.response {
            _ if matches!(self.error["code"].as_str(), Some("batch_expired" | "batch_cancelled")) => None,
            Some(Response { status_code: 200..300, body }) => Some(Answer::Reply(body)),
            Some(Response { status_code, body }) => {
                Some(Answer::Error { status: Some(status_code), body: body.get().into() })
            }
            None => Some(Answer::Error { status: None, body: json!({ "error": self.error }).to_string() }),
        };
        Some((self.custom_id?, answer))
    }
}

/// A batch fails as a whole only when its file is refused.
fn failure(error: &Value) -> Answer {
    Answer::Error { status: Some(400), body: json!({ "error": error }).to_string() }
}
