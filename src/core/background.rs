//! Work that happens off the JavaScript thread.
//!
//! A run's future is polled on the JavaScript thread. Whenever it waits for anything but the host,
//! it does so through this module, which lets the binding keep the process alive for exactly that long.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
/// Outside a runtime it wakes the run at once, and the binding decides whether the event loop is due a turn.
pub use tokio::task::yield_now;
use tokio::task::{AbortHandle, JoinHandle};

use crate::core::error::{Error, Result};

/// Below this many bytes, handing work to another thread costs more than doing it.
const INLINE_BYTES: usize = 32 << 10;

// One worker outruns any provider, and more would spend CPU on waking each other.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("praisonai").on_thread_park(let_tokens_gather).enable_all().build()
});

/// Waking the worker for one token costs several times what reading it does. So with this many streams open, it
/// rests whenever it runs out of work, and then finds the tokens of them all.
const MANY_STREAMS: usize = 8;
const REST: Duration = Duration::from_millis(4);

static OPEN_STREAMS: AtomicUsize = AtomicUsize::new(0);

fn let_tokens_gather() {
    if OPEN_STREAMS.load(Ordering::Relaxed) >= MANY_STREAMS {
        std::thread::sleep(REST);
    }
}

/// To be held while an answer arrives token by token.
pub fn open_stream() -> impl Drop {
    struct Open;
    impl Drop for Open {
        fn drop(&mut self) {
            OPEN_STREAMS.fetch_sub(1, Ordering::Relaxed);
        }
    }
    OPEN_STREAMS.fetch_add(1, Ordering::Relaxed);
    Open
}

thread_local! {
    static WAITS: Cell<isize> = const { Cell::new(0) };
}

/// How many waits are open on this thread.
pub fn open_waits() -> isize {
    WAITS.get()
}

/// Awaits something that another thread or another run will finish.
pub async fn wait<T>(future: impl Future<Output = T>) -> T {
    struct Open;
    impl Drop for Open {
        fn drop(&mut self) {
            WAITS.set(WAITS.get() - 1);
        }
    }
    WAITS.set(WAITS.get() + 1);
    let _open = Open;
    future.await
}

/// Runs I/O on tokio. Dropping the returned future stops it.
pub async fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    join(runtime()?.spawn(work)).await
}

/// Runs blocking work on tokio's pool.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    join(runtime()?.spawn_blocking(work)).await
}

/// As [`blocking`], for work that hands over its results itself. It does not keep the process alive.
pub fn detach(work: impl FnOnce() + Send + 'static) -> Result<()> {
    runtime()?.spawn_blocking(work);
    Ok(())
}

/// Runs work whose cost grows with `bytes`, off this thread if it could hold up the event loop.
pub async fn compute<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    if bytes < INLINE_BYTES { Ok(work()) } else { blocking(work).await }
}

pub async fn sleep(duration: Duration) -> Result<()> {
    if duration.is_zero() {
        return Ok(());
    }
    spawn(async move { tokio::time::sleep(duration).await }).await
}

fn runtime() -> Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(Error::internal)
}

async fn join<T>(handle: JoinHandle<T>) -> Result<T> {
    struct AbortOnDrop(AbortHandle);
    impl Drop for AbortOnDrop {
        fn drop(&mut self) {
            self.0.abort();
        }
    }
    let _abort = AbortOnDrop(handle.abort_handle());
    wait(handle).await.map_err(Error::internal)
}
