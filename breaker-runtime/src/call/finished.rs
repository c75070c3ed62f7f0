//! A call whose body is over, and the ways to give its result to the caller.

use super::admission::{Admission, Rejection};
use super::classify::{Classify, Fallible, ReturnKind};
use crate::circuit::{AsCircuit, Circuit, FailureKind, Outcome};
use crate::error::{BreakerError, Cause};
use crate::observe::{CauseKind, log};
use crate::time::nanos;
use std::convert::identity;
use std::mem::ManuallyDrop;
use std::time::Duration;

/// A call that is over: its body returned, or it was refused or timed out.
///
/// It has no `Drop`, because that would keep every call's value in memory and out of registers.
#[must_use]
pub enum Finished<C, R> {
    /// The body returned this value, which has not been classified or reported yet.
    Returned(C, Admission, R),
    Rejected(C, Rejection),
}

impl<C: AsCircuit, R> Finished<C, R> {
    pub(super) fn timed_out(circuit: C, admission: Admission, timeout: Duration) -> Self {
        admission.report(&circuit, Outcome::failure(FailureKind::Timeout));
        Self::Rejected(circuit, Rejection::Timeout(nanos(timeout)))
    }

    #[cfg(feature = "stream")]
    pub(crate) fn map<T>(self, convert: impl FnOnce(R) -> T) -> Finished<C, T> {
        match self {
            Self::Returned(circuit, admission, value) => {
                Finished::Returned(circuit, admission, convert(value))
            }
            Self::Rejected(circuit, rejection) => Finished::Rejected(circuit, rejection),
        }
    }

    /// Guards against a panic while the expressions that give the classifiers are evaluated.
    #[inline(always)]
    pub fn fail_on_panic(self) -> FailOnPanic<C, R> {
        FailOnPanic(Some(self))
    }

    /// Gives the value for the caller, or else the cause for the fallback.
    #[inline(always)]
    pub fn or_cause<K: ReturnKind<Return = R>>(
        self,
        classifiers: &impl Classify<K>,
        describe: impl FnOnce(&K::Error) -> String,
    ) -> Result<R, Cause<K::Error>> {
        let (circuit, kind, cause) = match self {
            Self::Returned(circuit, admission, returned) => {
                match classify_and_report(&circuit, admission, classifiers, returned, identity) {
                    (false, result) => return Ok(K::join(result)),
                    (true, Ok(_)) => (circuit, CauseKind::BadReply, Cause::BadReply),
                    (true, Err(error)) => (circuit, CauseKind::Error, Cause::Failed(error)),
                }
            }
            Self::Rejected(circuit, rejection) => {
                let kind = match rejection {
                    Rejection::Open(_) => CauseKind::Open,
                    Rejection::Saturated => CauseKind::Saturated,
                    Rejection::Timeout(_) => CauseKind::Timeout,
                };
                let error = rejection.into_error(&circuit);
                (circuit, kind, Cause::Breaker(error))
            }
        };
        circuit.core.count_fallback(kind);
        log::fallback(&circuit.core.name, || match &cause {
            Cause::Failed(error) => describe(error),
            Cause::BadReply => BreakerError::BadReply.to_string(),
            Cause::Breaker(error) => error.to_string(),
        });
        Err(cause)
    }
}

impl<C: AsCircuit, T, E> Finished<C, Result<T, E>> {
    /// Gives the result of a function that has no fallback.
    #[inline(always)]
    pub fn or_error(
        self,
        classifiers: &impl Classify<Fallible<T, E>>,
        into_error: impl FnOnce(BreakerError) -> E,
    ) -> Result<T, E> {
        self.finish(classifiers, identity, into_error)
    }

    /// Gives the result of a direct call.
    #[inline(always)]
    pub(crate) fn direct(self, classifiers: &impl Classify<Fallible<T, E>>) -> Result<T, Cause<E>> {
        self.finish(classifiers, Cause::Failed, Cause::Breaker)
    }

    #[inline(always)]
    fn finish<X>(
        self,
        classifiers: &impl Classify<Fallible<T, E>>,
        failed: impl FnOnce(E) -> X,
        rejected: impl FnOnce(BreakerError) -> X,
    ) -> Result<T, X> {
        match self {
            Self::Returned(circuit, admission, returned) => {
                classify_and_report(&circuit, admission, classifiers, returned, failed).1
            }
            Self::Rejected(circuit, rejection) => Err(rejected(rejection.into_error(&circuit))),
        }
    }
}

/// Reports the call as a failure if a panic drops it.
pub struct FailOnPanic<C: AsCircuit, R>(Option<Finished<C, R>>);

impl<C: AsCircuit, R> FailOnPanic<C, R> {
    #[inline(always)]
    pub fn release(self) -> Finished<C, R> {
        ManuallyDrop::new(self).0.take().expect("only this method takes the call out")
    }
}

impl<C: AsCircuit, R> Drop for FailOnPanic<C, R> {
    fn drop(&mut self) {
        if let Some(Finished::Returned(circuit, admission, _)) = &self.0 {
            admission.report(circuit, Outcome::failure(FailureKind::Panic));
        }
    }
}

/// Gives whether the call failed, and its result with `map_error` applied.
#[inline(always)]
pub(super) fn classify_and_report<K: ReturnKind, X>(
    circuit: &Circuit,
    admission: Admission,
    classifiers: &impl Classify<K>,
    returned: K::Return,
    map_error: impl FnOnce(K::Error) -> X,
) -> (bool, Result<K::Value, X>) {
    let outcome = admission.fail_on_panic(circuit, || classifiers.classify(&returned));
    let result = match K::split(returned) {
        Ok(value) => {
            // Reporting never panics. `ManuallyDrop` removes the unwinding code that would drop the
            // value, which would keep the value in memory.
            let value = ManuallyDrop::new(value);
            admission.report(circuit, outcome);
            Ok(ManuallyDrop::into_inner(value))
        }
        Err(error) => {
            admission.report_with_text(circuit, outcome, &|| classifiers.error_text(&error));
            Err(map_error(error))
        }
    };
    (matches!(outcome, Outcome::Failure(_)), result)
}
