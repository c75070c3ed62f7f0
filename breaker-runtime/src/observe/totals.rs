//! Exact counts that cost no shared write: each thread adds to its own, and readers sum them.

use crate::sync::per_thread::PerThread;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy, Debug)]
pub enum Total {
    Successes,
    /// Failures other than timeouts.
    Failures,
    Timeouts,
    Ignored,
    Cancelled,
    Rejections,
    Fallbacks,
    Opened,
}

/// Aligned, so that two threads' counts never share a cache line.
#[derive(Debug, Default)]
#[repr(align(64))]
struct Counts([AtomicU64; 8]);

#[derive(Debug)]
pub struct Totals {
    threads: PerThread<Counts>,
    /// For calls made by the destructors of an exiting thread, which can no longer claim a slot.
    exiting: Counts,
}

impl Totals {
    pub fn new() -> Self {
        Self { threads: PerThread::new(), exiting: Counts::default() }
    }

    #[inline(always)]
    pub fn add(&self, total: Total) {
        match self.threads.get_or(Counts::default) {
            Some(Counts(own)) => {
                own[total as usize].store(own[total as usize].load(Relaxed) + 1, Relaxed)
            }
            None => _ = self.exiting.0[total as usize].fetch_add(1, Relaxed),
        }
    }

    pub fn sums(&self) -> Sums {
        let read =
            |Counts(counts): &Counts| Sums(counts.each_ref().map(|count| count.load(Relaxed)));
        self.threads.iter().map(read).fold(read(&self.exiting), Sums::plus)
    }
}

/// Each [`Total`] over all threads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums([u64; 8]);

impl Sums {
    pub fn of(self, total: Total) -> u64 {
        self.0[total as usize]
    }

    /// With the timeouts.
    pub fn all_failures(self) -> u64 {
        self.of(Total::Failures) + self.of(Total::Timeouts)
    }

    pub fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }
}
