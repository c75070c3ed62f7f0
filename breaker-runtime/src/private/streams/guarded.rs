//! The stream that a guarded function returns.

use crate::error::{BreakerError, Cause};
use futures_core::{FusedStream, Stream};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

/// Turns one `BreakerError` into an item's error `E`, or into the error `O` of opening the stream.
pub struct IntoErrors<F, E, O> {
    into_error: F,
    of_item: fn(F, BreakerError) -> E,
    of_opening: fn(F, BreakerError) -> O,
}

impl<F, E, O> IntoErrors<F, E, O> {
    #[inline]
    pub(super) fn new(
        into_error: F,
        of_item: fn(F, BreakerError) -> E,
        of_opening: fn(F, BreakerError) -> O,
    ) -> Self {
        Self { into_error, of_item, of_opening }
    }

    #[inline]
    pub(super) fn of_opening(self, error: BreakerError) -> O {
        (self.of_opening)(self.into_error, error)
    }

    #[inline]
    pub(super) fn around<S>(self, items: S) -> GuardedStream<S, F, E> {
        GuardedStream::Items { items, into_error: Some(self.into_error), of_item: self.of_item }
    }
}

pin_project! {
    /// A `CallStream` whose items have the function's own error type `E`.
    #[project = Projection]
    pub enum GuardedStream<S, F, E> {
        Items { #[pin] items: S, into_error: Option<F>, of_item: fn(F, BreakerError) -> E },
        NotOpened { error: Option<E> },
    }
}

impl<S, F, E> GuardedStream<S, F, E> {
    pub(super) fn of_error(error: E) -> Self {
        Self::NotOpened { error: Some(error) }
    }
}

impl<T, E, F, S: Stream<Item = Result<T, Cause<E>>>> Stream for GuardedStream<S, F, E> {
    type Item = Result<T, E>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let (items, into_error, of_item) = match self.project() {
            Projection::Items { items, into_error, of_item } => (items, into_error, of_item),
            Projection::NotOpened { error } => return Poll::Ready(error.take().map(Err)),
        };
        let stopped = |error| of_item(into_error.take().expect("a stream is stopped once"), error);
        let convert = |cause: Cause<E>| cause.into_error_with(stopped);
        Poll::Ready(ready!(items.poll_next(context)).map(|item| item.map_err(convert)))
    }
}

impl<T, E, F, S: FusedStream<Item = Result<T, Cause<E>>>> FusedStream for GuardedStream<S, F, E> {
    fn is_terminated(&self) -> bool {
        match self {
            Self::Items { items, .. } => items.is_terminated(),
            Self::NotOpened { error } => error.is_none(),
        }
    }
}

/// A stream that the body would have boxed as `Declared`. This tells the compiler its items' type.
#[inline]
pub fn unboxed<Declared: Stream, S: Stream<Item = Declared::Item>>(items: S) -> S {
    items
}

/// Boxes a guarded stream as the type that the function declares.
#[inline]
pub fn rebox<S, Declared: BoxedStream<S>>(items: S) -> Declared {
    Declared::boxed(items)
}

#[diagnostic::on_unimplemented(
    message = "the guarded stream is a new type, which `{Self}` cannot hold",
    label = "not `impl Stream` or a boxed stream",
    note = "return `impl Stream<Item = …>` or `Pin<Box<dyn Stream<Item = …>>>`"
)]
pub trait BoxedStream<S> {
    fn boxed(items: S) -> Self;
}

macro_rules! boxes {
    ($([$($auto:ident)*])*) => {$(
        impl<'a, T, S: Stream<Item = T> $(+ $auto)* + 'a> BoxedStream<S>
            for Pin<Box<dyn Stream<Item = T> $(+ $auto)* + 'a>>
        {
            #[inline]
            fn boxed(items: S) -> Self {
                Box::pin(items)
            }
        }

        impl<'a, T, S: Stream<Item = T> $(+ $auto)* + 'a> BoxedStream<S>
            for Box<dyn Stream<Item = T> + Unpin $(+ $auto)* + 'a>
        {
            #[inline]
            fn boxed(items: S) -> Self {
                Box::new(Box::pin(items))
            }
        }
    )*};
}
boxes!([] [Send] [Send Sync]);
