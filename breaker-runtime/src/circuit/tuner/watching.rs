//! Watches the calls that flow, for a reason to open the circuit or to limit them.

use super::budget::LARGEST_BUDGET;
use super::{Call, CallResult, Decision, LAG_SHARE, QueueLimit, Trend, Tuner};

/// Failures return out of step with the calls that earn the budget. So each call that starts while
/// one is on its way adds this much room, up to a limit.
const ROOM_FOR_OVERLAP: f64 = 0.53;
const MOST_ROOM_FOR_OVERLAP: f64 = 36.0;
/// The failures of several bursts can return together, so bursts add this many times their size.
const ROOM_FOR_BURSTS: f64 = 3.0;
/// A quota's errors come in a run. So a pace adds room for the calls of this time.
const ROOM_FOR_PACE: f64 = 0.31;
/// The dependency has *stalled* if calls are overdue and no later one has been answered. It takes
/// more of them than this and the budget's size together, so that scattered hangs are no stall.
const STALLED_CALLS: f64 = 1.5;
/// Nothing may have succeeded for this share of their wait, since a burst is answered in order.
const SILENT_SHARE: f64 = 0.1;
/// Once a call has timed out, others are overdue after this share of their timeout.
const OVERDUE_SHARE: f64 = 0.7;
/// A first limit allows this share of the rate of answers, so that the queue drains.
const DRAINING_SHARE: f64 = 0.9;
/// Latency that swings by itself looks like a queue. If no call times out for this long, latency
/// stops being evidence until one does. A real queue then costs a few timeouts.
const TIME_TO_CONFIRM: f64 = 120.0;
/// Timeouts soon after a good probe suggest a queue. Its capacity is first guessed as this share
/// of the geometric mean of the demand and of what was accepted.
const GUESSED_SHARE: f64 = 0.9;
/// A limit that allowed most calls to time out is cut to this share.
const OVERFLOW_CUT: f64 = 0.73;

/// Deciding to open.
impl Tuner {
    /// Opens if the dependency has stopped answering, without waiting for timeouts to say so.
    pub fn check_for_stall(&mut self) -> Decision {
        let patience = |call: Call| self.latency.patience(call, self.is_wary());
        if self.is_probing() || !self.has_stalled(patience) {
            return Decision::Stay;
        }
        // It takes a real timeout to make the tuner wary again, so a slow dependency gets its calls.
        (self.history.timed_out, self.history.last_hang) = (true, None);
        Decision::Open(self.open(Some(0.0)))
    }

    /// Takes a result while the circuit is closed.
    pub(super) fn watch(&mut self, call: Option<Call>, result: CallResult) -> Decision {
        if result == CallResult::Success {
            self.count_success();
            return Decision::Stay;
        }
        self.end_calm();
        if !self.is_too_much(call, result) {
            return Decision::Stay;
        }
        if let (Some(call), CallResult::Timeout) = (call, result) {
            self.explain_timeouts(call, false);
        }
        Decision::Open(self.open(Some(0.0)))
    }

    /// Gives what a call that starts now has earned.
    pub(super) fn earn_budget(&mut self) -> f64 {
        let overlap = self.calls.count().min(self.sent.per_second() * self.latency.of_failure);
        let extra = (ROOM_FOR_OVERLAP * overlap).min(MOST_ROOM_FOR_OVERLAP)
            + ROOM_FOR_BURSTS * self.arrivals.burst()
            + ROOM_FOR_PACE * self.pace.as_ref().map_or(0.0, |pace| pace.rate);
        self.budget.earn(extra, self.calls.count() == 0.0)
    }

    /// Counts a failure, and says if the circuit must open.
    pub(super) fn is_too_much(&mut self, call: Option<Call>, result: CallResult) -> bool {
        self.history.timed_out = result == CallResult::Timeout;
        let has_run_out = self.budget.record_failure();
        let has_stalled =
            |call: Call| self.has_stalled(|_| OVERDUE_SHARE * (self.now - call.start));
        has_run_out || (self.history.timed_out && call.is_some_and(has_stalled))
    }

    fn has_stalled(&self, patience: impl Fn(Call) -> f64) -> bool {
        let silence = self.now - self.history.last_success;
        let is_overdue = |call: &Call| {
            let patience = patience(*call);
            self.now - call.start > patience && silence > SILENT_SHARE * patience
        };
        let needed = STALLED_CALLS + self.budget.size;
        self.calls.unanswered().nth(needed as usize).is_some_and(is_overdue)
    }
}

/// Deciding that there is a queue.
impl Tuner {
    /// Learns how long an answer took, and starts to limit calls if they will soon time out.
    pub(super) fn time_answer(&mut self, took: f64, deadline: Option<f64>) -> Decision {
        self.latency.record_answer(self.now, took, self.sent.per_second());
        if self.is_probing() {
            return Decision::Stay;
        }
        self.served.record(self.now);
        let Some(deadline) = deadline else { return Decision::Stay };
        if self.is_watching() && took > LAG_SHARE * deadline {
            self.end_calm();
        }
        let is_limited = self.queue.is_some();
        if is_limited && !self.calls.is_late(self.calls.newest_success) {
            return Decision::Stay;
        }
        let is_danger = self.trend.record(self.now, took, deadline, self.latency.disorder);
        let limit = self.queue_limit(DRAINING_SHARE * self.served.per_second(), deadline);
        match (is_limited, is_danger && !self.is_unconfirmed()) {
            // Calls from before the limit show that the alarm was false, or else the capacity.
            (true, _) if self.trend.has_levelled_off(deadline) => self.lift_queue_limit(),
            (true, _) => self.queue = Some(limit),
            (false, true) => {
                self.queue = Some(limit);
                self.history.first_alarm.get_or_insert(self.now);
                self.calls.make_late();
                return self.start_limiting(self.ramp, LARGEST_BUDGET);
            }
            (false, false) => {}
        }
        Decision::Stay
    }

    /// Most calls time out. Decides whether a queue is to blame, and so limits calls after the wait.
    pub(super) fn explain_timeouts(&mut self, call: Call, is_relapse: bool) {
        let Some(deadline) = self.latency.deadline(call) else { return };
        let (has_risen, demand) =
            (self.latency.has_risen(1.0 / self.sent.per_second()), 1.0 / self.arrivals.gap());
        let capacity = match &self.queue {
            Some(queue) => has_risen.then_some(OVERFLOW_CUT * queue.calls / queue.target),
            None if is_relapse => {
                Some(GUESSED_SHARE * (demand * self.accepted.per_second()).sqrt())
            }
            None => has_risen.then_some(DRAINING_SHARE * self.served.per_second().min(demand)),
        };
        self.queue = capacity.map(|capacity| self.queue_limit(capacity, deadline));
    }

    /// Whether a queue has been suspected for long, and no call has timed out to show it.
    pub(super) fn is_unconfirmed(&self) -> bool {
        self.history.first_alarm.is_some_and(|time| self.now - time > TIME_TO_CONFIRM)
    }

    pub(super) fn lift_queue_limit(&mut self) {
        (self.queue, self.trend) = (None, Trend::default());
    }

    fn queue_limit(&self, capacity: f64, deadline: f64) -> QueueLimit {
        QueueLimit::new(capacity, self.latency.target(deadline), deadline)
    }
}
