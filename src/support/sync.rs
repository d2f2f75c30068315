//! State that threads share.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How soon a waiting job sees that it was cancelled.
const CANCEL_POLL: Duration = Duration::from_millis(10);

/// Locks it even if a thread has panicked while holding it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for `changed`, but only until it is time to look at a cancel flag again.
pub fn wait_briefly<'a, T>(changed: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    changed.wait_timeout(guard, CANCEL_POLL).unwrap_or_else(PoisonError::into_inner).0
}
