//! Admits a call. The attribute, direct calls and the layer all start here.

use super::nesting;
use super::state::{CallState, Marks};
use crate::circuit::{Circuit, FailureKind, Outcome, Ticket};
use crate::error::BreakerError;
use crate::observe::{Mode, State, Total};
use crate::sync::cost::cold_path;
use crate::time::Stamp;
use smol_str::SmolStr;
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::time::Duration;

/// The breaker refused the call, or timed it out. This is a [`BreakerError`] without the name, so
/// that it fits in registers. Times are in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub enum Rejection {
    Open(Option<NonZeroU64>),
    Saturated,
    Timeout(u64),
}

impl Rejection {
    #[inline(always)]
    pub fn into_error(self, circuit: &Circuit) -> BreakerError {
        let name = clone_name(&circuit.core.name);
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

/// Clones a short name in registers. `SmolStr::clone` alone gives every name through the memory in
/// which it clones a long one, and reading that back stalls the processor for a third of a refusal.
#[inline(always)]
fn clone_name(name: &SmolStr) -> SmolStr {
    if name.is_heap_allocated() {
        cold_path();
        // The larger tuple keeps the compiler from using the same memory for both branches.
        return std::hint::black_box((name.clone(), 0u8)).0;
    }
    name.clone()
}

/// The right to make one call. It must be reported exactly once; see `report.rs`.
///
/// This is a [`CallState`] packed into two words, which a healthy call keeps in registers.
#[derive(Clone, Copy, Debug)]
pub struct Admission {
    ticket: u64,
    extras: u64,
}

impl Admission {
    #[inline(always)]
    pub fn request(circuit: &Circuit, timeout: Option<Duration>) -> Result<Self, Rejection> {
        match circuit.admit_if_closed() {
            Some(ticket) if circuit.core.flags.read().is_clear() && nesting::is_idle() => {
                Ok(Self::pack(CallState::plain(ticket)))
            }
            _ => {
                cold_path();
                // Taking the result apart keeps the fast path's result in registers. Otherwise both
                // paths would write to the memory in which the slow path returns its result.
                let Self { ticket, extras } = request_slowly(circuit, timeout)?;
                Ok(Self { ticket, extras })
            }
        }
    }

    #[inline(always)]
    pub(super) const fn pack(state: CallState) -> Self {
        Self { ticket: state.ticket.to_bits(), extras: state.extras() }
    }

    #[inline(always)]
    pub(super) fn unpack(self) -> CallState {
        CallState::with_extras(Ticket::from_bits(self.ticket), self.extras)
    }

    #[inline]
    pub(super) fn update<T>(&mut self, change: impl FnOnce(&mut CallState) -> T) -> T {
        let mut call = self.unpack();
        let result = change(&mut call);
        *self = Self::pack(call);
        result
    }

    /// Whether the call has nothing but a ticket, as most calls do.
    #[inline(always)]
    pub(super) fn is_plain(self) -> bool {
        self.extras == 0
    }

    /// Runs the call's body, or one poll of it. Guarded calls that the body makes are nested in
    /// this one. If the body panics, the call is reported as a failure.
    #[inline(always)]
    pub fn run<T>(&mut self, circuit: &Circuit, body: impl FnOnce() -> T) -> T {
        struct LeaveAndFail<'a>(Admission, &'a Circuit);
        impl Drop for LeaveAndFail<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                nesting::leave(self.1, self.0).report(self.1, Outcome::failure(FailureKind::Panic));
            }
        }
        nesting::enter(circuit, *self);
        let unwinding = LeaveAndFail(*self, circuit);
        // Leaving never panics. `ManuallyDrop` tells the compiler so, which saves copies of the value.
        let value = ManuallyDrop::new(body());
        std::mem::forget(unwinding);
        *self = nesting::leave(circuit, *self);
        ManuallyDrop::into_inner(value)
    }

    /// Drops a body that has not finished. The nested calls that are dropped with it say nothing
    /// about the dependency, because this call's own timeout or cancellation says it once.
    #[inline]
    pub fn cancel_body(&mut self, circuit: &Circuit, drop_body: impl FnOnce()) {
        self.update(|call| call.marks.insert(Marks::CUT_SHORT));
        self.run(circuit, drop_body);
    }

    /// Says whether a nested call has been answered since this was last asked.
    #[inline(always)]
    pub(super) fn take_new_answer(&mut self) -> bool {
        self.update(|call| {
            let has_answer = call.marks.has(Marks::SAW_NEW_ANSWER);
            call.marks.set(Marks::SAW_NEW_ANSWER, false);
            has_answer
        })
    }

    /// Makes sure that the call's result will not count toward the state.
    #[cfg(feature = "tokio")]
    pub(super) fn withdraw_from(&mut self, circuit: &Circuit) {
        let ticket = self.update(|call| std::mem::replace(&mut call.ticket, Ticket::VOID));
        circuit.report(ticket, Outcome::NotStarted);
    }

    /// Runs other code of the user's, such as a classifier. If that panics, the call is reported
    /// as a failure.
    #[inline(always)]
    pub fn fail_on_panic<T>(self, circuit: &Circuit, code: impl FnOnce() -> T) -> T {
        struct Fail<'a>(Admission, &'a Circuit);
        impl Drop for Fail<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.report(self.1, Outcome::failure(FailureKind::Panic));
            }
        }
        let unwinding = Fail(self, circuit);
        let value = code();
        std::mem::forget(unwinding);
        value
    }
}

#[inline(never)]
fn request_slowly(circuit: &Circuit, timeout: Option<Duration>) -> Result<Admission, Rejection> {
    let timed = circuit.core.slow_call().map(|limit| (limit, Stamp::now(limit)));
    if let Some((limit, now)) = timed {
        circuit.count_hung_calls(limit, now);
    }
    let outer = nesting::outer_call(circuit);
    let decision = decide(circuit, timeout, outer);
    if outer.is_some() {
        let marks = decision.ok().map(|nested| nested.marks);
        nesting::update_outer_call(circuit, move |outer| note_nested_start(outer, marks));
    }
    let mut call = decision.inspect_err(|_| circuit.core.totals.add(Total::Rejections))?;
    if let Some((limit, now)) = timed {
        // Admitting a probe may have run listeners, and their time is not the dependency's.
        let started = if call.marks.has(Marks::PROBE) { Stamp::now(limit) } else { now };
        call.start_timing(circuit, started, outer);
    }
    Ok(Admission::pack(call))
}

#[inline(always)]
fn decide(
    circuit: &Circuit,
    timeout: Option<Duration>,
    outer: Option<CallState>,
) -> Result<CallState, Rejection> {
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
        Some(probe) => circuit.admit_nested(probe.ticket, timeout),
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
    let mut call = CallState::plain(ticket);
    call.marks.set(Marks::PROBE, ticket.probe != 0);
    call.marks.set(Marks::NESTED, outer.is_some());
    if let Some(limit) = circuit.core.max_concurrent() {
        if outer.is_some_and(|outer| outer.marks.has(Marks::SLOT)) {
            call.marks.insert(Marks::SLOT_BORROWED);
        } else if !circuit.acquire_slot(if enforced { limit } else { u32::MAX }) {
            return saturated();
        }
        call.marks.insert(Marks::SLOT);
    }
    Ok(call)
}

/// `nested` has the marks of the nested call, or is `None` if that call was refused.
fn note_nested_start(outer: &mut CallState, nested: Option<Marks>) {
    match nested {
        None => outer.marks.note_nested_error(Marks::NONE),
        Some(nested) if nested.has(Marks::SLOT_BORROWED) => {
            outer.marks.replace(Marks::SLOT, Marks::SLOT_LENT);
        }
        Some(_) => {}
    }
}
