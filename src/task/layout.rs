//! Puts what a loop's rows share at the start of their prompts, where a provider can cache it.
//!
//! Keys are made from the prompt in its plain order, so a layout changes no stored identity.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::prepare::Prepared;
use super::{Earlier, WorkItem};
use crate::agent::Member;
use crate::core::key::Key;
use crate::model::{Request, Reuse, SharedStart, Turn};

const GAP: &str = "\n\n";
/// So many bytes before a breakpoint are searched for in a prompt that guardrails have changed.
const ANCHOR: usize = 32;
const LONGEST_WORD: usize = 32;

/// A labelled part of a plain prompt.
pub struct Section {
    pub range: Range<usize>,
    /// How many bytes at its start are the same for every row.
    pub shared: usize,
    /// What it needs if it no longer follows what it did.
    pub label: &'static str,
}

/// Where the shared part of a prompt ends.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Layout {
    pub shared: usize,
    /// The attachments are shared too.
    pub files: bool,
    /// There are other rows to read it.
    pub is_repeated: bool,
    /// Where each section now is, in their plain order. Empty if none has moved.
    pub plain: Vec<(usize, usize)>,
}

/// The shared sections, then the one with the longest shared start, then the row's own.
fn arrange(plain: &str, sections: &[Section]) -> (String, Layout) {
    let is_whole = |at: &usize| sections[*at].shared == sections[*at].range.len();
    let (mut order, mut own): (Vec<_>, Vec<_>) = (0..sections.len()).partition(is_whole);
    let whole = order.len();
    let divided = (0..own.len()).rev().max_by_key(|&at| sections[own[at]].shared);
    order.extend(divided.map(|at| own.remove(at)).into_iter().chain(own));

    let mut text = String::with_capacity(plain.len() + 32);
    let (mut places, mut shared) = (vec![(0, 0); sections.len()], None);
    for (position, &at) in order.iter().enumerate() {
        let Section { range, label, .. } = &sections[at];
        text += if position > 0 { GAP } else { "" };
        let has_moved = position.checked_sub(1).map(|before| order[before]) != at.checked_sub(1);
        text += if has_moved { label } else { "" };
        if position == whole {
            // Some servers put a line break between two parts, which must not fall within a word.
            let start = &plain[range.start..][..sections[at].shared];
            let word = start.bytes().rev().take_while(u8::is_ascii_graphic).count();
            shared = Some(text.len() + start.len() - if word < LONGEST_WORD { word } else { 0 });
        }
        places[at] = (text.len(), text.len() + range.len());
        text += &plain[range.clone()];
    }
    let plain = if order.is_sorted() { Vec::new() } else { places };
    let layout = Layout { shared: shared.unwrap_or(text.len()), plain, ..Layout::default() };
    (text, layout)
}

impl Prepared {
    /// The prompt in its plain order, if that is another.
    pub(super) fn plain_prompt(&self) -> Option<String> {
        let places = &self.layout.as_ref().filter(|layout| !layout.plain.is_empty())?.plain;
        let sections = places.iter().map(|&(from, to)| self.prompt.get(from..to));
        Some(sections.collect::<Option<Vec<_>>>()?.join(GAP))
    }

    /// The same with another prompt, such as a person's edit.
    pub(super) fn with_prompt(&self, prompt: String) -> Self {
        let mut new = Self { prompt, ..self.clone() };
        if let Some(layout) = new.layout.as_mut().filter(|_| new.prompt != self.prompt) {
            let is_kept = self.prompt.get(..layout.shared).is_some_and(|start| new.prompt.starts_with(start));
            (layout.shared, layout.plain) = (if is_kept { layout.shared } else { 0 }, Vec::new());
        }
        new
    }
}

impl WorkItem<'_> {
    /// Whether other rows send what this one shares.
    pub(super) fn is_repeated(&self) -> bool {
        self.item.as_ref().is_some_and(|item| item.has_others)
            || self.run.inner.as_ref().is_some_and(|run| run.layout.is_repeated)
    }

    /// Whether it is a step of a row's team, or within one.
    pub(super) fn is_in_row(&self) -> bool {
        self.run.inner.as_ref().is_some_and(|run| !run.items.is_empty())
    }

    pub(super) fn is_rows_own(&self, earlier: &Earlier) -> bool {
        earlier.is_partner || self.is_in_row() && earlier.task_run.is_step()
    }

    pub(super) fn previous_is_rows_own(&self) -> bool {
        let mut all = self.context.earlier.iter();
        all.any(|earlier| Some(earlier.task_run) == self.context.previous && self.is_rows_own(earlier))
    }

    /// How many bytes at the end of the run's request are the row's own.
    pub(super) fn own_bytes_of_request(&self) -> usize {
        let row = self.run.inner.as_ref().filter(|_| self.is_in_row());
        row.map_or(0, |run| self.run.input.request.len().saturating_sub(run.layout.shared))
    }

    /// Whether its prompt may get a layout, if it turns out to share enough.
    pub(super) fn may_lay_out(&self, member: &Member) -> bool {
        // A nested run's answers are stored by the prompt as its guardrails leave it.
        let is_key = !self.task.guardrails.input.is_empty() && self.run.ctx.storing_run().is_some();
        self.items().next().is_some()
            && self.batch().is_none()
            && !is_key
            && !(member.agent.quotes_previous_result() && self.previous_is_rows_own())
    }

    /// Leaves a prompt as it is unless the rows share enough for their model's provider to cache.
    pub(super) fn lay_out(
        &self,
        member: &Member,
        prepared: &mut Prepared,
        sections: &[Section],
        files: bool,
    ) {
        let Some(least) = member.model.least_cached() else { return };
        let (text, layout) = arrange(&prepared.prompt, sections);
        let request = Request {
            system: &member.agent.system_message(self.context.previous_text()),
            turns: &[Turn::User {
                text: text[..layout.shared].into(),
                attachments: if files { prepared.attachments.clone() } else { Vec::new() },
            }],
            schema: self.task.expects().schema.and_then(|schema| schema.wire.as_ref()),
            tools: &member.tools_with(&self.task.tools).map(|tool| &tool.wire).collect::<Vec<_>>(),
            reuse: Reuse::default(),
            spares_search: false,
            tool_use: Default::default(),
        };
        if request.size(1) >= least {
            let layout = Layout { files, is_repeated: self.is_repeated(), ..layout };
            (prepared.prompt, prepared.layout) = (text, Some(layout.into()));
        }
    }

    /// What other rows will read of `sent`, which is the prompt as the guardrails left it.
    pub(super) fn shared_start(&self, prepared: &Prepared, sent: &str) -> Option<SharedStart> {
        let layout = prepared.layout.as_ref().filter(|layout| layout.is_repeated)?;
        let (start, own) = prepared.prompt.split_at_checked(layout.shared)?;
        if sent.starts_with(start) {
            return Some(SharedStart { bytes: start.len(), files: layout.files });
        }
        // They may change it in another way for each row, so it counts once two rows have agreed.
        let anchor = &start[start.floor_char_boundary(start.len().saturating_sub(ANCHOR))..];
        let end = sent.strip_suffix(own).map(str::len).or_else(|| Some(sent.rfind(anchor)? + anchor.len()));
        let is_agreed = |end: &usize| {
            let digest = Some(Key::ROOT.with([&sent[..*end]]));
            self.task.screened_start.replace(digest) == digest
        };
        Some(SharedStart { bytes: end.filter(is_agreed).unwrap_or(0), files: layout.files })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    /// Each section is its shared start, in lower case, and the row's own end, in capitals.
    fn arranged(parts: &[(String, String)]) -> (String, Prepared) {
        let (mut plain, mut sections) = (String::new(), Vec::new());
        for (shared, own) in parts {
            plain += if plain.is_empty() { "" } else { GAP };
            let start = plain.len();
            plain.extend([&**shared, own]);
            sections.push(Section { range: start..plain.len(), shared: shared.len(), label: "label:\n" });
        }
        let (prompt, layout) = arrange(&plain, &sections);
        (plain, Prepared { prompt, layout: Some(layout.into()), ..Prepared::default() })
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn nothing_is_lost_and_nothing_of_a_row_is_shared(
            parts in prop::collection::vec(("[aé ]{1,6}", "[AÉ]{0,2}"), 1..6),
        ) {
            let (plain, prepared) = arranged(&parts);
            prop_assert_eq!(prepared.plain_prompt().unwrap_or(prepared.prompt.clone()), plain);
            let shared = &prepared.prompt[..prepared.layout.unwrap().shared];
            prop_assert!(!shared.contains(['A', 'É']));
            prop_assert!(parts.iter().all(|(start, own)| !own.is_empty() || shared.contains(start)));
        }
    }
}
