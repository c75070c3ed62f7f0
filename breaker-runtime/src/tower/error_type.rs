//! The two error types that the layer can give.

use crate::error::{BreakerError, Cause};

/// Chooses the service's error type from the inner service's. It is [`AsCause`] or [`AsInnerError`].
pub trait ErrorType<Inner> {
    /// The error of the [`BreakerService`](super::BreakerService).
    type Error;

    #[doc(hidden)]
    fn convert(cause: Cause<Inner>) -> Self::Error;
}

/// The service's error is a [`Cause`]. This is the default.
#[derive(Clone, Copy, Debug)]
pub struct AsCause;

impl<Inner> ErrorType<Inner> for AsCause {
    type Error = Cause<Inner>;

    #[inline(always)]
    fn convert(cause: Cause<Inner>) -> Cause<Inner> {
        cause
    }
}

/// The service keeps the inner error type. See [`into_error`](super::BreakerLayer::into_error).
#[derive(Clone, Copy, Debug)]
pub struct AsInnerError;

impl<Inner: From<BreakerError>> ErrorType<Inner> for AsInnerError {
    type Error = Inner;

    #[inline(always)]
    fn convert(cause: Cause<Inner>) -> Inner {
        cause.into_error()
    }
}
