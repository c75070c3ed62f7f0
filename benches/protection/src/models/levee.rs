//! Levee, with a target of 90% successes. It trips into a limit on the calls in flight, and moves
//! that limit once in each round.

use super::Model;

const ALLOWED_FAILURES: f64 = 0.1;
/// The failure rate at which it is confident that the target is missed.
const TRIPPING_RATE: f64 = 0.145;
const HALF_LIFE: f64 = 3.0;

#[derive(Clone, Copy, Default)]
struct Counts {
    calls: f64,
    failures: f64,
}

impl Counts {
    fn add(&mut self, kept: f64, is_ok: bool) {
        self.calls = self.calls * kept + 1.0;
        self.failures = self.failures * kept + f64::from(!is_ok);
    }

    fn rate(self) -> f64 {
        self.failures / self.calls
    }
}

#[derive(Default)]
pub struct Levee {
    timeout: f64,
    in_flight: f64,
    latency: f64,
    /// Old results fade from these counts.
    history: Counts,
    last_result: f64,
    failures_in_a_row: u32,
    limit: Option<f64>,
    round: Counts,
    round_start: f64,
    wait: f64,
    wait_end: f64,
}

impl Levee {
    pub fn new(timeout: f64) -> Self {
        Self { timeout, ..Self::default() }
    }

    fn next_limit(&mut self, limit: f64, now: f64) -> Option<f64> {
        if self.round.rate() <= ALLOWED_FAILURES {
            (self.wait, self.history.failures) = (0.0, 0.0);
            let raised = limit * std::f64::consts::SQRT_2;
            return (raised <= 3.0 * self.in_flight).then_some(raised);
        }
        if limit <= 1.0 && self.round.rate() > 0.5 {
            self.wait = (2.0 * self.wait).clamp(self.timeout, 16.0 * self.timeout);
            self.wait_end = now + self.wait;
        }
        Some((limit / 2.0).max(1.0))
    }
}

impl Model for Levee {
    fn admit(&mut self, now: f64) -> bool {
        let is_full = self.limit.is_some_and(|limit| self.in_flight >= limit.ceil());
        let is_admitted = now >= self.wait_end && !is_full;
        self.in_flight += f64::from(is_admitted);
        is_admitted
    }

    fn report(&mut self, started: f64, now: f64, is_ok: bool) {
        self.history.add(((self.last_result - now) / HALF_LIFE).exp2(), is_ok);
        self.round.add(1.0, is_ok);
        self.last_result = now;
        self.failures_in_a_row = if is_ok { 0 } else { self.failures_in_a_row + 1 };
        if is_ok {
            self.latency += (now - started - self.latency) / 20.0;
        }

        let misses_target = self.history.calls >= 50.0 && self.history.rate() > TRIPPING_RATE;
        let is_round_over = now - self.round_start >= (5.0 * self.latency).clamp(0.1, 5.0);
        let change = match self.limit {
            None if misses_target || self.failures_in_a_row >= 5 => {
                Some(Some((self.in_flight / 2.0).max(1.0)))
            }
            Some(limit) if is_round_over => Some(self.next_limit(limit, now)),
            _ => None,
        };
        if let Some(limit) = change {
            (self.limit, self.round, self.round_start) = (limit, Counts::default(), now);
        }
        self.in_flight -= 1.0;
    }
}
