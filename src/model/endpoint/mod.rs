//! Works out the URL, format and headers of a model's requests.

mod address;
mod key_function;

use std::sync::Arc;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

pub use self::address::first;
use self::address::{address, choose_vendor, is_local, is_openai, is_standard, owner_of, parse_url};
use self::key_function::KeyFunction;
use super::format::Format;
use super::http::Transport;
use super::prices::Price;
use super::progress::Timeouts;
use super::providers::{self, Provider, named_in, vendors};
use super::{Api, Settings, client, openai_models, web};
use crate::core::error::{Code, Error, Result};
use crate::host::Host;
use crate::host::request::{Environment, ReadEnvironment};
use crate::model::formats::chat::Chat;
use crate::model::formats::responses::Responses;
use crate::model::limits::Limiter;

const DEFAULT_MODEL: &str = "gpt-4o-mini";
pub const MODEL_VARIABLES: [&str; 2] = ["OPENAI_MODEL_NAME", "PRAISONAI_MODEL"];

impl Environment {
    pub fn default_model(&self) -> &str {
        self.get(&MODEL_VARIABLES).unwrap_or(DEFAULT_MODEL)
    }
}

#[derive(Clone)]
pub struct Endpoint {
    pub provider: &'static Provider,
    pub model: String,
    pub url: Url,
    pub is_local: bool,
    pub format: &'static dyn Format,
    /// OpenAI's reasoning models refuse `max_tokens`, and many other servers know nothing else.
    pub counts_completion_tokens: bool,
    /// It may lack the key, so requests go through [`Self::with_key`].
    pub transport: Arc<Transport>,
    key_function: Option<Arc<KeyFunction>>,
    pub limiter: Arc<Limiter>,
    pub price: Option<Arc<Price>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Answers,
    Embeddings,
}

impl Endpoint {
    pub async fn resolve(
        host: &dyn Host,
        llm: Option<&str>,
        settings: &Settings,
        purpose: Purpose,
    ) -> Result<Self> {
        // Without a name, the environment chooses the provider too.
        let possible: Vec<_> = match llm.map(|llm| (providers::split(llm).0, named_in(&vendors::ALL, llm))) {
            None => providers::every().collect(),
            Some((Some(provider), _)) => vec![provider],
            Some((None, vendor)) => [&providers::ALL[0]]
                .into_iter()
                .chain(vendor.map(|(vendor, _)| vendor))
                .chain(owner_of(settings))
                .collect(),
        };
        let of_providers = possible.iter().flat_map(|p| p.key_variables.iter().chain([&p.base_url_variable]));
        let names = of_providers.chain(&MODEL_VARIABLES).chain(&client::PROXY_VARIABLES).copied().collect();
        let environment = host.query(ReadEnvironment { names }).await.into_json(Code::InvalidOption)?;

        let llm = llm.unwrap_or(environment.default_model());
        let (named, model) = match providers::split(llm) {
            (None, _) => choose_vendor(llm, settings, &environment)?
                .map_or((None, llm), |(vendor, model)| (Some(vendor), model)),
            named => named,
        };
        let provider = named.unwrap_or(&providers::ALL[0]);
        let is_providers_model = named.is_some() || openai_models::is_hosted(model);
        let (mut url, key) = address(provider, is_providers_model, settings, &environment)?;
        let api = settings.api.or_else(|| settings.web.as_ref().and_then(|_| web::api_for(provider, model)));
        let format = match purpose {
            Purpose::Answers => choose_format(provider, model, &url, api)?,
            Purpose::Embeddings => &Chat,
        };
        let is_responses = settings.api.map_or(is_standard(provider, &url), |api| api == Api::Responses);
        let keeps_prefix =
            provider.is_agent_api && is_responses && purpose == Purpose::Answers && !model.contains('/');
        let model = if keeps_prefix { llm } else { model };
        if !format.takes_image_detail()
            && settings.image_detail.as_ref().is_some_and(|detail| detail != "auto")
        {
            host.warn(format!("The image detail has no effect on {model}, whose API has no such setting."));
        }
        let base = url.path().trim_end_matches('/');
        let starts_root = provider.root_path.strip_prefix(base).is_some_and(|rest| rest.starts_with('/'));
        let base = if starts_root { provider.root_path } else { base };
        // With no key, one of the user's own headers may stand for it.
        let stand_ins =
            settings.headers.iter().flatten().filter(|_| key.is_none()).map(|(_, value)| &**value);
        let origin = url.origin().ascii_serialization();
        let limiter = Limiter::shared(
            [&*origin, base, model].into_iter().chain(url.query()).chain(key).chain(stand_ins),
        );
        url.set_path(&match purpose {
            Purpose::Answers => format.path(base, model, settings.stream),
            Purpose::Embeddings => format!("{base}/embeddings"),
        });
        if let Some((name, value)) = format.stream_query().filter(|_| settings.stream) {
            url.query_pairs_mut().append_pair(name, value);
        }

        let own_secrets = settings.headers.iter().flatten().filter_map(|(_, value)| value.rsplit(' ').next());
        let transport = Transport {
            client: client::for_url(host, &url, &environment.process).await?,
            label: format!("{model} at {origin}"),
            secrets: key
                .into_iter()
                .chain(own_secrets)
                .map(str::to_owned)
                .chain(query_secrets(&url))
                .collect(),
            url: url.clone(),
            headers: headers(provider, format, key.filter(|_| settings.key_function.is_none()), settings)?,
            format,
            max_tokens: settings.max_tokens,
            timeout: Timeouts::of(settings),
        };
        Ok(Self {
            provider,
            model: model.to_owned(),
            counts_completion_tokens: provider.counts_completion_tokens
                || is_openai(&url)
                || openai_models::reasons(model)
                || model.starts_with("gpt-5"),
            is_local: is_local(&url),
            price: address::seller(llm, provider, settings, &url)
                .and_then(|seller| Price::listed(seller.names[0], model)),
            url,
            format,
            transport: Arc::new(transport),
            key_function: settings.key_function.map(|callback| Arc::new(KeyFunction::new(callback))),
            limiter,
        })
    }
}

fn choose_format(
    provider: &Provider,
    model: &str,
    url: &Url,
    api: Option<Api>,
) -> Result<&'static dyn Format> {
    Ok(match (api, provider.own_format) {
        (Some(Api::Responses), Some(_)) if is_standard(provider, url) => {
            let name = provider.names[0];
            return Err(Error::option(format!("api: 'responses' is not served by {name}. Leave api unset.")));
        }
        (Some(Api::Responses), _) => &Responses,
        (None, Some(own)) => own,
        (None, None) if is_openai(url) && openai_models::needs_responses(model) => &Responses,
        (None, None) if provider.is_agent_api && is_standard(provider, url) => &Responses,
        _ => &Chat,
    })
}

fn headers(
    provider: &Provider,
    format: &dyn Format,
    key: Option<&str>,
    settings: &Settings,
) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for &(name, value) in [("content-type", "application/json")].iter().chain(format.fixed_headers()) {
        headers.insert(name, HeaderValue::from_static(value));
    }
    if let Some(key) = key {
        let (name, value) = key_header(provider, format, key)?;
        headers.insert(name, value);
    }
    headers.extend(own_headers(settings)?);
    Ok(headers)
}

fn key_header(provider: &Provider, format: &dyn Format, key: &str) -> Result<(&'static str, HeaderValue)> {
    let (name, scheme) =
        format.key_header().or(provider.key_header).map_or(("authorization", "Bearer "), |name| (name, ""));
    Ok((name, secret_header("The API key", &format!("{scheme}{key}"))?))
}

/// Some gateways take their key in the query. Each value is given as it is sent, and decoded.
fn query_secrets(url: &Url) -> impl Iterator<Item = String> {
    let sent = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let pairs = sent.map(|(name, value)| (name.into(), value.into())).chain(url.query_pairs());
    // A server that refuses the version must be able to say which.
    pairs.filter(|(name, _)| !name.contains("version")).map(|(_, value)| value.into_owned())
}

/// Refuses settings that could never work, before any run.
pub fn check(settings: &Settings) -> Result<()> {
    settings.base_url.as_deref().map(|url| parse_url("baseUrl", url)).transpose()?;
    own_headers(settings).map(drop)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn path(llm: &str, url: &str, api: Option<Api>) -> Result<String> {
        let (provider, model) = providers::split(llm);
        let format =
            choose_format(provider.unwrap_or(&providers::ALL[0]), model, &url.parse().unwrap(), api)?;
        Ok(format.path("", model, false))
    }

    #[test]
    fn responses_is_for_the_newest_models_on_openai_unless_api_says_otherwise() {
        let (openai, other) = ("https://api.openai.com/v1", "https://gateway.example/v1");
        assert_eq!(path("gpt-5.4", openai, None).unwrap(), "/responses");
        assert_eq!(path("gpt-5.4", "https://eu.api.openai.com/v1", None).unwrap(), "/responses");
        assert_eq!(path("gpt-4o", openai, None).unwrap(), "/chat/completions");
        assert_eq!(path("gpt-5.4", other, None).unwrap(), "/chat/completions");
        assert_eq!(path("gpt-5.4", openai, Some(Api::Chat)).unwrap(), "/chat/completions");
        assert_eq!(path("gpt-4o", other, Some(Api::Responses)).unwrap(), "/responses");
        let refused = path("claude-opus-5", "https://api.anthropic.com", Some(Api::Responses));
        assert_eq!(refused.unwrap_err().code, Code::InvalidOption);
    }
}
