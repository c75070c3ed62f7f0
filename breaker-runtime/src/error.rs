//! Why a call gave no answer.

use smol_str::SmolStr;
use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

/// The breaker refused a call, or gave up waiting for it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BreakerError {
    /// The circuit is open, so the body did not run.
    #[non_exhaustive]
    Open {
        #[doc(hidden)]
        name: SmolStr,
        /// How long until a probe is let in, if that is known.
        retry_after: Option<Duration>,
    },
    /// The body did not finish in time. It may still have had its effect.
    #[non_exhaustive]
    Timeout {
        #[doc(hidden)]
        name: SmolStr,
        /// The timeout that ran out.
        after: Duration,
    },
    /// Too many calls are in flight, so the body did not run.
    #[non_exhaustive]
    Saturated {
        #[doc(hidden)]
        name: SmolStr,
    },
    /// `failure_if` turned a value down. Only [`Cause::into_error`] makes this.
    #[non_exhaustive]
    BadReply,
}

impl BreakerError {
    /// Whether the call was refused because the circuit is open.
    #[must_use]
    pub const fn is_open(&self) -> bool {
        matches!(self, Self::Open { .. })
    }

    /// Whether the call ran out of time.
    #[must_use]
    pub const fn is_timeout(&self) -> bool {
        matches!(self, Self::Timeout { .. })
    }

    /// Whether the call was refused because too many are in flight.
    #[must_use]
    pub const fn is_saturated(&self) -> bool {
        matches!(self, Self::Saturated { .. })
    }

    /// How long until a probe is let in. `None` where no wait is known, as while a probe is out.
    #[must_use]
    pub const fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Open { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// The name of the breaker that refused the call or timed it out.
    #[must_use]
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Open { name, .. } | Self::Timeout { name, .. } | Self::Saturated { name } => {
                Some(name)
            }
            Self::BadReply => None,
        }
    }
}

impl fmt::Display for BreakerError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.name() {
            write!(formatter, "circuit `{}` ", name.escape_debug())?;
        }
        match self {
            Self::Open { retry_after: None, .. } => write!(formatter, "is open"),
            Self::Open { retry_after: Some(wait), .. } => {
                write!(formatter, "is open; retry in {:?}", rounded_up(*wait))
            }
            Self::Timeout { after, .. } => write!(formatter, "timed out after {after:?}"),
            Self::Saturated { .. } => write!(formatter, "has too many calls in flight"),
            Self::BadReply => write!(formatter, "the reply counts as a failure"),
        }
    }
}

fn rounded_up(wait: Duration) -> Duration {
    let step_millis: u64 = if wait.as_secs() == 0 { 1 } else { 100 };
    Duration::from_millis(crate::time::nanos(wait).div_ceil(step_millis * 1_000_000) * step_millis)
}

impl Error for BreakerError {}

impl From<BreakerError> for io::Error {
    fn from(error: BreakerError) -> Self {
        // Not `WouldBlock` or `Interrupted`, which I/O loops retry at once.
        let kind = match error {
            BreakerError::Open { .. } => io::ErrorKind::ConnectionRefused,
            BreakerError::Timeout { .. } => io::ErrorKind::TimedOut,
            BreakerError::Saturated { .. } => io::ErrorKind::ResourceBusy,
            BreakerError::BadReply => io::ErrorKind::InvalidData,
        };
        Self::new(kind, error)
    }
}

impl From<BreakerError> for String {
    fn from(error: BreakerError) -> Self {
        error.to_string()
    }
}

/// Why a fallback runs, or why a direct call has no value.
///
/// `E` is [`Infallible`](std::convert::Infallible) for a function that returns no `Result`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause<E> {
    /// The body returned this error.
    Failed(E),
    /// `failure_if` turned the body's value down.
    BadReply,
    /// The call was refused or timed out.
    Breaker(BreakerError),
}

impl<E: From<BreakerError>> Cause<E> {
    /// Folds the cause into the function's own error type.
    ///
    /// A bad reply has no error of its own, and becomes [`BreakerError::BadReply`].
    pub fn into_error(self) -> E {
        match self {
            Self::Failed(error) => error,
            Self::BadReply => BreakerError::BadReply.into(),
            Self::Breaker(error) => error.into(),
        }
    }
}

impl<E> From<BreakerError> for Cause<E> {
    fn from(error: BreakerError) -> Self {
        Self::Breaker(error)
    }
}

impl<E: fmt::Display> fmt::Display for Cause<E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => error.fmt(formatter),
            Self::BadReply => BreakerError::BadReply.fmt(formatter),
            Self::Breaker(error) => error.fmt(formatter),
        }
    }
}

impl<E: Error> Error for Cause<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        // `Display` has shown the error itself.
        match self {
            Self::Failed(error) => error.source(),
            _ => None,
        }
    }
}
