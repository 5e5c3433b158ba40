//! A rough copy of an embedding, at one byte a number. A search compares these in memory, and then reads only
//! the few embeddings that could be among the best.

/// A query's numbers are whole multiples of one over this.
const QUERY_STEPS: f32 = 16_384.0;
/// Covers the rounding of 32-bit sums.
const ROUNDING: f32 = 1e-4;

pub struct Sketch<Number> {
    numbers: Box<[Number]>,
    step: f32,
    /// Its distance from the vector that it stands for.
    error: f32,
}

impl<Number> Sketch<Number> {
    fn new(vector: &[f32], step: f32, whole: impl Fn(f32) -> Number) -> Self {
        let rounded = |number: &f32| (number / step).round();
        let error = vector.iter().map(|number| (number - rounded(number) * step).powi(2)).sum::<f32>().sqrt();
        Self { numbers: vector.iter().map(rounded).map(whole).collect(), step, error }
    }

    pub fn dimensions(&self) -> usize {
        self.numbers.len()
    }
}

impl Sketch<i8> {
    pub fn of_passage(vector: &[f32]) -> Self {
        let largest = vector.iter().fold(f32::EPSILON, |largest, number| largest.max(number.abs()));
        Self::new(vector, largest / f32::from(i8::MAX), |number| number as i8)
    }
}

impl Sketch<i16> {
    pub fn of_query(vector: &[f32]) -> Self {
        Self::new(vector, 1.0 / QUERY_STEPS, |number| number as i16)
    }

    /// The least and the most that the cosine of the two vectors can be, if neither is longer than 1.
    pub fn cosine_bounds(&self, passage: &Sketch<i8>) -> [f32; 2] {
        let products = self.numbers.iter().zip(&passage.numbers).map(|(&a, &b)| i32::from(a) * i32::from(b));
        let cosine = products.fold(0, i32::wrapping_add) as f32 * self.step * passage.step;
        let error = self.error + passage.error * (1.0 + self.error) + ROUNDING;
        [cosine - error, cosine + error]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cosine_is_within_its_bounds() {
        let mut random = fastrand::Rng::with_seed(1);
        for dimensions in (0..300).map(|round| [1, 3, 64, 3072][round % 4]) {
            let skew = random.i32(0..5) * 2 + 1;
            let [query, passage] = [(); 2].map(|()| {
                let numbers: Vec<f32> =
                    (0..dimensions).map(|_| (random.f32() * 2.0 - 0.8).powi(skew)).collect();
                let length = numbers.iter().map(|number| number * number).sum::<f32>().sqrt().max(1e-15);
                numbers.iter().map(|number| number / length).collect::<Vec<f32>>()
            });
            let cosine: f32 = query.iter().zip(&passage).map(|(a, b)| a * b).sum();
            let [least, most] = Sketch::of_query(&query).cosine_bounds(&Sketch::of_passage(&passage));
            assert!(least <= cosine && cosine <= most && most - least < 0.1, "{least} {cosine} {most}");
        }
    }
}
