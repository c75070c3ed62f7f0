//! Finds, watches and reconfigures the process's breakers.
//!
//! Inside a sandbox, all of this applies to the sandbox's breakers alone.

pub(crate) mod instance;
mod lookup;
#[cfg(feature = "serde")]
mod overrides;

pub use crate::error::LookupError;
#[cfg(feature = "serde")]
pub use overrides::{Overrides, configure};

use crate::breaker::Breaker;
use crate::observe::{Subscription, Transition};
use breaker_options::Callers;
use instance::Registry;

/// Every breaker, by name: declared ones even before their first call, built ones while they live.
#[must_use]
pub fn all() -> Vec<Breaker> {
    let mut all = lookup::everything();
    all.retain(|breaker| breaker.inner().placement.callers != Callers::TimeoutOnly);
    all
}

/// The breaker with this name, or whose path ends so, as in `Client::fetch`. Letter case matters
/// only where it tells two apart.
///
/// # Errors
///
/// No breaker matches, or several do. The error lists the near or rival names.
pub fn get(name: &str) -> Result<Breaker, LookupError> {
    lookup::find(&all(), name).cloned()
}

/// Calls `listener` for each transition of every breaker, once, and in order for each breaker.
///
/// It runs outside every lock, mostly on a thread that caused a transition, and should be quick.
pub fn on_transition(listener: impl Fn(&Transition) + Send + Sync + 'static) -> Subscription {
    Registry::current().listeners.add(listener)
}
