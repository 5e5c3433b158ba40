//! A seeded sample of a loop's items.
//!
//! Each index has a fixed random priority, and a sample of n holds the n lowest. So a larger sample contains a
//! smaller one, two loops over one source get the same, and rows added at the end displace only their share.

use std::collections::BTreeMap;
use std::rc::Rc;

/// The SplitMix64 generator, at step `index`. No two indexes have the same. Changing it would change every sample.
fn priority(index: usize) -> u64 {
    let state = (index as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// Holds the sample of the items that it has been offered so far.
pub struct Reservoir<T> {
    size: usize,
    by_priority: BTreeMap<u64, (usize, T)>,
}

impl<T> Reservoir<T> {
    pub fn new(size: usize) -> Self {
        Self { size, by_priority: BTreeMap::new() }
    }

    /// Gives the index of the item that it lets go of, which may be this one.
    pub fn offer(&mut self, index: usize, item: T) -> Option<usize> {
        let (own, is_full) = (priority(index), self.by_priority.len() >= self.size);
        if is_full && self.by_priority.last_key_value().is_none_or(|(&last, _)| last < own) {
            return Some(index);
        }
        self.by_priority.insert(own, (index, item));
        is_full.then(|| self.by_priority.pop_last())?.map(|(_, (index, _))| index)
    }

    /// In input order.
    pub fn finish(self) -> (Picks, Vec<T>) {
        let mut held: Vec<_> = self.by_priority.into_values().collect();
        held.sort_unstable_by_key(|(index, _)| *index);
        let (indexes, items): (Vec<_>, _) = held.into_iter().unzip();
        (Picks(Some(indexes.into())), items)
    }
}

/// Which of a source's items a loop runs. An item's index counts in the source, and its place among these.
/// By default the two are the same.
#[derive(Clone, Default, PartialEq)]
pub struct Picks(Option<Rc<[usize]>>);

impl Picks {
    pub fn of_sample(size: usize, available: usize) -> Self {
        let mut reservoir = Reservoir::new(size);
        for index in 0..available {
            reservoir.offer(index, ());
        }
        reservoir.finish().0
    }

    pub fn is_sample(&self) -> bool {
        self.0.is_some()
    }

    pub fn index_at(&self, place: usize) -> usize {
        self.0.as_ref().map_or(place, |indexes| indexes.get(place).copied().unwrap_or(usize::MAX))
    }

    pub fn place_of(&self, index: usize) -> Option<usize> {
        self.0.as_ref().map_or(Some(index), |indexes| indexes.binary_search(&index).ok())
    }

    /// How many come before `index`.
    pub fn before(&self, index: usize) -> usize {
        self.0.as_ref().map_or(index, |indexes| indexes.partition_point(|&own| own < index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indexes(size: usize, available: usize) -> Vec<usize> {
        Picks::of_sample(size, available).0.unwrap().to_vec()
    }

    #[test]
    fn a_larger_sample_contains_a_smaller_one() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let (size, available) = (random.usize(1..50), random.usize(0..300));
            let (small, large) = (indexes(size, available), indexes(size + random.usize(0..50), available));
            assert_eq!(small.len(), size.min(available));
            assert!(small.is_sorted() && small.iter().all(|index| large.contains(index)));
        }
    }

    #[test]
    fn it_is_spread_over_the_input_and_over_its_periods() {
        let picked = indexes(2000, 100_000);
        for group in [|index| index / 10_000, |index| index % 10] as [fn(usize) -> usize; 2] {
            for wanted in 0..10 {
                // Four standard deviations around 200.
                let count = picked.iter().filter(|&&index| group(index) == wanted).count();
                assert!((146..=254).contains(&count), "{count} in group {wanted}");
            }
        }
    }
}
