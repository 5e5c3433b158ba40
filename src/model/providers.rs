//! The providers known by name.

use super::chat::Chat;
use super::format::Format;

pub struct Provider {
    /// What may stand before the slash in `provider/model`.
    pub names: &'static [&'static str],
    /// Bare model names that start with one of these belong to this provider.
    pub model_prefixes: &'static [&'static str],
    pub base_url: &'static str,
    pub base_url_variable: &'static str,
    pub key_variables: &'static [&'static str],
    pub format: &'static dyn Format,
}

pub static OPENAI: Provider = Provider {
    names: &["openai"],
    model_prefixes: &[],
    base_url: "https://api.openai.com/v1",
    base_url_variable: "OPENAI_BASE_URL",
    key_variables: &["OPENAI_API_KEY"],
    format: &Chat,
};

pub static ALL: [&Provider; 3] = [
    &OPENAI,
    &Provider {
        names: &["anthropic"],
        model_prefixes: &["claude-"],
        base_url: "https://api.anthropic.com/v1",
        base_url_variable: "ANTHROPIC_BASE_URL",
        key_variables: &["ANTHROPIC_API_KEY"],
        format: &Chat,
    },
    &Provider {
        names: &["google", "gemini"],
        model_prefixes: &["gemini-"],
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        base_url_variable: "GOOGLE_GEMINI_BASE_URL",
        key_variables: &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        format: &Chat,
    },
];

/// The provider of `llm`, and the model's name there.
pub fn split(llm: &str) -> (&'static Provider, &str) {
    let named = llm.split_once('/').and_then(|(name, model)| {
        Some((*ALL.iter().find(|provider| provider.names.contains(&name))?, model))
    });
    let by_prefix =
        || ALL.iter().find(|provider| provider.model_prefixes.iter().any(|start| llm.starts_with(start)));
    named.unwrap_or_else(|| (by_prefix().copied().unwrap_or(&OPENAI), llm))
}
