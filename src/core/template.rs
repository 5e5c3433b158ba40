//! Text with `{{slots}}`, filled in one pass so that a value is never read as a template.

use std::ops::Range;

/// Anything longer between braces is prose or code.
const LONGEST_NAME: usize = 256;

#[derive(Debug, Default)]
pub struct Template {
    text: String,
    slots: Vec<Span>,
}

#[derive(Debug)]
struct Span {
    whole: Range<usize>,
    name: Range<usize>,
    doubled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot<'a> {
    pub name: &'a str,
    /// Written `{{name}}` rather than `{name}`.
    pub doubled: bool,
}

impl Template {
    pub fn parse(text: String) -> Self {
        let mut slots: Vec<Span> = Vec::new();
        for open in memchr::memchr_iter(b'{', text.as_bytes()) {
            if slots.last().is_none_or(|last| last.whole.end <= open) {
                slots.extend(span_at(&text, open));
            }
        }
        Self { text, slots }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot<'_>> {
        self.slots.iter().map(|span| self.slot(span))
    }

    /// Appends the text to `out`. A slot for which `value` has nothing stays as written.
    pub fn fill_into<V: AsRef<str>>(&self, out: &mut String, mut value: impl FnMut(Slot) -> Option<V>) {
        let mut copied = 0;
        for span in &self.slots {
            if let Some(value) = value(self.slot(span)) {
                out.push_str(&self.text[copied..span.whole.start]);
                out.push_str(value.as_ref());
                copied = span.whole.end;
            }
        }
        out.push_str(&self.text[copied..]);
    }

    pub fn fill<V: AsRef<str>>(&self, value: impl FnMut(Slot) -> Option<V>) -> String {
        let mut out = String::with_capacity(self.text.len());
        self.fill_into(&mut out, value);
        out
    }

    /// How long the filled text is from the first slot that `is_start`. 0 if none is.
    pub fn length_from<V: AsRef<str>>(
        &self,
        is_start: impl Fn(Slot) -> bool,
        value: impl Fn(Slot) -> Option<V>,
    ) -> usize {
        let Some(first) = self.slots.iter().position(|span| is_start(self.slot(span))) else { return 0 };
        self.slots[first..].iter().fold(self.text.len() - self.slots[first].whole.start, |length, span| {
            value(self.slot(span)).map_or(length, |value| length + value.as_ref().len() - span.whole.len())
        })
    }

    fn slot(&self, span: &Span) -> Slot<'_> {
        Slot { name: &self.text[span.name.clone()], doubled: span.doubled }
    }
}

fn span_at(text: &str, open: usize) -> Option<Span> {
    let doubled = text[open..].starts_with("{{");
    let close = if doubled { "}}" } else { "}" };
    let start = open + close.len();
    let length =
        text.as_bytes()[start..].iter().take(LONGEST_NAME).position(|byte| b"{}\n".contains(byte))?;
    let inner = &text[start..start + length];
    let name = if doubled { inner.trim() } else { inner };
    if name.is_empty() || !text[start + length..].starts_with(close) {
        return None;
    }
    let name_start = if doubled { start + length - inner.trim_start().len() } else { start };
    Some(Span {
        whole: open..start + length + close.len(),
        name: name_start..name_start + name.len(),
        doubled,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn fill(text: &str, value: &str) -> String {
        Template::parse(text.into()).fill(|slot| (slot.doubled && slot.name == "a").then_some(value))
    }

    #[test]
    fn fills_known_slots_and_leaves_the_rest() {
        assert_eq!(fill("{{a}} {{ a }} {{b}} {a} {{}} {{a}", "1"), "1 1 {{b}} {a} {{}} {{a}");
        assert_eq!(fill(r#"{"x":{{a}}} {{{a}}}"#, "1"), r#"{"x":1} {1}"#);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn text_without_values_is_unchanged(text in "[{}a é\n]{0,40}") {
            prop_assert_eq!(Template::parse(text.clone()).fill(|_| None::<&str>), text);
        }

        #[test]
        fn values_go_in_whole_and_are_not_scanned(
            parts in prop::collection::vec("[b é$\\\\]{0,5}", 1..6),
            value in "[{}a$&]{0,12}",
        ) {
            prop_assert_eq!(fill(&parts.join("{{a}}"), &value), parts.join(&value));
        }
    }
}
