//! Questions about the guarded function's return type.

use super::probe::{Probe, never};
use crate::call::{Classifier, Classify, Fallible, Finished, Plain, ReturnKind, Rules};
use crate::circuit::AsCircuit;
use crate::error::{BreakerError, Cause};
use std::fmt::{Debug, Display};
use std::marker::PhantomData;
use std::time::Duration;

impl<R> Probe<0, R> {
    /// Returned from a dead branch, this makes `R` the declared type without spelling it.
    #[must_use]
    pub fn never(self) -> R {
        never()
    }

    #[inline(always)]
    pub fn closure<F: FnOnce() -> R>(self, body: F) -> F {
        body
    }

    #[inline(always)]
    pub fn future<F: Future<Output = R>>(self, body: impl FnOnce() -> F) -> F {
        body()
    }

    /// Calls a `|cause| …` that ends in `Ok` or `Err`, so that what is inside may coerce.
    #[inline(always)]
    pub fn apply<C>(self, cause: C, fallback: impl FnOnce(C) -> R) -> R {
        fallback(cause)
    }

    #[inline(always)]
    pub fn exactly(self, value: R) -> R {
        value
    }
}

/// Defines one way to ask for a return type's [`ReturnKind`], and what it demands of a plain type.
macro_rules! kinds {
    ($($method:ident $(unless $refusal:ident)?;)*) => {$(
        impl<T, E> Probe<0, Result<T, E>> {
            #[inline(always)]
            pub fn $method(&self, _: Probe<0, impl Sized>) -> Typed<Fallible<T, E>> {
                Typed::NEW
            }
        }

        impl<R: IntoFuture> Probe<1, R> {
            pub fn $method<Same: Guardable>(&self, _: Probe<0, Same>) -> Same::ReturnKind {
                never()
            }
        }

        impl<F: Future + ?Sized> Probe<2, Box<F>> {
            pub fn $method<Same: Guardable>(&self, _: Probe<0, Same>) -> Same::ReturnKind {
                never()
            }
        }

        impl<R> Probe<3, R> {
            kinds!(@plain $method $($refusal)?);
        }
    )*};
    (@plain $method:ident) => {
        #[inline(always)]
        pub fn $method(&self, _: Probe<0, impl Sized>) -> Typed<Plain<R>> {
            Typed::NEW
        }
    };
    (@plain $method:ident $refusal:ident) => {
        pub fn $method<Same: $refusal>(&self, _: Probe<0, Same>) -> Same::ReturnKind {
            never()
        }
    };
}

kinds! {
    kind;
    kind_without_fallback unless CarriesRefusal;
    kind_without_failure unless CanFail;
    kind_with_errors unless HasErrors;
}

#[diagnostic::on_unimplemented(
    message = "this returns a future that the circuit breaker cannot wrap",
    label = "`{Self}` is a future",
    note = "make it an `async fn` that awaits the future, or spell the type as `impl Future<Output = …>` or `Pin<Box<dyn Future<Output = …>>>`"
)]
pub trait Guardable {
    type ReturnKind;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Result`, so a refused call has nothing to return",
    label = "needs a fallback",
    note = "return a `Result`, or add `fallback = …` and a way to fail: `timeout`, `slow_call` or `failure_if`"
)]
pub trait CarriesRefusal {
    type ReturnKind;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Result`, so nothing here counts as a failure",
    label = "needs a way to fail",
    note = "return a `Result`, or add `timeout`, `slow_call` or `failure_if`"
)]
pub trait CanFail {
    type ReturnKind;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Result`, so `ignore` has no error to look at",
    label = "has no error",
    note = "return a `Result`, or remove `ignore`"
)]
pub trait HasErrors {
    type ReturnKind;
}

/// A return type's kind, with the classifiers so far. It gives their closures their types.
pub struct Typed<K, R = Rules>(R, PhantomData<fn() -> K>);

impl<K> Clone for Typed<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Typed<K> {}

impl<K> Typed<K> {
    const NEW: Self = Self(Rules::NONE, PhantomData);
}

/// A classifier with the proof that it fits, so that one that does not is reported only once.
pub struct Checked<G, Subject, Answer>(G, fn(&G, &Subject) -> Answer);

impl<G: Fn(&Subject) -> Answer, Subject, Answer> Checked<G, Subject, Answer> {
    #[inline(always)]
    fn new(rule: G) -> Self {
        Self(rule, |rule, subject| rule(subject))
    }
}

impl<G, Subject, Answer> Classifier<Subject, Answer> for Checked<G, Subject, Answer> {
    #[inline(always)]
    fn ask(&self, subject: &Subject) -> Answer {
        self.1(&self.0, subject)
    }
}

#[allow(clippy::type_complexity, reason = "each method changes one of the three rules")]
impl<K: ReturnKind, F, I, O> Typed<K, Rules<F, I, O>> {
    #[inline(always)]
    pub fn failure_if<G: Fn(&K::Value) -> bool>(
        self,
        test: G,
    ) -> Typed<K, Rules<Checked<G, K::Value, bool>, I, O>> {
        Typed(self.0.failure_if(Checked::new(test)), PhantomData)
    }

    #[inline(always)]
    pub fn ignore<G: Fn(&K::Error) -> bool>(
        self,
        test: G,
    ) -> Typed<K, Rules<F, Checked<G, K::Error, bool>, O>> {
        Typed(self.0.ignore(Checked::new(test)), PhantomData)
    }

    #[inline(always)]
    pub fn open_for<G: Fn(&K::Return) -> Option<Duration>>(
        self,
        rest: G,
    ) -> Typed<K, Rules<F, I, Checked<G, K::Return, Option<Duration>>>> {
        Typed(self.0.open_for(Checked::new(rest)), PhantomData)
    }
}

impl<K: ReturnKind, R> Typed<K, R> {
    #[inline(always)]
    pub fn errors(&self) -> Probe<0, K::Error> {
        Probe::NEW
    }

    #[inline(always)]
    pub fn or_cause(
        self,
        ran: Finished<impl AsCircuit, K::Return>,
        describe: fn(&K::Error) -> String,
    ) -> Result<K::Return, Cause<K::Error>>
    where
        R: Classify<K>,
    {
        ran.or_cause(&self.0, describe)
    }
}

impl<T, E, R> Typed<Fallible<T, E>, R> {
    #[inline(always)]
    pub fn or_error(self, ran: Finished<impl AsCircuit, Result<T, E>>) -> Result<T, E>
    where
        R: Classify<Fallible<T, E>>,
        E: FromBreakerError,
    {
        ran.or_error(&self.0, E::convert)
    }

    #[inline(always)]
    pub fn or_error_from(
        self,
        into_error: impl FnOnce(BreakerError) -> E,
        ran: Finished<impl AsCircuit, Result<T, E>>,
    ) -> Result<T, E>
    where
        R: Classify<Fallible<T, E>>,
    {
        ran.or_error(&self.0, into_error)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot say that the circuit breaker refused a call",
    label = "needs `From<BreakerError>` for `{Self}`",
    note = "if the type is yours, write `impl From<BreakerError> for {Self}`",
    note = "if not, add `into_error = |error| …` or `fallback = …`, or return an error type that wraps both"
)]
pub trait FromBreakerError {
    fn convert(error: BreakerError) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<BreakerError>> FromBreakerError for E {
    #[inline(always)]
    fn convert(error: BreakerError) -> Self {
        error.into()
    }
}

// How to log an error that a fallback absorbs.
impl<E: Display> Probe<0, E> {
    #[inline(always)]
    pub fn describe(&self) -> fn(&E) -> String {
        E::to_string
    }
}

impl<E: Debug> Probe<1, E> {
    #[inline(always)]
    pub fn describe(&self) -> fn(&E) -> String {
        |error| format!("{error:?}")
    }
}

impl<E> Probe<2, E> {
    #[inline(always)]
    pub fn describe(&self) -> fn(&E) -> String {
        |_| std::any::type_name::<E>().to_owned()
    }
}
