//! Measures how often something happens.

/// Events at one instant count as spread over this time, so that dividing by it is safe.
const SHORTEST_SPAN: f64 = 1e-6;

#[derive(Debug)]
pub struct Rate {
    /// The average covers this many events, and this many seconds more.
    memory: (f64, f64),
    count: f64,
    span: f64,
    last: f64,
}

impl Rate {
    pub fn over(events: f64, seconds: f64) -> Self {
        Self { memory: (events, seconds), count: 0.0, span: 0.0, last: 0.0 }
    }

    pub fn record(&mut self, now: f64) {
        let gap = now - std::mem::replace(&mut self.last, now);
        let kept = 1.0 - 1.0 / (self.memory.0 + self.memory.1 * self.per_second());
        (self.count, self.span) = (self.count * kept + 1.0, self.span * kept + gap);
    }

    /// Takes back one recent event.
    pub fn retract(&mut self) {
        self.count = (self.count - 1.0).max(0.0);
    }

    /// Leaves the time since the last event out of the average.
    pub fn skip_to(&mut self, now: f64) {
        self.last = now;
    }

    pub fn per_second(&self) -> f64 {
        self.count / self.span.max(SHORTEST_SPAN)
    }
}
