//! How long to wait between probes, and how fast to trust a dependency that answers again.

use super::super::machine::MAX_IMPOSED_WAIT;

/// No wait is longer, unless threads hang.
const LONGEST_WAIT: f64 = 20.0;
/// The shortest wait, and the least by which waits grow, so that 100 s see under 250 probes.
pub const SHORTEST_STEP: f64 = 0.005;
/// A step is at least this many calls long, so that thin traffic wastes few calls on probes.
const CALLS_PER_STEP: f64 = 5.0;
/// Waits stop growing where wasted probes cost as much as a late recovery. For an outage of about
/// half this length, that is at the square root of this time multiplied by the gap between calls.
const USUAL_OUTAGE: f64 = 130.0;
/// Waits may always grow to this, which keeps fast traffic under 250 probes in 100 s.
const DENSE_WAIT: f64 = 0.8;
/// Steady traffic never waits longer than this, so that it flows soon after a recovery.
const STEADY_WAIT: f64 = 2.4;
/// Traffic with longer gaps is sparse. Such frequent probes would be too many of its calls.
const SPARSE_GAP: f64 = 0.16;
/// After this many more successes than failures, an outage is over and the waits start afresh.
const TRUSTED_LEAD: f64 = 7.1;
/// Each relapse makes trust take one success more, up to this many.
const MOST_RELAPSES: f64 = 5.2;
/// Each success that is missing for trust cuts the calls let through by this factor.
const DISTRUST: f64 = 0.36;

#[derive(Debug, Default)]
pub struct Outage {
    /// The waits so far. It is 0 when there is no outage.
    waits: u32,
    /// How often calls flowed again, and mostly failures followed.
    relapses: f64,
    /// Successes less failures since the last wait.
    lead: f64,
    /// Probes that each left a thread hanging, when many hung already. Each doubles the wait.
    pub stranded_probes: u32,
}

impl Outage {
    pub fn is_on(&self) -> bool {
        self.waits > 0
    }

    pub fn record_opening(&mut self) {
        self.relapses = if self.is_on() { (self.relapses + 1.0).min(MOST_RELAPSES) } else { 0.0 };
    }

    pub fn record_wait(&mut self) {
        (self.waits, self.lead) = (self.waits.saturating_add(1), 0.0);
    }

    pub fn record_result(&mut self, is_success: bool) {
        // Failures long ago must not keep a recovered dependency from being trusted.
        self.lead = if is_success { self.lead + 1.0 } else { (self.lead - 1.0).max(-TRUSTED_LEAD) };
    }

    pub fn end(&mut self) {
        self.waits = 0;
    }

    /// The present wait, for calls that come `gap` apart.
    pub fn wait(&self, gap: f64) -> f64 {
        let is_steady = gap < SPARSE_GAP;
        let longest = if is_steady { STEADY_WAIT } else { LONGEST_WAIT };
        let longest = (gap * USUAL_OUTAGE).sqrt().clamp(DENSE_WAIT, longest);
        if self.stranded_probes > 0 {
            let doubled = longest.max(STEADY_WAIT) * f64::from(self.stranded_probes).exp2();
            return doubled.min(MAX_IMPOSED_WAIT.as_secs_f64());
        }
        // The first opening may be a false alarm, which steady traffic can check at little cost.
        let steps = f64::from(self.waits.saturating_sub(is_steady.into()));
        (steps * (gap * CALLS_PER_STEP).max(SHORTEST_STEP)).clamp(SHORTEST_STEP, longest)
    }

    /// Gives the share of the demand to let through, and ends the outage if the lead is clear.
    /// Calls that hang are reported last, so calls that are `overdue` count as failures here.
    pub fn trust(&mut self, overdue: f64) -> f64 {
        let lead = self.lead - overdue - self.relapses;
        if lead >= TRUSTED_LEAD {
            self.end();
        }
        DISTRUST.powf(1.0 - lead).min(1.0)
    }
}
