//! What the attribute's expansion calls. Not part of the API.
//!
//! A macro sees spelling, not types, so it leaves each question about a type to a [`Probe`].
#![allow(missing_docs, missing_debug_implementations)]

mod answer;
mod boxed;
#[cfg(feature = "tokio")]
mod carry;
mod constants;
mod probe;
mod returns;
mod shape;

pub use crate::breaker::{Declaration, Listed};
pub use crate::call::NoTimeout;
pub use crate::observe::{text_of, text_with_sources};
pub use crate::{__declare as declare, __fits as fits};
pub use answer::{Step, apply};
pub use breaker_options::{Callers, Options, Placement, Setting, Value};
#[cfg(feature = "tokio")]
pub use carry::Copied;
pub use constants::{count, window};
pub use core::any::type_name_of_val;
pub use core::option::Option::{None, Some};
pub use core::result::Result::{Err, Ok};
pub use core::time::Duration;
pub use inventory::submit;
pub use probe::{Probe, never};
pub use shape::{Absent, Called, Given, spare};
pub use std::boxed::Box;

use crate::breaker::Breaker;
use crate::call::Call;
use crate::circuit::{Borrowed, CircuitRef};
use std::fmt::Display;

/// Keeps a [`Declaration`] in a static that the registry lists, and gives a reference to it.
#[doc(hidden)]
#[macro_export]
macro_rules! __declare {
    ($declaration:expr) => {{
        static __BREAKER: $crate::__private::Declaration = $declaration;
        $crate::__private::submit!($crate::__private::Listed(&__BREAKER));
        &__BREAKER
    }};
}

#[inline(always)]
pub const fn breaker(declaration: &'static Declaration) -> Breaker {
    Breaker::declared(declaration)
}

#[inline(always)]
pub fn call(declaration: &'static Declaration) -> Call<Borrowed<'static>> {
    Call(declaration.circuit())
}

#[inline(always)]
pub fn borrowed_call(breaker: &Breaker) -> Call<Borrowed<'_>> {
    Call(breaker.circuit())
}

#[inline(always)]
pub fn owned_call(breaker: &Breaker) -> Call<CircuitRef<'static>> {
    Call(breaker.owned_circuit())
}

#[inline(always)]
pub fn keyed_call(breaker: &Breaker, key: &(impl Display + ?Sized)) -> Call<CircuitRef<'static>> {
    Call(breaker.keyed_circuit(key))
}

/// Makes a closure without `move` capture even a `Copy` value by value.
pub struct Moved<T>(pub T);

impl<T> Moved<T> {
    #[inline(always)]
    pub fn take(self) -> T {
        self.0
    }
}
