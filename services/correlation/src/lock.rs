use std::sync::{Mutex, MutexGuard, PoisonError};

/// A transaction that a panic cut short is rolled back, so what a poisoned lock guards is whole.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
