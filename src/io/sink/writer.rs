//! Takes a loop's items as they end, and writes them in input order on a thread of its own.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::Shared;

use super::checksum::RunningChecksum;
use super::reorder::Reorder;
use super::{ChecksumFile, Line, Table, Target};
use crate::core::background;
use crate::core::error::{Error, Result};
use crate::core::key::Key;
use crate::io::system;

/// Past this many bytes on their way to the disk, the loop waits for it.
const LARGEST_BACKLOG: usize = 512 << 10;
/// Lets rows gather, so that a fast loop does not wake the thread for each.
const GATHERING: Duration = Duration::from_millis(1);

pub struct Writer {
    lines: Option<Sender<(usize, Line)>>,
    progress: Arc<Progress>,
    done: Shared<oneshot::Receiver<Result<Written>>>,
}

#[derive(Clone, Copy)]
pub struct Written {
    /// Of the rows, whatever the file's format.
    pub digest: Key,
    /// Of the file's bytes, if it was asked for.
    pub checksum: Option<Key>,
}

#[derive(Default)]
struct Progress {
    backlog: AtomicUsize,
    failure: OnceLock<Error>,
}

impl Writer {
    pub fn start(target: Target, file: File, table: Table, checksums: Option<ChecksumFile>) -> Result<Self> {
        let ((lines, received), (finish, done)) = (channel(), oneshot::channel());
        let progress = Arc::<Progress>::default();
        let shared = progress.clone();
        let serve = move || {
            let write = || {
                let running = checksums.map(|checksums| checksums.create()).transpose()?;
                let mut output = Output { file, table, running, length: 0, digest: Key::ROOT };
                output.write_all(Reorder::new(target.clone()), &received, &shared).map(|()| output)
            };
            let written = write().map_err(|error| target.cannot_write(error)).and_then(|output| {
                target.check_holds(&output.file, output.length)?;
                Ok(Written { digest: output.digest, checksum: output.running.map(|it| it.checksum.key()) })
            });
            let _ = finish.send(written.inspect_err(|error| drop(shared.failure.set(error.clone()))));
        };
        std::thread::Builder::new().name("praisonai-output".into()).spawn(serve).map_err(Error::internal)?;
        Ok(Self { lines: Some(lines), progress, done: done.shared() })
    }

    /// A row is written once all before it have been added.
    pub fn add(&self, index: usize, line: Line) {
        self.progress.backlog.fetch_add(line.size(), Ordering::Relaxed);
        let _ = self.lines.as_ref().map(|lines| lines.send((index, line)));
    }

    /// Resolves when the disk has kept up, and fails if a row could not be written.
    pub async fn ready(&self) -> Result<()> {
        while self.progress.failure.get().is_none()
            && self.progress.backlog.load(Ordering::Relaxed) > LARGEST_BACKLOG
        {
            background::sleep(GATHERING).await?;
        }
        self.progress.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Resolves once the rows are all on the disk. It may be called again.
    pub async fn close(&mut self) -> Result<Written> {
        self.lines = None;
        background::wait(self.done.clone()).await.map_err(Error::internal)?
    }
}

/// The thread's side.
struct Output {
    file: File,
    table: Table,
    running: Option<RunningChecksum>,
    length: u64,
    digest: Key,
}

impl Output {
    fn write_all(
        &mut self,
        mut order: Reorder,
        lines: &Receiver<(usize, Line)>,
        progress: &Progress,
    ) -> io::Result<()> {
        self.append(&self.table.encode(true, &[])?)?;
        while let Ok(first) = lines.recv() {
            std::thread::sleep(GATHERING);
            let mut received = 0;
            for (index, line) in [first].into_iter().chain(lines.try_iter()) {
                received += line.size();
                order.put(index, line)?;
            }
            while self.write_some(&mut order)? {}
            progress.backlog.fetch_sub(received, Ordering::Relaxed);
        }
        system::sync(&self.file)
    }

    /// Says whether any row was next.
    fn write_some(&mut self, order: &mut Reorder) -> io::Result<bool> {
        let (mut batch, mut size) = (Vec::new(), 0);
        while size < LARGEST_BACKLOG
            && let Some(line) = order.take()?
        {
            let [output, error] = [&line.output, &line.error].map(|text| text.as_deref().unwrap_or_default());
            self.digest = self.digest.with([&line.input.json(), output, error]);
            size += line.size();
            batch.push(line);
        }
        if !batch.is_empty() {
            self.append(&self.table.encode(false, &batch)?)?;
        }
        Ok(!batch.is_empty())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.running.as_mut().map_or(Ok(()), |running| running.add(bytes))?;
        // A full disk takes a part of what it is given, which would leave half a row.
        self.file.write_all(bytes).inspect_err(|_| drop(self.file.set_len(self.length)))?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}
