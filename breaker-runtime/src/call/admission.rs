//! Admits a call. The attribute, direct calls and the layer all start here.

use super::marks::Marks;
use super::nesting;
use crate::circuit::{Circuit, FailureKind, Outcome, Ticket};
use crate::error::BreakerError;
use crate::observe::{Mode, State, Total};
use crate::sync::cost::cold_path;
use crate::time::Stamp;
use std::num::NonZeroU64;
use std::time::Duration;

/// Why a call has no value. It is a [`BreakerError`] without the name, so that it fits in
/// registers. Times are in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub enum Rejection {
    Open(Option<NonZeroU64>),
    Saturated,
    Timeout(u64),
}

impl Rejection {
    #[inline(always)]
    pub fn into_error(self, circuit: &Circuit) -> BreakerError {
        let name = circuit.core.name.clone();
        match self {
            Self::Open(left) => BreakerError::Open {
                name,
                retry_after: left.map(|left| Duration::from_nanos(left.get())),
            },
            Self::Saturated => BreakerError::Saturated { name },
            Self::Timeout(after) => {
                BreakerError::Timeout { name, after: Duration::from_nanos(after) }
            }
        }
    }
}

/// The right to make one call. It must be reported exactly once; see `report.rs`.
///
/// It is 16 bytes and `Copy`, so that a healthy call keeps it in registers.
#[derive(Clone, Copy, Debug)]
pub struct Admission {
    pub(super) ticket: Ticket,
    /// Empty for most calls. The fields below mean something only under their mark.
    pub(super) marks: Marks,
    /// Successes of nested calls, which count once it is known how this call ends.
    pub(super) held_successes: u16,
    /// Where the circuit keeps this call's start time, for `slow_call`.
    pub(super) timing_index: u32,
}

impl Admission {
    #[inline(always)]
    pub(super) const fn plain(ticket: Ticket) -> Self {
        Self { ticket, marks: Marks::NONE, held_successes: 0, timing_index: 0 }
    }

    #[inline(always)]
    pub fn request(circuit: &Circuit, timeout: Option<Duration>) -> Result<Self, Rejection> {
        match circuit.admit_if_closed() {
            Some(ticket) if circuit.core.flags.read().is_clear() && nesting::is_idle() => {
                Ok(Self::plain(ticket))
            }
            _ => {
                cold_path();
                // Taking the result apart keeps the fast path's result in registers. Otherwise both
                // paths would write to the memory in which the slow path returns its result.
                let Self { ticket, marks, held_successes, timing_index } =
                    Self::request_slowly(circuit, timeout)?;
                Ok(Self { ticket, marks, held_successes, timing_index })
            }
        }
    }

    #[inline(never)]
    fn request_slowly(circuit: &Circuit, timeout: Option<Duration>) -> Result<Self, Rejection> {
        let started = circuit.core.slow_call().map(|limit| {
            let now = Stamp::now(limit);
            circuit.count_hung_calls(limit, now);
            now
        });
        let outer = nesting::outer_call(circuit);
        let decision = Self::decide(circuit, timeout, outer);
        if outer.is_some() {
            nesting::update_outer_call(circuit, |outer| outer.note_nested_start(decision.ok()));
        }
        let mut admission = decision.inspect_err(|_| circuit.core.totals.add(Total::Rejections))?;
        if let Some(started) = started {
            // If a nested call hangs, its outer call hangs too, and that must count only once.
            let ticket = if outer.is_some() { Ticket::VOID } else { admission.ticket };
            admission.timing_index = circuit.timed_calls.start(ticket, started);
            admission.marks.insert(Marks::TIMED);
        }
        Ok(admission)
    }

    #[inline(always)]
    fn decide(
        circuit: &Circuit,
        timeout: Option<Duration>,
        outer: Option<Self>,
    ) -> Result<Self, Rejection> {
        let flags = circuit.core.flags.read();
        let enforced = match flags.mode() {
            Mode::ForcedOpen => return Err(Rejection::Open(None)),
            mode => mode == Mode::Enforce,
        };
        // A call inside a probe is part of it. If it were refused, the probe could never succeed.
        let probe = outer.filter(|outer| {
            circuit.last_state() == State::HalfOpen && circuit.is_current(outer.ticket)
        });
        let ticket = match probe {
            Some(probe) => probe.ticket.without_probe(),
            None => match circuit.admit(timeout) {
                Ok(ticket) => ticket,
                Err(retry_after) if enforced => return Err(Rejection::Open(retry_after)),
                Err(_) => Ticket::VOID,
            },
        };

        let saturated = || {
            circuit.report(ticket, Outcome::NotStarted);
            Err(Rejection::Saturated)
        };
        if circuit.has_too_many_abandoned(flags) {
            return saturated();
        }
        let mut admission = Self::plain(ticket);
        admission.marks.set(Marks::PROBE, ticket.probe != 0);
        admission.marks.set(Marks::NESTED, outer.is_some());
        if let Some(limit) = circuit.core.max_concurrent() {
            if outer.is_some_and(|outer| outer.marks.has(Marks::SLOT)) {
                admission.marks.insert(Marks::SLOT_BORROWED);
            } else if !circuit.acquire_slot(if enforced { limit } else { u32::MAX }) {
                return saturated();
            }
            admission.marks.insert(Marks::SLOT);
        }
        Ok(admission)
    }

    /// `nested` is `None` if the nested call was refused.
    fn note_nested_start(&mut self, nested: Option<Self>) {
        self.marks.insert(Marks::SAW_CALL);
        match nested {
            None => self.marks.note_nested_error(Marks::NONE),
            Some(nested) if nested.marks.has(Marks::SLOT_BORROWED) => {
                self.marks.replace(Marks::SLOT, Marks::SLOT_LENT);
            }
            Some(_) => {}
        }
    }

    /// Runs the call's body, or one poll of it. Guarded calls that the body makes are nested in
    /// this one. If the body panics, the call is reported as a failure.
    #[inline(always)]
    pub fn run<T>(&mut self, circuit: &Circuit, body: impl FnOnce() -> T) -> T {
        struct Unwinding<'a>(nesting::Entered, &'a Circuit);
        impl Drop for Unwinding<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.leave().report(self.1, Outcome::failure(FailureKind::Panic));
            }
        }
        let entered = nesting::enter(circuit, *self);
        let unwinding = Unwinding(entered, circuit);
        let value = body();
        std::mem::forget(unwinding);
        *self = entered.leave();
        value
    }

    /// Drops a body that has not finished. The nested calls that are dropped with it say nothing
    /// about the dependency, because this call's own timeout or cancellation says it once.
    #[inline]
    pub fn cancel_body(&mut self, circuit: &Circuit, drop_body: impl FnOnce()) {
        self.marks.insert(Marks::ENDING);
        self.run(circuit, drop_body);
    }

    /// Runs other code of the user's, such as a classifier. If that panics, the call is reported
    /// as a failure.
    #[inline(always)]
    pub fn fail_on_panic<T>(self, circuit: &Circuit, code: impl FnOnce() -> T) -> T {
        struct Unwinding<'a>(Admission, &'a Circuit);
        impl Drop for Unwinding<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.report(self.1, Outcome::failure(FailureKind::Panic));
            }
        }
        let unwinding = Unwinding(self, circuit);
        let value = code();
        std::mem::forget(unwinding);
        value
    }
}
