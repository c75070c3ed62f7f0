//! Breakers that open at a failure rate, wait, and then test the dependency.

use super::Model;
use super::window::Window;

/// The shares of the traffic that seatbelt lets through after a good probe, one after another.
const STAGES: [f64; 6] = [0.001, 0.01, 0.05, 0.1, 0.25, 0.5];

pub fn resilience4j() -> Classic {
    Classic { probes: 10.0, ..Classic::new(0.5, Window::of_calls(100), 100.0, 60.0) }
}

pub fn polly() -> Classic {
    Classic::new(0.1, Window::of_seconds(30.0), 100.0, 5.0)
}

pub fn hystrix() -> Classic {
    Classic::new(0.5, Window::of_seconds(10.0), 20.0, 5.0)
}

/// It opens as Polly does, and recovers in stages.
pub fn seatbelt() -> Classic {
    Classic { stage_length: Some(5.0), ..polly() }
}

/// Settings that were chosen for the named incidents. No library has them as its defaults.
pub fn best_fixed() -> Classic {
    Classic { max_wait: 2.0, probes: 3.0, ..Classic::new(0.6, Window::of_calls(40), 10.0, 0.1) }
}

#[derive(Clone, Copy)]
enum Phase {
    Closed,
    /// It waits, and then admits the probes that are left.
    Open {
        wait: f64,
        probes_left: f64,
    },
    /// `credit` turns the stage's share into whole calls.
    Stage {
        index: usize,
        credit: f64,
    },
}

pub struct Classic {
    failure_rate: f64,
    min_calls: f64,
    /// The wait doubles after each failed test, from the first of these to the second.
    min_wait: f64,
    max_wait: f64,
    probes: f64,
    stage_length: Option<f64>,
    window: Window,
    phase: Phase,
    phase_start: f64,
}

impl Classic {
    fn new(failure_rate: f64, window: Window, min_calls: f64, wait: f64) -> Self {
        Self {
            failure_rate,
            min_calls,
            min_wait: wait,
            max_wait: wait,
            probes: 1.0,
            stage_length: None,
            window,
            phase: Phase::Closed,
            phase_start: 0.0,
        }
    }

    fn open(&self, wait: f64) -> Phase {
        Phase::Open { wait: wait.min(self.max_wait), probes_left: self.probes }
    }

    fn stage(&self, index: usize) -> Phase {
        match self.stage_length {
            Some(_) if index < STAGES.len() => Phase::Stage { index, credit: 0.0 },
            _ => Phase::Closed,
        }
    }
}

impl Model for Classic {
    fn admit(&mut self, now: f64) -> bool {
        let elapsed = now - self.phase_start;
        let allowance = match &mut self.phase {
            Phase::Closed => return true,
            Phase::Open { wait, .. } if elapsed < *wait => return false,
            Phase::Open { probes_left, .. } => probes_left,
            // A stage that is over needs one more result to end it.
            Phase::Stage { .. } if self.stage_length < Some(elapsed) => return true,
            Phase::Stage { index, credit } => {
                *credit += STAGES[*index];
                credit
            }
        };
        let is_allowed = *allowance >= 1.0;
        *allowance -= f64::from(is_allowed);
        is_allowed
    }

    fn report(&mut self, started: f64, now: f64, is_ok: bool) {
        if started < self.phase_start {
            return;
        }
        self.window.push(now, is_ok);
        let calls = self.window.calls();
        let is_failing = self.window.failures() >= self.failure_rate * calls;
        self.phase = match self.phase {
            Phase::Closed if !is_failing || calls < self.min_calls => return,
            Phase::Open { .. } if calls < self.probes => return,
            Phase::Stage { .. } if self.stage_length > Some(now - self.phase_start) => return,
            Phase::Open { wait, .. } if is_failing => self.open(2.0 * wait),
            Phase::Open { .. } => self.stage(0),
            Phase::Stage { index, .. } if !is_failing => self.stage(index + 1),
            Phase::Closed | Phase::Stage { .. } => self.open(self.min_wait),
        };
        self.phase_start = now;
        self.window.clear();
    }
}
