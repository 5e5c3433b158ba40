//! Sends a request in a form that its model takes, and reads the answer from wherever the model put it.
//!
//! A refusal that shows a [quirk](super::quirks) is not billed, so the request goes again at once without
//! what was refused. That spends no attempt, and is done once for a model: later requests start that way.

use std::sync::Arc;

use bytes::Bytes;

use super::endpoint::Endpoint;
use super::format::Format;
use super::http::Transport;
use super::quirks::{self, Original, Quirk, Quirks, TokenLimit};
use super::text_calls::Gate;
use super::{Api, Connection, Reply, Request, Route, Settings, ToolUse, cut_prompt, openai_models};
use crate::core::error::{Code, Error, Result};
use crate::host::Host;
use crate::model::formats::chat::Chat;
use crate::model::formats::responses::Responses;

type OnText<'a> = Option<&'a dyn Fn(String)>;

/// That of the answers to requests that went to `path`, which an earlier call may have chosen.
pub(super) fn format_at(endpoint: &Endpoint, path: &str) -> &'static dyn Format {
    match path {
        _ if path.ends_with(CHAT_PATH) => &Chat,
        _ if path.ends_with("/responses") => &Responses,
        _ => endpoint.format,
    }
}

impl Connection<'_> {
    /// Makes one attempt. `body` is `request` as [`Self::encode`] wrote it, which is the same whatever has
    /// been learnt, so that it can be a cache's key. `on_text` is given the answer in pieces as it is written.
    /// With `whole`, the server is not asked to stream.
    pub async fn send(
        &self,
        host: &dyn Host,
        request: &Request<'_>,
        body: Bytes,
        on_text: OnText<'_>,
        whole: bool,
    ) -> Result<Reply> {
        let may_write_calls = !request.tools.is_empty() && !self.route.parses_every_call();
        let gate = on_text.filter(|_| may_write_calls).map(Gate::new);
        let gated = gate.as_ref().map(|gate| |text| gate.pass(text));
        let on_text = gated.as_ref().map(|gated| gated as &dyn Fn(String)).or(on_text);

        let mut reply = self.negotiate(host, request, body, on_text, whole).await?;
        if !self.interpret(request, &mut reply) {
            gate.iter().for_each(Gate::open);
        }
        Ok(reply)
    }

    /// The user has left streaming to the engine, and no `idleTimeout` needs to see progress.
    pub fn may_come_whole(&self) -> bool {
        let settings = &self.model.settings;
        settings.stream_is_optional && settings.idle_timeout.is_none() && matches!(self.route, Route::Http(_))
    }

    /// Finds the answer or the calls in `reply`, and says whether those were written as text.
    fn interpret(&self, request: &Request, reply: &mut Reply) -> bool {
        reply.find_answer(request);
        self.settle_searches(reply);
        let has_written_calls =
            !request.tools.is_empty() && !self.route.parses_every_call() && reply.find_calls(request);
        let is_local = match self.route {
            Route::Http(endpoint) => Some(true).filter(|_| is_self_hosted(endpoint)),
            Route::Own(_) => Some(false),
        };
        if let Some(cut) =
            is_local.and_then(|local| cut_prompt::check(request, reply.usage.input_tokens, local))
        {
            // It is the cause of whatever else is wrong.
            (reply.ending, reply.fault) = (None, Some(Box::new(cut)));
        }
        has_written_calls
    }

    /// Gives `send` the request in the form that its model is known to take, for an answer that comes whole.
    pub(super) fn encode_unstreamed<T>(
        &self,
        request: &Request,
        send: impl FnOnce(Route, Bytes) -> Result<T>,
    ) -> Result<T> {
        let (given, learnt) = (&self.model.settings, self.model.learnt.get_or_init(|| self.route.lessons()));
        let max_tokens = TokenLimit::of(learnt, given).tokens.or(given.max_tokens);
        let settings = &Settings { stream: false, max_tokens, service_tier: None, ..given.clone() };
        let may_switch_api = settings.api.is_none() && self.route.speaks_chat();
        let original = Original { request, settings, may_switch_api };
        let adapted = original.adapt(original.affected_by(learnt.get(request)));
        let moved = match self.route {
            Route::Http(endpoint) => moved(endpoint, settings, &adapted.settings),
            Route::Own(_) => None,
        };
        let route = moved.as_ref().map_or(self.route, Route::Http);
        send(route, adapted.with_request(|request| route.encode(&adapted.settings, request))?)
    }

    /// Reads what `path` answered to such a request. Another process may have sent it, and learnt more.
    pub(super) fn read_unstreamed(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        path: &str,
        body: &str,
    ) -> Result<Reply> {
        let format = format_at(endpoint, path);
        let (mut reader, mut reply) = (format.reader(self.max_tokens()), Reply::default());
        reader.read_whole(body, &mut reply)?;
        reader.finish(&mut reply)?;
        if !reply.calls.is_empty() {
            let original = Original { request, settings: &self.model.settings, may_switch_api: false };
            original.adapt(Quirks::default() | Quirk::ToolNamesStartWithLetter).restore(&mut reply);
        }
        self.interpret(request, &mut reply);
        Ok(reply)
    }

    async fn negotiate(
        &self,
        host: &dyn Host,
        request: &Request<'_>,
        body: Bytes,
        on_text: OnText<'_>,
        whole: bool,
    ) -> Result<Reply> {
        let settings = &self.model.settings;
        let chosen = if whole { Quirk::NoStream.into() } else { Quirks::default() };
        let may_switch_api = settings.api.is_none() && self.route.speaks_chat();
        let learnt = self.model.learnt.get_or_init(|| self.route.lessons());
        let mut tried = Quirks::default();
        let mut limit = TokenLimit::of(learnt, settings);
        loop {
            let lowered =
                limit.tokens.map(|_| Box::new(Settings { max_tokens: limit.tokens, ..settings.clone() }));
            let original =
                Original { request, settings: lowered.as_deref().unwrap_or(settings), may_switch_api };
            let quirks = original.affected_by(learnt.get(request) | tried | chosen);
            let outcome = if quirks.is_empty() && lowered.is_none() {
                self.route.exchange(host, settings, body.clone(), on_text).await
            } else {
                Box::pin(self.send_adapted(host, original, quirks, on_text)).await
            };
            let Err(error) = &outcome else {
                // Only an answer proves that the refusal was read rightly.
                learnt.confirm(tried, request);
                limit.confirm(learnt);
                return outcome;
            };
            if limit.lower_for(error) {
                continue;
            }
            let shown = quirks_in(error).find(|quirk| !quirks.has(*quirk) && original.is_affected_by(*quirk));
            let Some(quirk) = shown else { return outcome };
            tried = tried | quirk;
        }
    }

    async fn send_adapted(
        &self,
        host: &dyn Host,
        original: Original<'_>,
        quirks: Quirks,
        on_text: OnText<'_>,
    ) -> Result<Reply> {
        let adapted = original.adapt(quirks);
        let settings = &adapted.settings;
        let moved = match self.route {
            Route::Http(endpoint) => moved(endpoint, original.settings, settings),
            Route::Own(_) => None,
        };
        let route = moved.as_ref().map_or(self.route, Route::Http);
        let body = adapted.with_request(|request| route.encode(settings, request))?;
        let mut reply = route.exchange(host, settings, body, on_text).await?;
        adapted.restore(&mut reply);
        for quirk in [Quirk::NoTemperature, Quirk::FixedTemperature] {
            self.tell_of(host, quirks, quirk, "takes no temperature, so none is sent.");
        }
        self.tell_of(
            host,
            quirks,
            Quirk::SchemaRefused,
            "refuses a schema, so it goes in the instructions. Answers are still checked.",
        );
        self.tell_of(
            host,
            quirks,
            Quirk::ToolSchemasRefused,
            "refuses its tools' schemas, so they go in the descriptions. Arguments are still checked.",
        );
        for (quirk, what) in [
            (Quirk::NoTopP, "takes no topP, so none is sent."),
            (Quirk::NoSeed, "takes no seed, so none is sent."),
            (Quirk::NoStop, "takes no stop, so none is sent."),
            (Quirk::NoServiceTiers, "has no such serviceTier, so it runs at the usual price."),
        ] {
            self.tell_of(host, settings.quirks, quirk, what);
        }
        if on_text.is_some() {
            self.tell_of(host, quirks, Quirk::NoStream, "refuses to stream, so each answer comes whole.");
        }
        Ok(reply)
    }

    /// Some servers take a tool choice and pay it no heed. A tool that was forbidden must not run.
    pub fn check_tool_use(&self, host: &dyn Host, asked: ToolUse, calls_tools: bool) -> Result<()> {
        if asked.is_forced() && !calls_tools {
            let quirk = Quirk::IgnoresToolChoice;
            self.tell_of(host, quirk.into(), quirk, "answered without the tool that toolChoice demands.");
        }
        match asked == ToolUse::Forbidden && calls_tools {
            true => {
                Err(Error::new(Code::BadResponse, "The model called a tool though toolChoice is 'none'."))
            }
            false => Ok(()),
        }
    }

    /// Once for an agent.
    fn tell_of(&self, host: &dyn Host, quirks: Quirks, quirk: Quirk, what: &str) {
        let told = &self.model.told;
        if quirks.has(quirk) && !told.replace(told.get() | quirk).has(quirk) {
            let name = if let Route::Http(endpoint) = self.route { &endpoint.model } else { "in llm" };
            host.warn(format!("The model {name} {what}"));
        }
    }
}

impl Route<'_> {
    fn lessons(self) -> Arc<quirks::Learnt> {
        let Self::Http(endpoint) = self else { return Arc::default() };
        let (provider, model) = (endpoint.provider.names[0], &endpoint.model);
        // What may be streamed depends on the account.
        let learnt = quirks::Learnt::shared((provider, model, &endpoint.url, &endpoint.transport.secrets));
        learnt.add(quirks::known(provider, model) | endpoint.format.lacks());
        learnt
    }

    fn speaks_chat(self) -> bool {
        matches!(self, Self::Http(endpoint) if endpoint.url.path().ends_with(CHAT_PATH))
    }

    /// These hosted models' calls never come as text, so text that looks like one is an answer.
    fn parses_every_call(self) -> bool {
        let Self::Http(endpoint) = self else { return false };
        let model = endpoint.model.rsplit('/').next().unwrap_or_default();
        (openai_models::is_hosted(model) || model.starts_with("claude-") || model.starts_with("gemini-"))
            && !is_self_hosted(endpoint)
    }
}

const CHAT_PATH: &str = "/chat/completions";

fn is_self_hosted(endpoint: &Endpoint) -> bool {
    !endpoint.provider.needs_key || endpoint.is_local
}

/// Some servers, and some models when they reason, answer only as a stream. Gemini's whole answers have another path,
/// which a gateway may lack.
pub fn demands_stream(error: &Error) -> bool {
    let fields = error.fields.as_ref().filter(|_| matches!(error.status, Some(400 | 422)));
    matches!(error.status, Some(404 | 405))
        || fields.is_some_and(|said| said.param == "stream" || said.message.to_lowercase().contains("stream"))
}

fn quirks_in(error: &Error) -> impl Iterator<Item = Quirk> {
    // Groq gives 400 for an answer that did not fit its schema, which is no refusal of the request.
    let is_bad_answer = error.status == Some(400) && error.code == Code::ServerError;
    // llama.cpp gives 500 for what a chat template refuses.
    let fields = error
        .fields
        .as_ref()
        .filter(|_| !is_bad_answer && matches!(error.status, Some(400 | 403 | 404 | 422 | 500)));
    fields
        .into_iter()
        .flat_map(|said| quirks::refused(&format!("'{}' {} {}", said.param, said.code, said.message)))
}

/// The same server's endpoint for the `new` settings, if it is another. It has the same origin and key.
fn moved(endpoint: &Endpoint, old: &Settings, new: &Settings) -> Option<Endpoint> {
    let changes_api = new.api == Some(Api::Responses) && new.api != old.api;
    let stream_query = endpoint.format.stream_query().filter(|_| old.stream && !new.stream);
    if !changes_api && stream_query.is_none() {
        return None;
    }
    let (mut moved, path) = (endpoint.clone(), endpoint.url.path());
    let dropped = if let Some((name, _)) = stream_query {
        moved.url.set_path(&path.replace(":streamGenerateContent", ":generateContent"));
        name
    } else {
        moved.format = &Responses;
        let base = path.strip_suffix(CHAT_PATH)?;
        // Azure's dated API has no Responses under a deployment.
        let dated = base.split_once("/deployments/");
        let base = dated.map_or(base.into(), |(root, _)| format!("{root}/v1"));
        moved.url.set_path(&moved.format.path(&base, &moved.model, new.stream));
        dated.map_or("", |(_, deployment)| {
            moved.model = deployment.into();
            "api-version"
        })
    };
    let is_kept = |pair: &&str| pair.split('=').next() != Some(dropped);
    let query =
        endpoint.url.query().map(|query| query.split('&').filter(is_kept).collect::<Vec<_>>().join("&"));
    moved.url.set_query(query.as_deref().filter(|query| !query.is_empty()));
    let transport =
        Transport { url: moved.url.clone(), format: moved.format, ..(*endpoint.transport).clone() };
    moved.transport = Arc::new(transport);
    Some(moved)
}
