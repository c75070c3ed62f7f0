//! Exact counts that need no write to shared memory: each thread adds to its own counts, and a
//! reader sums those of all threads.

use super::{CauseKind, Reason};
use crate::sync::per_thread::PerThread;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy, Debug)]
pub enum Total {
    Successes,
    Failures,
    /// The failures that were timeouts.
    Timeouts,
    /// The failures that took longer than `slow_call`.
    SlowCalls,
    Ignored,
    Cancelled,
    Rejections,
    Fallbacks(CauseKind),
    Opened(Reason),
}

const FIRST_FALLBACKS: usize = 7;
const FIRST_OPENED: usize = FIRST_FALLBACKS + CauseKind::ALL.len();
const COUNTS: usize = FIRST_OPENED + Reason::FOR_OPENING.len();

impl Total {
    #[inline(always)]
    const fn index(self) -> usize {
        match self {
            Self::Successes => 0,
            Self::Failures => 1,
            Self::Timeouts => 2,
            Self::SlowCalls => 3,
            Self::Ignored => 4,
            Self::Cancelled => 5,
            Self::Rejections => 6,
            Self::Fallbacks(kind) => FIRST_FALLBACKS + kind as usize,
            Self::Opened(reason) => FIRST_OPENED + reason as usize,
        }
    }
}

/// It is aligned so that the counts of two threads never share a cache line.
#[derive(Debug, Default)]
#[repr(align(64))]
struct Counts([AtomicU64; COUNTS]);

impl Counts {
    /// Only one thread writes here, so a plain load and store lose nothing.
    #[inline(always)]
    fn add(&self, index: usize) {
        self.0[index].store(self.0[index].load(Relaxed) + 1, Relaxed);
    }
}

#[derive(Debug, Default)]
pub struct Totals {
    threads: PerThread<Counts>,
    /// For calls made by the destructors of an exiting thread, which has no counts of its own.
    exiting: Counts,
}

impl Totals {
    #[inline(always)]
    pub fn add(&self, total: Total) {
        match self.threads.get_quickly() {
            Some(own) => own.add(total.index()),
            None => self.add_slowly(total.index()),
        }
    }

    #[cold]
    #[inline(never)]
    fn add_slowly(&self, index: usize) {
        match self.threads.get_or(Counts::default) {
            Some(own) => own.add(index),
            None => _ = self.exiting.0[index].fetch_add(1, Relaxed),
        }
    }

    pub fn add_slow_call(&self) {
        self.add(Total::Failures);
        self.add(Total::SlowCalls);
    }

    pub fn sums(&self) -> Sums {
        let read =
            |Counts(counts): &Counts| Sums(counts.each_ref().map(|count| count.load(Relaxed)));
        self.threads.iter().map(read).fold(read(&self.exiting), Sums::plus)
    }
}

/// Each [`Total`], summed over all threads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums([u64; COUNTS]);

impl Sums {
    pub fn of(self, total: Total) -> u64 {
        self.0[total.index()]
    }

    pub fn fallbacks(self) -> u64 {
        self.0[FIRST_FALLBACKS..FIRST_OPENED].iter().sum()
    }

    pub fn opened(self) -> u64 {
        self.0[FIRST_OPENED..].iter().sum()
    }

    pub fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }

    #[cfg(feature = "metrics")]
    pub fn minus(self, earlier: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] - earlier.0[index]))
    }
}
