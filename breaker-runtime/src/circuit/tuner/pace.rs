//! A rate of calls that rises while they succeed, and falls when the dependency turns them away.

/// An error cuts the rate by one part in the calls of a *window*: so many, and so many seconds
/// more. A quota's errors all come at the end of a second, and a shorter window would overreact.
const WINDOW_CALLS: f64 = 3.0;
const WINDOW_TIME: f64 = 0.48;
/// Each call undoes this share of a cut, so about this share of calls goes on finding the rate.
const ERROR_SHARE: f64 = 0.016;
/// Few calls are lost to chance more often, so one call a second adds about this share.
const THIN_ERROR_SHARE: f64 = 0.1;
/// Without errors the rise doubles after so many calls and this time, to follow a recovery soon.
const DOUBLING_CALLS: f64 = 1.6;
const DOUBLING_TIME: f64 = 0.36;
/// One call never raises the rate by more than this share, since its result is not yet known.
const LARGEST_STEP: f64 = 0.17;
/// The rate falls no lower than this share of the first one, in case load is not to blame.
const FLOOR: f64 = 0.34;
/// If so many errors have taken it there, they do not come from load.
const FUTILE_ERRORS: f64 = 60.0;
/// Scattered errors would hold a rate down for ever. So it expires after so many, and this long.
const EXPIRY_ERRORS: f64 = 40.0;
const EXPIRY_TIME: f64 = 15.0;
/// A pace that was needed again after it had expired lasts this long instead.
const RENEWED_TIME: f64 = 60.0;
/// A rate above this multiple of the demand holds back no calls.
const NEEDLESS_RATE: f64 = 10.0;
/// A slow pace has few calls by which to rise, so any pace ends after this long with no error.
const LONGEST_CALM: f64 = 10.0;
/// No pace starts slower, so that it can still learn.
const SLOWEST_PACE: f64 = 0.41;
/// Calls come at random, so they may run ahead of the rate by so many, and by this time.
const AHEAD_CALLS: f64 = 2.2;
const AHEAD_TIME: f64 = 0.025;

#[derive(Debug)]
pub struct Pace {
    /// Calls a second.
    pub rate: f64,
    floor: f64,
    start: f64,
    errors: f64,
    last_error: f64,
    calls_since_error: f64,
}

impl Pace {
    pub fn new(rate: f64, now: f64) -> Self {
        let rate = rate.max(SLOWEST_PACE);
        let floor = FLOOR * rate;
        Self { rate, floor, start: now, errors: 0.0, last_error: now, calls_since_error: 0.0 }
    }

    /// Gives the rate, and the calls that may run ahead of it if they come in bursts of this size.
    pub fn spacing(&self, burst: f64) -> (f64, f64) {
        (self.rate, AHEAD_CALLS + AHEAD_TIME * self.rate + burst)
    }

    /// `delay` is how long an error takes to come back.
    pub fn record_start(&mut self, delay: f64) {
        self.calls_since_error += 1.0;
        let doubling = DOUBLING_CALLS + (DOUBLING_TIME + delay) * self.rate;
        let share = ERROR_SHARE + THIN_ERROR_SHARE / (1.0 + self.rate).sqrt();
        let rise = share * (self.calls_since_error / doubling).exp2() / self.window();
        self.rate *= 1.0 + rise.min(LARGEST_STEP);
    }

    pub fn record_error(&mut self, now: f64) {
        (self.last_error, self.calls_since_error) = (now, 0.0);
        self.errors += 1.0;
        self.rate = self.floor.max(self.rate * (1.0 - 1.0 / self.window()));
    }

    pub fn is_futile(&self) -> bool {
        self.errors > FUTILE_ERRORS && self.rate == self.floor
    }

    pub fn has_expired(&self, is_renewal: bool) -> bool {
        let time = if is_renewal { RENEWED_TIME } else { EXPIRY_TIME };
        self.errors > EXPIRY_ERRORS && self.last_error - self.start > time
    }

    pub fn is_needless(&self, demand_gap: f64, now: f64) -> bool {
        self.rate * demand_gap > NEEDLESS_RATE || now - self.last_error > LONGEST_CALM
    }

    fn window(&self) -> f64 {
        WINDOW_CALLS + WINDOW_TIME * self.rate
    }
}
