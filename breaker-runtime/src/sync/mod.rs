//! Locks and atomics. The loom tests swap them for loom's own, and so check the code that ships.

pub mod cost;
pub mod per_thread;
pub mod task;

use cost::{Cost, count};
#[cfg(breaker_loom)]
pub use loom::sync::{Mutex, MutexGuard, atomic};
#[cfg(not(breaker_loom))]
pub use std::sync::{Mutex, MutexGuard, atomic};

/// No user code runs under our locks, so poisoning is ignored.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    count(Cost::Lock);
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
