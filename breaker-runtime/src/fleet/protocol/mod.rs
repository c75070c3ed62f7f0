//! The fleet's rules. Like the state machine, they take the time as an argument and do no I/O.
//!
//! The server knows none of the rules. It stores one record for each circuit, replaces it only
//! if the writer has seen the latest version, and sends each new version to all replicas.
//!
//! ```text
//!           a replica fails          a quorum fails          a probe fails: the next round
//!   Closed ────────────────▶ Voting ────────────────▶ Open ◀──────────────────────────────┐
//!     ▲                                                │ │                                │
//!     └───────────────── probes succeed ───────────────┘ └────────────────────────────────┘
//! ```
//!
//! Every event in a record has the time at which it happened, on the server's clock. A replica can
//! therefore tell old news from new, however late it arrives.

mod clock;
mod follower;
mod limits;
mod member;
mod record;
mod voting;

pub use clock::{Millis, ServerClock};
pub use member::{Member, Reply, Request};
pub use record::{MAX_NUMBER, ReplicaId, Versioned};
#[cfg(test)]
pub use record::{Phase, Record};

use crate::time::{Time, Wait};
use breaker_options::Settings;
use std::time::Duration;

/// This process, as a part of its fleet.
#[derive(Clone, Copy, Debug)]
pub struct Replica {
    pub id: ReplicaId,
    pub quorum: u32,
    pub joined: Time,
}

/// What one step of the protocol may know, beyond its circuit and its record.
pub struct Context<'a> {
    replica: &'a Replica,
    settings: &'a Settings,
    clock: ServerClock,
    random: &'a mut fastrand::Rng,
    now: Time,
    server_now: Millis,
}

impl<'a> Context<'a> {
    pub fn new(
        replica: &'a Replica,
        settings: &'a Settings,
        clock: ServerClock,
        random: &'a mut fastrand::Rng,
        now: Time,
    ) -> Self {
        Self { replica, settings, clock, random, now, server_now: clock.to_server(now) }
    }

    fn joined(&self) -> Millis {
        self.clock.to_server(self.replica.joined)
    }

    /// The longest wait that this replica's settings allow, with jitter.
    fn longest_wait(&self) -> Duration {
        let wait = self.settings.longest_wait();
        wait + wait.mul_f64(self.settings.jitter.unwrap_or(0.0))
    }

    /// The end of a wait, as far as it is shared. The rest of a long Retry-After stays local.
    fn limit_wait(&self, start: Time, end: Time) -> Millis {
        self.clock.to_server(end.min(start + self.longest_wait()))
    }

    fn wait_until(&self, end: Millis) -> Option<Wait> {
        let length = self.clock.to_local(end).since(self.now);
        (!length.is_zero()).then_some(Wait { start: self.now, length })
    }
}
