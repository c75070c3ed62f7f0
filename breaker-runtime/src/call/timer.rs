//! What an async call asks of its timeout. `timeout/sleep.rs` has the real one.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

/// How long a call may take: either [`NoTimeout`] or a `Duration`.
///
/// Name it as a bound to write code that takes any [`Guard`](crate::Guard). Do not implement it.
pub trait MaybeTimeout: Copy {
    #[doc(hidden)]
    type Timer: Timer;
    #[doc(hidden)]
    fn timer(self) -> Self::Timer;
}

pub trait Timer {
    fn timeout(&self) -> Option<Duration>;
    /// Starts the timeout, or starts it again from zero.
    fn start(self: Pin<&mut Self>);
    /// Called each time that the body is pending. Gives the timeout once it has run out.
    fn poll_expired(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Duration>;
}

/// Says that a call has no timeout.
#[derive(Clone, Copy, Debug)]
pub struct NoTimeout;

impl MaybeTimeout for NoTimeout {
    type Timer = Self;

    #[inline]
    fn timer(self) -> Self {
        self
    }
}

impl Timer for NoTimeout {
    #[inline]
    fn timeout(&self) -> Option<Duration> {
        None
    }

    #[inline]
    fn start(self: Pin<&mut Self>) {}

    #[inline]
    fn poll_expired(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Duration> {
        Poll::Pending
    }
}
