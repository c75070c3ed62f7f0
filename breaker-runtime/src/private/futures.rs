//! Guards the future of an async body, or one that a function returns.

use super::dispatch::{Dispatch, never};
use super::returns::HasStreamOption;
use crate::call::{Call, Finished, MaybeTimeout};
use crate::circuit::AsCircuit;
use futures_core::Stream;
use pin_project_lite::pin_project;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

impl<C: AsCircuit> Call<C> {
    /// Like `run_async`, for a body that the expansion has pinned.
    ///
    /// The type is hidden because that makes each `await` of it quicker to type-check.
    #[inline(always)]
    pub fn run_pinned<L: MaybeTimeout, F>(
        self,
        timeout: L,
        body: Pin<&mut Option<F>>,
    ) -> impl Future<Output = Finished<C, F::Output>>
    where
        F: Future,
    {
        self.run_async(timeout, PinnedBody(body))
    }
}

/// A future that is stored elsewhere, and is dropped when this is.
struct PinnedBody<'a, F>(Pin<&'a mut Option<F>>);

impl<F: Future> Future for PinnedBody<'_, F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.0.as_mut().as_pin_mut().expect("only `drop` removes the body").poll(context)
    }
}

impl<F> Drop for PinnedBody<'_, F> {
    #[inline(always)]
    fn drop(&mut self) {
        remove(self.0.as_mut());
    }
}

/// A debug build puts a whole `None` on the stack here, and it is as large as the body. As a
/// function of its own, this frees that space before the body runs.
#[inline]
fn remove<F>(mut body: Pin<&mut Option<F>>) {
    body.set(None);
}

impl<R> Dispatch<0, R> {
    /// Runs the body of a function that returns a future, and tells the compiler the output's type.
    #[inline(always)]
    pub fn future<F: Future<Output = R>>(self, body: impl FnOnce() -> F) -> F {
        body()
    }

    /// The same, for a body that gives a closure that makes the future.
    #[inline(always)]
    pub fn lazy_future<F: Future<Output = R>, M: FnOnce() -> F>(
        self,
        body: impl FnOnce() -> M,
    ) -> M {
        body()
    }
}

/// Runs `body` now, and gives the future that it makes under a type that lives for `'a`.
///
/// A `Pin<Box<dyn Future<Output = T> + 'a>>` lives only as long as `T`, and so does any type that
/// holds it. The one exception is the local variables of an async block, which rustc does not
/// count. So the body runs inside such a block, which is polled once to get that far.
#[inline]
pub fn start_inside<'a, F: Future>(
    body: impl FnOnce() -> F + 'a,
) -> impl Future<Output = F::Output> + 'a {
    let mut started = Box::pin(async move {
        let future = body();
        let mut steps = [Poll::Pending].into_iter();
        std::future::poll_fn(|_| steps.next().unwrap_or(Poll::Ready(()))).await;
        future.await
    });
    let _pending = started.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    started
}

#[inline(always)]
pub fn with_output<F: Future>(future: F) -> (Dispatch<0, F::Output>, F) {
    (Dispatch::NEW, future)
}

pin_project! {
    /// The future or stream from one of a body's exits.
    #[project = Projection]
    pub enum Either<L, R> {
        Left { #[pin] inner: L },
        Right { #[pin] inner: R },
    }
}

#[inline]
pub fn left<L, R>(inner: L) -> Either<L, R> {
    Either::Left { inner }
}

#[inline]
pub fn right<L, R>(inner: R) -> Either<L, R> {
    Either::Right { inner }
}

impl<L: Future, R: Future<Output = L::Output>> Future for Either<L, R> {
    type Output = L::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<L::Output> {
        match self.project() {
            Projection::Left { inner } => inner.poll(context),
            Projection::Right { inner } => inner.poll(context),
        }
    }
}

#[cfg(feature = "stream")]
impl<L: Stream, R: Stream<Item = L::Item>> Stream for Either<L, R> {
    type Item = L::Item;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<L::Item>> {
        match self.project() {
            Projection::Left { inner } => inner.poll_next(context),
            Projection::Right { inner } => inner.poll_next(context),
        }
    }
}

/// Boxes a future as the declared type `B`.
pub struct Boxer<B>(PhantomData<fn() -> B>);

impl<B: Future> Boxer<B> {
    #[inline]
    pub fn output(&self) -> Dispatch<0, B::Output> {
        Dispatch::NEW
    }

    /// If `B` was refused, the result's type is unknown too, and no second error follows.
    #[inline]
    pub fn unchanged(&self, boxed: B) -> B {
        boxed
    }
}

macro_rules! boxes {
    ($([$($auto:ident)*])*) => {$(
        impl<'a, T> Dispatch<0, Pin<Box<dyn Future<Output = T> $(+ $auto)* + 'a>>> {
            #[inline]
            pub fn boxer(&self) -> Boxer<Pin<Box<dyn Future<Output = T> $(+ $auto)* + 'a>>> {
                Boxer(PhantomData)
            }
        }

        impl<'a, T> Boxer<Pin<Box<dyn Future<Output = T> $(+ $auto)* + 'a>>> {
            #[inline]
            pub fn pin(
                &self,
                guarded: impl Future<Output = T> $(+ $auto)* + 'a,
            ) -> Pin<Box<dyn Future<Output = T> $(+ $auto)* + 'a>> {
                Box::pin(guarded)
            }
        }
    )*};
}
boxes!([] [Send] [Send Sync]);

impl<T, E, S: Stream<Item = Result<T, E>>> Dispatch<1, S> {
    pub fn boxer<Unknown>(&self) -> Unknown
    where
        S: HasStreamOption,
    {
        never()
    }
}

impl<B> Dispatch<2, B> {
    pub fn boxer<Unknown>(&self) -> Unknown
    where
        B: IsBoxed,
    {
        never()
    }
}

#[diagnostic::on_unimplemented(
    message = "this looks like a future, but not one that the circuit breaker can wrap",
    label = "`{Self}` is not a `Pin<Box<dyn Future>>`",
    note = "make it an `async fn` that awaits the future, or return `impl Future<Output = …>` or a boxed one",
    note = "if it is no future, return it under an alias that does not end in `Future`"
)]
pub trait IsBoxed {}
