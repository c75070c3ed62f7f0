//! The policy of a breaker with no settings. It takes the time as an argument and does no I/O.
//!
//! It assumes that a failure costs twice as much as a refusal. So a call is worth sending if it
//! is more likely to succeed than to fail, and a dependency is best kept busy but not flooded.
//!
//! A healthy circuit has no tuner. Two failures in a row start one, and so does a call that takes
//! much of its timeout. The tuner then goes through [`Stage`]s:
//!
//! ```text
//!   Watching ── most calls fail ──▶ Probing ── a call succeeds ──▶ Limiting
//!   (Closed)                  (Open, HalfOpen) ◀─ most calls fail ─ (HalfOpen)
//!    ▲  │                                                            ▲  │
//!    │  └────────── a queue grows, or errors come from load ─────────┘  │
//!    └──────────────────── nothing is refused for a while ──────────────┘
//! ```
//!
//! | Trouble | Noticed by | Met with |
//! | --- | --- | --- |
//! | Most calls fail | [`Budget`] | Waits and probes, then a ramp: [`Outage`] |
//! | A queue grows | [`Trend`], or timeouts | A limit on calls in flight: [`QueueLimit`] |
//! | Extra calls are turned away | [`Shedding`] | A limit on their rate: [`Pace`] |
//!
//! This file takes the circuit's steps, and passes each result to the module of its stage. All
//! times are in seconds. The comment on a constant says what it is for. Its exact value was chosen
//! by playing incidents as `benches/protection` does, so measure there before you change one.

// The stages.
mod limiting;
mod probing;
mod watching;

// What they measure and steer.
mod arrivals;
mod budget;
mod calls;
mod doubt;
mod latency;
mod outage;
mod pace;
mod queue;
mod rate;
mod shedding;
mod trend;

use super::machine::Decision;
use crate::time::Time;
use arrivals::Arrivals;
use budget::Budget;
use calls::{Call, Calls, SLOT_LIFETIME};
use latency::Latency;
use outage::Outage;
use pace::Pace;
use queue::QueueLimit;
use rate::Rate;
use shedding::Shedding;
use std::time::Duration;
use trend::Trend;

/// A call *lags* if it takes this share of its timeout. A queue can still be stopped from there.
pub const LAG_SHARE: f64 = 0.2;
/// The tuner ends after this many successes in a row, which is a rare run at 10% errors.
const SUCCESSES_TO_END: f64 = 50.0;
/// The failures of a burst come together, so the run must also cover this many bursts.
const BURSTS_TO_END: f64 = 8.0;
/// Hangs tend to come back. For this long after one, the tuner stays and acts on less evidence.
const WARY_TIME: f64 = 60.0;
/// With shorter gaps between calls, measuring every call costs more than it is worth.
const HURRIED_GAP: f64 = 20e-6;
/// This many successes are enough to judge such traffic. A longer run of close calls is a burst.
const HURRIED_SAMPLE: f64 = 64.0;
/// The rate of calls that are sent covers this many calls, which makes it steady.
const SENT_MEMORY: f64 = 40.0;
/// The rate of answers covers fewer, to follow a capacity that has just fallen.
const SERVED_MEMORY: f64 = 17.0;
/// The rate of accepted calls also covers this time, which is longer than most quotas' periods.
const ACCEPTED_TIME: f64 = 2.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallResult {
    Success,
    Error,
    Timeout,
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    /// Every call runs, and is measured.
    Watching,
    /// One call runs after each wait. While the opening may be a false alarm, `late_lead` counts the
    /// successes less the failures of the calls that were in flight at that time.
    Probing { late_lead: Option<f64> },
    /// Calls run within the ramp, the queue limit and the pace.
    Limiting,
}

#[derive(Debug)]
pub struct Tuner {
    last_reading: Time,
    /// The time since the tuner began.
    now: f64,
    stage: Stage,
    calls: Calls,
    arrivals: Arrivals,
    /// Calls that start, and calls that are answered, while the circuit is not open.
    sent: Rate,
    served: Rate,
    /// Calls that start, less those that fail.
    accepted: Rate,
    latency: Latency,
    history: History,
    budget: Budget,
    outage: Outage,
    trend: Trend,
    shedding: Shedding,
    /// A call may start from this time on, however many are in flight.
    next_probe: f64,
    /// The most calls in flight after an outage. It rises with each success.
    ramp: f64,
    queue: Option<QueueLimit>,
    pace: Option<Pace>,
    /// The calls that the queue limit and the pace would let start now.
    credit: f64,
    /// Calls that may start in spite of all limits; see [`cancel`](Self::cancel).
    spare_slots: f64,
}

/// What has happened lately.
#[derive(Debug, Default)]
struct History {
    /// The timeouts in a row, if the last result was one.
    timeouts: u32,
    /// Whether the last failure was a timeout.
    timed_out: bool,
    /// Whether the last failure that was timed came back from the call, and was not cut off.
    failures_return: bool,
    last_success: f64,
    wait_end: f64,
    /// When latency first suggested a queue, if no call has timed out since.
    first_alarm: Option<f64>,
    /// When a probe last succeeded.
    last_resumed: Option<f64>,
    /// When a call last hung during an outage.
    last_hang: Option<f64>,
    /// When a call was last held back or, while the tuner only watches, failed or lagged.
    calm_since: f64,
    calm_successes: f64,
}

impl Tuner {
    /// `last_number` is that of the tuner before, whose calls may still be in flight.
    pub fn new(now: Time, last_number: u32) -> Self {
        Self {
            last_reading: now,
            now: 0.0,
            stage: Stage::Watching,
            calls: Calls::after(last_number),
            arrivals: Arrivals::default(),
            sent: Rate::over(SENT_MEMORY, 0.0),
            served: Rate::over(SERVED_MEMORY, 0.0),
            accepted: Rate::over(SENT_MEMORY, ACCEPTED_TIME),
            latency: Latency::default(),
            history: History::default(),
            budget: Budget::new(),
            outage: Outage::default(),
            trend: Trend::default(),
            shedding: Shedding::default(),
            next_probe: 0.0,
            ramp: f64::INFINITY,
            queue: None,
            pace: None,
            credit: 1.0,
            spare_slots: 0.0,
        }
    }

    pub fn last_number(&self) -> u32 {
        self.calls.last_number
    }

    /// How many calls may be in flight, on average, if the tuner limits them.
    pub fn limit(&self) -> Option<f64> {
        let queued = self.queue.as_ref().map_or(f64::INFINITY, |queue| queue.calls);
        let paced = self.pace.as_ref().map_or(f64::INFINITY, |pace| pace.rate * self.latency.mean);
        let limit = if self.is_probing() { 1.0 } else { self.ramp.max(1.0).min(queued).min(paced) };
        limit.is_finite().then_some(limit)
    }

    /// Whether most calls have been failing, and too few have succeeded since to say otherwise.
    pub fn is_in_outage(&self) -> bool {
        self.outage.is_on()
    }

    /// Whether the dependency is healthy, so that the circuit can drop the tuner.
    pub fn is_done(&self) -> bool {
        let History { timed_out, calm_since, calm_successes, .. } = self.history;
        // Calls that hang are reported long after the calls that started with them.
        let may_yet_hang = timed_out && self.now - calm_since <= self.latency.of_failure;
        let enough = SUCCESSES_TO_END + BURSTS_TO_END * self.arrivals.burst();
        self.is_watching() && calm_successes >= enough && !may_yet_hang && !self.is_wary()
    }

    /// Whether calls come so fast, and enough of them succeed, that samples of them will do.
    pub fn may_rest(&self) -> bool {
        let is_hurried =
            self.arrivals.gap() < HURRIED_GAP && self.arrivals.burst() < HURRIED_SAMPLE;
        let is_safe = self.budget.left > self.budget.size / 2.0 && !self.history.timed_out;
        self.is_watching() && is_hurried && is_safe && self.latency.samples >= HURRIED_SAMPLE
    }

    /// Moves the time on, and frees the slots of calls that will never be reported. It comes
    /// before each other step. A clock that jumps back, as a test's can, counts as standing still.
    pub fn advance(&mut self, now: Time) {
        let elapsed = now.since(std::mem::replace(&mut self.last_reading, now)).as_secs_f64();
        self.now += elapsed;
        self.calls.forget_lost(self.now);
        self.earn_credit(elapsed);
    }

    /// Gives the number of a call that may start, which is never 0. The circuit is not open.
    /// A call that is nested in an admitted one is part of it, and always starts.
    pub fn admit(&mut self, timeout: Option<Duration>, is_nested: bool) -> Option<u32> {
        // The circuit is half-open in both stages, so this decision changes nothing for it.
        self.check_for_false_alarm();
        self.forget_stale_limits();
        let closeness = self.arrivals.record(self.now, self.calls.count() == 0.0);
        let has_room = match self.stage {
            Stage::Watching => true,
            Stage::Probing { .. } => self.may_probe(),
            Stage::Limiting => self.now >= self.next_probe || self.is_within_limits(),
        };
        if !has_room && !is_nested {
            self.end_calm();
            return None;
        }
        let timeout = timeout.map(|timeout| timeout.as_secs_f64());
        let mut call = Call { start: self.now, timeout, closeness, ..Call::default() };
        if self.is_probing() {
            self.start_probe(call);
        } else {
            self.sent.record(self.now);
            self.spend_credit(call);
            call.earned = self.earn_budget();
        }
        self.accepted.record(self.now);
        Some(self.calls.start(call))
    }

    /// Frees the slot of a call that says nothing about the dependency, and says if it had one.
    ///
    /// In `try_join!(a(), b())`, the refusal of `b` cancels `a`. Such a caller gets a spare slot
    /// for its next try, or it would never see a result.
    pub fn cancel(&mut self, number: u32, needs_more_slots: bool) -> bool {
        let Some(call) = self.calls.end(number) else { return false };
        self.budget.take_back(call.earned);
        self.spare_slots += f64::from(needs_more_slots);
        true
    }

    /// Takes the latency of a call that lagged, and that started before the tuner did.
    pub fn report_lag(&mut self, took: Duration, timeout: Duration) -> Decision {
        self.time_answer(took.as_secs_f64(), Some(timeout.as_secs_f64()))
    }

    /// Takes a result. `number` is 0 for a call that started before the tuner did.
    pub fn report(&mut self, number: u32, result: CallResult, strands_thread: bool) -> Decision {
        let is_late = self.calls.is_late(number);
        // A call that has lost its slot was very slow, but its result still counts.
        let lost = Call { number, start: self.now - SLOT_LIFETIME, ..Call::default() };
        let call = self.calls.end(number).or((!is_late).then_some(lost));
        let result = call.map_or(result, |call| self.measure(call, result));
        let is_success = result == CallResult::Success;
        self.count(result);
        if self.is_probing() && !is_late && !self.history.timed_out {
            self.shedding.record_probe(is_success);
        }
        if let Some(call) = call.filter(|_| is_success) {
            let decision = self.time_answer(self.now - call.start, self.latency.deadline(call));
            if !matches!(decision, Decision::Stay) {
                return decision;
            }
        }

        match (self.stage, call) {
            (Stage::Probing { late_lead: None }, _) if is_late => Decision::Stay,
            _ if is_success && self.pace.is_none() && self.shedding.is_likely() => {
                self.start_pacing()
            }
            (Stage::Watching, _) => self.watch(call, result),
            (Stage::Probing { late_lead: Some(lead) }, _) if is_late => {
                self.count_late_result(lead, is_success)
            }
            (Stage::Probing { .. }, Some(call)) if is_success => self.resume(call),
            (Stage::Probing { .. }, Some(call)) => self.fail_probe(call, result, strands_thread),
            (Stage::Limiting, Some(call)) if !is_late && is_success => self.succeed(call),
            (Stage::Limiting, Some(call)) if !is_late => self.fail(call, result),
            _ => Decision::Stay,
        }
    }

    /// Takes the success of a nested call, which its outer call has held back until now. It has
    /// no slot and no time of its own.
    pub fn report_held_success(&mut self) {
        self.count(CallResult::Success);
        let probe = self.calls.fresh().next_back().copied().filter(|_| self.is_probing());
        if let Some(probe) = probe {
            self.resume(probe);
        } else if !self.is_probing() {
            self.earn_budget();
            self.count_success();
        }
    }

    fn is_watching(&self) -> bool {
        matches!(self.stage, Stage::Watching)
    }

    fn is_probing(&self) -> bool {
        matches!(self.stage, Stage::Probing { .. })
    }

    fn is_wary(&self) -> bool {
        self.history.last_hang.is_some_and(|time| self.now - time < WARY_TIME)
    }

    fn end_calm(&mut self) {
        (self.history.calm_since, self.history.calm_successes) = (self.now, 0.0);
    }

    /// Learns from a call that was timed, and says if an error was in fact a timeout.
    fn measure(&mut self, call: Call, result: CallResult) -> CallResult {
        let took = self.now - call.start;
        if result == CallResult::Success {
            self.latency.record_success(took);
            if let Some(passed @ 1..) = call.number.checked_sub(self.calls.newest_success) {
                self.calls.newest_success = call.number;
                self.shedding.record_newest_success(call.number, passed, self.now);
            }
            return result;
        }
        self.accepted.retract();
        self.history.failures_return = result == CallResult::Error;
        if self.latency.record_failure(took) || result == CallResult::Timeout {
            return CallResult::Timeout;
        }
        self.shedding.record_error(call, self.calls.newest_success, self.sent.per_second());
        result
    }

    /// Learns from any result, even a late one.
    fn count(&mut self, result: CallResult) {
        self.arrivals.note_result(self.now, result != CallResult::Success);
        self.spare_slots = 0.0;
        let is_timeout = result == CallResult::Timeout;
        self.history.timeouts =
            if is_timeout { self.history.timeouts.saturating_add(1) } else { 0 };
        self.history.first_alarm.take_if(|_| is_timeout);
        if is_timeout && self.is_probing() {
            self.history.last_hang = Some(self.now);
        }
        if result == CallResult::Success {
            self.history.last_success = self.now;
            let grown = self.budget.record_success();
            self.budget.left += if self.is_watching() { grown } else { 0.0 };
        }
    }

    /// Counts a success toward closing the circuit, or toward ending the tuner.
    fn count_success(&mut self) {
        self.history.calm_successes += 1.0;
        self.outage.record_result(true);
        if self.history.calm_successes >= SUCCESSES_TO_END {
            self.shedding.forget_paces();
        }
    }
}
