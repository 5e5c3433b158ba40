//! One run's messages to JavaScript. They are queued during a poll and delivered after it, so the
//! user's code never runs inside the engine's.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::task::{Poll, Waker};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::LocalBoxFuture;

use crate::core::ids::CallId;
use crate::host::{Answer, CallSite, Host, HostMessage, Released};

/// From this many bytes, a result is worth not sending back to the host that gave it.
const LONG_ANSWER: usize = 4096;

#[derive(Default)]
pub struct Mailbox {
    outgoing: RefCell<VecDeque<(Option<CallId>, HostMessage)>>,
    awaited: RefCell<BTreeMap<CallId, Rc<Awaited>>>,
    last_call: Cell<CallId>,
    /// The text of the latest answer, if it was long. The host keeps its own.
    last_answer: RefCell<String>,
    pub released: Released,
    pub cancelled: Cell<bool>,
    closed: Cell<bool>,
    /// While the run is held: one for each pool that waits to start more. Dropping it ends the wait.
    held: RefCell<Option<Vec<oneshot::Sender<()>>>>,
}

/// A call that has been asked. Both of its ends are on one thread, so it needs none of a channel's locks.
#[derive(Default)]
struct Awaited {
    site: CallSite,
    answer: Cell<Option<Answer>>,
    waker: Cell<Option<Waker>>,
}

impl Awaited {
    fn settle(&self, answer: Answer) {
        self.answer.set(Some(answer));
        self.waker.take().into_iter().for_each(Waker::wake);
    }
}

fn unanswered(call: CallId) -> Answer {
    Answer { call, text: "The run has ended.".into(), failed: true, ..Answer::default() }
}

impl Mailbox {
    pub fn is_empty(&self) -> bool {
        self.outgoing.borrow().is_empty()
    }

    /// The next message to deliver. A question that nobody waits for any more is dropped, so that a
    /// cancelled run starts nothing; a result is still worth reporting.
    pub fn next(&self) -> Option<(Option<CallId>, HostMessage)> {
        loop {
            let (call, message) = self.outgoing.borrow_mut().pop_front()?;
            if call.is_none() || !self.cancelled.get() || matches!(message, HostMessage::Finished(_)) {
                return Some((call, message));
            }
        }
    }

    pub fn site_of(&self, call: CallId) -> CallSite {
        self.awaited.borrow().get(&call).map(|awaited| awaited.site).unwrap_or_default()
    }

    /// Fails every question from here on, since a nested run that outlives this one may ask through it.
    pub fn close(&self) {
        self.closed.set(true);
        self.awaited.take().into_iter().for_each(|(call, awaited)| awaited.settle(unanswered(call)));
    }

    pub fn hold(&self, held: bool) {
        let waiting = self.held.take();
        self.held.replace(held.then(|| waiting.unwrap_or_default()));
    }

    pub fn is_last_answer(&self, text: &str) -> bool {
        !text.is_empty() && *self.last_answer.borrow() == text
    }

    pub fn answer(&self, mut answer: Answer) {
        let long = if answer.text.len() < LONG_ANSWER { "" } else { &answer.text };
        long.clone_into(&mut self.last_answer.borrow_mut());
        answer.thrown = answer.failed.then(|| self.released.track(answer.call));
        if let Some(awaited) = self.awaited.borrow_mut().remove(&answer.call) {
            awaited.settle(answer);
        }
    }
}

impl Host for Mailbox {
    fn tell(&self, message: HostMessage) {
        self.outgoing.borrow_mut().push_back((None, message));
    }

    fn ask(&self, message: HostMessage) -> LocalBoxFuture<'static, Answer> {
        let call = CallId(self.last_call.get().0.wrapping_add(1));
        self.last_call.set(call);
        if self.closed.get() {
            return std::future::ready(unanswered(call)).boxed_local();
        }
        let awaited = Rc::new(Awaited { site: CallSite::current(), ..Awaited::default() });
        self.awaited.borrow_mut().insert(call, awaited.clone());
        self.outgoing.borrow_mut().push_back((Some(call), message));
        Box::pin(std::future::poll_fn(move |context| match awaited.answer.take() {
            Some(answer) => Poll::Ready(answer),
            None => {
                awaited.waker.set(Some(context.waker().clone()));
                Poll::Pending
            }
        }))
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.get()
    }

    fn backpressure(&self) -> Option<LocalBoxFuture<'static, ()>> {
        self.held.borrow_mut().as_mut().map(|waiting| {
            let (sender, receiver) = oneshot::channel();
            waiting.push(sender);
            receiver.map(drop).boxed_local()
        })
    }
}
