//! Decides whether a call's result is a success, a failure, or neither.
//!
//! A `Classifier` is one closure, and `Rules` holds four of them. The trait `Classify` applies them,
//! and `Classifiers` is the name under which users write that bound.

use crate::circuit::{Failure, FailureKind, Outcome};
use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

/// How a return type divides into a value and an error.
pub trait ReturnKind {
    type Return;
    type Value;
    type Error;
    fn view(returned: &Self::Return) -> Result<&Self::Value, &Self::Error>;
    fn split(returned: Self::Return) -> Result<Self::Value, Self::Error>;
    fn join(result: Result<Self::Value, Self::Error>) -> Self::Return;

    fn wrap(value: Self::Value) -> Self::Return {
        Self::join(Ok(value))
    }
}

/// The kind of `Result<T, E>`.
pub struct Fallible<T, E>(PhantomData<fn() -> (T, E)>);

impl<T, E> ReturnKind for Fallible<T, E> {
    type Return = Result<T, E>;
    type Value = T;
    type Error = E;

    fn view(returned: &Result<T, E>) -> Result<&T, &E> {
        returned.as_ref()
    }

    fn split(returned: Result<T, E>) -> Result<T, E> {
        returned
    }

    fn join(result: Result<T, E>) -> Result<T, E> {
        result
    }
}

/// The kind of any type that is not a `Result`. It has a value, and no error.
pub struct Plain<T>(PhantomData<fn() -> T>);

impl<T> ReturnKind for Plain<T> {
    type Return = T;
    type Value = T;
    type Error = Infallible;

    fn view(returned: &T) -> Result<&T, &Infallible> {
        Ok(returned)
    }

    fn split(returned: T) -> Result<T, Infallible> {
        Ok(returned)
    }

    fn join(result: Result<T, Infallible>) -> T {
        let Ok(value) = result;
        value
    }
}

/// A classifier, or [`Unset`].
pub trait Classifier<Subject, Answer> {
    /// Applies the classifier.
    fn ask(&self, subject: &Subject) -> Answer;
}

/// Takes the place of a classifier or a key that was not given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unset;

impl<Subject, Answer: Default> Classifier<Subject, Answer> for Unset {
    fn ask(&self, _: &Subject) -> Answer {
        Default::default()
    }
}

impl<Subject, Answer, F: Fn(&Subject) -> Answer> Classifier<Subject, Answer> for F {
    fn ask(&self, subject: &Subject) -> Answer {
        self(subject)
    }
}

/// The classifiers of a call, in this order: `failure_if`, `ignore`, `open_for` and `success_if`.
///
/// The methods of [`Guard`](crate::Guard) fill them in. To accept any of them in your own code, use
/// the bound [`Classifiers`].
#[derive(Clone, Copy)]
pub struct Rules<F = Unset, I = Unset, O = Unset, S = Unset> {
    failure_if: F,
    ignore: I,
    open_for: O,
    success_if: S,
}

impl Rules {
    #[doc(hidden)]
    pub const NONE: Self =
        Self { failure_if: Unset, ignore: Unset, open_for: Unset, success_if: Unset };
}

#[doc(hidden)]
impl<F, I, O, S> Rules<F, I, O, S> {
    pub fn failure_if<G>(self, failure_if: G) -> Rules<G, I, O, S> {
        let Self { ignore, open_for, success_if, .. } = self;
        Rules { failure_if, ignore, open_for, success_if }
    }

    pub fn ignore<G>(self, ignore: G) -> Rules<F, G, O, S> {
        let Self { failure_if, open_for, success_if, .. } = self;
        Rules { failure_if, ignore, open_for, success_if }
    }

    pub fn open_for<G>(self, open_for: G) -> Rules<F, I, G, S> {
        let Self { failure_if, ignore, success_if, .. } = self;
        Rules { failure_if, ignore, open_for, success_if }
    }

    pub fn success_if<G>(self, success_if: G) -> Rules<F, I, O, G> {
        let Self { failure_if, ignore, open_for, .. } = self;
        Rules { failure_if, ignore, open_for, success_if }
    }
}

/// It shows no fields, so that it is `Debug` with closures in it.
impl<F, I, O, S> fmt::Debug for Rules<F, I, O, S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Rules").finish_non_exhaustive()
    }
}

/// [`Rules`] whose classifiers fit a call that gives `Result<T, E>`.
///
/// Name it as a bound to write code that takes any [`Guard`](crate::Guard), which has an example.
pub trait Classifiers<T, E>: Classify<Fallible<T, E>> {}
impl<T, E, R: Classify<Fallible<T, E>>> Classifiers<T, E> for R {}

/// [`Rules`] whose classifiers fit a return type of kind `K`.
pub trait Classify<K: ReturnKind> {
    fn classify(&self, returned: &K::Return) -> Outcome;

    /// The text for `Transition::last_error`. Only the attribute can find out whether an error has
    /// one.
    fn error_text(&self, _error: &K::Error) -> Option<String> {
        None
    }
}

impl<K: ReturnKind, F, I, O, S> Classify<K> for Rules<F, I, O, S>
where
    F: Classifier<K::Value, bool>,
    I: Classifier<K::Error, bool>,
    O: Classifier<K::Return, Option<Duration>>,
    S: Classifier<K::Error, bool>,
{
    #[inline(always)]
    fn classify(&self, returned: &K::Return) -> Outcome {
        let result = K::view(returned);
        if result.is_ok_and(|value| !self.failure_if.ask(value)) {
            return Outcome::Success;
        }
        // This is asked first, so that a `success_if` for every 4xx does not hide a 429.
        let open_for = self.open_for.ask(returned).filter(|wait| !wait.is_zero());
        match result {
            Err(error) if open_for.is_none() && self.ignore.ask(error) => Outcome::Ignored,
            Err(error) if open_for.is_none() && self.success_if.ask(error) => {
                Outcome::AcceptedError
            }
            _ => Outcome::Failure(Failure { kind: FailureKind::Error, open_for }),
        }
    }
}
