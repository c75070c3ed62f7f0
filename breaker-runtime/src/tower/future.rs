//! The future of one request.

use super::deferred::{Deferred, HeldRequest};
use super::{AsCause, ErrorType};
use crate::call::{AdmitFuture, Classifiers, MaybeTimeout, NoTimeout, Rules};
use crate::circuit::CircuitRef;
use crate::error::Cause;
use pin_project_lite::pin_project;
use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

pub(super) type Guarded<F, L> = AdmitFuture<CircuitRef<'static>, F, <L as MaybeTimeout>::Timer>;

// The struct has no `Service` bound, because rustc often cannot prove one inside a spawned task.
pin_project! {
    /// The future of a [`BreakerService`](super::BreakerService). Dropping it cancels the call.
    ///
    /// `F` and `Error` are the inner service's future and error. To name this type, write
    /// `<BreakerService<…> as Service<Request>>::Future`.
    #[must_use = "futures do nothing unless polled"]
    pub struct ResponseFuture<F, Error, R = Rules, L: MaybeTimeout = NoTimeout, E = AsCause, H = Infallible> {
        // The admitted or refused call. It is `None` while the request is deferred.
        #[pin]
        call: Option<Guarded<F, L>>,
        // This is rare, so it is boxed to keep the future small.
        deferred: Option<Box<Deferred<F, Error, H, L>>>,
        classifiers: R,
        error_type: PhantomData<E>,
    }
}

impl<F, Error, R, L: MaybeTimeout, E, H> ResponseFuture<F, Error, R, L, E, H> {
    #[inline(always)]
    pub(super) fn decided(call: Guarded<F, L>, classifiers: R) -> Self {
        Self { call: Some(call), deferred: None, classifiers, error_type: PhantomData }
    }

    #[inline(always)]
    pub(super) fn deferred(deferred: Box<Deferred<F, Error, H, L>>, classifiers: R) -> Self {
        Self { call: None, deferred: Some(deferred), classifiers, error_type: PhantomData }
    }
}

impl<F, Response, Error, R, L, E, H> Future for ResponseFuture<F, Error, R, L, E, H>
where
    F: Future<Output = Result<Response, Error>>,
    R: Classifiers<Response, Error>,
    L: MaybeTimeout,
    E: ErrorType<Error>,
    H: HeldRequest<F, Error>,
{
    type Output = Result<Response, E::Error>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if this.call.is_none() {
            match ready!(Deferred::poll_call(this.deferred, context)) {
                Ok(call) => this.call.set(Some(call)),
                Err(error) => return Poll::Ready(Err(E::convert(Cause::Failed(error)))),
            }
        }
        let call = this.call.as_pin_mut().expect("the call was set above");
        Poll::Ready(ready!(call.poll(context)).direct(this.classifiers).map_err(E::convert))
    }
}

impl<F, Error, R, L: MaybeTimeout, E, H> fmt::Debug for ResponseFuture<F, Error, R, L, E, H> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
