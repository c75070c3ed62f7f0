//! The future of one request.

use super::key::OwnedCall;
use super::wait::ReadinessWait;
use super::{AsCause, ErrorType};
use crate::call::{AdmitFuture, Classifiers, MaybeTimeout, NoTimeout, Rejection, Rules};
use crate::circuit::CircuitRef;
use crate::error::Cause;
use pin_project_lite::pin_project;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower_service::Service;

pub(super) type Guarded<F, L> = AdmitFuture<CircuitRef<'static>, F, <L as MaybeTimeout>::Timer>;
/// The error is from the inner service's `poll_ready`.
type Decided<F, L, Error> = Result<Guarded<F, L>, Error>;

pin_project! {
    /// The future of a [`BreakerService`](super::BreakerService). Dropping it cancels the call.
    #[must_use = "futures do nothing unless polled"]
    pub struct ResponseFuture<S: Service<Request>, Request, R = Rules, L: MaybeTimeout = NoTimeout, E = AsCause> {
        // The admitted or refused call. It is `None` while the request is deferred.
        #[pin]
        call: Option<Guarded<S::Future, L>>,
        // This is rare, so it is boxed to keep the future small.
        deferred: Option<Box<Deferred<S, Request, L>>>,
        classifiers: R,
        error_type: PhantomData<E>,
    }
}

/// A request that was accepted before the inner service was ready.
pub(super) enum Deferred<S: Service<Request>, Request, L: MaybeTimeout> {
    Waiting(Waiting<S, Request, L>),
    Decided(Decided<S::Future, L, S::Error>),
}

/// It has no admission yet, so its wait holds no probe slot and does not count as a slow call.
pub(super) struct Waiting<S, Request, L: MaybeTimeout> {
    pub inner: S,
    pub request: Request,
    pub call: OwnedCall,
    pub wait: ReadinessWait<L>,
    pub timeout: L,
}

impl<S: Service<Request>, Request, L: MaybeTimeout> Deferred<S, Request, L> {
    /// Polls until the request can be admitted or refused, and then takes it out of `slot`.
    #[cold]
    #[inline(never)]
    fn poll_call(
        slot: &mut Option<Box<Self>>,
        context: &mut Context<'_>,
    ) -> Poll<Decided<S::Future, L, S::Error>> {
        let deferred = slot.take().expect("a response future was polled after it finished");
        let mut waiting = match *deferred {
            Self::Waiting(waiting) => waiting,
            Self::Decided(decided) => return Poll::Ready(decided),
        };
        if waiting.inner.poll_ready(context)?.is_ready() {
            let Waiting { mut inner, request, call, timeout, .. } = waiting;
            return Poll::Ready(Ok(call.start(
                timeout,
                &mut inner,
                |inner| inner.call(request),
                |_| (),
            )));
        }
        let saturated = waiting.wait.has_timed_out(context).then_some(Rejection::Saturated);
        if let Some(rejection) = waiting.call.rejection_if_open(waiting.timeout).or(saturated) {
            return Poll::Ready(Ok(waiting.call.refuse(waiting.timeout, rejection)));
        }
        *slot = Some(Box::new(Self::Waiting(waiting)));
        Poll::Pending
    }
}

impl<S: Service<Request>, Request, R, L: MaybeTimeout, E> ResponseFuture<S, Request, R, L, E> {
    #[inline(always)]
    pub(super) fn decided(call: Guarded<S::Future, L>, classifiers: R) -> Self {
        Self { call: Some(call), deferred: None, classifiers, error_type: PhantomData }
    }

    #[inline(always)]
    pub(super) fn deferred(deferred: Box<Deferred<S, Request, L>>, classifiers: R) -> Self {
        Self { call: None, deferred: Some(deferred), classifiers, error_type: PhantomData }
    }
}

impl<S, Request, R, L, E> Future for ResponseFuture<S, Request, R, L, E>
where
    S: Service<Request>,
    R: Classifiers<S::Response, S::Error>,
    L: MaybeTimeout,
    E: ErrorType<S::Error>,
{
    type Output = Result<S::Response, E::Error>;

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

impl<S: Service<Request>, Request, R, L: MaybeTimeout, E> fmt::Debug
    for ResponseFuture<S, Request, R, L, E>
{
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
