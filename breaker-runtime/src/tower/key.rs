//! Finds the circuit of a request.

use crate::breaker::Breaker;
use crate::call::{Call, Unset};
use crate::circuit::CircuitRef;
use std::fmt::Display;

pub type OwnedCall = Call<CircuitRef<'static>>;

/// Picks a request's circuit. It is [`Unset`] for no key, a closure, or a [`KeyRef`].
///
/// Name it as a bound to write code that takes any [`BreakerLayer`](super::BreakerLayer).
pub trait KeyOf<Request> {
    #[doc(hidden)]
    const IS_KEYED: bool = true;

    #[doc(hidden)]
    fn call(&self, breaker: &Breaker, request: &Request) -> OwnedCall;
}

impl<Request> KeyOf<Request> for Unset {
    const IS_KEYED: bool = false;

    #[inline(always)]
    fn call(&self, breaker: &Breaker, _: &Request) -> OwnedCall {
        Call(breaker.owned_circuit())
    }
}

impl<Request, D: Display, G: Fn(&Request) -> D> KeyOf<Request> for G {
    #[inline(always)]
    fn call(&self, breaker: &Breaker, request: &Request) -> OwnedCall {
        Call(breaker.keyed_circuit(&self(request)))
    }
}

/// Holds the closure that was given to [`key_ref`](super::BreakerLayer::key_ref).
#[derive(Clone, Copy, Debug)]
pub struct KeyRef<G>(pub(super) G);

impl<Request, D: Display + ?Sized, G: Fn(&Request) -> &D> KeyOf<Request> for KeyRef<G> {
    #[inline(always)]
    fn call(&self, breaker: &Breaker, request: &Request) -> OwnedCall {
        Call(breaker.keyed_circuit(self.0(request)))
    }
}
