//! The additive-increase, multiplicative-decrease limit of Netflix's concurrency-limits.

use super::Model;

const MIN_LIMIT: u32 = 20;
const MAX_LIMIT: u32 = 200;

pub struct Aimd {
    limit: u32,
    in_flight: u32,
}

impl Default for Aimd {
    fn default() -> Self {
        Self { limit: MIN_LIMIT, in_flight: 0 }
    }
}

impl Model for Aimd {
    fn admit(&mut self, _: f64) -> bool {
        let has_room = self.in_flight < self.limit;
        self.in_flight += u32::from(has_room);
        has_room
    }

    fn report(&mut self, _: f64, _: f64, is_ok: bool) {
        if !is_ok {
            self.limit = (self.limit * 9 / 10).max(MIN_LIMIT);
        } else if 2 * self.in_flight >= self.limit {
            self.limit = (self.limit + 1).min(MAX_LIMIT);
        }
        self.in_flight -= 1;
    }
}
