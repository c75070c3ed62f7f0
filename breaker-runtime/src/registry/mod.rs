//! Finds, watches and reconfigures the breakers of this process.
//!
//! Inside a sandbox, all of this applies only to the sandbox's breakers.

pub(crate) mod declarations;
pub(crate) mod instance;
mod lookup;
#[cfg(feature = "serde")]
pub(crate) mod overrides;

#[cfg(feature = "serde")]
#[doc(no_inline)]
pub use crate::Overrides;
pub use crate::error::LookupError;
#[cfg(feature = "serde")]
pub use overrides::configure;

use crate::breaker::Breaker;
use crate::observe::{Subscription, Transition};
use breaker_options::Callers;
use instance::Registry;

/// Lists every breaker, sorted by name.
///
/// A declared breaker is listed even before its first call, and a built one until it is dropped.
#[must_use]
pub fn all() -> Vec<Breaker> {
    let mut all = Registry::current().entries();
    all.retain(|breaker| breaker.inner().placement.callers != Callers::TimeoutOnly);
    all
}

/// Finds the breaker with this name, or with a path that ends in it, such as `Client::fetch`.
///
/// Letter case matters only if two names differ in nothing else.
///
/// # Errors
///
/// No breaker matches, or several do. The error lists the similar or the matching names.
pub fn get(name: &str) -> Result<Breaker, LookupError> {
    let inners: Vec<_> =
        all().iter().map(|breaker| (breaker.clone(), breaker.inner().into_owned())).collect();
    let candidates: Vec<_> =
        inners.iter().map(|(_, inner)| (&*inner.core().name, inner.location)).collect();
    let whole_name = lookup::resolve(&candidates, name)?;
    let mut found = inners.iter().filter(|(_, inner)| inner.core().name == whole_name);
    match (found.next(), found.next()) {
        (Some((only, _)), None) => Ok(only.clone()),
        _ => Err(lookup::ambiguous(
            name,
            candidates.into_iter().filter(|(name, _)| *name == whole_name),
        )),
    }
}

/// Calls `listener` once for each transition of every breaker, in order for each breaker.
///
/// It runs outside every lock, usually on the thread that caused the transition, so keep it quick.
pub fn on_transition(listener: impl Fn(&Transition) + Send + Sync + 'static) -> Subscription {
    Registry::current().listeners.add(listener)
}
