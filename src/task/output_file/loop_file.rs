//! The file that a loop writes. If there is an earlier one, it grows beside that until the loop is through.

use std::cell::Cell;
use std::fs::File;
use std::time::{Duration, Instant};

use super::{Occupant, OutputFile};
use crate::core::background;
use crate::core::error::Result;
use crate::core::key::Key;
use crate::io::sink::{Comparison, Shape, Table, Target, Writer};
use crate::io::system;
use crate::task::{Run, WorkItem};

const PARTIAL: &str = "partial";
/// A loop that takes longer may be watched or killed, so it says beforehand where its rows are.
const LONG: Duration = Duration::from_secs(10);

pub struct LoopFile {
    task: String,
    target: Target,
    /// Where the rows are: at the target, or beside it.
    pub place: Target,
    shape: Shape,
    /// When it began beside the target, until the user is told.
    untold_since: Cell<Option<Instant>>,
    /// The key or the server gave out, too near the end to stop the loop.
    pub is_cut_short: bool,
    pub writer: Writer,
}

impl LoopFile {
    pub async fn open(
        whole: &WorkItem<'_>,
        output: &OutputFile,
        target: Target,
        table: Table,
    ) -> Result<Self> {
        let run = whole.run;
        let is_taken = whole.check_target(output, &target).await?;
        run.remove_own_partial(&target).await?;
        let (place, file): (Target, File) = if is_taken {
            let target = target.clone();
            background::blocking(move || target.create_beside(PARTIAL)).await??
        } else {
            (target.clone(), whole.install(output, &target, String::new(), None, output.overwrite).await?)
        };
        let shape = table.shape();
        let writer = Writer::start(place.clone(), file, table, run.checksum_file(&place))?;
        let untold_since = Cell::new(is_taken.then(Instant::now));
        Ok(Self {
            task: whole.task.name.clone(),
            target,
            place,
            shape,
            untold_since,
            is_cut_short: false,
            writer,
        })
    }

    pub fn warn_if_long(&self, run: &Run) {
        if self.untold_since.get().is_some_and(|since| since.elapsed() > LONG) {
            self.untold_since.set(None);
            let (task, place, target) = (&self.task, &self.place.given, &self.target.given);
            run.host().warn(format!(
                "Task \"{task}\" writes its rows to \"{place}\", which replaces \"{target}\" once the loop is through."
            ));
        }
    }

    /// Resolves to a digest of the rows. A loop that `is_through` tried every item, and not all of them failed.
    pub async fn close(
        &mut self,
        whole: &WorkItem<'_>,
        output: &OutputFile,
        is_through: bool,
    ) -> Result<Key> {
        let all = &whole.run.files.are_overwritten;
        all.set(Some(all.get() != Some(false) && output.overwrite && is_through && !self.is_cut_short));
        let (digest, checksum) = self.finish(whole.run).await?;
        if self.is_beside() && !self.replace_earlier(whole, output, is_through).await? {
            return Ok(digest);
        }
        whole.note_placed(&self.target, checksum);
        Ok(digest)
    }

    async fn finish(&mut self, run: &Run) -> Result<(Key, Option<Key>)> {
        let written = self.writer.close().await?;
        if let Some(checksum) = written.checksum {
            run.store_checksum(&self.place, checksum).await?;
        }
        Ok((written.digest, written.checksum))
    }

    /// Says whether it did.
    async fn replace_earlier(
        &mut self,
        whole: &WorkItem<'_>,
        output: &OutputFile,
        is_through: bool,
    ) -> Result<bool> {
        let (run, target) = (whole.run, &self.target);
        match whole.occupant(output, target).await?.or_refuse(target)? {
            // A job that goes on over several calls, as under a budget, keeps to one file.
            Occupant::Own | Occupant::Unchecked
                if !is_through && self.compare().await? == Comparison::Continues => {}
            _ if !is_through => return Ok(false),
            Occupant::Unchecked if self.compare().await? != Comparison::Loses => {}
            Occupant::Edited | Occupant::Unchecked => whole.set_aside(target).await?,
            Occupant::Own | Occupant::Overwritable
                if self.is_cut_short && self.compare().await? == Comparison::Loses =>
            {
                whole
                    .keep_as(target, "earlier", "would be replaced by a loop whose last rows got no answer")
                    .await?
            }
            // With no `runId`, nothing says that this is the job that wrote the file.
            Occupant::Own
                if run.ctx.lasting_journal().is_none()
                    && run.ctx.journal.is_some()
                    && !output.overwrite
                    && self.compare().await? == Comparison::Loses =>
            {
                whole
                    .keep_as(target, "earlier", "has results of an unfinished run that this one lacks")
                    .await?
            }
            _ => {}
        }
        run.claim(output, target, None).await?;
        let (partial, place, checksums) = (self.place.clone(), target.clone(), run.checksum_file(target));
        background::blocking(move || {
            partial.move_to(&place)?;
            // It is there if the writer of the earlier file was killed.
            checksums.inspect(|checksums| checksums.remove());
            Result::<_>::Ok(())
        })
        .await??;
        self.place = self.target.clone();
        Ok(true)
    }

    async fn compare(&self) -> Result<Comparison> {
        let (shape, earlier, new) = (self.shape.clone(), self.target.clone(), self.place.clone());
        background::blocking(move || shape.compare(&earlier, &new)).await
    }

    fn is_beside(&self) -> bool {
        self.place.path != self.target.path
    }

    /// Warns if the rows are not at the target, and gives the same words for an error's message.
    pub fn tell_place(&self, run: &Run) -> Option<String> {
        let (place, target) = (&self.place.given, &self.target.given);
        let words = self
            .is_beside()
            .then(|| format!("Its rows are in \"{place}\", and \"{target}\" is left as it was."))?;
        run.host().warn(format!("Task \"{}\" did not finish. {words}", self.task));
        Some(words)
    }
}

impl Run {
    /// Ends the files of the loops that a cancellation dropped.
    pub async fn close_dropped_files(&self) {
        for mut file in self.files.dropped.take() {
            if let Err(error) = file.finish(self).await {
                self.host().warn(format!("Task \"{}\": {error}", file.task));
            }
            // The cancellation may have come while it was being renamed.
            let place = file.place.path.clone();
            if background::blocking(move || place.exists()).await.unwrap_or_default() {
                file.tell_place(self);
            }
        }
    }

    /// Removes what an earlier call left beside `target`, unless it was edited. Its rows are in the store.
    async fn remove_own_partial(&self, target: &Target) -> Result<()> {
        if self.ctx.journal.is_none() {
            return Ok(());
        }
        let (place, read) = (target.clone(), self.inputs.paths(|_| true));
        let find = move || {
            let found = place.names_beside(PARTIAL).take_while(|partial| partial.path.is_file());
            let unread = found.filter(|partial| !read.iter().any(|input| partial.is(input)));
            // A call that ended just as it made the file has left it empty and unclaimed.
            unread
                .map(|partial| (partial.path.metadata().is_ok_and(|file| file.len() == 0), partial))
                .collect::<Vec<_>>()
        };
        for (is_empty, partial) in background::blocking(find).await? {
            if !self.files.is_output(&partial.path)
                && (is_empty || self.is_own(&partial, None).await.unwrap_or_default())
            {
                let checksums = self.checksum_file(&partial);
                background::blocking(move || {
                    system::remove(&partial.path);
                    checksums.inspect(|checksums| checksums.remove());
                })
                .await?;
            }
        }
        Ok(())
    }
}
