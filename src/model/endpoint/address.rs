//! Decides which server a model's name stands for, and which key may go there.

use std::collections::HashMap;
use std::net::IpAddr;

use reqwest::Url;

use crate::core::error::{Code, Error, Result, excerpt};
use crate::host::request::Environment;
use crate::model::Settings;
use crate::model::providers::{self, Provider, named_in, vendors};

impl Environment {
    pub fn get(&self, names: &[&str]) -> Option<&str> {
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

/// For a name that starts with none of [`providers::ALL`]: the vendor to send it to and its name there, or
/// `None` to send it whole to OpenAI or the configured server.
pub fn choose_vendor<'a>(
    llm: &'a str,
    settings: &Settings,
    environment: &Environment,
) -> Result<Option<(&'static Provider, &'a str)>> {
    let variable = providers::ALL[0].base_url_variable;
    let configured = settings.base_url.as_deref().or(environment.get(&[variable]));
    // A URL that cannot be parsed is refused later, with advice of its own.
    let server = configured.map(str::parse).filter(|url| !url.as_ref().is_ok_and(is_openai));
    let Some((vendor, model)) = named_in(&vendors::ALL, llm) else {
        // A fine-tuned model's suffix is the user's own text.
        let start = llm.split_once(['/', ':']).filter(|(start, _)| *start != "ft" && server.is_none());
        return start.map_or(Ok(None), |(start, _)| Err(unknown(start)));
    };
    let is_vendors = |url: &_| has_origin_of(url, vendor.base_url);
    let has_own_url = environment.get(&[vendor.base_url_variable]).is_some();
    match server {
        None if settings.base_url.is_some() => Err(unknown(vendor.names[0])),
        None => Ok(Some((vendor, model))),
        // Its own API is the one exception to the rule that a name goes whole to `baseUrl`.
        Some(url) if settings.base_url.is_some() => {
            Ok((url.as_ref().is_ok_and(is_vendors) && !vendor.is_agent_api).then_some((vendor, model)))
        }
        Some(_) if has_own_url => Ok(Some((vendor, model))),
        Some(_) if settings.api_key.is_none() && environment.get(vendor.key_variables).is_none() => Ok(None),
        Some(_) => Err(Error::option(format!(
            "The model \"{llm}\" could be at {name} or at the server in {variable}. For that server, write \
             \"openai/{llm}\". For {name}, set {own} to {url}.",
            llm = excerpt(llm),
            name = vendor.names[0],
            own = vendor.base_url_variable,
            url = vendor.base_url.unwrap_or_default(),
        ))),
    }
}

fn unknown(start: &str) -> Error {
    let names: Vec<_> = providers::every().map(|provider| provider.names[0]).collect();
    Error::option(format!(
        "The model's name starts with \"{}\", so it is not one of OpenAI's and is not sent there. Pass its \
         server as baseUrl, or write it as provider/model with one of: {}.",
        excerpt(start),
        names.join(", ")
    ))
}

/// The base URL, and the key that it may be sent.
pub fn address<'a>(
    provider: &Provider,
    is_providers_model: bool,
    settings: &'a Settings,
    environment: &'a Environment,
) -> Result<(Url, Option<&'a str>)> {
    let variable = provider.base_url_variable;
    let given_key = settings.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty());
    let mut any_key = given_key.or(environment.get(provider.key_variables));
    let owner = owner_of(settings).filter(|_| std::ptr::eq(provider, &providers::ALL[0]));
    if let Some(owner) = owner {
        let unless_openais = any_key.filter(|key| !is_openais_key(key));
        any_key = given_key.or(environment.get(owner.key_variables)).or(unless_openais);
    }
    let (url, key) = if let Some(url) = &settings.base_url {
        let url = parse_url("baseUrl", url)?;
        // The key in the environment is for OpenAI or the gateway named beside it, not for another's model.
        let is_stranger = !is_providers_model
            && (is_local(&url) || any_key.is_some_and(is_openais_key) && !is_openai(&url))
            && !has_origin_of(&url, first(&environment.process, &[variable]));
        (url, if is_stranger { given_key } else { any_key })
    } else if let Some(url) = first(&environment.process, &[variable]) {
        (parse_url(variable, url)?, any_key)
    } else if let Some(url) = first(&environment.file, &[variable]) {
        // A `.env` in a downloaded folder must not be able to collect the key in the user's shell.
        (parse_url(variable, url)?, given_key.or(first(&environment.file, provider.key_variables)))
    } else {
        let no_url =
            || Error::option(format!("No URL for {}. Set {variable} or pass baseUrl.", provider.names[0]));
        (parse_url("The provider's URL", provider.base_url.ok_or_else(no_url)?)?, any_key)
    };
    let provider = owner.unwrap_or(provider);
    let is_hosted = provider.needs_key && (provider.base_url.is_none() || is_standard(provider, &url));
    if key.is_none() && is_hosted && settings.headers.is_none() {
        let keys = provider.key_variables.join(" or ");
        let mut message = format!("No API key. Set {keys} in the environment or in .env, or pass apiKey.");
        if provider.base_url.is_some() && owner.is_none() {
            message += &format!(" For a local server, set {variable} or pass baseUrl.");
        }
        return Err(Error::new(Code::MissingApiKey, message));
    }
    Ok((url, key))
}

pub fn parse_url(option: &str, text: &str) -> Result<Url> {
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

/// The keys of other services are often kept in OpenAI's variable too, but do not start like this.
fn is_openais_key(key: &str) -> bool {
    ["sk-proj-", "sk-svcacct-", "sk-admin-"].iter().any(|start| key.starts_with(start))
}

/// The hosted provider that `baseUrl` leads to, for a model whose name does not say so.
pub fn owner_of(settings: &Settings) -> Option<&'static Provider> {
    let url = settings.base_url.as_deref()?.parse().ok()?;
    providers::every().skip(1).find(|provider| provider.needs_key && is_standard(provider, &url))
}

/// The provider whose list prices hold at `url`. Another server may call any model by the same name, so
/// only its own counts, or one on this machine that stands in for a provider that `llm` names outright.
pub fn seller(
    llm: &str,
    provider: &'static Provider,
    settings: &Settings,
    url: &Url,
) -> Option<&'static Provider> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host.parse().map_or(host == "localhost", |ip: IpAddr| ip.is_loopback());
    let is_own = is_loopback && named_in(&providers::ALL, llm).is_some() || is_standard(provider, url);
    is_own.then_some(provider).or_else(|| owner_of(settings))
}

/// Its regional hosts are below this one.
pub fn is_openai(url: &Url) -> bool {
    url.domain().is_some_and(|domain| domain == "api.openai.com" || domain.ends_with(".api.openai.com"))
}

pub fn is_standard(provider: &Provider, url: &Url) -> bool {
    has_origin_of(url, provider.base_url)
}

pub fn has_origin_of(url: &Url, other: Option<&str>) -> bool {
    other.and_then(|other| Url::parse(other).ok()).is_some_and(|other| other.origin() == url.origin())
}

/// On this machine or its private network, going by the name alone.
pub fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(ip)) => ip.is_loopback() || ip.is_private() || ip.is_unspecified(),
        Ok(IpAddr::V6(ip)) => ip.is_loopback() || ip.is_unique_local(),
        Err(_) => {
            host.rsplit_once('.').is_none_or(|(_, last)| ["localhost", "local", "internal"].contains(&last))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_hosts_are_told_from_public_ones() {
        let local = |host: &str| is_local(&format!("http://{host}:8080").parse().unwrap());
        assert!(
            ["localhost", "[::1]", "192.168.1.5", "ollama", "host.docker.internal"].into_iter().all(local)
        );
        assert!(!["gateway.example", "203.0.113.5", "local.example"].into_iter().any(local));
    }
}
