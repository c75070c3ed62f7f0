//! Measures how calls arrive, whether or not they are admitted.

/// The averages keep this much of their weight at each call, so they cover about 32 calls.
const GAP_MEMORY: f64 = 0.97;
/// A burst is remembered for about 1,000 calls, which spans several large bursts.
const BURST_MEMORY: f64 = 0.999;
/// A caller that retries in a tight loop looks like an endless burst. The cap lets that fade soon.
const LARGEST_BURST: f64 = 4096.0;
/// Runs of this many close calls happen by chance.
const CHANCE_RUN: f64 = 4.0;
/// A time below this share of the mean gap is too small to mean anything.
const NEGLIGIBLE: f64 = 0.05;
/// No call can come much more than one deviation early, and one long pause must not outweigh all.
const CLOSENESS_RANGE: (f64, f64) = (-5.0, 1.0);
/// Calls at random times come one mean gap after a wait ends, and seldom this many times sooner.
const EAGERNESS: f64 = 8.0;
/// A longer gap counts as this long, so that one pause does not make steady traffic look sparse.
/// Traffic with gaps of this length already gets about the longest wait.
const LONGEST_GAP: f64 = 3.0;
/// The mean gap is never taken as less, so that dividing by it is safe.
const SHORTEST_GAP: f64 = 1e-6;

#[derive(Debug, Default)]
pub struct Arrivals {
    last: f64,
    weight: f64,
    mean_gap: f64,
    variance: f64,
    /// Calls that have come close together, with no result between them.
    run: f64,
    longest_run: f64,
    last_failure_time: f64,
    wait_end: Option<f64>,
    /// How long after the end of a wait the next call comes, as a short average.
    delay: Option<f64>,
}

impl Arrivals {
    /// Gives the call's closeness. `is_alone` says that no other call is in flight.
    pub fn record(&mut self, now: f64, is_alone: bool) -> f64 {
        let gap = (now - std::mem::replace(&mut self.last, now)).clamp(0.0, LONGEST_GAP);
        if let Some(new) = self.wait_end.take().map(|end| (now - end).clamp(0.0, LONGEST_GAP)) {
            self.delay = Some(self.delay.map_or(new, |old| old.midpoint(new)));
        }
        self.run = if gap > self.mean_gap / 2.0 { 1.0 } else { self.run + 1.0 };
        self.longest_run = (self.longest_run * BURST_MEMORY).max(self.run).min(LARGEST_BURST);

        let (early, negligible) = (self.mean_gap - gap, NEGLIGIBLE * self.gap());
        let closeness = early / (self.variance.sqrt() + negligible);
        self.weight = self.weight * GAP_MEMORY + 1.0;
        self.mean_gap -= early / self.weight;
        self.variance += (early * early - self.variance) / self.weight;

        // A lone caller that has just seen a quick error comes back early because of that error.
        let follows_own_error = is_alone && now - self.last_failure_time < negligible;
        if follows_own_error { 0.0 } else { closeness.clamp(CLOSENESS_RANGE.0, CLOSENESS_RANGE.1) }
    }

    pub fn note_result(&mut self, now: f64, is_failure: bool) {
        self.run = 0.0;
        if is_failure {
            self.last_failure_time = now;
        }
    }

    /// An open circuit refuses calls without telling the tuner, so its wait belongs to no gap.
    pub fn skip_wait(&mut self, now: f64, wait: f64) {
        self.wait_end = Some(now + wait);
        self.last = self.last.min(now) + wait;
    }

    pub fn idle_time(&self, now: f64) -> f64 {
        now - self.last
    }

    /// The mean time from one call to the next.
    pub fn gap(&self) -> f64 {
        self.mean_gap.max(SHORTEST_GAP)
    }

    /// The gap between refused calls. A lone caller that is stuck in each probe seems sparse, but
    /// shows that it is not by coming back as soon as a wait ends.
    pub fn gap_while_open(&self) -> f64 {
        self.delay.map_or(self.gap(), |delay| self.gap().min(EAGERNESS * delay))
    }

    /// The size of recent bursts, or 0 for steady traffic.
    pub fn burst(&self) -> f64 {
        (self.longest_run - CHANCE_RUN).max(0.0)
    }

    /// How many calls would be in flight, if each took this long and none was refused.
    pub fn demand(&self, latency: f64) -> f64 {
        (latency / self.gap()).max(self.burst())
    }
}
