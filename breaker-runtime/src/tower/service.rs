//! The service: when it is ready, and how it starts a call.

use super::deferred::{Deferred, Waiting};
use super::future::Guarded;
use super::inner::InnerService;
use super::key::OwnedCall;
use super::wait::ReadinessWait;
use super::{AsCause, BreakerLayer, ErrorType, KeyOf, ResponseFuture};
use crate::breaker::{Breaker, Guard};
use crate::call::{Call, Classifiers, MaybeTimeout, NoTimeout, Rejection, Rules, Unset};
use crate::circuit::Waiters;
use crate::error::Cause;
use crate::observe::Mode;
use std::fmt;
use std::task::{Context, Poll, Waker};
use tower_service::Service;

type DeferredRequest<S, Request, K, L> = Deferred<
    <S as Service<Request>>::Future,
    <S as Service<Request>>::Error,
    <K as KeyOf<Request>>::Held<S>,
    L,
>;

/// A service behind a breaker. [`BreakerLayer`] makes one.
///
/// While the circuit is closed, it is ready when the inner service is. While the circuit is open, it
/// does not wait for that, and refuses the request without calling the inner service.
///
/// The manual has [the details](crate::guide::direct#readiness).
pub struct BreakerService<S, R = Rules, L: MaybeTimeout = NoTimeout, K = Unset, E = AsCause> {
    inner: InnerService<S>,
    layer: BreakerLayer<R, L, K, E>,
    /// The wait for the inner service, once that has said that it is not ready.
    wait: Option<ReadinessWait<L>>,
    /// Whether `poll_ready` has said yes although the inner service has not.
    is_deferred: bool,
}

impl<S, R, L: MaybeTimeout, K, E> BreakerService<S, R, L, K, E> {
    pub(super) fn new(inner: S, layer: BreakerLayer<R, L, K, E>) -> Self {
        Self { inner: InnerService::new(inner), layer, wait: None, is_deferred: false }
    }

    /// The inner service.
    pub fn get_ref(&self) -> &S {
        self.inner.get()
    }

    /// The inner service. Calls made directly on it do not go through the breaker.
    pub fn get_mut(&mut self) -> &mut S {
        self.inner.get_mut()
    }

    /// Returns the inner service. It may not be ready, even if this service was.
    pub fn into_inner(self) -> S {
        self.inner.into_inner()
    }

    #[cold]
    #[inline(never)]
    fn end_wait(&mut self) {
        self.wait = None;
    }

    /// Keeps the caller waiting, unless the request can be refused without any more waiting.
    #[cold]
    #[inline(never)]
    fn wait_or_defer(&mut self, is_keyed: bool, context: &mut Context<'_>) -> Poll<()> {
        let Guard { breaker, timeout, .. } = &self.layer.guard;
        self.wait.take_if(|wait| wait.was_abandoned());
        let wait = self.wait.get_or_insert_with(|| ReadinessWait::start(breaker, *timeout));
        // A request for a closed key must go on waiting in its response future, which needs a clone.
        self.is_deferred = wait.has_timed_out(context)
            || self.will_refuse(is_keyed)
            || (is_keyed && self.inner.is_clone() && is_any_key_open(breaker));
        if self.is_deferred { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Whether the next request would be refused now, whatever its key.
    #[inline(always)]
    fn will_refuse(&self, is_keyed: bool) -> bool {
        let Guard { breaker, timeout, .. } = &self.layer.guard;
        let circuit = breaker.circuit();
        if is_keyed {
            return circuit.core.flags.read().mode() == Mode::ForcedOpen;
        }
        Call(circuit).rejection_if_open(*timeout).is_some()
    }

    /// Asks for admission, and calls the inner service, which must be ready.
    #[inline(always)]
    fn call_ready<Request>(&mut self, call: OwnedCall, request: Request) -> Guarded<S::Future, L>
    where
        S: Service<Request>,
    {
        let body = |inner: &mut InnerService<S>| inner.get_mut().call(request);
        call.start(self.layer.guard.timeout, &mut self.inner, body, InnerService::release)
    }

    /// Handles a request for which the inner service has not said that it is ready.
    #[cold]
    #[inline(never)]
    fn call_deferred<Request>(
        &mut self,
        call: OwnedCall,
        request: Request,
    ) -> Box<DeferredRequest<S, Request, K, L>>
    where
        S: Service<Request>,
        K: KeyOf<Request>,
    {
        self.is_deferred = false;
        let Guard { ref breaker, timeout, .. } = self.layer.guard;
        let wait = self.wait.take();
        if let Some(rejection) = call.rejection_if_open(timeout) {
            return Box::new(Deferred::Decided(Ok(self.refuse(call, rejection))));
        }
        if let Some((hold, inner)) = K::hold().and_then(|hold| Some((hold, self.inner.take()?))) {
            let wait = wait.unwrap_or_else(|| ReadinessWait::start(breaker, timeout));
            let held = hold(inner, request);
            return Box::new(Deferred::Waiting(Waiting { held, call, wait, timeout }));
        }
        // The request cannot wait, so it goes through only if the service is ready now.
        let readiness = self.inner.get_mut().poll_ready(&mut Context::from_waker(Waker::noop()));
        Box::new(Deferred::Decided(match readiness {
            Poll::Ready(result) => result.map(|()| self.call_ready(call, request)),
            Poll::Pending => Ok(self.refuse(call, Rejection::Saturated)),
        }))
    }

    fn refuse<F>(&mut self, call: OwnedCall, rejection: Rejection) -> Guarded<F, L> {
        self.inner.release();
        call.refuse(self.layer.guard.timeout, rejection)
    }
}

impl<Request, S, R, L, K, E> Service<Request> for BreakerService<S, R, L, K, E>
where
    S: Service<Request>,
    R: Classifiers<S::Response, S::Error> + Clone,
    L: MaybeTimeout,
    K: KeyOf<Request>,
    E: ErrorType<S::Error>,
{
    type Response = S::Response;
    type Error = E::Error;
    type Future = ResponseFuture<S::Future, S::Error, R, L, E, K::Held<S>>;

    #[inline(always)]
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        // Tower requires a service that has said it is ready to stay so until it is called.
        if self.is_deferred {
            return Poll::Ready(Ok(()));
        }
        let is_keyed = K::hold::<S>().is_some();
        // A reservation that we could not release must not be made for a request that we refuse.
        if !self.inner.is_clone() && self.will_refuse(is_keyed) {
            self.is_deferred = true;
            return Poll::Ready(Ok(()));
        }
        match self.inner.get_mut().poll_ready(context) {
            Poll::Ready(result) => {
                if self.wait.is_some() {
                    self.end_wait();
                }
                Poll::Ready(result.map_err(|error| E::convert(Cause::Failed(error))))
            }
            Poll::Pending => self.wait_or_defer(is_keyed, context).map(Ok),
        }
    }

    #[inline(always)]
    fn call(&mut self, request: Request) -> Self::Future {
        let Guard { breaker, classifiers, .. } = &self.layer.guard;
        let (classifiers, call) = (classifiers.clone(), self.layer.key.call(breaker, &request));
        if self.is_deferred {
            return ResponseFuture::deferred(self.call_deferred(call, request), classifiers);
        }
        ResponseFuture::decided(self.call_ready(call, request), classifiers)
    }
}

fn is_any_key_open(breaker: &Breaker) -> bool {
    let inner = breaker.inner();
    Waiters::is_any_key_open(inner.core(), || inner.circuits())
}

/// A clone is not ready, whether or not the original is.
impl<S: Clone, R: Clone, L: MaybeTimeout, K: Clone, E: Clone> Clone
    for BreakerService<S, R, L, K, E>
{
    fn clone(&self) -> Self {
        Self {
            inner: self.inner.clone(),
            layer: self.layer.clone(),
            wait: None,
            is_deferred: false,
        }
    }
}

impl<S: fmt::Debug, R, L: MaybeTimeout, K, E> fmt::Debug for BreakerService<S, R, L, K, E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("BreakerService")
            .field("inner", self.inner.get())
            .field("breaker", &self.layer.guard.breaker)
            .finish_non_exhaustive()
    }
}
