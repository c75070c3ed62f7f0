//! What the attribute's expansion calls. Not part of the API.
//!
//! A macro does not know types, so it leaves each question about one to a [`Dispatch`]. Read
//! `dispatch.rs` first.
#![allow(missing_docs, missing_debug_implementations)]

mod classifiers;
mod constants;
mod dispatch;
mod error_text;
mod fallback_args;
mod fallback_shape;
mod fallback_value;
mod futures;
mod keys;
mod returns;
#[cfg(feature = "stream")]
mod streams;
#[cfg(feature = "tokio")]
mod worker_args;

pub use crate::__list as list;
pub use crate::breaker::{Declaration, Name};
pub use crate::call::NoTimeout;
pub use crate::registry::declarations::BREAKERS_0_2 as BREAKERS;
pub use breaker_options::{Callers, Setting, Value};
pub use constants::{count, nanos, require, window};
pub use dispatch::{Dispatch, never};
pub use fallback_args::{NoArguments, clone_for_fallback};
pub use fallback_shape::{offer, offer_to_method, output_of};
pub use fallback_value::{MaybeAsync, apply};
pub use futures::{left, right, start_inside, with_output};
pub use linkme;
#[cfg(feature = "stream")]
pub use streams::{one_error_type, rebox, unboxed};

// The user's code may have given these names another meaning.
pub use std::any::type_name;
pub use std::boxed::Box;
pub use std::convert::identity;
pub use std::option::Option::Some;
pub use std::pin::pin;
pub use std::result::Result::{self, Err, Ok};

use crate::breaker::{Breaker, Key};
use crate::call::Call;
use crate::circuit::{Borrowed, CircuitRef};
use std::fmt::Display;
use std::time::Duration;

#[inline(always)]
pub const fn breaker(declaration: &'static Declaration) -> Breaker {
    Breaker::declared(declaration)
}

/// Checks the type of a `timeout` that is an expression.
#[inline(always)]
pub fn timeout(length: Duration) -> Duration {
    length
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
pub fn keyed_call(
    breaker: &Breaker,
    key: Key<'_, impl Display + ?Sized>,
) -> Call<CircuitRef<'static>> {
    Call(breaker.keyed_circuit(key))
}

/// An argument on its way into the body. It is never `Copy`, so even a closure without `move`
/// captures it by value.
pub struct Moved<T>(pub T);

impl<T> Moved<T> {
    #[inline(always)]
    pub fn take(self) -> T {
        self.0
    }
}
