//! The files that a loop's globs match. They are listed at its start, and each is read when it is taken.

use std::path::Path;

use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::host::Host;
use crate::io::files::{self, FIELDS, MatchedFile, Needs};
use crate::io::sink::Target;
use crate::task::{Globs, ItemValue, Loop, SourceId, WorkItem};
use crate::team::looping::reduce::no_such_group;

pub struct Files {
    pub paths: std::vec::IntoIter<String>,
    needs: Needs,
    /// One notice of a guessed encoding stands for all.
    has_warned: bool,
}

impl Files {
    /// `slots` are the task's, each with whether something other than a file can fill it.
    pub async fn open(
        work: &WorkItem<'_>,
        looping: &Loop,
        source: &Globs,
        slots: &[(&str, bool)],
    ) -> Result<(SourceId, Self)> {
        let mut content = false;
        for &(slot, is_known) in slots {
            let field = looping.field(slot).unwrap_or(slot);
            content |= field == "content";
            if !(field.is_empty() || FIELDS.contains(&field) || is_known && field == slot) {
                let message = format!(
                    "{{{{{slot}}}}} is not a variable. A file has {{{{path}}}}, {{{{name}}}} and {{{{content}}}}."
                );
                return Err(Error::new(Code::BadVariable, message));
            }
        }
        for by in work.task.group_columns() {
            let field = looping.field(&by.path).unwrap_or(&by.path);
            content |= field == "content";
            if by.is_field == Some(false) && !(field.is_empty() || FIELDS.contains(&field)) {
                return Err(no_such_group(&by.path, &work.task.own_name));
            }
        }
        let mut globs = Vec::new();
        for pattern in &source.patterns {
            let glob = work.input_glob(pattern).await?;
            work.run.executor.locate_input(work, glob.folder()).await;
            globs.push(glob);
        }
        let (mut outputs, written) = (Vec::new(), source.outputs.borrow().clone());
        for (path, is_alike) in written {
            let path = work.run.fill_path(&path).await?.0;
            let target = background::blocking(|| Target::new(path)).await?;
            // What an earlier task has written is there to be read, but not by a loop that is paired with it.
            let is_input = !is_alike && work.run.files.is_placed(&target.path);
            outputs.push((target, is_input));
        }
        let (store, wanted) = (source.store.clone(), Key::ROOT.with(globs.iter().map(|glob| &glob.text)));
        let paths = background::blocking(move || {
            let store = Target::new(store);
            files::matches(&globs, |path| !is_the_runs_own(Path::new(path), &outputs, &store))
        })
        .await??;
        let paths = work.run.without_later_outputs(paths, source.store.clone()).await?;
        if paths.is_empty() {
            return Err(Error::new(
                Code::BadFile,
                "inputFiles matches only files that this run has written.",
            ));
        }
        let ctx = &work.run.ctx;
        let digest = ctx.lasting_journal().is_some() || ctx.journal.is_some() && work.task.asks_a_model();
        let needs = Needs { content, encoding: source.encoding.clone(), digest };
        let id = SourceId::Files { globs: wanted, paths: Key::ROOT.with(&paths) };
        Ok((id, Self { paths: paths.into_iter(), needs, has_warned: false }))
    }

    pub async fn read_next(&mut self, host: &dyn Host) -> Result<ItemValue> {
        let path = self.paths.next().ok_or_else(|| Error::internal("no file is left"))?;
        let needs = self.needs.clone();
        let (file, notice) = background::blocking(move || MatchedFile::read(path, &needs)).await?;
        if let Some(notice) = notice.filter(|_| !self.has_warned) {
            self.has_warned = true;
            host.warn(notice);
        }
        Ok(ItemValue::File(file.into()))
    }
}

/// A resumed run must find the same files as the first, which had yet to make these.
fn is_the_runs_own(path: &Path, outputs: &[(Target, bool)], store: &Target) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // Following the links of every path would be slow.
    let is_named_like = |own: &Target| {
        let stems = [own.path.file_stem(), Path::new(&own.given).file_stem()];
        stems.into_iter().flatten().any(|stem| name.starts_with(&*stem.to_string_lossy()))
    };
    let place = || Target::new(path.to_string_lossy().into());
    let is_output = |(output, is_input): &(Target, bool)| {
        is_named_like(output) && (!is_input && output.is_at(path) || output.has_beside(&place().path))
    };
    // SQLite's journals and the runs' locks add to the store's name.
    let is_of_store = |real: &Path| {
        let (real, store) = (real.to_string_lossy(), store.path.to_string_lossy());
        real.strip_prefix(&*store).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    };
    name.starts_with(".praisonai-")
        || outputs.iter().any(is_output)
        || is_named_like(store) && is_of_store(&place().path)
}
