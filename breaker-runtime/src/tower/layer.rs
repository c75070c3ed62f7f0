//! The layer and its options.

use super::{AsCause, AsInnerError, BreakerService, KeyRef};
use crate::breaker::{Breaker, Guard};
use crate::call::{MaybeTimeout, NoTimeout, Rules, Unset};
use std::fmt::{self, Display};
use std::time::Duration;
use tower_layer::Layer;

/// Puts a breaker in front of a service. Any `Err` is a failure, unless a classifier says otherwise.
///
/// The type parameters are the classifiers, the timeout, the key and the error type. A function can
/// take a layer with any of them:
///
/// ```
/// use breaker_runtime::tower::{BreakerLayer, ErrorType, KeyOf};
/// use breaker_runtime::{Breaker, Classifiers, MaybeTimeout};
/// use std::io;
/// use tower::{Layer, ServiceExt, service_fn};
///
/// async fn echo<R, L, K, E>(layer: BreakerLayer<R, L, K, E>, number: u8) -> Result<u8, E::Error>
/// where
///     R: Classifiers<u8, io::Error> + Clone,
///     L: MaybeTimeout,
///     K: KeyOf<u8> + Clone,
///     E: ErrorType<io::Error> + Clone,
/// {
///     layer.layer(service_fn(async |number: u8| io::Result::Ok(number))).oneshot(number).await
/// }
///
/// let layer = BreakerLayer::new(Breaker::builder("echo").build()?).key(|number: &u8| number % 2);
/// assert_eq!(futures::executor::block_on(echo(layer, 7))?, 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct BreakerLayer<R = Rules, L = NoTimeout, K = Unset, E = AsCause> {
    pub(super) guard: Guard<Breaker, R, L>,
    pub(super) key: K,
    error_type: E,
}

impl BreakerLayer {
    /// Makes a layer. Every service that it wraps shares `breaker`.
    pub const fn new(breaker: Breaker) -> Self {
        Self { guard: Guard::new(breaker), key: Unset, error_type: AsCause }
    }
}

impl<F, I, O, S, L, K, E> BreakerLayer<Rules<F, I, O, S>, L, K, E> {
    /// Counts a response that matches as a failure. The caller still gets the response.
    pub fn failure_if<T, G: Fn(&T) -> bool>(
        self,
        test: G,
    ) -> BreakerLayer<Rules<G, I, O, S>, L, K, E> {
        self.map_guard(|guard| guard.failure_if(test))
    }

    /// Counts an error that matches as a success, because the dependency answered properly, as with
    /// a 404. The caller still gets the error.
    pub fn success_if<T, G: Fn(&T) -> bool>(
        self,
        test: G,
    ) -> BreakerLayer<Rules<F, I, O, G>, L, K, E> {
        self.map_guard(|guard| guard.success_if(test))
    }

    /// Counts an error that matches as nothing, because it says nothing about the dependency. The
    /// caller still gets the error.
    pub fn ignore<T, G: Fn(&T) -> bool>(self, test: G) -> BreakerLayer<Rules<F, G, O, S>, L, K, E> {
        self.map_guard(|guard| guard.ignore(test))
    }

    /// Opens the circuit at once for the duration that `wait` gives, such as a Retry-After. It is
    /// asked about each error, and about each response that `failure_if` matches.
    pub fn open_for<T, U, G: Fn(&Result<T, U>) -> Option<Duration>>(
        self,
        wait: G,
    ) -> BreakerLayer<Rules<F, I, G, S>, L, K, E> {
        self.map_guard(|guard| guard.open_for(wait))
    }
}

impl<R, L, K, E> BreakerLayer<R, L, K, E> {
    /// Gives up on a response after `timeout`, and counts a failure.
    ///
    /// The wait for the inner service to be ready has a separate limit of the same length. A request
    /// that reaches it is refused as saturated, which does not count against the dependency.
    #[cfg(feature = "tokio")]
    pub fn timeout(self, timeout: Duration) -> BreakerLayer<R, Duration, K, E> {
        self.map_guard(|guard| guard.timeout(timeout))
    }

    /// Keeps a separate circuit for each value that `key` returns.
    pub fn key<Request, D: Display, G: Fn(&Request) -> D>(
        self,
        key: G,
    ) -> BreakerLayer<R, L, G, E> {
        BreakerLayer { guard: self.guard, key, error_type: self.error_type }
    }

    /// As [`key`](Self::key), for a key that is borrowed from the request. This saves an allocation.
    pub fn key_ref<Request, D: Display + ?Sized, G: Fn(&Request) -> &D>(
        self,
        key: G,
    ) -> BreakerLayer<R, L, KeyRef<G>, E> {
        BreakerLayer { guard: self.guard, key: KeyRef(key), error_type: self.error_type }
    }

    /// Keeps the inner service's error type, in place of [`Cause`](crate::Cause).
    ///
    /// That type must implement `From<BreakerError>`. Tower's `BoxError` does, so this is how the
    /// layer fits among tower's own layers.
    pub fn into_error(self) -> BreakerLayer<R, L, K, AsInnerError> {
        BreakerLayer { guard: self.guard, key: self.key, error_type: AsInnerError }
    }

    fn map_guard<NewR, NewL>(
        self,
        change: impl FnOnce(Guard<Breaker, R, L>) -> Guard<Breaker, NewR, NewL>,
    ) -> BreakerLayer<NewR, NewL, K, E> {
        BreakerLayer { guard: change(self.guard), key: self.key, error_type: self.error_type }
    }
}

impl<S, R: Clone, L: MaybeTimeout, K: Clone, E: Clone> Layer<S> for BreakerLayer<R, L, K, E> {
    type Service = BreakerService<S, R, L, K, E>;

    fn layer(&self, inner: S) -> Self::Service {
        BreakerService::new(inner, self.clone())
    }
}

impl<R, L, K, E> fmt::Debug for BreakerLayer<R, L, K, E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("BreakerLayer")
            .field("breaker", &self.guard.breaker)
            .finish_non_exhaustive()
    }
}
