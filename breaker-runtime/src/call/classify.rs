//! Decides what a call's value says about the dependency.

use crate::circuit::{Failure, FailureKind, Outcome};
use std::convert::Infallible;
use std::marker::PhantomData;
use std::time::Duration;

/// How a return type divides into a value and an error.
pub trait ReturnKind {
    type Return;
    type Value;
    type Error;
    fn view(returned: &Self::Return) -> Result<&Self::Value, &Self::Error>;
    fn split(returned: Self::Return) -> Result<Self::Value, Self::Error>;
    fn wrap(value: Self::Value) -> Self::Return;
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

    fn wrap(value: T) -> Result<T, E> {
        Ok(value)
    }
}

/// The kind of any other type.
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

    fn wrap(value: T) -> T {
        value
    }
}

/// A classifier, or [`Unset`].
pub trait Classifier<Subject, Answer> {
    /// Applies the classifier.
    fn ask(&self, subject: &Subject) -> Answer;
}

/// Stands for a classifier or key that was not given.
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

/// The classifiers `failure_if`, `ignore` and `open_for`.
#[derive(Clone, Copy, Debug)]
pub struct Rules<F = Unset, I = Unset, O = Unset> {
    failure_if: F,
    ignore: I,
    open_for: O,
}

impl Rules {
    #[doc(hidden)]
    pub const NONE: Self = Self { failure_if: Unset, ignore: Unset, open_for: Unset };
}

#[doc(hidden)]
impl<F, I, O> Rules<F, I, O> {
    pub fn failure_if<G>(self, failure_if: G) -> Rules<G, I, O> {
        Rules { failure_if, ignore: self.ignore, open_for: self.open_for }
    }

    pub fn ignore<G>(self, ignore: G) -> Rules<F, G, O> {
        Rules { failure_if: self.failure_if, ignore, open_for: self.open_for }
    }

    pub fn open_for<G>(self, open_for: G) -> Rules<F, I, G> {
        Rules { failure_if: self.failure_if, ignore: self.ignore, open_for }
    }
}

/// [`Rules`] that fit a return type.
pub trait Classify<K: ReturnKind> {
    #[doc(hidden)]
    fn classify(&self, returned: &K::Return) -> Outcome;
}

impl<K: ReturnKind, F, I, O> Classify<K> for Rules<F, I, O>
where
    F: Classifier<K::Value, bool>,
    I: Classifier<K::Error, bool>,
    O: Classifier<K::Return, Option<Duration>>,
{
    #[inline(always)]
    fn classify(&self, returned: &K::Return) -> Outcome {
        match K::view(returned) {
            Ok(value) if !self.failure_if.ask(value) => Outcome::Success,
            Err(error) if self.ignore.ask(error) => Outcome::Ignored,
            _ => Outcome::Failure(Failure {
                kind: FailureKind::Error,
                open_for: self.open_for.ask(returned),
                many_abandoned: false,
            }),
        }
    }
}
