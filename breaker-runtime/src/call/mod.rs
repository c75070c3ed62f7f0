//! One call through a circuit: admit, run the body, judge its value, report.

mod admission;
#[cfg(feature = "tokio")]
mod background;
mod future;
mod judged;
mod permit;
mod ran;
mod rules;
mod scope;

#[cfg(feature = "tokio")]
mod surroundings;
#[cfg(feature = "tokio")]
mod timer;
#[cfg(feature = "tokio")]
mod worker;

pub use future::{Guarded, Limit, NoTimeout};
pub use judged::Judged;
pub use permit::Permit;
pub use ran::Ran;
pub use rules::{Fallible, Judge, Kind, Plain, Rule, Rules, Unset};

use crate::target::Hold;
use admission::Admission;

/// A call that is yet to ask for admission.
#[must_use]
pub struct Call<C>(pub(crate) C);

impl<C: Hold> Call<C> {
    #[inline(always)]
    pub fn run<R>(self, body: impl FnOnce() -> R) -> Ran<C, R> {
        let circuit = self.0;
        match Admission::request(&circuit, None) {
            Ok(admission) => {
                let returned = admission.run(&circuit, body);
                Ran::Returned(circuit, admission, returned)
            }
            Err(stop) => Ran::Stopped(circuit, stop),
        }
    }

    #[cfg(feature = "tokio")]
    pub fn run_on_worker<R: Send + 'static>(
        self,
        timeout: std::time::Duration,
        body: impl FnOnce() -> R + Send + 'static,
    ) -> Ran<C, R> {
        let (circuit, timeout) = (self.0, timeout.min(breaker_options::LONGEST));
        match Admission::request(&circuit, Some(timeout)) {
            Ok(admission) => {
                match admission.run(&circuit, || worker::run(&circuit.shared, timeout, body)) {
                    Some(returned) => Ran::Returned(circuit, admission, returned),
                    None => Ran::timed_out(circuit, admission, timeout),
                }
            }
            Err(stop) => Ran::Stopped(circuit, stop),
        }
    }

    #[inline(always)]
    pub fn run_async<L: Limit, F: Future>(self, limit: L, body: F) -> Guarded<C, F, L::Timer> {
        Guarded::lazy(self.0, limit.timer(), body)
    }

    /// Asks for admission now, and makes the future only if it is given.
    #[cfg(feature = "tower")]
    #[inline(always)]
    pub(crate) fn start<L: Limit, F: Future>(
        self,
        limit: L,
        body: impl FnOnce() -> F,
    ) -> Guarded<C, F, L::Timer> {
        Guarded::eager(self.0, limit.timer(), body)
    }
}
