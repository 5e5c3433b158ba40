//! The statistics of an audit: an exact bound from a sample drawn without replacement, and its best size.

/// A smaller audit would say little about any one class.
const SMALLEST: usize = 50;

/// The share of a window's risk that its audit number `earlier + 1` may use: 0.8, 0.1, 0.05 and so on.
/// The shares sum to less than 1. Most windows need only the first.
pub fn risk_share(earlier: usize) -> f64 {
    if earlier == 0 { 0.8 } else { (0..earlier).fold(0.2, |share, _| share / 2.0) }
}

/// The most wrong rows that can be left among `rows`, at confidence `1 - risk`, once a uniform sample of
/// `drawn` of them has been taken out, of which `found` were wrong.
pub fn most_wrong(rows: usize, drawn: usize, found: usize, risk: f64) -> usize {
    let (mut low, mut high) = (0, rows - drawn);
    while low < high {
        let left = (low + high).div_ceil(2);
        if chance_of_at_most(found, rows, left + found, drawn) > risk {
            low = left;
        } else {
            high = left - 1;
        }
    }
    low
}

/// The most wrong rows that a sample may hold for `most_wrong` to be within `allowed`, if even 0 will do.
pub fn tolerated(rows: usize, drawn: usize, allowed: usize, risk: f64) -> Option<usize> {
    let passes = |&found: &usize| {
        allowed >= rows - drawn || chance_of_at_most(found, rows, allowed + 1 + found, drawn) <= risk
    };
    (0..=drawn).take_while(passes).last()
}

/// The hypergeometric distribution function. Each term comes from its neighbour, outwards from the
/// mode, so nothing overflows and every platform gets the same digits.
fn chance_of_at_most(found: usize, rows: usize, wrong: usize, drawn: usize) -> f64 {
    let [found, rows, wrong, drawn] = [found, rows, wrong, drawn].map(|count| count as f64);
    let mode = ((drawn + 1.0) * (wrong + 1.0) / (rows + 2.0)).floor();
    let rise = |k: f64| (wrong - k) * (drawn - k) / ((k + 1.0) * (rows - wrong - drawn + k + 1.0));
    let (mut total, mut tail) = (1.0, f64::from(mode <= found));
    for step in [1.0, -1.0] {
        let (mut k, mut term) = (mode, 1.0);
        while term > 1e-20 && ((wrong + drawn - rows).max(0.0)..=wrong.min(drawn)).contains(&(k + step)) {
            term *= if step > 0.0 { rise(k) } else { 1.0 / rise(k - 1.0) };
            k += step;
            total += term;
            tail += if k <= found { term } else { 0.0 };
        }
    }
    tail / total
}

/// How many wrong rows are expected among the first so many of a list.
pub struct Forecast(Vec<f64>);

impl Forecast {
    pub fn new(chances: impl Iterator<Item = f64>) -> Self {
        let mut sum = 0.0;
        let sums = chances.map(|chance| {
            sum += chance;
            sum
        });
        Self(sums.collect())
    }

    pub fn wrong(&self) -> f64 {
        self.0.last().copied().unwrap_or(0.0)
    }

    /// How many rows must be asked to find this many wrong ones. All, if there are not so many.
    pub fn rows_to_find(&self, wrong: f64) -> usize {
        if wrong <= 0.0 { 0 } else { (self.0.partition_point(|&sum| sum < wrong) + 1).min(self.0.len()) }
    }

    /// The size of audit that is expected to cost the fewest rows, and that cost. A small audit can
    /// only show that far fewer than `allowed` are wrong, so more rows must be corrected after it.
    pub fn best_audit(&self, allowed: usize, risk: f64) -> (usize, usize) {
        let rows = self.0.len();
        let mut best = (rows, rows);
        let mut size = SMALLEST.max(rows / 100);
        while size < best.1 {
            if let Some(tolerated) = tolerated(rows, size, allowed, risk) {
                // By chance, the sample shows more or fewer of the wrong rows than its share.
                let mean = tolerated as f64 + 1.0;
                let costs = [mean - 1.2 * mean.sqrt(), mean, mean + 1.2 * mean.sqrt()]
                    .map(|found| self.rows_to_find(self.wrong() - found * rows as f64 / size as f64));
                let cost = size + costs.iter().sum::<usize>() / costs.len();
                if cost < best.1 {
                    best = (size, cost);
                }
            }
            size += size / 8;
        }
        best
    }
}
