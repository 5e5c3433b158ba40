//! The providers known by name, and how each departs from OpenAI.

pub mod vendors;

use super::Request;
use super::format::Format;
use crate::model::formats::anthropic::Anthropic;
use crate::model::formats::gemini::Gemini;

pub struct Provider {
    /// What may stand before the slash in `provider/model`.
    pub names: &'static [&'static str],
    /// Bare model names that start with one of these belong to this provider.
    pub model_prefixes: &'static [&'static str],
    /// Where it speaks Chat Completions. Azure has a host for each customer.
    pub base_url: Option<&'static str>,
    pub base_url_variable: &'static str,
    /// A configured URL whose path is a start of this one gets the rest.
    pub root_path: &'static str,
    pub key_variables: &'static [&'static str],
    pub needs_key: bool,
    /// Where the key goes if it is not a bearer token.
    pub key_header: Option<&'static str>,
    /// Used in place of Chat Completions.
    pub own_format: Option<&'static dyn Format>,
    /// The token limit is `max_completion_tokens` rather than `max_tokens`.
    pub counts_completion_tokens: bool,
    /// Without this a stream reports its usage unasked.
    pub takes_stream_options: bool,
    /// Without this it can be told to write JSON, but not which.
    pub takes_schema: bool,
    /// Without this a schema is refused beside tools, or keeps the model from calling them.
    pub takes_schema_with_tools: bool,
    /// Each assistant message must have `reasoning_content` when there are tools.
    pub needs_reasoning_content: bool,
    /// Its own host speaks Responses and not Chat Completions, and its models are named `maker/model`.
    pub is_agent_api: bool,
    /// The part in which its Chat Completions takes a PDF, if it documents one.
    pub pdf_part: Option<PdfPart>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PdfPart {
    /// OpenAI's `file`.
    File,
    /// The same, whose data may be a URL.
    FileOrUrl,
    DocumentUrl,
}

const COMPATIBLE: Provider = Provider {
    names: &[],
    model_prefixes: &[],
    base_url: None,
    base_url_variable: "",
    root_path: "",
    key_variables: &[],
    needs_key: true,
    key_header: None,
    own_format: None,
    counts_completion_tokens: false,
    takes_stream_options: true,
    takes_schema: true,
    takes_schema_with_tools: true,
    needs_reasoning_content: false,
    is_agent_api: false,
    pdf_part: None,
};

const LOCAL: Provider =
    Provider { root_path: "/v1", needs_key: false, takes_schema_with_tools: false, ..COMPATIBLE };

/// The first row takes every name that no other does.
pub static ALL: [Provider; 12] = [
    Provider {
        names: &["openai"],
        base_url: Some("https://api.openai.com/v1"),
        base_url_variable: "OPENAI_BASE_URL",
        key_variables: &["OPENAI_API_KEY"],
        pdf_part: Some(PdfPart::File),
        ..COMPATIBLE
    },
    Provider {
        names: &["anthropic"],
        model_prefixes: &["claude-"],
        base_url: Some("https://api.anthropic.com/v1"),
        base_url_variable: "ANTHROPIC_BASE_URL",
        root_path: "/v1",
        key_variables: &["ANTHROPIC_API_KEY"],
        own_format: Some(&Anthropic),
        ..COMPATIBLE
    },
    Provider {
        names: &["google", "gemini"],
        model_prefixes: &["gemini-"],
        base_url: Some("https://generativelanguage.googleapis.com/v1beta/openai"),
        base_url_variable: "GOOGLE_GEMINI_BASE_URL",
        root_path: "/v1beta/openai",
        key_variables: &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        own_format: Some(&Gemini),
        ..COMPATIBLE
    },
    Provider {
        names: &["ollama"],
        base_url: Some("http://localhost:11434/v1"),
        base_url_variable: "OLLAMA_BASE_URL",
        key_variables: &["OLLAMA_API_KEY"],
        ..LOCAL
    },
    Provider {
        names: &["lmstudio", "lm-studio", "lm_studio"],
        base_url: Some("http://localhost:1234/v1"),
        base_url_variable: "LMSTUDIO_BASE_URL",
        key_variables: &["LMSTUDIO_API_KEY"],
        ..LOCAL
    },
    Provider {
        names: &["groq"],
        base_url: Some("https://api.groq.com/openai/v1"),
        base_url_variable: "GROQ_BASE_URL",
        root_path: "/openai/v1",
        key_variables: &["GROQ_API_KEY"],
        takes_stream_options: false,
        // Only a few of its models do.
        takes_schema: false,
        takes_schema_with_tools: false,
        ..COMPATIBLE
    },
    Provider {
        names: &["openrouter"],
        base_url: Some("https://openrouter.ai/api/v1"),
        base_url_variable: "OPENROUTER_BASE_URL",
        key_variables: &["OPENROUTER_API_KEY"],
        pdf_part: Some(PdfPart::FileOrUrl),
        takes_schema_with_tools: false,
        ..COMPATIBLE
    },
    Provider {
        names: &["deepseek"],
        base_url: Some("https://api.deepseek.com"),
        base_url_variable: "DEEPSEEK_BASE_URL",
        key_variables: &["DEEPSEEK_API_KEY"],
        takes_schema: false,
        takes_schema_with_tools: false,
        needs_reasoning_content: true,
        ..COMPATIBLE
    },
    Provider {
        names: &["mistral"],
        base_url: Some("https://api.mistral.ai/v1"),
        base_url_variable: "MISTRAL_BASE_URL",
        key_variables: &["MISTRAL_API_KEY"],
        pdf_part: Some(PdfPart::DocumentUrl),
        takes_stream_options: false,
        takes_schema_with_tools: false,
        ..COMPATIBLE
    },
    Provider {
        names: &["xai"],
        base_url: Some("https://api.x.ai/v1"),
        base_url_variable: "XAI_BASE_URL",
        key_variables: &["XAI_API_KEY"],
        counts_completion_tokens: true,
        ..COMPATIBLE
    },
    Provider {
        names: &["together", "togetherai", "together_ai"],
        base_url: Some("https://api.together.xyz/v1"),
        base_url_variable: "TOGETHER_BASE_URL",
        key_variables: &["TOGETHER_API_KEY"],
        takes_schema_with_tools: false,
        ..COMPATIBLE
    },
    Provider {
        names: &["azure"],
        base_url_variable: "AZURE_OPENAI_ENDPOINT",
        root_path: "/openai/v1",
        key_variables: &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
        key_header: Some("api-key"),
        pdf_part: Some(PdfPart::File),
        counts_completion_tokens: true,
        ..COMPATIBLE
    },
];

pub fn every() -> impl Iterator<Item = &'static Provider> {
    ALL.iter().chain(&vendors::ALL)
}

impl Provider {
    pub fn takes_schema_in(&self, request: &Request) -> bool {
        self.takes_schema && (self.takes_schema_with_tools || request.tools.is_empty())
    }
}

/// The provider that `llm` names, if it names one, and the model's name there.
pub fn split(llm: &str) -> (Option<&'static Provider>, &str) {
    let by_prefix =
        || ALL.iter().find(|provider| provider.model_prefixes.iter().any(|start| llm.starts_with(start)));
    named_in(&ALL, llm).map_or_else(|| (by_prefix(), llm), |(provider, model)| (Some(provider), model))
}

/// The one of `table` whose name `llm` starts with, and the rest of the name.
pub fn named_in<'a>(table: &'static [Provider], llm: &'a str) -> Option<(&'static Provider, &'a str)> {
    let (name, model) = llm.split_once('/')?;
    Some((table.iter().find(|provider| provider.names.contains(&name))?, model))
}
