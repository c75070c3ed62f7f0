//! How a follower claims the next turn.

use super::{BIDDING_GAP, FailedProbe, Follower};
use crate::circuit::FleetGate;
use crate::fleet::protocol::Context;
use crate::fleet::protocol::limits::{LATENCY, Limits, MARGIN};
use crate::fleet::protocol::record::{Outage, Turn};
use crate::time::Wait;

impl Follower {
    /// The turn that this replica should claim now. `own_wait` is its circuit's.
    pub fn bid(
        &mut self,
        outage: &Outage,
        gate: &mut FleetGate,
        own_wait: Option<Wait>,
        limits: Limits,
        context: &mut Context<'_>,
    ) -> Option<Turn> {
        let (id, now) = (context.replica.id, context.server_now);
        let place = self.last_failure.max(self.last_turn);
        // A longer wait of its own, such as a Retry-After, would make it miss the turn.
        let ready_at = own_wait.map_or(0, |wait| context.clock.to_server(wait.end()));
        let start = match outage.turn.filter(|turn| now < turn.end) {
            Some(turn) => Some(turn.start).filter(|start| {
                turn.replica != id && place < turn.place && now + BIDDING_GAP < *start
            }),
            None => Some(outage.wait_end.max(now + LATENCY)),
        };
        let can_probe = !self.acts_alone() && gate.probe.is_none();
        let Some(start) = start.filter(|start| {
            can_probe && ready_at <= start + LATENCY && *start < limits.round_end(outage)
        }) else {
            self.bid_at = None;
            return None;
        };

        if self.bid_at.is_none() {
            let busy_at = gate.traffic.busy_at.map(|time| context.clock.to_server(time));
            if busy_at.is_none_or(|busy_at| now > busy_at + limits.turn + MARGIN) {
                gate.traffic.watch(context.now);
                return None;
            }
            // Bids are spread over time. Most replicas hear a bid that they cannot beat, and
            // never send their own.
            let at = now + context.random.u64(..=(start - BIDDING_GAP - now) / 2);
            // The replica that began this round heard of it first, so it lets the others catch up.
            let has_just_failed = self.last_failure + LATENCY >= self.round_started;
            let earliest = if has_just_failed { self.round_started + 3 * LATENCY } else { 0 };
            self.bid_at = Some(at.max(earliest));
        }
        let end = start + limits.turn + LATENCY;
        let turn = Turn { replica: id, place, start, end, probing: false };
        (self.bid_at <= Some(now)).then_some(turn)
    }

    /// The outage with this replica's bid in it.
    pub fn with_bid(&self, outage: &Outage, bid: Turn) -> Outage {
        // The turn before has ended. If its probe hangs, say so, because its replica may be dead.
        let hung = outage.turn.filter(|turn| turn.probing).map(|turn| {
            let at = turn.end.saturating_sub(LATENCY);
            self.next_round(outage, FailedProbe { at, wait_end: at, place: turn.place })
        });
        Outage { turn: Some(bid), ..hung.unwrap_or(*outage) }
    }
}
