//! The states and modes that users see.

use std::fmt;

/// The state of a circuit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum State {
    /// Calls run.
    Closed,
    /// Calls are refused until the wait is over.
    Open,
    /// A limited number of calls run as probes, and the others are refused.
    HalfOpen,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Closed => "closed",
            Self::Open => "open",
            Self::HalfOpen => "half-open",
        })
    }
}

/// Whether a breaker acts on its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum Mode {
    /// The breaker refuses calls as its state says. This is the default.
    #[default]
    Enforce,
    /// The breaker keeps its state as usual, but lets every call through. Only the limit on
    /// abandoned sync bodies still refuses calls.
    Observe,
    /// The breaker refuses every call, until the mode is changed.
    ForcedOpen,
}
