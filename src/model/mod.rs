//! One request to a model and its reply, whatever the provider.

pub mod attachments;
pub mod batch;
mod client;
mod cut_prompt;
pub mod embeddings;
mod endpoint;
mod events;
mod failure;
mod finish_reason;
mod format;
mod formats;
#[cfg(any(test, feature = "fuzz"))]
#[path = "../../fuzz/model.rs"]
pub mod fuzz;
mod http;
mod json;
pub mod limits;
mod negotiate;
mod openai_models;
mod own;
mod pattern;
pub mod prices;
mod progress;
mod prompt_cache;
mod providers;
mod quirks;
mod reply;
mod request;
mod surrogates;
mod text_calls;
mod tokens;
mod tuning;
mod turn;
mod web;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use tokio::sync::OnceCell;

pub use self::endpoint::MODEL_VARIABLES;
use self::endpoint::{Endpoint, Purpose};
pub use self::failure::may_be_billed;
pub use self::negotiate::demands_stream;
pub use self::prompt_cache::{Reuse, SharedStart};
use self::quirks::{Learnt, Quirks};
pub use self::reply::Reply;
pub use self::request::{Api, ModelRequest, Settings};
pub use self::tuning::ToolUse;
pub use self::turn::{Request, ToolCall, ToolResult, Turn, WireTool};
pub use self::web::{Findings, SearchCost};
use crate::core::background;
use crate::core::error::Result;
use crate::core::key::Key;
use crate::host::Host;
use crate::io::attachment::Attachment;
use crate::model::limits::Limiter;
use crate::output::Dialect;

/// Which model: one by name, or the user's own object.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Llm {
    Named(String),
    Own(own::ModelObject),
    /// A model of the AI SDK, which passes schemas on to a provider with rules of its own.
    Sdk {
        callback: own::ModelObject,
        dialect: Dialect,
    },
}

/// A model as the user named it. The environment is read at its first call.
pub struct Model {
    llm: Option<Llm>,
    settings: Settings,
    is_fallback: bool,
    identity: std::cell::OnceCell<Key>,
    endpoint: OnceCell<Endpoint>,
    learnt: std::cell::OnceCell<Arc<Learnt>>,
    /// The quirks that the user has had a notice of.
    told: Cell<Quirks>,
}

/// A model that is ready to be called.
#[derive(Clone, Copy)]
pub struct Connection<'a> {
    model: &'a Model,
    route: Route<'a>,
}

#[derive(Clone, Copy)]
enum Route<'a> {
    Http(&'a Endpoint),
    Own(own::ModelObject),
}

impl Model {
    pub fn new(llm: Option<Llm>, settings: Settings) -> Result<Self> {
        settings.check()?;
        Ok(Self::unchecked(llm, settings))
    }

    fn unchecked(llm: Option<Llm>, mut settings: Settings) -> Self {
        if let Some(Llm::Sdk { dialect, .. }) = llm {
            settings.dialect = dialect;
        }
        let (identity, endpoint, learnt, told) = Default::default();
        Self { llm, settings, is_fallback: false, identity, endpoint, learnt, told }
    }

    /// This model, or the same settings on `llm` if it names none.
    pub fn or(self: &Rc<Self>, llm: Option<&Llm>) -> Rc<Self> {
        match (&self.llm, llm) {
            (None, Some(llm)) => Rc::new(Self::unchecked(Some(llm.clone()), self.settings.clone())),
            _ => self.clone(),
        }
    }

    /// A fallback for this model, with its `own` settings.
    pub fn stand_in(&self, llm: &Llm, own: &Settings) -> Self {
        Self { is_fallback: true, ..Self::unchecked(Some(llm.clone()), self.settings.for_fallback(own)) }
    }

    /// A critic or a planner for this model: itself, or `other`. It has no tools, and room for its JSON.
    pub fn adviser(&self, other: Option<(&Llm, &Settings)>) -> Self {
        const FEWEST_TOKENS: u64 = 1024;
        let max_tokens = self.settings.max_tokens.map(|most| most.max(FEWEST_TOKENS));
        let usual = Settings { tool_choice: None, stop: None, max_tokens, ..self.settings.clone() };
        let Some((llm, own)) = other else { return Self::unchecked(self.llm.clone(), usual) };
        let mut settings = Settings { web: None, ..usual.for_fallback(own) };
        // What is written for the user's own server must not leave it unless they name another.
        let names_no_server = matches!(llm, Llm::Named(name) if !name.contains('/'))
            && own.base_url.is_none()
            && own.api_key.is_none();
        if names_no_server && usual.base_url.is_some() {
            let Settings { base_url, api_key, key_function, headers, api, .. } = usual;
            let (headers, api) = (settings.headers.take().or(headers), settings.api.or(api));
            settings = Settings { base_url, api_key, key_function, headers, api, ..settings };
        }
        Self::unchecked(Some(llm.clone()), settings)
    }

    /// This model with a task's `own` settings.
    pub fn with(&self, own: Settings) -> Result<Self> {
        Self::new(self.llm.clone(), self.settings.with(own)?)
    }

    /// A digest of the settings that shape its answers.
    pub fn identity(&self) -> Key {
        *self.identity.get_or_init(|| self.settings.identity())
    }

    /// As the user wrote it. Empty for a model object, and if the environment chooses.
    pub fn given_name(&self) -> &str {
        if let Some(Llm::Named(name)) = &self.llm { name } else { "" }
    }

    pub fn is_object(&self) -> bool {
        matches!(self.llm, Some(Llm::Own(_) | Llm::Sdk { .. }))
    }

    pub fn max_tokens(&self) -> Option<u64> {
        self.settings.max_tokens
    }

    /// The same model, for when no call is made. Its stand-in key goes nowhere.
    pub fn without_key(&self) -> Result<Self> {
        Self::new(self.llm.clone(), Settings { api_key: Some("none".into()), ..self.settings.clone() })
    }

    pub async fn connect(&self, host: &dyn Host) -> Result<Connection<'_>> {
        let name = match &self.llm {
            Some(Llm::Own(callback) | Llm::Sdk { callback, .. }) => {
                return Ok(Connection { model: self, route: Route::Own(*callback) });
            }
            Some(Llm::Named(name)) => Some(name.as_str()),
            None => None,
        };
        let resolve = || Box::pin(Endpoint::resolve(host, name, &self.settings, Purpose::Answers));
        let endpoint = background::wait(self.endpoint.get_or_try_init(resolve)).await?;
        Ok(Connection { model: self, route: Route::Http(endpoint) })
    }
}

impl<'a> Connection<'a> {
    pub fn model_name(&self) -> &'a str {
        if let Route::Http(endpoint) = self.route { &endpoint.model } else { "your own llm" }
    }

    /// What the bundled table says that it costs.
    pub fn listed_price(&self) -> Option<Arc<prices::Price>> {
        if let Route::Http(endpoint) = self.route { endpoint.price.clone() } else { None }
    }

    pub fn provider_name(&self) -> &str {
        if let Route::Http(endpoint) = self.route { endpoint.provider.names[0] } else { "custom" }
    }

    pub fn max_tokens(&self) -> Option<u64> {
        self.model.max_tokens()
    }

    pub fn is_fallback(&self) -> bool {
        self.model.is_fallback
    }

    pub fn is_flex(&self) -> bool {
        self.model.settings.is_flex()
    }

    pub fn is_priority(&self) -> bool {
        self.model.settings.service_tier.as_deref() == Some("priority")
    }

    pub fn has_tier(&self) -> bool {
        self.model.settings.service_tier.is_some()
    }

    /// What its first request demands of the tools with these `names`.
    pub fn tool_use<'n>(&self, names: impl Iterator<Item = &'n str>) -> Result<ToolUse> {
        ToolUse::of(self.model.settings.tool_choice.as_ref(), names)
    }

    /// Refuses those that a request would be refused for. A model object judges them when it is called.
    pub fn check_attachments(&self, all: &[Attachment]) -> Result<()> {
        if let Route::Http(endpoint) = self.route { attachments::check(endpoint, all.iter()) } else { Ok(()) }
    }

    /// Which model this is, in words that hold from one process to the next.
    pub fn lasting_name(&self) -> String {
        let Route::Http(endpoint) = self.route else { return String::new() };
        format!("{} {}", endpoint.model, endpoint.url.origin().ascii_serialization())
    }

    /// With the body, this tells one request from every other.
    pub fn address(&self) -> String {
        match self.route {
            Route::Http(endpoint) => endpoint.url.to_string(),
            Route::Own(callback) => callback.id.to_string(),
        }
    }

    pub fn limiter(&self) -> Arc<Limiter> {
        match self.route {
            Route::Http(endpoint) => endpoint.limiter.clone(),
            // Each thread numbers its own callbacks.
            Route::Own(callback) => {
                Limiter::shared([&*format!("{:?} {}", std::thread::current().id(), callback.id)])
            }
        }
    }
}

impl Route<'_> {
    fn encode(self, settings: &Settings, request: &Request) -> Result<Bytes> {
        if settings.web.is_some() && self.omits_search(request) {
            return self.encode(&Settings { web: None, ..settings.clone() }, request);
        }
        // Without its provider's form, as after a change of model, nobody could go on from a paused turn.
        let is_lost = |turn: &Turn| turn.is_paused() && matches!(turn, Turn::Assistant { raw: None, .. });
        if settings.web.is_some() && request.turns.iter().any(is_lost) {
            let turns: Vec<_> = request.turns.iter().filter(|turn| !is_lost(turn)).cloned().collect();
            return self.encode(settings, &Request { turns: &turns, reuse: Reuse::default(), ..*request });
        }
        let body = match self {
            Self::Http(endpoint) => {
                attachments::check(endpoint, request.attachments())?;
                let body = endpoint.format.encode(endpoint, settings, request);
                match settings.is_tuned() {
                    true => {
                        tuning::add_to(&body?, endpoint.format.tuning(endpoint, settings, request), settings)
                    }
                    false => body,
                }
            }
            Self::Own(_) => own::encode(settings, request),
        };
        body.map(Bytes::from)
    }

    async fn exchange(
        self,
        host: &dyn Host,
        settings: &Settings,
        body: Bytes,
        on_text: Option<&dyn Fn(String)>,
    ) -> Result<Reply> {
        match self {
            Self::Http(endpoint) => {
                let send = async |transport| {
                    let exchange =
                        |tokens| background::spawn(http::exchange(transport, body.clone(), tokens));
                    match on_text {
                        None => exchange(None).await?,
                        Some(on_text) => tokens::relay(on_text, |tokens| exchange(Some(tokens))).await?,
                    }
                };
                let mut reply = endpoint.with_key(host, send).await?;
                if reply.ends_in_half {
                    reply.text.push(char::REPLACEMENT_CHARACTER);
                    on_text.inspect(|on_text| on_text(char::REPLACEMENT_CHARACTER.into()));
                }
                Ok(reply)
            }
            Self::Own(callback) => Box::pin(own::send(host, callback, settings, &body, on_text)).await,
        }
    }
}
