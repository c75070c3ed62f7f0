//! Finds which parameters `fallback = path` takes: the receiver, the arguments, the cause.

use super::probe::{Probe, never};
use crate::error::Cause;
use std::marker::PhantomData;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

/// Clones a by-value argument before the call, for the fallback to see afterwards.
#[inline]
pub fn spare<T: Spare>(argument: &T) -> T {
    argument.spare()
}

#[diagnostic::on_unimplemented(
    message = "a fallback or classifier needs its own copy of this `{Self}`, which is not `Clone`",
    label = "the body takes the original",
    note = "derive `Clone`, take it by reference or in an `Arc`, or leave it out of the options"
)]
pub trait Spare {
    #[must_use]
    fn spare(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Spare for T {
    #[inline]
    fn spare(&self) -> Self {
        self.clone()
    }
}

/// A receiver that the function has, and a reference to its `Self`.
pub struct Given<Receiver, Lent>(PhantomData<(Receiver, Lent)>);

impl<Receiver, Lent> Given<Receiver, Lent> {
    pub fn new(_: Receiver) -> Self {
        never()
    }
}

/// Stands for a receiver or arguments that cannot be offered.
pub struct Absent;

/// A fallback `F`, and what it could be given.
pub struct Offer<F, Receiver, Arguments, E>(PhantomData<(F, Receiver, Arguments, E)>);

impl<F, Receiver, Arguments, E> Probe<0, Offer<F, Receiver, Arguments, E>> {
    /// Called in a dead branch, for the types of values that the body will take.
    pub fn offer(
        self,
        _: impl FnOnce() -> F,
        _: Receiver,
        _: Arguments,
    ) -> std::convert::Infallible {
        never()
    }
}

/// `(receiver, arguments, cause)`, each a tuple, as the parameters of `F`.
pub trait Parameters<F> {
    type Answer;
    fn pass_to(self, fallback: F) -> Self::Answer;
}

macro_rules! parameters {
    ([$($receiver:ident)?] [$($argument:ident)*] [$($cause:ident)?]) => {
        #[allow(non_snake_case)]
        impl<Fallback, Answer, $($receiver,)? $($argument,)* $($cause,)?> Parameters<Fallback>
            for (($($receiver,)?), ($($argument,)*), ($($cause,)?))
        where
            Fallback: FnOnce($($receiver,)? $($argument,)* $($cause,)?) -> Answer,
        {
            type Answer = Answer;

            #[inline]
            fn pass_to(self, fallback: Fallback) -> Answer {
                let (($($receiver,)?), ($($argument,)*), ($($cause,)?)) = self;
                fallback($($receiver,)? $($argument,)* $($cause,)?)
            }
        }
    };
    ($($first:ident $($rest:ident)*)?) => {
        parameters!([] [$($first $($rest)*)?] []);
        parameters!([] [$($first $($rest)*)?] [Why]);
        parameters!([This] [$($first $($rest)*)?] []);
        parameters!([This] [$($first $($rest)*)?] [Why]);
        $(parameters!($($rest)*);)?
    };
}
parameters!(A B C D E F G H I J K L M N O P);

/// The fallback does not take this part, so nothing is cloned or held for it.
#[derive(Clone, Copy)]
pub struct Skip;

impl Skip {
    #[inline]
    pub fn spare<T>(self, _: &T) {}

    #[inline]
    pub fn pass<T>(self, _: T) {}

    #[inline]
    pub fn receiver<S: ?Sized, T>(self, _: &mut Option<T>, _: Probe<0, S>) {}
}

/// The fallback takes this part as the function did.
#[derive(Clone, Copy)]
pub struct Take;

impl Take {
    #[inline]
    pub fn spare<T: Spare>(self, argument: &T) -> T {
        argument.spare()
    }

    #[inline]
    pub fn pass<T>(self, part: T) -> T {
        part
    }

    #[inline]
    pub fn receiver<S: ?Sized, T>(self, held: &mut Option<T>, _: Probe<0, S>) -> (T,) {
        (held.take().unwrap_or_else(never),)
    }
}

/// The fallback takes `&self`, whatever the function's receiver is.
#[derive(Clone, Copy)]
pub struct Lend;

impl Lend {
    #[inline]
    pub fn spare<T: Spare>(self, receiver: &T) -> T {
        receiver.spare()
    }

    #[inline]
    pub fn receiver<S: ?Sized, T: Receives<S>>(
        self,
        held: &mut Option<T>,
        _: Probe<0, S>,
    ) -> (&S,) {
        (held.as_ref().unwrap_or_else(never).lend(),)
    }
}

/// The receivers of a method of `S`.
pub trait Receives<S: ?Sized> {
    fn lend(&self) -> &S;
}

macro_rules! receives {
    ($($receiver:ty),*) => {$(
        impl<S: ?Sized> Receives<S> for $receiver {
            #[inline]
            fn lend(&self) -> &S {
                self
            }
        }
    )*};
}
receives!(
    S,
    &S,
    &mut S,
    Box<S>,
    Rc<S>,
    Arc<S>,
    &Rc<S>,
    &Arc<S>,
    Pin<&S>,
    Pin<&mut S>,
    Pin<Box<S>>,
    Pin<Arc<S>>
);

/// What the fallback takes of each part.
pub struct Shape<Receiver, Arguments, Why, E> {
    pub receiver: Receiver,
    pub arguments: Arguments,
    cause: PhantomData<fn(Why, E)>,
}

impl<Receiver, Arguments, E> Shape<Receiver, Arguments, Take, E> {
    #[inline]
    pub fn call<F, R, A>(
        &self,
        fallback: F,
        receiver: R,
        arguments: A,
        cause: Cause<E>,
    ) -> <(R, A, (Cause<E>,)) as Parameters<F>>::Answer
    where
        (R, A, (Cause<E>,)): Parameters<F>,
    {
        (receiver, arguments, (cause,)).pass_to(fallback)
    }
}

impl<Receiver, Arguments, E> Shape<Receiver, Arguments, Skip, E> {
    #[inline]
    pub fn call<F, R, A>(
        &self,
        fallback: F,
        receiver: R,
        arguments: A,
        _: Cause<E>,
    ) -> <(R, A, ()) as Parameters<F>>::Answer
    where
        (R, A, ()): Parameters<F>,
    {
        (receiver, arguments, ()).pass_to(fallback)
    }
}

/// The path is no function that fits, so it is taken for a constant.
pub struct Constant;

impl<E> Shape<Skip, Skip, Constant, E> {
    #[inline]
    pub fn call<F>(&self, constant: F, (): (), (): (), _: Cause<E>) -> F {
        constant
    }
}

/// A function's shape. Where the path is spelled like a function, the expansion demands this with
/// a trait of its own, whose message can show the call written out.
pub struct Called<S>(pub S);

/// Declares that trait.
#[doc(hidden)]
#[macro_export]
macro_rules! __fits {
    ($fits:ident, $message:tt, $note:tt) => {
        #[diagnostic::on_unimplemented(message = $message, note = $note)]
        #[diagnostic::on_unimplemented(
            label = "must take all of them or none, then the `Cause` or not"
        )]
        trait $fits {
            type Same;
            fn same(self) -> Self::Same;
        }

        #[diagnostic::do_not_recommend]
        impl<__Shape> $fits for $crate::__private::Called<__Shape> {
            type Same = __Shape;

            fn same(self) -> __Shape {
                self.0
            }
        }
    };
}

/// A constant's shape.
pub struct Uncalled<S>(pub S);

macro_rules! shapes {
    ($($rank:literal [$($generic:ident)*] $offered:ty:
        $found:ident $receiver:ident $arguments:ident $why:ident $(if $parameters:ty)?;)*) => {$(
        impl<F, $($generic,)* A, E> Probe<$rank, Offer<F, $offered, A, E>>
        $(where $parameters: Parameters<F>)?
        {
            #[inline]
            pub fn shape(&self) -> $found<Shape<$receiver, $arguments, $why, E>> {
                $found(Shape { receiver: $receiver, arguments: $arguments, cause: PhantomData })
            }
        }
    )*};
}

shapes! {
    0 [R L] Given<R, L>: Called Take Take Take if ((R,), A, (Cause<E>,));
    1 [R L] Given<R, L>: Called Lend Take Take if ((L,), A, (Cause<E>,));
    2 [R L] Given<R, L>: Called Take Take Skip if ((R,), A, ());
    3 [R L] Given<R, L>: Called Lend Take Skip if ((L,), A, ());
    4 [R] R: Called Skip Take Take if ((), A, (Cause<E>,));
    5 [R] R: Called Skip Take Skip if ((), A, ());
    6 [R L] Given<R, L>: Called Take Skip Take if ((R,), (), (Cause<E>,));
    7 [R L] Given<R, L>: Called Lend Skip Take if ((L,), (), (Cause<E>,));
    8 [R L] Given<R, L>: Called Take Skip Skip if ((R,), (), ());
    9 [R L] Given<R, L>: Called Lend Skip Skip if ((L,), (), ());
    10 [R] R: Called Skip Skip Take if ((), (), (Cause<E>,));
    11 [R] R: Called Skip Skip Skip if ((), (), ());
    12 [R] R: Uncalled Skip Skip Constant;
}
