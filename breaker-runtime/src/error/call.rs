//! The errors of a guarded call.

use smol_str::SmolStr;
use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

/// The breaker refused a call, or stopped waiting for it.
///
/// A guarded function returns it through `From<BreakerError>` on its own error type.
///
/// ```
/// use breaker_runtime::{BreakerError, circuit_breaker};
///
/// #[derive(Debug)]
/// enum ApiError {
///     Down,
///     Breaker(BreakerError),
/// }
///
/// impl From<BreakerError> for ApiError {
///     fn from(error: BreakerError) -> Self {
///         Self::Breaker(error)
///     }
/// }
///
/// #[circuit_breaker(max_failures = 1, reset = "1h")]
/// fn fetch() -> Result<u32, ApiError> {
///     Err(ApiError::Down)
/// }
///
/// assert!(matches!(fetch(), Err(ApiError::Down)));
/// assert!(matches!(fetch(), Err(ApiError::Breaker(error)) if error.is_open()));
/// ```
///
/// To test code that handles these errors, make one with [`open`](Self::open),
/// [`timeout`](Self::timeout), [`saturated`](Self::saturated) or [`bad_reply`](Self::bad_reply).
///
/// ```
/// use breaker_runtime::BreakerError;
/// use std::time::Duration;
///
/// fn status(error: &BreakerError) -> u16 {
///     if error.is_timeout() { 504 } else { 503 }
/// }
///
/// assert_eq!(status(&BreakerError::timeout("db", Duration::from_secs(1))), 504);
/// assert_eq!(status(&BreakerError::open("db", None)), 503);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BreakerError {
    /// The circuit is open, so the body did not run.
    #[non_exhaustive]
    Open {
        #[doc(hidden)]
        name: SmolStr,
        /// How long until a probe is allowed, if that is known.
        retry_after: Option<Duration>,
    },
    /// The body did not finish in time. It may still have had its effect.
    #[non_exhaustive]
    Timeout {
        #[doc(hidden)]
        name: SmolStr,
        /// The length of the timeout.
        after: Duration,
    },
    /// Too many calls are in flight, so the body did not run. The tower layer also gives this
    /// when the inner service is not ready within the timeout.
    #[non_exhaustive]
    Saturated {
        #[doc(hidden)]
        name: SmolStr,
    },
    /// `failure_if` matched the reply. [`Cause::into_error`] turns [`Cause::BadReply`] into this.
    #[non_exhaustive]
    BadReply,
}

impl BreakerError {
    /// Makes an [`Open`](Self::Open) error for the breaker with this name.
    #[must_use]
    pub fn open(name: impl AsRef<str>, retry_after: Option<Duration>) -> Self {
        Self::Open { name: SmolStr::new(name), retry_after }
    }

    /// Makes a [`Timeout`](Self::Timeout) error for the breaker with this name.
    #[must_use]
    pub fn timeout(name: impl AsRef<str>, after: Duration) -> Self {
        Self::Timeout { name: SmolStr::new(name), after }
    }

    /// Makes a [`Saturated`](Self::Saturated) error for the breaker with this name.
    #[must_use]
    pub fn saturated(name: impl AsRef<str>) -> Self {
        Self::Saturated { name: SmolStr::new(name) }
    }

    /// Makes a [`BadReply`](Self::BadReply) error.
    #[must_use]
    pub const fn bad_reply() -> Self {
        Self::BadReply
    }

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

    /// How long until a probe is allowed. `None` if that is not known, such as while a probe runs.
    #[must_use]
    pub const fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Open { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// The name of the breaker that refused the call or timed it out. `None` for a bad reply.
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
        // Avoid `WouldBlock` and `Interrupted`, because I/O loops retry those at once.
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
///
/// ```
/// use breaker_runtime::{Breaker, Cause};
///
/// let database = Breaker::builder("db").max_failures(1).build()?;
/// let describe = || match database.call(|| Err::<u32, _>("down")) {
///     Ok(rows) => format!("{rows} rows"),
///     Err(Cause::Breaker(_)) => "not tried".to_owned(),
///     Err(cause) => format!("failed: {cause}"),
/// };
///
/// assert_eq!(describe(), "failed: down");
/// assert_eq!(describe(), "not tried");
/// # Ok::<(), breaker_runtime::ConfigError>(())
/// ```
///
/// A `Cause` prints as the error inside it, and [`source`](Error::source) returns that error.
/// It implements [`Error`] only if `E` does. `anyhow::Error` and `Box<dyn Error>` do not, so use
/// [`into_error`](Self::into_error) before `?` with those.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause<E> {
    /// The body returned this error.
    Failed(E),
    /// `failure_if` matched the value that the body returned.
    BadReply,
    /// The call was refused or timed out.
    Breaker(BreakerError),
}

impl<E: From<BreakerError>> Cause<E> {
    /// Converts the cause into the body's own error type.
    ///
    /// A bad reply has no error of its own, and becomes [`BreakerError::BadReply`].
    ///
    /// ```
    /// use breaker_runtime::{Breaker, Cause};
    /// use std::error::Error;
    ///
    /// fn count() -> Result<u32, Box<dyn Error>> {
    ///     Ok("7".parse()?)
    /// }
    ///
    /// let database = Breaker::builder("db").build()?;
    /// assert_eq!(database.call(count).map_err(Cause::into_error)?, 7);
    /// # Ok::<(), Box<dyn Error>>(())
    /// ```
    pub fn into_error(self) -> E {
        self.into_error_with(E::from)
    }
}

impl<E> Cause<E> {
    pub(crate) fn into_error_with(self, convert: impl FnOnce(BreakerError) -> E) -> E {
        match self {
            Self::Failed(error) => error,
            Self::BadReply => convert(BreakerError::BadReply),
            Self::Breaker(error) => convert(error),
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

impl<E: Error + 'static> Error for Cause<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Failed(error) => Some(error),
            Self::BadReply => None,
            Self::Breaker(error) => Some(error),
        }
    }
}
