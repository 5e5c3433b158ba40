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

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::thread::{JoinHandle, spawn};
    use std::time::Duration;

    use super::*;

    const LONGEST_CHUNK: usize = 200;

    fn chunk(number: usize) -> String {
        format!("{number},").chars().cycle().take(1 + number * 37 % LONGEST_CHUNK).collect()
    }

    /// A body of `count` chunks, and a thread that says whether it could send them all.
    async fn served(count: usize, ending: &'static str) -> (Body, JoinHandle<bool>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
            socket.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n").unwrap();
            let framed = (0..count).map(chunk).map(|text| format!("{:x}\r\n{text}\r\n", text.len()));
            framed.chain([ending.into()]).all(|text| socket.write_all(text.as_bytes()).is_ok())
        });
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        (Body::new(client.get(url).send().await.unwrap()), server)
    }

    /// The connection runs on another thread than the reader, so that the two race for the inbox.
    fn run(test: impl Future<Output = ()>) {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), test).await.unwrap() });
    }

    #[test]
    fn every_byte_comes_in_order_and_before_any_failure() {
        run(async {
            for (ending, is_whole) in
                [("0\r\n\r\n", true), ("0\r\na: b\r\n\r\n", true), ("", false), ("x", false)]
            {
                let (mut body, _) = served(20_000, ending).await;
                let mut read = Vec::new();
                let end = loop {
                    match body.next().await {
                        Ok(Some(bytes)) => read.extend(bytes),
                        end => break end,
                    }
                };
                assert!(read == (0..20_000).map(chunk).collect::<String>().as_bytes());
                assert_eq!(end.is_ok(), is_whole);
            }
        });
    }

    #[test]
    fn an_unread_body_stops_growing_and_a_dropped_one_hangs_up() {
        run(async {
            let (mut body, server) = served(usize::MAX, "").await;
            for _ in 0..5 {
                assert!(body.next().await.unwrap().unwrap().len() < MOST_UNREAD + LONGEST_CHUNK);
                tokio::time::sleep(Duration::from_millis(30)).await;
            }
            let shared = Arc::downgrade(&body.shared);
            drop(body);
            assert!(!tokio::task::spawn_blocking(|| server.join()).await.unwrap().unwrap());
            while shared.strong_count() > 0 {
                tokio::task::yield_now().await;
            }
        });
    }
}
