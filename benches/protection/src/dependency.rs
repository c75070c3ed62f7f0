//! A simulated dependency. Times are in seconds, and rates are in calls a second.

/// The state of the world at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// The rate of requests, over all replicas.
    pub traffic: f64,
    /// The median latency of a call that does not queue.
    pub latency: f64,
    /// The share of calls that are a hundred times quicker, such as cache hits.
    pub cheap: f64,
    /// The share of calls that get a quick error at any load.
    pub errors: f64,
    /// The share of calls that never get an answer at any load.
    pub hangs: f64,
    /// Calls beyond this rate queue. A queued call is served even if its caller has timed out.
    pub capacity: f64,
    /// A call that would queue for longer gets a quick error.
    pub max_queue: f64,
    /// In each second of the clock, calls beyond this number get a quick error.
    pub quota: f64,
}

impl Conditions {
    pub const HEALTHY: Self = Self {
        traffic: 500.0,
        latency: 0.02,
        cheap: 0.0,
        errors: 0.002,
        hangs: 0.0,
        capacity: f64::INFINITY,
        max_queue: f64::INFINITY,
        quota: f64::INFINITY,
    };

    /// How long this call takes if it does not queue.
    pub fn service_time(&self, luck: Luck) -> f64 {
        let is_cheap = luck.draw > 1.0 - self.cheap;
        self.latency * luck.slowness * if is_cheap { 0.01 } else { 1.0 }
    }
}

/// The chance in one call. It is drawn in advance, so that every guard meets the same calls.
#[derive(Clone, Copy, Debug)]
pub struct Luck {
    /// Uniform from 0 to 1. The lowest draws fail, and the highest are cheap.
    pub draw: f64,
    /// A log-normal factor on the latency.
    pub slowness: f64,
}

impl Luck {
    pub fn new(random: &mut fastrand::Rng) -> Self {
        // The sum of twelve uniform draws is close enough to a normal one.
        let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        Self { draw: random.f64(), slowness: (0.3 * normal).exp() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Reply {
    pub after: f64,
    pub is_ok: bool,
}

#[derive(Debug, Default)]
pub struct Dependency {
    backlog: f64,
    last_call: f64,
    calls_this_second: f64,
}

impl Dependency {
    pub fn call(&mut self, now: f64, conditions: &Conditions, luck: Luck) -> Reply {
        if now.floor() > self.last_call.floor() {
            self.calls_this_second = 0.0;
        }
        self.calls_this_second += 1.0;
        let served = (now - self.last_call) * conditions.capacity;
        self.backlog = if served.is_finite() { (self.backlog - served).max(0.0) } else { 0.0 };
        self.last_call = now;

        let queue = self.backlog / conditions.capacity;
        let is_shed = queue > conditions.max_queue || self.calls_this_second > conditions.quota;
        if is_shed || luck.draw < conditions.errors {
            Reply { after: conditions.latency * luck.slowness / 10.0, is_ok: false }
        } else if luck.draw < conditions.errors + conditions.hangs {
            Reply { after: 3600.0, is_ok: false }
        } else {
            self.backlog += 1.0;
            Reply { after: queue + conditions.service_time(luck), is_ok: true }
        }
    }
}
