//! A limit on calls in flight that holds the dependency's queue at a target latency.
//!
//! Changes are shares of the limit for each round trip, and each result makes its part of one.

use super::doubt::Doubt;
use super::latency::Latency;

/// How strongly the limit follows a latency below the target, and one above it.
const RISE: f64 = 0.75;
const CUT: f64 = 1.7;
/// A replica with few calls in flight hears of the queue late, and has little effect on it. Many
/// such replicas would oscillate together, so they steer only this strongly.
const THIN_RISE: f64 = 0.087;
const THIN_CUT: f64 = 0.053;
/// At this limit, steering is half way between the two.
const THIN_LIMIT: f64 = 6.6;
/// While the latency stays on one side of the target, steering doubles in so many round trips.
const ROUNDS_TO_DOUBLE_RISE: f64 = 1.8;
const ROUNDS_TO_DOUBLE_CUT: f64 = 2.6;
/// A latency within this share of the target does not speed up the rise.
const NEAR_TARGET: f64 = 0.16;
/// A round trip above the target leaves this share of that speed-up.
const SPEED_KEPT: f64 = 0.23;
/// The largest changes. More would overshoot, since results come a round trip late.
const LARGEST_RISE: f64 = 0.9;
const LARGEST_CUT: f64 = 0.48;
/// The cut for a round trip of timeouts.
const TIMEOUT_CUT: f64 = 0.34;
/// The limit allows at least this many calls a second, so that it can still learn.
const LOWEST_RATE: f64 = 0.5;
/// The spacing assumes this many more calls at the target, so that it never divides by zero.
const ASSUMED_CALLS: f64 = 0.02;
/// Calls come at random, so they may run ahead of the rate by so many, and this share of the limit.
const BURST_CALLS: f64 = 1.2;
const BURST_SHARE: f64 = 0.83;
/// Each unit of [`Doubt`] adds this rise, so that a limit with no queue behind it is soon outgrown.
const RISE_FOR_DOUBT: f64 = 0.05;

#[derive(Debug)]
pub struct QueueLimit {
    /// The mean number of calls in flight. Half a call means a call, and a pause just as long.
    pub calls: f64,
    pub target: f64,
    /// The timeout of the calls that showed the queue.
    pub deadline: f64,
    pub doubt: Doubt,
    rounds_below: f64,
    rounds_above: f64,
}

impl QueueLimit {
    /// `capacity` is a guess at the calls a second that the dependency can serve.
    pub fn new(capacity: f64, target: f64, deadline: f64) -> Self {
        let calls = capacity.max(LOWEST_RATE) * target;
        let doubt = Doubt::default();
        Self { calls, target, deadline, doubt, rounds_below: 0.0, rounds_above: 0.0 }
    }

    pub fn slots(&self) -> f64 {
        self.calls.round().max(1.0)
    }

    /// Gives the rate that keeps so many calls in flight, and the burst that may exceed it.
    pub fn spacing(&self, latency: f64) -> (f64, f64) {
        let latency =
            (latency * self.calls + self.target * ASSUMED_CALLS) / (self.calls + ASSUMED_CALLS);
        (self.calls / latency, BURST_CALLS + BURST_SHARE * self.calls)
    }

    /// `load` is the number of calls in flight. `is_binding` says that calls are being refused.
    pub fn record_success(
        &mut self,
        now: f64,
        took: f64,
        latency: &Latency,
        load: f64,
        is_binding: bool,
    ) {
        self.target = latency.target(self.deadline);
        self.doubt.record_answer(now, took, self.calls, self.deadline, latency);
        let (room, round) = (1.0 - latency.level / self.target, self.round());
        let weight = self.calls / (self.calls + THIN_LIMIT);
        let steering = |thin: f64, full: f64| room * (thin + (full - thin) * weight);
        let mut rise = LARGEST_RISE.min(RISE_FOR_DOUBT * self.doubt.level());
        if room >= 0.0 {
            self.rounds_above = 0.0;
            if is_binding {
                self.rounds_below = (self.rounds_below + round * (room - NEAR_TARGET)).max(0.0);
                let speed = (self.rounds_below / ROUNDS_TO_DOUBLE_RISE).exp2();
                rise += LARGEST_RISE.min(steering(THIN_RISE, RISE) * speed);
            }
        } else if rise == 0.0 {
            self.rounds_above += round;
            let speed = (self.rounds_above / ROUNDS_TO_DOUBLE_CUT).exp2();
            self.cut(LARGEST_CUT.min(-steering(THIN_CUT, CUT) * speed), load);
        }
        if is_binding {
            self.calls *= (round * rise).exp();
        }
    }

    pub fn record_timeout(&mut self, load: f64) {
        self.doubt.record_timeout(self.round());
        self.cut(TIMEOUT_CUT, load);
    }

    /// A cut starts from the load if that is below the limit, or it might do nothing.
    fn cut(&mut self, share: f64, load: f64) {
        self.rounds_below *= SPEED_KEPT.powf(self.round());
        let calls = self.calls.min(load) * (-share * self.round()).exp();
        self.calls = calls.max(LOWEST_RATE * self.target);
    }

    /// The part of a round trip that one result stands for.
    fn round(&self) -> f64 {
        1.0 / self.calls.max(1.0)
    }
}
