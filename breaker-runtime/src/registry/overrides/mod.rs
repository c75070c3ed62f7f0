//! Changes settings while the program runs.

mod read;

use crate::breaker::BreakerInner;
use crate::error::ConfigError;
use crate::registry::instance::Registry;
use crate::registry::lookup;
use crate::sync::lock;
use breaker_options::{Misplaced, Options, Setting};
use std::sync::Arc;

/// Settings to use in place of the declared ones: a map of breaker names to options, spelled as in
/// the attribute. Load it with any serde format, and hand it to [`configure`].
///
/// ```
/// # use breaker_runtime::{Breaker, circuit_breaker};
/// #[circuit_breaker(name = "weather")]
/// static WEATHER: Breaker;
///
/// let overrides = toml::from_str(r#"weather = { max_failures = 3, reset = "5 Seconds" }"#)?;
/// breaker_runtime::registry::configure(&overrides)?;
/// assert_eq!(WEATHER.snapshot().settings.max_failures, Some(3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides(Vec<(String, Options)>);

/// Applies `overrides`, all or nothing, and keeps every circuit's state and totals.
///
/// Each call replaces the last: what it leaves out returns to the declared value.
///
/// # Errors
///
/// A breaker is unknown or named twice, or an option could have no effect on it. Nothing has changed.
pub fn configure(overrides: &Overrides) -> Result<(), ConfigError> {
    let breakers = lookup::everything();
    let mut faults: Vec<String> = Vec::new();
    let mut changes: Vec<(Arc<BreakerInner>, &str, Options)> = Vec::new();
    for (name, given) in &overrides.0 {
        let inner = match lookup::find(&breakers, name) {
            Ok(breaker) => breaker.inner().into_owned(),
            Err(error) => {
                faults.push(error.to_string());
                continue;
            }
        };
        if let Some((_, other, _)) = changes.iter().find(|(known, ..)| Arc::ptr_eq(known, &inner)) {
            faults.push(ConfigError::problem(
                name,
                format_args!("it is also given as `{}`; keep one", other.escape_debug()),
            ));
        }
        let options = given.over(&inner.declared);
        let misplaced = Setting::ALL
            .into_iter()
            .filter(|setting| given.get(*setting).is_some())
            .filter_map(|setting| misplaced(&inner, setting, &options));
        faults.extend(
            misplaced
                .chain(options.broken_rules().map(str::to_owned))
                .map(|cause| ConfigError::problem(name, cause)),
        );
        changes.push((inner, name, options));
    }
    ConfigError::check(faults)?;

    let registry = Registry::current();
    let configuring = lock(&registry.configuring);
    let mut changed: Vec<Arc<BreakerInner>> = Vec::new();
    for inner in breakers.iter().map(|breaker| breaker.inner()) {
        let options = changes
            .iter()
            .find(|(known, ..)| Arc::ptr_eq(known, &inner))
            .map_or(&inner.declared, |(.., options)| options);
        if options.settings() != inner.core().settings() {
            inner.core().set_settings(options.settings());
            changed.push(inner.into_owned());
        }
    }
    // Listeners may run from here on.
    drop(configuring);
    for inner in changed {
        inner.spread_settings();
    }
    Ok(())
}

/// Why this breaker cannot take the option, if it cannot.
fn misplaced(inner: &BreakerInner, setting: Setting, options: &Options) -> Option<String> {
    let cause = match inner.placement.check(setting, options) {
        Ok(()) if setting == Setting::Timeout && inner.declared.get(setting).is_none() => {
            "can be overridden only where a function's attribute gives it as text, under that function's name"
        }
        Ok(()) => return None,
        Err(Misplaced::BelongsToSharedBreaker) => {
            "belongs to the breaker that this function shares; override it under that one's name"
        }
        Err(Misplaced::NeedsKey) => "has no effect on a function without `key`",
        Err(Misplaced::NeedsName) => "needs a breaker that has a `name`",
    };
    Some(format!("`{}` {cause}", setting.name()))
}
