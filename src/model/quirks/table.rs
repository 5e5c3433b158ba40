//! Which models have which quirk, and how a server says so.

use super::Quirk::{self, *};
use super::Quirks;
use crate::model::openai_models::{gpt_version, is_o_series};

/// Takes the provider's and the model's name.
type Test = fn(&str, &str) -> bool;

const KNOWN: [(Quirk, Test); 9] = [
    // Opus 4.7 and all later models: the SDKs' notes on sampling parameters.
    (NoTemperature, |_, model| claude_version(model).is_some_and(|version| version >= (4, 7))),
    (NoTopP, |_, model| claude_version(model).is_some_and(|version| version >= (4, 7))),
    // The others would take the field and bill as usual.
    (NoServiceTiers, |provider, _| !["openai", "azure", "google", "groq", "openrouter"].contains(&provider)),
    // QwenLM/qwen-code#921, ItzCrazyKns/Vane#1173. The versions between take one while they do not reason.
    (FixedTemperature, |_, model| {
        let reasons = gpt_version(model).is_some_and(|version| version == (5, 0) || version >= (5, 6));
        is_o_series(model) || reasons && !model.contains("-chat")
    }),
    // The model catalog of @ai-sdk/google.
    (NoSystemMessage, |provider, model| provider == "google" && model.contains("gemma-")),
    // tailcallhq/forgecode#1177.
    (NoSystemMessage, |_, model| model.starts_with("o1-mini") || model.starts_with("o1-preview")),
    // BerriAI/litellm#34569, can1357/oh-my-pi#11052.
    (ToolsNeedResponses, |provider, model| {
        provider == "azure" && gpt_version(model).is_some_and(|version| version >= (5, 6))
    }),
    // `FunctionDeclaration` in @google/genai.
    (ToolNamesStartWithLetter, |provider, model| provider == "google" || model.contains("gemini")),
    // "Thinking Block Binding" in the docs of @ai-sdk/anthropic. Older models ignore earlier thinking.
    (BoundReasoning, |_, model| model.contains("claude")),
];

/// How servers say that they do not take something. A value out of range is the user's to correct, and is not here.
const UNSUPPORTED: &[&str] = &[
    "unsupported",
    "not support",
    "n't support",
    "not enabled",
    "not allowed",
    "not permitted",
    "deprecated",
    "unrecognized",
    "unknown",
    "extra_forbidden",
];

/// A refusal shows the quirk if, in lower case, it has one phrase of each list.
const REFUSALS: &[(Quirk, &[&[&str]])] = &[
    (NoTopP, &[&["top_p"], UNSUPPORTED]),
    (NoSeed, &[&["seed"], UNSUPPORTED]),
    (NoStop, &[&["'stop'", "\"stop\"", "`stop`", "parameter stop", "stop_sequences"], UNSUPPORTED]),
    (NoBreakpoints, &[&["cache_control", "prompt_cache_"]]),
    // QwenLM/qwen-code#921.
    (NoTemperature, &[&["temperature"], UNSUPPORTED]),
    // Moonshot: XCNXNXNX/dsh-portable-tavern#1.
    (NoTemperature, &[&["invalid temperature"], &["only"]]),
    // Pythagora-io/gpt-pilot#1022, openai/openai-agents-python#442.
    (NoStreamOptions, &[&["stream_options"]]),
    // charmbracelet/crush#1216.
    (NoStream, &[&["verified to stream"]]),
    (NoStream, &[&["'stream'", "\"stream\"", "`stream`", "streaming", "streamgeneratecontent"], UNSUPPORTED]),
    // A gateway's or a deployment's own name hides which model it is: elkimek/get-based#114.
    (CompletionTokens, &[&["max_tokens"], &["max_completion_tokens"], UNSUPPORTED]),
    // GoogleChromeLabs/webmcp-tools#417.
    (ToolsNeedResponses, &[&["tools"], &["/v1/responses"]]),
    (NeedsResponses, &[&["only supported in v1/responses", "use the v1/responses"]]),
    // Chat templates: vllm-project/vllm#6862. If no two messages can be joined, it is the system message
    // that is out of turn: microsoft/autogen#1037.
    (RolesAlternate, &[&["roles must alternate"]]),
    (NoSystemMessage, &[&["roles must alternate", "only user and assistant roles"]]),
    // tailcallhq/forgecode#1177, QuantumNous/new-api#989.
    (
        NoSystemMessage,
        &[
            &[
                "'system'",
                "system role",
                "system message",
                "system prompt",
                "system instruction",
                "developer instruction",
            ],
            UNSUPPORTED,
        ],
    ),
    (ToolNamesStartWithLetter, &[&["function name"], &["start with a letter"]]),
    // anomalyco/opencode#48637.
    (StaleReasoning, &[&["thinking"], &["signature", "bound to a different"]]),
    // google-gemini/gemini-cli#13467, decolua/9router#301.
    (StaleReasoning, &[&["thought signature", "thought_signature"], &["corrupted", "not valid"]]),
    (StaleReasoning, &[&["invalid_encrypted_content", "without its required"]]),
    // Responses, when its reasoning items came without their encrypted content: anomalyco/opencode#7724.
    (NoReasoning, &[&["items are not persisted"]]),
    // Groq and Cerebras: janhq/jan#8136, egoist/chatwise-releases#1442.
    (
        NoReasoning,
        &[
            &["reasoning'", "reasoning\"", "reasoning_content", "reasoning_details", ".reasoning"],
            UNSUPPORTED,
        ],
    ),
    // anthropics/anthropic-sdk-python#1185, diegosouzapw/OmniRoute#9992.
    (
        SchemaRefused,
        &[&[
            "response_format",
            "text.format",
            "output_config",
            "response_json_schema",
            "response mime",
            "grammar",
            "structured output",
        ]],
    ),
    // can1357/oh-my-pi#206, hyperdxio/hyperdx#2925.
    (ToolSchemasRefused, &[&["schema", "parameters"], &["tool", "function"]]),
    // Gemini does not say which schema, or even that it is one: googleapis/python-genai#660, vercel/ai#21192.
    (SchemaRefused, &[SOME_SCHEMA]),
    (ToolSchemasRefused, &[SOME_SCHEMA]),
];

const SOME_SCHEMA: &[&str] = &["schema", "request contains an invalid argument"];

/// Each quirk that a model can have, once for each of its rows.
pub fn all() -> impl Iterator<Item = Quirk> {
    KNOWN.iter().map(|(quirk, _)| *quirk).chain(REFUSALS.iter().map(|(quirk, _)| *quirk))
}

pub fn known(provider: &str, model: &str) -> Quirks {
    let rows = KNOWN.iter().filter(|(_, has_it)| has_it(provider, model));
    rows.fold(Quirks::default(), |quirks, (quirk, _)| quirks | *quirk)
}

/// The quirks that a server's refusal may show, the likeliest first.
pub fn refused(said: &str) -> impl Iterator<Item = Quirk> + use<> {
    let said = said.to_lowercase();
    let fits =
        move |lists: &[&[&str]]| lists.iter().all(|list| list.iter().any(|phrase| said.contains(phrase)));
    REFUSALS.iter().filter(move |(_, lists)| fits(lists)).map(|(quirk, _)| *quirk)
}

/// From `claude-opus-4-7`, `anthropic/claude-opus-4.7` or `claude-sonnet-5`. A date is no minor version.
pub fn claude_version(model: &str) -> Option<(u8, u8)> {
    let mut numbers = model
        .split_once("claude-")?
        .1
        .split(['-', '.', '@', ':'])
        .skip_while(|part| part.parse::<u8>().is_err());
    Some((numbers.next()?.parse().ok()?, numbers.next().and_then(|minor| minor.parse().ok()).unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_models_that_refuse_a_temperature_lose_it() {
        let loses =
            |model| [NoTemperature, FixedTemperature].iter().any(|&quirk| known("openai", model).has(quirk));
        let refusing = [
            "claude-opus-4-7",
            "anthropic/claude-opus-4.8",
            "claude-fable-5",
            "o3",
            "gpt-5-mini",
            "gpt-6-sol",
        ];
        let taking = [
            "claude-sonnet-4-6",
            "claude-opus-4-20250514",
            "claude-3-7-sonnet",
            "gpt-4o",
            "gpt-5.4",
            "gpt-5-chat-latest",
        ];
        assert_eq!((refusing.map(loses), taking.map(loses)), ([true; 6], [false; 6]));
    }

    #[test]
    fn a_value_out_of_range_shows_no_quirk() {
        for said in ["temperature: range: 0..1", "Invalid 'temperature': decimal above maximum value."] {
            assert_eq!(refused(said).next(), None);
        }
    }
}
