//! Admit and report: the one path that the attribute, direct calls and the layer all take.

use super::scope::{self, Entered, Entry};
use crate::circuit::{Circuit, Failure, Outcome, Ticket};
use crate::clock;
use crate::effort::{Effort, spend};
use crate::error::BreakerError;
use crate::state::{Mode, State};
use crate::time::Time;
use crate::totals::Total;
use std::hint::cold_path;
use std::num::NonZeroU64;
use std::time::Duration;

/// With more abandoned bodies than this, each failed probe doubles the wait.
const MANY_ABANDONED: u32 = 32;
/// With this many, calls are refused, so that a black hole cannot take every thread.
const MOST_ABANDONED: u32 = 1024;

/// Why a call has no value. Times are in nanoseconds, which fit a register.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Open(Option<NonZeroU64>),
    Saturated,
    Timeout(u64),
}

impl Stop {
    #[inline(always)]
    pub fn into_error(self, circuit: &Circuit) -> BreakerError {
        let name = circuit.shared.name.clone();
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

/// How an admitted call ended.
#[derive(Clone, Copy, Debug)]
pub enum End {
    Success,
    Ignored,
    Failure {
        open_for: Option<Duration>,
    },
    TimedOut,
    /// Its future was dropped. `timeout` is the call's own.
    Dropped {
        timeout: Option<Duration>,
    },
    /// Its permit was dropped.
    Withdrawn,
}

impl End {
    pub const FAILURE: Self = Self::Failure { open_for: None };
}

/// The right to make one call, which must be reported exactly once.
///
/// Two plain words, so that a healthy call keeps it in registers. For the same reason, what is not
/// inlined below takes it by value.
#[derive(Clone, Copy, Debug)]
pub struct Admission {
    ticket: u64,
    /// Zero for most calls. Else [`PLACE`], [`PROBE`], and above them the time at which the call
    /// began, if `slow_call` is set.
    extras: u64,
}

/// It holds a `max_concurrent` place.
const PLACE: u64 = 1;
const PROBE: u64 = 2;
const STARTED_SHIFT: u32 = 2;

impl Admission {
    #[inline(always)]
    pub fn request(circuit: &Circuit, timeout: Option<Duration>) -> Result<Self, Stop> {
        match circuit.admit_if_closed() {
            Some(ticket) if circuit.shared.gate.read().is_clear() => {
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
    fn request_slowly(circuit: &Circuit, timeout: Option<Duration>) -> Result<Self, Stop> {
        spend(Effort::Detour);
        let shared = &*circuit.shared;
        let refuse = |stop: Stop| {
            shared.totals.add(Total::Rejections);
            Err(stop)
        };
        let gate = shared.gate.read();
        let enforced = match gate.mode() {
            Mode::ForcedOpen => return refuse(Stop::Open(None)),
            mode => mode == Mode::Enforce,
        };
        let in_probe = circuit.last_state() == State::HalfOpen
            && scope::is_inside(circuit, |outer| circuit.is_current(outer));
        let ticket = match if in_probe { Ok(Ticket::VOID) } else { circuit.admit(timeout) } {
            Ok(ticket) => ticket,
            Err(retry_after) if enforced => return refuse(Stop::Open(retry_after)),
            Err(_) => Ticket::VOID,
        };

        let limit = shared.max_concurrent().filter(|_| !scope::is_inside(circuit, |_| true));
        let limit = limit.map(|limit| if enforced { limit } else { u32::MAX });
        if gate.abandoned() >= MOST_ABANDONED
            || limit.is_some_and(|limit| !circuit.take_place(limit))
        {
            circuit.report(ticket, Outcome::Withdrawn);
            return refuse(Stop::Saturated);
        }
        Ok(Self::new(ticket, limit.is_some(), shared.slow_call().map_or(Time(0), |_| clock::now())))
    }

    /// Runs the call's body, or a part of it. Calls nested in that pass as part of this one.
    #[inline(always)]
    pub fn run<T>(self, circuit: &Circuit, body: impl FnOnce() -> T) -> T {
        self.watch(
            circuit,
            #[inline(always)]
            || {
                let _entered = (self.extras & (PLACE + PROBE) != 0).then(|| self.enter(circuit));
                body()
            },
        )
    }

    #[cold]
    fn enter(self, circuit: &Circuit) -> Entered {
        spend(Effort::Detour);
        Entry::new(circuit, self.ticket()).enter()
    }

    /// Runs user code, and reports the call as a failure if that panics.
    #[inline(always)]
    pub fn watch<T>(self, circuit: &Circuit, code: impl FnOnce() -> T) -> T {
        struct Unwinding<'a>(Admission, &'a Circuit);
        impl Drop for Unwinding<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.report_other(self.1, End::FAILURE);
            }
        }
        let unwinding = Unwinding(self, circuit);
        let value = code();
        std::mem::forget(unwinding);
        value
    }

    #[inline(always)]
    pub fn report(self, circuit: &Circuit, end: End) {
        match end {
            End::Success if self.extras == 0 && circuit.is_settled() => {
                circuit.shared.totals.add(Total::Successes)
            }
            End::Success if self.extras == 0 => {
                cold_path();
                report_success(circuit, self.ticket)
            }
            End::Failure { open_for: None } if self.extras == 0 => {
                report_failure(circuit, self.ticket)
            }
            _ => self.report_other(circuit, end),
        }
    }

    #[inline(never)]
    fn report_other(self, circuit: &Circuit, end: End) {
        spend(Effort::Detour);
        self.record(circuit, end);
    }

    #[inline(always)]
    fn record(self, circuit: &Circuit, end: End) {
        spend(Effort::Detour);
        let shared = &*circuit.shared;
        let started = Time(self.extras >> STARTED_SHIFT);
        let slow = started != Time(0)
            && shared.slow_call().is_some_and(|limit| clock::now().since(started) > limit);
        let failure = |open_for: Option<Duration>, unanswered: bool| {
            let stranding = shared.gate.read().abandoned() > MANY_ABANDONED;
            Outcome::Failure(Failure { open_for, unanswered, stranding })
        };
        let (total, outcome) = match end {
            End::Failure { open_for } => (Total::Failures, failure(open_for, false)),
            End::TimedOut => (Total::Timeouts, failure(None, true)),
            End::Success | End::Ignored if slow => (Total::Failures, failure(None, false)),
            End::Dropped { .. } | End::Withdrawn if slow => (Total::Failures, failure(None, true)),
            End::Success => (Total::Successes, Outcome::Success),
            End::Ignored => (Total::Ignored, Outcome::Ignored),
            End::Dropped { timeout } => (Total::Cancelled, Outcome::Dropped { timeout }),
            End::Withdrawn => (Total::Cancelled, Outcome::Withdrawn),
        };
        // First, because a listener that hears of this result may make a call of its own.
        if self.extras & PLACE != 0 {
            circuit.free_place();
        }
        shared.totals.add(total);
        circuit.report(self.ticket(), outcome);
    }
}

// The two common ends that change a circuit each get a copy of `record` cut down to them.
#[inline(never)]
fn report_success(circuit: &Circuit, ticket: u64) {
    Admission { ticket, extras: 0 }.record(circuit, End::Success);
}

#[inline(never)]
fn report_failure(circuit: &Circuit, ticket: u64) {
    Admission { ticket, extras: 0 }.record(circuit, End::FAILURE);
}
