//! Why a circuit changed state.

use std::fmt;

/// Why a circuit changed state.
///
/// Where failures of several kinds add up to an opening, the reason is the kind of the last one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Reason {
    /// Calls returned errors, or values that `failure_if` matched.
    Errors,
    /// Calls panicked.
    Panics,
    /// Calls ran into their `timeout`.
    Timeouts,
    /// Calls took longer than `slow_call`, or self-tuning saw that they were about to time out.
    SlowCalls,
    /// Callers waited for a long time, and gave up before an answer came.
    Cancellations,
    /// The dependency asked for a pause, which `open_for` read from its answer.
    RetryAfter,
    /// The other replicas of the fleet opened or closed.
    Fleet,
    /// The program called `trip()` or `close()`.
    Manual,
    /// The wait ended, so the circuit became half-open.
    WaitOver,
    /// Probes succeeded, so the circuit closed.
    Recovered,
}

impl Reason {
    /// The reasons for which a circuit opens. They come first in the enum, in this order.
    pub(crate) const FOR_OPENING: [Self; 8] = [
        Self::Errors,
        Self::Panics,
        Self::Timeouts,
        Self::SlowCalls,
        Self::Cancellations,
        Self::RetryAfter,
        Self::Fleet,
        Self::Manual,
    ];

    /// The name that logs and metric labels use, such as `slow_calls`.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Errors => "errors",
            Self::Panics => "panics",
            Self::Timeouts => "timeouts",
            Self::SlowCalls => "slow_calls",
            Self::Cancellations => "cancellations",
            Self::RetryAfter => "retry_after",
            Self::Fleet => "fleet",
            Self::Manual => "manual",
            Self::WaitOver => "wait_over",
            Self::Recovered => "recovered",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}
