//! A call that is over, and the ways to hand it back.

use super::admission::{Admission, Rejection};
use super::classify::{Classify, Fallible, ReturnKind};
use crate::circuit::AsCircuit;
use crate::circuit::Circuit;
use crate::circuit::{FailureKind, Outcome};
use crate::error::{BreakerError, Cause};
use crate::observe::Total;
use crate::time::nanos;
use std::mem::ManuallyDrop;
use std::time::Duration;

#[must_use]
pub enum Finished<C, R> {
    /// The body gave this, which is yet to be judged and reported.
    Returned(C, Admission, R),
    Rejected(C, Rejection),
}

impl<C: AsCircuit, R> Finished<C, R> {
    pub(super) fn timed_out(circuit: C, admission: Admission, timeout: Duration) -> Self {
        admission.report(&circuit, Outcome::failure(FailureKind::Timeout));
        Self::Rejected(circuit, Rejection::Timeout(nanos(timeout)))
    }

    /// For while options' expressions are evaluated. `Ran` has no `Drop` itself, which would keep
    /// every call's value in memory.
    #[inline(always)]
    pub fn watched(self) -> Watched<C, R> {
        Watched(Some(self))
    }

    /// What the caller gets, or the cause to give the fallback.
    #[inline(always)]
    pub fn or_cause<K: ReturnKind<Return = R>>(
        self,
        classifiers: &impl Classify<K>,
        describe: impl FnOnce(&K::Error) -> String,
    ) -> Result<R, Cause<K::Error>> {
        let (circuit, cause) = match self {
            Self::Returned(circuit, admission, returned) => {
                match classify(&circuit, admission, classifiers, returned) {
                    (Outcome::Failure { .. }, returned) => (
                        circuit,
                        K::split(returned).map_or_else(Cause::Failed, |_| Cause::BadReply),
                    ),
                    (_, returned) => return Ok(returned),
                }
            }
            Self::Rejected(circuit, stop) => {
                let error = stop.into_error(&circuit);
                (circuit, Cause::Breaker(error))
            }
        };
        circuit.core.totals.add(Total::Fallbacks);
        crate::observe::log::fallback(&circuit.core.name, || match &cause {
            Cause::Failed(error) => describe(error),
            Cause::BadReply => BreakerError::BadReply.to_string(),
            Cause::Breaker(error) => error.to_string(),
        });
        Err(cause)
    }
}

impl<C: AsCircuit, T, E> Finished<C, Result<T, E>> {
    /// What the caller gets without a fallback.
    #[inline(always)]
    pub fn or_error(
        self,
        classifiers: &impl Classify<Fallible<T, E>>,
        into_error: impl FnOnce(BreakerError) -> E,
    ) -> Result<T, E> {
        self.finish(classifiers, |error| error, into_error)
    }

    #[inline(always)]
    pub(crate) fn direct(self, classifiers: &impl Classify<Fallible<T, E>>) -> Result<T, Cause<E>> {
        self.finish(classifiers, Cause::Failed, Cause::Breaker)
    }

    #[inline(always)]
    fn finish<X>(
        self,
        classifiers: &impl Classify<Fallible<T, E>>,
        failed: impl FnOnce(E) -> X,
        stopped: impl FnOnce(BreakerError) -> X,
    ) -> Result<T, X> {
        match self {
            Self::Returned(circuit, admission, returned) => {
                // Rebuilt even where the types agree, which spares a large value one copy.
                classify(&circuit, admission, classifiers, returned).1.map_err(failed)
            }
            Self::Rejected(circuit, stop) => Err(stopped(stop.into_error(&circuit))),
        }
    }
}

/// Reports the call as a failure if it is dropped, as by a panic.
pub struct Watched<C: AsCircuit, R>(Option<Finished<C, R>>);

impl<C: AsCircuit, R> Watched<C, R> {
    #[inline(always)]
    pub fn release(self) -> Finished<C, R> {
        ManuallyDrop::new(self).0.take().expect("only this takes it")
    }
}

impl<C: AsCircuit, R> Drop for Watched<C, R> {
    fn drop(&mut self) {
        if let Some(Finished::Returned(circuit, admission, _)) = &self.0 {
            admission.report(circuit, Outcome::failure(FailureKind::Panic));
        }
    }
}

/// Judges the call and reports it.
#[inline(always)]
fn classify<K: ReturnKind>(
    circuit: &Circuit,
    admission: Admission,
    classifiers: &impl Classify<K>,
    returned: K::Return,
) -> (Outcome, K::Return) {
    let end = admission.watch(circuit, || classifiers.classify(&returned));
    // Reporting does not panic. Code to drop the value in case it did would keep that in memory.
    let returned = ManuallyDrop::new(returned);
    admission.report(circuit, end);
    (end, ManuallyDrop::into_inner(returned))
}
