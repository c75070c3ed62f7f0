//! The states and modes that users see.

use std::fmt;

/// Where a circuit stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum State {
    /// Calls run.
    Closed,
    /// Calls are refused until the wait is over.
    Open,
    /// A few calls run as probes; the rest are refused.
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
    /// Refuses what its state says to refuse.
    #[default]
    Enforce,
    /// Keeps state, and lets every call through.
    Observe,
    /// Refuses every call, until the mode is changed.
    ForcedOpen,
}
