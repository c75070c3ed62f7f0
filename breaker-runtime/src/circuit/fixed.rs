//! The policy of a breaker with fixed settings: when it opens, how long it waits, when it closes.

use super::fast_path::FastPath;
use super::machine::{Circumstances, Decision, MAX_IMPOSED_WAIT, RecentFailures};
use super::outcome::{Outcome, Ticket};
use super::window::SlidingWindow;
use crate::observe::State;
use crate::time::{Now, Wait};
use breaker_options::{Settings, Window};
use std::time::Duration;

#[derive(Debug)]
pub struct FixedPolicy {
    failures_in_a_row: u32,
    /// The recent results, if `failure_rate` is set.
    window: Option<SlidingWindow>,
    /// The length of the last wait, before jitter.
    pub backoff: Duration,
    probes: Probes,
    random: fastrand::Rng,
}

/// The probes of the present half-open state.
#[derive(Debug, Default)]
struct Probes {
    admitted: u32,
    successes: u32,
    /// Slots beyond those of `probes`, for callers that need several calls in flight together.
    extra_slots: u32,
    /// The number of each probe that holds a slot, and the deadline at which it loses the slot.
    in_flight: Vec<(u32, Wait)>,
}

impl FixedPolicy {
    pub fn new(settings: &Settings, random: fastrand::Rng) -> Self {
        let in_flight = Vec::with_capacity(settings.probes.min(64) as usize);
        Self {
            failures_in_a_row: 0,
            window: window_of(settings).map(SlidingWindow::new),
            backoff: settings.reset,
            probes: Probes { in_flight, ..Probes::default() },
            random,
        }
    }

    pub fn report(
        &mut self,
        state: State,
        ticket: Ticket,
        outcome: Outcome,
        circumstances: Circumstances,
        settings: &Settings,
    ) -> Decision {
        self.probes.in_flight.retain(|(probe, _)| *probe != ticket.probe);
        match outcome {
            Outcome::Success | Outcome::AcceptedError => {
                self.record_success(state, ticket, settings)
            }
            Outcome::Failure(_) => {
                self.record_failure(state, circumstances.many_abandoned, settings)
            }
            _ if ticket.probe != 0 && circumstances.dropped_by_refusal => {
                self.probes.extra_slots = self.probes.extra_slots.saturating_add(1);
                Decision::Stay
            }
            _ => Decision::Stay,
        }
    }

    fn record_success(&mut self, state: State, ticket: Ticket, settings: &Settings) -> Decision {
        if state == State::Closed {
            self.add_successes(1);
            return Decision::Stay;
        }
        self.probes.successes = self.probes.successes.saturating_add(1);
        // A call that is nested in a probe never closes the circuit, since the probe may yet fail.
        if ticket.probe != 0 && self.has_recovered(settings) {
            Decision::Close
        } else {
            Decision::Stay
        }
    }

    fn record_failure(
        &mut self,
        state: State,
        many_abandoned: bool,
        settings: &Settings,
    ) -> Decision {
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        if let Some(window) = &mut self.window {
            window.add_failure();
        }
        if state == State::HalfOpen || self.has_too_many_failures(settings) {
            Decision::Open(self.next_wait(state, many_abandoned, settings))
        } else {
            Decision::Stay
        }
    }

    pub fn recent_failures(&self) -> RecentFailures {
        RecentFailures {
            in_a_row: self.failures_in_a_row,
            rate: self.window.as_ref().and_then(|window| window.total().failure_rate()),
        }
    }

    pub fn forget_old_results(&mut self, now: impl Now) {
        if let Some(window) = &mut self.window {
            window.advance(now);
        }
    }

    /// Starts again with no failures, and with `reset` as the wait.
    pub fn clear(&mut self, settings: &Settings) {
        self.failures_in_a_row = 0;
        self.backoff = settings.reset;
        if let Some(window) = &mut self.window {
            window.clear();
        }
    }

    /// Takes new settings, and gives the longest that a running wait may now be.
    #[cfg(feature = "serde")]
    pub fn reconfigure(&mut self, old: &Settings, new: &Settings) -> Duration {
        if window_of(old) != window_of(new) {
            self.window = window_of(new).map(SlidingWindow::new);
        }
        let longest = if new.reset < old.reset {
            new.reset
        } else if new.max_reset != old.max_reset {
            new.longest_wait()
        } else {
            Duration::MAX
        };
        self.backoff = self.backoff.clamp(new.reset, longest);
        longest
    }

    fn add_successes(&mut self, count: u32) {
        self.failures_in_a_row = 0;
        if let Some(window) = &mut self.window {
            window.add_successes(count);
        }
    }

    fn has_too_many_failures(&self, settings: &Settings) -> bool {
        let in_a_row = settings.max_failures.is_some_and(|limit| self.failures_in_a_row >= limit);
        let total = self.window.as_ref().map(SlidingWindow::total).unwrap_or_default();
        // Without the small allowance, rounding could put an exact 7% just below "7%".
        let is_reached = |(rate, limit): (f64, f64)| rate >= limit * (1.0 - 1e-12);
        let by_rate = total.calls >= u64::from(settings.min_calls)
            && total.failure_rate().zip(settings.failure_rate).is_some_and(is_reached);
        in_a_row || by_rate
    }
}

/// Waits.
impl FixedPolicy {
    pub fn first_wait(&mut self, settings: &Settings) -> Duration {
        self.backoff = settings.reset;
        self.with_jitter(settings)
    }

    /// The wait for a circuit that opens from `state`. A failed probe doubles it, up to a cap.
    pub fn next_wait(
        &mut self,
        state: State,
        many_abandoned: bool,
        settings: &Settings,
    ) -> Duration {
        if state == State::HalfOpen {
            // Each probe of a hung dependency costs one more thread, so those get a higher cap.
            let least_cap = if many_abandoned { MAX_IMPOSED_WAIT } else { Duration::ZERO };
            self.backoff = (self.backoff * 2).min(settings.longest_wait().max(least_cap));
        }
        self.with_jitter(settings)
    }

    fn with_jitter(&mut self, settings: &Settings) -> Duration {
        self.backoff + self.backoff.mul_f64(settings.jitter.unwrap_or(0.0) * self.random.f64())
    }
}

/// Probes.
impl FixedPolicy {
    /// Gives a slot to a new probe until `deadline`, and returns the probe's number.
    pub fn admit_probe(&mut self, deadline: Wait) -> u32 {
        self.probes.admitted = self.probes.admitted.checked_add(1).unwrap_or(1);
        self.probes.in_flight.push((self.probes.admitted, deadline));
        self.probes.admitted
    }

    /// A probe that never returns must not keep the circuit half-open for ever.
    pub fn release_overdue_probes(&mut self, now: impl Now) {
        self.probes.in_flight.retain_mut(|(_, deadline)| !deadline.is_over(now()));
    }

    pub fn forget_probes(&mut self) {
        (self.probes.admitted, self.probes.successes, self.probes.extra_slots) = (0, 0, 0);
        self.probes.in_flight.clear();
    }

    /// If every slot is taken, the first deadline that will free one.
    pub fn probe_blocked_for(&self, settings: &Settings) -> Option<Wait> {
        let still_needed = settings.probes.saturating_sub(self.probes.successes);
        let slots = still_needed.saturating_add(self.probes.extra_slots);
        if self.probes.in_flight.len() < slots as usize {
            return None;
        }
        let deadlines = self.probes.in_flight.iter().map(|(_, deadline)| *deadline);
        deadlines.min_by_key(|deadline| deadline.end())
    }

    pub fn has_recovered(&self, settings: &Settings) -> bool {
        self.probes.successes >= settings.probes
    }
}

/// Results that callers count without the machine.
impl FixedPolicy {
    pub fn fast_path_while_closed(&self) -> FastPath {
        match self.window.as_ref().map(SlidingWindow::room) {
            None => FastPath::CountFailures { so_far: self.failures_in_a_row },
            Some((room, during)) => FastPath::CountSuccesses { room, during },
        }
    }

    /// `count` is where callers left the `so_far` or the `room` of `fast_path`.
    pub fn absorb_fast_path_count(&mut self, fast_path: FastPath, count: u32) {
        match fast_path {
            FastPath::CountFailures { .. } => self.failures_in_a_row = count,
            FastPath::CountSuccesses { room, .. } if count < room => {
                self.add_successes(room - count)
            }
            _ => {}
        }
    }
}

fn window_of(settings: &Settings) -> Option<Window> {
    settings.failure_rate.map(|_| settings.window)
}
