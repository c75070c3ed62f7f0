//! A wait that any thread can check without a lock, mostly on the coarse clock.

use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Release};
use crate::time::clock::{COARSE_TICK, coarse, is_faked, is_real, now};
use crate::time::{Time, Wait, nanos};
use std::num::NonZeroU64;
use std::time::Duration;

/// Closer than this to the end, the coarse clock is not trusted: a busy host delays its ticks.
const PRECISE_WITHIN: Duration = Duration::from_millis(50);

/// The fields are not read as one. The reader checks afterwards that no writer was at work.
#[derive(Debug, Default)]
pub struct Deadline {
    start: AtomicU64,
    length: AtomicU64,
    /// The end on the coarse clock, or zero where a test's clock rules.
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

    /// The nanoseconds left, rounded up so that sleeping for it is enough. `None` if the wait is over, or
    /// was begun on another clock.
    #[inline(always)]
    pub fn left(&self) -> Option<NonZeroU64> {
        let left = self.coarse_end.load(Acquire).saturating_sub(coarse().0);
        // A test may pause tokio's clock after the wait began. Finding out costs a precise reading,
        // which only builds with debug assertions spend.
        let is_under_test = || if cfg!(debug_assertions) { !is_real() } else { is_faked() };
        if left <= nanos(PRECISE_WITHIN) || is_under_test() {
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
