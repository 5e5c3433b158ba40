//! Cuts prompts into tokens, less the instructions that all rows share.

/// Bytes read at each end of a long text, and tokens kept at each end of what is left.
const END_BYTES: usize = 32 * 1024;
const END_TOKENS: usize = 100;
/// A longer run of letters is cut, as in scripts that put no spaces between words.
const LONGEST_WORD: usize = 48;
/// A run of this many tokens is an instruction if every sampled row has it.
const RUN: usize = 4;
const SAMPLED_ROWS: usize = 64;
pub const BUCKETS: usize = 1 << 22;

pub fn mix(hash: u64, part: u64) -> u64 {
    let product = (hash ^ part).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ (product >> 29)
}

pub fn bucket(hash: u64) -> usize {
    (mix(hash, 1) >> 32) as usize % BUCKETS
}

/// The same on every platform and in every release of Rust, which the standard hasher is not.
fn hash(text: &[u8]) -> u64 {
    text.iter().fold(1, |hash, &byte| mix(hash, byte.into()))
}

/// At most `count` of the items, evenly spread.
pub fn spread<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(count).max(1))
}

pub struct Tokenizer {
    /// The lengths in bytes of what all rows begin and end with.
    prefix: usize,
    suffix: usize,
    /// By the bucket of a run of tokens: how many sampled rows, from the first on, all have it.
    streaks: Vec<u8>,
    sampled: u8,
}

impl Tokenizer {
    pub fn new(texts: &[&str]) -> Self {
        let first = texts.first().copied().unwrap_or_default();
        let (mut prefix, mut suffix) = (first, first);
        for text in texts {
            if !text.starts_with(prefix) {
                let same = prefix.bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
                prefix = &prefix[..prefix.floor_char_boundary(same)];
            }
            if !text.ends_with(suffix) {
                let same = suffix.bytes().rev().zip(text.bytes().rev()).take_while(|(a, b)| a == b).count();
                suffix = &suffix[suffix.ceil_char_boundary(suffix.len() - same)..];
            }
        }
        // A word that is only partly shared stays whole, so it is the same token in every window.
        let (prefix, suffix) = (prefix.trim_end_matches(in_word), suffix.trim_start_matches(in_word));
        let mut this =
            Self { prefix: prefix.len(), suffix: suffix.len(), streaks: vec![0; BUCKETS], sampled: 0 };
        for text in spread(texts, SAMPLED_ROWS) {
            for run in runs(&this.split(text)) {
                if this.streaks[run] == this.sampled {
                    this.streaks[run] += 1;
                }
            }
            this.sampled += 1;
        }
        this
    }

    /// Equal for equal texts.
    pub fn fingerprint(&self, text: &str) -> u64 {
        self.ends(text).iter().fold(text.len() as u64, |sum, end| mix(sum, hash(end.as_bytes())))
    }

    /// The tokens that are the row's own.
    pub fn tokens<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let all = self.split(text);
        let mut shared = vec![false; all.len()];
        for (at, run) in runs(&all).into_iter().enumerate() {
            if self.streaks[run] == self.sampled {
                shared[at..at + RUN].fill(true);
            }
        }
        let mut own: Vec<_> =
            all.into_iter().zip(shared).filter(|token| !token.1).map(|token| token.0).collect();
        if own.len() > 2 * END_TOKENS {
            own.drain(END_TOKENS..own.len() - END_TOKENS);
        }
        own
    }

    fn ends<'a>(&self, text: &'a str) -> [&'a str; 2] {
        let own = text.get(self.prefix..text.len() - self.suffix).unwrap_or_default();
        let (head, rest) = own.split_at(own.floor_char_boundary(END_BYTES));
        [head, &rest[rest.ceil_char_boundary(rest.len().saturating_sub(END_BYTES))..]]
    }

    fn split<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let mut tokens = Vec::new();
        for end in self.ends(text) {
            let mut start = 0;
            for (at, letter) in end.char_indices() {
                let joins = in_word(letter);
                if joins && at - start < LONGEST_WORD {
                    continue;
                }
                if start < at {
                    tokens.push(&end[start..at]);
                }
                start = if joins { at } else { at + letter.len_utf8() };
                if !joins && !letter.is_whitespace() {
                    tokens.push(&end[at..start]);
                }
            }
            if start < end.len() {
                tokens.push(&end[start..]);
            }
        }
        tokens
    }
}

/// From U+2000 on come punctuation, symbols, Chinese, Japanese, Korean and emoji: each is a token.
fn in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || ('\u{C0}'..'\u{2000}').contains(&letter)
}

fn runs(tokens: &[&str]) -> Vec<usize> {
    let hashes: Vec<_> = tokens.iter().map(|token| hash(token.as_bytes())).collect();
    hashes.windows(RUN).map(|run| bucket(run.iter().fold(0, |sum, &token| mix(sum, token)))).collect()
}
