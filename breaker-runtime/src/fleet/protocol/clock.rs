//! The one clock that all replicas share: the server's.

use crate::time::Time;
use std::time::Duration;

/// A length of time, or a time on the server's clock, in milliseconds.
pub type Millis = u64;

const NANOS_PER_MILLI: i128 = 1_000_000;

/// Lengths are cut to 49 days, so that no sum of them overflows.
pub fn millis(length: Duration) -> Millis {
    length.as_millis().min(u32::MAX.into()) as u64
}

/// Converts between this process's time and the server's.
#[derive(Clone, Copy, Debug)]
pub struct ServerClock {
    /// The server's time minus ours, in nanoseconds.
    offset: i128,
}

impl ServerClock {
    /// The server's clock showed `reading` at some moment before `received`.
    pub fn new(reading: Duration, received: Time) -> Self {
        Self { offset: reading.as_nanos() as i128 - i128::from(received.0) }
    }

    /// Moves the estimate as little as the reading allows, so that a slow reply does not spoil it.
    pub fn adjust(&mut self, reading: Duration, sent: Time, received: Time) {
        let [least, most] = [received, sent].map(|time| Self::new(reading, time).offset);
        self.offset = self.offset.min(most).max(least);
    }

    pub fn to_server(self, time: Time) -> Millis {
        saturate((i128::from(time.0) + self.offset) / NANOS_PER_MILLI)
    }

    pub fn to_local(self, time: Millis) -> Time {
        Time(saturate(i128::from(time) * NANOS_PER_MILLI - self.offset))
    }
}

fn saturate(number: i128) -> u64 {
    number.clamp(0, u64::MAX.into()) as u64
}
