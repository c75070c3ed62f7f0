//! The part of a circuit that only a fleet uses. Outside a fleet it never blocks a probe.

use crate::observe::State;
use crate::time::{Now, Wait};
use std::time::Duration;

/// What a circuit last did on its own evidence, which its fleet may want to hear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalEvent {
    Opened(Wait),
    /// A probe began under a lease, and is overdue after this long.
    Probing(Duration),
    Closed,
}

#[derive(Debug, Default)]
pub struct FleetGate {
    /// While this lasts, another replica has the right to probe.
    pub hold: Option<Wait>,
    /// While this lasts, this replica may probe in spite of the hold.
    pub lease: Option<Wait>,
    /// The event that the fleet has not taken yet.
    pub event: Option<LocalEvent>,
}

impl FleetGate {
    pub fn advance(&mut self, now: impl Now) {
        self.hold.take_if(|hold| hold.is_over(now()));
        self.lease.take_if(|lease| lease.is_over(now()));
    }

    /// What must run out before this replica may probe.
    pub fn probe_blocked_for(&self) -> Option<Wait> {
        self.hold.filter(|_| self.lease.is_none())
    }

    /// A probe that starts under a lease extends the lease to its own deadline.
    pub fn probe_started(&mut self, deadline: Wait) {
        if self.hold.is_some() {
            self.lease = Some(deadline);
            self.event = Some(LocalEvent::Probing(deadline.length));
        }
    }

    pub fn closed(&mut self, from: State) {
        if from != State::Closed {
            self.event = Some(LocalEvent::Closed);
        }
        self.hold = None;
    }
}
