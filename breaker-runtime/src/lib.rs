//! A circuit breaker as one attribute, for sync and async functions.
//!
//! ```
//! use breaker_runtime::circuit_breaker;
//!
//! fn default_temp() -> f64 {
//!     0.0
//! }
//!
//! #[circuit_breaker(max_failures = 3, reset = "5s", fallback = default_temp)]
//! fn current_temperature(city: &str) -> std::io::Result<f64> {
//!     Err(std::io::Error::other(format!("no station in {city} answers")))
//! }
//!
//! assert_eq!(current_temperature("Oslo")?, 0.0);
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! After three failures in a row the circuit opens, and calls go straight to the fallback. Five
//! seconds later one call is let through as a probe, and its success closes the circuit.
//!
//! Leave out `max_failures` and `reset`, and the breaker tunes itself to the traffic that it sees.
//!
//! The [`guide`] is the manual, and [`circuit_breaker`] lists the options. [`Breaker`] does the same
//! without the attribute. [`registry`] finds, watches and reconfigures breakers while the program runs.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `tokio` (default) | `timeout`, under any executor or none |
//! | `tracing` (default) | An event for each transition, and for each cause that a fallback absorbs |
//! | `serde` | `Overrides`, `Options`, and `Serialize` for [`Snapshot`] |
//! | `metrics` | The `metrics` module: state and totals under Prometheus naming |
//! | `stream` | `stream = true` and `Guard::call_stream`: a stream of results as one call |
//! | `tower` | The `tower` module: a layer |
//! | `redis` | The `fleet` module: state shared among replicas |
//! | `redis-rustls`, `redis-native-tls` | The same, with TLS through that library. Choose one |
//! | `test-util` | The `testing` module: fresh breakers and a fake clock |
#![warn(missing_docs)]
// On docs.rs, each item shows the feature that it needs.
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
compile_error!(
    "breaker-runtime does not support wasm32-unknown-unknown, because std has no clock there. \
     Make the dependency and the attribute conditional; see the manual's page on platforms"
);

mod breaker;
mod call;
mod circuit;
mod error;
mod observe;
mod sync;
mod time;

#[cfg(feature = "redis")]
pub mod fleet;
#[cfg(all(doc, not(doctest)))]
pub mod guide;
#[cfg(feature = "metrics")]
pub mod metrics;
pub mod registry;
#[cfg(feature = "test-util")]
pub mod testing;
#[cfg(feature = "tower")]
pub mod tower;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

pub use breaker::{Breaker, Builder, CallFuture, Guard, Snapshot};
pub use breaker_macros::circuit_breaker;
pub use breaker_options::{Settings, Window};
#[cfg(feature = "stream")]
pub use call::CallStream;
pub use call::{Classifiers, MaybeTimeout, NoTimeout, Permit, Rules, Unset};
pub use error::{BreakerError, Cause, ConfigError};
pub use observe::{Mode, Reason, State, Subscription, Transition};
#[cfg(feature = "serde")]
pub use registry::overrides::{Options, Overrides};
