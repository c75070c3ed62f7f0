//! Keeps the receiver and the arguments for a fallback, and passes them to it.

use super::dispatch::Dispatch;
use crate::error::Cause;
use std::marker::PhantomData;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

/// Clones an owned argument before the call, so that an option can use it after the body.
#[inline]
pub fn clone_for_fallback<T: CloneForFallback>(argument: &T) -> T {
    argument.clone_for_fallback()
}

/// `Clone`, with an error message of our own.
#[diagnostic::on_unimplemented(
    message = "a fallback or classifier needs its own copy of this `{Self}`, which is not `Clone`",
    label = "the body takes the original",
    note = "derive `Clone`, take it by reference or in an `Arc`, or leave it out of the options"
)]
pub trait CloneForFallback {
    #[must_use]
    fn clone_for_fallback(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> CloneForFallback for T {
    #[inline]
    fn clone_for_fallback(&self) -> Self {
        self.clone()
    }
}

/// A tuple of references, such as `(&A, &B)`. Its `Values` are `(A, B)`.
pub trait References {
    type Values;
}

/// Takes the place of arguments that a fallback cannot have. No function accepts it.
pub struct NoArguments;

impl References for NoArguments {
    type Values = Self;
}

/// Three tuples, `(receiver, arguments, cause)`, whose elements in order are the parameters of `F`.
pub trait Parameters<F> {
    type Output;
    fn pass_to(self, fallback: F) -> Self::Output;
}

/// Implements [`Parameters`] and [`References`] for each number of arguments up to the given one.
macro_rules! parameters {
    ([$($receiver:ident)?] [$($argument:ident)*] [$($cause:ident)?]) => {
        #[allow(non_snake_case)]
        impl<Fallback, Output, $($receiver,)? $($argument,)* $($cause,)?> Parameters<Fallback>
            for (($($receiver,)?), ($($argument,)*), ($($cause,)?))
        where
            Fallback: FnOnce($($receiver,)? $($argument,)* $($cause,)?) -> Output,
        {
            type Output = Output;

            #[inline]
            fn pass_to(self, fallback: Fallback) -> Output {
                let (($($receiver,)?), ($($argument,)*), ($($cause,)?)) = self;
                fallback($($receiver,)? $($argument,)* $($cause,)?)
            }
        }
    };
    ($($first:ident $($rest:ident)*)?) => {
        impl<$($first, $($rest,)*)?> References for ($(&$first, $(&$rest,)*)?) {
            type Values = ($($first, $($rest,)*)?);
        }
        parameters!([] [$($first $($rest)*)?] []);
        parameters!([] [$($first $($rest)*)?] [Why]);
        parameters!([This] [$($first $($rest)*)?] []);
        parameters!([This] [$($first $($rest)*)?] [Why]);
        $(parameters!($($rest)*);)?
    };
}
parameters!(A B C D E F G H I J K L M N O P);

/// The fallback does not take this part, so nothing is cloned or kept for it.
#[derive(Clone, Copy)]
pub struct Skip;

impl Skip {
    #[inline]
    pub fn keep<T>(self, _: &T) {}

    #[inline]
    pub fn pass<S: ?Sized, T>(self, _: &mut Option<T>, _: Dispatch<0, S>) {}
}

/// The fallback takes this part as the function did.
#[derive(Clone, Copy)]
pub struct Take;

impl Take {
    #[inline]
    pub fn keep<T: CloneForFallback>(self, argument: &T) -> T {
        argument.clone_for_fallback()
    }

    #[inline]
    pub fn pass<S: ?Sized, T>(self, receiver: &mut Option<T>, _: Dispatch<0, S>) -> (T,) {
        (receiver.take().expect("the receiver is passed once"),)
    }
}

/// The fallback takes `&self`, whatever the function's receiver is.
#[derive(Clone, Copy)]
pub struct AsSelf;

impl AsSelf {
    #[inline]
    pub fn keep<T: CloneForFallback>(self, receiver: &T) -> T {
        receiver.clone_for_fallback()
    }

    #[inline]
    pub fn pass<S: ?Sized, T: ReceiverOf<S>>(
        self,
        receiver: &mut Option<T>,
        _: Dispatch<0, S>,
    ) -> (&S,) {
        (receiver.as_ref().expect("the receiver is passed once").as_self(),)
    }
}

/// The types that `self` can have in a method of `S`.
pub trait ReceiverOf<S: ?Sized> {
    fn as_self(&self) -> &S;
}

macro_rules! receivers {
    ($($receiver:ty),*) => {$(
        impl<S: ?Sized> ReceiverOf<S> for $receiver {
            #[inline]
            fn as_self(&self) -> &S {
                self
            }
        }
    )*};
}
receivers!(S, &S, &mut S, Box<S>, Rc<S>, Arc<S>, &Rc<S>, &Arc<S>);
receivers!(Pin<&S>, Pin<&mut S>, Pin<Box<S>>, Pin<Arc<S>>);

/// The path is not a function that fits, so it is used as a constant.
pub struct Constant;

/// What the fallback does with the receiver, the arguments and the cause, whose error is `E`.
pub struct Shape<Receiver, Arguments, Why, E> {
    pub receiver: Receiver,
    pub arguments: Arguments,
    cause: PhantomData<fn(Why, E)>,
}

impl<Receiver, Arguments, Why, E> Shape<Receiver, Arguments, Why, E> {
    #[inline(always)]
    pub(super) const fn new(receiver: Receiver, arguments: Arguments) -> Self {
        Self { receiver, arguments, cause: PhantomData }
    }
}

/// Defines `call` for one shape. It passes the parts `$passed`, whose type is `$parameters`.
macro_rules! call {
    ($arguments:ident $why:ident: |$r:ident, $a:pat_param, $c:pat_param| $passed:expr => $parameters:ty) => {
        impl<Receiver, E> Shape<Receiver, $arguments, $why, E> {
            #[inline]
            pub fn call<F, R, A, Output>(&self, fallback: F, $r: R, $a: A, $c: Cause<E>) -> Output
            where
                $parameters: Parameters<F, Output = Output>,
            {
                $passed.pass_to(fallback)
            }
        }
    };
}
call!(Take Take: |receiver, arguments, cause| (receiver, arguments, (cause,)) => (R, A, (Cause<E>,)));
call!(Take Skip: |receiver, arguments, _| (receiver, arguments, ()) => (R, A, ()));
call!(Skip Take: |receiver, _, cause| (receiver, (), (cause,)) => (R, (), (Cause<E>,)));
call!(Skip Skip: |receiver, _, _| (receiver, (), ()) => (R, (), ()));

impl<E> Shape<Skip, Skip, Constant, E> {
    #[inline]
    pub fn call<F, A>(&self, constant: F, (): (), _: A, _: Cause<E>) -> F {
        constant
    }
}
