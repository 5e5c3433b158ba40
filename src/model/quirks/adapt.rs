//! Rewrites a request for a model's quirks.

use std::rc::Rc;

use super::Quirk::{self, *};
use super::{Quirks, table};
use crate::model::format::Format;
use crate::model::formats::responses::Responses;
use crate::model::{Api, Reply, Request, Reuse, Settings, Turn, WireTool};
use crate::output::outline;

/// A request as it would be for a model with no quirks.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub request: &'a Request<'a>,
    pub settings: &'a Settings,
    /// It goes in Chat Completions, to a server that may speak Responses too.
    pub may_switch_api: bool,
}

pub struct Adapted<'a> {
    original: &'a Request<'a>,
    /// They hold the quirks, for those that only a format can act on.
    pub settings: Settings,
    turns: Vec<Turn>,
    /// In the order of the original ones.
    tools: Vec<WireTool>,
}

impl<'a> Original<'a> {
    /// Those of `quirks` that change this request.
    pub fn affected_by(self, quirks: Quirks) -> Quirks {
        let affecting = table::all().filter(|quirk| quirks.has(*quirk) && self.is_affected_by(*quirk));
        affecting.fold(Quirks::default(), |all, quirk| all | quirk)
    }

    pub fn is_affected_by(self, quirk: Quirk) -> bool {
        let Self { request, settings, may_switch_api } = self;
        let has_raw =
            |turns: &[Turn]| turns.iter().any(|turn| matches!(turn, Turn::Assistant { raw: Some(_), .. }));
        match quirk {
            NoTemperature => settings.temperature.is_some(),
            FixedTemperature => {
                settings.temperature.is_some_and(|temperature| temperature != 1.0)
                    && settings.reasoning.as_deref() != Some("none")
            }
            NoSystemMessage => !request.system.is_empty() || request.schema.is_some(),
            RolesAlternate => request.turns.windows(2).any(|pair| joined(&pair[0], &pair[1]).is_some()),
            NoStream | NoStreamOptions => settings.stream,
            CompletionTokens => settings.max_tokens.is_some(),
            NeedsResponses => may_switch_api,
            ToolsNeedResponses => may_switch_api && !request.tools.is_empty(),
            ToolNamesStartWithLetter => request.tools.iter().any(|tool| !starts_with_letter(&tool.name)),
            BoundReasoning => has_raw(&request.turns[..last_question(request.turns)]),
            NoReasoning | StaleReasoning => has_raw(request.turns),
            SchemaRefused => request.schema.is_some(),
            ToolSchemasRefused => !request.tools.is_empty(),
            NoTopP => settings.top_p.is_some(),
            NoSeed => settings.seed.is_some(),
            NoStop => settings.stop.is_some(),
            NoServiceTiers => settings.service_tier.as_ref().is_some_and(|tier| tier != "default"),
            IgnoresToolChoice => false,
            NoBreakpoints => request.may_mention_cache(),
        }
    }

    pub fn adapt(self, quirks: Quirks) -> Adapted<'a> {
        let Self { request, settings, .. } = self;
        let quirks = if quirks.has(ToolsNeedResponses) { quirks | NeedsResponses } else { quirks };
        let quirks =
            if quirks.has(NeedsResponses) { quirks | self.affected_by(Responses.lacks()) } else { quirks };
        let drops_temperature = quirks.has(NoTemperature) || quirks.has(FixedTemperature);
        let settings = Settings {
            temperature: settings.temperature.filter(|_| !drops_temperature),
            top_p: settings.top_p.filter(|_| !quirks.has(NoTopP)),
            seed: settings.seed.filter(|_| !quirks.has(NoSeed)),
            stop: settings.stop.clone().filter(|_| !quirks.has(NoStop)),
            service_tier: settings.service_tier.clone().filter(|_| !quirks.has(NoServiceTiers)),
            stream: settings.stream && !quirks.has(NoStream),
            api: if quirks.has(NeedsResponses) { Some(Api::Responses) } else { settings.api },
            quirks,
            ..settings.clone()
        };
        let tools = request.tools.iter().map(|&tool| tool.clone()).collect();
        let mut adapted = Adapted { original: request, settings, turns: request.turns.to_vec(), tools };
        if quirks.has(NoReasoning) || quirks.has(StaleReasoning) {
            adapted.turns.iter_mut().for_each(Turn::drop_reasoning);
        } else if quirks.has(BoundReasoning) {
            adapted.turns[..last_question(request.turns)].iter_mut().for_each(Turn::drop_reasoning);
        }
        if quirks.has(ToolNamesStartWithLetter) {
            adapted.rename_tools();
        }
        if quirks.has(ToolSchemasRefused) {
            for WireTool { description, parameters, .. } in &mut adapted.tools {
                let rule = format!("Its arguments must fit this JSON Schema:\n{}", parameters.json);
                *description = format!("{description}\n\n{rule}").trim_start().into();
                *parameters = Rc::new(outline(&parameters.json).into());
            }
        }
        if quirks.has(RolesAlternate) {
            adapted.turns.dedup_by(|next, turn| joined(turn, next).map(|both| *turn = both).is_some());
        }
        if quirks.has(NoSystemMessage) {
            let instructions = Turn::user(request.system_message(true));
            match adapted.turns.first().and_then(|first| joined(&instructions, first)) {
                Some(both) => adapted.turns[0] = both,
                None => adapted.turns.insert(0, instructions),
            }
        }
        adapted
    }
}

impl Adapted<'_> {
    pub fn with_request<T>(&self, read: impl FnOnce(&Request) -> T) -> T {
        let tools: Vec<_> = self.tools.iter().collect();
        // Turns that were joined have moved.
        let has_moved = self.settings.quirks.has(RolesAlternate) || self.settings.quirks.has(NoSystemMessage);
        let reuse = if has_moved { Reuse::default() } else { self.original.reuse };
        let request = Request { turns: &self.turns, tools: &tools, reuse, ..*self.original };
        if self.settings.quirks.has(NoSystemMessage) {
            // The schema has gone into the instructions: such a model seldom takes one any other way.
            read(&Request { system: "", schema: None, ..request })
        } else if self.settings.quirks.has(SchemaRefused) {
            read(&Request { system: &request.system_message(true), schema: None, ..request })
        } else {
            read(&request)
        }
    }

    /// Gives the calls their tools' original names.
    pub fn restore(&self, reply: &mut Reply) {
        for call in &mut reply.calls {
            if let Some(at) = self.tools.iter().position(|tool| tool.name == call.name) {
                call.name.clone_from(&self.original.tools[at].name);
            }
        }
    }

    fn rename_tools(&mut self) {
        for at in 0..self.tools.len() {
            let old = self.tools[at].name.clone();
            if starts_with_letter(&old) {
                continue;
            }
            let mut names =
                [format!("_{old:.63}")].into_iter().chain((2..).map(|n| format!("_{old:.58}_{n}")));
            let new = names.find(|name| self.tools.iter().all(|tool| tool.name != *name)).unwrap_or_default();
            for turn in &mut self.turns {
                let names: Vec<&mut String> = match turn {
                    Turn::User { .. } => continue,
                    Turn::Assistant { calls, .. } => calls.iter_mut().map(|call| &mut call.name).collect(),
                    Turn::Tool { results } => results.iter_mut().map(|result| &mut result.name).collect(),
                };
                names.into_iter().filter(|name| **name == old).for_each(|name| name.clone_from(&new));
            }
            self.tools[at].name = new;
        }
    }
}

fn starts_with_letter(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

/// The exchanges before this turn are finished.
fn last_question(turns: &[Turn]) -> usize {
    turns.iter().rposition(|turn| matches!(turn, Turn::User { .. })).unwrap_or(0)
}

/// Two turns of one side as one.
fn joined(first: &Turn, second: &Turn) -> Option<Turn> {
    match (first, second) {
        (Turn::User { text, attachments }, Turn::User { text: more, attachments: others }) => {
            Some(Turn::User {
                text: format!("{text}\n\n{more}").into(),
                attachments: [&attachments[..], others].concat(),
            })
        }
        (Turn::Assistant { text, .. }, Turn::Assistant { text: more, calls, .. }) if calls.is_empty() => {
            Some(Turn::assistant(format!("{text}\n\n{more}")))
        }
        _ => None,
    }
}
