//! What a call is given when it is admitted, and what it reports when it ends.

use std::time::Duration;

/// Says which state admitted a call. Its result counts only while that state lasts.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    pub generation: u32,
    /// The number of this probe within its generation, from 1. It is 0 for any other call.
    pub probe: u32,
}

impl Ticket {
    /// For a call that runs, but whose result cannot change the state.
    pub const VOID: Self = Self { generation: u32::MAX, probe: 0 };
}

/// How an admitted call ended.
#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    Success,
    /// It gave an error that `ignore` matched.
    Ignored,
    Failure(Failure),
    /// Its future was dropped. `timeout` is the call's own.
    Dropped {
        timeout: Option<Duration>,
    },
    /// Its permit was dropped, or its body never started.
    Withdrawn,
}

#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// The dependency asked callers to stay away for this long.
    pub open_for: Option<Duration>,
    /// Many earlier calls timed out and still hold a thread each.
    pub many_abandoned: bool,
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
        Self::Failure(Failure { kind, open_for: None, many_abandoned: false })
    }
}

impl FailureKind {
    /// Whether the dependency answered at all.
    pub fn is_answer(self) -> bool {
        !matches!(self, Self::Timeout | Self::Hung)
    }
}
