//! The async timeout. A body that is ready at once never arms it.

use super::runtime;
use crate::call::future::{MaybeTimeout, Timer};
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
        let this = self.project();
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
            let _ours = Handle::try_current().is_err().then(|| runtime::handle().enter());
            this.sleep.set(Some(sleep(left)));
        }
        let mut sleep = this.sleep.as_pin_mut().expect("armed above");
        // A body that spends the task's whole budget must not keep the timer from being seen.
        let polled = if coop::has_budget_remaining() {
            sleep.poll(context)
        } else {
            std::pin::pin!(coop::unconstrained(&mut sleep)).poll(context)
        };
        polled.map(|()| *this.length)
    }
}

/// Charges a first poll that computed for long. It errs by a tick, towards the longer wait.
#[inline]
fn left_after_first_poll(length: Duration, started: Time) -> Duration {
    let spent = clock::coarse().since(started + COARSE_TICK);
    if spent.is_zero() || !clock::is_real() { length } else { length.saturating_sub(spent) }
}

/// Lets a sandbox's `advance` end a timeout early. Empty without `test-util`.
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
