//! Every `tracing` event. Users' text is written with `Debug`, so a line break forges no line.
#![cfg_attr(not(feature = "tracing"), allow(unused_variables))]

use crate::observe::{Mode, State};

macro_rules! event {
    ($level:ident, $($rest:tt)*) => {
        #[cfg(feature = "tracing")]
        tracing::event!(target: "breaker_runtime", tracing::Level::$level, $($rest)*)
    };
}

pub fn transition(breaker: &str, key: Option<&str>, from: State, to: State) {
    #[cfg(feature = "tracing")]
    let key = key.map(tracing::field::debug);
    if to == State::Open {
        event!(WARN, ?breaker, key, %from, %to, "circuit opened");
    } else {
        event!(INFO, ?breaker, key, %from, %to, "circuit is {to}");
    }
}

pub fn mode(breaker: &str, mode: Mode) {
    event!(INFO, ?breaker, ?mode, "mode set");
}

#[inline]
pub fn fallback(breaker: &smol_str::SmolStr, cause: impl FnOnce() -> String) {
    event!(DEBUG, ?breaker, cause = ?cause(), "fallback answers");
}

#[cfg(feature = "redis")]
pub fn fleet_connected() {
    event!(INFO, "connected to the fleet");
}

#[cfg(feature = "redis")]
pub fn fleet_away(cause: &str) {
    event!(WARN, ?cause, "the fleet's server is away; breakers act alone");
}

#[cfg(feature = "redis")]
pub fn fleet_skipped(record: &str, fault: &str) {
    event!(WARN, ?record, ?fault, "fleet record skipped");
}
