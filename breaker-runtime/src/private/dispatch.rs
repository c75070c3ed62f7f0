//! Chooses a method by the traits that a type has. Everything in `private` rests on this trick.
//!
//! A macro sees how a type is written, but not what it is. So the expansion calls a method on a
//! `Dispatch<0, T>`, and lets the compiler's method lookup choose. Lookup skips an impl whose bounds
//! `T` does not meet, and then follows `Deref` to the next rank:
//!
//! ```
//! # use std::{fmt::Display, marker::PhantomData, ops::Deref};
//! struct Dispatch<const RANK: u8, T>(PhantomData<T>);
//!
//! impl<T> Deref for Dispatch<0, T> {
//!     type Target = Dispatch<1, T>;
//!     fn deref(&self) -> &Dispatch<1, T> { &Dispatch(PhantomData) }
//! }
//!
//! impl<T: Display> Dispatch<0, T> {
//!     fn describe(&self) -> &str { "has text" }
//! }
//!
//! impl<T> Dispatch<1, T> {
//!     fn describe(&self) -> &str { "has no text" }
//! }
//!
//! assert_eq!(Dispatch::<0, String>(PhantomData).describe(), "has text");
//! assert_eq!(Dispatch::<0, Vec<u8>>(PhantomData).describe(), "has no text");
//! ```
//!
//! The choice is made where the call is written. That is why the expansion makes these calls, and a
//! generic function of the runtime cannot.
//!
//! # Refusing a type
//!
//! Where a type is a mistake, the last rank's method has a `where` clause on a trait that nothing
//! implements. The `on_unimplemented` of that trait is the error message. Such a method often returns
//! a type parameter, `Unknown`, that cannot be inferred. The compiler then reports no further errors
//! about the code that uses the result.

use std::marker::PhantomData;

pub struct Dispatch<const RANK: u8, T: ?Sized>(pub(super) PhantomData<fn() -> *const T>);

impl<const RANK: u8, T: ?Sized> Clone for Dispatch<RANK, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<const RANK: u8, T: ?Sized> Copy for Dispatch<RANK, T> {}

impl<T: ?Sized> Dispatch<0, T> {
    pub const NEW: Self = Self(PhantomData);

    #[inline(always)]
    pub const fn of(_: &T) -> Self {
        Self::NEW
    }
}

/// Links each rank to the next one, for the given type.
macro_rules! ranks {
    ([$($generic:tt)*] $ty:ty: $rank:literal $next:literal $($rest:literal)*) => {
        impl<$($generic)*> std::ops::Deref for Dispatch<$rank, $ty> {
            type Target = Dispatch<$next, $ty>;

            #[inline(always)]
            fn deref(&self) -> &Self::Target {
                &Dispatch(std::marker::PhantomData)
            }
        }
        ranks!([$($generic)*] $ty: $next $($rest)*);
    };
    ($generics:tt $ty:ty: $last:literal) => {};
}
pub(super) use ranks;

// The compiler follows the whole chain at every lookup, so each rank adds to users' build time.
ranks!([T: ?Sized] T: 0 1 2 3 4 5);

/// A value of any type, for code that only guides type inference and never runs.
#[must_use]
pub fn never<T>() -> T {
    unreachable!("code that only guides type inference was run")
}
