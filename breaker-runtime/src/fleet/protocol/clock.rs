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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_reply_keeps_the_estimate_and_a_step_of_the_clock_moves_it() {
        let (server, local) = (Duration::from_millis, |millis: u64| Time(millis * 1_000_000));
        let mut clock = ServerClock::new(server(5000), local(100));
        clock.adjust(server(5100), local(200), local(900));
        assert_eq!((clock.to_server(local(1000)), clock.to_local(5900)), (5900, local(1000)));
        clock.adjust(server(9000), local(1000), local(1010));
        assert_eq!(clock.to_server(local(1010)), 9000);
        clock.adjust(server(3000), local(2000), local(2010));
        assert_eq!(clock.to_server(local(2000)), 3000);
    }
}
