//! Locking a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A thread that panics takes the process with it, so poison means nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
