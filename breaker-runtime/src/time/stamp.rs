//! A clock reading from which a call's length is measured.

use super::clock::{self, COARSE_TICK};
use super::{Time, nanos};
use std::time::Duration;

/// Lengths of at least this many ticks are measured on the coarse clock, which is much cheaper.
const MIN_TICKS: u32 = 6;

/// The moment from which a length of time is measured. The lowest bit says whether it was read from
/// the coarse clock.
#[derive(Clone, Copy, Debug)]
pub struct Stamp(u64);

impl Stamp {
    /// Reads the cheapest clock that is precise enough to measure `length`.
    #[inline]
    pub fn now(length: Duration) -> Self {
        Self::read(length >= COARSE_TICK * MIN_TICKS && !clock::may_be_stopped())
    }

    #[inline]
    pub fn elapsed(self) -> Duration {
        self.measure().1
    }

    /// Gives a new reading of the same clock, and the time that has passed until then.
    #[inline]
    pub fn measure(self) -> (Self, Duration) {
        let now = Self::read(self.is_coarse());
        (now, now.time().since(self.time()))
    }

    pub fn is_in_future(self) -> bool {
        self.measure().0.time() < self.time()
    }

    /// `None` if the two are from different clocks.
    #[inline]
    pub fn since(self, earlier: Self) -> Option<Duration> {
        (self.is_coarse() == earlier.is_coarse()).then(|| self.time().since(earlier.time()))
    }

    pub fn earlier_by(self, length: Duration) -> Self {
        Self::new(Time(self.time().0.saturating_sub(nanos(length))), self.is_coarse())
    }

    #[inline]
    pub fn later_by(self, length: Duration) -> Self {
        Self::new(self.time() + length, self.is_coarse())
    }

    #[inline]
    pub fn to_bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[inline]
    fn read(coarse: bool) -> Self {
        Self::new(if coarse { clock::coarse() } else { clock::now() }, coarse)
    }

    #[inline]
    fn new(time: Time, coarse: bool) -> Self {
        Self((time.0 << 1) | u64::from(coarse))
    }

    #[inline]
    fn time(self) -> Time {
        Time(self.0 >> 1)
    }

    #[inline]
    fn is_coarse(self) -> bool {
        self.0 & 1 == 1
    }
}
