//! How replicas take turns to probe while the fleet is open.
//!
//! Replicas stand in a line. A replica's *place* is the time of its last failure or turn, and the
//! lowest place goes first, so voters go after the replicas that have seen no failure. During the
//! wait, a replica with calls bids for the next turn, and a lower place outbids a higher one. The
//! prober is therefore known before the wait ends.

mod bidding;
mod reporting;

use super::Context;
use super::clock::{Millis, millis};
use super::limits::{LATENCY, Limits};
use super::record::Outage;
use crate::circuit::{FleetGate, LocalEvents};
use crate::time::Wait;
use std::time::Duration;

/// Bidding stops this long before a turn starts, so that a replica that was outbid hears of it.
const BIDDING_GAP: Millis = 75;

/// A replica acts alone once this many rounds in a row were begun by replicas behind it in line.
/// One such round can be bad luck. Two mean that it cannot get a turn, as when its calls are rare.
const MAX_OVERTAKEN: u32 = 2;

/// One circuit's part in an outage. It lasts until the circuit closes.
#[derive(Debug)]
pub struct Follower {
    pub outage_since: Millis,
    /// The start of the latest round that it has seen.
    pub round_started: Millis,
    last_failure: Millis,
    /// The start of the last turn that it had to the end, whether it probed or not.
    last_turn: Millis,
    /// How many rounds in a row were begun by replicas behind it in line.
    overtaken: u32,
    last_probe: LastProbe,
    /// The start of the turn at which it last began to watch its traffic.
    watched_turn: Millis,
    /// When it plans to bid.
    bid_at: Option<Millis>,
    /// The last probe that the record told of. A replica with a shorter timeout may replace that
    /// turn, and the two must not keep overwriting each other.
    announced_probe: Option<Wait>,
    unsent: Unsent,
}

#[derive(Debug, PartialEq, Eq)]
enum LastProbe {
    NoneOrFailed,
    /// It succeeded, and closing takes more of them.
    Succeeded,
    /// The circuit is saturated, so the others should not wait for its probes.
    NotStarted,
}

/// What this circuit's probes have shown in the present round, and the record does not say yet.
#[derive(Debug, Default)]
struct Unsent {
    failure: Option<FailedProbe>,
    /// The probe that failed was sent without a turn, because the replica could not get one.
    was_overtaken: bool,
    successes: u32,
    probe_not_started: bool,
}

#[derive(Clone, Copy, Debug)]
struct FailedProbe {
    at: Millis,
    wait_end: Millis,
    /// The replica's place before this failure.
    place: Millis,
}

impl Follower {
    pub fn new(outage: &Outage, gate: &FleetGate, context: &Context<'_>) -> Self {
        // A process that is younger than the outage may be one of its voters, restarted.
        let joined = Some(context.joined()).filter(|joined| *joined >= outage.since);
        let failed = gate.failing.map(|failing| context.clock.to_server(failing.wait.start));
        Self {
            outage_since: outage.since,
            round_started: 0,
            last_failure: failed.max(joined).unwrap_or(0),
            last_turn: 0,
            overtaken: 0,
            last_probe: LastProbe::NoneOrFailed,
            watched_turn: 0,
            bid_at: None,
            announced_probe: None,
            unsent: Unsent::default(),
        }
    }

    pub fn acts_alone(&self) -> bool {
        self.overtaken >= MAX_OVERTAKEN
    }

    pub fn start_round(&mut self, outage: &Outage, gate: &FleetGate) {
        if self.last_probe == LastProbe::Succeeded {
            // Another replica's failure must not erase this one's successes again and again.
            self.overtaken = MAX_OVERTAKEN;
        } else if !gate.traffic.has_calls() || outage.opener_place <= self.last_failure {
            // This also holds a replica that was acting alone, so one probe answers for many.
            self.overtaken = 0;
        } else if self.last_failure == 0 && gate.traffic.busy_at.is_none() {
            // It has seen no failure and cannot bid, so waiting for another round would not help.
            self.overtaken = MAX_OVERTAKEN;
        } else {
            self.overtaken = MAX_OVERTAKEN.min(self.overtaken + 1);
        }
        (self.outage_since, self.round_started) = (outage.since, outage.round_started);
        self.bid_at = None;
        self.forget_unsent();
    }

    pub fn forget_unsent(&mut self) {
        self.unsent = Unsent::default();
    }

    pub fn note(&mut self, events: LocalEvents, gate: &mut FleetGate, context: &Context<'_>) {
        if let Some(failing) = gate.failing.filter(|_| events.opened) {
            self.note_failure(failing.wait, context);
            self.last_probe = LastProbe::NoneOrFailed;
        } else if events.successful_probes > 0 {
            self.last_probe = LastProbe::Succeeded;
        } else if events.probe_not_started && self.last_probe == LastProbe::NoneOrFailed {
            self.last_probe = LastProbe::NotStarted;
        }
        self.unsent.successes += events.successful_probes;
        self.unsent.probe_not_started |= events.probe_not_started;

        // A probe that hangs has used up a wait already, so it fails with a wait of zero.
        let is_overdue = |probe: &mut Wait| context.server_now >= overdue_at(*probe, context);
        if let Some(probe) = gate.probe.take_if(is_overdue) {
            self.note_failure(Wait { start: probe.end(), length: Duration::ZERO }, context);
            // A probe of an earlier round must not end this one.
            if context.clock.to_server(probe.start) < self.round_started {
                self.unsent.failure = None;
            }
        }
    }

    fn note_failure(&mut self, wait: Wait, context: &Context<'_>) {
        let at = context.clock.to_server(wait.start);
        let wait_end = context.limit_wait(wait.start, wait.end());
        let failure = FailedProbe { at, wait_end, place: self.last_failure };
        let was_overtaken = self.acts_alone();
        self.unsent = Unsent { failure: Some(failure), was_overtaken, ..Unsent::default() };
        (self.last_failure, self.overtaken) = (at, 0);
    }

    /// Tells the gate whether the circuit may probe.
    pub fn update_gate(
        &mut self,
        outage: &Outage,
        gate: &mut FleetGate,
        limits: Limits,
        context: &Context<'_>,
    ) {
        if self.acts_alone() {
            return gate.release();
        }
        gate.hold = context.wait_until(limits.hold_end(outage));
        gate.turn = None;
        let Some(turn) = outage.turn.filter(|turn| turn.start <= context.server_now) else {
            return;
        };
        if std::mem::replace(&mut self.watched_turn, turn.start) != turn.start {
            // Be ready to bid, in case this turn goes unused.
            gate.traffic.watch(context.now);
        }
        if turn.replica == context.replica.id {
            gate.turn = context.wait_until(turn.end.saturating_sub(LATENCY));
            if gate.turn.is_none() {
                self.last_turn = turn.start;
            }
        }
    }

    fn next_round(&self, outage: &Outage, failure: FailedProbe) -> Outage {
        Outage {
            round_started: failure.at.max(self.round_started + 1),
            wait_end: failure.wait_end,
            opener_place: failure.place,
            successes: 0,
            turn: None,
            ..*outage
        }
    }

    /// When the passing of time next gives this follower something to do.
    pub fn next_deadline(
        &self,
        outage: &Outage,
        gate: &FleetGate,
        own_wait: Option<Wait>,
        context: &Context<'_>,
    ) -> Option<Millis> {
        let own_wait_end = own_wait.map(|wait| context.clock.to_server(wait.end()));
        let deadlines = [
            self.bid_at,
            outage.turn.map(|turn| turn.start),
            outage.turn.map(|turn| turn.end),
            gate.probe.map(|probe| overdue_at(probe, context)),
            own_wait_end.filter(|end| *end > outage.wait_end + LATENCY).map(|end| end - LATENCY),
        ];
        deadlines.into_iter().flatten().filter(|time| *time > context.server_now).min()
    }
}

/// A probe that times out fails just after its deadline, and that failure should be reported first.
fn overdue_at(probe: Wait, context: &Context<'_>) -> Millis {
    context.clock.to_server(probe.start) + millis(probe.length) + LATENCY
}
