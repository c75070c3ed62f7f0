//! Gives the attribute's classifiers their types, and applies them to the finished call.

use super::error_text::Describe;
use crate::call::{Classifier, Classify, Fallible, Finished, ReturnKind, Rules};
use crate::circuit::{AsCircuit, Outcome};
use crate::error::{BreakerError, Cause};
use std::marker::PhantomData;
use std::time::Duration;

/// The classifiers `R` for a return type of kind `K`. From `K`, a closure knows its argument's type.
pub struct TypedClassifiers<K, R = Rules>(R, PhantomData<fn() -> K>);

impl<K> Clone for TypedClassifiers<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for TypedClassifiers<K> {}

impl<K> TypedClassifiers<K> {
    pub(super) const NONE: Self = Self(Rules::NONE, PhantomData);
}

/// A classifier and a function that calls it. Later steps then need no bound on `G`, so a classifier
/// of the wrong type gives only one error.
pub struct ProvenClassifier<G, Subject, Output>(G, fn(&G, &Subject) -> Output);

impl<G, Subject, Output> Classifier<Subject, Output> for ProvenClassifier<G, Subject, Output> {
    #[inline(always)]
    fn ask(&self, subject: &Subject) -> Output {
        self.1(&self.0, subject)
    }
}

/// Defines a method that replaces one classifier. `$rules` is the type of the rules after it.
macro_rules! classifier {
    ($method:ident($subject:ty) -> $output:ty, $rules:ty) => {
        #[inline(always)]
        pub fn $method<G: Fn(&$subject) -> $output>(
            self,
            classifier: G,
        ) -> TypedClassifiers<K, $rules> {
            let proven = ProvenClassifier(classifier, |classifier, subject| classifier(subject));
            TypedClassifiers(self.0.$method(proven), PhantomData)
        }
    };
}

type Test<G, Subject> = ProvenClassifier<G, Subject, bool>;
type WaitClassifier<G, Subject> = ProvenClassifier<G, Subject, Option<Duration>>;

impl<K: ReturnKind, F, I, O, S> TypedClassifiers<K, Rules<F, I, O, S>> {
    classifier!(failure_if(K::Value) -> bool, Rules<Test<G, K::Value>, I, O, S>);
    classifier!(ignore(K::Error) -> bool, Rules<F, Test<G, K::Error>, O, S>);
    classifier!(open_for(K::Return) -> Option<Duration>, Rules<F, I, WaitClassifier<G, K::Return>, S>);
    classifier!(success_if(K::Error) -> bool, Rules<F, I, O, Test<G, K::Error>>);
}

impl<K: ReturnKind, R> TypedClassifiers<K, R> {
    #[inline(always)]
    pub(super) fn with_error_text(
        self,
        describe: Describe<K::Error>,
    ) -> WithErrorText<R, K::Error> {
        WithErrorText(self.0, describe)
    }
}

impl<K: ReturnKind, R: Classify<K>> TypedClassifiers<K, R> {
    /// Gives the value for the caller, or else the cause for the fallback.
    #[inline(always)]
    pub fn or_cause<C: AsCircuit>(
        self,
        finished: Finished<C, K::Return>,
        describe: Describe<K::Error>,
    ) -> Result<K::Return, Cause<K::Error>> {
        finished.or_cause::<K>(&self.with_error_text(describe), |error| describe(error).any_text())
    }
}

impl<T, E, R: Classify<Fallible<T, E>>> TypedClassifiers<Fallible<T, E>, R> {
    #[inline(always)]
    pub fn or_error<C: AsCircuit>(
        self,
        finished: Finished<C, Result<T, E>>,
        describe: Describe<E>,
    ) -> Result<T, E>
    where
        E: FromBreakerError,
    {
        self.or_error_from(E::convert, finished, describe)
    }

    #[inline(always)]
    pub fn or_error_from<C: AsCircuit>(
        self,
        into_error: impl FnOnce(BreakerError) -> E,
        finished: Finished<C, Result<T, E>>,
        describe: Describe<E>,
    ) -> Result<T, E> {
        finished.or_error(&self.with_error_text(describe), into_error)
    }
}

/// Classifiers that can also give the text for `Transition::last_error`.
pub struct WithErrorText<R, E>(pub(super) R, pub(super) Describe<E>);

impl<K: ReturnKind, R: Classify<K>> Classify<K> for WithErrorText<R, K::Error> {
    #[inline(always)]
    fn classify(&self, returned: &K::Return) -> Outcome {
        self.0.classify(returned)
    }

    fn error_text(&self, error: &K::Error) -> Option<String> {
        self.1(error).message()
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
