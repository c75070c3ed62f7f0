//! Guards a stream of results as one call.

use super::Call;
use super::admission::{Admission, Rejection};
use super::classify::{Classifiers, Rules};
use super::finished::Finished;
use super::future::{dropped, must_yield, start_waiting};
use super::timer::{MaybeTimeout, NoTimeout, Timer};
use crate::circuit::{AsCircuit, Circuit, CircuitRef, FailureKind, Outcome};
use crate::error::Cause;
use crate::observe::NO_ERROR_TEXT;
use crate::time::{Stamp, nanos};
use futures_core::{FusedStream, Stream};
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

/// A stream that still gives items after this long has succeeded. Without this rule, a watch that
/// always ends in a routine disconnect would count only as failures.
const PROVEN_AFTER: Duration = Duration::from_secs(10);

pin_project! {
    /// A stream that is one call through a breaker. [`Guard::call_stream`](crate::Guard::call_stream)
    /// has an example.
    ///
    /// The call fails at the first `Err` item, or when the consumer has waited for the timeout and no
    /// item has come. It succeeds when the stream ends, when it is dropped after an item, or when it
    /// still gives items after 10 seconds. A refusal or a timeout is the stream's last item.
    #[must_use = "streams do nothing unless polled"]
    pub struct CallStream<S, R = Rules, L: MaybeTimeout = NoTimeout> {
        // This is `None` once the stream is over.
        #[pin]
        items: Option<S>,
        #[pin]
        timer: L::Timer,
        circuit: CircuitRef<'static>,
        classifiers: R,
        stage: Stage,
    }

    impl<S, R, L: MaybeTimeout> PinnedDrop for CallStream<S, R, L> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            let (mut admission, outcome) = match std::mem::replace(this.stage, Stage::Over) {
                Stage::Opened(admission) => (admission, Outcome::Cancelled),
                Stage::Running(call) => (call.admission, call.outcome_if_dropped(this.timer.timeout())),
                _ => return,
            };
            admission.cancel_body(this.circuit, || this.items.set(None));
            admission.report(this.circuit, outcome);
        }
    }
}

#[derive(Clone, Copy)]
enum Stage {
    /// It has not asked for admission yet.
    New,
    /// It was admitted and opened, and its consumer has not asked for an item yet.
    Opened(Admission),
    Running(Running),
    /// It was refused, and has let other tasks run before it says so.
    Yielded(Rejection),
    Over,
}

#[derive(Clone, Copy)]
struct Running {
    admission: Admission,
    started: Stamp,
    /// Since when the consumer has been waiting for the next item.
    waiting_since: Option<Stamp>,
    /// What the items so far amount to. It is `None` before the first one.
    so_far: Option<Outcome>,
}

impl Running {
    fn new(admission: Admission) -> Self {
        Self { admission, started: Stamp::now(PROVEN_AFTER), waiting_since: None, so_far: None }
    }

    /// Reports the call now if this item decides it. The stream itself goes on.
    fn count_item<T, E>(
        &mut self,
        circuit: &Circuit,
        classifiers: &impl Classifiers<T, E>,
        item: &Result<T, E>,
    ) {
        self.waiting_since = None;
        if self.admission.is_reported() {
            return;
        }
        let outcome = self.admission.fail_on_panic(circuit, || classifiers.classify(item));
        let was_slow = self.admission.stop_timing(circuit);
        let is_ignored = matches!(outcome, Outcome::Ignored);
        if !is_ignored || self.so_far.is_none() {
            self.so_far = Some(outcome);
        }
        let is_proven = || self.started.elapsed() >= PROVEN_AFTER;
        match outcome {
            Outcome::Failure(_) => {
                let text = || classifiers.error_text(item.as_ref().err()?);
                self.admission.report_early(circuit, outcome, &text);
            }
            _ if was_slow || (!is_ignored && (self.admission.is_probe() || is_proven())) => {
                self.admission.report_early(circuit, outcome, NO_ERROR_TEXT);
            }
            _ => {}
        }
    }

    fn outcome_if_dropped(&self, timeout: Option<Duration>) -> Outcome {
        let without_item = self.waiting_since.map(|since| dropped(since, timeout));
        self.so_far.or(without_item).unwrap_or(Outcome::Cancelled)
    }
}

impl<T, E, S, R, L: MaybeTimeout> Stream for CallStream<S, R, L>
where
    S: Stream<Item = Result<T, E>>,
    R: Classifiers<T, E>,
{
    type Item = Result<T, Cause<E>>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut this = self.project();
        let circuit: &Circuit = this.circuit;
        let last_item = |rejection: Rejection| {
            Poll::Ready(Some(Err(Cause::Breaker(rejection.into_error(circuit)))))
        };
        // The stage is `Over` during the poll, so that `drop` does not report again after a panic.
        let stage = std::mem::replace(this.stage, Stage::Over);
        let decision = match stage {
            Stage::New => Admission::request(circuit, this.timer.timeout()).map(Running::new),
            Stage::Opened(mut admission) => {
                admission.restart_timing(circuit);
                Ok(Running::new(admission))
            }
            Stage::Running(call) => Ok(call),
            Stage::Yielded(rejection) => Err(rejection),
            Stage::Over => return Poll::Ready(None),
        };
        let mut call = match decision {
            Ok(call) => call,
            Err(rejection) if matches!(stage, Stage::New) && must_yield(context) => {
                *this.stage = Stage::Yielded(rejection);
                return Poll::Pending;
            }
            Err(rejection) => {
                this.items.set(None);
                return last_item(rejection);
            }
        };
        if call.waiting_since.is_none() {
            this.timer.as_mut().start();
        }

        let items = this.items.as_mut().as_pin_mut().expect("a running call has its stream");
        let polled = match call.admission.run(circuit, || items.poll_next(context)) {
            Poll::Ready(Some(item)) => {
                call.count_item(circuit, this.classifiers, &item);
                if item.is_err() && call.admission.is_reported() {
                    // The consumer may reconnect while it still holds this broken stream.
                    call.admission.release_slot(circuit);
                }
                Poll::Ready(Some(item.map_err(Cause::Failed)))
            }
            Poll::Ready(None) => {
                call.admission.report(circuit, call.so_far.unwrap_or(Outcome::Success));
                this.items.set(None);
                return Poll::Ready(None);
            }
            Poll::Pending => {
                let expired = || this.timer.as_mut().poll_expired(context);
                if let Poll::Ready(timeout) = call.admission.fail_on_panic(circuit, expired) {
                    call.admission.cancel_body(circuit, || this.items.set(None));
                    call.admission.report(circuit, Outcome::failure(FailureKind::Timeout));
                    return last_item(Rejection::Timeout(nanos(timeout)));
                }
                call.waiting_since.get_or_insert_with(|| start_waiting(this.timer.timeout()));
                Poll::Pending
            }
        };
        *this.stage = Stage::Running(call);
        polled
    }
}

impl<T, E, S, R, L: MaybeTimeout> FusedStream for CallStream<S, R, L>
where
    S: Stream<Item = Result<T, E>>,
    R: Classifiers<T, E>,
{
    fn is_terminated(&self) -> bool {
        matches!(self.stage, Stage::Over)
    }
}

impl<S, R, L: MaybeTimeout> fmt::Debug for CallStream<S, R, L> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CallStream").finish_non_exhaustive()
    }
}

impl Call<CircuitRef<'static>> {
    /// Gives a stream that asks for admission when it is first polled.
    pub fn run_stream<S, R, L: MaybeTimeout>(
        self,
        timeout: L,
        classifiers: R,
        items: S,
    ) -> CallStream<S, R, L> {
        let (items, timer) = (Some(items), timeout.timer());
        CallStream { items, timer, circuit: self.0, classifiers, stage: Stage::New }
    }
}

/// A stream that an admitted call has opened.
pub struct Opened<S>(CircuitRef<'static>, Admission, S);

impl<S> Opened<S> {
    /// Gives the stream in which the call goes on.
    pub fn guard<R, L: MaybeTimeout>(self, timeout: L, classifiers: R) -> CallStream<S, R, L> {
        let Self(circuit, mut admission, items) = self;
        // The time until the consumer asks for an item is not the dependency's.
        admission.stop_timing(&circuit);
        let mut stream = Call(circuit).run_stream(timeout, classifiers, items);
        stream.stage = Stage::Opened(admission);
        stream
    }
}

impl<C: AsCircuit + Into<CircuitRef<'static>>, S, E> Finished<C, Result<S, E>> {
    /// For a body that opens a stream of `Result<T, _>`. If it has not, the call is classified and
    /// reported here.
    pub fn opened<T>(self, classifiers: &impl Classifiers<T, E>) -> Result<Opened<S>, Cause<E>> {
        let not_opened: Finished<_, Result<T, E>> = match self {
            Self::Returned(circuit, admission, Ok(items)) => {
                return Ok(Opened(circuit.into(), admission, items));
            }
            Self::Returned(circuit, admission, Err(error)) => {
                Finished::Returned(circuit, admission, Err(error))
            }
            Self::Rejected(circuit, rejection) => Finished::Rejected(circuit, rejection),
        };
        not_opened.direct(classifiers).map(|_| unreachable!("this call has no value"))
    }
}
