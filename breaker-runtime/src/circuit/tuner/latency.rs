//! Measures how long calls take, and says what latency a queue may be allowed to cause.

use super::calls::Call;

/// The averages cover this many calls. That is enough to be steady, and soon reached.
const MEMORY: f64 = 10.0;
/// The level covers this share of the calls of one round trip, so that it keeps up with a queue.
const LEVEL_SPAN: f64 = 0.12;
/// The front covers so many calls and this share of a round trip, so that one straggler does not
/// move it far.
const FRONT_MEMORY: f64 = 1.6;
const FRONT_SPAN: f64 = 0.022;
/// The disorder covers this many calls, so that it shows soon after a dependency turns slow.
const DISORDER_MEMORY: f64 = 2.7;
/// A queue may take latency to this share of the timeout. The rest is room for slow calls, and
/// for replicas that raise their limits at the same moment.
const QUEUE_SHARE: f64 = 0.46;
/// A queue delays all calls alike, so jitter shows latency that is not a queue. The target rises
/// by this multiple of it.
const JITTER_EXCUSED: f64 = 1.0;
/// A queue that fills and empties causes jitter too, but then some calls are quick. So the target
/// rises by no more than this share of what the quicker calls take.
const QUICK_EXCUSED: f64 = 0.26;
/// A queue keeps calls in order, so the target may instead rise by this multiple of the disorder,
/// up to this share of the mean.
const DISORDER_EXCUSED: f64 = 1.3;
const MOST_EXCUSED: f64 = 0.8;
/// A rise of less than this share of the timeout says nothing about why calls time out.
const RISEN_SHARE: f64 = 0.025;
/// Before a queue overflows, latency reaches this share of the timeout. Thin traffic sees it only
/// now and then, so it may fall short by so many gaps between calls.
const FULL_SHARE: f64 = 0.7;
const FULL_GAPS: f64 = 6.0;
/// A timeout leaves room for at least this multiple of the fastest call. Quicker failures are errors.
const TIMEOUT_ROOM: f64 = 2.5;
/// Two failures whose times differ by less than this share were cut off by the same timer.
const SAME_TIMER: f64 = 0.05;
/// After a recent hang, a call is overdue at this multiple of the usual latency.
const WARY_FACTOR: f64 = 1.8;
/// This share of the timeout is added, so that a hiccup in quick calls is no stall.
const HICCUP: f64 = 0.03;
/// Otherwise it takes this multiple, and this share of the timeout. If latencies are spread, then
/// a dependency that has turned so slow makes many calls time out anyway.
const OVERDUE_FACTOR: f64 = 2.2;
const PATIENCE_SHARE: f64 = 0.66;
/// Latencies count as spread if so many answers have shown a jitter of this share of the mean.
const SPREAD_SAMPLES: f64 = 20.0;
const SPREAD_SHARE: f64 = 0.1;

#[derive(Debug, Default)]
pub struct Latency {
    pub samples: f64,
    /// The mean time of recent answers.
    pub mean: f64,
    /// The mean over fewer answers, so that it follows a change sooner.
    pub level: f64,
    /// The mean change from one answer to the next.
    pub jitter: f64,
    last: f64,
    /// When a call overtakes another, the mean time by which it had started later.
    pub disorder: f64,
    /// The mean time of the calls that were the newest yet to be answered. A queue raises this.
    /// Stragglers and a mix of cheap and costly calls do not.
    front: f64,
    newest_start: f64,
    fastest: f64,
    slowest_success: Option<f64>,
    /// How long the last failure took.
    pub of_failure: f64,
    pub slowest_failure: f64,
    /// A timeout inside the guarded call, such as an HTTP client's own.
    inner_timeout: Option<f64>,
}

impl Latency {
    /// `rate` is that of the calls that are sent.
    pub fn record_answer(&mut self, now: f64, took: f64, rate: f64) {
        if self.samples == 0.0 {
            (self.fastest, self.newest_start) = (took, f64::NEG_INFINITY);
        } else {
            self.jitter += ((took - self.last).abs() - self.jitter) / self.samples.min(MEMORY);
        }
        self.samples += 1.0;
        (self.last, self.fastest) = (took, self.fastest.min(took));
        let (memory, round_trip, start) = (self.samples.min(MEMORY), rate * took, now - took);
        self.mean += (took - self.mean) / memory;
        self.level += (took - self.level) / (LEVEL_SPAN * round_trip).clamp(1.0, memory);
        if start > self.newest_start {
            self.newest_start = start;
            self.front +=
                (took - self.front) / (FRONT_MEMORY + FRONT_SPAN * round_trip).min(memory);
        } else {
            self.disorder += (self.newest_start - start - self.disorder) / DISORDER_MEMORY;
        }
    }

    pub fn record_success(&mut self, took: f64) {
        self.slowest_success = Some(self.slowest_success.map_or(took, |old| old.max(took)));
        self.inner_timeout.take_if(|timeout| took > *timeout);
    }

    /// Says if it looks like a timeout: as long as the failure before, and longer than any success.
    pub fn record_failure(&mut self, took: f64) -> bool {
        let before = std::mem::replace(&mut self.of_failure, took);
        self.slowest_failure = self.slowest_failure.max(took);
        let is_slowest =
            took > self.slowest_success.unwrap_or(0.0).max(TIMEOUT_ROOM * self.fastest);
        let is_timeout = is_slowest && (took - before).abs() < SAME_TIMER * took;
        if is_timeout {
            self.inner_timeout = Some(took);
        }
        // Until a success has been timed, these may be quick errors. A slower one undoes the guess.
        is_timeout && self.slowest_success.is_some()
    }

    /// Whether the last answers took clearly longer than earlier ones, as they do behind a queue.
    pub fn has_risen(&self, gap: f64) -> bool {
        let timeout = self.of_failure;
        self.front > self.fastest + RISEN_SHARE * timeout
            && self.front + FULL_GAPS * gap > FULL_SHARE * timeout
    }

    /// How long this call may go unanswered, if no later one is answered either.
    pub fn patience(&self, call: Call, is_wary: bool) -> f64 {
        let is_spread = self.samples > SPREAD_SAMPLES && self.jitter > SPREAD_SHARE * self.mean;
        match self.deadline(call) {
            Some(deadline) if is_wary => WARY_FACTOR * self.front + HICCUP * deadline,
            Some(deadline) if is_spread => {
                (OVERDUE_FACTOR * self.front).max(PATIENCE_SHARE * deadline)
            }
            _ => f64::INFINITY,
        }
    }

    /// The highest mean latency that is safe.
    pub fn target(&self, deadline: f64) -> f64 {
        let jitter = (JITTER_EXCUSED * self.jitter).min(QUICK_EXCUSED * (self.mean - self.jitter));
        let disorder = (DISORDER_EXCUSED * self.disorder).min(MOST_EXCUSED * self.mean);
        QUEUE_SHARE * deadline + jitter.max(disorder)
    }

    /// The time after which this call fails, if any is known.
    pub fn deadline(&self, call: Call) -> Option<f64> {
        let deadline = call.timeout.into_iter().chain(self.inner_timeout).reduce(f64::min);
        deadline.filter(|deadline| *deadline > 0.0)
    }
}
