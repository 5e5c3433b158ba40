//! The files that a run's leader reads for a row's steps, since the worker that gets the row may not have them.
//!
//! They are known by their paths. A path that only comes about on the worker is not among them, and is read there.

use std::rc::Rc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::core::background;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::key::Key;
use crate::core::template::Template;
use crate::host::HostRequest;
use crate::io::attachment::{self, Attachment, is_url};
use crate::io::sink::{Checksum, Target};
use crate::task::prepare::Prepared;
use crate::task::prompt::Prompter;
use crate::task::{Executor, Source, Task, WorkItem};

#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct StepFile {
    path: String,
    content: StepFileContent,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
enum StepFileContent {
    Image(Result<Attachment, Error>),
    Attachment(Result<Attachment, Error>),
    /// An `inputFile` may be of any size, so only its checksum travels.
    Rows(Key),
}

impl StepFile {
    pub fn size(&self) -> usize {
        match &self.content {
            StepFileContent::Image(Ok(file)) | StepFileContent::Attachment(Ok(file)) => file.content().len(),
            _ => 0,
        }
    }
}

/// The leader's files, each with how this machine's own file at that path was when the row began.
#[derive(Default)]
pub struct SentFiles(Vec<(Rc<StepFile>, Option<Stamp>)>);

type Stamp = (u64, Option<SystemTime>);

fn stamp(path: &str) -> Option<Stamp> {
    std::fs::metadata(path).ok().map(|found| (found.len(), found.modified().ok()))
}

impl SentFiles {
    pub fn new(files: &[Rc<StepFile>]) -> Self {
        Self(files.iter().map(|file| (file.clone(), stamp(&file.path))).collect())
    }

    /// Nothing once a step has written the file, since the leader's is then out of date.
    fn at(&self, path: &str) -> impl Iterator<Item = &StepFileContent> {
        let current = self.0.iter().filter(move |(file, before)| file.path == path && *before == stamp(path));
        current.map(|(file, _)| &file.content)
    }
}

impl Task {
    fn rows_file(&self) -> Option<&Template> {
        if let Source::File(path, _) = &self.looping.as_ref()?.source { Some(path) } else { None }
    }
}

impl WorkItem<'_> {
    /// Adds the files that its team's steps name, as far as that is known before any of them runs.
    pub(in crate::task) async fn load_step_files(&self, prepared: &mut Prepared) -> Result<()> {
        let reads_a_file = |step: &&Task| !step.attachments.is_empty() || step.rows_file().is_some();
        let Some(team) = self.task.team.as_ref().filter(|_| self.task.all_steps().iter().any(reads_a_file))
        else {
            return Ok(());
        };
        let (run, _) = self.open_inner_run(Executor::Local, prepared, &mut self.new_state())?;
        let loaded = async {
            for task in team.steps() {
                let (task_run, context) = (run.first_run(), self.context.clone());
                let step = WorkItem {
                    run: &run,
                    task,
                    task_run,
                    item: None,
                    context,
                    degraded: false,
                    fields: None,
                };
                step.load_own_files(&mut prepared.step_files).await?;
                Box::pin(step.load_step_files(prepared)).await?;
            }
            Ok(())
        };
        let loaded = loaded.await;
        run.host().notify(HostRequest::TeamDropped { work_id: self.id() });
        loaded
    }

    /// A path that cannot be filled is left to the step, which may never be reached.
    async fn load_own_files(&self, files: &mut Vec<Rc<StepFile>>) -> Result<()> {
        if let Some(template) = self.task.rows_file()
            && let Ok(path) = self.input_path(template).await
            && let Some(checksum) = checksum_of(&path).await?
        {
            files.push(StepFile { path, content: StepFileContent::Rows(checksum) }.into());
        }
        if self.task.attachments.is_empty() {
            return Ok(());
        }
        let Ok(variables) = self.variables().await else { return Ok(()) };
        let prompter = Prompter::new(self, &variables);
        for at in 0..self.task.attachments.len() {
            let Ok(source) = self.attachment_source(at, &prompter).await else { continue };
            let is_loaded = |file: &Rc<StepFile>| {
                file.path == source.location && file.content.as_kind_of(&source).is_some()
            };
            if !is_url(&source.location) && !files.iter().any(is_loaded) {
                let kind = if source.is_image { StepFileContent::Image } else { StepFileContent::Attachment };
                files.push(
                    StepFile { path: source.location.clone(), content: kind(source.load().await) }.into(),
                );
            }
        }
        Ok(())
    }

    pub(in crate::task) fn was_sent(&self, path: &str) -> bool {
        self.run.inner.iter().any(|run| run.sent.at(path).next().is_some())
    }

    /// What the leader found there, if it looked.
    pub(in crate::task) fn sent_attachment(&self, source: &attachment::Source) -> Option<Result<Attachment>> {
        self.run.inner.as_ref()?.sent.at(&source.location).find_map(|file| file.as_kind_of(source)).cloned()
    }

    /// Fails if the leader has an `inputFile` at `path` that this worker lacks.
    pub async fn check_same_input(&self, path: &str) -> Result<()> {
        for file in self.run.inner.iter().flat_map(|run| run.sent.at(path)) {
            if let StepFileContent::Rows(leaders) = file
                && checksum_of(path).await? != Some(*leaders)
            {
                let why = "This worker's copy is missing, or is not the leader's. A step's inputFile must be on every worker.";
                return Err(Error::new(Code::BadFile, format!("File \"{}\": {why}", excerpt(path))));
            }
        }
        Ok(())
    }
}

impl StepFileContent {
    fn as_kind_of(&self, source: &attachment::Source) -> Option<&Result<Attachment>> {
        match (self, source.is_image) {
            (Self::Image(file), true) | (Self::Attachment(file), false) => Some(file),
            _ => None,
        }
    }
}

/// `None` if it cannot be read.
async fn checksum_of(path: &str) -> Result<Option<Key>> {
    let file = path.to_owned();
    background::blocking(|| {
        let file = Target::new(file);
        file.path.is_file().then(|| Checksum::of_file(&file).ok())?
    })
    .await
}
