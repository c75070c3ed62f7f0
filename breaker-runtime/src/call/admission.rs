//! Admit and report: the one path that the attribute, direct calls and the layer all take.

use super::nesting::{self, Entered, Entry};
use crate::circuit::{Circuit, Failure, FailureKind, Outcome, Ticket};
use crate::error::BreakerError;
use crate::observe::Total;
use crate::observe::{Mode, State};
use crate::sync::cost::{Cost, count};
use crate::time::Time;
use crate::time::clock;
use std::hint::cold_path;
use std::num::NonZeroU64;
use std::time::Duration;

/// With more abandoned bodies than this, each failed probe doubles the wait.
const MANY_ABANDONED: u32 = 32;
/// With this many, calls are refused, so that a black hole cannot take every thread.
const MAX_ABANDONED: u32 = 1024;

/// Why a call has no value. Times are in nanoseconds, which fit a register.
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

/// The right to make one call, which must be reported exactly once.
///
/// Two plain words, so that a healthy call keeps it in registers. For the same reason, what is not
/// inlined below takes it by value.
#[derive(Clone, Copy, Debug)]
pub struct Admission {
    ticket: u64,
    /// Zero for most calls. Else [`SLOT`], [`PROBE`], and above them the time at which the call
    /// began, if `slow_call` is set.
    extras: u64,
}

/// It holds a `max_concurrent` place.
const SLOT: u64 = 1;
const PROBE: u64 = 2;
const STARTED_SHIFT: u32 = 2;

impl Admission {
    #[inline(always)]
    pub fn request(circuit: &Circuit, timeout: Option<Duration>) -> Result<Self, Rejection> {
        match circuit.admit_if_closed() {
            Some(ticket) if circuit.core.flags.read().is_clear() => {
                Ok(Self::new(ticket, false, Time(0)))
            }
            _ => {
                cold_path();
                // Taken apart, or the healthy result would go through the memory that this one comes in.
                let Self { ticket, extras } = Self::request_slowly(circuit, timeout)?;
                Ok(Self { ticket, extras })
            }
        }
    }

    #[inline(always)]
    fn new(ticket: Ticket, place: bool, started: Time) -> Self {
        Self {
            ticket: (u64::from(ticket.probe) << 32) + u64::from(ticket.generation),
            extras: (started.0 << STARTED_SHIFT)
                + PROBE * u64::from(ticket.probe != 0)
                + u64::from(place),
        }
    }

    #[inline(always)]
    fn ticket(self) -> Ticket {
        Ticket { generation: self.ticket as u32, probe: (self.ticket >> 32) as u32 }
    }

    #[inline(never)]
    fn request_slowly(circuit: &Circuit, timeout: Option<Duration>) -> Result<Self, Rejection> {
        count(Cost::Detour);
        let core = &*circuit.core;
        let refuse = |stop: Rejection| {
            core.totals.add(Total::Rejections);
            Err(stop)
        };
        let flags = core.flags.read();
        let enforced = match flags.mode() {
            Mode::ForcedOpen => return refuse(Rejection::Open(None)),
            mode => mode == Mode::Enforce,
        };
        let in_probe = circuit.last_state() == State::HalfOpen
            && nesting::is_inside(circuit, |outer| circuit.is_current(outer));
        let ticket = match if in_probe { Ok(Ticket::VOID) } else { circuit.admit(timeout) } {
            Ok(ticket) => ticket,
            Err(retry_after) if enforced => return refuse(Rejection::Open(retry_after)),
            Err(_) => Ticket::VOID,
        };

        let limit = core.max_concurrent().filter(|_| !nesting::is_inside(circuit, |_| true));
        let limit = limit.map(|limit| if enforced { limit } else { u32::MAX });
        if flags.abandoned() >= MAX_ABANDONED
            || limit.is_some_and(|limit| !circuit.acquire_slot(limit))
        {
            circuit.report(ticket, Outcome::Withdrawn);
            return refuse(Rejection::Saturated);
        }
        Ok(Self::new(ticket, limit.is_some(), core.slow_call().map_or(Time(0), |_| clock::now())))
    }

    /// Runs the call's body, or a part of it. Calls nested in that pass as part of this one.
    #[inline(always)]
    pub fn run<T>(self, circuit: &Circuit, body: impl FnOnce() -> T) -> T {
        self.watch(
            circuit,
            #[inline(always)]
            || {
                let _entered = (self.extras & (SLOT + PROBE) != 0).then(|| self.enter(circuit));
                body()
            },
        )
    }

    #[cold]
    fn enter(self, circuit: &Circuit) -> Entered {
        count(Cost::Detour);
        Entry::new(circuit, self.ticket()).enter()
    }

    /// Runs user code, and reports the call as a failure if that panics.
    #[inline(always)]
    pub fn watch<T>(self, circuit: &Circuit, code: impl FnOnce() -> T) -> T {
        struct Unwinding<'a>(Admission, &'a Circuit);
        impl Drop for Unwinding<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.report_other(self.1, Outcome::failure(FailureKind::Panic));
            }
        }
        let unwinding = Unwinding(self, circuit);
        let value = code();
        std::mem::forget(unwinding);
        value
    }

    #[inline(always)]
    pub fn report(self, circuit: &Circuit, end: Outcome) {
        match end {
            Outcome::Success if self.extras == 0 && circuit.success_is_noop() => {
                circuit.core.totals.add(Total::Successes)
            }
            Outcome::Success if self.extras == 0 => {
                cold_path();
                report_success(circuit, self.ticket)
            }
            Outcome::Failure(Failure { kind: FailureKind::Error, open_for: None, .. })
                if self.extras == 0 =>
            {
                report_failure(circuit, self.ticket)
            }
            _ => self.report_other(circuit, end),
        }
    }

    #[inline(never)]
    fn report_other(self, circuit: &Circuit, end: Outcome) {
        count(Cost::Detour);
        self.record(circuit, end);
    }

    #[inline(always)]
    fn record(self, circuit: &Circuit, end: Outcome) {
        count(Cost::Detour);
        let core = &*circuit.core;
        let started = Time(self.extras >> STARTED_SHIFT);
        let slow = started != Time(0)
            && core.slow_call().is_some_and(|limit| clock::now().since(started) > limit);
        let mut outcome = match end {
            Outcome::Success | Outcome::Ignored if slow => Outcome::failure(FailureKind::Slow),
            Outcome::Dropped { .. } | Outcome::Withdrawn if slow => {
                Outcome::failure(FailureKind::Hung)
            }
            other => other,
        };
        let total = match &mut outcome {
            Outcome::Success => Total::Successes,
            Outcome::Ignored => Total::Ignored,
            Outcome::Failure(failure) => {
                failure.many_abandoned = core.flags.read().abandoned() > MANY_ABANDONED;
                if failure.kind == FailureKind::Timeout { Total::Timeouts } else { Total::Failures }
            }
            Outcome::Dropped { .. } | Outcome::Withdrawn => Total::Cancelled,
        };
        // First, because a listener that hears of this result may make a call of its own.
        if self.extras & SLOT != 0 {
            circuit.release_slot();
        }
        core.totals.add(total);
        circuit.report(self.ticket(), outcome);
    }
}

// The two common ends that change a circuit each get a copy of `record` cut down to them.
#[inline(never)]
fn report_success(circuit: &Circuit, ticket: u64) {
    Admission { ticket, extras: 0 }.record(circuit, Outcome::Success);
}

#[inline(never)]
fn report_failure(circuit: &Circuit, ticket: u64) {
    Admission { ticket, extras: 0 }.record(circuit, Outcome::failure(FailureKind::Error));
}
