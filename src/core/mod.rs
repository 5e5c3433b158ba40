//! What every other module uses: errors, ids, usage, retries, templates and conditions.

pub mod background;
pub mod condition;
pub mod error;
pub mod ids;
pub mod json;
pub mod key;
pub mod page;
pub mod quota;
pub mod retry;
pub mod sample;
pub mod template;
pub mod thrown;
pub mod usage;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic fails its own run, and must not make every later one fail at a lock that it held.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
