//! What a provider may keep of a request for later ones, and how each provider is told.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use serde_json::{Value, json};

use super::attachments::with_text_files;
use super::endpoint::Endpoint;
use super::openai_models::gpt_version;
use super::quirks::{Quirk, claude_version};
use super::{Connection, Llm, Model, ModelRequest, Request, Settings, Turn, attachments};
use crate::core::error::Result;
use crate::core::usage::Usage;
use crate::io::attachment::Attachment;

/// Prose has four. Too low a guess costs nothing, since providers ignore a breakpoint that comes too early.
const BYTES_PER_TOKEN: usize = 3;

/// The starts of a request that other requests have too. It is no part of what is asked.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct Reuse {
    /// What the other rows of its loop begin with.
    pub shared: Option<SharedStart>,
    /// The places of the turns, a user's or a tool's, up to which its own conversation is read or written.
    pub turns: [Option<usize>; 2],
}

/// The instructions, tools and schema, and so much of the first turn.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct SharedStart {
    pub bytes: usize,
    /// Its attachments too, which then go before its text.
    pub files: bool,
}

/// A user's turn, or one side of its breakpoint.
#[derive(Clone, Copy)]
pub struct Half<'a> {
    pub text: &'a str,
    pub files: &'a [Attachment],
}

/// How a provider is told of a breakpoint.
#[derive(Clone, Copy, PartialEq)]
pub enum Breakpoints {
    /// It finds a common start by itself, or has no cache.
    None,
    Anthropic,
    OpenAi,
}

/// The fields that make a part of a message a breakpoint.
#[derive(Default, Serialize)]
pub struct Mark {
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_breakpoint: Option<Value>,
}

/// A part of a message, which may be a breakpoint.
#[derive(Serialize)]
pub struct Marked<Part> {
    #[serde(flatten)]
    part: Part,
    #[serde(flatten)]
    mark: Mark,
}

impl Breakpoints {
    pub fn of(endpoint: &Endpoint, settings: &Settings) -> Self {
        match endpoint.provider.names[0] {
            _ if settings.quirks.has(Quirk::NoBreakpoints) => Self::None,
            "anthropic" | "openrouter" if endpoint.format.takes_cache_control(endpoint) => Self::Anthropic,
            "openai" | "azure" if gpt_version(&endpoint.model) >= Some((5, 6)) => Self::OpenAi,
            _ => Self::None,
        }
    }

    pub fn only_if(self, is_wanted: bool) -> Self {
        if is_wanted { self } else { Self::None }
    }

    /// `parts`, with a breakpoint after the last.
    pub fn after<Part>(self, parts: impl IntoIterator<Item = Part>) -> Vec<Marked<Part>> {
        let mut all: Vec<_> = parts.into_iter().map(|part| Marked { part, mark: Mark::default() }).collect();
        if let Some(Marked { mark, .. }) = all.last_mut() {
            mark.cache_control = (self == Self::Anthropic).then(|| json!({ "type": "ephemeral" }));
            mark.prompt_cache_breakpoint = (self == Self::OpenAi).then(|| json!({ "mode": "explicit" }));
        }
        all
    }

    /// OpenAI's `prompt_cache_options`. Without them it writes every prompt to its cache, at a higher price.
    pub fn options(self, request: &Request) -> Option<Value> {
        (self == Self::OpenAi && request.may_mention_cache()).then(|| json!({ "mode": "explicit" }))
    }

    /// The parts of the user's turn at `at`. `parts` gives a format's own for a text and its files.
    pub fn user_parts<'a, Part, Parts: IntoIterator<Item = Part>>(
        self,
        request: &Request<'a>,
        at: usize,
        whole: Half<'a>,
        parts: impl Fn(Half<'a>) -> Result<Parts>,
    ) -> Result<Vec<Marked<Part>>> {
        let at_end = self.only_if(request.reuse.ends_at(at));
        let halves = request.halves(at).filter(|(shared, _)| self != Self::None || !shared.files.is_empty());
        let Some((shared, own)) = halves else { return Ok(at_end.after(parts(whole)?)) };
        let files = parts(Half { text: "", ..shared })?.into_iter();
        let mut all = self.after(files.chain(parts(Half { files: &[], ..shared })?));
        all.extend(at_end.after(parts(own)?));
        Ok(all)
    }

    /// Whether the turn at `at` must be sent in parts, where one text would do otherwise.
    pub fn divides(self, request: &Request, at: usize) -> bool {
        self != Self::None && (request.halves(at).is_some() || request.reuse.ends_at(at))
    }

    /// The one after the instructions, if no part of a turn is shared.
    pub fn after_system(self, request: &Request) -> Self {
        self.only_if(request.reuse.shared.is_some() && request.halves(0).is_none())
    }
}

impl Reuse {
    pub fn ends_at(&self, turn: usize) -> bool {
        self.turns.contains(&Some(turn))
    }
}

impl<'a> Request<'a> {
    /// The shared half and the row's own, if the turn at `at` has a shared one.
    pub fn halves(&self, at: usize) -> Option<(Half<'a>, Half<'a>)> {
        let start = self.reuse.shared.filter(|_| at == 0)?;
        let Turn::User { text, attachments } = self.turns.first()? else { return None };
        let (shared, own) = text.split_at_checked(start.bytes)?;
        let (shared_files, own_files) = attachments.split_at(if start.files { attachments.len() } else { 0 });
        (!shared.trim().is_empty())
            .then_some((Half { text: shared, files: shared_files }, Half { text: own, files: own_files }))
    }

    /// The user's turn at `at` with its text files, which go first if they are shared.
    pub(super) fn text_of(&self, at: usize, text: &'a str, files: &[Attachment]) -> Cow<'a, str> {
        match self.halves(at) {
            Some((shared, _)) if shared.files.iter().any(Attachment::is_text) => {
                [&with_text_files("", files), "\n\n", text].concat().into()
            }
            _ => with_text_files(text, files),
        }
    }

    /// About how many bytes it has up to the end of so many turns.
    pub fn size(&self, turns: usize) -> usize {
        let tools = self.tools.iter().map(|tool| tool.description.len() + json_size(&tool.parameters.json));
        let schema = self.schema.map_or(0, |schema| json_size(&schema.json));
        self.system.len()
            + tools.sum::<usize>()
            + schema
            + self.turns[..turns].iter().map(Turn::size).sum::<usize>()
    }

    /// Whether it may be long enough to be cached. No text has more tokens than bytes.
    pub(super) fn may_mention_cache(&self) -> bool {
        self.size(self.turns.len()) >= 1024 || self.attachments().next().is_some()
    }

    /// The size of its shared start.
    pub fn shared_size(&self) -> usize {
        let of_turn = self.halves(0).map_or(0, |(shared, _)| shared.size());
        self.reuse.shared.map_or(0, |_| self.size(0) + of_turn)
    }
}

impl ModelRequest<'_> {
    /// Equal for requests with the same shared start and settings. It holds only within this process.
    pub fn shared_hash(&self) -> u64 {
        let (mut hasher, Request { system, schema, tools, tool_use, .. }) =
            (DefaultHasher::new(), self.content);
        (self.model.model.identity(), system, tool_use, schema.map(|schema| &schema.json)).hash(&mut hasher);
        tools.iter().for_each(|tool| tool.declared().hash(&mut hasher));
        if let Some((shared, _)) = self.content.halves(0) {
            shared.text.hash(&mut hasher);
            shared.files.iter().for_each(|file| file.content().len().hash(&mut hasher));
        }
        hasher.finish()
    }
}

impl Half<'_> {
    fn size(self) -> usize {
        self.text.len() + self.files.iter().map(attachments::weight).sum::<usize>()
    }
}

impl Turn {
    pub fn size(&self) -> usize {
        match self {
            Self::User { text, attachments } => Half { text, files: attachments }.size(),
            Self::Assistant { text, calls, .. } => {
                text.len() + calls.iter().map(|call| call.arguments.len()).sum::<usize>()
            }
            Self::Tool { results } => results.iter().map(|result| result.text.len()).sum(),
        }
    }
}

fn json_size(json: &Value) -> usize {
    match json {
        Value::String(text) => text.len() + 3,
        Value::Array(values) => values.iter().map(json_size).sum(),
        Value::Object(fields) => fields.iter().map(|(name, value)| name.len() + 4 + json_size(value)).sum(),
        _ => 4,
    }
}

impl Model {
    /// The bytes of the shortest start that its provider caches. The user's own object cannot be told of one,
    /// and a recording must get each prompt as it was recorded.
    pub fn least_cached(&self) -> Option<usize> {
        (!matches!(self.llm, Some(Llm::Own(_)))).then(|| least_tokens(self.given_name()) * BYTES_PER_TOKEN)
    }
}

impl Connection<'_> {
    /// What counts against its rate limit. Anthropic leaves out what it read from its cache.
    pub fn limited_usage(&self, usage: Usage) -> Usage {
        let free = if self.provider_name() == "anthropic" { usage.cached_input_tokens } else { 0 };
        Usage { input_tokens: usage.input_tokens.saturating_sub(free), ..usage }
    }
}

/// From the providers' guides to prompt caching.
fn least_tokens(model: &str) -> usize {
    match claude_version(model) {
        Some((5.., _)) => 512,
        Some((4, 7)) => 2048,
        Some((4, 5 | 6)) if !model.contains("sonnet") => 4096,
        None if model.contains("gemini-2") => 2048,
        None if model.contains("gemini-") => 4096,
        _ => 1024,
    }
}
