//! A task's `outputFile`: which file it means in this run, and whether that may be written.

mod loop_file;
mod ownership;
mod run_files;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Deserialize;

pub use self::loop_file::LoopFile;
use self::ownership::Origin;
pub use self::run_files::RunFiles;
use super::{Branch, ExecutionState, Run, Source, Task, Variables, WorkItem, with_steps};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::core::template::Template;
use crate::io::sink::{Checksum, Format, Target};
use crate::io::system;
use crate::output::Accepted;

const IS_INPUT: &str = "It is a task's inputFile, which is never overwritten. Choose another path.";
const IS_FOREIGN: &str =
    "It exists, and this run did not write it. Choose another path, or set overwrite: true.";
const IS_REVISITED: &str = "An earlier visit of this loop wrote it, and those rows would be lost. \
    Put a variable that changes with each visit in the path, or set overwrite: true.";

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct OutputFileSpec {
    path: String,
    overwrite: Option<bool>,
    /// The path of the team's run store.
    store: String,
}

pub struct OutputFile {
    pub path: Template,
    overwrite: bool,
    store: PathBuf,
    /// The `inputFile` of every task in the team.
    inputs: Rc<[Template]>,
}

/// What is at a target now.
enum Occupant {
    Nothing,
    /// The run wrote it, and it is as written.
    Own,
    /// The run wrote it, and someone has changed it since.
    Edited,
    /// The run wrote it, and it cannot be told whether it has changed.
    Unchecked,
    /// Any other file, where the task has `overwrite`.
    Overwritable,
    /// With why it must stay.
    Kept(&'static str),
}

impl Occupant {
    fn or_refuse(self, target: &Target) -> Result<Self> {
        match self {
            Self::Kept(why) => Err(target.error(why)),
            replaceable => Ok(replaceable),
        }
    }
}

impl OutputFile {
    pub fn new(OutputFileSpec { path, overwrite, store }: OutputFileSpec) -> Self {
        Self {
            path: Template::parse(path),
            overwrite: overwrite == Some(true),
            store: store.into(),
            inputs: Rc::new([]),
        }
    }

    /// Checks the tasks' output options, and tells each output file of the team's input files.
    pub fn link(tasks: &mut [Task]) -> Result<()> {
        let input = |task: &Task| match &task.looping.as_ref()?.source {
            Source::File(path, _) => Some(Template::parse(path.text().into())),
            Source::List(_) | Source::Files(_) | Source::Results(_) => None,
        };
        let inputs: Rc<[Template]> = tasks.iter().filter_map(input).collect();
        tell_globs(&with_steps(tasks));
        for task in tasks {
            check_options(task).map_err(|error| error.within(format_args!("Task \"{}\"", task.name)))?;
            if let Some(output) = &mut task.output_file {
                output.inputs = inputs.clone();
            }
        }
        Ok(())
    }
}

/// Gives each glob the output files, which it must not match.
fn tell_globs(tasks: &[&Task]) {
    for looping in tasks.iter().filter_map(|task| task.looping.as_ref()) {
        let Source::Files(globs) = &looping.source else { continue };
        let output = |task: &&Task| {
            let is_alike =
                task.looping.as_ref().is_some_and(|own| own.source.is_written_like(&looping.source));
            Some((Rc::new(Template::parse(task.output_file.as_ref()?.path.text().into())), is_alike))
        };
        globs.outputs.replace(tasks.iter().filter_map(output).collect());
    }
}

fn check_options(task: &Task) -> Result<()> {
    let Some(looping) = task.looping.as_ref().filter(|_| task.has_rows()) else { return Ok(()) };
    match task.output_file.as_ref().map(|output| output.path.text()) {
        None if !looping.keep_results => {
            Err(Error::option("keepResults: false needs an outputFile, or the results would be lost."))
        }
        _ if !looping.keep_results && matches!(task.branch.as_deref(), Some(Branch::When(_))) => Err(
            Error::option("keepResults: false leaves when no output to judge. Put it on a task after this."),
        ),
        Some(path) if !path.ends_with('}') => Format::of(path).map(drop),
        _ => Ok(()),
    }
}

impl Run {
    /// A path with its variables filled, and the first `{{slot}}` that is not one.
    pub async fn fill_path(&self, path: &Template) -> Result<(String, Option<String>)> {
        Ok(fill(path, &self.variables_in(path).await?))
    }

    async fn variables_in(&self, path: &Template) -> Result<Variables> {
        Variables::fetch(self, self.input.paths_in([path].into_iter())).await
    }
}

pub(super) fn fill(path: &Template, variables: &Variables) -> (String, Option<String>) {
    let unfilled = path.slots().find(|slot| slot.doubled && variables.get(slot.name).is_none());
    (path.fill(|slot| variables.get(slot.name)), unfilled.map(|slot| slot.name.into()))
}

/// A value may choose the folder only if it is the whole path.
pub(super) fn check_parts(path: &Template, variables: &Variables) -> Result<()> {
    let is_whole = path.slots().count() == 1 && path.fill(|_| Some("")).is_empty();
    // Two values of one dot each would make `..`.
    let leads_away = |value: &str| {
        value.contains(std::path::is_separator)
            || system::is_drive_or_stream(value)
            || matches!(value, "." | "..")
    };
    match path.slots().find(|slot| !is_whole && variables.get(slot.name).is_some_and(leads_away)) {
        Some(slot) => Err(Error::new(
            Code::BadVariable,
            format!(
                "\"{}\" fills only a part of outputFile, so it cannot hold a path separator, or be \".\" or \"..\". To choose the folder, put the whole path in one variable.",
                slot.name
            ),
        )),
        None => Ok(()),
    }
}

impl WorkItem<'_> {
    /// Where the task will write, if it may. Touches nothing.
    pub async fn choose_target(&self, output: &OutputFile) -> Result<Target> {
        let variables = self.run.variables_in(&output.path).await?;
        check_parts(&output.path, &variables)?;
        let (given, unfilled) = fill(&output.path, &variables);
        if let Some(slot) = unfilled {
            let message = format!("outputFile holds {{{{{slot}}}}}, which is not a run variable.");
            return Err(Error::new(Code::BadVariable, message));
        }
        let target = background::blocking(|| Target::new(given)).await?;
        let (writer, is_placed) = self.run.files.reserve(&target, self.task.id);
        if writer != self.task.id && !output.overwrite {
            return Err(target.error("Another task of this run writes it. Give each its own file."));
        }
        if self.task.has_rows() && is_placed && !output.overwrite {
            return Err(target.error(IS_REVISITED));
        }
        Ok(target)
    }

    async fn occupant(&self, output: &OutputFile, target: &Target) -> Result<Occupant> {
        // In a cycle, a task writes its own file again after later tasks have read it.
        let is_rewrite = self.run.files.was_placed_by(target, self.task.id);
        let read = self.run.inputs.paths(|reader| !is_rewrite || reader == self.task.id);
        let mut inputs = Vec::new();
        for input in output.inputs.iter() {
            inputs.push(self.run.fill_path(input).await?.0);
        }
        let (store, place) = (output.store.clone(), target.clone());
        let look = move || {
            let is_input = inputs.iter().any(|input| place.is(Path::new(input)));
            (place.existing(), place.is_part_of(&store), read.iter().any(|read| place.is(read)), is_input)
        };
        let (existing, is_store, was_read, is_input) = background::blocking(look).await?;
        if is_store {
            return Ok(Occupant::Kept("It is the team's run store. Choose another path."));
        }
        Ok(match existing? {
            None => Occupant::Nothing,
            Some(_) if was_read => Occupant::Kept(IS_INPUT),
            Some(identity) => match self.run.origin(self.task, output, target, &identity).await? {
                // Also a file that the run wrote for a later task to read.
                Origin::Own => Occupant::Own,
                Origin::Edited => Occupant::Edited,
                Origin::Unchecked => Occupant::Unchecked,
                Origin::Foreign if is_input => Occupant::Kept(IS_INPUT),
                Origin::Foreign if output.overwrite => Occupant::Overwritable,
                Origin::Foreign => Occupant::Kept(IS_FOREIGN),
            },
        })
    }

    /// Resolves to whether there is a file to replace.
    pub async fn check_target(&self, output: &OutputFile, target: &Target) -> Result<bool> {
        Ok(!matches!(self.occupant(output, target).await?.or_refuse(target)?, Occupant::Nothing))
    }

    /// Puts a file with `contents` at the target, still open for more.
    async fn install(
        &self,
        output: &OutputFile,
        target: &Target,
        contents: String,
        checksum: Option<Key>,
        may_replace: bool,
    ) -> Result<File> {
        let place = target.clone();
        let (draft, place) = background::blocking(move || (place.draft(contents.as_bytes()), place)).await?;
        let draft = draft?;
        self.run.claim(output, target, checksum).await?;
        self.note_placed(target, checksum);
        background::blocking(move || place.install(draft, may_replace)).await?
    }

    /// Gives the file at `target` another name, so that a person's edits outlive its replacement.
    async fn set_aside(&self, target: &Target) -> Result<()> {
        self.keep_as(target, "edited", "is not as this run wrote it").await
    }

    async fn keep_as(&self, target: &Target, label: &'static str, why: &str) -> Result<()> {
        let place = target.clone();
        let reserve = move || match place.path.metadata() {
            Ok(found) if found.len() == 0 => Ok(None),
            _ => place.create_beside(label).map(|(kept, _)| Some((place, kept))),
        };
        let Some((place, kept)) = background::blocking(reserve).await?? else { return Ok(()) };
        self.run.host().warn(format!(
            "Task \"{}\": \"{}\" {why}, so it is kept as \"{}\".",
            self.task.name, target.given, kept.given
        ));
        background::blocking(move || place.move_to(&kept)).await?
    }

    pub async fn write_result(&self, output: &OutputFile, target: &Target, text: String) -> Result<()> {
        let (checksum, text) =
            background::compute(text.len(), || (Checksum::of(text.as_bytes()), text)).await?;
        let occupant = self.occupant(output, target).await?.or_refuse(target)?;
        if matches!(occupant, Occupant::Edited | Occupant::Unchecked)
            && !self.run.is_own(target, Some(checksum)).await?
        {
            self.set_aside(target).await?;
        }
        let may_replace = output.overwrite || !matches!(occupant, Occupant::Nothing);
        self.install(output, target, text, Some(checksum), may_replace).await.map(drop)
    }

    /// Where the task will write, once that is known to work.
    pub async fn try_target(&self, output: &OutputFile) -> Result<Target> {
        let target = self.choose_target(output).await?;
        self.check_target(output, &target).await?;
        background::blocking(move || target.draft(&[]).map(|_| target)).await?
    }

    /// Tries the path before the result is paid for, and then writes that whole.
    pub(super) async fn produce_into(
        &self,
        output: &OutputFile,
        variables: &Variables,
        state: &mut ExecutionState,
    ) -> Result<Accepted> {
        let target = self.try_target(output).await?;
        let accepted = self.produce(variables, state).await?;
        self.write_result(output, &target, accepted.raw.to_string()).await?;
        Ok(accepted)
    }
}
