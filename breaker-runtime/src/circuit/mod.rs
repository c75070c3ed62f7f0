//! One state machine, shared among threads.
//!
//! The machine is behind a lock. After each step, it publishes a *fast path* in one atomic word,
//! which says what callers may do without the lock. Most successes and refusals need only that
//! word. So do most failures, unless there is a window or a tuner.

mod core;
mod fast_path;
mod fixed;
mod flags;
mod fleet_gate;
mod load;
mod machine;
mod outcome;
mod recent_answers;
mod reference;
mod refusals;
mod self_tuning;
mod thread_refs;
mod timed_calls;
mod tuner;
#[cfg(feature = "tower")]
mod waiters;
mod window;

pub use self::core::BreakerCore;
#[cfg(feature = "redis")]
pub use fleet_gate::{FleetGate, LocalEvents, ON_GATE_CHANGE, Trust, turn_length};
#[cfg(feature = "tokio")]
pub use load::Abandoned;
pub use machine::Machine;
pub use outcome::{Failure, FailureKind, Outcome, Ticket};
pub use reference::{AsCircuit, Borrowed, CircuitRef};
pub use thread_refs::{ThreadRef, ThreadRefs};
pub use timed_calls::Timing;
#[cfg(feature = "tower")]
pub use waiters::{Waiter, Waiters};

use crate::observe::{Change, ErrorText, NO_ERROR_TEXT, PendingText, Reason, State};
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use crate::sync::atomic::{AtomicBool, AtomicU64};
use crate::sync::{Mutex, MutexGuard, lock};
use crate::time::{Deadline, Stamp, Time, clock, nanos};
use fast_path::{ASK_MACHINE, FastPath, PackedState};
use load::Load;
use machine::Circumstances;
use refusals::Refusals;
use smol_str::SmolStr;
use std::cell::OnceCell;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;
use timed_calls::TimedCalls;

/// One state machine behind a lock, with its fast path.
///
/// The fields stay in this order, so that all that a healthy call reads is in one cache line.
#[derive(Debug)]
#[repr(C)]
pub struct Circuit {
    word: AtomicU64,
    pub core: Arc<BreakerCore>,
    pub key: Option<SmolStr>,
    /// Whether its key was looked up since eviction last checked it.
    pub used: AtomicBool,
    refusals: Refusals,
    load: Load,
    pub timed_calls: TimedCalls,
    /// When a timed fast path ends.
    deadline: Deadline,
    machine: Mutex<Machine>,
}

impl Circuit {
    pub fn new(core: Arc<BreakerCore>, key: Option<SmolStr>) -> Self {
        let machine = Machine::new(core.settings(), fastrand::Rng::new());
        Self {
            word: AtomicU64::new(PackedState::new(State::Closed, 0, machine.fast_path()).0),
            core,
            refusals: Refusals::default(),
            load: Load::default(),
            timed_calls: TimedCalls::default(),
            used: AtomicBool::new(false),
            deadline: Deadline::default(),
            key,
            machine: Mutex::new(machine),
        }
    }

    #[inline]
    fn word(&self) -> PackedState {
        PackedState(self.word.load(Acquire))
    }

    #[inline]
    pub fn admit_if_closed(&self) -> Option<Ticket> {
        self.word().ticket_if_closed()
    }

    /// Gives a ticket, or a refusal with the nanoseconds of wait that are left, if that is known.
    #[inline(always)]
    pub fn admit(&self, timeout: Option<Duration>) -> Result<Ticket, Option<NonZeroU64>> {
        let word = self.word();
        if let Some(ticket) = word.ticket_if_closed() {
            return Ok(ticket);
        }
        let answer = match self.fast_path_left(word) {
            Some(left) if word.state() == State::Open => return Err(Some(left)),
            Some(_) => Err(None),
            None => self
                .step(move |machine, now| machine.admit(timeout, now))
                .map_err(|left| NonZeroU64::new(nanos(left?))),
        };
        match answer {
            Ok(_) => self.refusals.note_probe(),
            Err(None) => self.refusals.note_refusal(),
            Err(Some(_)) => {}
        }
        answer
    }

    /// Gives a ticket to a call that is nested in one that a half-open circuit has admitted.
    #[cold]
    pub fn admit_nested(&self, outer: Ticket, timeout: Option<Duration>) -> Ticket {
        self.step(|machine, _| machine.admit_nested(outer, timeout))
    }

    /// The nanoseconds that are left of the timed fast path in `word`, if it still holds.
    #[inline(always)]
    fn fast_path_left(&self, word: PackedState) -> Option<NonZeroU64> {
        let left = (word.has_fast_path() && word.is_timed()).then(|| self.deadline.left())??;
        // A step changes the word before it moves the deadline, so this shows a torn reading.
        (self.word() == word).then_some(left)
    }

    /// Whether a success would change nothing, and so need not be reported.
    #[inline]
    pub fn success_is_noop(&self) -> bool {
        self.word().success_is_noop()
    }

    pub fn is_current(&self, ticket: Ticket) -> bool {
        self.word().generation() == ticket.generation
    }

    #[inline(always)]
    pub fn report(&self, ticket: Ticket, outcome: Outcome) {
        self.report_with_text(ticket, outcome, NO_ERROR_TEXT);
    }

    /// Makes one attempt to count a success or an error in the word, and says whether it did. This
    /// calls no other function, which makes it quicker than [`report`](Self::report).
    #[inline(always)]
    pub fn try_count(&self, ticket: Ticket, succeeded: bool) -> bool {
        let word = self.word();
        let next = if succeeded {
            word.after_success()
        } else {
            word.after_failure(self.core.failures_before_lock())
        };
        next.filter(|_| word.generation() == ticket.generation && !word.is_timed())
            .is_some_and(|next| self.word.compare_exchange(word.0, next.0, AcqRel, Acquire).is_ok())
    }

    /// Counts the outcome in the word if the fast path covers it, and else tells the machine.
    #[inline(always)]
    pub fn report_with_text(&self, ticket: Ticket, outcome: Outcome, text: ErrorText<'_>) {
        let mut word = self.word();
        while word.generation() == ticket.generation {
            let next = match outcome {
                Outcome::Success if word.success_is_noop() => return,
                Outcome::Success => word
                    .after_success()
                    .filter(|_| !word.is_timed() || self.deadline.left().is_some()),
                Outcome::Failure(Failure { open_for: None, .. }) => {
                    word.after_failure(self.core.failures_before_lock())
                }
                Outcome::Ignored | Outcome::Cancelled | Outcome::NotStarted
                    if ticket.probe == 0 =>
                {
                    return;
                }
                _ => None,
            };
            let Some(next) = next else {
                return self.report_to_machine(ticket, outcome, text);
            };
            match self.word.compare_exchange(word.0, next.0, AcqRel, Acquire) {
                Ok(_) => return,
                Err(changed) => word = PackedState(changed),
            }
        }
    }

    #[inline(never)]
    fn report_to_machine(&self, ticket: Ticket, outcome: Outcome, text: ErrorText<'_>) {
        let circumstances = Circumstances {
            many_abandoned: self.has_many_abandoned(),
            dropped_by_refusal: matches!(outcome, Outcome::Cancelled | Outcome::GaveUp { .. })
                && self.refusals.explain_a_drop(),
            is_straggler: outcome.is(FailureKind::Timeout) && self.core.recent_answers.any(),
        };
        self.step_with_text(outcome.is(FailureKind::Error).then_some(text), |machine, now| {
            machine.report(ticket, outcome, circumstances, now);
        });
    }

    /// Tells self-tuning that a call was answered, and how long it took if it lagged.
    #[inline]
    pub fn report_latency(&self, ticket: Ticket, waiting_since: Stamp, timeout: Duration) {
        if !self.core.tunes_itself() {
            return;
        }
        let (now, took) = waiting_since.measure();
        self.core.recent_answers.record(now, timeout);
        // A tuner times the calls that it has numbered.
        if ticket.probe == 0 && nanos(took) as f64 > tuner::LAG_SHARE * nanos(timeout) as f64 {
            self.step(|machine, now| machine.report_lag(ticket, took, timeout, now));
        }
    }

    /// A current ticket, if the circuit has opened and nothing else since it gave out `ticket`.
    pub fn ticket_after_opening(&self, ticket: Ticket) -> Option<Ticket> {
        let word = self.word();
        let next = ticket.generation.checked_add(1)? % fast_path::GENERATIONS;
        (word.state() == State::Open && word.generation() == next)
            .then_some(Ticket { generation: next, probe: 0 })
    }

    pub fn report_successes(&self, ticket: Ticket, count: u32) {
        if count > 0 && self.word().is_watched() {
            return self.step(|machine, now| machine.report_held_successes(ticket, count, now));
        }
        for _ in (0..count).take_while(|_| self.is_current(ticket) && !self.success_is_noop()) {
            self.report(ticket, Outcome::Success);
        }
    }

    /// Counts each call in flight that has outlived `limit` as a failure, once.
    #[inline]
    pub fn count_hung_calls(&self, limit: Duration, now: Stamp) {
        self.timed_calls.find_hung(limit, now, |ticket| {
            self.core.totals.add_slow_call();
            self.report(ticket, Outcome::failure(FailureKind::Hung));
        });
    }

    /// The state, after whatever the passing of time has changed. This may call listeners.
    pub fn state(&self) -> State {
        if let Some(limit) = self.core.slow_call() {
            self.count_hung_calls(limit, Stamp::now(limit));
        }
        let word = self.word();
        if word.state() == State::Open && self.fast_path_left(word).is_none() {
            return self.step(|machine, _| machine.state());
        }
        word.state()
    }

    /// The state as it was last published. It may be `Open` although the wait is over.
    pub fn last_state(&self) -> State {
        self.word().state()
    }

    /// When the wait ends, if the circuit was open after its last step. This calls no listener.
    pub fn open_until(&self) -> Option<Time> {
        lock(&self.machine).wait().map(|wait| wait.end().min(clock::now() + wait.length))
    }

    /// The limit on calls in flight that self-tuning has set, if any. This calls no listener.
    #[cfg(feature = "metrics")]
    pub fn limit(&self) -> Option<f64> {
        lock(&self.machine).limit()
    }

    /// Changes the machine under its lock, and then tells the listeners outside the lock.
    pub fn step<T>(&self, change: impl FnOnce(&mut Machine, &dyn Fn() -> Time) -> T) -> T {
        self.step_with_text(None, change)
    }

    /// `text` describes the error that this step reports, in case that opens the circuit.
    #[inline(never)]
    fn step_with_text<T>(
        &self,
        text: Option<ErrorText<'_>>,
        change: impl FnOnce(&mut Machine, &dyn Fn() -> Time) -> T,
    ) -> T {
        let reading = OnceCell::new();
        let now = || *reading.get_or_init(clock::now);

        let mut machine = lock(&self.machine);
        let before = PackedState(self.word.fetch_or(ASK_MACHINE, AcqRel));
        machine.absorb_fast_path_count(before.count());
        let announced = machine.announced_state();
        machine.advance(now);
        let advanced = machine.announced_state();
        let result = change(&mut machine, &now);
        // Publish first, because another thread may deliver a transition as soon as it is queued.
        self.publish(&machine);
        if let Some(gate) = &mut machine.fleet {
            gate.announce_change(self);
        }
        if announced != advanced || advanced != machine.announced_state() {
            self.announce(machine, [announced, advanced], text);
        } else {
            drop(machine);
        }
        #[cfg(feature = "tower")]
        if let Some(waiters) = self.core.waiters.get() {
            let after = self.word();
            if (after.state(), after.generation()) != (before.state(), before.generation()) {
                waiters.state_changed(after.state());
            }
        }
        result
    }

    /// Queues the transitions of one step, releases the lock, and delivers them.
    #[cold]
    fn announce(
        &self,
        machine: MutexGuard<'_, Machine>,
        [before, advanced]: [State; 2],
        text: Option<ErrorText<'_>>,
    ) {
        let queue = |from: State, to: State, reason: Reason, error: Option<PendingText>| {
            let wait = machine.wait().filter(|_| to == State::Open).map(|wait| wait.length);
            self.core.queue_transition(Change {
                key: self.key.clone(),
                from,
                to,
                reason,
                wait,
                error,
            });
        };
        if before != advanced {
            queue(before, advanced, Reason::WaitOver, None);
        }
        let after = machine.announced_state();
        let text = text.filter(|_| advanced != after && after == State::Open);
        let pending = text.map(|_| PendingText::default());
        if advanced != after {
            let resumes = (advanced, after) == (State::Open, State::HalfOpen);
            let reason = if resumes { Reason::WaitOver } else { machine.reason() };
            queue(advanced, after, reason, pending.clone());
        }
        drop(machine);
        self.core.announcer.announce(pending.zip(text));
    }

    fn publish(&self, machine: &Machine) {
        let fast_path = machine.fast_path();
        if let FastPath::Refuse { during } | FastPath::CountSuccesses { during: Some(during), .. } =
            fast_path
        {
            self.deadline.set(during);
        }
        self.word
            .store(PackedState::new(machine.state(), machine.generation(), fast_path).0, Release);
    }
}

#[cfg(test)]
mod tests {
    use crate::Breaker;

    #[test]
    fn no_caller_trusts_the_deadline_while_a_step_may_move_it() {
        let breaker = Breaker::builder("stepping").build().unwrap();
        breaker.trip();
        let circuit = breaker.circuit();
        let left = || circuit.fast_path_left(circuit.word());
        assert!(left().is_some());
        assert_eq!(circuit.step(|_, _| left()), None);
    }
}
