//! A request's wait for the inner service to be ready.

use crate::breaker::Breaker;
use crate::call::{MaybeTimeout, Timer};
use crate::circuit::Waiter;
use crate::time::Stamp;
use std::pin::Pin;
use std::task::Context;
use std::time::Duration;

/// A caller that still waits is woken at its timeout, and polls again within this time.
const MAX_WAKE_DELAY: Duration = Duration::from_millis(100);

/// It starts in `poll_ready`, and moves into the response future if `poll_ready` stops waiting.
pub struct ReadinessWait<L: MaybeTimeout> {
    timer: Pin<Box<L::Timer>>,
    started: Stamp,
    waiter: Waiter,
}

impl<L: MaybeTimeout> ReadinessWait<L> {
    pub fn start(breaker: &Breaker, timeout: L) -> Self {
        let mut timer = Box::pin(timeout.timer());
        timer.as_mut().start();
        let started = Stamp::now(MAX_WAKE_DELAY);
        Self { timer, started, waiter: Waiter::new(breaker.inner().core()) }
    }

    /// A service is not told when its caller gives up. The only sign is that nobody polled it when
    /// the timeout passed.
    pub fn was_abandoned(&self) -> bool {
        let overdue = |timeout: Duration| self.started.elapsed().saturating_sub(timeout);
        self.timer.timeout().is_some_and(|timeout| overdue(timeout) > MAX_WAKE_DELAY)
    }

    /// Says whether the timeout has passed. The task is woken when it does, or when a circuit opens.
    pub fn has_timed_out(&mut self, context: &mut Context<'_>) -> bool {
        self.waiter.register(context.waker());
        self.timer.as_mut().poll_expired(context).is_ready()
    }
}
