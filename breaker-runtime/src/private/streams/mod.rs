//! Guards the stream that a function with `stream = true` returns.

mod guarded;
mod layout;

pub use guarded::{rebox, unboxed};
pub use layout::one_error_type;

use super::classifiers::{TypedClassifiers, WithErrorText};
use super::dispatch::never;
use super::error_text::Describe;
use crate::call::{Call, CallStream, Classifiers, Fallible, Finished, MaybeTimeout};
use crate::circuit::{AsCircuit, CircuitRef};
use futures_core::Stream;
use guarded::{GuardedStream, IntoErrors};
use layout::{Bare, InsideOk, Layout, SpelledAsResult};

/// The options for a stream whose items have the error `E`. `O` is the error of opening it.
pub struct StreamOptions<R, L, F, E, O> {
    classifiers: WithErrorText<R, E>,
    timeout: L,
    into_error: IntoErrors<F, E, O>,
}

impl<T, E, R> TypedClassifiers<Fallible<T, E>, R> {
    #[inline]
    pub fn for_stream<L, F, O>(
        self,
        timeout: L,
        describe: Describe<E>,
        into_error: IntoErrors<F, E, O>,
    ) -> StreamOptions<R, L, F, E, O> {
        StreamOptions { classifiers: self.with_error_text(describe), timeout, into_error }
    }
}

/// What `wrap` turns into the stream type that the function declares.
type Guarded<S, R, L, F, E> = GuardedStream<CallStream<S, WithErrorText<R, E>, L>, F, E>;

impl<R, L: MaybeTimeout, F, E, O> StreamOptions<R, L, F, E, O> {
    /// Gives the stream in which the call goes on, or the error that ended the call.
    #[inline]
    fn continue_call<C: AsCircuit + Into<CircuitRef<'static>>, T, S>(
        self,
        finished: Finished<C, Result<S, O>>,
        describe: Describe<O>,
    ) -> Result<Guarded<S, R, L, F, E>, O>
    where
        S: Stream<Item = Result<T, E>>,
        R: Classifiers<T, O>,
    {
        let for_opening = WithErrorText(self.classifiers.0, describe);
        match finished.opened::<T>(&for_opening) {
            Ok(opened) => {
                let classifiers = WithErrorText(for_opening.0, self.classifiers.1);
                Ok(self.into_error.around(opened.guard(self.timeout, classifiers)))
            }
            Err(cause) => Err(cause.into_error_with(|error| self.into_error.of_opening(error))),
        }
    }
}

impl<T, E> Layout<Bare, T, E, E> {
    /// For a stream that a sync body has made. It asks for admission when it is first polled.
    #[inline]
    pub fn start<S, R, L: MaybeTimeout, F, Declared>(
        self,
        call: Call<impl Into<CircuitRef<'static>>>,
        items: S,
        options: StreamOptions<R, L, F, E, E>,
        wrap: impl FnOnce(Guarded<S, R, L, F, E>) -> Declared,
    ) -> Declared {
        let stream = Call(call.0.into()).run_stream(options.timeout, options.classifiers, items);
        wrap(options.into_error.around(stream))
    }

    /// For a stream that a guarded body has made. A refusal or a timeout becomes its only item.
    #[inline]
    pub fn finish<C: AsCircuit + Into<CircuitRef<'static>>, S, R, L: MaybeTimeout, F, Declared>(
        self,
        finished: Finished<C, S>,
        describe: Describe<E>,
        options: StreamOptions<R, L, F, E, E>,
        wrap: impl FnOnce(Guarded<S, R, L, F, E>) -> Declared,
    ) -> Declared
    where
        S: Stream<Item = Result<T, E>>,
        R: Classifiers<T, E>,
    {
        let finished = finished.map(Ok);
        wrap(options.continue_call(finished, describe).unwrap_or_else(GuardedStream::of_error))
    }
}

impl<T, E, O> Layout<InsideOk, T, E, O> {
    /// The macro has taken the return type for a bare stream.
    pub fn start<C, S, R, L, F, W, Unknown>(
        self,
        _: C,
        _: S,
        _: StreamOptions<R, L, F, E, O>,
        _: W,
    ) -> Unknown
    where
        S: SpelledAsResult,
    {
        never()
    }

    #[inline]
    pub fn finish<C: AsCircuit + Into<CircuitRef<'static>>, S, R, L: MaybeTimeout, F, Declared>(
        self,
        finished: Finished<C, Result<S, O>>,
        describe: Describe<O>,
        options: StreamOptions<R, L, F, E, O>,
        wrap: impl FnOnce(Guarded<S, R, L, F, E>) -> Declared,
    ) -> Result<Declared, O>
    where
        S: Stream<Item = Result<T, E>>,
        R: Classifiers<T, O>,
    {
        options.continue_call(finished, describe).map(wrap)
    }
}
