//! A streamed body, read as much at a time as has arrived.
//!
//! Over HTTP/1, hyper's connection task hands over one chunk, which is one token, and stops until it is
//! taken. Two task switches cost more than the token does, so the waker takes the chunk and the connection
//! goes on. The reading task runs once the socket has no more.

use std::future::poll_fn;
use std::mem::take;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use futures::task::AtomicWaker;
use reqwest::{Response, Version};

/// With this much unread, the connection waits for the reader.
const MOST_UNREAD: usize = 64 << 10;

pub struct Body {
    shared: Arc<Shared>,
    /// Absent over HTTP/2, which has a queue of its own, and wakes its reader with that locked.
    taker: Option<Waker>,
}

struct Shared {
    inbox: Mutex<Inbox>,
    reader: AtomicWaker,
}

struct Inbox {
    /// Absent once the body has ended or failed.
    response: Option<Response>,
    unread: Vec<u8>,
    failure: Option<reqwest::Error>,
}

impl Body {
    pub fn new(response: Response) -> Self {
        let is_http1 = response.version() < Version::HTTP_2;
        let inbox = Mutex::new(Inbox { response: Some(response), unread: Vec::new(), failure: None });
        let shared = Arc::new(Shared { inbox, reader: AtomicWaker::new() });
        Self { taker: is_http1.then(|| shared.clone().into()), shared }
    }

    /// All that has arrived since the last call, or `None` at the end.
    pub async fn next(&mut self) -> reqwest::Result<Option<Bytes>> {
        poll_fn(|context| {
            self.shared.reader.register(context.waker());
            let mut inbox = self.inbox();
            while inbox.take_chunk(self.taker.as_ref().unwrap_or(context.waker())) {}
            if !inbox.unread.is_empty() {
                Poll::Ready(Ok(Some(take(&mut inbox.unread).into())))
            } else if inbox.response.is_none() {
                Poll::Ready(inbox.failure.take().map_or(Ok(None), Err))
            } else {
                Poll::Pending
            }
        })
        .await
    }

    pub fn is_open(&self) -> bool {
        self.inbox().response.is_some()
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.shared.inbox.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Body {
    /// The response holds the waker that holds the response.
    fn drop(&mut self) {
        self.inbox().response = None;
    }
}

impl Inbox {
    /// Says whether there was one.
    fn take_chunk(&mut self, waker: &Waker) -> bool {
        let Some(response) = self.response.as_mut().filter(|_| self.unread.len() < MOST_UNREAD) else {
            return false;
        };
        let Poll::Ready(read) = pin!(response.chunk()).poll(&mut Context::from_waker(waker)) else {
            return false;
        };
        match read {
            Ok(Some(chunk)) => self.unread.extend_from_slice(&chunk),
            end => (self.response, self.failure) = (None, end.err()),
        }
        self.response.is_some()
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        let mut reader_was_woken = false;
        // Whatever is not taken here, the reader takes itself.
        if let Ok(mut inbox) = self.inbox.try_lock() {
            reader_was_woken = !inbox.unread.is_empty();
            inbox.take_chunk(&waker);
        }
        if !reader_was_woken {
            self.reader.wake();
        }
    }
}
