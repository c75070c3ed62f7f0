//! The client-side throttling of Google's SRE book, with go-zero's window and multiplier.

use super::Model;
use super::window::Window;

/// It sends up to this many calls for each recent success.
const MULTIPLIER: f64 = 1.5;

pub struct Throttle {
    /// Its own refusals count as failures here.
    requests: Window,
    random: fastrand::Rng,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { requests: Window::of_seconds(10.0), random: fastrand::Rng::with_seed(1) }
    }
}

impl Model for Throttle {
    fn admit(&mut self, now: f64) -> bool {
        let (requests, failures) = (self.requests.calls(), self.requests.failures());
        let excess = requests - MULTIPLIER * (requests - failures);
        let is_refused = self.random.f64() * (requests + 1.0) < excess;
        if is_refused {
            self.requests.push(now, false);
        }
        !is_refused
    }

    fn report(&mut self, _: f64, now: f64, is_ok: bool) {
        self.requests.push(now, is_ok);
    }
}
