//! A breaker as a layer, for hyper, tonic and axum stacks.
//!
//! ```
//! use breaker_runtime::{Breaker, tower::BreakerLayer};
//! use tower::{ServiceBuilder, ServiceExt};
//!
//! # futures::executor::block_on(async {
//! let breaker = Breaker::builder("status").max_failures(1).build()?;
//! let service = ServiceBuilder::new()
//!     .layer(BreakerLayer::new(breaker).failure_if(|status: &u16| *status >= 500))
//!     .service_fn(async |status: u16| Ok::<u16, std::io::Error>(status));
//!
//! assert_eq!(service.clone().oneshot(503).await?, 503);
//! assert!(service.oneshot(200).await.is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```

use crate::breaker::Breaker;
use crate::breaker::Guard;
use crate::call::{Call, Classify, Fallible, Judged, MaybeTimeout, NoTimeout, Rules, Unset};
use crate::circuit::CircuitRef;
use crate::error::Cause;
use std::fmt::Display;
use std::task::{Context, Poll};
use std::time::Duration;
use tower_layer::Layer;
use tower_service::Service;

/// The future of a [`BreakerService`]. It owns the call's admission, and dropping it frees that.
pub type ResponseFuture<F, R = Rules, L = NoTimeout> = Judged<CircuitRef<'static>, F, R, L>;

/// Puts a breaker in front of a service. Any `Err` is a failure, unless the classifiers say otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct BreakerLayer<R = Rules, L = NoTimeout, K = Unset> {
    guard: Guard<Breaker, R, L>,
    key: K,
}

impl BreakerLayer {
    /// Every service that the layer makes shares `breaker`.
    pub const fn new(breaker: Breaker) -> Self {
        Self { guard: Guard::new(breaker), key: Unset }
    }
}

impl<F, I, O, L, K> BreakerLayer<Rules<F, I, O>, L, K> {
    /// Counts a response that `test` matches as a failure. The caller still gets it.
    pub fn failure_if<T, G: Fn(&T) -> bool>(self, test: G) -> BreakerLayer<Rules<G, I, O>, L, K> {
        BreakerLayer { guard: self.guard.failure_if(test), key: self.key }
    }

    /// Holds an error that `test` matches against nobody.
    pub fn ignore<E, G: Fn(&E) -> bool>(self, test: G) -> BreakerLayer<Rules<F, G, O>, L, K> {
        BreakerLayer { guard: self.guard.ignore(test), key: self.key }
    }

    /// Opens at once for as long as `rest` says of a failed call's result.
    pub fn open_for<T, E, G: Fn(&Result<T, E>) -> Option<Duration>>(
        self,
        rest: G,
    ) -> BreakerLayer<Rules<F, I, G>, L, K> {
        BreakerLayer { guard: self.guard.open_for(rest), key: self.key }
    }

    /// Drops a response future that is not ready this long after its first poll, and counts a failure.
    #[cfg(feature = "tokio")]
    pub fn timeout(self, timeout: Duration) -> BreakerLayer<Rules<F, I, O>, Duration, K> {
        BreakerLayer { guard: self.guard.timeout(timeout), key: self.key }
    }

    /// Keeps one circuit for each value that `key` gives.
    pub fn key<Request, D: Display, G: Fn(&Request) -> D>(
        self,
        key: G,
    ) -> BreakerLayer<Rules<F, I, O>, L, G> {
        BreakerLayer { guard: self.guard, key }
    }

    /// As [`key`](Self::key), for a key that is borrowed from the request and so costs no allocation.
    pub fn key_ref<Request, D: Display + ?Sized, G: Fn(&Request) -> &D>(
        self,
        key: G,
    ) -> BreakerLayer<Rules<F, I, O>, L, KeyRef<G>> {
        BreakerLayer { guard: self.guard, key: KeyRef(key) }
    }
}

impl<S, R: Clone, L: Clone, K: Clone> Layer<S> for BreakerLayer<R, L, K> {
    type Service = BreakerService<S, R, L, K>;

    fn layer(&self, inner: S) -> Self::Service {
        BreakerService { inner, layer: self.clone() }
    }
}

/// A service behind a breaker.
///
/// `poll_ready` is the inner service's, and its errors are not counted. Admission is decided in
/// `call`: a refused request never reaches the inner service.
#[derive(Clone, Debug)]
pub struct BreakerService<S, R = Rules, L = NoTimeout, K = Unset> {
    inner: S,
    layer: BreakerLayer<R, L, K>,
}

impl<Request, S, R, L, K> Service<Request> for BreakerService<S, R, L, K>
where
    S: Service<Request>,
    R: Classify<Fallible<S::Response, S::Error>> + Clone,
    L: MaybeTimeout,
    K: KeyOf<Request>,
{
    type Response = S::Response;
    type Error = Cause<S::Error>;
    type Future = ResponseFuture<S::Future, R, L>;

    #[inline(always)]
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.inner.poll_ready(context).map_err(Cause::Failed)
    }

    #[inline(always)]
    fn call(&mut self, request: Request) -> Self::Future {
        let Guard { breaker, classifiers, timeout } = &self.layer.guard;
        let call = self.layer.key.call(breaker, &request);
        Judged::new(call.start(*timeout, || self.inner.call(request)), classifiers.clone())
    }
}

/// The key of [`BreakerLayer::key_ref`].
#[derive(Clone, Copy, Debug)]
pub struct KeyRef<G>(G);

/// Picks a request's circuit.
pub trait KeyOf<Request> {
    #[doc(hidden)]
    fn call(&self, breaker: &Breaker, request: &Request) -> Call<CircuitRef<'static>>;
}

impl<Request> KeyOf<Request> for Unset {
    #[inline(always)]
    fn call(&self, breaker: &Breaker, _: &Request) -> Call<CircuitRef<'static>> {
        Call(breaker.owned_circuit())
    }
}

impl<Request, D: Display, G: Fn(&Request) -> D> KeyOf<Request> for G {
    #[inline(always)]
    fn call(&self, breaker: &Breaker, request: &Request) -> Call<CircuitRef<'static>> {
        Call(CircuitRef::Owned(breaker.keyed_circuit(&self(request))))
    }
}

impl<Request, D: Display + ?Sized, G: Fn(&Request) -> &D> KeyOf<Request> for KeyRef<G> {
    #[inline(always)]
    fn call(&self, breaker: &Breaker, request: &Request) -> Call<CircuitRef<'static>> {
        Call(CircuitRef::Owned(breaker.keyed_circuit(self.0(request))))
    }
}
