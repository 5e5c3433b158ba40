//! Turns a window's texts into TF-IDF vectors of words, pairs of words and character n-grams.

use super::tokens::{BUCKETS, Tokenizer, bucket, mix, spread};

/// Rows from which the vocabulary is chosen.
const SAMPLED_ROWS: usize = 20_000;
/// A row gets no more character n-grams once it has this many features. Long texts do well on words.
const ENOUGH_FEATURES: usize = 500;
/// In a text of up to so many tokens, each is also paired with the `NEAR` before it, in either order.
const SHORT_TEXT: usize = 32;
const NEAR: usize = 8;
pub const BIAS: f32 = 0.3;

/// A hashed feature, which means the same in every window. Its last two bits are its `Kind`.
pub type Feature = u32;

#[derive(Clone, Copy)]
enum Kind {
    Word,
    Ngram,
    Bigram,
    NearPair,
}

/// By kind. A word has many n-grams and neighbours, which would drown it at full weight.
const WEIGHTS: [f32; 4] = [1.0, 0.5, 0.8, 0.4];

fn feature(kind: Kind, hash: u64) -> Feature {
    bucket(hash) as Feature & !3 | kind as Feature
}

/// A row's features, as places in the vocabulary, and the factor that gives it length 1.
#[derive(Clone)]
pub struct Vector {
    places: Box<[u16]>,
    scale: f32,
}

/// The commonest features of a window. Place 0 is the bias, which every row has.
#[derive(Default)]
pub struct Vocabulary {
    features: Vec<Feature>,
    weights: Vec<f32>,
    /// By feature: its place, or 0.
    places: Vec<u16>,
}

impl Vocabulary {
    pub fn new(tokenizer: &Tokenizer, texts: &[&str]) -> Self {
        let (mut counts, mut found, mut rows) = (vec![0u16; BUCKETS], Vec::new(), 0.0);
        for text in spread(texts, SAMPLED_ROWS) {
            rows += 1.0;
            for feature in features(&tokenizer.tokens(text)) {
                counts[feature as usize] += 1;
                if counts[feature as usize] == 2 {
                    found.push(feature);
                }
            }
        }
        let weight = |feature: Feature| WEIGHTS[feature as usize % 4];
        let worth = |feature: Feature| f32::from(counts[feature as usize]) * weight(feature);
        found.sort_by(|&a, &b| worth(b).total_cmp(&worth(a)));
        found.truncate(u16::MAX.into());
        let mut this = Self { features: vec![0], weights: vec![BIAS], places: vec![0; BUCKETS] };
        for feature in found {
            // A root in place of the usual logarithm, whose last digit differs between platforms.
            let rarity = 1.0 - (f32::from(counts[feature as usize]) / (rows + 1.0)).sqrt().sqrt();
            this.places[feature as usize] = this.features.len() as u16;
            this.features.push(feature);
            this.weights.push(rarity * weight(feature));
        }
        this
    }

    pub fn len(&self) -> usize {
        self.features.len()
    }

    pub fn encode(&self, features: &[Feature]) -> Vector {
        let places = features.iter().map(|&feature| self.places[feature as usize]);
        let places: Box<[u16]> = places.filter(|&place| place != 0).collect();
        let weights = places.iter().map(|&place| self.weights[usize::from(place)]);
        let length = weights.map(|weight| weight * weight).sum::<f32>().sqrt();
        Vector { places, scale: 1.0 / length.max(f32::EPSILON) }
    }

    pub fn decode(&self, vector: &Vector) -> Vec<Feature> {
        vector.places.iter().map(|&place| self.features[usize::from(place)]).collect()
    }

    /// Calls `visit` with the place and the value of each of the row's features.
    pub fn each(&self, vector: &Vector, mut visit: impl FnMut(usize, f32)) {
        visit(0, BIAS);
        for &place in &vector.places {
            visit(place as usize, self.weights[place as usize] * vector.scale);
        }
    }
}

/// The distinct features of a row.
pub fn features(tokens: &[&str]) -> Vec<Feature> {
    let mut features = Vec::new();
    let (mut letters, mut words) = (Vec::new(), Vec::<u64>::new());
    for token in tokens {
        letters.clear();
        letters.push(0);
        letters.extend(token.chars().flat_map(char::to_lowercase).map(u64::from));
        letters.push(0);
        let word = letters.iter().fold(1, |hash, &letter| mix(hash, letter));
        features.push(feature(Kind::Word, word));
        features.push(feature(Kind::Bigram, mix(mix(words.last().copied().unwrap_or(0), 2), word)));
        if tokens.len() <= SHORT_TEXT {
            let near = words.iter().rev().take(NEAR);
            features.extend(near.map(|other| feature(Kind::NearPair, other.wrapping_add(word))));
        }
        words.push(word);
        if letters.len() == 3 || features.len() + 2 * tokens.len() > ENOUGH_FEATURES {
            continue;
        }
        for start in 0..letters.len() - 2 {
            let mut hash = mix(mix(3, letters[start]), letters[start + 1]);
            for &letter in letters[start + 2..].iter().take(2) {
                hash = mix(hash, letter);
                features.push(feature(Kind::Ngram, hash));
            }
        }
    }
    features.sort_unstable();
    features.dedup();
    features
}
