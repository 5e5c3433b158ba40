//! Takes a loop's items as they end, and writes them in input order on a thread of its own.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::channel::oneshot;

use super::{Line, Table, Target};
use crate::background;
use crate::error::{Error, Result};
use crate::store::journal::Key;

/// Past this many bytes of items behind a slow one, no more start.
const MOST_WAITING: usize = 16 << 20;
/// Past this many bytes on their way to the disk, the loop waits for it.
const LARGEST_BACKLOG: usize = 512 << 10;
/// Lets rows gather, so that a fast loop does not wake the thread for each.
const GATHERING: Duration = Duration::from_millis(1);

pub struct Writer {
    /// The index of the first item that has not ended.
    next: usize,
    waiting: BTreeMap<usize, Line>,
    waiting_bytes: usize,
    lines: Sender<Line>,
    progress: Arc<Progress>,
    done: oneshot::Receiver<Result<Key>>,
}

#[derive(Default)]
struct Progress {
    backlog: AtomicUsize,
    failure: OnceLock<Error>,
}

impl Writer {
    pub fn start(target: Target, file: File, table: Table) -> Result<Self> {
        let ((lines, received), (finish, done)) = (channel(), oneshot::channel());
        let progress = Arc::<Progress>::default();
        let shared = progress.clone();
        let serve = move || {
            let written = write_all(&file, &table, &received, &shared)
                .map_err(|error| target.cannot_write(error))
                .and_then(|digest| target.check_holds(&file).map(|()| digest));
            let _ = finish.send(written.inspect_err(|error| drop(shared.failure.set(error.clone()))));
        };
        std::thread::Builder::new().name("praisonai-output".into()).spawn(serve).map_err(Error::internal)?;
        Ok(Self { next: 0, waiting: BTreeMap::new(), waiting_bytes: 0, lines, progress, done })
    }

    pub fn add(&mut self, index: usize, line: Line) {
        self.waiting_bytes += line.size();
        self.waiting.insert(index, line);
        while let Some(line) = self.waiting.remove(&self.next) {
            self.next += 1;
            self.waiting_bytes -= line.size();
            self.progress.backlog.fetch_add(line.size(), Ordering::Relaxed);
            let _ = self.lines.send(line);
        }
    }

    /// No item should start until an earlier one has ended.
    pub fn is_held_up(&self) -> bool {
        self.waiting_bytes > MOST_WAITING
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

    /// Resolves to a digest of the rows, once they are all on the disk.
    pub async fn close(self) -> Result<Key> {
        drop(self.lines);
        background::wait(self.done).await.map_err(Error::internal)?
    }
}

fn write_all(mut file: &File, table: &Table, lines: &Receiver<Line>, progress: &Progress) -> io::Result<Key> {
    let (mut length, mut digest) = (0, Key::ROOT);
    let mut append = |bytes: Vec<u8>| {
        // A full disk takes a part of what it is given, which would leave half a row.
        file.write_all(&bytes).inspect_err(|_| drop(file.set_len(length)))?;
        length += bytes.len() as u64;
        io::Result::Ok(())
    };
    append(table.encode(true, &[])?)?;
    while let Ok(first) = lines.recv() {
        std::thread::sleep(GATHERING);
        let batch: Vec<Line> = [first].into_iter().chain(lines.try_iter()).collect();
        append(table.encode(false, &batch)?)?;
        for Line { input, output, error, .. } in &batch {
            let [output, error] = [output, error].map(|text| text.as_deref().unwrap_or_default());
            digest = digest.with([&input.json(), output, error]);
        }
        progress.backlog.fetch_sub(batch.iter().map(Line::size).sum(), Ordering::Relaxed);
    }
    file.sync_all().map(|()| digest)
}
