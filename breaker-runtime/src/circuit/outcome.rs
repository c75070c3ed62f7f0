//! What a call is given when it is admitted, and what it reports when it ends.

use crate::observe::Reason;
use std::time::Duration;

/// Says which state admitted a call. Under fixed settings, its result counts only while that
/// state lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub generation: u32,
    /// The number of this probe within its generation, from 1. It is 0 for any other call. A tuner
    /// numbers every call that it admits.
    pub probe: u32,
}

impl Ticket {
    /// For a call that runs, but whose result cannot change the state.
    pub const VOID: Self = Self { generation: u32::MAX, probe: 0 };

    #[inline(always)]
    pub const fn to_bits(self) -> u64 {
        ((self.probe as u64) << 32) | self.generation as u64
    }

    #[inline(always)]
    pub const fn from_bits(bits: u64) -> Self {
        Self { generation: bits as u32, probe: (bits >> 32) as u32 }
    }

    /// The ticket for calls that are nested in this one. They hold no probe slot themselves.
    pub const fn without_probe(self) -> Self {
        Self { probe: 0, ..self }
    }
}

/// How an admitted call ended.
#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    Success,
    /// It gave an error that `success_if` matched.
    AcceptedError,
    /// It gave an error that `ignore` matched.
    Ignored,
    Failure(Failure),
    /// Its future was dropped after a long wait for an answer. `timeout` is the call's own.
    /// Enough of these open the circuit, with [`Reason::Cancellations`].
    GaveUp {
        timeout: Option<Duration>,
    },
    /// Its future was dropped soon, or its permit was dropped.
    Cancelled,
    /// It was refused after all, because there was no slot or no thread for it.
    NotStarted,
}

#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// The dependency asked callers to stay away for this long. It is never zero.
    pub open_for: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// It gave an error, or a value that `failure_if` matched.
    Error,
    Panic,
    Timeout,
    /// It answered, but later than `slow_call`.
    Slow,
    /// It outlived `slow_call` without an answer.
    Hung,
}

impl Outcome {
    #[inline(always)]
    pub const fn failure(kind: FailureKind) -> Self {
        Self::Failure(Failure { kind, open_for: None })
    }

    /// Whether this is a failure of that kind.
    #[inline(always)]
    pub fn is(self, kind: FailureKind) -> bool {
        matches!(self, Self::Failure(failure) if failure.kind == kind)
    }

    #[inline(always)]
    pub const fn asks_for_a_wait(self) -> bool {
        matches!(self, Self::Failure(Failure { open_for: Some(_), .. }))
    }

    /// The failure that this is, for a call that has outlived `slow_call`.
    pub const fn made_slow(self) -> Self {
        match self {
            Self::GaveUp { .. } | Self::Cancelled => Self::failure(FailureKind::Hung),
            _ => Self::failure(FailureKind::Slow),
        }
    }
}

impl FailureKind {
    pub fn reason(self) -> Reason {
        match self {
            Self::Error => Reason::Errors,
            Self::Panic => Reason::Panics,
            Self::Timeout => Reason::Timeouts,
            Self::Slow | Self::Hung => Reason::SlowCalls,
        }
    }

    /// Whether the dependency answered at all.
    pub fn is_answer(self) -> bool {
        !matches!(self, Self::Timeout | Self::Hung)
    }
}
