//! Calls through a breaker without the attribute.

use super::Breaker;
use crate::call::{AdmitFuture, Call, Classifiers, MaybeTimeout, NoTimeout, Rules};
use crate::circuit::Borrowed;
use crate::error::Cause;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

impl Breaker {
    /// Runs `body`, unless the breaker refuses the call. Any `Err` counts as a failure.
    ///
    /// # Errors
    ///
    /// The body's own error, or the refusal.
    #[inline(always)]
    pub fn call<T, E>(&self, body: impl FnOnce() -> Result<T, E>) -> Result<T, Cause<E>> {
        self.guard().call(body)
    }

    /// As [`call`](Self::call), for a future. The breaker decides when it is first polled.
    #[inline(always)]
    pub fn call_async<T, E, F: IntoFuture<Output = Result<T, E>>>(
        &self,
        body: F,
    ) -> CallFuture<'_, F::IntoFuture> {
        self.guard().call_async(body)
    }

    /// Prepares a call that has a timeout or classifiers. [`Guard`] has an example.
    #[inline(always)]
    pub fn guard(&self) -> Guard<&Self> {
        Guard::new(self)
    }
}

/// The options of a direct call: a timeout, and the *classifiers* that say which results count as
/// failures. [`Breaker::guard`] makes one.
///
/// ```
/// use breaker_runtime::{Breaker, Cause};
/// use std::io;
///
/// let files = Breaker::builder("files").build()?;
/// let read = files
///     .guard()
///     .success_if(|error: &io::Error| error.kind() == io::ErrorKind::NotFound)
///     .call(|| std::fs::read("no such file"));
///
/// assert!(matches!(read, Err(Cause::Failed(_))));
/// assert_eq!(files.snapshot().successes, 1);
/// # Ok::<(), breaker_runtime::ConfigError>(())
/// ```
///
/// A function can take a guard with any options:
///
/// ```
/// use breaker_runtime::{Breaker, Classifiers, Guard, MaybeTimeout};
///
/// async fn or_zero<R, L>(guard: Guard<&Breaker, R, L>, text: &str) -> u8
/// where
///     R: Classifiers<u8, std::num::ParseIntError>,
///     L: MaybeTimeout,
/// {
///     guard.call_async(async { text.parse() }).await.unwrap_or(0)
/// }
///
/// let numbers = Breaker::builder("numbers").build()?;
/// assert_eq!(futures::executor::block_on(or_zero(numbers.guard(), "7")), 7);
/// # Ok::<(), breaker_runtime::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing runs until `call` or `call_async`"]
pub struct Guard<B, R = Rules, L = NoTimeout> {
    pub(crate) breaker: B,
    pub(crate) classifiers: R,
    pub(crate) timeout: L,
}

impl<B> Guard<B> {
    pub(crate) const fn new(breaker: B) -> Self {
        Self { breaker, classifiers: Rules::NONE, timeout: NoTimeout }
    }
}

impl<B, F, I, O, S, L> Guard<B, Rules<F, I, O, S>, L> {
    /// Counts an `Ok` value that matches as a failure. The caller still gets the value.
    pub fn failure_if<T, G: Fn(&T) -> bool>(self, test: G) -> Guard<B, Rules<G, I, O, S>, L> {
        self.map_classifiers(|rules| rules.failure_if(test))
    }

    /// Counts an error that matches as a success, because the dependency answered properly, as with
    /// a 404. The caller still gets the error.
    pub fn success_if<E, G: Fn(&E) -> bool>(self, test: G) -> Guard<B, Rules<F, I, O, G>, L> {
        self.map_classifiers(|rules| rules.success_if(test))
    }

    /// Counts an error that matches as nothing, because it says nothing about the dependency, as
    /// with a request that was never sent. The caller still gets the error.
    pub fn ignore<E, G: Fn(&E) -> bool>(self, test: G) -> Guard<B, Rules<F, G, O, S>, L> {
        self.map_classifiers(|rules| rules.ignore(test))
    }

    /// Opens the circuit at once for the duration that `wait` gives, such as a Retry-After. It is
    /// asked about each error, and about each value that `failure_if` matches.
    pub fn open_for<T, E, G: Fn(&Result<T, E>) -> Option<Duration>>(
        self,
        wait: G,
    ) -> Guard<B, Rules<F, I, G, S>, L> {
        self.map_classifiers(|rules| rules.open_for(wait))
    }
}

impl<B, R, L> Guard<B, R, L> {
    /// Gives up on the call after `timeout`, and counts a failure. The longest timeout is 7 days.
    #[cfg(feature = "tokio")]
    pub fn timeout(self, timeout: Duration) -> Guard<B, R, Duration> {
        Guard { breaker: self.breaker, classifiers: self.classifiers, timeout }
    }

    fn map_classifiers<New>(self, change: impl FnOnce(R) -> New) -> Guard<B, New, L> {
        Guard {
            breaker: self.breaker,
            classifiers: change(self.classifiers),
            timeout: self.timeout,
        }
    }
}

impl<R> Guard<&Breaker, R, NoTimeout> {
    /// Runs `body` on this thread, unless the breaker refuses the call.
    ///
    /// # Errors
    ///
    /// The body's own error, or the refusal.
    #[inline(always)]
    pub fn call<T, E>(&self, body: impl FnOnce() -> Result<T, E>) -> Result<T, Cause<E>>
    where
        R: Classifiers<T, E>,
    {
        Call(self.breaker.circuit()).run(body).direct(&self.classifiers)
    }
}

#[cfg(feature = "tokio")]
impl<R> Guard<&Breaker, R, Duration> {
    /// Runs `body` on a worker thread and waits for it until the timeout, unless the breaker refuses
    /// the call.
    ///
    /// # Errors
    ///
    /// The body's own error, the refusal, or the timeout.
    pub fn call<T: Send + 'static, E: Send + 'static>(
        &self,
        body: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<T, Cause<E>>
    where
        R: Classifiers<T, E>,
    {
        Call(self.breaker.circuit()).run_on_worker(self.timeout, body).direct(&self.classifiers)
    }
}

impl<'a, R, L: MaybeTimeout> Guard<&'a Breaker, R, L> {
    /// Runs the future `body`, unless the breaker refuses the call when it is first polled.
    #[inline(always)]
    pub fn call_async<T, E, F: IntoFuture<Output = Result<T, E>>>(
        self,
        body: F,
    ) -> CallFuture<'a, F::IntoFuture, R, L>
    where
        R: Classifiers<T, E>,
    {
        let call = Call(self.breaker.circuit()).run_async(self.timeout, body.into_future());
        CallFuture { call, classifiers: self.classifiers }
    }
}

pin_project! {
    /// The future of [`Breaker::call_async`] and [`Guard::call_async`]. Dropping it cancels the call.
    #[must_use = "futures do nothing unless polled"]
    pub struct CallFuture<'a, F, R = Rules, L: MaybeTimeout = NoTimeout> {
        #[pin]
        call: AdmitFuture<Borrowed<'a>, F, L::Timer>,
        classifiers: R,
    }
}

impl<T, E, F, R, L: MaybeTimeout> Future for CallFuture<'_, F, R, L>
where
    F: Future<Output = Result<T, E>>,
    R: Classifiers<T, E>,
{
    type Output = Result<T, Cause<E>>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        Poll::Ready(ready!(this.call.poll(context)).direct(this.classifiers))
    }
}

impl<F, R, L: MaybeTimeout> fmt::Debug for CallFuture<'_, F, R, L> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CallFuture").finish_non_exhaustive()
    }
}
