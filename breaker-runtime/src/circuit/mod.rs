//! One state machine, shared among threads.
//!
//! The machine sits behind a lock, and after each step publishes in an atomic word what callers may
//! do without it. Healthy calls, refusals and failures that open nothing need only the word.

mod core;
mod deadline;
#[cfg(feature = "redis")]
mod demand;
mod fast_path;
mod fixed;
mod flags;
mod fleet_gate;
mod machine;
mod outcome;
mod reference;
mod window;

pub use self::core::BreakerCore;
#[cfg(feature = "redis")]
pub use fleet_gate::LocalEvent;
pub use machine::Machine;
pub use outcome::{Failure, FailureKind, Outcome, Ticket};
pub use reference::{AsCircuit, Borrowed, CircuitRef, ThreadLocalArc};

use crate::observe::State;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use crate::sync::{Mutex, lock};
use crate::time::clock;
use crate::time::{Time, nanos};
use deadline::Deadline;
use fast_path::{ASK_MACHINE, FastPath, PackedState};
use smol_str::SmolStr;
use std::cell::OnceCell;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

/// In declared order, so that what a healthy call reads shares a cache line.
#[derive(Debug)]
#[repr(C)]
pub struct Circuit {
    word: AtomicU64,
    pub core: Arc<BreakerCore>,
    pub key: Option<SmolStr>,
    /// Calls that hold a `max_concurrent` place.
    slots: AtomicU32,
    /// Whether its key was looked up since eviction last came by.
    pub used: AtomicBool,
    deadline: Deadline,
    #[cfg(feature = "redis")]
    pub demand: demand::Demand,
    machine: Mutex<Machine>,
}

impl Circuit {
    pub fn new(core: Arc<BreakerCore>, key: Option<SmolStr>) -> Self {
        let machine = Machine::new(core.settings(), fastrand::Rng::new());
        Self {
            word: AtomicU64::new(PackedState::new(State::Closed, 0, machine.fast_path()).0),
            core,
            slots: AtomicU32::new(0),
            used: AtomicBool::new(false),
            deadline: Deadline::default(),
            key,
            #[cfg(feature = "redis")]
            demand: demand::Demand::default(),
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

    /// A ticket, or a refusal with the nanoseconds of wait that are left, if that is known.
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
        #[cfg(feature = "redis")]
        self.demand.raise(timeout);
        answer
    }

    /// What is left of the timed shortcut in `word`, if that still holds.
    #[inline(always)]
    fn fast_path_left(&self, word: PackedState) -> Option<NonZeroU64> {
        let left = (word.has_fast_path() && word.is_timed()).then(|| self.deadline.left())??;
        // A step that moved the deadline meanwhile has changed the word first.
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
        let mut word = self.word();
        while word.generation() == ticket.generation {
            let next = match outcome {
                Outcome::Success if word.success_is_noop() => return,
                Outcome::Success => word
                    .after_success()
                    .filter(|_| !word.is_timed() || self.deadline.left().is_some()),
                Outcome::Failure(Failure { open_for: None, .. }) => {
                    word.after_failure(self.core.max_failures())
                }
                Outcome::Ignored | Outcome::Withdrawn
                    if ticket.probe == 0 && word.has_fast_path() =>
                {
                    return;
                }
                _ => None,
            };
            let Some(next) = next else {
                return self.step(move |machine, now| machine.report(ticket, outcome, now));
            };
            match self.word.compare_exchange(word.0, next.0, AcqRel, Acquire) {
                Ok(_) => return,
                Err(changed) => word = PackedState(changed),
            }
        }
    }

    pub fn state(&self) -> State {
        let word = self.word();
        if word.state() == State::Open && self.fast_path_left(word).is_none() {
            return self.step(|machine, _| machine.state());
        }
        word.state()
    }

    /// The state as last published, which may be `Open` though the wait is over. Tells no listener.
    pub fn last_state(&self) -> State {
        self.word().state()
    }

    /// When the wait ends, if the circuit was last left open. Tells no listener.
    pub fn open_until(&self) -> Option<Time> {
        lock(&self.machine).wait().map(|wait| wait.end().min(clock::now() + wait.length))
    }

    pub fn acquire_slot(&self, limit: u32) -> bool {
        self.slots
            .fetch_update(Acquire, Relaxed, |taken| (taken < limit).then(|| taken + 1))
            .is_ok()
    }

    pub fn release_slot(&self) {
        self.slots.fetch_sub(1, Release);
    }

    /// Changes the machine under its lock, then tells the listeners outside it.
    #[inline(never)]
    pub fn step<T>(&self, change: impl FnOnce(&mut Machine, &dyn Fn() -> Time) -> T) -> T {
        let reading = OnceCell::new();
        let now = || *reading.get_or_init(clock::now);

        let mut machine = lock(&self.machine);
        let before = PackedState(self.word.fetch_or(ASK_MACHINE, AcqRel));
        machine.absorb_fast_path_count(before.count());
        machine.advance(now);
        let advanced = machine.state();
        let result = change(&mut machine, &now);
        // First, because another thread may deliver a transition as soon as it is noted.
        self.publish(&machine);
        let states = [before.state(), advanced, machine.state()];
        for pair in states.windows(2).filter(|pair| pair[0] != pair[1]) {
            self.core.note_transition(self.key.clone(), pair[0], pair[1]);
        }
        drop(machine);

        if states != [advanced; 3] {
            self.core.announce_transitions();
        }
        result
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
