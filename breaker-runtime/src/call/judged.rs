//! The future of a direct call, and of the layer.

use super::classify::{Classify, Fallible};
use super::future::AdmitFuture;
use super::timer::MaybeTimeout;
use crate::circuit::AsCircuit;
use crate::error::Cause;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

pin_project! {
    /// A guarded future, and the rules that judge its result.
    #[must_use = "futures do nothing unless polled"]
    pub struct Judged<C: AsCircuit, F, R, L: MaybeTimeout> {
        #[pin]
        guarded: AdmitFuture<C, F, L::Timer>,
        classifiers: R,
    }
}

impl<C: AsCircuit, F, R, L: MaybeTimeout> Judged<C, F, R, L> {
    #[inline(always)]
    pub(crate) fn new(guarded: AdmitFuture<C, F, L::Timer>, classifiers: R) -> Self {
        Self { guarded, classifiers }
    }
}

impl<T, E, C: AsCircuit, F, R, L: MaybeTimeout> Future for Judged<C, F, R, L>
where
    F: Future<Output = Result<T, E>>,
    R: Classify<Fallible<T, E>>,
{
    type Output = Result<T, Cause<E>>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        Poll::Ready(std::task::ready!(this.guarded.poll(context)).direct(this.classifiers))
    }
}

impl<C: AsCircuit, F, R, L: MaybeTimeout> fmt::Debug for Judged<C, F, R, L> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CallFuture").finish_non_exhaustive()
    }
}
