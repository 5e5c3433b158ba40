//! Decides where a model's requests go, and which key may go with them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;

use super::format::Format;
use super::http::Transport;
use super::providers::{self, Provider};
use super::{Settings, client};
use crate::error::{Code, Error, Result};
use crate::host::{Host, Note};

const DEFAULT_MODEL: &str = "gpt-4o-mini";
const MODEL_VARIABLES: [&str; 2] = ["OPENAI_MODEL_NAME", "PRAISONAI_MODEL"];

/// The variables that were asked for and are set, by where they came from.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Environment {
    pub process: HashMap<String, String>,
    /// From `.env` in the working folder.
    pub file: HashMap<String, String>,
}

impl Environment {
    fn get(&self, names: &[&str]) -> Option<&str> {
        first(&self.process, names).or_else(|| first(&self.file, names))
    }
}

pub fn first<'a>(variables: &'a HashMap<String, String>, names: &[&str]) -> Option<&'a str> {
    names
        .iter()
        .filter_map(|name| variables.get(*name))
        .map(|value| value.trim())
        .find(|value| !value.is_empty())
}

pub struct Endpoint {
    pub model: String,
    pub url: Url,
    pub format: &'static dyn Format,
    /// OpenAI's reasoning models refuse `max_tokens`, and many other servers know nothing else.
    pub counts_completion_tokens: bool,
    pub transport: Arc<Transport>,
}

impl Endpoint {
    pub async fn resolve(host: &dyn Host, llm: Option<&str>, settings: &Settings) -> Result<Self> {
        Self::resolve_path(host, llm, settings, None).await
    }

    /// With a `path`, for another of the provider's APIs than chat.
    pub async fn resolve_path(
        host: &dyn Host,
        llm: Option<&str>,
        settings: &Settings,
        path: Option<&str>,
    ) -> Result<Self> {
        let of_providers =
            providers::ALL.iter().flat_map(|p| p.key_variables.iter().chain([&p.base_url_variable]));
        let names = of_providers.chain(&MODEL_VARIABLES).chain(&client::PROXY_VARIABLES).copied().collect();
        let environment: Environment =
            host.query(Note::Environment { names }).await.into_json(Code::InvalidOption)?;

        let (provider, model) =
            providers::split(llm.or(environment.get(&MODEL_VARIABLES)).unwrap_or(DEFAULT_MODEL));
        let (mut url, key) = address(provider, settings, &environment)?;
        let format = provider.format;
        url.set_path(&format!("{}{}", url.path().trim_end_matches('/'), path.unwrap_or(format.path())));

        let mut headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        if let Some(key) = key {
            headers.insert(AUTHORIZATION, secret_header("The API key", &format!("Bearer {key}"))?);
        }
        headers.extend(own_headers(settings)?);
        let own_secrets = settings.headers.iter().flatten().filter_map(|(_, value)| value.rsplit(' ').next());
        let transport = Transport {
            client: client::for_url(host, &url, &environment.process).await?,
            label: format!("{model} at {}", url.origin().ascii_serialization()),
            secrets: key.into_iter().chain(own_secrets).map(str::to_owned).collect(),
            url: url.clone(),
            headers,
            format,
            timeout: settings.timeout.map(|ms| Duration::from_millis(ms as u64)),
        };
        Ok(Self {
            model: model.to_owned(),
            counts_completion_tokens: url.host_str() == Some("api.openai.com")
                || ["gpt-5", "o1", "o3", "o4"].iter().any(|family| model.starts_with(family)),
            url,
            format,
            transport: Arc::new(transport),
        })
    }
}

/// Refuses settings that could never work, before any run.
pub fn check(settings: &Settings) -> Result<()> {
    settings.base_url.as_deref().map(|url| parse_url("baseUrl", url)).transpose()?;
    own_headers(settings).map(drop)
}

/// The base URL, and the key that it may be sent.
fn address<'a>(
    provider: &Provider,
    settings: &'a Settings,
    environment: &'a Environment,
) -> Result<(Url, Option<&'a str>)> {
    let variable = provider.base_url_variable;
    let given_key = settings.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty());
    let any_key = given_key.or(environment.get(provider.key_variables));
    let standard = parse_url("The provider's URL", provider.base_url)?;
    let (url, key) = if let Some(url) = &settings.base_url {
        (parse_url("baseUrl", url)?, any_key)
    } else if let Some(url) = first(&environment.process, &[variable]) {
        (parse_url(variable, url)?, any_key)
    } else if let Some(url) = first(&environment.file, &[variable]) {
        // A `.env` in a downloaded folder must not be able to collect the key in the user's shell.
        (parse_url(variable, url)?, given_key.or(first(&environment.file, provider.key_variables)))
    } else {
        (standard.clone(), any_key)
    };
    if key.is_none() && url.origin() == standard.origin() && settings.headers.is_none() {
        let message = format!(
            "No API key. Set {} in the environment or in .env, or pass apiKey. For a local server, set \
             {variable} or pass baseUrl.",
            provider.key_variables.join(" or ")
        );
        return Err(Error::new(Code::MissingApiKey, message));
    }
    Ok((url, key))
}

fn parse_url(option: &str, text: &str) -> Result<Url> {
    // The text is not quoted back, since a key pasted in the wrong place would end up in a log.
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        Error::option(format!("{option} must be an http or https URL, such as http://localhost:11434/v1."))
    })?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Error::option(format!(
            "{option} must not hold credentials. Pass them as apiKey or headers."
        )));
    }
    Ok(url)
}

fn own_headers(settings: &Settings) -> Result<HeaderMap> {
    let header = |(name, value): (&String, &String)| {
        let parsed = HeaderName::try_from(name);
        let parsed = parsed.map_err(|_| Error::option(format!("headers: {name:?} is not a header name.")))?;
        Ok((parsed, secret_header(&format!("headers: the value of {name}"), value)?))
    };
    settings.headers.iter().flatten().map(header).collect()
}

fn secret_header(what: &str, value: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(value)
        .map_err(|_| Error::option(format!("{what} holds a line break or another control character.")))?;
    value.set_sensitive(true);
    Ok(value)
}
