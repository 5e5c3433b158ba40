//! Estimates how often a guess with a given margin is wrong. It steers the spending, never the promise.

const BINS: usize = 32;
const BINS_PER_UNIT: f32 = 10.0;
/// What is left of the evidence after a round, as it is about an older learner.
const DECAY: f64 = 0.7;

/// By margin: how many guesses were checked, and how many of them were wrong.
#[derive(Default)]
pub struct Calibration([(f64, f64); BINS]);

fn bin(margin: f32) -> usize {
    ((margin * BINS_PER_UNIT) as usize).min(BINS - 1)
}

impl Calibration {
    pub fn record(&mut self, margin: f32, wrong: bool) {
        let bin = &mut self.0[bin(margin)];
        *bin = (bin.0 + 1.0, bin.1 + f64::from(wrong));
    }

    pub fn age(&mut self) {
        self.0 = self.0.map(|(checked, wrong)| (checked * DECAY, wrong * DECAY));
    }

    /// The chance of a wrong guess by its margin: an isotonic regression, so it never rises.
    pub fn curve(&self) -> impl Fn(f32) -> f64 + use<> {
        let mut blocks: Vec<(usize, f64, f64)> = Vec::new();
        for (mut first, &(mut checked, mut wrong)) in self.0.iter().enumerate().filter(|(_, bin)| bin.0 > 0.0)
        {
            while let Some(block) = blocks.pop_if(|block| block.2 * checked <= wrong * block.1) {
                (first, checked, wrong) = (block.0, checked + block.1, wrong + block.2);
            }
            blocks.push((first, checked, wrong));
        }
        let mut chances = [0.5; BINS];
        for (first, checked, wrong) in blocks {
            chances[first..].fill(wrong / checked);
        }
        move |margin| chances[bin(margin)]
    }
}
