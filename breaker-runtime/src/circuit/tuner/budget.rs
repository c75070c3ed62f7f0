//! A budget of failures, which runs out when more than half of the calls fail.

/// Each call adds this, and each failure takes 1. Calls earn it when they start, since errors
/// often return first.
const EARNED_PER_CALL: f64 = 0.5;
/// The size after a healthy time, with which five failures in a row open the circuit.
pub const SMALLEST_BUDGET: f64 = 2.5;
/// The size while failures and successes mix. 30% errors almost never use up so much.
pub const LARGEST_BUDGET: f64 = 15.0;
/// A success just after a failure adds this to the size.
const GROWTH: f64 = 0.33;
/// Later successes add less. After this many in a row they take away, since trouble has passed.
const CLEAN_RUN: f64 = 5.6;
/// A budget above its size loses this for each call, so that it outlasts a pause in traffic.
const DECAY: f64 = 0.39;

#[derive(Debug)]
pub struct Budget {
    pub left: f64,
    pub size: f64,
    successes_in_a_row: f64,
    has_succeeded: bool,
}

impl Budget {
    pub fn new() -> Self {
        let size = SMALLEST_BUDGET;
        Self { left: size, size, successes_in_a_row: 0.0, has_succeeded: false }
    }

    /// Gives what a starting call has earned. `extra` is room for failures that return together.
    pub fn earn(&mut self, extra: f64, is_alone: bool) -> f64 {
        // Calls that fail one after another, with nothing else in flight, earn nothing.
        if is_alone && !self.has_succeeded {
            return 0.0;
        }
        let earned = (self.size + extra - self.left).clamp(-DECAY, EARNED_PER_CALL);
        self.left += earned;
        earned
    }

    pub fn take_back(&mut self, earned: f64) {
        self.left = (self.left - earned).max(0.0);
    }

    /// Gives by how much the size has grown.
    pub fn record_success(&mut self) -> f64 {
        let (old, change) = (self.size, GROWTH * (1.0 - self.successes_in_a_row / CLEAN_RUN));
        self.size = (old + change).clamp(SMALLEST_BUDGET, LARGEST_BUDGET);
        (self.successes_in_a_row, self.has_succeeded) = (self.successes_in_a_row + 1.0, true);
        (self.size - old).max(0.0)
    }

    /// Says if the budget has run out.
    pub fn record_failure(&mut self) -> bool {
        (self.left, self.successes_in_a_row) = (self.left - 1.0, 0.0);
        self.left < 0.0
    }
}
