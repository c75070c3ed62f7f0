//! A request's wait for the inner service to be ready.

use crate::breaker::Breaker;
use crate::call::{MaybeTimeout, Timer};
use crate::circuit::Waiter;
use std::pin::Pin;
use std::task::Context;

/// It starts in `poll_ready`, and moves into the response future if `poll_ready` stops waiting.
pub struct ReadinessWait<L: MaybeTimeout> {
    timer: Pin<Box<L::Timer>>,
    waiter: Waiter,
}

impl<L: MaybeTimeout> ReadinessWait<L> {
    pub fn start(breaker: &Breaker, timeout: L) -> Self {
        let mut timer = Box::pin(timeout.timer());
        timer.as_mut().start();
        Self { timer, waiter: Waiter::new(breaker.inner().core()) }
    }

    /// Says whether the timeout has passed. The task is woken when it does, or when a circuit opens.
    pub fn has_timed_out(&mut self, context: &mut Context<'_>) -> bool {
        self.waiter.register(context.waker());
        self.timer.as_mut().poll_expired(context).is_ready()
    }
}
