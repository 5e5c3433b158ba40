//! Turns text in any script into the words that search compares.

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use rust_stemmers::{Algorithm, Stemmer};
use unicode_general_category::{GeneralCategory, get_general_category};

/// Anything longer is an identifier or encoded data, which has no stem.
const LONGEST_STEMMED: usize = 64;

/// English words that shape a question but say nothing of its subject.
const FILLERS: &str = "a about am an and any are as at be been but by can could d did do does for from had has \
    have he her him his how i if in into is it its ll m me my of on or our re s she should so t than that the \
    their them then there these they this those to us ve was we were what when where which who whom why will \
    with would you your";

pub fn is_filler(word: &str) -> bool {
    word.len() <= "should".len() && FILLERS.split(' ').any(|filler| filler == word)
}

/// Gives `visit` each word, in lower case and without accents. Where a script does not mark the ends of
/// words, each pair of neighbouring characters stands for one, which needs no dictionary.
pub fn each(text: &str, mut visit: impl FnMut(&str)) {
    let text = fold(text);
    let mut rest = text.as_str();
    while let Some(start) = rest.find(char::is_alphanumeric) {
        rest = &rest[start..];
        let unspaced = rest.starts_with(is_unspaced);
        let belongs =
            |letter: char| (letter.is_alphanumeric() && is_unspaced(letter) == unspaced) || is_mark(letter);
        let (run, after) = rest.split_at(rest.find(|letter| !belongs(letter)).unwrap_or(rest.len()));
        if unspaced {
            each_pair(run, &mut visit)
        } else {
            visit(run)
        }
        rest = after;
    }
}

/// What the forms of a word have in common. The script decides the language.
pub fn stem(word: &str) -> String {
    let language = match word.chars().next().filter(|_| word.len() <= LONGEST_STEMMED) {
        Some('a'..='z') => Algorithm::English,
        Some('а'..='я') => Algorithm::Russian,
        Some('\u{621}'..='\u{64a}') => Algorithm::Arabic,
        _ => return word.to_owned(),
    };
    Stemmer::create(language).stem(word).into_owned()
}

pub fn is_mark(letter: char) -> bool {
    !letter.is_ascii()
        && matches!(
            get_general_category(letter),
            GeneralCategory::NonspacingMark | GeneralCategory::SpacingMark
        )
}

fn each_pair(run: &str, visit: &mut impl FnMut(&str)) {
    let starts = run.char_indices().filter(|&(at, letter)| at == 0 || !is_mark(letter)).map(|(at, _)| at);
    let bounds: Vec<usize> = starts.chain([run.len()]).collect();
    for single in bounds.windows(2).map(|ends| &run[ends[0]..ends[1]]) {
        if single == run || single.starts_with(can_be_a_word) {
            visit(single);
        }
    }
    bounds.windows(3).for_each(|ends| visit(&run[ends[0]..ends[2]]));
}

fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut previous = ' ';
    let letters = DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(text.chars());
    let plain = letters.flat_map(char::to_lowercase).filter(|&letter| {
        // The Russian й is a letter of its own, which the stemmer needs.
        let is_short_i = (std::mem::replace(&mut previous, letter), letter) == ('и', '\u{306}');
        is_short_i || !is_optional(letter)
    });
    let composed: String = ComposingNormalizerBorrowed::new_nfc().normalize_iter(plain).collect();
    composed.replace('ß', "ss").replace('ς', "σ")
}

/// What writers put in or leave out at will: accents, Hebrew and Arabic vowels, and invisible characters.
fn is_optional(letter: char) -> bool {
    match letter {
        '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{640}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' => true,
        '\u{591}'..='\u{670}' => is_mark(letter),
        _ => false,
    }
}

/// Han characters, and Hangul syllables: Korean has spaces, but joins particles to its words.
fn can_be_a_word(letter: char) -> bool {
    matches!(letter, '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}

/// Those, and Thai, Lao, Myanmar, Khmer and kana.
fn is_unspaced(letter: char) -> bool {
    can_be_a_word(letter)
        || matches!(letter, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{30ff}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn stems(text: &str) -> Vec<String> {
        let mut stems = Vec::new();
        each(text, |word| stems.push(stem(word)));
        stems
    }

    #[test]
    fn case_accents_width_and_endings_do_not_matter() {
        assert_eq!(stems("Shipping CAFÉS, Straße: ＡＢＣ-12"), stems("ships cafe strasse abc 12"));
        assert_eq!(stems("красной книги"), stems("Красная книга"));
    }

    #[test]
    fn unspaced_scripts_give_pairs() {
        assert_eq!(stems("退货iPhone"), ["退", "货", "退货", "iphon"]);
        assert_eq!(stems("คืนเงิน"), ["คืน", "นเ", "เงิ", "งิน"]);
    }

    #[test]
    fn vowel_signs_stay_in_their_word() {
        assert_eq!(stems("हिन्दी भाषा"), ["हिन्दी", "भाषा"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_space_keeps_the_words_on_either_side(left in "\\PC{0,30}", right in "[a-zа-яء-ي一-龥ก-๙]{0,12}") {
            prop_assert_eq!(stems(&format!("{left} {right}")), [stems(&left), stems(&right)].concat());
        }
    }
}
