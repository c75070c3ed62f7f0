//! A function means with the attribute what it meant without it.
//!
//! Compiled under the strictest lints, so that any warning of the expansion's own fails CI.
#![deny(clippy::pedantic, clippy::nursery, rust_2018_idioms, unused, unused_qualifications)]
// What these tests' own toy functions set off, with or without the attribute.
#![allow(clippy::future_not_send, clippy::unnecessary_wraps, clippy::unused_async)]
#![allow(clippy::trivially_copy_pass_by_ref, clippy::duration_suboptimal_units)]

mod fallbacks;
mod futures;
mod impl_blocks;
mod last_error;
mod lints;
mod literals;
mod macros;
mod options;
mod patterns;
mod receivers;
mod signatures;
mod stacking;
mod streams;
mod weight;
mod workers;

use breaker_runtime::BreakerError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Error {
    Down,
    Refused,
}

impl From<BreakerError> for Error {
    fn from(_: BreakerError) -> Self {
        Self::Refused
    }
}

type Reply<T = u8> = Result<T, Error>;

/// What two calls give under `max_failures = 1`, if the attribute guards them.
const TRIPS: [Reply; 2] = [Err(Error::Down), Err(Error::Refused)];

const fn down<T>() -> Reply<T> {
    Err(Error::Down)
}

const fn send<T: Send>(value: T) -> T {
    value
}
