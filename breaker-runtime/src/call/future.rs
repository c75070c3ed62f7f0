//! Guards a future.

use super::admission::{Admission, Rejection};
use super::finished::Finished;
use super::timer::Timer;
use crate::circuit::{AsCircuit, Outcome};
use crate::time::Stamp;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

#[derive(Clone, Copy)]
enum Stage {
    /// It has not asked for admission yet.
    New,
    /// It was admitted before its first poll.
    #[cfg_attr(not(feature = "tower"), allow(dead_code, reason = "only the layer admits early"))]
    Admitted(Admission),
    /// Its body has been pending since this time.
    Waiting(Admission, Stamp),
    /// It was refused before its first poll.
    #[cfg_attr(not(feature = "tower"), allow(dead_code, reason = "only the layer admits early"))]
    Refused(Rejection),
    /// It was refused, and has let other tasks run before it says so.
    Yielded(Rejection),
}

pin_project! {
    /// Asks for admission when it is first polled, then polls `body` until that ends or times out.
    #[must_use = "futures do nothing unless polled"]
    pub struct AdmitFuture<C: AsCircuit, F, T: Timer> {
        #[pin]
        body: Option<F>,
        #[pin]
        timer: T,
        // This is `None` during a poll, and once the call is over.
        circuit: Option<C>,
        stage: Stage,
    }

    impl<C: AsCircuit, F, T: Timer> PinnedDrop for AdmitFuture<C, F, T> {
        #[inline(always)]
        fn drop(this: Pin<&mut Self>) {
            if this.circuit.is_some() {
                this.cancel();
            }
        }
    }
}

impl<C: AsCircuit, F, T: Timer> AdmitFuture<C, F, T> {
    #[inline(always)]
    pub(super) fn lazy(circuit: C, timer: T, body: F) -> Self {
        Self { body: Some(body), timer, circuit: Some(circuit), stage: Stage::New }
    }

    #[cfg(feature = "tower")]
    #[inline(always)]
    pub(super) fn admitted(circuit: C, timer: T, admission: Admission, body: F) -> Self {
        Self { body: Some(body), timer, circuit: Some(circuit), stage: Stage::Admitted(admission) }
    }

    #[cfg(feature = "tower")]
    #[inline(always)]
    pub(super) fn refused(circuit: C, timer: T, rejection: Rejection) -> Self {
        Self { body: None, timer, circuit: Some(circuit), stage: Stage::Refused(rejection) }
    }

    /// This is out of line so that `drop` is small enough to inline, and is free after a call ends.
    #[cold]
    #[inline(never)]
    fn cancel(self: Pin<&mut Self>) {
        let mut this = self.project();
        let (mut admission, outcome) = match *this.stage {
            Stage::Admitted(admission) => (admission, Outcome::Cancelled),
            Stage::Waiting(admission, since) => (admission, dropped(since, this.timer.timeout())),
            _ => return,
        };
        if let Some(circuit) = this.circuit.take() {
            admission.cancel_body(&circuit, || this.body.set(None));
            admission.report(&circuit, outcome);
        }
    }
}

impl<C: AsCircuit, F: Future, T: Timer> Future for AdmitFuture<C, F, T> {
    type Output = Finished<C, F::Output>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        // Take the circuit out, so that `drop` does not report the call again if the body panics.
        let circuit = this.circuit.take().expect("a guarded future was polled after it finished");
        let (decision, waiting_since) = match *this.stage {
            Stage::New => (Admission::request(&circuit, this.timer.timeout()), None),
            Stage::Admitted(admission) => (Ok(admission), None),
            Stage::Waiting(admission, since) => (Ok(admission), Some(since)),
            Stage::Refused(rejection) | Stage::Yielded(rejection) => (Err(rejection), None),
        };
        let mut admission = match decision {
            Ok(admission) => admission,
            Err(rejection) if !matches!(this.stage, Stage::Yielded(_)) && must_yield(context) => {
                (*this.circuit, *this.stage) = (Some(circuit), Stage::Yielded(rejection));
                return Poll::Pending;
            }
            Err(rejection) => {
                this.body.set(None);
                return Poll::Ready(Finished::Rejected(circuit, rejection));
            }
        };
        if waiting_since.is_none() {
            this.timer.as_mut().start();
        }

        let body = this.body.as_mut().as_pin_mut().expect("an admitted call has a body");
        if let Poll::Ready(returned) = admission.run(
            &circuit,
            #[inline(always)]
            || body.poll(context),
        ) {
            // Drop the body now. If its `Drop` panicked later, the call would never be reported.
            admission.fail_on_panic(
                &circuit,
                #[inline(always)]
                || this.body.set(None),
            );
            if let (Some(since), Some(timeout)) = (waiting_since, this.timer.timeout()) {
                admission.report_latency(&circuit, since, timeout);
            }
            return Poll::Ready(Finished::Returned(circuit, admission, returned));
        }
        match admission.fail_on_panic(&circuit, || this.timer.as_mut().poll_expired(context)) {
            Poll::Ready(timeout) => {
                admission.cancel_body(&circuit, || this.body.set(None));
                Poll::Ready(Finished::timed_out(circuit, admission, timeout))
            }
            Poll::Pending => {
                // After a nested call has been answered, the wait for an answer starts again.
                let has_answer = admission.take_new_answer();
                let since = waiting_since
                    .filter(|_| !has_answer)
                    .unwrap_or_else(|| start_waiting(this.timer.timeout()));
                (*this.circuit, *this.stage) = (Some(circuit), Stage::Waiting(admission, since));
                Poll::Pending
            }
        }
    }
}

/// How long a dropped call must have waited to say anything against the dependency. A caller that
/// leaves sooner has disconnected, or lost a race with another call.
#[inline]
fn min_wait_for_evidence(timeout: Option<Duration>) -> Duration {
    const WITHOUT_TIMEOUT: Duration = Duration::from_secs(1);
    timeout.map_or(WITHOUT_TIMEOUT, |timeout| WITHOUT_TIMEOUT.min(timeout / 2))
}

#[inline]
pub(super) fn start_waiting(timeout: Option<Duration>) -> Stamp {
    Stamp::now(min_wait_for_evidence(timeout))
}

/// The outcome of a call that is dropped while it waits.
pub(super) fn dropped(waiting_since: Stamp, timeout: Option<Duration>) -> Outcome {
    if waiting_since.elapsed() >= min_wait_for_evidence(timeout) {
        Outcome::GaveUp { timeout }
    } else {
        Outcome::Cancelled
    }
}

/// A refusal is ready at once, so a retry loop would never give its thread to other tasks. Each
/// refusal therefore spends some of tokio's budget for the task, and yields if none is left.
#[cfg(feature = "tokio")]
#[inline]
pub(super) fn must_yield(context: &mut Context<'_>) -> bool {
    // Dropping the guard would give the budget back.
    let budget = tokio::task::coop::poll_proceed(context).map(std::mem::forget);
    if budget.is_pending() {
        // Tokio's own wake-up never comes if a `block_on` inside the task is what polls this.
        context.waker().wake_by_ref();
    }
    budget.is_pending()
}

#[cfg(not(feature = "tokio"))]
#[inline]
pub(super) fn must_yield(_: &mut Context<'_>) -> bool {
    false
}
