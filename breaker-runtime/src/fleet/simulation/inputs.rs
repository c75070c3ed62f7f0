//! What a history is made of.

use crate::fleet::protocol::Millis;
use breaker_options::Settings;

/// What a replica's calls do, whatever the state of the dependency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Working,
    Failing,
    Hanging,
    Saturated,
    /// One call in five succeeds.
    Flaky,
    /// Only the first call of each process succeeds.
    Leaking,
    /// Each call fails, with a Retry-After of this length.
    Throttled(Millis),
}

/// What stays the same when a replica restarts.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub settings: Settings,
    pub health: Health,
    /// The time between calls.
    pub gap: Millis,
    /// How long a call takes.
    pub latency: Millis,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Dependency(Health),
    /// One replica falls sick, or gets well.
    Host(usize, Health),
    /// The process is killed, and started again at once.
    Restart(usize),
    /// The circuit is dropped and made again, as an evicted key is.
    Evict(usize),
    /// The process is killed for good.
    Kill(usize),
    /// The fleet's thread of one replica does not run for this long.
    Stall(usize, Millis),
    /// One replica cannot reach the server for this long.
    Cut(usize, Millis),
    /// The server runs nothing for this long, and then runs all that it was sent.
    Freeze(Millis),
    /// The server is down, full or read-only for this long, and keeps its records.
    Refuse(Millis),
    Flush,
    /// A standby takes over, and lacks this many of the last writes.
    FailOver(usize),
    /// The server's clock is set this far from the true time.
    Skew(i64),
}
