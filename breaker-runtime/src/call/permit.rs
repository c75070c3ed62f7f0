//! Admission for code that no closure or future can wrap.

use super::admission::Admission;
use crate::circuit::CircuitRef;
use crate::circuit::{FailureKind, Outcome};
use crate::error::BreakerError;

/// The right to make one call. Report how it went with [`success`](Self::success) or
/// [`failure`](Self::failure).
///
/// Dropping it counts as nothing, unless a panic drops it or it has outlived `slow_call`; those
/// are failures.
#[derive(Debug)]
#[must_use = "report the call with `success()` or `failure()`"]
pub struct Permit {
    circuit: CircuitRef<'static>,
    /// `None` once reported.
    admission: Option<Admission>,
}

impl Permit {
    #[inline(always)]
    pub(crate) fn request(circuit: CircuitRef<'static>) -> Result<Self, BreakerError> {
        match Admission::request(&circuit, None) {
            Ok(admission) => Ok(Self { circuit, admission: Some(admission) }),
            Err(stop) => Err(stop.into_error(&circuit)),
        }
    }

    /// The dependency answered well.
    #[inline(always)]
    pub fn success(mut self) {
        self.report(|| Outcome::Success);
    }

    /// The dependency failed.
    #[inline(always)]
    pub fn failure(mut self) {
        self.report(|| Outcome::failure(FailureKind::Error));
    }

    #[inline(always)]
    fn report(&mut self, end: impl FnOnce() -> Outcome) {
        if let Some(admission) = self.admission.take() {
            admission.report(&self.circuit, end());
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
                Outcome::Withdrawn
            }
        });
    }
}
