//! The names of a table's columns.

use std::collections::HashSet;

use icu_normalizer::DecomposingNormalizerBorrowed;

use super::records::Cells;

pub struct Column {
    /// As in the header. Empty where the header has a gap.
    pub name: String,
    /// The name in a row's JSON object: never empty, and different for each column.
    pub key: String,
}

pub fn from_header(header: &Cells) -> Vec<Column> {
    let mut taken: HashSet<String> = header.iter().map(|name| name.trim().to_owned()).collect();
    let mut seen = HashSet::new();
    let column = |(name, position): (&str, usize)| {
        let name = name.trim().to_owned();
        let mut key = name.clone();
        if name.is_empty() || !seen.insert(name.clone()) {
            key = format!("{}_{position}", if name.is_empty() { "column" } else { &name });
            while !taken.insert(key.clone()) {
                key.push('_');
            }
        }
        Column { name, key }
    };
    header.iter().zip(1..).map(column).collect()
}

/// Compares names as they look: case, outer spaces, the kind of each inner space and the form of accents
/// do not count. A spreadsheet's header may be wrapped with a line break.
pub fn same_name(one: &str, other: &str) -> bool {
    let (one, other) = (one.trim(), other.trim());
    if one.is_ascii() && other.is_ascii() {
        let plain = |byte: u8| if byte.is_ascii_whitespace() { b' ' } else { byte.to_ascii_uppercase() };
        return one.len() == other.len() && one.bytes().map(plain).eq(other.bytes().map(plain));
    }
    plain_letters(one).eq(plain_letters(other))
}

fn plain_letters(name: &str) -> impl Iterator<Item = char> {
    let letters = DecomposingNormalizerBorrowed::new_nfd().normalize_iter(name.chars());
    // Upper case, since "ß" and "ς" have no lower-case partner of "SS" and "Σ".
    letters.map(|letter| if letter.is_whitespace() { ' ' } else { letter }).flat_map(char::to_uppercase)
}

pub fn positions<'a>(header: &'a Cells, name: &'a str) -> impl Iterator<Item = usize> + 'a {
    (0..header.len()).filter(move |&index| same_name(header.get(index), name))
}

/// Names for a message, as in `"id", "subject"`.
pub fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names = names.map(str::trim).filter(|name| !name.is_empty());
    crate::error::excerpt(&names.map(|name| format!("\"{name}\"")).collect::<Vec<_>>().join(", "))
}
