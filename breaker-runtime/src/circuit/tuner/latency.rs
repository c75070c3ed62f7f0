//! Splits latency into what the dependency always takes and what its queue adds.

use super::calls::Call;

/// The queue may take this share of the time between the base latency and the timeout. The rest
/// is room for slow calls, and for replicas that raise their limits at the same moment.
const QUEUE_SHARE: f64 = 0.4;
/// The averages cover this many calls. That is enough to be steady, and soon reached.
const MEMORY: f64 = 12.0;
/// A mean of no more calls than this may be far too low, so it is not kept as the base.
const FEW_SAMPLES: f64 = 4.0;
/// The floor rises within this share of a round trip, and within `MEMORY` calls at the most.
const FLOOR_LAG: f64 = 0.25;
/// So many more slow than quick calls at a light load show that the latency is not a queue.
const PROOF_OF_NO_QUEUE: u32 = 6;
/// An overflowing queue makes a whole round trip of calls time out. A run of this share of one,
/// and two calls more, does not happen to a dependency that is only slow.
const OVERFLOW_RUN: f64 = 0.25;
/// A latency within this factor of the fastest is normal spread, and not a queue.
const NORMAL_SPREAD: f64 = 1.5;
/// Two failures whose times differ by less than this share were cut off by the same timer.
const SAME_TIMER: f64 = 0.05;

#[derive(Debug, Default)]
pub struct Latency {
    pub samples: f64,
    /// The mean time of recent successes.
    pub mean: f64,
    /// The mean change from one success to the next.
    jitter: f64,
    last: f64,
    fastest: Option<f64>,
    slowest: f64,
    /// Follows the quickest recent calls. A queue delays every call, so it raises this. A mix of
    /// cheap and costly calls does not.
    pub floor: f64,
    /// The latency without a queue.
    base: f64,
    /// Whether timeouts have followed a rise in latency, which proves that the rise was a queue.
    pub has_queue: bool,
    slow_at_light_load: u32,
    timeouts_in_a_row: f64,
    pub last_failure: f64,
    /// A timeout inside the guarded call, such as an HTTP client's own.
    pub inner_timeout: Option<f64>,
}

impl Latency {
    pub fn record_success(&mut self, took: f64) {
        if self.samples > 0.0 {
            self.jitter += ((took - self.last).abs() - self.jitter) / self.samples.min(MEMORY);
        }
        (self.samples, self.timeouts_in_a_row) = (self.samples + 1.0, 0.0);
        self.mean += (took - self.mean) / self.samples.min(MEMORY);
        (self.last, self.slowest) = (took, self.slowest.max(took));
        self.fastest = Some(self.fastest.map_or(took, |fastest| fastest.min(took)));
        self.inner_timeout.take_if(|timeout| took > *timeout);

        // The mean dips when cheap calls come together, but then the jitter is high.
        let usual = self.mean + self.jitter;
        let is_settled = self.samples > FEW_SAMPLES || self.has_queue;
        self.base = if is_settled { self.base.min(usual) } else { usual };
    }

    /// Says if it looks like a timeout: as long as the failure before, and longer than any success.
    pub fn record_failure(&mut self, took: f64) -> bool {
        let before = std::mem::replace(&mut self.last_failure, took);
        let is_timeout = took > self.slowest && (took - before).abs() < SAME_TIMER * took;
        if is_timeout {
            self.inner_timeout = Some(took);
        }
        // Until a success has been timed, these may just as well be quick errors.
        is_timeout && self.fastest.is_some()
    }

    /// Looks for proof of a queue. With many replicas the queue may never have been empty, so the
    /// base may have included some of it, and is then lowered.
    pub fn record_timeout(&mut self, call: Call, most_calls_fail: bool) {
        self.timeouts_in_a_row += 1.0;
        let Some(fastest) = self.fastest else { return };
        let has_risen = self.floor > NORMAL_SPREAD * fastest + self.jitter;
        let is_long_run = self.timeouts_in_a_row >= 2.0 + OVERFLOW_RUN * call.load;
        if has_risen && (is_long_run || most_calls_fail) {
            (self.base, self.has_queue) = (self.base.min(fastest), true);
        }
    }

    /// Latency that does not fall when the load falls is not a queue, and becomes the new base.
    pub fn record_light_load(&mut self, call: Call, took: f64) {
        let step = if took - self.base > self.room(call) { 1 } else { -1 };
        self.slow_at_light_load = self.slow_at_light_load.saturating_add_signed(step);
        if self.slow_at_light_load >= PROOF_OF_NO_QUEUE {
            (self.base, self.mean) = (took, took);
            (self.has_queue, self.slow_at_light_load) = (false, 0);
        }
    }

    /// After an outage the dependency may be a different one, unless the outage was its queue.
    pub fn restart(&mut self, took: f64) {
        self.floor = took;
        if !self.has_queue {
            (self.samples, self.jitter) = (0.0, 0.0);
            self.record_success(took);
        }
    }

    /// The floor falls at once, and rises slowly.
    pub fn move_floor(&mut self, took: f64, load: f64) {
        let lag = (FLOOR_LAG * load).clamp(1.0, MEMORY);
        self.floor = took.min(self.floor + (took - self.floor) / lag);
    }

    /// How full the queue is, as a share of the longest that is safe. Jitter is put down to chance.
    /// But with few calls in flight it also shows how a queue moves, so there it excuses less.
    pub fn fullness(&self, call: Call) -> f64 {
        let excused = if self.has_queue { (call.load / MEMORY).min(NORMAL_SPREAD) } else { 1.0 };
        (self.floor - self.base - excused * self.jitter).max(0.0) / self.room(call)
    }

    /// The time after which this call fails. It is infinite if no timeout is known.
    pub fn deadline(&self, call: Call) -> f64 {
        [call.timeout, self.inner_timeout].into_iter().flatten().fold(f64::INFINITY, f64::min)
    }

    fn room(&self, call: Call) -> f64 {
        (QUEUE_SHARE * (self.deadline(call) - self.base)).max(f64::EPSILON)
    }
}
