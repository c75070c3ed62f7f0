//! Reads settings that are constant expressions.
//!
//! A count may have any integer type. No trait method can be called in a `const`, so the traits here
//! only check the type. Their `Output` is unknown for a wrong type, which prevents a second error.

use crate::breaker::options_from;
use breaker_options::{Setting, Value};
use std::time::Duration;

/// A duration that was written as a literal.
#[must_use]
pub const fn nanos(nanos: u64) -> Value {
    Value::Time(Duration::from_nanos(nanos))
}

/// Panics if `setting` breaks a rule. In a `const`, that is a compile error.
#[track_caller]
pub const fn require(settings: &[(Setting, Value)], setting: Setting) {
    options_from(settings).require(setting);
}

#[diagnostic::on_unimplemented(
    message = "this option takes a whole number, not `{Self}`",
    label = "not an integer"
)]
pub trait Count: Copy {
    type Output;
}

/// Keeps the cast that follows from accepting a float or a `bool`.
pub const fn count<T: Count<Output = T>>(count: T) -> T::Output {
    count
}

#[diagnostic::on_unimplemented(
    message = "`window` takes a number of calls or a `Duration`, not `{Self}`",
    label = "neither"
)]
pub trait WindowSize: Copy {
    type Output;
}

pub const fn window<T: WindowSize<Output = WindowExpr<T>>>(size: T) -> T::Output {
    WindowExpr(size)
}

pub struct WindowExpr<T>(T);

#[diagnostic::do_not_recommend]
impl WindowSize for Duration {
    type Output = WindowExpr<Self>;
}

impl WindowExpr<Duration> {
    #[must_use]
    pub const fn value(self) -> Value {
        Value::Time(self.0)
    }
}

macro_rules! counts {
    ($($integer:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Count for $integer {
            type Output = Self;
        }

        #[diagnostic::do_not_recommend]
        impl WindowSize for $integer {
            type Output = WindowExpr<Self>;
        }

        impl WindowExpr<$integer> {
            #[must_use]
            pub const fn value(self) -> Value {
                Value::Count(self.0 as i128)
            }
        }
    )*};
}
counts!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
