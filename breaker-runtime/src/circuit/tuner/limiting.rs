//! Holds calls within the ramp, the queue limit and the pace, and closes when none of them binds.

use super::budget::{LARGEST_BUDGET, SMALLEST_BUDGET};
use super::shedding::PaceEnd;
use super::{Call, CallResult, Decision, History, Pace, QueueLimit, Stage, Tuner};
use crate::observe::Reason;

/// The circuit closes when it has refused nothing for this long, and for this many round trips.
const TIME_TO_CLOSE: f64 = 3.0;
const ROUNDS_TO_CLOSE: f64 = 8.0;
/// It must also have seen this many successes, so that it does not close by luck.
const SUCCESSES_TO_CLOSE: f64 = 8.0;
/// Thin traffic can pass under a limit by luck for longer, so a limit takes this many successes.
const SUCCESSES_TO_LIFT: f64 = 50.0;
/// After this long with no call, what was learnt of an overload or an outage is out of date.
const SHELF_LIFE: f64 = 30.0;
/// A limit binds if it has refused a call in the last round trip, or so few calls before.
const BINDING_CALLS: f64 = 4.7;
/// Some calls hang at any load. So one timeout alone lowers the limit only if the latency is at
/// least this share of the target.
const FULL_QUEUE: f64 = 0.42;
/// Calls that hang may hold every slot. So one more may start after this time, as a probe does.
const LONGEST_PAUSE: f64 = 3.0;
/// A success that takes this multiple of the deadline shows that a client's timeout was misread.
const WRONG_DEADLINE: f64 = 2.0;
/// Timeouts are a relapse if they come within this time, and so many timeouts more, of a good probe.
const RELAPSE_TIME: f64 = 2.3;
const RELAPSE_ROUNDS: f64 = 2.1;
/// The first pace is the rate of calls that were accepted. An outage may have lowered that, so it
/// is at least this share of those sent.
const LOWEST_FIRST_PACE: f64 = 0.43;

/// Starting and ending.
impl Tuner {
    pub(super) fn start_limiting(&mut self, ramp: f64, budget: f64) -> Decision {
        if self.is_probing() {
            self.sent.skip_to(self.now);
            self.served.skip_to(self.now);
        }
        (self.stage, self.ramp, self.budget.left) = (Stage::Limiting, ramp, budget);
        (self.credit, self.outage.stranded_probes) = (1.0, 0);
        self.end_calm();
        Decision::HalfOpen(if self.pace.is_some() { Reason::Errors } else { Reason::SlowCalls })
    }

    pub(super) fn start_pacing(&mut self) -> Decision {
        let rate = self.accepted.per_second().max(LOWEST_FIRST_PACE * self.sent.per_second());
        self.pace = Some(Pace::new(rate, self.now));
        self.calls.make_late();
        self.budget.size = LARGEST_BUDGET;
        self.start_limiting(f64::INFINITY, SMALLEST_BUDGET)
    }

    /// Lifts the limits after an idle time, so that the next burst does not meet them.
    pub(super) fn forget_stale_limits(&mut self) {
        let shelf_life =
            if self.is_overloaded() || self.outage.is_on() { SHELF_LIFE } else { TIME_TO_CLOSE };
        let is_idle = self.calls.count() == 0.0 && self.arrivals.idle_time(self.now) > shelf_life;
        if is_idle && matches!(self.stage, Stage::Limiting) {
            self.lift_limits();
        }
    }

    fn is_overloaded(&self) -> bool {
        self.queue.is_some() || self.pace.is_some()
    }

    fn lift_limits(&mut self) {
        self.lift_queue_limit();
        self.end_pace(PaceEnd::Needless);
        (self.ramp, self.credit) = (f64::INFINITY, 1.0);
    }
}

/// Admitting calls.
impl Tuner {
    pub(super) fn is_within_limits(&self) -> bool {
        let spare = self.spare_slots;
        let slots = self.queue.as_ref().map_or(f64::INFINITY, QueueLimit::slots);
        let is_within_ramp = self.calls.count_fresh() < self.ramp.floor().max(1.0) + spare;
        is_within_ramp && self.calls.count() < slots + spare && (self.credit >= 1.0 || spare > 0.0)
    }

    pub(super) fn earn_credit(&mut self, elapsed: f64) {
        let queued = self.queue.as_ref().map(|queue| queue.spacing(self.latency.level));
        let paced = self.pace.as_ref().map(|pace| pace.spacing(self.arrivals.burst()));
        let slowest =
            queued.into_iter().chain(paced).min_by(|one, other| one.0.total_cmp(&other.0));
        self.credit = slowest.map_or(1.0, |(rate, burst)| burst.min(self.credit + rate * elapsed));
    }

    pub(super) fn spend_credit(&mut self, call: Call) {
        self.next_probe = self.now + self.overlap(call, LONGEST_PAUSE);
        self.credit = (self.credit - 1.0).max(0.0);
        let Some(pace) = &mut self.pace else { return };
        pace.record_start(self.latency.of_failure);
        if pace.is_needless(self.arrivals.gap(), self.now) {
            self.end_pace(PaceEnd::Needless);
        }
    }
}

/// Taking results.
impl Tuner {
    pub(super) fn succeed(&mut self, call: Call) -> Decision {
        self.count_success();
        self.raise_ramp(self.now - call.start);
        self.steer_queue(call);

        let time = TIME_TO_CLOSE.max(ROUNDS_TO_CLOSE * self.latency.mean);
        let successes = if self.is_overloaded() { SUCCESSES_TO_LIFT } else { SUCCESSES_TO_CLOSE };
        let History { calm_since, calm_successes, .. } = self.history;
        if self.outage.is_on() || self.now - calm_since <= time || calm_successes < successes {
            return Decision::Stay;
        }
        self.stage = Stage::Watching;
        self.lift_limits();
        self.end_calm();
        Decision::Close
    }

    pub(super) fn fail(&mut self, call: Call, result: CallResult) -> Decision {
        self.outage.record_result(false);
        if result == CallResult::Timeout {
            self.ramp -= f64::from(self.outage.is_on());
            self.shorten_queue(call);
        } else {
            self.slow_the_pace();
        }
        if !self.is_too_much(Some(call), result) {
            return Decision::Stay;
        }
        if result == CallResult::Timeout {
            let soon = RELAPSE_TIME + RELAPSE_ROUNDS * (self.now - call.start);
            let is_relapse = self.history.last_resumed.is_some_and(|time| self.now - time < soon);
            self.explain_timeouts(call, is_relapse);
        } else {
            self.end_pace(PaceEnd::Futile);
        }
        Decision::Open(self.open(None))
    }

    /// Adding one call for each success would take a dozen round trips where thousands are in
    /// flight. So the ramp also leaps toward the demand, as far as the dependency is trusted.
    fn raise_ramp(&mut self, took: f64) {
        self.ramp += 1.0;
        if self.outage.is_on() {
            let resumed = self.history.last_resumed.unwrap_or(0.0);
            let due = self.now - self.latency.mean;
            let old = self.calls.fresh().take_while(|call| call.start < due);
            let overdue = old.filter(|call| call.start >= resumed).count();
            let share = self.outage.trust(overdue as f64);
            self.ramp = self.ramp.max(share * self.arrivals.demand(took));
        }
    }

    fn steer_queue(&mut self, call: Call) {
        let is_unconfirmed = self.is_unconfirmed();
        let Some(queue) = &mut self.queue else { return };
        let took = self.now - call.start;
        if took > WRONG_DEADLINE * queue.deadline {
            return self.lift_queue_limit();
        }
        let load = call.load.max(self.sent.per_second() * self.latency.level);
        let is_binding = self.history.calm_successes < queue.calls + BINDING_CALLS;
        queue.doubt.ignores_moves = is_unconfirmed;
        queue.record_success(self.now, took, &self.latency, load, is_binding);
    }

    fn shorten_queue(&mut self, call: Call) {
        let Some(queue) = &mut self.queue else { return };
        let is_overtaken = call.number < self.calls.newest_success;
        let is_full = self.history.timeouts > 1 || self.latency.level > FULL_QUEUE * queue.target;
        if is_full && !is_overtaken {
            queue.record_timeout(call.load.max(self.sent.per_second() * queue.target));
        }
    }

    fn slow_the_pace(&mut self) {
        let Some(pace) = &mut self.pace else { return };
        pace.record_error(self.now);
        if pace.is_futile() {
            self.end_pace(PaceEnd::Futile);
        } else if pace.has_expired(self.shedding.has_expired) {
            self.end_pace(PaceEnd::Expired);
        }
        if self.pace.is_none() {
            self.budget.left = LARGEST_BUDGET;
        }
        self.end_calm();
    }

    pub(super) fn end_pace(&mut self, end: PaceEnd) {
        if self.pace.take().is_some() {
            self.shedding.start_over(end);
        }
    }
}
