//! Long prompts as pieces of an earlier one, so that what a loop's rows share is kept and stored once.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use memchr::memmem;

use crate::core::key::Key;
use crate::host::{PackedPrompt, Piece};
use crate::store::journal::Journal;

/// A prompt that shares fewer bytes than this stays whole.
const LEAST_SHARED: usize = 768;
/// So many bytes of the earlier prompt are searched for, to find where the two agree again.
const ANCHOR: usize = 32;
const MOST_BASES: usize = 8;
/// After so many prompts in a row that shared nothing, each is compared with only the bases in use and the latest.
const MOST_MISSES: u32 = 32;

/// An earlier prompt, which later ones may refer to.
struct Base {
    text: Rc<str>,
    /// Its place in the host's table, which it leaves to another when it is dropped from the list.
    slot: usize,
    is_used: Cell<bool>,
    stored_as: OnceCell<Key>,
}

#[derive(Clone)]
pub struct SharedPrompt {
    base: Rc<Base>,
    pieces: Vec<Piece>,
}

/// One run's earlier prompts.
#[derive(Default)]
pub struct SharedPrompts {
    /// Those in use come first, the latest of them at the front. Then come the others, the oldest last.
    bases: RefCell<Vec<Rc<Base>>>,
    misses: Cell<u32>,
    /// By slot.
    known_to_host: RefCell<[Option<Rc<Base>>; MOST_BASES]>,
}

impl SharedPrompts {
    pub fn share(&self, prompt: &Rc<str>) -> Option<SharedPrompt> {
        if prompt.len() < LEAST_SHARED {
            return None;
        }
        let mut bases = self.bases.borrow_mut();
        let (mut best, mut best_size) = (None, 0);
        let tried = if self.misses.get() < MOST_MISSES {
            MOST_BASES
        } else {
            bases.partition_point(|base| base.is_used.get()) + 1
        };
        for (at, base) in bases.iter().enumerate().take(tried) {
            let matches = common_parts(&base.text, prompt);
            let size: usize = matches.iter().map(|(range, _)| range.len()).sum();
            // Each base that comes into use costs a copy, so it must be clearly better.
            if size >= best_size + LEAST_SHARED {
                (best, best_size) = (Some((at, matches)), size);
            }
            if prompt.len() - best_size < LEAST_SHARED {
                break;
            }
        }
        self.misses.set(if best.is_some() { 0 } else { self.misses.get().saturating_add(1) });
        let shared = best.map(|(at, matches)| {
            bases[..=at].rotate_right(1);
            bases[0].is_used.set(true);
            SharedPrompt { pieces: pieces(&bases[0].text, prompt, &matches), base: bases[0].clone() }
        });
        if prompt.len() - best_size >= LEAST_SHARED {
            let slot = if bases.len() < MOST_BASES { bases.len() } else { bases.remove(MOST_BASES - 1).slot };
            let base = Base { text: prompt.clone(), slot, is_used: false.into(), stored_as: OnceCell::new() };
            let at = bases.partition_point(|base| base.is_used.get());
            bases.insert(at, Rc::new(base));
        }
        shared
    }

    /// The host must be given these in the order in which they are made.
    pub fn for_host(&self, SharedPrompt { base, pieces }: &SharedPrompt) -> PackedPrompt {
        let known = self.known_to_host.borrow_mut()[base.slot].replace(base.clone());
        let is_known = known.is_some_and(|known| Rc::ptr_eq(&known, base));
        PackedPrompt {
            id: base.slot.to_string(),
            text: (!is_known).then(|| base.text.clone()),
            pieces: pieces.clone(),
        }
    }
}

impl SharedPrompt {
    /// Its id is the key of the record that holds the earlier prompt.
    pub fn for_store(&self, journal: &Journal) -> PackedPrompt {
        let Base { text, stored_as, .. } = &*self.base;
        let key = stored_as.get_or_init(|| {
            let key = journal.root.with(["prompt", text]);
            if !matches!(journal.find(key), Ok(Some(_))) {
                journal.put(key, text.to_string(), None);
            }
            key
        });
        PackedPrompt { id: key.to_string(), text: None, pieces: self.pieces.clone() }
    }
}

/// Ranges of `base`, in order, each with the place in `text` at which it comes again.
fn common_parts(base: &str, text: &str) -> Vec<(Range<usize>, usize)> {
    let (old, new) = (base.as_bytes(), text.as_bytes());
    let mut parts = Vec::new();
    // Where the last part ended in each, and how far past that the next anchor is taken.
    let (mut old_end, mut new_end, mut skip) = (0, 0, 0);
    while let Some(anchor) = old.get(old_end + skip..).and_then(|rest| rest.get(..ANCHOR)) {
        let from = old_end + skip;
        let Some(found) = memmem::find(&new[new_end..], anchor).map(|at| new_end + at) else {
            // The end of the prompt is tried last, since the growing steps would pass over a short one.
            let last = old.len() - ANCHOR - old_end;
            skip = if skip < last { (skip + (skip / 4).max(ANCHOR)).min(last) } else { last + 1 };
            continue;
        };
        let before = old[old_end..from].iter().rev().zip(new[new_end..found].iter().rev());
        let start = from - before.take_while(|(one, other)| one == other).count();
        let end = from + common_length(&old[from..], &new[found..]);
        let start = (start..end).find(|&at| base.is_char_boundary(at)).unwrap_or(end);
        let whole_end = (start..=end).rfind(|&at| base.is_char_boundary(at)).unwrap_or(start);
        parts.push((start..whole_end, found + start - from));
        (old_end, new_end, skip) = (end, found + end - from, 0);
    }
    parts
}

fn common_length(one: &[u8], other: &[u8]) -> usize {
    // Comparing slices is many times faster than comparing their bytes.
    const BLOCK: usize = 256;
    let blocks = one.chunks_exact(BLOCK).zip(other.chunks_exact(BLOCK));
    let equal = blocks.take_while(|(one, other)| one == other).count() * BLOCK;
    equal + one[equal..].iter().zip(&other[equal..]).take_while(|(one, other)| one == other).count()
}

fn pieces(base: &str, text: &str, parts: &[(Range<usize>, usize)]) -> Vec<Piece> {
    let (mut bytes, mut code_units) = (0, 0);
    let mut in_utf16 = |at: usize| {
        let passed = &base[std::mem::replace(&mut bytes, at)..at];
        code_units += if passed.is_ascii() { passed.len() } else { passed.encode_utf16().count() };
        code_units
    };
    let (mut pieces, mut done) = (Vec::new(), 0);
    for (range, at) in parts {
        pieces.extend((done < *at).then(|| Piece::Own(text[done..*at].into())));
        pieces.push(Piece::Shared(in_utf16(range.start), in_utf16(range.end)));
        done = at + range.len();
    }
    pieces.extend((done < text.len()).then(|| Piece::Own(text[done..].into())));
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn joined(base: &str, pieces: &[Piece]) -> String {
        let code_units: Vec<u16> = base.encode_utf16().collect();
        let text_of = |piece: &Piece| match piece {
            Piece::Own(text) => text.clone(),
            Piece::Shared(from, to) => String::from_utf16(&code_units[*from..*to]).unwrap(),
        };
        pieces.iter().map(text_of).collect()
    }

    fn own_bytes(shared: &SharedPrompt) -> usize {
        shared.pieces.iter().map(|piece| if let Piece::Own(text) = piece { text.len() } else { 0 }).sum()
    }

    fn prose(seed: u64, length: usize) -> String {
        let mut random = fastrand::Rng::with_seed(seed);
        std::iter::repeat_with(|| random.alphanumeric()).take(length).collect()
    }

    #[test]
    fn text_is_shared_before_between_and_after_a_rows_own() {
        let prompts = SharedPrompts::default();
        let [first, middle, last] = [1, 2, 3].map(|seed| prose(seed, 3000));
        let of_row = |row: u64| format!("{row}{first}{}{middle}{row}{last}", prose(row + 9, 5000));
        assert!(prompts.share(&of_row(0).into()).is_none());
        for row in 1..40 {
            let shared = prompts.share(&of_row(row).into()).unwrap();
            assert_eq!(*shared.base.text, of_row(0));
            assert!(own_bytes(&shared) <= 5004, "{row}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_pieces_make_the_prompt(
            parts in prop::collection::vec(("[aéè😀😁]{0,60}", "[aéè😀😁]{0,3}", "[aéè😀😁]{0,3}"), 0..6),
        ) {
            let base: String = parts.iter().flat_map(|(both, own, _)| [&**both, own]).collect();
            let text: String = parts.iter().flat_map(|(both, _, own)| [&**both, own]).collect();
            prop_assert_eq!(joined(&base, &pieces(&base, &text, &common_parts(&base, &text))), text);
        }
    }
}
