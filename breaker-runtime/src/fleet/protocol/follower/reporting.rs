//! How a follower tells the fleet what its probes have shown.

use super::{BIDDING_GAP, Follower, LastProbe, overdue_at};
use crate::circuit::FleetGate;
use crate::fleet::protocol::Context;
use crate::fleet::protocol::clock::millis;
use crate::fleet::protocol::limits::{LATENCY, Limits};
use crate::fleet::protocol::record::{Outage, Turn};
use std::time::Duration;

impl Follower {
    /// The outage as it is after this circuit's probes.
    pub fn report(
        &mut self,
        mut outage: Outage,
        gate: &FleetGate,
        backoff: Duration,
        limits: Limits,
        context: &Context<'_>,
    ) -> Outage {
        let (id, now) = (context.replica.id, context.server_now);
        let running = outage.turn.filter(|turn| turn.start <= now + BIDDING_GAP && now < turn.end);
        outage.successes += u64::from(self.unsent.successes);
        if outage.turn.is_some_and(|turn| turn.replica == id && turn.probing) {
            self.announced_probe = gate.probe;
        }
        // A failure out of turn holds only this replica. Otherwise a sick replica with a short
        // `reset` could restart the fleet's wait again and again.
        let is_early = now < outage.wait_end && !self.unsent.was_overtaken;
        if is_early || running.is_some_and(|turn| turn.replica != id) {
            self.unsent.failure = None;
            return outage;
        }
        if let Some(failure) = self.unsent.failure {
            return Outage { backoff: millis(backoff), ..self.next_round(&outage, failure) };
        }

        let turn = self.updated_turn(running, gate, limits, context);
        outage.turn = turn.filter(|_| now < limits.round_end(&outage)).or(outage.turn);
        outage
    }

    /// The turn as it is after this circuit's probes, if they change it. A replica whose hold has
    /// ended has no `own_turn`, but still tells the others of its probe.
    fn updated_turn(
        &self,
        own_turn: Option<Turn>,
        gate: &FleetGate,
        limits: Limits,
        context: &Context<'_>,
    ) -> Option<Turn> {
        let (id, now) = (context.replica.id, context.server_now);
        let probe = gate.probe.filter(|_| self.last_probe != LastProbe::NotStarted).map(|probe| {
            let (start, end) = (context.clock.to_server(probe.start), overdue_at(probe, context));
            Turn { replica: id, place: self.last_failure, start, end, probing: true }
        });
        match (probe, own_turn) {
            (Some(_), _) if gate.probe == self.announced_probe => None,
            (Some(probe), _) => Some(probe).filter(|probe| probe.start >= self.round_started),
            (None, Some(turn)) if self.unsent.probe_not_started => {
                Some(Turn { end: now, probing: false, ..turn })
            }
            // The probe succeeded, and closing takes more of them.
            (None, Some(turn)) if turn.probing || self.unsent.successes > 0 => {
                Some(Turn { start: now, end: now + limits.turn + LATENCY, probing: false, ..turn })
            }
            (None, _) => None,
        }
    }
}
