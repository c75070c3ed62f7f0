//! The async timeout. Its timer is set only once the body is pending, which saves most of its cost.

use super::runtime;
use crate::call::timer::{MaybeTimeout, Timer};
use crate::time::Time;
use crate::time::clock::{self, COARSE_TICK};
use breaker_options::MAX_DURATION;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::task::coop;
use tokio::time::{Sleep, sleep};

pin_project! {
    pub struct Timeout {
        length: Duration,
        // On the coarse clock.
        started: Time,
        sandboxed: SandboxedDeadline,
        #[pin]
        sleep: Option<Sleep>,
    }
}

impl MaybeTimeout for Duration {
    type Timer = Timeout;

    #[inline]
    fn timer(self) -> Timeout {
        Timeout {
            length: self.min(MAX_DURATION),
            started: Time(0),
            sandboxed: SandboxedDeadline::default(),
            sleep: None,
        }
    }
}

impl Timer for Timeout {
    #[inline]
    fn timeout(&self) -> Option<Duration> {
        Some(self.length)
    }

    #[inline]
    fn start(self: Pin<&mut Self>) {
        let mut this = self.project();
        this.sleep.set(None);
        *this.started = clock::coarse();
        *this.sandboxed = SandboxedDeadline::after(*this.length);
    }

    #[inline]
    fn poll_expired(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Duration> {
        let mut this = self.project();
        if this.sandboxed.has_passed(context.waker()) {
            return Poll::Ready(*this.length);
        }
        if this.sleep.is_none() {
            let left = left_after_first_poll(*this.length, *this.started);
            let _entered = match Handle::try_current() {
                Ok(_) => None,
                Err(_) => match runtime::handle() {
                    Some(ours) => Some(ours.enter()),
                    None if left_on_coarse_clock(*this.length, *this.started).is_zero() => {
                        return Poll::Ready(*this.length);
                    }
                    None => return poll_again_soon(context),
                },
            };
            this.sleep.set(Some(sleep(left)));
        }
        let mut sleep = this.sleep.as_pin_mut().expect("the timer was set above");
        // The timer must be seen even if the body has spent tokio's whole budget for the task.
        let polled = if coop::has_budget_remaining() {
            sleep.poll(context)
        } else {
            std::pin::pin!(coop::unconstrained(&mut sleep)).poll(context)
        };
        polled.map(|()| *this.length)
    }
}

/// The system has refused us a timer thread. The body has already started, so the only way to keep
/// the deadline is to look at the clock again and again, until a thread can be had.
#[cold]
fn poll_again_soon(context: &Context<'_>) -> Poll<Duration> {
    context.waker().wake_by_ref();
    Poll::Pending
}

/// A first poll that took long is taken off the timeout. The result may be too long by one tick of
/// the coarse clock, but is never too short.
#[inline]
fn left_after_first_poll(length: Duration, started: Time) -> Duration {
    let left = left_on_coarse_clock(length, started);
    if left == length || clock::is_real() { left } else { length }
}

#[inline]
fn left_on_coarse_clock(length: Duration, started: Time) -> Duration {
    length.saturating_sub(clock::coarse().since(started + COARSE_TICK))
}

/// Lets a sandbox's `advance` end a timeout early. It is empty without `test-util`.
#[derive(Debug, Default)]
pub struct SandboxedDeadline(
    #[cfg(feature = "test-util")] Option<(std::sync::Arc<crate::time::fake::FakeClock>, Time)>,
);

#[cfg_attr(not(feature = "test-util"), allow(unused_variables))]
impl SandboxedDeadline {
    #[inline]
    pub fn after(length: Duration) -> Self {
        Self(
            #[cfg(feature = "test-util")]
            crate::time::fake::current().map(|fake| (fake, clock::now() + length)),
        )
    }

    #[inline]
    pub fn has_passed(&self, waker: &std::task::Waker) -> bool {
        #[cfg(feature = "test-util")]
        if let Some((fake, deadline)) = &self.0 {
            return fake.has_reached(*deadline, waker);
        }
        false
    }
}
