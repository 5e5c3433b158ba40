//! BM25 over an inverted index in memory.
//!
//! FTS5 would rank row by row, which is too slow for a word that most passages hold, and would weigh one
//! user's words by the entries of all users.

use std::collections::{BTreeSet, HashMap};

use super::words;

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// A long query's words count from the rarest on, until this many postings have been read.
const POSTINGS_BUDGET: usize = 1_000_000;
/// So many words count whatever they cost.
const FEWEST_TERMS: usize = 12;
/// Scales a match on nothing but words such as "the".
const FILLER_WEIGHT: f32 = 0.1;

#[derive(Clone, Copy)]
pub struct Passage {
    pub key: i64,
    pub document: i64,
    length: u16,
    pub removed: bool,
}

/// One term in one passage. The length is repeated here so that scoring reads nothing else.
struct Posting {
    slot: u32,
    count: u16,
    length: u16,
}

#[derive(Default)]
pub struct Index {
    /// In the order of their keys. A position in this list is a slot.
    passages: Vec<Passage>,
    removed: usize,
    total_length: u64,
    postings: Vec<Vec<Posting>>,
    term_of_stem: HashMap<String, usize>,
    /// Saves stemming a word twice.
    term_of_word: HashMap<String, usize>,
}

impl Index {
    pub fn passages(&self) -> &[Passage] {
        &self.passages
    }

    /// `key` must be above all earlier ones.
    pub fn add(&mut self, key: i64, document: i64, text: &str) {
        let mut terms = Vec::new();
        words::each(text, |word| terms.push(self.term(word)));
        let (slot, length) = (self.passages.len() as u32, terms.len() as u16);
        for term in terms {
            match self.postings[term].last_mut() {
                Some(posting) if posting.slot == slot => posting.count += 1,
                _ => self.postings[term].push(Posting { slot, count: 1, length }),
            }
        }
        self.passages.push(Passage { key, document, length, removed: false });
        self.total_length += u64::from(length);
    }

    /// Forgets the passages that are not among `keys`, which are in order.
    pub fn retain(&mut self, keys: &[i64]) {
        for passage in &mut self.passages {
            if !passage.removed && keys.binary_search(&passage.key).is_err() {
                passage.removed = true;
                self.removed += 1;
                self.total_length -= u64::from(passage.length);
            }
        }
    }

    /// A score for each slot: 0 for no match, and about 1 for a passage that holds each word once.
    /// With `or_fillers`, words such as "the" count when no others match.
    pub fn scores(&self, query: &str, or_fillers: bool) -> Vec<f32> {
        let mut distinct = BTreeSet::new();
        words::each(query, |word| _ = distinct.insert(word.to_owned()));
        let (fillers, subject): (Vec<_>, Vec<_>) =
            distinct.into_iter().partition(|word| words::is_filler(word));
        let scores = self.bm25(&subject, 1.0);
        if or_fillers && scores.iter().all(|&score| score == 0.0) {
            return self.bm25(&fillers, FILLER_WEIGHT);
        }
        scores
    }

    fn bm25(&self, query: &[String], scale: f32) -> Vec<f32> {
        let stems: BTreeSet<String> = query.iter().map(|word| words::stem(word)).collect();
        let postings_of = |stem| self.term_of_stem.get(stem).map_or(&[][..], |&term| &self.postings[term]);
        let mut lists: Vec<&[Posting]> = stems.iter().map(postings_of).collect();
        lists.sort_by_key(|list| list.len());
        let (mut read, mut known) = (0, 0);
        lists.retain(|list| {
            read += list.len();
            known += usize::from(!list.is_empty());
            read <= POSTINGS_BUDGET || known <= FEWEST_TERMS
        });

        let rarities: Vec<f32> = lists.iter().map(|list| self.rarity(list)).collect();
        let scale = scale * (K1 + 1.0) / rarities.iter().sum::<f32>();
        let per_word = K1 * B * self.live() / self.total_length.max(1) as f32;
        let mut scores = vec![0.0; self.passages.len()];
        for (list, rarity) in lists.into_iter().zip(rarities) {
            for posting in list {
                let count = f32::from(posting.count);
                let saturation = count + K1 * (1.0 - B) + per_word * f32::from(posting.length);
                scores[posting.slot as usize] += scale * rarity * count / saturation;
            }
        }
        if self.removed > 0 {
            let removed = scores.iter_mut().zip(&self.passages).filter(|(_, passage)| passage.removed);
            removed.for_each(|(score, _)| *score = 0.0);
        }
        scores
    }

    /// Lucene's inverse document frequency, which is never negative. An unknown word counts as a unique one.
    fn rarity(&self, list: &[Posting]) -> f32 {
        let holders = match self.removed {
            0 => list.len(),
            _ => list.iter().filter(|posting| !self.passages[posting.slot as usize].removed).count(),
        };
        let holders = holders.max(1) as f32;
        ((self.live().max(1.0) - holders + 0.5) / (holders + 0.5)).ln_1p()
    }

    fn live(&self) -> f32 {
        (self.passages.len() - self.removed) as f32
    }

    fn term(&mut self, word: &str) -> usize {
        if let Some(&term) = self.term_of_word.get(word) {
            return term;
        }
        let term = *self.term_of_stem.entry(words::stem(word)).or_insert_with(|| {
            self.postings.push(Vec::new());
            self.postings.len() - 1
        });
        self.term_of_word.insert(word.to_owned(), term);
        term
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn index_of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Index {
        let mut index = Index::default();
        (0..).zip(texts).for_each(|(key, text)| index.add(key, key, text));
        index
    }

    #[test]
    fn a_rare_word_outweighs_a_common_one() {
        let scores = index_of(["red fox", "red hen", "red cow", "blue fish"]).scores("red fish", true);
        assert!(scores[3] > scores[0] && scores[0] > 0.0, "{scores:?}");
    }

    #[test]
    fn fillers_count_only_when_nothing_else_matches() {
        let index = index_of(["what is the time", "refund policy"]);
        let matches =
            |query, or_fillers| index.scores(query, or_fillers).iter().map(|&s| s > 0.0).collect::<Vec<_>>();
        assert_eq!(matches("what is the policy", true), [false, true]);
        assert_eq!(matches("what is the price", true), [true, false]);
        assert_eq!(matches("what is the price", false), [false, false]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_removed_passage_leaves_no_trace_in_the_scores(
            texts in prop::collection::vec(("([e-h] ){0,8}", any::<bool>()), 0..20),
            query in "([e-k] ){0,4}",
        ) {
            let mut index = index_of(texts.iter().map(|(text, _)| text.as_str()));
            let kept: Vec<i64> = (0..).zip(&texts).filter(|(_, (_, kept))| *kept).map(|(key, _)| key).collect();
            index.retain(&kept);
            let fresh = index_of(kept.iter().map(|&key| texts[key as usize].0.as_str()));
            let mut fresh = fresh.scores(&query, true).into_iter();
            for (score, (_, kept)) in index.scores(&query, true).into_iter().zip(&texts) {
                let expected = if *kept { fresh.next().unwrap_or(f32::NAN) } else { 0.0 };
                prop_assert!((score - expected).abs() < 1e-5, "{score} is not {expected}");
            }
        }
    }
}
