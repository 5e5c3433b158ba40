//! A provider's own web search: which models have one, how it is asked for, and how it is billed.

mod findings;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::findings::Findings;
use super::endpoint::Endpoint;
use super::finish_reason::FinishReason;
use super::providers::Provider;
use super::tuning::ToolChoice;
use super::{Api, Connection, Model, Reply, Request, Route, WireTool, openai_models};
use crate::core::error::{Error, Result};

const ANTHROPIC_TOOL: &str = "web_search";
/// What budgets and dry runs allow for one request, when nothing limits its searches.
const ASSUMED_MOST_SEARCHES: u32 = 10;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct WebSearch {
    /// A task turns its agent's search off.
    #[serde(skip_serializing)]
    #[cfg_attr(test, ts(optional, as = "Option<bool>"))]
    pub(super) off: bool,
    /// The most sources of an answer, and the most searches of a request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_results: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allowed_domains: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Engine {
    Responses,
    /// One of OpenAI's search models, which search once for every request.
    Chat,
    Anthropic,
    Gemini,
    /// Before version 3. It takes no other tools, and bills a request and not its queries.
    EarlyGemini,
}

/// How many searches one request makes, and what each costs.
#[derive(Clone, Copy, Default)]
pub struct SearchCost {
    pub usd_each: f64,
    pub fewest: u32,
    /// Unless `is_bounded`, this is only assumed.
    pub most: u32,
    pub is_bounded: bool,
}

impl WebSearch {
    pub(super) fn responses_tool(&self) -> Value {
        let mut tool = json!({ "type": "web_search" });
        if let Some(domains) = &self.allowed_domains {
            tool["filters"] = json!({ "allowed_domains": domains });
        }
        tool
    }

    /// Later versions of this tool run code on the results, which older models cannot.
    pub(super) fn anthropic_tool(&self) -> Value {
        let mut tool = json!({ "type": "web_search_20250305", "name": ANTHROPIC_TOOL });
        if let Some(most) = self.max_results {
            tool["max_uses"] = most.into();
        }
        if let Some(domains) = &self.allowed_domains {
            tool["allowed_domains"] = json!(domains);
        }
        tool
    }
}

/// The one of OpenAI's formats in which this model can search.
pub(super) fn api_for(provider: &Provider, model: &str) -> Option<Api> {
    let is_openais = match provider.names[0] {
        "openai" => openai_models::is_hosted(model),
        // A deployment may have any name.
        name => name == "azure",
    };
    is_openais.then(|| if model.contains("-search") { Api::Chat } else { Api::Responses })
}

impl Engine {
    fn of(Endpoint { provider, model, url, .. }: &Endpoint) -> Option<Self> {
        let speaks = |path| url.path().ends_with(path);
        match (provider.names[0], api_for(provider, model)) {
            (_, Some(Api::Responses)) => speaks("/responses").then_some(Self::Responses),
            (_, Some(Api::Chat)) => speaks("/chat/completions").then_some(Self::Chat),
            ("anthropic", _) if model.contains("claude") && speaks("/messages") => Some(Self::Anthropic),
            ("google", _) if !speaks("Content") || model.contains("gemini-1.") => None,
            ("google", _) if model.contains("gemini-2.") => Some(Self::EarlyGemini),
            ("google", _) if model.contains("gemini-") => Some(Self::Gemini),
            _ => None,
        }
    }
}

impl Model {
    pub fn web(&self) -> Option<&WebSearch> {
        self.settings.web.as_ref()
    }
}

impl Route<'_> {
    /// OpenAI's search models search whatever they are sent.
    pub(super) fn omits_search(self, request: &Request) -> bool {
        request.spares_search
            && !matches!(self, Self::Http(endpoint) if Engine::of(endpoint) == Some(Engine::Chat))
    }
}

impl Connection<'_> {
    pub fn omits_search(&self, request: &Request) -> bool {
        self.route.omits_search(request)
    }

    fn search_engine(&self) -> Option<Engine> {
        let Route::Http(endpoint) = self.route else { return None };
        self.model.web().and_then(|_| Engine::of(endpoint))
    }

    /// Refuses a search that this model could not make as it is asked for, beside these `tools`.
    pub fn check_web(&self, tools: &[&WireTool]) -> Result<()> {
        let (Some(web), settings) = (self.model.web(), &self.model.settings) else { return Ok(()) };
        let why = match self.search_engine() {
            None if settings.api.is_some() => "has no search of its own with this api setting",
            None => "has no search of its own",
            Some(Engine::Chat | Engine::Gemini | Engine::EarlyGemini) if web.allowed_domains.is_some() => {
                "cannot keep its search to allowedDomains"
            }
            Some(Engine::Gemini | Engine::EarlyGemini) if web.max_results.is_some() => {
                "cannot keep its search to maxResults"
            }
            Some(Engine::Chat | Engine::EarlyGemini) if !tools.is_empty() => {
                "cannot search beside tools or handoffs"
            }
            Some(Engine::Anthropic) if tools.iter().any(|tool| tool.name == ANTHROPIC_TOOL) => {
                "cannot search beside a tool named web_search"
            }
            Some(_) if settings.tool_choice == Some(ToolChoice::None) => {
                return Err(Error::option(
                    "web: toolChoice 'none' forbids the search. Leave one of them out.",
                ));
            }
            Some(_) => return Ok(()),
        };
        let name = self.model_name();
        Err(Error::option(format!(
            "web: {name} {why}. Use another model, or give your own function as web: {{ search }}."
        )))
    }

    /// `usd_per_thousand` is the user's price, in place of the provider's. No tier or batch lowers either.
    pub fn search_cost(&self, usd_per_thousand: Option<f64>) -> Option<SearchCost> {
        let engine = self.search_engine()?;
        let listed = match engine {
            Engine::Chat if self.model_name().contains("-preview") => 25.0,
            Engine::Responses | Engine::Chat | Engine::Anthropic => 10.0,
            Engine::Gemini => 14.0,
            Engine::EarlyGemini => 35.0,
        };
        let is_once = matches!(engine, Engine::Chat | Engine::EarlyGemini);
        let bound = if is_once { Some(1) } else { self.model.web()?.max_results };
        Some(SearchCost {
            usd_each: usd_per_thousand.unwrap_or(listed) / 1000.0,
            fewest: (engine == Engine::Chat).into(),
            most: bound.unwrap_or(ASSUMED_MOST_SEARCHES),
            is_bounded: bound.is_some(),
        })
    }

    /// Counts the searches that are billed, and fails a reply that was written after all of them failed.
    pub(super) fn settle_searches(&self, reply: &mut Reply) {
        let Some(engine) = self.search_engine() else { return reply.findings = None };
        let findings = reply.findings.get_or_insert_default();
        reply.usage.searches = match engine {
            Engine::Chat => 1,
            Engine::EarlyGemini => findings.billed.min(1),
            _ => findings.billed,
        };
        if let Some(failure) = findings.failure() {
            reply.fault = Some(failure.into());
        }
        if matches!(&reply.ending, Some(FinishReason::Broken(reason)) if reason == "pause_turn") {
            (findings.is_paused, reply.ending) = (true, Some(FinishReason::Complete));
        }
    }
}
