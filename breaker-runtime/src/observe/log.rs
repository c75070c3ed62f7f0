//! The `tracing` events. Users' text is written with `Debug`, to prevent log injection.
#![cfg_attr(not(feature = "tracing"), allow(unused_variables))]

use super::{Change, Mode, State};

/// The target of the events that show the text of an error, which may hold secrets.
#[cfg(feature = "tracing")]
const ERRORS: &str = "breaker_runtime::errors";

macro_rules! event {
    (target: $target:expr, $level:ident, $($rest:tt)*) => {
        #[cfg(feature = "tracing")]
        tracing::event!(target: $target, tracing::Level::$level, $($rest)*)
    };
    ($level:ident, $($rest:tt)*) => {
        event!(target: "breaker_runtime", $level, $($rest)*)
    };
}

#[cfg(feature = "redis")]
pub(crate) use event;

pub fn transition(breaker: &str, change: &Change, error: Option<&str>, missed: u64) {
    let Change { from, to, reason, .. } = change;
    #[cfg(feature = "tracing")]
    let key = change.key.as_deref().map(tracing::field::debug);
    if missed > 0 {
        event!(WARN, ?breaker, missed, "transitions were dropped, because a listener is slow");
    }
    if let (State::Open, Some(wait)) = (to, change.wait) {
        event!(WARN, ?breaker, key, %from, %to, %reason, ?wait, "circuit opened");
    } else {
        event!(INFO, ?breaker, key, %from, %to, %reason, "circuit is {to}");
    }
    if let Some(error) = error {
        event!(target: ERRORS, DEBUG, ?breaker, key, ?error, "this error opened the circuit");
    }
}

pub fn wants_error_text() -> bool {
    #[cfg(feature = "tracing")]
    return tracing::event_enabled!(target: ERRORS, tracing::Level::DEBUG);
    #[cfg(not(feature = "tracing"))]
    false
}

pub fn mode(breaker: &str, mode: Mode) {
    event!(INFO, ?breaker, ?mode, "mode set");
}

#[inline]
pub fn fallback(breaker: &smol_str::SmolStr, cause: impl FnOnce() -> String) {
    event!(target: ERRORS, DEBUG, ?breaker, cause = ?cause(), "fallback answers");
}

/// The counts are those since the last such warning, in the order of `CauseKind::ALL`.
pub fn fallbacks(breaker: &str, [errors, bad_replies, timeouts, open, saturated]: [u64; 5]) {
    event!(
        WARN,
        ?breaker,
        errors,
        bad_replies,
        timeouts,
        open,
        saturated,
        "fallbacks are answering"
    );
}
