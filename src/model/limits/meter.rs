//! Tells a loop's [`Width`] of the requests that its items make, and keeps them within the open-files limit.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::LazyLock;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::width::{Flight, TICK, Width};
use super::{may_lift, now, sleep};
use crate::core::background;
use crate::core::error::Result;
use crate::model::Reply;

tokio::task_local! {
    static CURRENT: Meter;
}

/// Over HTTP/1 each request has a socket. All loops together leave half of the files to the rest of the program.
static SOCKETS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new((open_files() / 2).clamp(16, 1 << 16)));

#[cfg(unix)]
fn open_files() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`, which is all that the call writes to.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
fn open_files() -> usize {
    usize::MAX
}

type Tick = Shared<LocalBoxFuture<'static, ()>>;

#[derive(Clone, Default)]
pub struct Meter {
    width: Rc<RefCell<Width>>,
    tick: Rc<RefCell<Option<Tick>>>,
}

/// A request that counts as in flight until this is dropped.
pub struct Metered {
    meter: Meter,
    flight: Option<Flight>,
}

impl Meter {
    /// Every request that `future` makes is measured by this meter.
    pub fn around<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), future)
    }

    /// That of the loop which is being polled, if it finds its own width.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(Self::clone).ok()
    }

    pub fn width(&self) -> usize {
        self.width.borrow_mut().at(now())
    }

    /// While the width is rising: a wait until it should be read again.
    pub fn rise(&self) -> Option<Tick> {
        let mut tick = self.tick.borrow_mut();
        tick.take_if(|tick| tick.peek().is_some());
        let new = || sleep(TICK).map(drop).boxed_local().shared();
        self.width.borrow().is_rising().then(|| tick.get_or_insert_with(new).clone())
    }

    /// Counts an item that asked the model.
    pub fn count(&self, is_success: bool) {
        self.width.borrow_mut().count(is_success);
    }

    /// To be held by a request from before its turn to its end.
    pub async fn socket(&self) -> Option<SemaphorePermit<'static>> {
        background::wait(SOCKETS.acquire()).await.ok()
    }

    pub fn sent(&self, bytes: usize) -> Metered {
        Metered { meter: self.clone(), flight: Some(self.width.borrow_mut().sent(now(), bytes)) }
    }
}

impl Metered {
    /// A server that states quotas is a provider. So is Google's, which states none.
    pub fn end(mut self, outcome: &Result<Reply>, provider: &str) {
        match outcome {
            Ok(reply) => {
                let is_provider = reply.quotas.is_some() || provider == "google";
                if let Some(flight) = self.flight.take() {
                    let tokens = reply.usage.output_tokens as f64;
                    self.meter.width.borrow_mut().answered(now(), flight, tokens, is_provider);
                }
            }
            Err(error) if may_lift(error) => {}
            Err(_) => self.meter.count(false),
        }
    }
}

impl Drop for Metered {
    fn drop(&mut self) {
        if let Some(flight) = self.flight {
            self.meter.width.borrow_mut().unanswered(flight);
        }
    }
}
