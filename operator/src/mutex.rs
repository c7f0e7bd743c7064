//! Locking that outlives a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The operator's locks guard only caches, so a panic over one tenant need not stop the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
