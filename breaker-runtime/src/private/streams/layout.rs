//! Finds the stream in a function's return type, and the types of its items.

use super::guarded::IntoErrors;
use crate::__private::classifiers::FromBreakerError;
use crate::__private::dispatch::{Dispatch, never};
use crate::error::BreakerError;
use futures_core::Stream;
use std::marker::PhantomData;

/// A stream of `Result<T, E>` at `Position` in the return type. `O` is the error of opening it.
pub struct Layout<Position, T, E, O>(PhantomData<fn(Position, T, E, O)>);

/// The function returns the stream itself.
pub struct Bare;

/// The function returns a `Result` with the stream in its `Ok`.
pub struct InsideOk;

/// A return type `R`, and its stream's item type as far as the signature spells it.
pub struct WithItem<R, Item>(PhantomData<(R, Item)>);

impl<R> Dispatch<0, R> {
    #[inline]
    pub fn with_item<Item>(self) -> Dispatch<0, WithItem<R, Item>> {
        Dispatch::NEW
    }
}

impl<T, E, O, S: Stream<Item = Result<T, E>>> Dispatch<0, WithItem<Result<S, O>, Result<T, E>>> {
    #[inline]
    pub fn layout(&self) -> Layout<InsideOk, T, E, O> {
        Layout(PhantomData)
    }
}

impl<T, E, S: Stream<Item = Result<T, E>>> Dispatch<1, WithItem<S, Result<T, E>>> {
    #[inline]
    pub fn layout(&self) -> Layout<Bare, T, E, E> {
        Layout(PhantomData)
    }
}

impl<R, Item> Dispatch<2, WithItem<R, Item>> {
    pub fn layout<Unknown>(&self) -> Unknown
    where
        Self: HasStream<R>,
    {
        never()
    }
}

#[diagnostic::on_unimplemented(
    message = "`stream = true` needs a stream of `Result`s, and this function does not return one",
    label = "returns `{R}`",
    note = "return `impl Stream<Item = Result<…>>` or a boxed stream, alone or inside `Ok`, or remove `stream`"
)]
pub trait HasStream<R> {}

#[diagnostic::on_unimplemented(
    message = "this alias hides the `Result` around the stream, which `stream = true` must see",
    label = "looks like the stream itself",
    note = "write the `Result` out, or give the alias a name with `Result` in it"
)]
pub trait SpelledAsResult {}

impl<Position, T, E, O> Layout<Position, T, E, O> {
    #[inline]
    pub fn items(&self) -> Dispatch<0, Result<T, E>> {
        Dispatch::NEW
    }

    /// Converts errors with `From`, for a function without `into_error`.
    #[inline]
    pub fn errors_by_from(&self) -> IntoErrors<(), E, O>
    where
        E: FromBreakerError,
        O: FromBreakerError,
    {
        IntoErrors::new((), |(), error| E::convert(error), |(), error| O::convert(error))
    }

    /// The same without a timeout. Only the opening can be stopped then, so the items may have any
    /// error type, such as that of an HTTP client.
    #[inline]
    pub fn refusals_by_from(&self) -> IntoErrors<(), E, O>
    where
        O: FromBreakerError,
        Position: Refusal<E, O>,
    {
        let of_item = |(), error| Position::as_item(O::convert(error));
        IntoErrors::new((), of_item, |(), error| O::convert(error))
    }
}

impl<Position, T, E> Layout<Position, T, E, E> {
    #[inline]
    pub fn errors_by<F: FnOnce(BreakerError) -> E>(&self, into_error: F) -> IntoErrors<F, E, E> {
        IntoErrors::new(
            into_error,
            |convert, error| convert(error),
            |convert, error| convert(error),
        )
    }
}

/// How a refusal, as the error `O`, becomes the error `E` of an item.
pub trait Refusal<E, O> {
    fn as_item(refusal: O) -> E;
}

impl<E> Refusal<E, E> for Bare {
    fn as_item(refusal: E) -> E {
        refusal
    }
}

impl<E, O> Refusal<E, O> for InsideOk {
    fn as_item(_: O) -> E {
        unreachable!("this stream was admitted before it was returned")
    }
}

/// Checks a function that has a classifier or `into_error`, because a closure serves only one type.
#[inline]
pub fn one_error_type<L: OneErrorType>(layout: L) -> L::Layout {
    layout.checked()
}

#[diagnostic::on_unimplemented(
    message = "with a classifier or `into_error`, the stream's items and the function must have the same error type",
    label = "has two error types",
    note = "convert the items' error with `map_err`"
)]
pub trait OneErrorType {
    type Layout;
    fn checked(self) -> Self::Layout;
}

#[diagnostic::do_not_recommend]
impl<Position, T, E> OneErrorType for Layout<Position, T, E, E> {
    type Layout = Self;

    #[inline]
    fn checked(self) -> Self {
        self
    }
}
