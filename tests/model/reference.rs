//! The manual's rules, written as plainly as they can be: whole lists, no shortcut, no laziness.

use crate::policy::Policy;
use breaker_runtime::{Mode, State, Window};
use std::time::Duration;

pub const FAILURE: Ending = Ending::Failure { open_for: None };
const SECOND: Duration = Duration::from_secs(1);
const TEN_MINUTES: Duration = Duration::from_secs(600);

/// What becomes of an admitted call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Success,
    /// An error that `success_if` matches.
    Accepted,
    Ignored,
    Failure {
        open_for: Option<Duration>,
    },
    Panic,
    Timeout,
    FutureDropped,
    PermitDropped,
}

impl Ending {
    fn asks_for_rest(self) -> bool {
        matches!(self, Self::Failure { open_for: Some(rest) } if !rest.is_zero())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Open { retry_after: Option<Duration> },
    Saturated,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub successes: u64,
    pub failures: u64,
    pub timeouts: u64,
    pub ignored: u64,
    pub cancelled: u64,
    pub rejections: u64,
    pub opened: u64,
}

struct Call {
    started: Duration,
    timeout: Option<Duration>,
    /// Whether the state that admitted it still lasts.
    counts: bool,
    /// When it stops keeping other probes out.
    overdue: Duration,
    timed_for_slowness: bool,
    counted_as_hung: bool,
    has_slot: bool,
}

/// Times are durations since the history began.
pub struct Reference {
    pub policy: Policy,
    pub mode: Mode,
    pub totals: Totals,
    /// From, to and why.
    pub transitions: Vec<(State, State, &'static str)>,
    /// The most that jitter may have added to a wait that has just begun.
    pub unknown_jitter: Option<Duration>,
    now: Duration,
    state: State,
    in_flight: Vec<Call>,
    /// When each result since closing came, and whether it was a failure.
    results: Vec<(Duration, bool)>,
    failures_in_a_row: u32,
    drops: Vec<Duration>,
    good_probes: u32,
    extra_probes: u32,
    /// The time of the last refusal, if there was one since the last probe was admitted.
    refused_at: Option<Duration>,
    opened_at: Duration,
    wait: Duration,
    /// The wait that the next failed probe doubles.
    backoff: Duration,
}

impl Reference {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            mode: Mode::Enforce,
            totals: Totals::default(),
            transitions: Vec::new(),
            unknown_jitter: None,
            now: Duration::ZERO,
            state: State::Closed,
            in_flight: Vec::new(),
            results: Vec::new(),
            failures_in_a_row: 0,
            drops: Vec::new(),
            good_probes: 0,
            extra_probes: 0,
            refused_at: None,
            opened_at: Duration::ZERO,
            wait: Duration::ZERO,
            backoff: Duration::ZERO,
        }
    }

    pub fn state(&self) -> State {
        if self.mode == Mode::ForcedOpen { State::Open } else { self.state }
    }

    pub fn wait_left(&self) -> Option<Duration> {
        (self.state == State::Open).then(|| (self.opened_at + self.wait).saturating_sub(self.now))
    }

    pub fn add_jitter(&mut self, jitter: Duration) {
        self.wait += jitter;
    }

    pub fn is_past_timeout(&self, index: usize) -> bool {
        let call = &self.in_flight[index];
        call.timeout.is_some_and(|timeout| self.now >= call.started + timeout)
    }

    /// How far off each moment is at which some rule changes its answer.
    pub fn boundaries(&self) -> Vec<Duration> {
        let mut moments = vec![self.opened_at + self.wait];
        for call in &self.in_flight {
            let limits = [call.timeout, self.policy.slow_call].into_iter().flatten();
            moments.extend(limits.map(|limit| call.started + limit).chain([call.overdue]));
        }
        moments.extend(self.drops.first().map(|first| *first + self.policy.reset()));
        if let Some(Window::Time(length)) = self.policy.window() {
            moments.extend(self.window().first().map(|(oldest, _)| *oldest + length));
        }
        moments.retain(|moment| *moment > self.now);
        moments.into_iter().map(|moment| moment - self.now).collect()
    }

    pub fn advance(&mut self, length: Duration) {
        self.now += length;
        if self.wait_left() == Some(Duration::ZERO) {
            self.enter(State::HalfOpen, "wait over");
        }
    }

    /// An admitted call goes to the end of those in flight.
    pub fn admit(&mut self, timeout: Option<Duration>) -> Result<(), Refusal> {
        let probes_out =
            self.in_flight.iter().filter(|call| call.counts && self.now < call.overdue).count();
        let allowed = match self.state {
            State::Closed => true,
            State::Open => false,
            State::HalfOpen => {
                probes_out as u32 + self.good_probes < self.policy.probes() + self.extra_probes
            }
        };
        if self.state() == State::HalfOpen {
            self.refused_at = (!allowed).then_some(self.now);
        }
        let slots = self.in_flight.iter().filter(|call| call.has_slot).count() as u32;
        let full = self.policy.max_concurrent.is_some_and(|limit| slots >= limit);
        let refusal = match self.mode {
            Mode::ForcedOpen => Refusal::Open { retry_after: None },
            Mode::Enforce if !allowed => Refusal::Open { retry_after: self.wait_left() },
            Mode::Enforce if full => Refusal::Saturated,
            _ => {
                self.in_flight.push(Call {
                    started: self.now,
                    timeout,
                    counts: allowed,
                    overdue: self.now + self.policy.reset().max(timeout.unwrap_or_default()),
                    timed_for_slowness: self.policy.slow_call.is_some(),
                    counted_as_hung: false,
                    has_slot: self.policy.max_concurrent.is_some(),
                });
                return Ok(());
            }
        };
        self.totals.rejections += 1;
        Err(refusal)
    }

    /// Every caller, and every look at the state, first counts the calls that hang.
    pub fn notice_hung_calls(&mut self) {
        for index in 0..self.in_flight.len() {
            if self.is_slow(&self.in_flight[index]) && !self.in_flight[index].counted_as_hung {
                self.in_flight[index].counted_as_hung = true;
                self.totals.failures += 1;
                if self.in_flight[index].counts {
                    self.count_failure();
                }
            }
        }
    }

    fn is_slow(&self, call: &Call) -> bool {
        call.timed_for_slowness
            && self.policy.slow_call.is_some_and(|limit| self.now - call.started > limit)
    }

    pub fn end(&mut self, index: usize, ending: Ending) {
        let call = self.in_flight.remove(index);
        let slow = self.is_slow(&call);
        self.totals.timeouts += u64::from(ending == Ending::Timeout);
        if !call.counted_as_hung {
            self.add_to_totals(if slow { FAILURE } else { ending });
        }
        let answered =
            !matches!(ending, Ending::Timeout | Ending::FutureDropped | Ending::PermitDropped);
        let least_wait = call.timeout.map_or(SECOND, |timeout| SECOND.min(timeout / 2));
        match ending {
            _ if !call.counts => {}
            _ if ending.asks_for_rest() => self.count(ending),
            _ if call.counted_as_hung => {}
            _ if slow => self.count(if answered { FAILURE } else { Ending::Timeout }),
            Ending::FutureDropped | Ending::PermitDropped => {
                let is_probe = self.state == State::HalfOpen;
                self.extra_probes += u32::from(is_probe && self.refused_at == Some(self.now));
                if ending == Ending::FutureDropped && self.now - call.started >= least_wait {
                    self.count_drop(call.timeout);
                }
            }
            _ => self.count(ending),
        }
    }

    /// The last call in flight makes these calls one after another, and then ends. No time passes.
    /// Gives the number of nested calls that were admitted.
    pub fn end_with_nested(&mut self, nested: &[Ending], outer: Ending) -> usize {
        let (mut admitted, mut held_successes) = (0, 0);
        let counted_at_first = self.in_flight.last().unwrap().counts;
        // What the last nested call that did not return `Ok` gave.
        let mut last_error = None;
        for ending in nested.iter().copied() {
            if self.state == State::Open && self.mode == Mode::Enforce {
                self.totals.rejections += 1;
                continue;
            }
            admitted += 1;
            self.add_to_totals(ending);
            last_error = if ending == Ending::Success { last_error } else { Some(ending) };
            match ending {
                _ if !self.in_flight.last().unwrap().counts => {}
                Ending::Success | Ending::Accepted => held_successes += 1,
                Ending::Failure { .. } => {
                    // While half-open, they must not close the circuit that this failure opens.
                    if self.state == State::Closed {
                        (0..held_successes).for_each(|_| self.count(Ending::Success));
                    }
                    held_successes = 0;
                    self.count(ending);
                }
                _ => {}
            }
        }

        self.add_to_totals(outer);
        let is_own_failure = outer == Ending::Panic
            || outer.asks_for_rest()
            || (matches!(outer, Ending::Failure { .. }) && last_error.is_none());
        let ends_well = matches!(outer, Ending::Success | Ending::Accepted)
            || last_error == Some(Ending::Accepted);
        let (counts, state) = (self.in_flight.pop().unwrap().counts, self.state);
        // The wait that the outer call asks for is heard even if a nested failure has just opened.
        if (counts && is_own_failure) || (counted_at_first && outer.asks_for_rest()) {
            self.count(outer);
        }
        while counts && !is_own_failure && ends_well && held_successes > 0 && self.state == state {
            held_successes -= 1;
            self.count(Ending::Success);
        }
        admitted
    }

    fn add_to_totals(&mut self, ending: Ending) {
        *match ending {
            Ending::Failure { .. } | Ending::Panic | Ending::Timeout => &mut self.totals.failures,
            Ending::Success | Ending::Accepted => &mut self.totals.successes,
            Ending::Ignored => &mut self.totals.ignored,
            Ending::FutureDropped | Ending::PermitDropped => &mut self.totals.cancelled,
        } += 1;
    }

    /// Counts a result toward the state.
    fn count(&mut self, ending: Ending) {
        if !matches!(ending, Ending::Timeout | Ending::Ignored) {
            self.drops.clear();
        }
        match ending {
            Ending::Failure { open_for: Some(rest) } if !rest.is_zero() => self.rest(rest),
            Ending::Failure { .. } | Ending::Panic | Ending::Timeout => self.count_failure(),
            Ending::Success | Ending::Accepted if self.state == State::HalfOpen => {
                self.good_probes += 1;
                self.close_after_enough_probes("probes succeeded");
            }
            Ending::Success | Ending::Accepted => {
                self.failures_in_a_row = 0;
                self.results.push((self.now, false));
            }
            _ => {}
        }
    }

    pub fn trip(&mut self) {
        self.open(self.policy.reset(), "trip");
    }

    pub fn close(&mut self, why: &'static str) {
        self.failures_in_a_row = 0;
        self.results.clear();
        self.enter(State::Closed, why);
    }

    pub fn reconfigure(&mut self, new: Policy) {
        let old = std::mem::replace(&mut self.policy, new);
        if old.window() != new.window() {
            self.results.clear();
        }
        if old.max_reset != new.max_reset {
            self.backoff = self.backoff.min(new.longest_wait());
            self.wait = self.wait.min(new.longest_wait());
        }
        if new.reset() < old.reset() {
            self.backoff = new.reset();
            self.wait = self.wait.min(new.reset());
        }
        self.backoff = self.backoff.max(new.reset());
        self.close_after_enough_probes("fewer probes needed");
        self.advance(Duration::ZERO);
    }

    fn close_after_enough_probes(&mut self, why: &'static str) {
        if self.good_probes >= self.policy.probes() {
            self.close(why);
        }
    }

    fn count_failure(&mut self) {
        self.failures_in_a_row += 1;
        self.results.push((self.now, true));
        let calls = self.window().len() as u32;
        let failures = self.window().iter().filter(|(_, failed)| *failed).count() as u32;
        let at_rate = calls >= self.policy.min_calls()
            && self.policy.failure_rate.is_some_and(|percent| failures * 100 >= percent * calls);
        let in_a_row =
            self.policy.max_failures().is_some_and(|most| self.failures_in_a_row >= most);
        let why = match self.policy.window() {
            _ if self.state == State::HalfOpen => "probe failed",
            _ if in_a_row => "failures in a row",
            Some(Window::Calls(_)) if at_rate => "rate over calls",
            Some(Window::Time(_)) if at_rate => "rate over time",
            _ => return,
        };
        self.open(self.next_backoff(), why);
    }

    fn window(&self) -> &[(Duration, bool)] {
        let forgotten = match self.policy.window() {
            None => self.results.len(),
            Some(Window::Calls(size)) => self.results.len().saturating_sub(size as usize),
            Some(Window::Time(length)) => {
                self.results.partition_point(|(ended, _)| *ended + length <= self.now)
            }
        };
        &self.results[forgotten..]
    }

    fn count_drop(&mut self, timeout: Option<Duration>) {
        self.drops.push(self.now);
        let enough = self.policy.max_failures().unwrap_or(self.policy.min_calls());
        let span = timeout.unwrap_or(self.policy.reset());
        if self.drops.len() as u32 >= enough && self.now - self.drops[0] >= span {
            self.open(self.next_backoff(), "dropped calls");
        }
    }

    fn next_backoff(&self) -> Duration {
        match self.state {
            State::HalfOpen => (self.backoff * 2).min(self.policy.longest_wait()),
            // An outer call's `open_for` keeps the doubling from its nested failure.
            State::Open => self.backoff,
            State::Closed => self.policy.reset(),
        }
    }

    fn rest(&mut self, asked: Duration) {
        self.open(self.next_backoff(), "open_for");
        self.wait =
            asked.min(self.policy.max_reset.unwrap_or(self.policy.reset().max(TEN_MINUTES)));
        self.unknown_jitter = None;
    }

    fn open(&mut self, wait: Duration, why: &'static str) {
        (self.opened_at, self.wait, self.backoff) = (self.now, wait, wait);
        self.unknown_jitter = self.policy.jitter.map(|percent| wait * percent / 100);
        self.totals.opened += u64::from(self.state != State::Open);
        self.enter(State::Open, why);
    }

    fn enter(&mut self, state: State, why: &'static str) {
        if state != self.state {
            self.transitions.push((self.state, state, why));
        }
        self.state = state;
        (self.good_probes, self.extra_probes) = (0, 0);
        self.drops.clear();
        self.in_flight.iter_mut().for_each(|call| call.counts = false);
    }
}
