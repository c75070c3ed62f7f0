//! Keeps one circuit and its record in agreement.

use super::Context;
use super::clock::Millis;
use super::follower::Follower;
use super::limits::{Limits, MARGIN};
use super::record::{Closing, Outage, Phase, Record, Versioned};
use super::voting::{self, Voter};
use crate::circuit::{FleetGate, Machine, Trust};
use crate::observe::Reason;
use crate::time::Time;
use std::time::Duration;

/// How far apart two replicas may be in their idea of the server's clock.
const MAX_CLOCK_ERROR: Millis = 2000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Read,
    /// Stores `record` for `lifetime`, unless the stored version is no longer `replaces`.
    Write {
        replaces: Millis,
        record: Record,
        lifetime: Millis,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub written: bool,
    /// What is stored after the request.
    pub stored: Versioned,
}

/// What should happen next for a circuit. It replaces the plan before it.
#[derive(Debug, Default)]
pub struct Plan {
    pub request: Option<Request>,
    /// Step again at this time, even if nothing else has happened.
    pub wake_at: Option<Time>,
}

/// One circuit, as a member of the fleet.
#[derive(Debug, Default)]
pub struct Member {
    stored: Versioned,
    /// Whether `stored` can be acted on. If not, the record is read first.
    is_current: bool,
    /// When the circuit last closed, or heard that the fleet did. Anything earlier is old news.
    closed_at: Millis,
    closed_by_probe: bool,
    voter: Voter,
    follower: Option<Follower>,
}

impl Member {
    /// A member that knows the record already.
    pub fn with(stored: Versioned) -> Self {
        Self { stored, is_current: true, ..Self::default() }
    }

    /// Takes a version that the server has published, unless a reply has overtaken it.
    pub fn hear(&mut self, published: Versioned, server_now: Millis) {
        let is_misdated = self.stored.version > server_now + MAX_CLOCK_ERROR;
        if published.version > self.stored.version || is_misdated {
            self.stored = published;
        }
    }

    /// Takes the reply to the request of the last step.
    pub fn receive(&mut self, reply: Reply) {
        if let (Phase::Voting(ballot), false) = (&reply.stored.record.phase, self.is_current) {
            self.voter.too_early = self.voter.too_early.max(ballot.started);
        }
        (self.stored, self.is_current) = (reply.stored, true);
        if let Some(follower) = self.follower.as_mut().filter(|_| reply.written) {
            follower.forget_unsent();
        }
    }

    /// Makes the next step read the record, because changes to it may have been missed.
    pub fn invalidate(&mut self) {
        self.is_current = false;
    }

    /// The server is away. Unless it is back soon, the circuit acts alone.
    pub fn disconnect(&mut self, machine: &mut Machine, now: Time) {
        self.invalidate();
        // The last write may have arrived, and a success must not count twice.
        if let Some(follower) = &mut self.follower {
            follower.forget_unsent();
        }
        if let Some(hold) = machine.fleet.as_mut().and_then(|gate| gate.hold.as_mut()) {
            hold.length = hold.length.min(now.since(hold.start) + Duration::from_millis(MARGIN));
        }
    }

    /// Applies the record to the circuit, and works out what the record lacks.
    /// Gives `None` if the circuit has no gate, because its breaker is no longer shared.
    pub fn step(&mut self, machine: &mut Machine, context: &mut Context<'_>) -> Option<Plan> {
        self.voter.first_step.get_or_insert(context.server_now);
        self.note_local_events(machine.fleet.as_mut()?, context);
        if !self.is_current {
            return Some(Plan { request: Some(Request::Read), wake_at: None });
        }
        self.discard_future_times(context.server_now);
        let has_ended = self.learn_of_closing();
        self.overrule(machine.fleet.as_mut()?, has_ended, context);
        if has_ended {
            machine.close(Reason::Fleet);
        }

        let backoff = machine.backoff();
        let gate = machine.fleet.as_mut()?;
        let limits = Limits::new(gate, context);
        if let Some(outage) = self.outage_to_follow(gate, limits, context) {
            return self.follow(outage, machine, limits, context);
        }
        gate.release();
        let record = match self.stored.record.phase {
            Phase::Open(outage) if outage.round_started <= self.closed_at => {
                Some(self.closed(&outage, self.closed_at, self.closed_by_probe))
            }
            _ => voting::evidence(gate, backoff, self.closed_at, context)
                .and_then(|evidence| {
                    voting::propose(&self.stored, evidence, gate.trust, self.voter, context)
                })
                .map(|phase| self.record_with(phase)),
        };
        Some(Plan { request: self.write(record, context), wake_at: None })
    }

    /// Times in the future come from a corrupt record, or from before the server's clock went back.
    fn discard_future_times(&mut self, now: Millis) {
        let is_future = |time| time > now + MAX_CLOCK_ERROR;
        if is_future(self.stored.record.latest_event()) {
            self.stored.record = Record::default();
        }
        self.follower.take_if(|follower| is_future(follower.round_started));
        for time in [&mut self.closed_at, &mut self.voter.too_early] {
            if is_future(*time + 1) {
                *time = now;
            }
        }
    }

    fn note_local_events(&mut self, gate: &mut FleetGate, context: &Context<'_>) {
        let events = std::mem::take(&mut gate.events);
        if let Some((time, reason)) = events.closed {
            let round_started = self.follower.take().map_or(0, |follower| follower.round_started);
            self.closed_at = context.clock.to_server(time).max(round_started).max(self.closed_at);
            self.closed_by_probe = reason != Reason::Manual;
        }
        // Nothing is published when a server loses its records, so look before acting on one.
        self.is_current &= !events.opened;
        if let Some(follower) = &mut self.follower {
            follower.note(events, gate, context);
        }
    }

    /// Learns of the record's last closing, and returns whether that closes this circuit.
    fn learn_of_closing(&mut self) -> bool {
        let last_closing = self.stored.record.last_closing;
        let Some(closing) = last_closing.filter(|closing| closing.at > self.closed_at) else {
            return false;
        };
        (self.closed_at, self.closed_by_probe) = (closing.at, closing.by_probe);
        self.follower.take_if(|follower| follower.round_started <= closing.at).is_some()
    }

    /// Takes the vote from a circuit whose failures a probe has contradicted. That probe may be its
    /// own, because a sick replica can have a lucky call.
    fn overrule(&self, gate: &mut FleetGate, has_ended: bool, context: &Context<'_>) {
        let recovery = self.stored.record.last_closing.filter(|closing| closing.by_probe);
        let Some((closing, since)) = recovery.zip(gate.suspect_since) else { return };
        if has_ended || context.clock.to_server(since) <= closing.at {
            gate.trust = Trust::Overruled;
        }
    }

    fn outage_to_follow(
        &self,
        gate: &FleetGate,
        limits: Limits,
        context: &Context<'_>,
    ) -> Option<Outage> {
        let Phase::Open(outage) = self.stored.record.phase else { return None };
        let outage = limits.apply(outage);
        let is_followed =
            self.follower.as_ref().is_some_and(|one| one.outage_since == outage.since);
        // A circuit that has recovered since the voters began to fail knows better than they do.
        let is_credible = outage.since > self.closed_at || gate.failing.is_some();
        let is_live = context.server_now < limits.hold_end(&outage);
        let latest_round = self.follower.as_ref().map_or(0, |follower| follower.round_started);
        let is_over = outage.round_started <= self.closed_at || outage.round_started < latest_round;
        (!is_over && (is_followed || is_credible && is_live)).then_some(outage)
    }

    fn follow(
        &mut self,
        outage: Outage,
        machine: &mut Machine,
        limits: Limits,
        context: &mut Context<'_>,
    ) -> Option<Plan> {
        let gate = machine.fleet.as_mut()?;
        let follower = self.follower.get_or_insert_with(|| Follower::new(&outage, gate, context));
        if outage.round_started > follower.round_started {
            follower.start_round(&outage, gate);
            self.voter.too_early = self.voter.too_early.max(outage.round_started);
            // Opening again would discard the result of a probe in flight, which may be a success.
            let stays = follower.acts_alone() || gate.probes_in_flight > 0;
            let wait = context.wait_until(outage.wait_end).filter(|_| !stays);
            let length = wait.map_or(Duration::ZERO, |wait| wait.length);
            machine.follow_opening(length, Duration::from_millis(outage.backoff), context.now);
        }

        let (backoff, own_wait) = (machine.backoff(), machine.wait());
        let gate = machine.fleet.as_mut()?;
        follower.update_gate(&outage, gate, limits, context);
        let mut next = follower.report(outage, gate, backoff, limits, context);
        if next == outage {
            follower.forget_unsent();
            let bid = follower.bid(&outage, gate, own_wait, limits, context);
            next = bid.map_or(outage, |bid| follower.with_bid(&outage, bid));
        }
        let deadline = follower.next_deadline(&outage, gate, own_wait, context);

        let record = if next.successes >= context.settings.probes.into() {
            let at = context.server_now.max(follower.round_started);
            Some(self.closed(&outage, at, true))
        } else {
            (next != outage).then(|| self.record_with(Phase::Open(next)))
        };
        let wake_at = deadline.map(|deadline| context.clock.to_local(deadline));
        Some(Plan { request: self.write(record, context), wake_at })
    }

    fn closed(&self, outage: &Outage, at: Millis, by_probe: bool) -> Record {
        let earlier = self.stored.record.last_closing.filter(|closing| closing.by_probe);
        let outage_since = earlier.map_or(outage.since, |closing| closing.outage_since);
        Record { last_closing: Some(Closing { at, by_probe, outage_since }), phase: Phase::Closed }
    }

    #[cfg(test)]
    pub fn latest_round(&self) -> Option<Millis> {
        self.follower.as_ref().map(|follower| follower.round_started)
    }

    fn record_with(&self, phase: Phase) -> Record {
        Record { last_closing: self.stored.record.last_closing, phase }
    }

    fn write(&self, record: Option<Record>, context: &Context<'_>) -> Option<Request> {
        let record = record.filter(|_| self.stored != Versioned::FOREIGN)?;
        let lifetime = record.lifetime(context.server_now);
        Some(Request::Write { replaces: self.stored.version, record, lifetime })
    }
}
