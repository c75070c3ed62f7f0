//! Finds out whether the guarded function returns a `Result`.

use super::classifiers::TypedClassifiers;
use super::dispatch::{Dispatch, never};
use crate::call::{Fallible, Plain};
use futures_core::Stream;

/// These methods do nothing but tell the compiler that some type is the return type `R`.
impl<R> Dispatch<0, R> {
    #[must_use]
    pub fn never(self) -> R {
        never()
    }

    #[inline(always)]
    pub fn closure<F: FnOnce() -> R>(self, body: F) -> F {
        body
    }

    /// Calls a `|cause| …` that ends in `Ok(…)` or `Err(…)`, so that the value inside can coerce.
    #[inline(always)]
    pub fn apply<C>(self, cause: C, fallback: impl FnOnce(C) -> R) -> R {
        fallback(cause)
    }

    #[inline(always)]
    pub fn exactly(self, value: R) -> R {
        value
    }
}

/// Defines methods that give a return type's kind. All of them accept a `Result` and refuse a
/// future or a stream of results. Those with `unless` refuse any other type too, with the message of that trait.
macro_rules! kinds {
    ($($method:ident $(unless $refusal:ident)?;)*) => {$(
        impl<T, E> Dispatch<0, Result<T, E>> {
            #[inline(always)]
            pub fn $method(&self) -> TypedClassifiers<Fallible<T, E>> {
                TypedClassifiers::NONE
            }
        }

        kinds!(@refuse $method [R: IntoFuture] 1 R: WrappableFuture);
        kinds!(@refuse $method [F: Future + ?Sized] 2 Box<F>: WrappableFuture);
        kinds!(@refuse $method [T, E, S: Stream<Item = Result<T, E>>] 3 S: HasStreamOption);
        kinds!(@plain $method $($refusal)?);
    )*};
    (@plain $method:ident) => {
        impl<R> Dispatch<4, R> {
            #[inline(always)]
            pub fn $method(&self) -> TypedClassifiers<Plain<R>> {
                TypedClassifiers::NONE
            }
        }
    };
    (@plain $method:ident $refusal:ident) => {
        kinds!(@refuse $method [R] 4 R: $refusal);
    };
    (@refuse $method:ident [$($generic:tt)*] $rank:literal $ty:ty: $refusal:ident) => {
        impl<$($generic)*> Dispatch<$rank, $ty> {
            pub fn $method<Unknown>(&self) -> Unknown where $ty: $refusal {
                never()
            }
        }
    };
}

kinds! {
    kind;
    kind_without_fallback unless CarriesRefusal;
    kind_without_failure unless CanFail;
    kind_with_ignore unless HasErrorsToIgnore;
    kind_with_success_if unless HasErrorsToAccept;
}

#[diagnostic::on_unimplemented(
    message = "this returns a stream, whose items the circuit breaker would not see",
    label = "`{Self}` is a stream",
    note = "add `stream = true`, so that the stream is the call",
    note = "to guard only the making of the stream, return it inside `Ok`"
)]
pub trait HasStreamOption {}

#[diagnostic::on_unimplemented(
    message = "this returns a future that the circuit breaker cannot wrap",
    label = "`{Self}` is a future",
    note = "make it an `async fn` that awaits the future, or spell the type as `impl Future<Output = …>` or `Pin<Box<dyn Future<Output = …>>>`"
)]
pub trait WrappableFuture {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Result`, so a refused call has nothing to return",
    label = "needs a fallback",
    note = "return a `Result`, or add `fallback = …` and a way to fail: `timeout`, `slow_call` or `failure_if`"
)]
pub trait CarriesRefusal {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Result`, so nothing here counts as a failure",
    label = "needs a way to fail",
    note = "return a `Result`, or add `timeout`, `slow_call` or `failure_if`"
)]
pub trait CanFail {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Result`, so `ignore` has no error to look at",
    label = "has no error",
    note = "return a `Result`, or remove `ignore`"
)]
pub trait HasErrorsToIgnore {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Result`, so `success_if` has no error to look at",
    label = "has no error",
    note = "return a `Result`, or remove `success_if`; a value is a success unless `failure_if` matches it"
)]
pub trait HasErrorsToAccept {}
