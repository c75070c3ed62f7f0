//! The fleet's `tracing` events. Text from outside is written with `Debug`, to prevent log injection.
#![cfg_attr(not(feature = "tracing"), allow(unused_variables))]

pub fn connected() {
    #[cfg(feature = "tracing")]
    tracing::info!(target: "breaker_runtime", "connected to the fleet");
}

pub fn away(cause: &str) {
    #[cfg(feature = "tracing")]
    tracing::warn!(target: "breaker_runtime", ?cause, "the fleet's server is away; breakers act alone");
}

pub fn skipped(record: &str, fault: &str) {
    #[cfg(feature = "tracing")]
    tracing::warn!(target: "breaker_runtime", ?record, ?fault, "fleet record skipped");
}
