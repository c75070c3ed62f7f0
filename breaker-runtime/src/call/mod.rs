//! One call through a circuit: admit, run the body, judge its value, report.

mod admission;
mod classify;
mod finished;
mod future;
mod judged;
mod nesting;
mod permit;
#[cfg(feature = "tokio")]
mod timeout;

pub use classify::{Classifier, Classify, Fallible, Plain, ReturnKind, Rules, Unset};
pub use finished::Finished;
pub use future::{AdmitFuture, MaybeTimeout, NoTimeout};
pub use judged::Judged;
pub use permit::Permit;

use crate::circuit::AsCircuit;
use admission::Admission;

/// A call that is yet to ask for admission.
#[must_use]
pub struct Call<C>(pub(crate) C);

impl<C: AsCircuit> Call<C> {
    #[inline(always)]
    pub fn run<R>(self, body: impl FnOnce() -> R) -> Finished<C, R> {
        let circuit = self.0;
        match Admission::request(&circuit, None) {
            Ok(admission) => {
                let returned = admission.run(&circuit, body);
                Finished::Returned(circuit, admission, returned)
            }
            Err(stop) => Finished::Rejected(circuit, stop),
        }
    }

    #[cfg(feature = "tokio")]
    pub fn run_on_worker<R: Send + 'static>(
        self,
        timeout: std::time::Duration,
        body: impl FnOnce() -> R + Send + 'static,
    ) -> Finished<C, R> {
        let (circuit, timeout) = (self.0, timeout.min(breaker_options::MAX_DURATION));
        match Admission::request(&circuit, Some(timeout)) {
            Ok(admission) => {
                match admission
                    .run(&circuit, || timeout::blocking::run(&circuit.core, timeout, body))
                {
                    Some(returned) => Finished::Returned(circuit, admission, returned),
                    None => Finished::timed_out(circuit, admission, timeout),
                }
            }
            Err(stop) => Finished::Rejected(circuit, stop),
        }
    }

    #[inline(always)]
    pub fn run_async<L: MaybeTimeout, F: Future>(
        self,
        limit: L,
        body: F,
    ) -> AdmitFuture<C, F, L::Timer> {
        AdmitFuture::lazy(self.0, limit.timer(), body)
    }

    /// Asks for admission now, and makes the future only if it is given.
    #[cfg(feature = "tower")]
    #[inline(always)]
    pub(crate) fn start<L: MaybeTimeout, F: Future>(
        self,
        limit: L,
        body: impl FnOnce() -> F,
    ) -> AdmitFuture<C, F, L::Timer> {
        AdmitFuture::eager(self.0, limit.timer(), body)
    }
}
