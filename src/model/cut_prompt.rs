//! Tells from a server's count of tokens that it cut the prompt. Ollama does so with no error, to the
//! context's size or to half of it and two: ollama/ollama#8099, ollama/ollama#17427.

use super::{Request, Turn};
use crate::core::error::{Code, Error};
use crate::io::attachment::Attachment;

/// Half of the smallest context in use. A lower count is of a short prompt, or a stand-in.
const FEWEST_KEPT: u64 = 1024;
/// Prose has about four.
const MOST_BYTES_PER_TOKEN: u64 = 6;

/// `is_local` is false if the server is not known to be. Its count must then be just what a cut leaves,
/// since a gateway may leave cached tokens out of it.
pub fn check(request: &Request, counted: u64, is_local: bool) -> Option<Error> {
    let is_context_size = || (0..=2).any(|over| (counted - over).is_power_of_two());
    if counted < FEWEST_KEPT || !(is_local || is_context_size()) {
        return None;
    }
    let bytes = texts(request).map(str::len).sum::<usize>() as u64;
    if bytes / MOST_BYTES_PER_TOKEN <= counted {
        return None;
    }
    let fewest: u64 = texts(request).map(fewest_tokens).sum();
    (counted < fewest - fewest / 8).then(|| {
        let message = format!(
            "The server read only {counted} tokens of a prompt that has at least {fewest}, so it cut the prompt to \
             fit its context. Raise the context (OLLAMA_CONTEXT_LENGTH or num_ctx for Ollama, the model's context \
             length in LM Studio, --ctx-size for llama.cpp), or send less."
        );
        Error::new(Code::ContextTooLong, message)
    })
}

/// A chat template may drop the reasoning in the model's own turns, so only what follows it counts.
fn texts<'a>(request: &Request<'a>) -> impl Iterator<Item = &'a str> {
    let of_turn = |turn: &'a Turn| {
        let (text, results) = match turn {
            Turn::User { text, .. } => (&**text, &[][..]),
            Turn::Assistant { text, .. } => (text.rsplit("</think>").next().unwrap_or_default(), &[][..]),
            Turn::Tool { results } => ("", &results[..]),
        };
        [text].into_iter().chain(results.iter().map(|result| &*result.text))
    };
    let files = request.attachments().filter(|one| one.is_text()).map(Attachment::content);
    [request.system].into_iter().chain(request.turns.iter().flat_map(of_turn)).chain(files)
}

/// Tokens do not span words. Within one they are taken to be longer than they ever are on average.
fn fewest_tokens(text: &str) -> u64 {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.map(|word| word.len().div_ceil(16) as u64).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_cut(prompt: &str, counted: u64, is_local: bool) -> bool {
        let request = Request {
            system: "",
            turns: &[Turn::user(prompt)],
            schema: None,
            tools: &[],
            reuse: Default::default(),
            spares_search: false,
            tool_use: Default::default(),
        };
        check(&request, counted, is_local).is_some()
    }

    #[test]
    fn a_count_far_below_the_words_is_a_cut() {
        for text in ["the quick brown fox ", "你好世界", "x", "1234,abc,5.6\n"] {
            let prompt = text.repeat(127_000 / text.len());
            assert!(is_cut(&prompt, 2050, false) && is_cut(&prompt, 3000, true), "{text}");
            assert!(!is_cut(&prompt, 3000, false) && !is_cut(&prompt, 25_000, true), "{text}");
        }
    }

    #[test]
    fn padding_and_rules_are_not_taken_for_words() {
        assert!(!is_cut(&format!("cell{}|{}\n", " ".repeat(80), "-".repeat(80)).repeat(1000), 4096, true));
    }
}
