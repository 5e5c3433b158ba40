//! Turns what went wrong on the wire into an error that says what to do and whether to retry.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::error::{Code, Error, excerpt};
use crate::limits::{Quota, Quotas};

pub const LARGEST_REPLY: usize = 64 << 20;

/// Words in an error body that mean no request will work until someone pays or a day passes.
const SPENT: [&str; 9] = [
    "billing_error",
    "api usage limits",
    "insufficient_quota",
    "billing_hard_limit",
    "credit balance",
    "insufficient credits",
    "per day",
    "perday",
    "daily quota",
];
const BAD_KEY: [&str; 4] = ["permission_error", "invalid_api_key", "api_key_invalid", "authentication_error"];
const NO_MODEL: [&str; 2] = ["model_not_found", "not_found_error"];
const FILTERED: [&str; 5] =
    ["content_filter", "content_policy", "moderation", "bio_policy", "policy_violation"];
const REFUSED: [&str; 10] = [
    "invalid_request",
    "invalid_prompt",
    "invalid_image",
    "invalid_base64_image",
    "image_too_",
    "image_file_",
    "image_media_type",
    "context_length_exceeded",
    "request_too_large",
    "data_residency_mismatch",
];
/// Groq answers 400 when it is the model that wrote something malformed.
const MISWRITTEN: [&str; 2] = ["tool_use_failed", "json_validate_failed"];

pub fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Error {
    if (300..400).contains(&status) {
        let target = header(headers, "location").and_then(|url| url.split('?').next()).unwrap_or("elsewhere");
        let target = excerpt(target);
        let message = format!(
            "The server redirects to {target} (HTTP {status}). Redirects are not followed, to keep the key \
             safe: set baseUrl to the final address."
        );
        return Error { status: Some(status), ..Error::new(Code::BadRequest, message) };
    }
    let error = from_body(Some(status), body);
    Error { wait: wait_hint(status, headers).or(error.wait), quotas: quotas(headers), ..error }
}

/// Reads an error body. One that arrives inside a 200 has no `status` of its own.
pub fn from_body(status: Option<u16>, body: &str) -> Error {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let root = json.get(0).unwrap_or(&json);
    let error = root.get("error").unwrap_or(root);
    let said =
        [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str).unwrap_or(body);
    let stated = error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|code| *code >= 400);

    let lowered = body.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| lowered.contains(word));
    let code = match status.or(stated) {
        Some(402) => Code::NoCredit,
        None | Some(400) if mentions(&MISWRITTEN) => Code::ServerError,
        None | Some(400 | 403 | 429) if mentions(&SPENT) => Code::NoCredit,
        None | Some(400) if mentions(&BAD_KEY) => Code::Authentication,
        None | Some(400 | 403) if mentions(&NO_MODEL) => Code::ModelNotFound,
        None | Some(400 | 403) if mentions(&FILTERED) => Code::ContentFiltered,
        // One request that is over the limit for a whole minute, which no wait will let through.
        None | Some(429) if mentions(&["request too large"]) => Code::BadRequest,
        None if mentions(&["rate_limit"]) => Code::RateLimited,
        None if mentions(&REFUSED) => Code::BadRequest,
        Some(401 | 403 | 407) => Code::Authentication,
        Some(404) => Code::ModelNotFound,
        Some(429) => Code::RateLimited,
        None | Some(408 | 409 | 500..) => Code::ServerError,
        Some(_) => Code::BadRequest,
    };
    let (what, advice) = match code {
        Code::Authentication => ("The API key was refused", " Check the key, or pass another as apiKey."),
        Code::ModelNotFound => ("The model or path was not found", " Check llm and baseUrl."),
        Code::NoCredit => ("The account's credit or quota is spent", " Add credit or wait for the quota."),
        Code::RateLimited => ("The rate limit was reached", ""),
        Code::ContentFiltered => ("The provider's content filter refused the request", ""),
        Code::ServerError => ("The server failed", ""),
        _ => ("The request was refused", ""),
    };
    let http = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    let said = excerpt(page_title(said).unwrap_or(said));
    let stop = if said.ends_with(['.', '!', '?', '…', '。']) { "" } else { "." };
    let message = format!("{what}{http}: \"{said}\"{stop}{advice}");
    // Google's `RetryInfo`.
    let wait = error["details"]
        .as_array()
        .into_iter()
        .flatten()
        .find_map(|one| go_duration(one["retryDelay"].as_str()?));
    Error { status, wait, ..Error::new(code, message) }
}

/// The gist of a proxy's HTML error page.
fn page_title(html: &str) -> Option<&str> {
    Some(html.split_once("<title>")?.1.split_once("</title>")?.0)
}

const NOT_CONNECTED: &str = "Could not connect";

/// The server may have worked on the request, though no usable answer came.
pub fn may_be_billed(error: &Error) -> bool {
    matches!(error.code, Code::Timeout | Code::Connection | Code::BadResponse)
        && !error.message.contains(NOT_CONNECTED)
}

pub fn from_transport(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    let cause = cause.to_string();
    let message = if !error.is_connect() {
        format!("The connection broke: {cause}.")
    } else if cause.contains("certificate") {
        format!("{NOT_CONNECTED}: {cause}. To trust a private authority, set NODE_EXTRA_CA_CERTS.")
    } else {
        format!("{NOT_CONNECTED}: {cause}. Check that the server is running and that baseUrl is right.")
    };
    Error::new(Code::Connection, message)
}

pub fn timed_out(limit: Duration) -> Error {
    let message =
        format!("The request timed out after {} ms. Raise timeout to wait longer.", limit.as_millis());
    Error::new(Code::Timeout, message)
}

pub fn too_large() -> Error {
    Error::new(Code::TooLarge, format!("The reply is larger than the limit of {} MB.", LARGEST_REPLY >> 20))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn wait_hint(status: u16, headers: &HeaderMap) -> Option<Duration> {
    let seconds =
        |text: &str, scale: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * scale).ok();
    let until = |date: &str| httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).ok();
    let reset_of_spent_limit = |kind: &str| {
        let spent = status == 429 && header(headers, &format!("x-ratelimit-remaining-{kind}"))? == "0";
        go_duration(header(headers, &format!("x-ratelimit-reset-{kind}")).filter(|_| spent)?)
    };
    let reset_at_anthropic = |kind: &str| {
        let field = |name: &str| header(headers, &format!("anthropic-ratelimit-{kind}-{name}"));
        let reset = field("reset").filter(|_| status == 429 && field("remaining") == Some("0"))?;
        humantime::parse_rfc3339(reset).ok()?.duration_since(SystemTime::now()).ok()
    };
    (header(headers, "retry-after-ms").and_then(|ms| seconds(ms, 1e-3)))
        .or_else(|| {
            header(headers, "retry-after").and_then(|after| seconds(after, 1.0).or_else(|| until(after)))
        })
        .or_else(|| reset_of_spent_limit("requests").max(reset_of_spent_limit("tokens")))
        .or_else(|| {
            ["requests", "tokens", "input-tokens", "output-tokens"]
                .into_iter()
                .filter_map(reset_at_anthropic)
                .max()
        })
}

/// Reads OpenAI's and Anthropic's rate-limit headers.
pub fn quotas(headers: &HeaderMap) -> Option<Box<Quotas>> {
    let mut found = [[None; 3]; 4];
    for (name, value) in headers {
        let name = name.as_str();
        let of_openai =
            || name.strip_prefix("x-ratelimit-")?.split_once('-').map(|(field, kind)| (kind, field));
        let of_anthropic = || name.strip_prefix("anthropic-ratelimit-")?.rsplit_once('-');
        let Some((kind, field)) = of_openai().or_else(of_anthropic) else { continue };
        let kind =
            ["requests", "tokens", "input-tokens", "output-tokens"].iter().position(|one| *one == kind);
        let (Some(kind), Ok(value)) = (kind, value.to_str()) else { continue };
        match field {
            "limit" => found[kind][0] = value.parse().ok(),
            "remaining" => found[kind][1] = value.parse().ok(),
            // Anthropic's is a time by its own clock. Its limits refill over a minute, which says as much.
            "reset" => found[kind][2] = go_duration(value).map(|reset| reset.as_secs_f64()),
            _ => {}
        }
    }
    let quotas = found.map(|[limit, remaining, reset]| Quota::new(limit?, remaining?, reset));
    quotas.iter().any(Option::is_some).then(|| Box::new(quotas))
}

/// Reads `6m0s`, `1.5s` or `20ms`.
fn go_duration(mut text: &str) -> Option<Duration> {
    let mut total = 0.0;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(char::is_alphabetic)?);
        let (unit, scale) = [("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)]
            .into_iter()
            .find(|(u, _)| rest.starts_with(u))?;
        total += number.parse::<f64>().ok()? * scale;
        text = &rest[unit.len()..];
    }
    Duration::try_from_secs_f64(total).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_body_can_make_a_rate_limit_final() {
        assert_eq!(
            from_body(Some(429), r#"{"error":{"code":"rate_limit_exceeded"}}"#).code,
            Code::RateLimited
        );
        assert_eq!(from_body(Some(429), r#"{"error":{"code":"insufficient_quota"}}"#).code, Code::NoCredit);
    }

    #[test]
    fn a_quoted_sentence_ends_once() {
        let message = |said| from_body(Some(500), said).message;
        assert_eq!(message("Try later."), r#"The server failed (HTTP 500): "Try later.""#);
        assert_eq!(message("busy"), r#"The server failed (HTTP 500): "busy"."#);
        assert!(message(&"long ".repeat(100)).ends_with("…\""));
    }

    #[test]
    fn reads_reset_times() {
        assert_eq!(go_duration("6m0.5s"), Some(Duration::from_millis(360_500)));
        assert_eq!(go_duration("20ms"), Some(Duration::from_millis(20)));
        assert_eq!(go_duration("soon"), None);
    }

    #[test]
    fn a_long_redirect_is_cut() {
        let headers = HeaderMap::from_iter([(reqwest::header::LOCATION, "a".repeat(9000).parse().unwrap())]);
        assert!(from_response(307, &headers, "").message.len() < 600);
    }

    #[test]
    fn a_limit_that_stands_for_none_is_no_quota() {
        let quotas_at = |limit: &str| {
            let header =
                |field| (format!("x-ratelimit-{field}-tokens").parse().unwrap(), limit.parse().unwrap());
            quotas(&["limit", "remaining"].map(header).into_iter().collect())
        };
        assert!(quotas_at("2000000000").is_some());
        assert_eq!(quotas_at("9223372036854775807"), None);
    }
}
