//! A sandbox's clock, which stands still until a test moves it.

use super::{Time, clock};
use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;

thread_local! {
    static CURRENT: RefCell<Option<Arc<FakeClock>>> = const { RefCell::new(None) };
}

pub fn current() -> Option<Arc<FakeClock>> {
    CURRENT.try_with(|current| current.borrow().clone()).ok()?
}

/// Sets this thread's clock, and returns the one that it had before.
pub fn replace(clock: Option<Arc<FakeClock>>) -> Option<Arc<FakeClock>> {
    CURRENT.try_with(|current| current.replace(clock)).ok()?
}

#[derive(Debug)]
pub struct FakeClock(Mutex<FakeTime>);

#[derive(Debug)]
struct FakeTime {
    now: Time,
    /// The last reading of tokio's paused clock. When that clock moves, this one moves as far.
    paused: Option<Time>,
    timeouts: Vec<Waker>,
}

impl FakeClock {
    pub fn starting_now() -> Self {
        Self(Mutex::new(FakeTime {
            now: clock::now(),
            paused: clock::paused(),
            timeouts: Vec::new(),
        }))
    }

    pub(super) fn now(&self, paused: Option<Time>) -> Time {
        let mut time = self.time();
        if let (Some(paused), Some(before)) = (paused, time.paused) {
            time.now = time.now + paused.since(before);
        }
        time.paused = time.paused.max(paused);
        time.now
    }

    pub fn advance(&self, length: Duration) {
        let mut time = self.time();
        time.now = time.now + length;
        let timeouts = std::mem::take(&mut time.timeouts);
        drop(time);
        timeouts.into_iter().for_each(Waker::wake);
    }

    /// Whether `deadline` has come. If it has not, the next `advance` wakes `waker`.
    #[cfg(feature = "tokio")]
    pub fn has_reached(&self, deadline: Time, waker: &Waker) -> bool {
        let mut time = self.time();
        if !time.timeouts.iter().any(|known| known.will_wake(waker)) {
            time.timeouts.push(waker.clone());
        }
        time.now >= deadline
    }

    // This is the standard mutex even under loom, which need not explore readings of the time.
    fn time(&self) -> MutexGuard<'_, FakeTime> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
