//! Fills the paths of files that a task reads, so that a row or an answer cannot lead to any other file.

use std::borrow::Cow;
use std::path::{Component, Path};

use super::prompt::Prompter;
use super::{Item, ItemValue, Source, Variables, WorkItem};
use crate::core::background;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::template::{Slot, Template};
use crate::io::attachment::is_url;
use crate::io::files::{self, Glob};
use crate::io::system::{resolve, share_of};

/// What fills a slot.
struct Value<'a> {
    text: Cow<'a, str>,
    /// The program gave it, as a variable or in a list. A file's row, a result and the request come from outside.
    is_own: bool,
}

struct Filled {
    path: String,
    /// A value that may not choose the folder has put `..` in it.
    climbs: bool,
    /// Such a value has made it absolute.
    is_rooted: bool,
}

/// Only the program's own value may choose the folder, and only as the path's beginning.
fn fill<'a>(template: &Template, value: impl Fn(Slot) -> Option<Value<'a>>) -> Filled {
    const MARK: &str = "\0";
    let outline = template.fill(|slot| value(slot).map(|_| MARK));
    let mut may_choose = outline.strip_prefix(MARK).is_some_and(|rest| {
        rest.is_empty() || rest.starts_with(MARK) || rest.starts_with(std::path::is_separator)
    });
    // The path as the program wrote it, with a plain name for every other value.
    let written = template.fill(|slot| {
        let Value { text, is_own } = value(slot)?;
        Some(if std::mem::take(&mut may_choose) && is_own { text } else { "name".into() })
    });
    let path = template.fill(|slot| value(slot).map(|value| value.text));
    let steps_up =
        |path: &str| Path::new(path).components().filter(|&part| part == Component::ParentDir).count();
    let has_root = |path: &str| {
        matches!(Path::new(path).components().next(), Some(Component::RootDir | Component::Prefix(_)))
    };
    Filled {
        climbs: steps_up(&path) > steps_up(&written),
        is_rooted: has_root(&path) && !has_root(&written),
        path,
    }
}

impl WorkItem<'_> {
    /// The file of a loop. A slot that is no variable stays as written.
    pub async fn input_path(&self, template: &Template) -> Result<String> {
        let paths = self.run.input.paths_in([template].into_iter());
        let variables = Variables::fetch(self.run, paths).await?;
        confine("inputFile", fill(template, |slot| self.input_value(slot, &variables)), None).await
    }

    /// A glob of `inputFiles`. Values stay text, and single braces are the glob's own.
    pub async fn input_glob(&self, template: &Template) -> Result<Glob> {
        let variables = Variables::fetch(self.run, self.run.input.paths_in([template].into_iter())).await?;
        let value = |slot: Slot| self.input_value(slot, &variables).filter(|_| slot.doubled);
        if let Some(Slot { name, .. }) = template.slots().find(|&slot| slot.doubled && value(slot).is_none())
        {
            let message = format!("inputFiles holds {{{{{name}}}}}, which is not a run variable.");
            return Err(Error::new(Code::BadVariable, message));
        }
        let pattern = template.fill(|slot| value(slot).map(|value| files::escape(&value.text)));
        Glob::new(confine("inputFiles", fill(template, value), None).await?, &pattern)
    }

    fn input_value<'a>(&'a self, slot: Slot, variables: &'a Variables) -> Option<Value<'a>> {
        let of_item =
            self.run.inner.iter().flat_map(|run| &run.items).find_map(|item| item_value(item, slot));
        of_item
            .or_else(|| variables.get(slot.name).map(|text| Value { text: text.into(), is_own: true }))
            .or_else(|| Some(Value { text: self.referred(slot.name)?.ok()?, is_own: false }))
    }

    /// An entry of `option`, as a URL or a path.
    pub(super) async fn attachment_location(
        &self,
        option: &str,
        template: &Template,
        prompter: &Prompter<'_>,
    ) -> Result<String> {
        let filled = fill(template, |slot| {
            let other =
                || Some(Value { text: prompter.value_apart(slot)?, is_own: prompter.is_variable(slot) });
            self.items().find_map(|item| item_value(item, slot)).or_else(other)
        });
        // Whether an absolute path is nearby is for the machine that has the file to say.
        if is_url(&filled.path) || !filled.climbs && self.was_sent(&filled.path) {
            return Ok(filled.path);
        }
        let rows = match self.items().next().map(|item| &item.looping.source) {
            Some(Source::File(file, _)) if filled.is_rooted => Some(self.input_path(file).await?),
            _ => None,
        };
        confine(option, filled, rows).await
    }
}

fn item_value<'a>(item: &'a Item, slot: Slot) -> Option<Value<'a>> {
    let text = item.slot(slot.name).filter(|_| slot.doubled)?;
    let is_own = match item.value {
        ItemValue::Listed(_) => true,
        ItemValue::Row(_) | ItemValue::Batch(_) => false,
        // The program's glob chose the file, but not what is in it.
        ItemValue::File(_) => item.looping.field(slot.name).unwrap_or(slot.name) == "path",
    };
    Some(Value { text, is_own })
}

/// An absolute path from outside must lie in the working folder, or beside the file of `rows` that gave it.
async fn confine(option: &str, filled: Filled, rows: Option<String>) -> Result<String> {
    let Filled { path, climbs, is_rooted } = filled;
    let strays = climbs || {
        let path = path.clone();
        is_rooted && !background::blocking(move || is_nearby(Path::new(&path), rows)).await?
    };
    if !strays {
        return Ok(path);
    }
    let message = format!(
        "A slot in {option} leads out of its folder, to \"{}\". Write the folder before the slot, or put the whole path in one variable.",
        excerpt(&path)
    );
    Err(Error::new(Code::BadVariable, message))
}

fn is_nearby(path: &Path, rows: Option<String>) -> bool {
    let beside_rows = rows.and_then(|file| Some(std::path::absolute(file).ok()?.parent()?.to_owned()));
    let mut folders = std::env::current_dir().into_iter().chain(beside_rows);
    // To resolve a path on a share, Windows would sign in to whichever server it names.
    let may_resolve = |folder: &Path| share_of(path).is_none_or(|share| Some(share) == share_of(folder));
    folders.any(|folder| may_resolve(&folder) && resolve(path).starts_with(resolve(&folder)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    /// `{{own}}` is the program's value, and any other slot a row's.
    fn strays(template: &str, text: &str) -> bool {
        let value = |slot: Slot| Some(Value { text: text.into(), is_own: slot.name == "own" });
        let filled = fill(&Template::parse(template.into()), value);
        filled.climbs || filled.is_rooted
    }

    #[test]
    fn only_an_own_value_at_the_start_chooses_the_folder() {
        for text in ["../up", "/root"] {
            assert!(!strays("{{own}}", text) && !strays("{{own}}/a.png", text));
            assert!(strays("{{row}}", text) && strays("{{row}}/a.png", text) && strays("{{own}}.png", text));
        }
        assert!(strays("in/{{own}}", "../up") && strays("in/{{row}}{{row}}/a.png", "."));
        assert!(!strays("../in/{{row}}", "2024/a..b.png"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_accepted_value_stays_under_the_written_folder(text in "[./a]{0,8}", tail in "[./a]{0,2}") {
            let template = format!("in/{{{{row}}}}{tail}a");
            let climbs = format!("in/{text}{tail}a").split('/').any(|part| part == "..");
            prop_assert_eq!(strays(&template, &text), climbs);
        }
    }
}
