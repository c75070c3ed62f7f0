//! What each circuit breaker option may hold, and how its text is read.
//!
//! The attribute reads options while compiling; the builder and overrides read them while running.
//! A procedural macro crate can export nothing but macros, so the rules that all three obey live
//! here. Depend on `breaker-runtime`: this crate has no stable interface.

mod options;
mod placement;
mod setting;
mod spelling;
mod text;

pub use options::{MAX_DURATION, Options, Settings, Window, check_name};
pub use placement::{Callers, Misplaced, Placement};
pub use setting::{Setting, Value};
pub use spelling::{nearest, suggest, unknown_option};
