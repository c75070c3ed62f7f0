//! Connects a circuit to its [`Tuner`], which exists only while calls fail or lag.

use super::machine::{Circumstances, Decision};
use super::outcome::{FailureKind, Outcome};
use super::tuner::{CallResult, Tuner};
use crate::observe::State;
use crate::time::{Now, Time};
use std::time::Duration;

/// This many failures in a row start the tuner. A single one is counted without the lock.
pub const FAILURES_TO_START: u32 = 2;

/// A rest lasts for this many results, which is under half a second of such fast traffic.
const RESULTS_PER_REST: u32 = 20_000;

/// With more calls than this still hanging past `slow_call`, probes count as using up threads.
const MANY_HUNG: u32 = 8;

/// This many probes may be dropped soon and simply free their slot. Later ones count as failed.
const FREE_CANCELLATIONS: u32 = 5;

/// Until the circuit closes, listeners hear that it opened at most once in this time.
const QUIET_TIME: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct SelfTuningPolicy {
    /// It is boxed, so that a healthy key stays small.
    tuner: Option<Box<Tuner>>,
    /// The number of the last call that an earlier tuner admitted.
    last_number: u32,
    pub failures_in_a_row: u32,
    /// The results that are left of a rest, during which callers count without the tuner.
    pub rest: u32,
    /// Calls that were counted as hung, and have not ended.
    hung: u32,
    /// Calls that were dropped soon during an outage, with no success since.
    cancelled_probes: u32,
    /// The state that listeners last heard of.
    pub announced: State,
    /// When they last heard that it opened, unless that was by `trip()`.
    announced_opening: Option<Time>,
}

impl SelfTuningPolicy {
    pub fn new() -> Self {
        Self {
            tuner: None,
            last_number: 0,
            failures_in_a_row: 0,
            rest: 0,
            hung: 0,
            cancelled_probes: 0,
            announced: State::Closed,
            announced_opening: None,
        }
    }

    pub fn has_tuner(&self) -> bool {
        self.tuner.is_some()
    }

    pub fn limit(&self) -> Option<f64> {
        self.tuner.as_ref()?.limit()
    }

    pub fn advance(&mut self, now: impl Now) {
        if let Some(tuner) = &mut self.tuner {
            tuner.advance(now());
        }
    }

    /// Gives the number of a call that may start. It is 0 while there is no tuner.
    pub fn admit(&mut self, timeout: Option<Duration>, is_nested: bool) -> Option<u32> {
        self.tuner.as_mut().map_or(Some(0), |tuner| tuner.admit(timeout, is_nested))
    }

    /// Opens if the dependency has stopped answering, without waiting for timeouts to say so.
    pub fn check_for_stall(&mut self) -> Decision {
        self.tuner.as_mut().map_or(Decision::Stay, |tuner| tuner.check_for_stall())
    }

    /// A call that lags may be the first sign of a queue, so it starts the tuner.
    pub fn report_lag(&mut self, took: Duration, timeout: Duration, now: impl Now) -> Decision {
        if self.rest > 0 { Decision::Stay } else { self.start_tuner(now).report_lag(took, timeout) }
    }

    pub fn report(
        &mut self,
        number: u32,
        outcome: Outcome,
        circumstances: Circumstances,
        now: impl Now,
    ) -> Decision {
        let is_wasted_probe = self.is_in_outage() && !circumstances.dropped_by_refusal;
        let result = match outcome {
            Outcome::Success | Outcome::AcceptedError => CallResult::Success,
            Outcome::Failure(failure) => match failure.kind {
                FailureKind::Error | FailureKind::Panic => CallResult::Error,
                FailureKind::Timeout | FailureKind::Slow | FailureKind::Hung => CallResult::Timeout,
            },
            // Otherwise impatient callers could probe a hung dependency without any wait.
            Outcome::GaveUp { .. } if is_wasted_probe => CallResult::Timeout,
            Outcome::Cancelled
                if is_wasted_probe && self.cancelled_probes >= FREE_CANCELLATIONS =>
            {
                CallResult::Timeout
            }
            _ => {
                self.cancelled_probes +=
                    u32::from(is_wasted_probe && matches!(outcome, Outcome::Cancelled));
                return self.cancel(number, circumstances.dropped_by_refusal);
            }
        };
        self.failures_in_a_row = match result {
            CallResult::Success => 0,
            _ => self.failures_in_a_row.saturating_add(1),
        };
        if result == CallResult::Success {
            self.cancelled_probes = 0;
        }
        let Some(tuner) = &mut self.tuner else {
            if self.failures_in_a_row >= FAILURES_TO_START {
                self.start_tuner(now);
            }
            return Decision::Stay;
        };
        // The tuner has seen nothing of a burst but its stragglers, so it judges by the next calls.
        if circumstances.is_straggler && tuner.last_number() == self.last_number {
            return Decision::Stay;
        }
        let hangs = outcome.is(FailureKind::Hung);
        self.hung = self.hung.saturating_add((hangs && number != 0).into());
        let strands_thread = circumstances.many_abandoned || self.hung > MANY_HUNG;
        let decision =
            tuner.report(number, result, strands_thread && result == CallResult::Timeout);
        let (is_done, may_rest) = (tuner.is_done(), tuner.may_rest());
        if is_done || may_rest {
            self.rest = if is_done { 0 } else { RESULTS_PER_REST };
            (self.last_number, self.tuner, self.hung) = (tuner.last_number(), None, 0);
        }
        decision
    }

    pub fn report_held_successes(&mut self, count: u32) {
        self.failures_in_a_row = 0;
        if let Some(tuner) = &mut self.tuner {
            (0..count).for_each(|_| tuner.report_held_success());
        }
    }

    /// Opens for a reason that the tuner cannot see, for `wait` or else for its own next wait.
    pub fn force_open(&mut self, wait: Option<Duration>, now: impl Now) -> Duration {
        self.start_tuner(now).force_open(wait)
    }

    /// Forgets everything and opens for `wait`. Listeners hear when that begins and ends.
    pub fn restart_open(&mut self, wait: Duration, now: impl Now) -> Duration {
        *self = Self { announced: State::Open, ..Self::new() };
        self.force_open(Some(wait), now)
    }

    /// Decides what listeners hear. An outage opens the circuit hundreds of times, so they hear
    /// of half-open only once calls flow again, and of a short relapse only now and then.
    pub fn announce(&mut self, state: State, wait: Duration, now: impl Now) {
        let is_news = |since: Time| wait.max(now().since(since)) >= QUIET_TIME || now() < since;
        match (self.announced, state) {
            (State::Open, State::Open) => return,
            (State::HalfOpen, State::Open) if !self.announced_opening.is_none_or(is_news) => return,
            (_, State::Open) => self.announced_opening = Some(now()),
            (_, State::HalfOpen) if self.announced_opening.is_some() && self.is_in_outage() => {
                return;
            }
            (_, State::HalfOpen) => {}
            (_, State::Closed) => self.announced_opening = None,
        }
        self.announced = state;
    }

    fn start_tuner(&mut self, now: impl Now) -> &mut Tuner {
        self.rest = 0;
        self.tuner.get_or_insert_with(|| Box::new(Tuner::new(now(), self.last_number)))
    }

    fn is_in_outage(&self) -> bool {
        self.tuner.as_ref().is_some_and(|tuner| tuner.is_in_outage())
    }

    fn cancel(&mut self, number: u32, dropped_by_refusal: bool) -> Decision {
        let Some(tuner) = &mut self.tuner else { return Decision::Stay };
        // A call that was counted as hung reports again when it ends, and has no slot by then.
        if tuner.cancel(number, dropped_by_refusal) || number == 0 || self.hung == 0 {
            return Decision::Stay;
        }
        self.hung -= 1;
        if self.hung == MANY_HUNG { tuner.note_threads_freed() } else { Decision::Stay }
    }
}
