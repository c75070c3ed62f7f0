//! Changes settings while the program runs.
//!
//! `read` parses the overrides, `resolve` matches their names to breakers, and `plan` works out the
//! settings of each breaker. This file applies the result.

mod past;
mod plan;
mod read;
mod resolve;

use crate::breaker::BreakerInner;
use crate::error::ConfigError;
use crate::observe::Mode;
use crate::registry::instance::Registry;
use crate::sync::lock;
use breaker_options::Settings;
use past::PastBreakers;
use plan::{Plan, Target};
use std::sync::Arc;

/// Settings to use in place of the declared ones: a map from breaker names to [`Options`].
///
/// Load it from any serde format, and pass it to [`configure`]. The name `"*"` stands for every
/// breaker. The manual has [the rules](crate::guide::operating#overrides).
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

impl<Name: Into<String>> FromIterator<(Name, Options)> for Overrides {
    fn from_iter<I: IntoIterator<Item = (Name, Options)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(name, options)| (name.into(), options)).collect())
    }
}

/// One breaker's settings and `mode`, deserialised from your application's own configuration.
///
/// They are written as in the attribute. Pass them to [`Builder::options`](crate::Builder::options).
///
/// ```
/// use breaker_runtime::{Breaker, Options};
///
/// #[derive(serde::Deserialize)]
/// struct Database {
///     url: String,
///     #[serde(default)]
///     breaker: Options,
/// }
///
/// let database: Database = toml::from_str(r#"
///     url = "postgres://localhost/shop"
///     breaker = { max_failures = 3, reset = "5s" }
/// "#)?;
/// let breaker = Breaker::builder("db").options(&database.breaker).build()?;
/// assert_eq!(breaker.snapshot().settings.max_failures, Some(3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub(crate) settings: breaker_options::Options,
    pub(crate) mode: Option<Mode>,
}

/// Applies `overrides` to the breakers that exist, and to those that are built later.
///
/// Circuits keep their state and totals. Each call replaces the previous one, so a setting that it
/// leaves out returns to its declared value.
///
/// # Errors
///
/// No breaker has ever had a name, a name is given twice, or an option does not fit its breaker.
/// Nothing is changed then.
pub fn configure(overrides: &Overrides) -> Result<(), ConfigError> {
    let registry = Registry::current();
    // Dropping a breaker drops its users' listeners, so this list must outlive the lock.
    let live: Vec<Arc<BreakerInner>>;
    let mut applied = lock(&registry.overrides);
    live = registry.entries().iter().map(|entry| entry.inner().into_owned()).collect();

    let mut targets: Vec<Target> = live.iter().map(|inner| Target::of(inner)).collect();
    targets.extend(applied.past.dropped(&targets));
    let (plan, settings) = resolve::plan(overrides, &targets)?;

    let (mut new_settings, mut new_modes) = (Vec::new(), Vec::new());
    for ((inner, target), settings) in live.iter().zip(&targets).zip(settings) {
        if settings != inner.core().settings() {
            inner.core().set_settings(settings);
            new_settings.push(inner);
        }
        // Only a change in the overrides sets the mode, so that a reload does not undo `set_mode`.
        if plan.mode(target) != applied.plan.mode(target) {
            let mode = plan.mode(target).unwrap_or(inner.declared_mode);
            inner.core().flags.set_mode(mode);
            new_modes.push((inner, mode));
        }
    }
    applied.past.keep_named(targets.iter().filter(|target| plan.names(target)));
    applied.plan = plan;

    // Listeners and log subscribers are user code, which must not run under the lock.
    drop(applied);
    new_settings.into_iter().for_each(|inner| inner.apply_settings());
    new_modes.into_iter().for_each(|(inner, mode)| inner.announce_mode(mode));
    Ok(())
}

/// What a registry remembers between calls of [`configure`].
#[derive(Debug, Default)]
pub struct Applied {
    plan: Plan,
    past: PastBreakers,
}

impl Applied {
    /// Gives the settings of a breaker that is about to be built, and its mode if one is overridden.
    pub fn for_new_breaker(
        &mut self,
        name: &smol_str::SmolStr,
        declared: breaker_options::Options,
        location: &'static std::panic::Location<'static>,
    ) -> Result<(Settings, Option<Mode>), ConfigError> {
        let placement = breaker_options::Placement::BUILT;
        let target =
            Target { name: name.clone(), declared: Arc::new(declared), placement, location };
        let settings = self.plan.settings(&target).map_err(|causes| {
            let in_context = |cause| format!("the overrides in force do not fit it: {cause}");
            ConfigError(
                causes.iter().map(|it| ConfigError::problem(name, in_context(it))).collect(),
            )
        })?;
        let overridden = (settings, self.plan.mode(&target));
        self.past.add(target);
        Ok(overridden)
    }
}
