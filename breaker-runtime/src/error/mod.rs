//! Every error type of this crate.

mod call;
mod config;

pub use call::{BreakerError, Cause};
pub use config::{ConfigError, LookupError};
