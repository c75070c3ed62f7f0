//! Admission for work that no closure or future can wrap.

use super::admission::Admission;
use crate::circuit::{CircuitRef, FailureKind, Outcome};
use crate::error::BreakerError;

/// The right to make one call, from [`Breaker::acquire`](crate::Breaker::acquire). Say how the
/// call went with [`success`](Self::success) or [`failure`](Self::failure).
///
/// A permit can move to another thread, or into a callback. If you drop it instead, the call counts
/// as cancelled. It counts as a failure if a panic drops it, or if it outlives `slow_call`.
///
/// ```
/// let queue = breaker_runtime::Breaker::builder("queue").build()?;
///
/// let permit = queue.acquire()?;
/// let on_delivery = move |acknowledged: bool| {
///     if acknowledged { permit.success() } else { permit.failure() }
/// };
/// on_delivery(false);
///
/// assert_eq!(queue.snapshot().failures, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "report the call with `success()` or `failure()`"]
pub struct Permit {
    circuit: CircuitRef<'static>,
    /// This is `None` once the call is reported.
    admission: Option<Admission>,
}

impl Permit {
    #[inline(always)]
    pub(crate) fn request(circuit: CircuitRef<'static>) -> Result<Self, BreakerError> {
        match Admission::request(&circuit, None) {
            Ok(admission) => Ok(Self { circuit, admission: Some(admission) }),
            Err(rejection) => Err(rejection.into_error(&circuit)),
        }
    }

    /// Reports that the dependency answered properly.
    #[inline(always)]
    pub fn success(mut self) {
        self.report(|| Outcome::Success);
    }

    /// Reports that the dependency failed.
    #[inline(always)]
    pub fn failure(mut self) {
        self.report(|| Outcome::failure(FailureKind::Error));
    }

    #[inline(always)]
    fn report(&mut self, outcome: impl FnOnce() -> Outcome) {
        if let Some(admission) = self.admission.take() {
            admission.report(&self.circuit, outcome());
        }
    }
}

impl Drop for Permit {
    #[inline(always)]
    fn drop(&mut self) {
        self.report(|| {
            if std::thread::panicking() {
                Outcome::failure(FailureKind::Panic)
            } else {
                Outcome::Cancelled
            }
        });
    }
}
