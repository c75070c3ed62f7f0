//! Waits, probes, and lets calls flow again once a probe has succeeded.

use super::budget::SMALLEST_BUDGET;
use super::calls::SLOT_LIFETIME;
use super::outage::SHORTEST_STEP;
use super::shedding::PaceEnd;
use super::{Call, CallResult, Decision, Stage, Trend, Tuner};
use std::time::Duration;

/// A probe with a long timeout must not delay the next one by more than this.
const PROBE_OVERLAP: f64 = 0.73;
/// A good probe may be luck, so the budget after it is small, and failures soon open again.
const BUDGET_AFTER_PROBE: f64 = 0.35;
/// In a real outage, late successes do not gain such a lead before the next call comes.
const PROOF_OF_FALSE_ALARM: f64 = 8.0;
/// An error seldom takes this many times as long as the slowest before it.
const PROMISING_PROBE: f64 = 1.2;

impl Tuner {
    /// Opens for a reason from outside, for `wait` or else for the tuner's own next wait.
    pub fn force_open(&mut self, wait: Option<Duration>) -> Duration {
        self.outage.stranded_probes = 0;
        let own = self.open(None);
        let wait = wait.unwrap_or(own);
        self.refuse_for(wait.as_secs_f64());
        wait
    }

    /// The calls that hung have ended, so a wait that was doubled for them ends too.
    pub fn note_threads_freed(&mut self) -> Decision {
        if std::mem::take(&mut self.outage.stranded_probes) == 0 {
            return Decision::Stay;
        }
        Decision::Open(self.refuse_for(SHORTEST_STEP))
    }

    pub(super) fn open(&mut self, late_lead: Option<f64>) -> Duration {
        self.stage = Stage::Probing { late_lead };
        self.trend = Trend::default();
        self.end_pace(PaceEnd::Needless);
        self.calls.make_late();
        self.outage.record_opening();
        self.start_wait(self.now)
    }

    pub(super) fn may_probe(&self) -> bool {
        self.now >= self.next_probe || self.calls.count_fresh() <= self.spare_slots
    }

    pub(super) fn start_probe(&mut self, probe: Call) {
        if self.calls.count_fresh() > 0.0 && self.now >= self.next_probe {
            self.outage.record_wait();
        }
        self.next_probe = self.now + self.wait().max(self.overlap(probe, PROBE_OVERLAP));
    }

    /// How long after `call` another may start beside it. If nothing ends a call that hangs, each
    /// might take a thread for good, so the next must wait until this one is lost.
    pub(super) fn overlap(&self, call: Call, usual: f64) -> f64 {
        let longest = self.calls.fresh().next().map_or(0.0, |oldest| self.now - oldest.start);
        let ends_itself = self.history.failures_return
            && self.latency.deadline(call).is_some_and(|deadline| longest <= deadline);
        if call.timeout.is_some() || ends_itself { usual } else { SLOT_LIFETIME }
    }

    pub(super) fn fail_probe(
        &mut self,
        probe: Call,
        result: CallResult,
        strands: bool,
    ) -> Decision {
        self.history.timed_out = result == CallResult::Timeout;
        let stranded = &mut self.outage.stranded_probes;
        *stranded = if strands { *stranded + 1 } else { 0 };
        if probe.number != self.calls.last_number && self.calls.count_fresh() > 0.0 {
            return Decision::Stay;
        }
        Decision::Open(self.start_wait(probe.start))
    }

    pub(super) fn resume(&mut self, probe: Call) -> Decision {
        self.history.last_resumed = Some(self.now);
        let decision = self.start_limiting(self.calls.count_fresh() + 1.0, BUDGET_AFTER_PROBE);
        self.succeed(probe);
        decision
    }

    /// Takes the result of a call that was in flight when the circuit opened.
    pub(super) fn count_late_result(&mut self, lead: f64, is_success: bool) -> Decision {
        let lead = if is_success { lead + 1.0 } else { (lead - 1.0).max(0.0) };
        self.stage = Stage::Probing { late_lead: Some(lead) };
        self.check_for_false_alarm()
    }

    /// The errors of a burst can open the circuit before its successes have had time to return.
    pub(super) fn check_for_false_alarm(&mut self) -> Decision {
        let Stage::Probing { late_lead: Some(lead) } = self.stage else { return Decision::Stay };
        // Errors return first, so late successes follow a real outage too. They count only if
        // calls have stopped coming, or if a probe has already lasted longer than any error.
        let has_probed = !self.calls.is_late(self.calls.last_number);
        let is_idle = !has_probed && self.now > self.history.wait_end + SHORTEST_STEP;
        let error_time = self.latency.slowest_failure;
        let is_promising = |probe: &Call| self.now - probe.start > PROMISING_PROBE * error_time;
        let looks_up = error_time > 0.0 && self.calls.fresh().next().is_some_and(is_promising);
        if lead < PROOF_OF_FALSE_ALARM || !(is_idle || looks_up || self.history.timed_out) {
            return Decision::Stay;
        }
        self.outage.end();
        self.start_limiting(f64::INFINITY, SMALLEST_BUDGET)
    }

    /// Starts the next wait as of `start`, and gives what is left of it.
    fn start_wait(&mut self, start: f64) -> Duration {
        self.outage.record_wait();
        let end = (start + self.wait()).max(self.history.wait_end);
        self.refuse_for((end - self.now).max(SHORTEST_STEP))
    }

    fn refuse_for(&mut self, wait: f64) -> Duration {
        (self.next_probe, self.history.wait_end) = (self.now + wait, self.now + wait);
        self.arrivals.skip_wait(self.now, wait);
        Duration::from_secs_f64(wait)
    }

    fn wait(&self) -> f64 {
        self.outage.wait(self.arrivals.gap_while_open())
    }
}
