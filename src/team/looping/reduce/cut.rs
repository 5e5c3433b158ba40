//! Cuts a group's lines into batches that fit, at places that their content chooses.
//!
//! Each place between two lines has a rank, which is a rolling hash of the lines just before it. When the lines
//! at hand no longer fit, the cut is at their lowest rank. So a line that comes or goes moves only the cuts near it.

use std::collections::VecDeque;

use crate::core::key::Key;
use crate::store::spool::Spooled;

pub struct Cutter {
    room: usize,
    /// The fewest lines of a batch but the last, even if they do not fit. With two, a level always shrinks.
    fewest: usize,
    /// Each with the rank of the place after it.
    lines: VecDeque<(Spooled, u64)>,
    bytes: usize,
    rank: u64,
}

impl Cutter {
    pub fn new(room: usize, fewest: usize) -> Self {
        Self { room, fewest, lines: VecDeque::new(), bytes: 0, rank: 0 }
    }

    pub fn push(&mut self, line: Spooled) {
        // A rank depends on the lines in the last 64 bytes, so that it varies even among a few short labels.
        let shift = line.text.len().min(64) as u32;
        let digest = Key::ROOT.with([&line.text]).short();
        self.rank = self.rank.checked_shl(shift).unwrap_or(0).wrapping_add(digest);
        self.bytes += line.text.len() + 1;
        self.lines.push_back((line, self.rank));
    }

    /// To be called after each `push`, until it gives none.
    pub fn full_batch(&mut self) -> Option<Vec<Spooled>> {
        if self.bytes <= self.room || self.lines.len() <= self.fewest {
            return None;
        }
        // A line goes alone only if it must. Of equal ranks the last wins, which fills the batch.
        let counts = (2..self.lines.len()).rev();
        let count = counts.min_by_key(|count| self.lines[count - 1].1).unwrap_or(1);
        let batch: Vec<_> = self.lines.drain(..count).map(|(line, _)| line).collect();
        self.bytes -= batch.iter().map(|line| line.text.len() + 1).sum::<usize>();
        Some(batch)
    }

    pub fn rest(self) -> Vec<Spooled> {
        self.lines.into_iter().map(|(line, _)| line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(texts: &[String], room: usize, fewest: usize) -> Vec<Vec<String>> {
        let (mut cutter, mut batches) = (Cutter::new(room, fewest), Vec::new());
        for text in texts {
            cutter.push(Spooled { text: text.clone(), ..Spooled::default() });
            batches.extend(std::iter::from_fn(|| cutter.full_batch()));
        }
        batches.push(cutter.rest());
        batches.into_iter().map(|batch| batch.into_iter().map(|line| line.text).collect()).collect()
    }

    #[test]
    fn every_line_is_kept_in_order_and_a_batch_is_too_large_only_if_it_must_be() {
        let mut random = fastrand::Rng::with_seed(1);
        for fewest in [1, 2].repeat(100) {
            let texts: Vec<_> = (0..random.usize(1..60)).map(|_| "x".repeat(random.usize(..130))).collect();
            let batches = cut(&texts, 100, fewest);
            assert_eq!(batches.concat(), texts);
            let fits = |batch: &Vec<String>| batch.iter().map(|text| text.len() + 1).sum::<usize>() <= 100;
            assert!(batches.iter().all(|batch| fits(batch) || batch.len() <= fewest));
            assert!(batches.len() <= texts.len().div_ceil(fewest));
        }
    }

    #[test]
    fn a_line_that_goes_changes_few_batches_even_among_three_labels() {
        let mut random = fastrand::Rng::with_seed(2);
        for kinds in [1, 3, 1_000_000] {
            let texts: Vec<_> = (0..1000).map(|_| format!("label {}", random.u32(..kinds))).collect();
            let before = cut(&texts, 600, 1);
            let changed = |at: usize| {
                let after = cut(&[&texts[..at], &texts[at + 1..]].concat(), 600, 1);
                after.iter().filter(|batch| !before.contains(batch)).count()
            };
            assert!((0..1000).step_by(50).map(changed).sum::<usize>() <= 20 * 2);
        }
    }
}
