//! A rate of calls that rises while they succeed, and falls when the dependency turns them away.

/// An error undoes the rise of this many calls, so about one call in 40 goes on finding the rate.
const CALLS_PER_ERROR: f64 = 40.0;
/// The rise in one round. With the above, a round of only errors nearly stops the calls.
const RISE: f64 = 0.02;
/// A round has at least this many calls, so that one error cuts the rate by 8% at the most.
const SHORTEST_ROUND: f64 = 10.0;
/// The rise doubles no sooner than after this many calls and this much time. A queue needs that
/// long to fill, and to show that the rate is already too high.
const SHORTEST_DOUBLING: (f64, f64) = (4.0, 0.2);
/// Errors that go on at this share of the first rate do not come from load.
const FUTILE_SHARE: f64 = 0.15;
/// A rate above this multiple of the demand holds back few calls, so a cut starts from there.
const BINDING_RATE: f64 = 1.5;
/// A rate above this multiple of the demand holds back none.
const NEEDLESS_RATE: f64 = 8.0;
/// A slow pace has few calls by which to rise. So any pace ends after this long with no error, and
/// no pace starts so slowly that this time would hold fewer calls than a round.
const LONGEST_CALM: f64 = 10.0;

#[derive(Debug)]
pub struct Pace {
    /// Calls a second.
    pub rate: f64,
    first_rate: f64,
    /// How long an error takes to come back.
    delay: f64,
    last_error: f64,
    /// How often the rise has doubled. This grows while errors are rare.
    doublings: f64,
}

impl Pace {
    pub fn new(rate: f64, delay: f64, now: f64) -> Self {
        let rate = rate.max(SHORTEST_ROUND / LONGEST_CALM);
        Self { rate, first_rate: rate, delay, last_error: now, doublings: 0.0 }
    }

    /// Gives the gap before the next call.
    pub fn record_start(&mut self) -> f64 {
        self.doublings += 1.0 / self.calls_per_doubling();
        self.rate *= 1.0 + (RISE * self.doublings.exp2()).min(1.0) / self.calls_per_round();
        1.0 / self.rate
    }

    pub fn record_error(&mut self, delay: f64, demand_gap: f64, now: f64) {
        (self.delay, self.last_error) = (delay, now);
        self.doublings = (self.doublings - CALLS_PER_ERROR / self.calls_per_doubling()).max(0.0);
        let cut = CALLS_PER_ERROR * RISE / self.calls_per_round();
        self.rate = self.rate.min(BINDING_RATE / demand_gap) * (1.0 - cut);
    }

    pub fn is_futile(&self) -> bool {
        self.rate < FUTILE_SHARE * self.first_rate
    }

    pub fn is_needless(&self, demand_gap: f64, now: f64) -> bool {
        self.rate * demand_gap > NEEDLESS_RATE || now - self.last_error > LONGEST_CALM
    }

    /// A round is twice as long as a change of rate takes to show in the errors.
    fn calls_per_round(&self) -> f64 {
        SHORTEST_ROUND + 2.0 * self.delay * self.rate
    }

    fn calls_per_doubling(&self) -> f64 {
        let (calls, time) = SHORTEST_DOUBLING;
        calls + (time + 2.0 * self.delay) * self.rate
    }
}
