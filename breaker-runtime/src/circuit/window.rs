//! The recent results that `failure_rate` is measured over, in constant memory.

use crate::time::{Time, Wait, nanos};
use breaker_options::Window;
use std::time::Duration;

/// A time window moves in this many steps, so a result leaves it up to one step early.
const SLICES: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub calls: u64,
    pub failures: u64,
}

impl Tally {
    pub fn failure_rate(self) -> Option<f64> {
        (self.calls > 0).then(|| self.failures as f64 / self.calls as f64)
    }
}

#[derive(Debug)]
pub struct SlidingWindow {
    total: Tally,
    store: Store,
}

#[derive(Debug)]
enum Store {
    /// A ring with one bit for each call. The bit is set for a failure.
    Calls { bits: Box<[u64]>, size: u32, next: u32, successes_in_a_row: u32 },
    /// A ring of equal slices of time. `current` is the one being filled, until `filling` is over.
    Time { slices: Box<[Tally; SLICES]>, current: usize, filling: Wait },
}

impl SlidingWindow {
    pub fn new(window: Window) -> Self {
        let store = match window {
            Window::Calls(size) => Store::Calls {
                bits: vec![0; size.div_ceil(64) as usize].into(),
                size,
                next: 0,
                successes_in_a_row: 0,
            },
            Window::Time(length) => Store::Time {
                slices: Box::new([Tally::default(); SLICES]),
                current: 0,
                filling: Wait { start: Time(0), length: length / SLICES as u32 },
            },
        };
        Self { total: Tally::default(), store }
    }

    pub fn total(&self) -> Tally {
        self.total
    }

    pub fn clear(&mut self) {
        self.total = Tally::default();
        match &mut self.store {
            Store::Calls { bits, successes_in_a_row, .. } => {
                bits.fill(0);
                *successes_in_a_row = 0;
            }
            Store::Time { slices, .. } => slices.fill(Tally::default()),
        }
    }

    /// How many successes callers may count on the fast path, and until when. A count window that
    /// is full of successes has no room, because one more success would change nothing.
    pub fn room(&self) -> (u32, Option<Wait>) {
        match self.store {
            Store::Calls { size, successes_in_a_row, .. } => (size - successes_in_a_row, None),
            Store::Time { filling, .. } => (u32::MAX, Some(filling)),
        }
    }

    /// Forgets the results that are older than a time window.
    pub fn advance(&mut self, now: impl Fn() -> Time) {
        let Store::Time { slices, current, filling } = &mut self.store else {
            return;
        };
        let now = now();
        if !filling.is_over(now) {
            return;
        }
        let passed = nanos(now.since(filling.start)) / nanos(filling.length);
        for _ in 0..passed.min(SLICES as u64) {
            *current = (*current + 1) % SLICES;
            let forgotten = std::mem::take(&mut slices[*current]);
            self.total.calls -= forgotten.calls;
            self.total.failures -= forgotten.failures;
        }
        filling.start = filling.start + Duration::from_nanos(passed * nanos(filling.length));
    }

    pub fn add_successes(&mut self, count: u32) {
        self.add(count, false);
    }

    pub fn add_failure(&mut self) {
        self.add(1, true);
    }

    fn add(&mut self, count: u32, failed: bool) {
        self.total.calls += u64::from(count);
        self.total.failures += u64::from(failed);
        match &mut self.store {
            Store::Calls { bits, size, next, successes_in_a_row } => {
                self.total.calls = self.total.calls.min(u64::from(*size));
                *successes_in_a_row =
                    if failed { 0 } else { (*successes_in_a_row + count).min(*size) };
                let mut left = count;
                while left > 0 {
                    let (word, offset) = (&mut bits[*next as usize / 64], *next % 64);
                    let run = left.min(64 - offset).min(*size - *next);
                    let overwritten = u64::MAX >> (64 - run) << offset;
                    self.total.failures -= u64::from((*word & overwritten).count_ones());
                    *word = (*word & !overwritten) + (u64::from(failed) << offset);
                    *next = if *next + run == *size { 0 } else { *next + run };
                    left -= run;
                }
            }
            Store::Time { slices, current, .. } => {
                slices[*current].calls += u64::from(count);
                slices[*current].failures += u64::from(failed);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_window_has_room_until_it_holds_only_successes() {
        let mut recent = SlidingWindow::new(Window::Calls(10));
        let rooms = [3, 4, 5].map(|count| {
            recent.add_successes(count);
            recent.room().0
        });
        assert_eq!(rooms, [7, 3, 0]);
        recent.add_failure();
        assert_eq!(recent.room().0, 10);
    }
}
