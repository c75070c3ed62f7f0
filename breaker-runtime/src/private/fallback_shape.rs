//! Finds which parameters `fallback = path` takes: the receiver, the arguments and the cause.

use super::dispatch::{Dispatch, never, ranks};
use super::fallback_args::{AsSelf, Constant, Parameters, References, Shape, Skip, Take};
use crate::error::Cause;
use std::marker::PhantomData;

/// A fallback `F`, and the arguments `A` and the error `E` that it could be given.
pub struct Offer<F, A, E>(PhantomData<(F, A, E)>);

/// The same in a method, whose receiver has the type `R`. `S` is `&Self`.
pub struct MethodOffer<S, F, R, A, E>(PhantomData<(S, F, R, A, E)>);

/// The pointer only shows the type `F`.
#[inline(always)]
pub fn offer<F, A: References, E>(_: *const F, _: A) -> Dispatch<0, Offer<F, A::Values, E>> {
    Dispatch::NEW
}

#[inline(always)]
pub fn offer_to_method<S, F, R, A: References, E>(
    _: *const F,
    _: &R,
    _: A,
) -> Dispatch<0, MethodOffer<S, F, R, A::Values, E>> {
    Dispatch::NEW
}

/// Shows the type that a closure returns, without calling it.
#[inline(always)]
pub fn output_of<F>(_: &impl FnOnce() -> F) -> *const F {
    std::ptr::null()
}

ranks!([S, F, R, A, E] MethodOffer<S, F, R, A, E>: 5 6 7 8 9 10 11 12);

/// Each row is a rank, then what is done with the receiver, the arguments and the cause, then the
/// parameters that `F` must have for that. If no row fits, the path may still be a constant.
macro_rules! shapes {
    ($generics:tt $offer:ty; $($rank:literal $receiver:ident $arguments:ident $cause:ident $parameters:ty;)* else $last:literal) => {
        $(shapes!(@row $generics $offer; $rank $receiver $arguments $cause $parameters);)*
        shapes!(@last $generics $offer; $last);
    };
    (@row [$($generic:ident)*] $offer:ty; $rank:literal $receiver:ident $arguments:ident $cause:ident $parameters:ty) => {
        impl<$($generic),*> Dispatch<$rank, $offer> where $parameters: Parameters<F> {
            #[inline(always)]
            pub fn shape(&self) -> Shape<$receiver, $arguments, $cause, E> {
                Shape::new($receiver, $arguments)
            }

            #[inline(always)]
            pub fn shape_or_constant(&self) -> Shape<$receiver, $arguments, $cause, E> {
                self.shape()
            }
        }
    };
    (@last [$($generic:ident)*] $offer:ty; $rank:literal) => {
        impl<$($generic),*> Dispatch<$rank, $offer> {
            pub fn shape<Unknown>(&self) -> Unknown where F: FallbackFits<A> {
                never()
            }

            #[inline(always)]
            pub fn shape_or_constant(&self) -> Shape<Skip, Skip, Constant, E> {
                Shape::new(Skip, Skip)
            }
        }
    };
}

// The first row that fits wins. A function has one number of parameters, so the order only matters
// among rows of equal length: the receiver wins over an argument, and an argument over the cause.
shapes! {
    [F A E] Offer<F, A, E>;
    0 Skip Skip Skip ((), (), ());
    1 Skip Take Skip ((), A, ());
    2 Skip Take Take ((), A, (Cause<E>,));
    3 Skip Skip Take ((), (), (Cause<E>,));
    else 4
}

shapes! {
    [S F R A E] MethodOffer<S, F, R, A, E>;
    0 Skip Skip Skip ((), (), ());
    1 Take Take Take ((R,), A, (Cause<E>,));
    2 AsSelf Take Take ((S,), A, (Cause<E>,));
    3 Take Take Skip ((R,), A, ());
    4 AsSelf Take Skip ((S,), A, ());
    5 Skip Take Take ((), A, (Cause<E>,));
    6 Skip Take Skip ((), A, ());
    7 Take Skip Take ((R,), (), (Cause<E>,));
    8 AsSelf Skip Take ((S,), (), (Cause<E>,));
    9 Take Skip Skip ((R,), (), ());
    10 AsSelf Skip Skip ((S,), (), ());
    11 Skip Skip Take ((), (), (Cause<E>,));
    else 12
}

#[diagnostic::on_unimplemented(
    message = "the fallback does not take this function's arguments",
    label = "must take all of them or none, then the `Cause` or not",
    note = "the fallback is `{Self}`, and the arguments are `{Arguments}`",
    note = "to borrow, convert or pick arguments, write the call out, as in `fallback = cached(&city)`"
)]
pub trait FallbackFits<Arguments> {}
