//! The service: when it is ready, and how it starts a call.

use super::future::Deferred;
use super::key::OwnedCall;
use super::wait::ReadinessWait;
use super::{AsCause, BreakerLayer, ErrorType, KeyOf, ResponseFuture};
use crate::breaker::{Breaker, Guard, Waiters};
use crate::call::{Classifiers, MaybeTimeout, NoTimeout, Rules, Unset};
use crate::error::Cause;
use crate::observe::{Mode, State};
use std::task::{Context, Poll};
use std::{fmt, mem};
use tower_service::Service;

/// A service behind a breaker. [`BreakerLayer`] makes one.
///
/// While the circuit is closed, it is ready when the inner service is. While the circuit is open, it
/// does not wait for that, and refuses the request without calling the inner service.
///
/// The inner service must be `Clone`. A ready service may have reserved capacity, such as a permit
/// of a concurrency limit, and tower releases that only when the service is called or dropped. So
/// after a refusal, the inner service is replaced by a clone of itself.
pub struct BreakerService<S, R = Rules, L: MaybeTimeout = NoTimeout, K = Unset, E = AsCause> {
    inner: S,
    layer: BreakerLayer<R, L, K, E>,
    /// The wait for the inner service, once that has said that it is not ready.
    wait: Option<ReadinessWait<L>>,
    /// Whether `poll_ready` has said yes although the inner service has not.
    is_deferred: bool,
}

impl<S, R, L: MaybeTimeout, K, E> BreakerService<S, R, L, K, E> {
    pub(super) fn new(inner: S, layer: BreakerLayer<R, L, K, E>) -> Self {
        Self { inner, layer, wait: None, is_deferred: false }
    }

    /// The inner service.
    pub fn get_ref(&self) -> &S {
        &self.inner
    }

    /// The inner service. Calls made directly on it do not go through the breaker.
    pub fn get_mut(&mut self) -> &mut S {
        &mut self.inner
    }

    /// Returns the inner service. It may not be ready, even if this service was.
    pub fn into_inner(self) -> S {
        self.inner
    }

    #[cold]
    #[inline(never)]
    fn end_wait(&mut self) {
        self.wait = None;
    }

    /// Hands the inner service and its wait over to the response future.
    #[cold]
    #[inline(never)]
    fn defer<Request>(&mut self, call: OwnedCall, request: Request) -> Box<Deferred<S, Request, L>>
    where
        S: Clone,
    {
        self.is_deferred = false;
        let wait = self.wait.take().expect("a request is deferred only during a wait");
        let timeout = self.layer.guard.timeout;
        Box::new(Deferred { inner: self.take_inner(), request, call, wait, timeout })
    }

    /// Keeps the caller waiting, unless the request may be refused without any more waiting.
    #[cold]
    #[inline(never)]
    fn wait_or_defer(&mut self, is_keyed: bool, context: &mut Context<'_>) -> Poll<()> {
        let Guard { breaker, timeout, .. } = &self.layer.guard;
        let wait = self.wait.get_or_insert_with(|| ReadinessWait::start(breaker, *timeout));
        self.is_deferred = wait.has_timed_out(context) || may_refuse(breaker, is_keyed);
        if self.is_deferred { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Takes the inner service, with whatever it has reserved, and leaves a fresh clone.
    fn take_inner(&mut self) -> S
    where
        S: Clone,
    {
        let fresh = self.inner.clone();
        mem::replace(&mut self.inner, fresh)
    }
}

impl<Request, S, R, L, K, E> Service<Request> for BreakerService<S, R, L, K, E>
where
    S: Service<Request> + Clone,
    R: Classifiers<S::Response, S::Error> + Clone,
    L: MaybeTimeout,
    K: KeyOf<Request>,
    E: ErrorType<S::Error>,
{
    type Response = S::Response;
    type Error = E::Error;
    type Future = ResponseFuture<S, Request, R, L, E>;

    #[inline(always)]
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        // Tower requires a service that has said it is ready to stay so until it is called.
        if self.is_deferred {
            return Poll::Ready(Ok(()));
        }
        match self.inner.poll_ready(context) {
            Poll::Ready(result) => {
                if self.wait.is_some() {
                    self.end_wait();
                }
                Poll::Ready(result.map_err(|error| E::convert(Cause::Failed(error))))
            }
            Poll::Pending => self.wait_or_defer(K::IS_KEYED, context).map(Ok),
        }
    }

    #[inline(always)]
    fn call(&mut self, request: Request) -> Self::Future {
        let Guard { breaker, classifiers, timeout } = &self.layer.guard;
        let (classifiers, timeout) = (classifiers.clone(), *timeout);
        let call = self.layer.key.call(breaker, &request);

        if self.is_deferred {
            return ResponseFuture::deferred(self.defer(call, request), classifiers);
        }

        let mut is_admitted = false;
        let future = call.start(timeout, || {
            is_admitted = true;
            self.inner.call(request)
        });
        if !is_admitted {
            drop(self.take_inner());
        }
        ResponseFuture::decided(future, classifiers)
    }
}

/// Whether the next request might be refused. Its key is not known before `call`.
fn may_refuse(breaker: &Breaker, is_keyed: bool) -> bool {
    let circuit = breaker.circuit();
    match circuit.core.flags.read().mode() {
        Mode::ForcedOpen => true,
        Mode::Observe => false,
        Mode::Enforce if is_keyed => Waiters::is_any_key_open(&breaker.inner()),
        Mode::Enforce => circuit.last_state() != State::Closed,
    }
}

/// A clone is not ready, whether or not the original is.
impl<S: Clone, R: Clone, L: MaybeTimeout, K: Clone, E: Clone> Clone
    for BreakerService<S, R, L, K, E>
{
    fn clone(&self) -> Self {
        Self::new(self.inner.clone(), self.layer.clone())
    }
}

impl<S: fmt::Debug, R, L: MaybeTimeout, K, E> fmt::Debug for BreakerService<S, R, L, K, E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("BreakerService")
            .field("inner", &self.inner)
            .field("breaker", &self.layer.guard.breaker)
            .finish_non_exhaustive()
    }
}
