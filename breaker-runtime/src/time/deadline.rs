//! A wait that any thread can check without a lock, mostly on the coarse clock.

use super::clock::{COARSE_TICK, coarse, is_real, may_be_stopped, now};
use super::{Time, Wait, nanos};
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Release};
use std::num::NonZeroU64;
use std::time::Duration;

/// This near to the end we read the precise clock, because a busy host delays the coarse one.
const PRECISE_WITHIN: Duration = Duration::from_millis(50);

/// A [`Wait`] that any thread can read without a lock.
///
/// The fields are not read atomically together. A reader that needs that checks afterwards that
/// nobody was writing.
#[derive(Debug, Default)]
pub struct Deadline {
    start: AtomicU64,
    length: AtomicU64,
    /// The end on the coarse clock, or zero if the wait began on a test's clock.
    coarse_end: AtomicU64,
}

impl Deadline {
    /// Only one thread at a time may call this.
    pub fn set(&self, wait: Wait) {
        if wait == self.wait() {
            return;
        }
        let coarse_end = if is_real() { coarse() + wait.left(now()) } else { Time(0) };
        self.start.store(wait.start.0, Release);
        self.length.store(nanos(wait.length), Release);
        self.coarse_end.store(coarse_end.0, Release);
    }

    /// The nanoseconds that are left, rounded up so that sleeping for that long is enough. It is
    /// `None` if the wait is over, or began on another clock.
    #[inline(always)]
    pub fn left(&self) -> Option<NonZeroU64> {
        let left = self.coarse_end.load(Acquire).saturating_sub(coarse().0);
        if left <= nanos(PRECISE_WITHIN) || may_be_stopped() {
            return self.precisely_left();
        }
        NonZeroU64::new((left + nanos(COARSE_TICK)).min(self.length.load(Acquire)))
    }

    #[cold]
    fn precisely_left(&self) -> Option<NonZeroU64> {
        let (wait, now) = (self.wait(), now());
        NonZeroU64::new(nanos(wait.left(now))).filter(|_| wait.start <= now)
    }

    fn wait(&self) -> Wait {
        Wait {
            start: Time(self.start.load(Acquire)),
            length: Duration::from_nanos(self.length.load(Acquire)),
        }
    }
}
