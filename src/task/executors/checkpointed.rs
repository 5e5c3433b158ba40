//! The store of a run with no `runId` in which a model's loop writes a file. It lies beside that file until the
//! run completes, and holds only the models' answers and which files the run wrote.

use std::path::{Path, PathBuf};

use super::Executor;
use crate::agent::RunContext;
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::core::template::Template;
use crate::host::Host;
use crate::store::journal::Journal;
use crate::task::keys::KeyState;
use crate::task::output_file::{check_parts, fill};
use crate::task::{Resume, RunInput, Source, Task, Variables, with_steps};

/// In bytes. The names of the store's log and lock are longer, and must fit too.
const LONGEST_NAME: usize = 150;

struct Place {
    store: PathBuf,
    /// Names what the loop reads. A loop over something else is another job, to which the output is foreign.
    job: String,
}

impl Place {
    /// A handler may yet set the variables in a path, so these are the paths as the run's start knows them.
    async fn of(host: &dyn Host, input: &RunInput, tasks: &[Task]) -> Option<Self> {
        let (output, looping) = with_steps(tasks).into_iter().find_map(|task| {
            task.output_file.as_ref().zip(task.looping.as_ref()).filter(|_| task.asks_a_model())
        })?;
        let sources: Vec<&Template> = match &looping.source {
            Source::File(path, _) => vec![path],
            Source::Files(globs) => globs.patterns.iter().collect(),
            Source::List(_) | Source::Results(_) => Vec::new(),
        };
        let paths = input.paths_in(sources.iter().copied().chain([&output.path]));
        let variables = host.unless_cancelled(Variables::at_start(host, paths)).await?.ok()?;
        check_parts(&output.path, &variables).ok()?;
        let path = PathBuf::from(fill(&output.path, &variables).0);
        let folder = path.ancestors().skip(1).find(|folder| !folder.to_string_lossy().contains("{{"))?;
        let job = Key::ROOT.with(sources.iter().map(|source| fill(source, &variables).0)).to_string();
        let name = path.file_name()?.to_string_lossy();
        // Jobs whose paths differ only once a handler has run must not remove each other's store.
        let is_plain = name.len() <= LONGEST_NAME && !path.to_string_lossy().contains("{{");
        let name = if is_plain { name.into() } else { Key::ROOT.with([&*name, &job]).to_string() };
        Some(Self { store: folder.join(format!(".praisonai-{name}.db")), job })
    }

    /// A real run goes ahead without a store that it cannot read.
    async fn view(&self) -> Option<Journal> {
        Journal::view_temporary(self.store.clone(), &self.job).await.ok()?
    }
}

impl Executor {
    /// Chooses that of a run with no `runId`. If there can be no store, the run goes ahead without one.
    pub async fn without_id(
        ctx: &mut RunContext,
        input: &RunInput,
        tasks: &[Task],
    ) -> Result<(Self, KeyState)> {
        let local = || Ok((Self::Local, KeyState::default()));
        // A run that another one stores needs no store of its own.
        // Nor could a later run tell whether the answers are its own user's, with a context and no session.
        if ctx.storing_run().is_some() || ctx.is_for_unknown_user() {
            return local();
        }
        let Some(Place { store, job }) = Place::of(&*ctx.host, input, tasks).await else { return local() };
        let journal = match Journal::temporary(store.clone(), &ctx.in_session(job)).await {
            Ok(journal) => journal,
            Err(error) => {
                // If the folder is at fault, the output file says so.
                if error.code != Code::RunLocked && exists(&store).await {
                    ctx.host.warn(format!("{error} This run's answers are not kept. Delete that file."));
                }
                return local();
            }
        };
        let begun = begun(&journal);
        match journal.find(begun)? {
            None => journal.put(begun, String::new(), None),
            Some(_) => ctx.host.warn(format!(
                "Going on from an unfinished run, with the answers in \"{}\". To start over, delete that file and the output.",
                store.display()
            )),
        }
        let keys = KeyState::open(&*ctx.host, &journal, &with_steps(tasks), None).await?;
        journal.note_start();
        ctx.journal = Some(Box::new(journal));
        Ok((Self::Checkpointed, keys))
    }

    /// The store that a run with no `runId` would go on from, to be read only.
    pub async fn view_unfinished(host: &dyn Host, input: &RunInput, tasks: &[Task]) -> Option<Journal> {
        Place::of(host, input, tasks).await?.view().await
    }

    /// Refuses to begin a `runId` whose rows an unfinished run with none has paid for. Their keys differ.
    pub async fn check_new_id(host: &dyn Host, input: &RunInput, tasks: &[Task]) -> Result<()> {
        let Some(Resume { run_id, path: Some(path), .. }) = &input.resume else { return Ok(()) };
        let Some(place) = Place::of(host, input, tasks).await else { return Ok(()) };
        let Some(unfinished) = place.view().await else { return Ok(()) };
        if unfinished.find(begun(&unfinished))?.is_none()
            || Journal::view(path.into(), run_id).await?.is_some()
        {
            return Ok(());
        }
        Err(Error::option(format!(
            "An unfinished run with no runId has answers in \"{}\", which the runId \"{run_id}\" would pay for again. Run without a runId to go on from them. To start over, delete that file and the output.",
            place.store.display()
        )))
    }
}

/// Marks a store as one that a job has used.
fn begun(journal: &Journal) -> Key {
    journal.root.with(["begun"])
}

async fn exists(path: &Path) -> bool {
    let path = path.to_owned();
    background::blocking(move || path.is_file()).await.unwrap_or_default()
}
