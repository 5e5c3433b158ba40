//! An iterable that the host holds. Its items come one at a time, each when the loop has room for it.

use std::collections::VecDeque;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::{Items, Supply, listed_value};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::ids::TaskRunId;
use crate::core::sample::Reservoir;
use crate::host::Host;
use crate::host::request::{CloseIterable, Pull, PulledItem};
use crate::io::rows::Row;
use crate::task::{Executor, WorkItem};

const PULLED_PER_TURN: usize = 256;

pub struct Iterable {
    task_run: TaskRunId,
    paths: Vec<String>,
    limit: usize,
    /// Kept between waits, so that no item is lost when a wait is given up.
    pull: Option<LocalBoxFuture<'static, Result<Option<PulledItem>>>>,
    /// For an output file: the items that have come and are not taken yet, as JSON.
    pub(super) json: VecDeque<String>,
    pub(super) failure: Option<Error>,
    pub(super) has_ended: bool,
}

impl Iterable {
    pub(super) fn new(task_run: TaskRunId, paths: Vec<String>, limit: Option<usize>) -> Self {
        let limit = limit.unwrap_or(usize::MAX);
        Self {
            task_run,
            paths,
            limit,
            pull: None,
            json: VecDeque::new(),
            failure: None,
            has_ended: limit == 0,
        }
    }
}

impl Items {
    /// If so, `total` counts only the items that have come so far.
    pub fn is_iterable(&self) -> bool {
        matches!(self.supply, Supply::Iterable(_))
    }

    /// Whether more may come than `total`.
    pub fn is_open(&self) -> bool {
        matches!(&self.supply, Supply::Iterable(source) if !source.has_ended)
    }

    /// Whether it is not known yet if there is a next item.
    pub fn is_awaited(&self) -> bool {
        matches!(&self.supply, Supply::Iterable(source) if !source.has_ended && source.failure.is_none())
            && self.batch.is_empty()
    }

    /// Resolves when that is known. It may be dropped and called again.
    pub async fn arrival(&mut self, host: &dyn Host) {
        let is_awaited = self.is_awaited();
        let (Supply::Iterable(source), true) = (&mut self.supply, is_awaited) else { return };
        let request = Pull { visit: source.task_run, json: self.has_output_file, unwanted: None };
        let ask = || host.query(request).map(|reply| reply.into_json(Code::BadVariable)).boxed_local();
        let pulled = source.pull.get_or_insert_with(ask).await;
        source.pull = None;
        match pulled {
            Ok(Some(PulledItem { item, json })) => {
                self.batch.push_back(listed_value(&source.paths, item));
                (self.total, self.available) = (self.total + 1, self.total + 1);
                source.json.extend(json);
                source.has_ended = self.total == source.limit;
            }
            Ok(None) => source.has_ended = true,
            Err(error) => source.failure = Some(error),
        }
    }

    /// For a sample, reads the iterable to its end, and holds no more items at a time than the sample has.
    pub async fn draw(&mut self, host: &dyn Host, size: Option<usize>) -> Result<()> {
        let (Supply::Iterable(source), Some(size)) = (&mut self.supply, size) else { return Ok(()) };
        let (mut reservoir, mut unwanted) = (Reservoir::new(size), None);
        loop {
            let request = Pull { visit: source.task_run, json: self.has_output_file, unwanted };
            let Some(pulled) = host.query(request).await.into_json(Code::BadVariable)? else { break };
            unwanted = reservoir.offer(self.available, pulled);
            self.available += 1;
            if self.available.is_multiple_of(PULLED_PER_TURN) {
                background::yield_now().await;
            }
        }
        let (picks, items) = reservoir.finish();
        (self.picks, self.total, source.has_ended) = (picks, items.len(), true);
        for PulledItem { item, json } in items {
            self.batch.push_back(listed_value(&source.paths, item));
            source.json.extend(json);
        }
        Ok(())
    }

    /// An output file takes its columns from the first item, since no other is known when it is begun.
    pub async fn learn_columns(&mut self, host: &dyn Host) -> Result<()> {
        self.arrival(host).await;
        let (Supply::Iterable(source), Some(columns)) = (&self.supply, &mut self.columns) else {
            return Ok(());
        };
        source.json.iter().try_for_each(|json| columns.add(&Row::of_json(json.clone())))?;
        columns.is_partial = true;
        source.failure.clone().map_or(Ok(()), Err)
    }
}

/// Closes a loop's iterable however the loop ends. A cancellation drops it.
pub struct Closer<'a>(Option<(&'a dyn Host, TaskRunId)>);

impl<'a> Closer<'a> {
    pub fn new(whole: &WorkItem<'a>) -> Self {
        Self(Some((whole.run.host(), whole.task_run)))
    }

    pub async fn close(mut self) {
        if let Some((host, visit)) = self.0.take() {
            host.query(CloseIterable { visit }).await;
        }
    }
}

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        if let Some((host, visit)) = self.0 {
            host.notify(CloseIterable { visit }.into());
        }
    }
}

/// Another worker may take over as the leader at any time, and would have to read the items again.
pub fn check_executor(executor: &Executor) -> Result<()> {
    let message = "On workers, loopOver needs an array, a Set or a Map, since any other iterable can be read only in \
        its own process. Put its items in an array, or in a file for inputFile.";
    if matches!(executor, Executor::Remote(_)) { Err(Error::new(Code::BadVariable, message)) } else { Ok(()) }
}
