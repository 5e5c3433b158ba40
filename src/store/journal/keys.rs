//! The two things that a run keeps in memory for each row, as small as they can be.

use std::collections::{BTreeMap, HashMap};

use super::Key;

/// The row id of the latest record under each key. Sorted, it takes a third of a hash map's peak.
pub struct Index(Vec<(u64, i64)>);

impl FromIterator<(Key, i64)> for Index {
    fn from_iter<Records: IntoIterator<Item = (Key, i64)>>(records: Records) -> Self {
        let mut entries: Vec<_> = records.into_iter().map(|(key, id)| (key.short(), id)).collect();
        entries.sort_unstable();
        Self(entries)
    }
}

impl Index {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, key: Key) -> Option<i64> {
        let up_to_key = &self.0[..self.0.partition_point(|&(short, _)| short <= key.short())];
        up_to_key.last().filter(|(short, _)| *short == key.short()).map(|&(_, id)| id)
    }
}

/// The keys of this call's units, of which most come once.
#[derive(Default)]
pub struct Seen {
    once: DenseSet,
    repeats: HashMap<u64, u64>,
}

impl Seen {
    /// Notes `key`, and says how often it has come before.
    pub fn count(&mut self, key: Key) -> u64 {
        if self.once.insert(key.short()) {
            return 0;
        }
        *self.repeats.entry(key.short()).and_modify(|repeats| *repeats += 1).or_insert(1)
    }
}

/// Sorted blocks with little spare room, each under the largest number that it may hold. A hash set
/// takes up to twice the memory, and half as much again while it grows.
#[derive(Default)]
struct DenseSet(BTreeMap<u64, Vec<u64>>);

impl DenseSet {
    const LARGEST_BLOCK: usize = 256;
    const GROWTH: usize = 16;

    /// Says whether `number` is new.
    fn insert(&mut self, number: u64) -> bool {
        let block = match self.0.range_mut(number..).next() {
            Some((_, block)) => block,
            None => self.0.entry(u64::MAX).or_default(),
        };
        let Err(at) = block.binary_search(&number) else { return false };
        if block.len() == block.capacity() {
            block.reserve_exact(Self::GROWTH);
        }
        block.insert(at, number);
        if block.len() == Self::LARGEST_BLOCK {
            let (lower, upper) = block.split_at(Self::LARGEST_BLOCK / 2);
            let lower = lower.to_vec();
            *block = upper.to_vec();
            self.0.insert(lower[lower.len() - 1], lower);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_record_of_a_key_is_found_and_repeats_are_counted() {
        let [a, b, c] = ["a", "b", "c"].map(|name| Key::ROOT.with([name]));
        let index: Index = [(a, 1), (b, 2), (a, 3)].into_iter().collect();
        assert_eq!([a, b, c].map(|key| index.get(key)), [Some(3), Some(2), None]);
        let mut seen = Seen::default();
        assert_eq!([a, b, a, a].map(|key| seen.count(key)), [0, 0, 1, 2]);
    }

    #[test]
    fn a_dense_set_agrees_with_a_hash_set_and_wastes_little() {
        let mut random = fastrand::Rng::with_seed(7);
        let numbers = std::iter::repeat_with(|| random.u64(..50_000)).take(100_000);
        let (mut dense, mut plain) = (DenseSet::default(), std::collections::HashSet::new());
        for number in [u64::MAX, 0].into_iter().chain(numbers).chain([u64::MAX, 0]) {
            assert_eq!(dense.insert(number), plain.insert(number), "{number}");
        }
        assert!(dense.0.values().map(Vec::capacity).sum::<usize>() < plain.len() * 9 / 8);
    }
}
