//! Remembers whether calls with a timeout have been answered lately, with no write to shared memory.
//!
//! The stragglers of a burst time out together, long after its other calls have succeeded. That
//! looks like an outage to a tuner, because it starts too late to see those successes. The keys of a
//! breaker share this record. At worst, that delays the opening of one key by one burst.

use crate::sync::per_thread::PerThread;
use crate::time::Stamp;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

#[derive(Debug)]
pub struct RecentAnswers(PerThread<Expiry>);

/// When a thread's last answer stops being recent. Two of these never share a cache line.
#[derive(Debug, Default)]
#[repr(align(64))]
struct Expiry(AtomicU64);

impl RecentAnswers {
    pub const fn new() -> Self {
        Self(PerThread::new())
    }

    #[inline]
    pub fn record(&self, now: Stamp, timeout: Duration) {
        if let Some(expiry) = self.0.get_or(Expiry::default) {
            expiry.0.store(now.later_by(timeout).to_bits(), Relaxed);
        }
    }

    /// Whether an answer came while a call that times out now was waiting.
    pub fn any(&self) -> bool {
        self.0.iter().any(|expiry| Stamp::from_bits(expiry.0.load(Relaxed)).is_in_future())
    }
}
