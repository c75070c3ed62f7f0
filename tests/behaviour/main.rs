//! The runtime's behaviour, a module for each topic. One binary, so that it links once.

mod support;

mod direct;
mod errors;
mod keys;
mod listeners;
mod rates;
mod real_clock;
mod registry;
mod slots;
mod states;

#[cfg(feature = "tokio")]
mod async_timeouts;
#[cfg(feature = "tower")]
mod layer;
#[cfg(feature = "tower")]
mod layer_readiness;
#[cfg(feature = "tracing")]
mod logs;
#[cfg(feature = "metrics")]
mod metrics;
#[cfg(all(feature = "serde", feature = "test-util"))]
mod override_names;
#[cfg(feature = "serde")]
mod overrides;
#[cfg(feature = "test-util")]
mod sandbox;
#[cfg(feature = "tokio")]
mod self_tuning;
#[cfg(feature = "tokio")]
mod sync_timeouts;
#[cfg(feature = "tokio")]
mod traffic;
#[cfg(feature = "test-util")]
mod tuned_controls;
#[cfg(feature = "tokio")]
mod tuned_limits;
#[cfg(any(feature = "test-util", feature = "tokio"))]
mod waits;

#[cfg(any(feature = "test-util", feature = "tokio"))]
mod cancellation;
#[cfg(any(feature = "test-util", feature = "tokio"))]
mod nesting;
#[cfg(any(feature = "test-util", feature = "tokio"))]
mod reasons;
#[cfg(all(feature = "tokio", target_os = "linux"))]
mod shortages;
#[cfg(any(feature = "test-util", feature = "tokio"))]
mod slow_calls;
#[cfg(all(feature = "stream", feature = "tokio"))]
mod streams;
