//! Ranks a collection's passages, and keeps its index level with the database, whoever writes to that.

use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;

use super::index::Index;
use super::sketch::Sketch;
use super::vectors::{self, Vector};
use crate::core::error::Result;

/// Matching every word closes up to this share of the gap between a passage's similarity and 1.
const WORDS_SHARE: f32 = 0.4;

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", rename = "StoreQuery"))]
pub struct Query {
    pub text: String,
    limit: usize,
    /// The lowest score that is still a match.
    threshold: f32,
    /// Give whole documents, each scored by its best passage.
    pub whole: bool,
}

pub struct Searcher {
    collection: String,
    index: Index,
    /// By slot, for the passages that have an embedding. A store has one model for those.
    sketches: Vec<Option<Sketch<i8>>>,
    /// The collection's count of removals when the index was begun, and when it last dropped passages.
    removals_at_start: i64,
    removals_applied: i64,
}

impl Searcher {
    pub fn new(collection: String) -> Self {
        Self {
            collection,
            index: Index::default(),
            sketches: Vec::new(),
            removals_at_start: 0,
            removals_applied: 0,
        }
    }

    /// Indexes the passages that are new. `snapshot` must be in a transaction.
    pub fn catch_up(&mut self, snapshot: &Connection) -> Result<()> {
        let removals = self.removals(snapshot)?;
        // Removed passages keep their room in the index, so it starts afresh once they are half of it.
        if removals - self.removals_at_start > self.index.passages().len() as i64 / 2 {
            (self.index, self.sketches) = Default::default();
            (self.removals_at_start, self.removals_applied) = (removals, removals);
        }
        let mut select = snapshot.prepare_cached(
            "SELECT passages.key, document, coalesce(text, content)
             FROM passages JOIN documents ON documents.key = document
             WHERE passages.collection = ? AND passages.key > ? ORDER BY passages.key",
        )?;
        let last = self.index.passages().last().map_or(0, |passage| passage.key);
        let mut rows = select.query((&self.collection, last))?;
        while let Some(row) = rows.next()? {
            self.index.add(row.get(0)?, row.get(1)?, &row.get::<_, String>(2)?);
        }
        Ok(())
    }

    /// The keys of the best passages with their scores, from 0 to 1. Of two that tie, the newer is first.
    pub fn rank(
        &mut self,
        snapshot: &Connection,
        query: &Query,
        meaning: Option<(&str, &Vector)>,
    ) -> Result<Vec<(i64, f32)>> {
        self.catch_up(snapshot)?;
        self.drop_removed(snapshot)?;
        let mut scores = self.index.scores(&query.text, meaning.is_none());
        scores.iter_mut().for_each(|score| *score = below_one(*score));
        if let Some(meaning) = meaning {
            self.add_meaning(snapshot, &mut scores, query, meaning)?;
        }
        Ok(self.best(&scores, query))
    }

    /// Makes the scores of words those of words and meaning, or 0 where they cannot be among the best.
    fn add_meaning(
        &mut self,
        snapshot: &Connection,
        scores: &mut [f32],
        query: &Query,
        (model, wanted): (&str, &Vector),
    ) -> Result<()> {
        let score_of = |words: f32, cosine: f32| {
            let similarity = cosine.clamp(0.0, 1.0);
            similarity + (1.0 - similarity) * words * WORDS_SHARE
        };
        let (passages, rough) = (self.index.passages(), wanted.query_sketch());
        self.sketches.resize_with(passages.len(), || None);
        let (mut least, mut most) = (Vec::new(), Vec::new());
        for ((passage, sketch), &words) in passages.iter().zip(&mut self.sketches).zip(&*scores) {
            if passage.removed {
                *sketch = None;
            } else if sketch.is_none() {
                *sketch = vectors::of_passage(snapshot, passage.key, model)?.map(|vector| vector.sketch());
            }
            let mut bounds = [0.0; 2];
            if let Some(sketch) = sketch {
                vectors::check_dimensions(rough.dimensions(), sketch.dimensions())?;
                bounds = rough.cosine_bounds(sketch);
            }
            least.push(score_of(words, bounds[0]));
            most.push(score_of(words, bounds[1]));
        }
        let sure = self.best(&least, query);
        let floor = sure.last().filter(|_| sure.len() == query.limit).map_or(query.threshold, |last| last.1);
        for ((passage, score), most) in passages.iter().zip(scores).zip(most) {
            *score = if most > 0.0 && most >= floor {
                let vector = vectors::of_passage(snapshot, passage.key, model)?;
                score_of(*score, vector.map_or(0.0, |vector| wanted.cosine(&vector)))
            } else {
                0.0
            };
        }
        Ok(())
    }

    fn best(&self, scores: &[f32], query: &Query) -> Vec<(i64, f32)> {
        let mut matches: Vec<(i64, f32)> = Vec::new();
        let mut last_document = None;
        let scored = self.index.passages().iter().zip(scores);
        for (passage, &score) in scored.filter(|&(_, &score)| score > 0.0 && score >= query.threshold) {
            // A document's passages are neighbours.
            let is_repeat = query.whole && last_document.replace(passage.document) == Some(passage.document);
            match matches.last_mut() {
                Some((_, best)) if is_repeat => *best = best.max(score),
                _ => matches.push((passage.key, score)),
            }
        }
        let order = |a: &(i64, f32), b: &(i64, f32)| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0));
        if matches.len() > query.limit {
            matches.select_nth_unstable_by(query.limit, order);
            matches.truncate(query.limit);
        }
        matches.sort_unstable_by(order);
        matches
    }

    fn drop_removed(&mut self, snapshot: &Connection) -> Result<()> {
        let removals = self.removals(snapshot)?;
        if removals != self.removals_applied {
            let mut select =
                snapshot.prepare_cached("SELECT key FROM passages WHERE collection = ? ORDER BY key")?;
            let keys = select.query_map([&self.collection], |row| row.get(0))?;
            self.index.retain(&keys.collect::<Result<Vec<i64>, _>>()?);
            self.removals_applied = removals;
        }
        Ok(())
    }

    fn removals(&self, snapshot: &Connection) -> Result<i64> {
        let mut select = snapshot.prepare_cached("SELECT count FROM removals WHERE collection = ?")?;
        Ok(select.query_row([&self.collection], |row| row.get(0)).optional()?.unwrap_or(0))
    }
}

/// Keeps the order of scores, and maps 1 to about 0.7.
fn below_one(score: f32) -> f32 {
    score / (1.0 + score * score).sqrt()
}
