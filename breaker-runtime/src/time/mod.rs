//! Points and stretches of time, and the clocks that give them.

pub mod clock;
mod deadline;
#[cfg(feature = "test-util")]
pub mod fake;
mod stamp;

pub use deadline::Deadline;
pub use stamp::Stamp;

use std::ops::Add;
use std::time::Duration;

/// Nanoseconds since an arbitrary origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

impl Time {
    /// Gives zero if `earlier` is in fact later.
    #[inline]
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, length: Duration) -> Self {
        Self(self.0.saturating_add(nanos(length)))
    }
}

#[inline]
pub fn nanos(length: Duration) -> u64 {
    u64::try_from(length.as_nanos()).unwrap_or(u64::MAX)
}

/// Reads the time on demand, because most results never need it.
pub trait Now: Fn() -> Time + Copy {}
impl<F: Fn() -> Time + Copy> Now for F {}

/// A stretch of time that is running out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub start: Time,
    pub length: Duration,
}

impl Wait {
    pub fn end(self) -> Time {
        self.start + self.length
    }

    pub fn left(self, now: Time) -> Duration {
        self.length.saturating_sub(now.since(self.start))
    }

    /// A wait that began on a test's clock may seem to start in the future. It is then moved to
    /// start now, so that it still ends.
    pub fn is_over(&mut self, now: Time) -> bool {
        self.start = self.start.min(now);
        now >= self.end()
    }
}
