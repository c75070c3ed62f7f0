//! Decides what a call's value says about the dependency.

use super::admission::End;
use std::convert::Infallible;
use std::marker::PhantomData;
use std::time::Duration;

/// How a return type divides into a value and an error.
pub trait Kind {
    type Return;
    type Value;
    type Error;
    fn view(returned: &Self::Return) -> Result<&Self::Value, &Self::Error>;
    fn split(returned: Self::Return) -> Result<Self::Value, Self::Error>;
    fn wrap(value: Self::Value) -> Self::Return;
}

/// The kind of `Result<T, E>`.
pub struct Fallible<T, E>(PhantomData<fn() -> (T, E)>);

impl<T, E> Kind for Fallible<T, E> {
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

impl<T> Kind for Plain<T> {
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
pub trait Rule<Subject, Answer> {
    /// Applies the classifier.
    fn ask(&self, subject: &Subject) -> Answer;
}

/// Stands for a classifier or key that was not given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unset;

impl<Subject, Answer: Default> Rule<Subject, Answer> for Unset {
    fn ask(&self, _: &Subject) -> Answer {
        Default::default()
    }
}

impl<Subject, Answer, F: Fn(&Subject) -> Answer> Rule<Subject, Answer> for F {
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
pub trait Judge<K: Kind> {
    #[doc(hidden)]
    fn judge(&self, returned: &K::Return) -> End;
}

impl<K: Kind, F, I, O> Judge<K> for Rules<F, I, O>
where
    F: Rule<K::Value, bool>,
    I: Rule<K::Error, bool>,
    O: Rule<K::Return, Option<Duration>>,
{
    #[inline(always)]
    fn judge(&self, returned: &K::Return) -> End {
        match K::view(returned) {
            Ok(value) if !self.failure_if.ask(value) => End::Success,
            Err(error) if self.ignore.ask(error) => End::Ignored,
            _ => End::Failure { open_for: self.open_for.ask(returned) },
        }
    }
}
