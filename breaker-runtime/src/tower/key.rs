//! Finds the circuit of a request.

use super::deferred::HeldRequest;
use crate::breaker::{Breaker, Key};
use crate::call::{Call, Unset};
use crate::circuit::CircuitRef;
use std::convert::Infallible;
use std::fmt::Display;
use tower_service::Service;

pub type OwnedCall = Call<CircuitRef<'static>>;

type Hold<S, Request, Held> = fn(S, Request) -> Held;

/// Picks a request's circuit. It is [`Unset`] for no key, a closure, or a [`KeyRef`].
///
/// Name it as a bound to write code that takes any [`BreakerLayer`](super::BreakerLayer).
pub trait KeyOf<Request> {
    #[doc(hidden)]
    type Held<S: Service<Request>>: HeldRequest<S::Future, S::Error>;

    /// Gives the function that makes a `Held`, or `None` for a layer without keys.
    #[doc(hidden)]
    fn hold<S: Service<Request>>() -> Option<Hold<S, Request, Self::Held<S>>>;

    #[doc(hidden)]
    fn call(&self, breaker: &Breaker, request: &Request) -> OwnedCall;
}

impl<Request> KeyOf<Request> for Unset {
    type Held<S: Service<Request>> = Infallible;

    fn hold<S: Service<Request>>() -> Option<Hold<S, Request, Infallible>> {
        None
    }

    #[inline(always)]
    fn call(&self, breaker: &Breaker, _: &Request) -> OwnedCall {
        Call(breaker.owned_circuit())
    }
}

impl<Request, D: Display, G: Fn(&Request) -> D> KeyOf<Request> for G {
    type Held<S: Service<Request>> = (S, Request);

    fn hold<S: Service<Request>>() -> Option<Hold<S, Request, (S, Request)>> {
        Some(|inner, request| (inner, request))
    }

    #[inline(always)]
    fn call(&self, breaker: &Breaker, request: &Request) -> OwnedCall {
        Call(breaker.keyed_circuit(Key::Display(&self(request))))
    }
}

/// Holds the closure that was given to [`key_ref`](super::BreakerLayer::key_ref).
#[derive(Clone, Copy, Debug)]
pub struct KeyRef<G>(pub(super) G);

impl<Request, D: Display + ?Sized, G: Fn(&Request) -> &D> KeyOf<Request> for KeyRef<G> {
    type Held<S: Service<Request>> = (S, Request);

    fn hold<S: Service<Request>>() -> Option<Hold<S, Request, (S, Request)>> {
        Some(|inner, request| (inner, request))
    }

    #[inline(always)]
    fn call(&self, breaker: &Breaker, request: &Request) -> OwnedCall {
        Call(breaker.keyed_circuit(Key::Display(self.0(request))))
    }
}
