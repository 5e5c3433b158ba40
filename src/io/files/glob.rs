//! Finds the files that match a glob, a folder at a time, so that it looks only where a match can be.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};
use std::io::ErrorKind;
use std::path::{Path, PathBuf, is_separator};

use globset::{GlobBuilder, GlobMatcher, GlobSet};
use icu_normalizer::ComposingNormalizerBorrowed;

use crate::core::error::{Code, Error, Result, excerpt};
use crate::io::system::resolve;

pub struct Glob {
    /// As it reads with its slots filled.
    pub text: String,
    /// What comes before the first part with a wildcard. Empty for the working folder.
    base: String,
    parts: Vec<Part>,
}

enum Part {
    Name(String),
    Pattern(GlobMatcher),
    /// `**`
    Folders,
}

/// A pattern that matches only `text`.
pub fn escape(text: &str) -> String {
    globset::escape(text).replace(',', "[,]")
}

impl Glob {
    /// `pattern` is `text` with the values of its slots escaped.
    pub fn new(text: String, pattern: &str) -> Result<Self> {
        let part = |(plain, pattern): (&str, &str)| match pattern {
            "**" => Ok(Part::Folders),
            _ if escape(plain).replace("[,]", ",") == pattern.replace("[,]", ",") => {
                Ok(Part::Name(plain.into()))
            }
            _ => match GlobBuilder::new(&composed(pattern))
                .backslash_escape(false)
                .empty_alternates(true)
                .build()
            {
                // A set reports what would make `compile_matcher` panic.
                Ok(glob) if GlobSet::new([&glob]).is_err() => Err(fault(
                    &text,
                    format_args!("It is too long or too deeply nested. Give several globs."),
                )),
                Ok(glob) => Ok(Part::Pattern(glob.compile_matcher())),
                Err(error) => Err(fault(&text, format_args!("\"{plain}\" is no glob: {}.", error.kind()))),
            },
        };
        let mut parts: VecDeque<_> =
            text.split(is_separator).zip(pattern.split(is_separator)).map(part).collect::<Result<_>>()?;
        if matches!(parts.back(), Some(Part::Folders)) {
            parts.push_back(part(("*", "*"))?);
        }
        let mut base = String::new();
        while let (Some(Part::Name(name)), 2..) = (parts.front(), parts.len()) {
            base.extend([name, "/"]);
            parts.pop_front();
        }
        Ok(Self { text, base, parts: parts.into() })
    }

    /// The folder in which it looks.
    pub fn folder(&self) -> &str {
        or_here(&self.base)
    }

    fn walk(&self, found: &mut Vec<String>) -> Result<()> {
        if !Path::new(self.folder()).is_dir() {
            return Err(fault(
                &self.text,
                format_args!("There is no folder \"{}\".", absolute(self.folder()).display()),
            ));
        }
        // A folder is entered once for each part, so links cannot make a loop. They come last, so that a
        // folder goes by its own name.
        let (mut ahead, mut seen) = (VecDeque::from([(self.base.clone(), 0)]), HashSet::new());
        while let Some((folder, at)) = ahead.pop_front() {
            if !seen.insert((resolve(or_here(&folder).as_ref()), at)) {
                continue;
            }
            let (part, is_last) = (&self.parts[at], at + 1 == self.parts.len());
            let next = if matches!(part, Part::Folders) { at } else { at + 1 };
            for name in self.names(part, or_here(&folder))? {
                let path = format!("{folder}{name}");
                let (kind, is_link) = (std::fs::metadata(&path), || Path::new(&path).is_symlink());
                match kind {
                    Ok(kind)
                        if kind.is_dir()
                            && is_last
                            && self.parts.len() == 1
                            && matches!(part, Part::Name(_)) =>
                    {
                        let folder = path.trim_end_matches('/');
                        let advice = format!(
                            "Write \"{folder}/*\" for its files, or \"{folder}/**\" for those of its subfolders too."
                        );
                        return Err(fault(&self.text, format_args!("It is a folder. {advice}")));
                    }
                    Ok(kind) if kind.is_dir() && !is_last && is_link() => ahead.push_back((path + "/", next)),
                    Ok(kind) if kind.is_dir() && !is_last => ahead.push_front((path + "/", next)),
                    Ok(kind) if kind.is_file() && is_last => found.push(path),
                    Ok(_) => {}
                    // It becomes an item that fails with the cause, as a broken link does.
                    Err(_)
                        if is_last
                            && (self.parts.len() == 1 || !matches!(part, Part::Name(_)) || is_link()) =>
                    {
                        found.push(path)
                    }
                    Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                        return Err(self.unreadable(&path, error));
                    }
                    Err(_) => {}
                }
            }
            if matches!(part, Part::Folders) {
                ahead.push_front((folder, at + 1));
            }
        }
        Ok(())
    }

    /// What `part` matches in `folder`, in order.
    fn names(&self, part: &Part, folder: &str) -> Result<Vec<String>> {
        let pattern = match part {
            Part::Name(name) => return Ok(vec![name.clone()]),
            Part::Pattern(pattern) => Some(pattern),
            Part::Folders => None,
        };
        let mut names = Vec::new();
        for entry in std::fs::read_dir(folder).map_err(|error| self.unreadable(folder, error))? {
            let name = entry.map_err(|error| self.unreadable(folder, error))?.file_name();
            let name = name.to_string_lossy();
            if pattern.map_or(!is_hidden(&name), |pattern| is_match(pattern, &composed(&name))) {
                names.push(name.into_owned());
            }
        }
        names.sort_unstable();
        Ok(names)
    }

    fn unreadable(&self, folder: &str, error: std::io::Error) -> Error {
        fault(&self.text, format_args!("\"{}\" cannot be read: {error}.", excerpt(folder)))
    }
}

/// The paths that any of `globs` matches and that `counts`, each once, with `/` between their parts, by code point.
pub fn matches(globs: &[Glob], counts: impl Fn(&str) -> bool) -> Result<Vec<String>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    globs.iter().try_for_each(|glob| glob.walk(&mut found))?;
    found.sort_unstable();
    found.retain(|path| counts(path) && (globs.len() == 1 || seen.insert(absolute(path))));
    if found.is_empty() {
        let place =
            |glob: &Glob| format!("\"{}\" in \"{}\"", excerpt(&glob.text), absolute(glob.folder()).display());
        let places: Vec<_> = globs.iter().map(place).collect();
        return Err(Error::new(
            Code::BadFile,
            format!("inputFiles: No file matches {}.", places.join(" or ")),
        ));
    }
    found.shrink_to_fit();
    Ok(found)
}

/// Cameras and scanners write `.JPG` and `.PDF`. A hidden file matches only a pattern that begins as it does.
fn is_match(pattern: &GlobMatcher, name: &str) -> bool {
    let in_other_case = |(stem, extension): (&str, &str)| {
        [extension.to_lowercase(), extension.to_uppercase()]
            .iter()
            .any(|other| other != extension && pattern.is_match(format!("{stem}.{other}")))
    };
    (!is_hidden(name) || pattern.glob().glob().starts_with(&name[..1]))
        && (pattern.is_match(name) || name.rsplit_once('.').is_some_and(in_other_case))
}

/// macOS stores `é` as two characters, and a keyboard gives one.
fn composed(text: &str) -> Cow<'_, str> {
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

/// `~$` begins the lock file of a document that is open in Office.
fn is_hidden(name: &str) -> bool {
    const OF_THE_SYSTEM: [&str; 5] =
        ["Thumbs.db", "desktop.ini", "$RECYCLE.BIN", "System Volume Information", "Icon\r"];
    name.starts_with('.') || name.starts_with("~$") || OF_THE_SYSTEM.contains(&name)
}

fn or_here(folder: &str) -> &str {
    if folder.is_empty() { "." } else { folder }
}

fn absolute(path: &str) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

fn fault(glob: &str, why: std::fmt::Arguments) -> Error {
    Error::new(Code::BadFile, format!("inputFiles \"{}\": {why}", excerpt(glob)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_escaped_value_matches_only_itself(value in r"[a*?\[\]{},!^-]{1,5}", other in "[a,b]{1,5}") {
            let glob = Glob::new(format!("{{z,{value}}}.txt"), &format!("{{z,{}}}.txt", escape(&value)))?;
            let [Part::Pattern(pattern)] = &glob.parts[..] else { return Err(TestCaseError::fail("no pattern")) };
            for name in [&value, &other] {
                prop_assert_eq!(is_match(pattern, &(name.clone() + ".txt")), *name == value);
            }
        }
    }
}
