//! The two things that a run keeps in memory for each row, as small as they can be.

use std::collections::{HashMap, HashSet};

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
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, key: Key) -> Option<i64> {
        let up_to_key = &self.0[..self.0.partition_point(|&(short, _)| short <= key.short())];
        up_to_key.last().filter(|(short, _)| *short == key.short()).map(|&(_, id)| id)
    }
}

/// The keys of this call's units. Most come once, and a set takes half the memory of a map.
#[derive(Default)]
pub struct Seen {
    /// In parts, so that growing never copies them all at once.
    once: [HashSet<u64>; 32],
    repeats: HashMap<u64, u64>,
}

impl Seen {
    /// Notes `key`, and says how often it has come before.
    pub fn count(&mut self, key: Key) -> u64 {
        let short = key.short();
        if self.once[short as usize % self.once.len()].insert(short) {
            return 0;
        }
        *self.repeats.entry(short).and_modify(|repeats| *repeats += 1).or_insert(1)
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
}
