//! The rows that are under way: whether they all wait for a batch, and how many a loop may start.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::future::{Either, select};
use tokio::sync::{Mutex, Notify};

use crate::core::background;
use crate::core::ids::TaskRunId;
use crate::host::{CallSite, Gate, WorkId};

const MOST_ROWS: usize = 50_000;
/// Of the requests of one loop's rows.
const MOST_BYTES: usize = 200_000_000;
/// If no permit comes free for this long, the code that has them may be waiting for the code that lent one.
const LONGEST_RECLAIM: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Rows {
    under_way: RefCell<HashMap<WorkId, Rc<Row>>>,
    /// The rows that have no request waiting, and the loops that wait for their source.
    busy: Cell<usize>,
    activity: Cell<u64>,
    /// By loop: the bytes of its requests, and their number.
    sizes: RefCell<HashMap<TaskRunId, (usize, usize)>>,
    resized: Notify,
    reclaiming: Mutex<()>,
}

struct Row {
    waits: Cell<usize>,
    gate: Option<Gate>,
    /// Its code waits for a batch, so another row has its place in the gate.
    has_lent: Cell<bool>,
}

/// Runs its function when it is dropped.
struct Guard<F: FnMut()>(F);

impl<F: FnMut()> Drop for Guard<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl Rows {
    /// Changes whenever a row starts, ends, or begins or stops waiting.
    pub(super) fn activity(&self) -> u64 {
        self.activity.get()
    }

    pub(super) fn all_wait(&self) -> bool {
        self.busy.get() == 0
    }

    fn count_busy(&self, change: isize) {
        self.busy.set(self.busy.get().saturating_add_signed(change));
        self.activity.set(self.activity.get() + 1);
    }

    /// While this is held, more requests are to be expected.
    pub fn expect_more(&self) -> impl Drop + use<'_> {
        self.count_busy(1);
        Guard(|| self.count_busy(-1))
    }

    /// Every request that `work` makes, also through its team or its code, is that of the row `id`.
    pub async fn run<T>(&self, id: WorkId, work: impl Future<Output = T>) -> T {
        let row = Rc::new(Row { waits: Cell::new(0), gate: Gate::current(), has_lent: Cell::new(false) });
        self.under_way.borrow_mut().insert(id, row.clone());
        self.count_busy(1);
        let _ended = Guard(|| {
            self.under_way.borrow_mut().remove(&id);
            // A call that its code did not await may outlast the row, which must not count as busy again.
            self.count_busy(-isize::from(row.waits.replace(row.waits.get() + 1) == 0));
            row.gate.iter().filter(|_| row.has_lent.replace(false)).for_each(Gate::narrow);
        });
        CallSite { row: Some(id), ..CallSite::current() }.around(pin!(work)).await
    }

    /// The row counts as waiting until `batch` ends. If it is the user's code that waits, others' may run meanwhile.
    pub async fn wait<T>(&self, id: WorkId, is_in_code: bool, batch: impl Future<Output = T>) -> T {
        let row = self.under_way.borrow().get(&id).cloned();
        let Some(row) = row else { return batch.await };
        self.count_busy(-isize::from(row.waits.replace(row.waits.get() + 1) == 0));
        let waiting = Guard(|| self.count_busy(isize::from(row.waits.replace(row.waits.get() - 1) == 1)));
        let gate = row.gate.as_ref().filter(|_| is_in_code);
        gate.iter().filter(|_| !row.has_lent.replace(true)).for_each(|gate| gate.widen());
        let outcome = batch.await;
        drop(waiting);
        if let Some(gate) = gate {
            let _turn = background::wait(self.reclaiming.lock()).await;
            if row.has_lent.get() {
                let (permit, patience) = (pin!(gate.take_back()), pin!(background::sleep(LONGEST_RECLAIM)));
                row.has_lent.set(matches!(select(permit, patience).await, Either::Right(_)));
            }
        }
        outcome
    }

    /// Notes a request that shows that the row's loop uses batches.
    pub fn note_request(&self, row: WorkId, bytes: usize) {
        let mut sizes = self.sizes.borrow_mut();
        let (all_bytes, count) = sizes.entry(row.task_run).or_default();
        (*all_bytes, *count) = (*all_bytes + bytes, *count + 1);
        if *count == 1 {
            self.resized.notify_waiters();
        }
    }

    /// How many rows a loop may have under way, once it is known to use batches.
    pub fn width(&self, whole: TaskRunId) -> Option<usize> {
        let &(bytes, count) = self.sizes.borrow().get(&whole)?;
        Some((MOST_BYTES / (bytes / count).max(1)).clamp(1, MOST_ROWS))
    }

    /// Resolves once [`Self::width`] has a number for the loop.
    pub async fn widened(&self, whole: TaskRunId) {
        while self.width(whole).is_none() {
            self.resized.notified().await;
        }
    }
}
