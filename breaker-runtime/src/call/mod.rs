//! One call through a circuit: admit it, run its body, classify the result, and report it.

mod admission;
mod classify;
#[cfg(feature = "tower")]
mod early;
mod evidence;
mod finished;
mod future;
mod nesting;
mod permit;
mod report;
mod state;
#[cfg(feature = "stream")]
mod stream;
#[cfg(feature = "tokio")]
mod timeout;
mod timer;

pub use classify::{Classifier, Classifiers, Classify, Fallible, Plain, ReturnKind, Rules, Unset};
pub use finished::Finished;
pub use future::AdmitFuture;
pub use permit::Permit;
#[cfg(feature = "stream")]
pub use stream::CallStream;
pub use timer::{MaybeTimeout, NoTimeout};
#[cfg(feature = "tower")]
pub use {admission::Rejection, timer::Timer};

use crate::circuit::AsCircuit;
use admission::Admission;

/// A call that has found its circuit, and has not asked for admission yet.
#[must_use]
pub struct Call<C>(pub(crate) C);

impl<C: AsCircuit> Call<C> {
    /// Runs a sync body on this thread.
    #[inline(always)]
    pub fn run<R>(self, body: impl FnOnce() -> R) -> Finished<C, R> {
        let circuit = self.0;
        match Admission::request(&circuit, None) {
            Ok(mut admission) => {
                let returned = admission.run(&circuit, body);
                Finished::Returned(circuit, admission, returned)
            }
            Err(rejection) => Finished::Rejected(circuit, rejection),
        }
    }

    /// Runs a sync body on a worker thread, and waits for it until the timeout.
    #[cfg(feature = "tokio")]
    pub fn run_on_worker<R: Send + 'static>(
        self,
        timeout: std::time::Duration,
        body: impl FnOnce() -> R + Send + 'static,
    ) -> Finished<C, R> {
        use admission::Rejection;
        use timeout::blocking::{self, NoValue};

        let (circuit, timeout) = (self.0, timeout.min(breaker_options::MAX_DURATION));
        let mut admission = match Admission::request(&circuit, Some(timeout)) {
            Ok(admission) => admission,
            Err(rejection) => return Finished::Rejected(circuit, rejection),
        };
        let since = future::start_waiting(Some(timeout));
        match admission.run(&circuit, || blocking::run(&circuit, timeout, body)) {
            Ok(returned) => {
                admission.report_latency(&circuit, since, timeout);
                Finished::Returned(circuit, admission, returned)
            }
            Err(NoValue::TimedOut) => Finished::timed_out(circuit, admission, timeout),
            Err(NoValue::StartedTooLate) => {
                admission.withdraw_from(&circuit);
                Finished::timed_out(circuit, admission, timeout)
            }
            Err(NoValue::NotStarted) => {
                admission.report(&circuit, crate::circuit::Outcome::NotStarted);
                Finished::Rejected(circuit, Rejection::Saturated)
            }
        }
    }

    /// Gives a future that asks for admission when it is first polled.
    #[inline(always)]
    pub fn run_async<L: MaybeTimeout, F: Future>(
        self,
        timeout: L,
        body: F,
    ) -> AdmitFuture<C, F, L::Timer> {
        AdmitFuture::lazy(self.0, timeout.timer(), body)
    }
}
