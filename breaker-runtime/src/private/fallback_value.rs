//! Turns what a fallback gives into what the function returns.

use super::classifiers::TypedClassifiers;
use super::dispatch::{Dispatch, never};
use crate::call::ReturnKind;
use std::future::Pending;
use std::marker::PhantomData;
use std::ops::Deref;

/// Calls `|cause| …`, so that the closure knows its argument's type.
#[inline]
pub fn apply<C, A>(cause: C, fallback: impl FnOnce(C) -> A) -> A {
    fallback(cause)
}

/// Asks how a fallback's output `A` fits a return type `R`. `K` is that type's kind, and `V` is the
/// value inside its `Ok`.
pub struct Fit<K, V, R, A>(PhantomData<(K, V, R, A)>);

type FitOf<K, A> = Dispatch<0, Fit<K, <K as ReturnKind>::Value, <K as ReturnKind>::Return, A>>;

impl<K: ReturnKind> TypedClassifiers<K> {
    /// Takes the output by value, because a borrowed one would be kept across the later `await`.
    #[inline]
    pub fn fit<A>(self, output: A) -> (FitOf<K, A>, A) {
        (Dispatch::NEW, output)
    }
}

/// The output of an async function's fallback. A ready value is not wrapped in a future, because an
/// error that is not `Send` must not be held across an `await`.
pub enum MaybeAsync<R, F> {
    Now(R),
    Later(F),
}

// The value inside `Ok` comes first, so that `Default::default()` and `.into()` infer that type.
impl<K: ReturnKind<Value = V, Return = R>, V, R> Dispatch<0, Fit<K, V, R, V>> {
    #[inline]
    pub fn now(&self, output: V) -> R {
        K::wrap(output)
    }

    #[inline]
    pub fn now_or_later(&self, output: V) -> MaybeAsync<R, Pending<R>> {
        MaybeAsync::Now(K::wrap(output))
    }
}

impl<K, V, R> Dispatch<1, Fit<K, V, R, R>> {
    #[inline]
    pub fn now(&self, output: R) -> R {
        output
    }

    #[inline]
    pub fn now_or_later(&self, output: R) -> MaybeAsync<R, Pending<R>> {
        MaybeAsync::Now(output)
    }
}

impl<K, V, R, A: Future> Dispatch<2, Fit<K, V, R, A>> {
    pub fn now(&self, _: A) -> R
    where
        R: AwaitsFallback,
    {
        never()
    }

    #[inline]
    pub fn now_or_later(&self, output: A) -> MaybeAsync<R, A> {
        MaybeAsync::Later(output)
    }
}

/// Pointers that may coerce to one another, as `&String` does to `&str`.
pub trait Coercible<To> {}
impl<A: ?Sized, B: ?Sized> Coercible<&B> for &A {}
impl<A: ?Sized, B: ?Sized> Coercible<Box<B>> for Box<A> {}
impl<A: ?Sized, B: ?Sized> Coercible<std::sync::Arc<B>> for std::sync::Arc<A> {}
impl<A: ?Sized, B: ?Sized> Coercible<std::rc::Rc<B>> for std::rc::Rc<A> {}
impl<A: Deref, B: Deref> Coercible<std::pin::Pin<B>> for std::pin::Pin<A> {}

impl<K: ReturnKind<Value = V, Return = R>, V, R, A: Coercible<V>> Dispatch<3, Fit<K, V, R, A>> {
    #[inline]
    pub fn now(&self, output: V) -> R {
        K::wrap(output)
    }

    #[inline]
    pub fn now_or_later(&self, output: V) -> MaybeAsync<R, Pending<R>> {
        MaybeAsync::Now(K::wrap(output))
    }
}

/// Refuses an output with the message of the trait `$refusal`.
macro_rules! refuse {
    ($rank:literal [$($generic:ident)?] $output:ty: $refusal:ident) => {
        impl<K, V, R, $($generic)?> Dispatch<$rank, Fit<K, V, R, $output>> {
            pub fn now<Same: $refusal<R>>(&self, _: Same) -> R {
                never()
            }

            pub fn now_or_later<Same: $refusal<R>>(&self, _: Same) -> MaybeAsync<R, Pending<R>> {
                never()
            }
        }
    };
}
refuse!(4 [] &'static str: AnswersWithText);
refuse!(5 [A] A: Answers);

#[diagnostic::on_unimplemented(
    message = "the fallback is text, but the function returns `{R}`",
    label = "in quotes",
    note = "to name a function or a constant, remove the quotes; to give the text itself, add `.into()`"
)]
pub trait AnswersWithText<R> {}

#[diagnostic::on_unimplemented(
    message = "the fallback is async, but the function is not",
    label = "gives a future",
    note = "give a sync fallback, or make the function `async`"
)]
pub trait AwaitsFallback {}

#[diagnostic::on_unimplemented(
    message = "the fallback gives `{Self}`, but the function returns `{R}`",
    label = "gives `{Self}`",
    note = "give the function's return type, or the value that goes inside its `Ok`; write any coercion out with `as`"
)]
pub trait Answers<R> {}
