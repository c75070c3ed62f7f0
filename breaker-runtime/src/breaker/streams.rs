//! Direct calls whose result is a stream.

use super::{Breaker, Guard};
use crate::call::{Call, CallStream, Classifiers, MaybeTimeout};
use crate::error::Cause;
use futures_core::Stream;

impl<R, L: MaybeTimeout> Guard<&Breaker, R, L> {
    /// Guards a stream of results as one call. The breaker decides when it is first polled.
    ///
    /// The classifiers judge each item, and the timeout limits the wait for each item.
    /// [`CallStream`] says when the call succeeds and when it fails.
    ///
    /// ```
    /// use breaker_runtime::{Breaker, Cause};
    /// use futures::{StreamExt, executor::block_on, stream};
    ///
    /// let events = Breaker::builder("events").build()?;
    /// let broken = events.guard().call_stream(stream::iter([Ok(1), Err("reset")]));
    ///
    /// assert_eq!(block_on(broken.collect::<Vec<_>>()), [Ok(1), Err(Cause::Failed("reset"))]);
    /// assert_eq!(events.snapshot().failures, 1);
    /// # Ok::<(), breaker_runtime::ConfigError>(())
    /// ```
    pub fn call_stream<T, E, S>(self, items: S) -> CallStream<S, R, L>
    where
        S: Stream<Item = Result<T, E>>,
        R: Classifiers<T, E>,
    {
        Call(self.breaker.owned_circuit()).run_stream(self.timeout, self.classifiers, items)
    }

    /// As [`call_stream`](Self::call_stream), for a stream that a future must open first. Opening
    /// it and reading it are one call, and the timeout also limits the opening.
    ///
    /// # Errors
    ///
    /// The future's own error, the refusal, or the timeout.
    pub fn open_stream<T, E, OpenError, S, F>(
        self,
        open: F,
    ) -> impl Future<Output = Result<CallStream<S, R, L>, Cause<OpenError>>>
    + use<T, E, OpenError, S, F, R, L>
    where
        F: IntoFuture<Output = Result<S, OpenError>>,
        S: Stream<Item = Result<T, E>>,
        R: Classifiers<T, E> + Classifiers<T, OpenError>,
    {
        let Self { breaker, classifiers, timeout } = self;
        let opening = Call(breaker.owned_circuit()).run_async(timeout, open.into_future());
        async move { Ok(opening.await.opened::<T>(&classifiers)?.guard(timeout, classifiers)) }
    }
}
