//! Turns what a fallback gives into what the function returns.

use super::probe::{Probe, never};
use super::returns::Typed;
use crate::call::ReturnKind;
use std::future::Pending;
use std::marker::PhantomData;
use std::ops::Deref;

/// Calls `|cause| …`, so that the closure knows its argument's type.
#[inline]
pub fn apply<C, A>(cause: C, fallback: impl FnOnce(C) -> A) -> A {
    fallback(cause)
}

/// The question whether an answer `A` fits kind `K`, whose bare value is `V` and return type `R`.
pub struct Fit<K, V, R, A>(PhantomData<(K, V, R, A)>);

type FitOf<K, A> = Probe<0, Fit<K, <K as ReturnKind>::Value, <K as ReturnKind>::Return, A>>;

impl<K: ReturnKind> Typed<K> {
    /// Takes the answer by value, because a borrowed one would be kept across the later `await`.
    #[inline]
    pub fn fit<A>(self, answer: A) -> (FitOf<K, A>, A) {
        (Probe::NEW, answer)
    }
}

/// An async function's answer. A ready one is never held across an `await`, where an error type
/// that is not `Send` would make the whole future so.
pub enum Step<R, F> {
    Now(R),
    Later(F),
}

// The bare value comes first, so that it is what `Default::default()` and `.into()` infer.
impl<K: ReturnKind<Value = V, Return = R>, V, R> Probe<0, Fit<K, V, R, V>> {
    #[inline]
    pub fn now(&self, answer: V) -> R {
        K::wrap(answer)
    }

    #[inline]
    pub fn step(&self, answer: V) -> Step<R, Pending<R>> {
        Step::Now(K::wrap(answer))
    }
}

impl<K, V, R> Probe<1, Fit<K, V, R, R>> {
    #[inline]
    pub fn now(&self, answer: R) -> R {
        answer
    }

    #[inline]
    pub fn step(&self, answer: R) -> Step<R, Pending<R>> {
        Step::Now(answer)
    }
}

impl<K, V, R, A: Future> Probe<2, Fit<K, V, R, A>> {
    pub fn now(&self, _: A) -> R
    where
        R: AwaitsFallback,
    {
        never()
    }

    #[inline]
    pub fn step(&self, answer: A) -> Step<R, A> {
        Step::Later(answer)
    }
}

/// Pointers that may coerce to one another, as `&String` does to `&str`.
pub trait Coercible<To> {}
impl<A: ?Sized, B: ?Sized> Coercible<&B> for &A {}
impl<A: ?Sized, B: ?Sized> Coercible<Box<B>> for Box<A> {}
impl<A: ?Sized, B: ?Sized> Coercible<std::sync::Arc<B>> for std::sync::Arc<A> {}
impl<A: ?Sized, B: ?Sized> Coercible<std::rc::Rc<B>> for std::rc::Rc<A> {}
impl<A: Deref, B: Deref> Coercible<std::pin::Pin<B>> for std::pin::Pin<A> {}

impl<K: ReturnKind<Value = V, Return = R>, V, R, A: Coercible<V>> Probe<3, Fit<K, V, R, A>> {
    #[inline]
    pub fn now(&self, answer: V) -> R {
        K::wrap(answer)
    }

    #[inline]
    pub fn step(&self, answer: V) -> Step<R, Pending<R>> {
        Step::Now(K::wrap(answer))
    }
}

/// Refuses the answers that are left, in the words of `$refusal`.
macro_rules! refuse {
    ($rank:literal [$($generic:ident)?] $answer:ty: $refusal:ident) => {
        impl<K, V, R, $($generic)?> Probe<$rank, Fit<K, V, R, $answer>> {
            pub fn now<Same: $refusal<R>>(&self, _: Same) -> R {
                never()
            }

            pub fn step<Same: $refusal<R>>(&self, _: Same) -> Step<R, Pending<R>> {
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
