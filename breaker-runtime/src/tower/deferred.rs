//! A request that was accepted before the inner service was ready.

use super::future::Guarded;
use super::key::OwnedCall;
use super::wait::ReadinessWait;
use crate::call::{MaybeTimeout, Rejection};
use std::convert::Infallible;
use std::task::{Context, Poll};
use tower_service::Service;

/// A request with a service of its own, on which it can wait. `F` is the future of the call.
///
/// Only a layer with keys holds requests. Any other uses `Infallible` here, so that its future does
/// not have the service's or the request's lifetimes.
pub trait HeldRequest<F, Error> {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>>;
    fn call(self) -> F;
}

impl<S: Service<Request>, Request> HeldRequest<S::Future, S::Error> for (S, Request) {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(mut self) -> S::Future {
        self.0.call(self.1)
    }
}

impl<F, Error> HeldRequest<F, Error> for Infallible {
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        match *self {}
    }

    fn call(self) -> F {
        match self {}
    }
}

/// The error is from the inner service's `poll_ready`.
type Decided<F, Error, L> = Result<Guarded<F, L>, Error>;

pub enum Deferred<F, Error, H, L: MaybeTimeout> {
    Waiting(Waiting<H, L>),
    Decided(Decided<F, Error, L>),
}

/// It has no admission yet, so its wait holds no probe slot and does not count as a slow call.
pub struct Waiting<H, L: MaybeTimeout> {
    pub held: H,
    pub call: OwnedCall,
    pub wait: ReadinessWait<L>,
    pub timeout: L,
}

impl<F, Error, H: HeldRequest<F, Error>, L: MaybeTimeout> Deferred<F, Error, H, L> {
    /// Polls until the request can be admitted or refused, and then takes it out of `slot`.
    #[cold]
    #[inline(never)]
    pub fn poll_call(
        slot: &mut Option<Box<Self>>,
        context: &mut Context<'_>,
    ) -> Poll<Decided<F, Error, L>> {
        let deferred = slot.take().expect("a response future was polled after it finished");
        let mut waiting = match *deferred {
            Self::Waiting(waiting) => waiting,
            Self::Decided(decided) => return Poll::Ready(decided),
        };
        if waiting.held.poll_ready(context)?.is_ready() {
            let Waiting { held, call, timeout, .. } = waiting;
            return Poll::Ready(Ok(call.start(timeout, held, H::call, drop)));
        }
        let saturated = waiting.wait.has_timed_out(context).then_some(Rejection::Saturated);
        if let Some(rejection) = waiting.call.rejection_if_open(waiting.timeout).or(saturated) {
            return Poll::Ready(Ok(waiting.call.refuse(waiting.timeout, rejection)));
        }
        *slot = Some(Box::new(Self::Waiting(waiting)));
        Poll::Pending
    }
}
