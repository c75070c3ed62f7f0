//! Calls through a breaker without the attribute.

use crate::breaker::Breaker;
use crate::call::{Call, Classify, Fallible, Judged, MaybeTimeout, NoTimeout, Rules};
use crate::circuit::Borrowed;
use crate::error::Cause;
use std::time::Duration;

impl Breaker {
    /// Runs `body` if the circuit allows. Any `Err` counts as a failure.
    ///
    /// # Errors
    ///
    /// The body's own error, or the refusal.
    #[inline(always)]
    pub fn call<T, E>(&self, body: impl FnOnce() -> Result<T, E>) -> Result<T, Cause<E>> {
        self.guard().call(body)
    }

    /// Drives `body` if the circuit allows when it is first polled. Any `Err` counts as a failure.
    #[inline(always)]
    pub fn call_async<T, E, F: IntoFuture<Output = Result<T, E>>>(
        &self,
        body: F,
    ) -> CallFuture<'_, F::IntoFuture> {
        self.guard().call_async(body)
    }

    /// Prepares a call that has a timeout or classifiers.
    ///
    /// ```
    /// # use breaker_runtime::{Breaker, Cause};
    /// # use std::io;
    /// let files = Breaker::builder("files").build()?;
    /// let read = files
    ///     .guard()
    ///     .ignore(|error: &io::Error| error.kind() == io::ErrorKind::NotFound)
    ///     .call(|| std::fs::read("no such file"));
    ///
    /// assert!(matches!(read, Err(Cause::Failed(_))));
    /// assert_eq!(files.snapshot().failures, 0);
    /// # Ok::<(), breaker_runtime::ConfigError>(())
    /// ```
    #[inline(always)]
    pub fn guard(&self) -> Guard<&Self> {
        Guard::new(self)
    }
}

/// A breaker with the call options of the attribute. Made by [`Breaker::guard`].
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing runs until `call` or `call_async`"]
pub struct Guard<B, R = Rules, L = NoTimeout> {
    pub(crate) breaker: B,
    pub(crate) classifiers: R,
    pub(crate) limit: L,
}

impl<B> Guard<B> {
    pub(crate) const fn new(breaker: B) -> Self {
        Self { breaker, classifiers: Rules::NONE, limit: NoTimeout }
    }
}

impl<B, F, I, O, L> Guard<B, Rules<F, I, O>, L> {
    /// Counts an `Ok` value that `test` matches as a failure. The caller still gets it.
    pub fn failure_if<T, G: Fn(&T) -> bool>(self, test: G) -> Guard<B, Rules<G, I, O>, L> {
        Guard {
            breaker: self.breaker,
            classifiers: self.classifiers.failure_if(test),
            limit: self.limit,
        }
    }

    /// Holds an error that `test` matches against nobody.
    pub fn ignore<E, G: Fn(&E) -> bool>(self, test: G) -> Guard<B, Rules<F, G, O>, L> {
        Guard {
            breaker: self.breaker,
            classifiers: self.classifiers.ignore(test),
            limit: self.limit,
        }
    }

    /// Opens at once for as long as `rest` says of a failed call's result.
    pub fn open_for<T, E, G: Fn(&Result<T, E>) -> Option<Duration>>(
        self,
        rest: G,
    ) -> Guard<B, Rules<F, I, G>, L> {
        Guard {
            breaker: self.breaker,
            classifiers: self.classifiers.open_for(rest),
            limit: self.limit,
        }
    }

    /// Gives up on the call after `timeout`, or 7 days if that is less, and counts a failure.
    #[cfg(feature = "tokio")]
    pub fn timeout(self, timeout: Duration) -> Guard<B, Rules<F, I, O>, Duration> {
        Guard { breaker: self.breaker, classifiers: self.classifiers, limit: timeout }
    }
}

impl<R> Guard<&Breaker, R, NoTimeout> {
    /// Runs `body` on this thread, if the circuit allows.
    ///
    /// # Errors
    ///
    /// The body's own error, or the refusal.
    #[inline(always)]
    pub fn call<T, E>(&self, body: impl FnOnce() -> Result<T, E>) -> Result<T, Cause<E>>
    where
        R: Classify<Fallible<T, E>>,
    {
        Call(self.breaker.circuit()).run(body).direct(&self.classifiers)
    }
}

#[cfg(feature = "tokio")]
impl<R> Guard<&Breaker, R, Duration> {
    /// Runs `body` on a worker thread, if the circuit allows, and waits for it until the timeout.
    ///
    /// # Errors
    ///
    /// The body's own error, the refusal, or the timeout.
    pub fn call<T: Send + 'static, E: Send + 'static>(
        &self,
        body: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<T, Cause<E>>
    where
        R: Classify<Fallible<T, E>>,
    {
        Call(self.breaker.circuit()).run_on_worker(self.limit, body).direct(&self.classifiers)
    }
}

impl<'a, R, L: MaybeTimeout> Guard<&'a Breaker, R, L> {
    /// Drives `body` if the circuit allows when it is first polled.
    #[inline(always)]
    pub fn call_async<T, E, F: IntoFuture<Output = Result<T, E>>>(
        self,
        body: F,
    ) -> CallFuture<'a, F::IntoFuture, R, L>
    where
        R: Classify<Fallible<T, E>>,
    {
        Judged::new(
            Call(self.breaker.circuit()).run_async(self.limit, body.into_future()),
            self.classifiers,
        )
    }
}

/// A call through a breaker. Dropping it cancels the call and frees its place.
pub type CallFuture<'a, F, R = Rules, L = NoTimeout> = Judged<Borrowed<'a>, F, R, L>;
