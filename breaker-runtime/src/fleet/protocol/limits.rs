//! How long a round may hold a replica. A record can ask for less than the replica's own settings
//! allow, but never for more.
//!
//! ```text
//! round_started      wait_end                                       round_end
//!       │─── wait ──────│─── a turn ───│ margin │─── a turn or a probe ───│ margin │
//! ```
//!
//! The second turn is for when the first goes unused. If nobody takes it, the hold ends sooner.

use super::Context;
use super::clock::{Millis, millis};
use super::record::{Outage, Turn};
use crate::circuit::{FleetGate, turn_length};

/// The time that we allow for a change to reach the other replicas.
pub const LATENCY: Millis = 250;
/// The stall of the server or of a replica that a hold survives.
pub const MARGIN: Millis = 1000;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    longest_wait: Millis,
    pub turn: Millis,
    /// A turn may last until its probe is overdue.
    longest_turn: Millis,
}

impl Limits {
    pub fn new(gate: &FleetGate, context: &Context<'_>) -> Self {
        let turn = millis(turn_length(context.settings));
        let longest_turn = turn.max(millis(gate.probe_deadline));
        Self { longest_wait: millis(context.longest_wait()), turn, longest_turn }
    }

    /// Shortens what lasts longer than this replica's settings allow.
    pub fn apply(self, mut outage: Outage) -> Outage {
        outage.wait_end = outage.wait_end.min(outage.round_started + self.longest_wait);
        let round_end = self.round_end(&outage);
        outage.turn = outage.turn.filter(|turn| turn.start < round_end).map(|turn| {
            let end = turn.end.min(turn.start + self.longest_turn + LATENCY).min(round_end);
            Turn { end, ..turn }
        });
        outage
    }

    /// No turn goes beyond this.
    pub fn round_end(self, outage: &Outage) -> Millis {
        outage.wait_end + self.turn + MARGIN + self.longest_turn
    }

    /// When a replica stops waiting for others, and probes by itself.
    pub fn hold_end(self, outage: &Outage) -> Millis {
        (outage.wait_end + self.turn).max(outage.turn.map_or(0, |turn| turn.end)) + MARGIN
    }
}
