//! A call that is over, and the ways to hand it back.

use super::admission::{Admission, End, Stop};
use super::rules::{Fallible, Judge, Kind};
use crate::circuit::Circuit;
use crate::error::{BreakerError, Cause};
use crate::target::Hold;
use crate::time::nanos;
use crate::totals::Total;
use std::mem::ManuallyDrop;
use std::time::Duration;

#[must_use]
pub enum Ran<C, R> {
    /// The body gave this, which is yet to be judged and reported.
    Returned(C, Admission, R),
    Stopped(C, Stop),
}

impl<C: Hold, R> Ran<C, R> {
    pub(super) fn timed_out(circuit: C, admission: Admission, timeout: Duration) -> Self {
        admission.report(&circuit, End::TimedOut);
        Self::Stopped(circuit, Stop::Timeout(nanos(timeout)))
    }

    /// For while options' expressions are evaluated. `Ran` has no `Drop` itself, which would keep
    /// every call's value in memory.
    #[inline(always)]
    pub fn watched(self) -> Watched<C, R> {
        Watched(Some(self))
    }

    /// What the caller gets, or the cause to give the fallback.
    #[inline(always)]
    pub fn or_cause<K: Kind<Return = R>>(
        self,
        rules: &impl Judge<K>,
        describe: impl FnOnce(&K::Error) -> String,
    ) -> Result<R, Cause<K::Error>> {
        let (circuit, cause) = match self {
            Self::Returned(circuit, admission, returned) => {
                match judge(&circuit, admission, rules, returned) {
                    (End::Failure { .. }, returned) => (
                        circuit,
                        K::split(returned).map_or_else(Cause::Failed, |_| Cause::BadReply),
                    ),
                    (_, returned) => return Ok(returned),
                }
            }
            Self::Stopped(circuit, stop) => {
                let error = stop.into_error(&circuit);
                (circuit, Cause::Breaker(error))
            }
        };
        circuit.shared.totals.add(Total::Fallbacks);
        crate::log::fallback(&circuit.shared.name, || match &cause {
            Cause::Failed(error) => describe(error),
            Cause::BadReply => BreakerError::BadReply.to_string(),
            Cause::Breaker(error) => error.to_string(),
        });
        Err(cause)
    }
}

impl<C: Hold, T, E> Ran<C, Result<T, E>> {
    /// What the caller gets without a fallback.
    #[inline(always)]
    pub fn or_error(
        self,
        rules: &impl Judge<Fallible<T, E>>,
        into_error: impl FnOnce(BreakerError) -> E,
    ) -> Result<T, E> {
        self.finish(rules, |error| error, into_error)
    }

    #[inline(always)]
    pub(crate) fn direct(self, rules: &impl Judge<Fallible<T, E>>) -> Result<T, Cause<E>> {
        self.finish(rules, Cause::Failed, Cause::Breaker)
    }

    #[inline(always)]
    fn finish<X>(
        self,
        rules: &impl Judge<Fallible<T, E>>,
        failed: impl FnOnce(E) -> X,
        stopped: impl FnOnce(BreakerError) -> X,
    ) -> Result<T, X> {
        match self {
            Self::Returned(circuit, admission, returned) => {
                // Rebuilt even where the types agree, which spares a large value one copy.
                judge(&circuit, admission, rules, returned).1.map_err(failed)
            }
            Self::Stopped(circuit, stop) => Err(stopped(stop.into_error(&circuit))),
        }
    }
}

/// Reports the call as a failure if it is dropped, as by a panic.
pub struct Watched<C: Hold, R>(Option<Ran<C, R>>);

impl<C: Hold, R> Watched<C, R> {
    #[inline(always)]
    pub fn release(self) -> Ran<C, R> {
        ManuallyDrop::new(self).0.take().expect("only this takes it")
    }
}

impl<C: Hold, R> Drop for Watched<C, R> {
    fn drop(&mut self) {
        if let Some(Ran::Returned(circuit, admission, _)) = &self.0 {
            admission.report(circuit, End::FAILURE);
        }
    }
}

/// Judges the call and reports it.
#[inline(always)]
fn judge<K: Kind>(
    circuit: &Circuit,
    admission: Admission,
    rules: &impl Judge<K>,
    returned: K::Return,
) -> (End, K::Return) {
    let end = admission.watch(circuit, || rules.judge(&returned));
    // Reporting does not panic. Code to drop the value in case it did would keep that in memory.
    let returned = ManuallyDrop::new(returned);
    admission.report(circuit, end);
    (end, ManuallyDrop::into_inner(returned))
}
