//! A sliding window of results.

use std::collections::VecDeque;

#[derive(Clone)]
pub struct Window {
    max_calls: usize,
    max_age: f64,
    results: VecDeque<(f64, bool)>,
    failures: usize,
}

impl Window {
    pub fn of_calls(max_calls: usize) -> Self {
        Self { max_calls, max_age: f64::INFINITY, results: VecDeque::new(), failures: 0 }
    }

    pub fn of_seconds(max_age: f64) -> Self {
        Self { max_age, ..Self::of_calls(usize::MAX) }
    }

    pub fn push(&mut self, now: f64, is_ok: bool) {
        self.results.push_back((now, is_ok));
        self.failures += usize::from(!is_ok);
        while self.results.len() > self.max_calls || now - self.results[0].0 > self.max_age {
            let was_ok = self.results.pop_front().is_some_and(|(_, was_ok)| was_ok);
            self.failures -= usize::from(!was_ok);
        }
    }

    pub fn clear(&mut self) {
        self.results.clear();
        self.failures = 0;
    }

    pub fn calls(&self) -> f64 {
        self.results.len() as f64
    }

    pub fn failures(&self) -> f64 {
        self.failures as f64
    }
}
