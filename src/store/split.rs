//! Cuts a long text into passages, at the most natural break in reach.

use super::words::is_mark;

/// In bytes: about 250 English words, or 500 Chinese characters.
const LONGEST: usize = 1500;
const SHORTEST: usize = LONGEST / 4;

/// Best first: a Markdown heading, a paragraph, a sentence, a line, a word.
const BREAKS: [&[&str]; 5] = [
    &["\n#"],
    &["\n\n", "\n\r\n"],
    &[". ", ".\n", ".\r", "? ", "! ", "。", "？", "！", "। ", "؟ "],
    &["\n"],
    &[" ", "\t", "，", "、"],
];

/// A text that fits in one passage is given unchanged, and a blank one gives none.
pub fn passages(text: &str) -> Vec<&str> {
    let mut passages = Vec::new();
    let mut rest = text;
    while rest.len() > LONGEST {
        let (passage, after) = rest.split_at(end_of_passage(rest));
        passages.push(passage.trim_end());
        rest = after.trim_start();
    }
    passages.push(rest);
    passages.retain(|passage| !passage.trim_start().is_empty());
    passages
}

fn end_of_passage(text: &str) -> usize {
    let (from, to) = (text.floor_char_boundary(SHORTEST), text.floor_char_boundary(LONGEST));
    let reach = &text[from..to];
    let after_last = |mark: &&str| Some(reach.rfind(mark)? + mark.trim_end_matches('#').len());
    let natural = BREAKS.iter().find_map(|marks| marks.iter().filter_map(after_last).max());
    natural.or_else(|| reach.rfind(|letter| !is_mark(letter))).map_or(to, |at| from + at)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_heading_stays_with_its_section() {
        let section = |title: &str| format!("# {title}\n\n{}End.", "A sentence. ".repeat(80));
        let (first, second) = (section("One"), section("Two"));
        assert_eq!(passages(&format!("{first}\n\n{second}")), [first, second]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn passages_are_short_and_lose_only_white_space(
            pieces in prop::collection::vec(("[ab語\u{e34}😀]{1,3}|[ .\n#。]{1,3}", 1..300usize), 0..30),
        ) {
            let text: String = pieces.iter().map(|(piece, times)| piece.repeat(*times)).collect();
            let passages = passages(&text);
            prop_assert!(passages.iter().all(|passage| passage.len() <= LONGEST));
            let visible = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(visible(&passages.concat()), visible(&text));
        }
    }
}
