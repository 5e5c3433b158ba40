//! Gemini's batches. The requests go in a file, since inline ones are limited to 20 MB.

use bytes::Bytes;
use reqwest::{Method, Url};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Answer, Call, Ending, Intent, Line, Protocol, Search, Server, Status, read_lines, write_lines};
use crate::core::error::Result;
use crate::core::key::Key;
use crate::model::format::{Count, parse, unreadable};

pub struct Gemini;

#[derive(Deserialize)]
struct Uploaded {
    file: Named,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Operation {
    name: String,
    metadata: Batch,
    response: Option<Output>,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Batch {
    display_name: String,
    state: String,
    batch_stats: Stats,
    output: Option<Output>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stats {
    successful_request_count: Count,
    failed_request_count: Count,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Output {
    responses_file: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Page {
    operations: Vec<Operation>,
    next_page_token: String,
}

#[derive(Deserialize)]
struct ResultLine {
    key: Option<String>,
    response: Option<Box<RawValue>>,
    #[serde(default, alias = "status")]
    error: Value,
}

/// `service` is `upload` or `download`, which stand before the API's version, or else empty.
fn at(server: &Server, service: &str, rest: &str) -> String {
    // The model's path ends in the version, its collection and its name.
    let mut parts = server.path().rsplitn(4, '/').skip(2);
    let (version, root) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    format!("{root}{service}/{version}/{rest}")
}

impl Protocol for Gemini {
    fn limits(&self) -> (usize, usize) {
        (usize::MAX, 2_000_000_000)
    }

    fn ping<'a>(&self, server: &'a Server) -> Call<'a, ()> {
        Box::pin(async {
            server.download((&at(server, "", "batches"), &[("pageSize", "1")])).await.map(drop)
        })
    }

    fn upload<'a>(&self, server: &'a Server, token: Key, lines: &'a [Line]) -> Call<'a, Bytes> {
        Box::pin(async move {
            let mut file = Vec::new();
            write_lines(&mut file, lines, b'\n', "request", |id| format!(r#""key":"{id}""#));
            let start = [
                ("x-goog-upload-protocol", "resumable"),
                ("x-goog-upload-command", "start"),
                ("x-goog-upload-header-content-length", &file.len().to_string()),
                ("x-goog-upload-header-content-type", "application/jsonl"),
            ];
            let about = json!({ "file": { "displayName": token } }).to_string().into();
            let (headers, _) =
                server.send(Method::POST, (&at(server, "/upload", "files"), &[]), &start, about).await?;
            let url = headers.get("x-goog-upload-url").and_then(|url| Url::parse(url.to_str().ok()?).ok());
            let url = url.ok_or_else(|| unreadable("it has no URL to upload to"))?;
            let pairs: Vec<_> = url.query_pairs().collect();
            let query: Vec<_> = pairs.iter().map(|(name, value)| (&**name, &**value)).collect();
            let finish = [
                ("x-goog-upload-offset", "0"),
                ("x-goog-upload-command", "upload, finalize"),
                ("content-type", "application/jsonl"),
            ];
            let (_, uploaded) = server.send(Method::POST, (url.path(), &query), &finish, file.into()).await?;
            let input = json!({ "fileName": parse::<Uploaded>(&uploaded)?.file.name });
            Ok(json!({ "batch": { "displayName": token, "inputConfig": input } }).to_string().into())
        })
    }

    fn create<'a>(&self, server: &'a Server, body: Bytes) -> Call<'a, String> {
        let model = server.path().rsplit_once(':').map_or("", |(model, _)| model);
        Box::pin(async move {
            Ok(server.post::<Named>(&format!("{model}:batchGenerateContent"), body).await?.name)
        })
    }

    fn find<'a>(&self, server: &'a Server, intent: Intent) -> Call<'a, Search> {
        Box::pin(async move {
            let (token, mut next) = (intent.token.to_string(), None::<String>);
            loop {
                let query: Vec<_> =
                    next.iter().map(|page| ("pageToken", &**page)).chain([("pageSize", "100")]).collect();
                let page: Page = server.get((&at(server, "", "batches"), &query)).await?;
                if let Some(found) =
                    page.operations.into_iter().find(|one| one.metadata.display_name == token)
                {
                    return Ok(Search::Found(found.name));
                }
                if page.next_page_token.is_empty() {
                    return Ok(Search::Absent);
                }
                next = Some(page.next_page_token);
            }
        })
    }

    fn look<'a>(&self, server: &'a Server, id: &'a str) -> Call<'a, Status> {
        Box::pin(async move {
            let Operation { metadata: batch, response, error, .. } =
                server.get((&at(server, "", id), &[])).await?;
            // The wire says BATCH_STATE_, and the guide JOB_STATE_.
            let ending = match batch.state.rsplit('_').next().unwrap_or_default() {
                "SUCCEEDED" => Ending::Completed,
                "CANCELLED" | "EXPIRED" => Ending::CutShort,
                "FAILED" => Ending::Failed(failure(&error)),
                _ => {
                    let Stats { successful_request_count: done, failed_request_count: failed } =
                        batch.batch_stats;
                    return Ok(Status::Running(Some(done.or_zero() + failed.or_zero())));
                }
            };
            let text = match batch.output.into_iter().chain(response).find_map(|output| output.responses_file)
            {
                Some(file) => {
                    server
                        .download((
                            &at(server, "/download", &format!("{file}:download")),
                            &[("alt", "media")],
                        ))
                        .await?
                }
                None => String::new(),
            };
            let answers = answers(&text)?;
            let replies =
                answers.iter().filter(|(_, answer)| matches!(answer, Some(Answer::Reply(_)))).count();
            let lost = batch.batch_stats.successful_request_count.or_zero().saturating_sub(replies as u64);
            let is_lost = lost > 0 && matches!(ending, Ending::CutShort);
            Ok(Status::Ended(if is_lost { Ending::Lost(lost) } else { ending }, answers))
        })
    }

    fn cancel<'a>(&self, server: &'a Server, id: &'a str) -> Call<'a, ()> {
        Box::pin(async move {
            server.post::<IgnoredAny>(&at(server, "", &format!("{id}:cancel")), "{}".into()).await.map(drop)
        })
    }
}

pub(super) fn answers(results: &str) -> Result<Vec<(String, Option<Answer>)>> {
    Ok(read_lines(results)?.into_iter().filter_map(ResultLine::into_answer).collect())
}

impl ResultLine {
    fn into_answer(self) -> Option<(String, Option<Answer>)> {
        const CANCELLED: u64 = 1;
        let answer = match self.response {
            Some(response) => Some(Answer::Reply(response)),
            None if self.error["code"] == CANCELLED => None,
            None => Some(failure(&self.error)),
        };
        Some((self.key?, answer))
    }
}

/// A `google.rpc.Status`, whose code is gRPC's and not HTTP's.
fn failure(error: &Value) -> Answer {
    const HTTP: [u16; 17] =
        [500, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401];
    let status =
        error["code"].as_u64().and_then(|code| HTTP.get(code as usize).copied().or(code.try_into().ok()));
    Answer::Error { status, body: json!({ "error": error }).to_string() }
}
