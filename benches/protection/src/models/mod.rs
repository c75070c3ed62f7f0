//! Models of other algorithms at their default settings. None of them is the rival's own code.

mod aimd;
mod classic;
mod levee;
mod throttle;
mod window;

pub use aimd::Aimd;
pub use classic::{best_fixed, hystrix, polly, resilience4j, seatbelt};
pub use levee::Levee;
pub use throttle::Throttle;

/// Times are in seconds.
pub trait Model {
    fn admit(&mut self, now: f64) -> bool;
    fn report(&mut self, started: f64, now: f64, is_ok: bool);
}
