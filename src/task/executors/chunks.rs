//! The remote executor's pool: gathers a loop's items into chunks, and takes them back in input order
//! where that matters to their handlers.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Instant;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use super::remote::{ChunkResult, PendingItem, Remote, prepare_all};
use super::{Attempt, Ended};
use crate::core::background;
use crate::core::error::Error;
use crate::host::remote::Round;
use crate::task::Variables;
use crate::task::pool::Event;

const MOST_ITEMS: usize = 250;
const MOST_BYTES: usize = 1 << 20;
/// A loop's concurrency is shared out among this many jobs, and more if each would otherwise get over `MOST_PER_JOB`.
const JOBS: usize = 32;
const MOST_PER_JOB: usize = 16;
/// So many rounds of jobs that a part-filled last one costs little.
const ROUNDS: usize = 12;
/// How many chunks may be over while an earlier one is not, for each that may run.
const AHEAD: usize = 4;

pub struct Chunks<'a> {
    remote: &'a Remote,
    variables: &'a Variables,
    /// How many chunks run at once, how many items each has at most, and how many of those run at once.
    jobs: usize,
    length: usize,
    share: usize,
    /// The part of the loop's concurrency that no job has.
    free: usize,
    /// These are prepared together, since recall and attachments may be slow.
    offered: Vec<Option<Attempt<'a>>>,
    /// Prepared items, and their bytes.
    unsent: VecDeque<PendingItem<'a>>,
    bytes: usize,
    /// Each resolves to its chunk's number and share, when it was sent, and its result.
    running: FuturesUnordered<LocalBoxFuture<'a, (usize, usize, Instant, ChunkResult<'a>)>>,
    sent: usize,
    /// The numbers of the chunks that are running or `over`.
    unsettled: BTreeSet<usize>,
    /// Chunks that wait for an earlier one.
    over: BTreeMap<usize, (Instant, ChunkResult<'a>)>,
    ended: VecDeque<Ended<'a>>,
    /// Its handlers have clashed over a variable, so one chunk runs at a time.
    takes_turns: bool,
    is_cancelled: bool,
}

impl<'a> Chunks<'a> {
    pub fn new(remote: &'a Remote, variables: &'a Variables, total: usize, concurrency: usize) -> Self {
        let concurrency = concurrency.min(total).max(1);
        let share = concurrency.div_ceil(JOBS).min(MOST_PER_JOB);
        let jobs = concurrency.div_ceil(share);
        Self {
            remote,
            variables,
            jobs,
            length: (total / (jobs * ROUNDS)).clamp(share, MOST_ITEMS),
            share,
            free: concurrency,
            offered: Vec::new(),
            unsent: VecDeque::new(),
            bytes: 0,
            running: FuturesUnordered::new(),
            sent: 0,
            unsettled: BTreeSet::new(),
            over: BTreeMap::new(),
            ended: VecDeque::new(),
            takes_turns: false,
            is_cancelled: false,
        }
    }

    /// Items are taken only for a job that can go at once, so that few go after the driver has stopped.
    pub fn has_room(&self) -> bool {
        self.ended.is_empty()
            && self.offered.len() < self.jobs.min(MOST_PER_JOB)
            && self.may_send()
            && !self.is_full()
    }

    pub fn offer(&mut self, attempt: Option<Attempt<'a>>) {
        self.offered.push(attempt);
    }

    pub async fn event(&mut self) -> Event<Ended<'a>> {
        if let Some(ended) = self.ended.pop_front() {
            return Event::Ended(ended);
        }
        let no_more_come = self.has_room();
        if !self.offered.is_empty() {
            for pending in prepare_all(self.offered.drain(..).flatten(), self.variables).await {
                self.bytes += pending.size();
                self.unsent.push_back(pending);
            }
            background::yield_now().await;
        } else if self.may_send() && !self.unsent.is_empty() && (no_more_come || self.is_full()) {
            self.send();
        } else if let Some((number, share, began, result)) = self.running.next().await {
            self.free += share;
            self.receive(number, began, result).await;
        } else if self.is_cancelled {
            // The host cancels the run as soon as its jobs are back.
            std::future::pending::<()>().await;
        } else {
            return Event::Empty;
        }
        Event::Room
    }

    fn may_send(&self) -> bool {
        let window = if self.takes_turns { 1 } else { self.jobs * AHEAD };
        self.free > 0
            && self.unsettled.len() < window
            && !self.is_cancelled
            && !self.over.values().any(|(_, result)| result.is_last)
    }

    /// New items are cut at the same indexes whoever leads, so that a new leader finds the jobs under way.
    /// Items that have been sent before go together, as block `None`.
    fn block_of(&self, index: usize, is_new: bool) -> Option<usize> {
        is_new.then_some(index / self.length)
    }

    /// Whether the next chunk has all its items.
    fn is_full(&self) -> bool {
        let offered = self.offered.iter().flatten().map(|one| (one.work.place(), one.state.is_none()));
        let mut items = self.unsent.iter().map(|one| (one.work.place(), one.is_new)).chain(offered);
        let Some(first) = items.next() else { return false };
        let (last, is_new) = items.next_back().unwrap_or(first);
        self.block_of(last + 1, is_new) != self.block_of(first.0, first.1)
            || !is_new && self.unsent.len() + self.offered.len() >= self.length
            || self.bytes >= MOST_BYTES
    }

    fn send(&mut self) {
        let block_of = |pending: &PendingItem| self.block_of(pending.work.place(), pending.is_new);
        let block = self.unsent.front().and_then(block_of);
        let (mut count, mut bytes) = (0, 0);
        while let Some(next) = self.unsent.get(count).filter(|next| block_of(next) == block)
            && bytes < MOST_BYTES
        {
            (count, bytes) = (count + 1, bytes + next.size());
        }
        let items = self.unsent.drain(..count).collect();
        let (number, share, began) = (self.sent, self.share.min(self.free).min(count), Instant::now());
        (self.sent, self.free, self.bytes) = (number + 1, self.free - share, self.bytes - bytes);
        self.unsettled.insert(number);
        let job =
            self.remote.dispatch(items, share, if block.is_some() { Round::First } else { Round::Retry });
        self.running.push(job.map(move |result| (number, share, began, result)).boxed_local());
    }

    async fn receive(&mut self, number: usize, began: Instant, result: ChunkResult<'a>) {
        let mut early = result.is_independent().then_some(number);
        self.over.insert(number, (began, result));
        while let Some(next) = early.take().or_else(|| self.unsettled.first().copied())
            && let Some((began, result)) = self.over.remove(&next)
        {
            self.unsettled.remove(&next);
            let ChunkResult { mut items, halt, cancelled, clashed, .. } = self.remote.settle(result).await;
            self.is_cancelled |= cancelled;
            self.takes_turns |= clashed;
            self.ended.extend(halt.map(Ended::Halted));
            // The driver may pause or stop now, so it must say again what is to be sent.
            let is_cut_short = |item: &PendingItem| {
                item.outcome
                    .as_ref()
                    .is_none_or(|outcome| outcome.as_ref().is_err_and(Error::suggests_outage))
            };
            if items.iter().any(is_cut_short) {
                items.extend(self.unsent.drain(..));
                self.bytes = 0;
            }
            for PendingItem { work, state, outcome, is_last, .. } in items {
                self.ended.push_back(match outcome {
                    Some(outcome) => Ended::with(work, state, outcome, is_last, began).await,
                    None => Ended::Unstarted(Attempt { work, state: Some(state.into()), is_last }),
                });
            }
            background::yield_now().await;
        }
    }
}
