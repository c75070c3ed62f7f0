//! Guards a future.

use super::admission::{Admission, Rejection};
use super::finished::Finished;
use crate::circuit::AsCircuit;
use crate::circuit::Outcome;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

/// How long a call may take: [`NoTimeout`] or a `Duration`.
pub trait MaybeTimeout: Copy {
    #[doc(hidden)]
    type Timer: Timer;
    #[doc(hidden)]
    fn timer(self) -> Self::Timer;
}

pub trait Timer {
    fn timeout(&self) -> Option<Duration>;
    /// Called once the call is admitted, before its body is polled.
    fn start(self: Pin<&mut Self>);
    /// Called each time that the body is pending.
    fn poll_expired(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Duration>;
}

/// A call may take as long as it likes.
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

#[derive(Clone, Copy)]
enum Stage {
    /// Not yet admitted; or over, once the circuit has been handed on.
    Idle,
    /// Admitted before its first poll.
    #[cfg(feature = "tower")]
    Admitted(Admission),
    Running(Admission),
    /// Refused before its first poll, or with no budget left to say so.
    Refused(Rejection),
}

pin_project! {
    /// Asks for admission when first polled, then drives `body` until it ends or times out.
    #[must_use = "futures do nothing unless polled"]
    pub struct AdmitFuture<C: AsCircuit, F, T: Timer> {
        #[pin]
        body: Option<F>,
        #[pin]
        timer: T,
        circuit: Option<C>,
        stage: Stage,
    }

    impl<C: AsCircuit, F, T: Timer> PinnedDrop for AdmitFuture<C, F, T> {
        #[inline(always)]
        fn drop(this: Pin<&mut Self>) {
            if let (Some(circuit), Some(admission)) = (&this.circuit, this.stage.admission()) {
                admission.report(circuit, Outcome::Dropped { timeout: this.timer.timeout() });
            }
        }
    }
}

impl Stage {
    #[inline(always)]
    fn admission(self) -> Option<Admission> {
        match self {
            #[cfg(feature = "tower")]
            Self::Admitted(admission) => Some(admission),
            Self::Running(admission) => Some(admission),
            _ => None,
        }
    }
}

impl<C: AsCircuit, F, T: Timer> AdmitFuture<C, F, T> {
    #[inline(always)]
    pub(super) fn lazy(circuit: C, timer: T, body: F) -> Self {
        Self { body: Some(body), timer, circuit: Some(circuit), stage: Stage::Idle }
    }

    /// Asks for admission now, and only then makes the body.
    #[cfg(feature = "tower")]
    #[inline(always)]
    pub(super) fn eager(circuit: C, timer: T, body: impl FnOnce() -> F) -> Self {
        let (body, stage) = match Admission::request(&circuit, timer.timeout()) {
            Ok(admission) => (Some(admission.run(&circuit, body)), Stage::Admitted(admission)),
            Err(stop) => (None, Stage::Refused(stop)),
        };
        Self { body, timer, circuit: Some(circuit), stage }
    }
}

impl<C: AsCircuit, F: Future, T: Timer> Future for AdmitFuture<C, F, T> {
    type Output = Finished<C, F::Output>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        // Without it `drop` reports nothing, so a panic in the body is counted once.
        let circuit = this.circuit.take().expect("a guarded future was polled after it finished");
        let decision = match *this.stage {
            Stage::Idle => Admission::request(&circuit, this.timer.timeout()),
            #[cfg(feature = "tower")]
            Stage::Admitted(admission) => Ok(admission),
            Stage::Running(admission) => Ok(admission),
            Stage::Refused(stop) => Err(stop),
        };
        let admission = match decision {
            Ok(admission) => admission,
            Err(stop) if spend_budget(context).is_ready() => {
                this.body.set(None);
                return Poll::Ready(Finished::Rejected(circuit, stop));
            }
            Err(stop) => {
                (*this.circuit, *this.stage) = (Some(circuit), Stage::Refused(stop));
                return Poll::Pending;
            }
        };
        if !matches!(this.stage, Stage::Running(_)) {
            this.timer.as_mut().start();
        }

        let body = this.body.as_mut().as_pin_mut().expect("an admitted call has a body");
        if let Poll::Ready(returned) = admission.run(
            &circuit,
            #[inline(always)]
            || body.poll(context),
        ) {
            // Now, because `await` would leak our result if the body's `Drop` panicked later.
            admission.watch(
                &circuit,
                #[inline(always)]
                || this.body.set(None),
            );
            return Poll::Ready(Finished::Returned(circuit, admission, returned));
        }
        let Poll::Ready(timeout) = admission.watch(&circuit, || this.timer.poll_expired(context))
        else {
            (*this.circuit, *this.stage) = (Some(circuit), Stage::Running(admission));
            return Poll::Pending;
        };
        admission.watch(&circuit, || this.body.set(None));
        Poll::Ready(Finished::timed_out(circuit, admission, timeout))
    }
}

/// A refusal is ready at once, so a retry loop would otherwise never yield its worker.
#[inline]
fn spend_budget(context: &mut Context<'_>) -> Poll<()> {
    #[cfg(feature = "tokio")]
    return tokio::task::coop::poll_proceed(context).map(|budget| budget.made_progress());
    #[cfg(not(feature = "tokio"))]
    {
        let _ = context;
        Poll::Ready(())
    }
}
