//! Builds a breaker while the program runs.

use crate::breaker::{Breaker, BreakerInner};
use crate::error::ConfigError;
use crate::observe::Mode;
use crate::registry::instance::Registry;
use breaker_options::{Options, Placement, Setting, Value, Window};
use smol_str::SmolStr;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

impl Breaker {
    /// Starts building a breaker. The registry lists it under `name` while a handle to it exists.
    ///
    /// ```
    /// use breaker_runtime::Breaker;
    /// use std::time::Duration;
    ///
    /// let breaker = Breaker::builder("db").max_failures(3).reset(Duration::from_secs(5)).build()?;
    /// assert_eq!(breaker.call(|| "7".parse::<u8>()), Ok(7));
    /// # Ok::<(), breaker_runtime::ConfigError>(())
    /// ```
    pub fn builder(name: impl AsRef<str>) -> Builder {
        Builder { name: SmolStr::new(name), options: Options::NONE, mode: Mode::Enforce }
    }
}

/// Builds a [`Breaker`]. It has the same settings, [defaults and rules](crate::guide::options) as
/// the attribute. A breaker that is given no threshold and no wait tunes itself.
#[derive(Clone, Debug)]
#[must_use = "call `build()` to get the breaker"]
pub struct Builder {
    name: SmolStr,
    options: Options,
    mode: Mode,
}

impl Builder {
    /// Opens the circuit after this many failures in a row.
    pub fn max_failures(self, failures: u32) -> Self {
        self.count(Setting::MaxFailures, failures)
    }

    /// How long the circuit stays open before it lets a probe through.
    pub fn reset(self, wait: Duration) -> Self {
        self.set(Setting::Reset, Value::Time(wait))
    }

    /// Doubles the wait after each failed probe, up to this limit.
    pub fn max_reset(self, wait: Duration) -> Self {
        self.set(Setting::MaxReset, Value::Time(wait))
    }

    /// Makes each wait longer by a random amount, up to this fraction of it. `0.2` is 20%.
    pub fn jitter(self, fraction: f64) -> Self {
        self.set(Setting::Jitter, Value::Fraction(fraction))
    }

    /// How many trial calls must succeed to close the circuit.
    pub fn probes(self, probes: u32) -> Self {
        self.count(Setting::Probes, probes)
    }

    /// Opens the circuit when the failure rate in the window reaches this fraction. `0.5` is 50%.
    pub fn failure_rate(self, fraction: f64) -> Self {
        self.set(Setting::FailureRate, Value::Fraction(fraction))
    }

    /// Measures `failure_rate` over this number of calls, or this `Duration`. The default is 100 calls.
    pub fn window(self, window: impl Into<Window>) -> Self {
        match window.into() {
            Window::Calls(calls) => self.count(Setting::Window, calls),
            Window::Time(length) => self.set(Setting::Window, Value::Time(length)),
        }
    }

    /// How many calls the window must hold before `failure_rate` applies. The default is 20, or
    /// the size of the window if that is smaller.
    pub fn min_calls(self, calls: u32) -> Self {
        self.count(Setting::MinCalls, calls)
    }

    /// Counts a call that takes longer than this as a failure. The caller still gets its result.
    pub fn slow_call(self, limit: Duration) -> Self {
        self.set(Setting::SlowCall, Value::Time(limit))
    }

    /// Refuses calls while this many are in flight. Each key has its own limit.
    pub fn max_concurrent(self, calls: u32) -> Self {
        self.count(Setting::MaxConcurrent, calls)
    }

    /// How many keys to keep at most. The default is 10,000.
    pub fn max_keys(self, keys: u32) -> Self {
        self.count(Setting::MaxKeys, keys)
    }

    /// Shares state with the breakers of this name in other replicas. Needs the `redis` feature.
    pub fn fleet(self, shared: bool) -> Self {
        self.set(Setting::Fleet, Value::Switch(shared))
    }

    /// Takes the settings that your own configuration gives. They replace earlier values.
    #[cfg(feature = "serde")]
    pub fn options(self, options: &crate::Options) -> Self {
        let mode = options.mode.unwrap_or(self.mode);
        Self { options: options.settings.over(&self.options), mode, ..self }
    }

    /// Builds the breaker. Any overrides in force for its name apply to it.
    ///
    /// # Errors
    ///
    /// A setting is out of range or could have no effect, or an override for this name does not fit.
    #[track_caller]
    pub fn build(self) -> Result<Breaker, ConfigError> {
        self.check()?;
        let (registry, location) = (Registry::current(), Location::caller());
        // The lock is held until the breaker is registered, so that `configure` cannot miss it.
        #[cfg(feature = "serde")]
        let mut overrides = crate::sync::lock(&registry.overrides);
        #[cfg(feature = "serde")]
        let (settings, mode) = overrides.for_new_breaker(&self.name, self.options, location)?;
        #[cfg(not(feature = "serde"))]
        let (settings, mode) = (self.options.settings(), None);

        let listeners = Arc::clone(&registry.listeners);
        let inner = BreakerInner::new(
            self.name,
            self.options,
            self.mode,
            settings,
            Placement::BUILT,
            location,
            listeners,
        );

        inner.core().flags.set_mode(mode.unwrap_or(self.mode));
        let inner = Arc::new(inner);
        registry.register(&inner);
        Ok(Breaker::live(inner))
    }

    fn check(&self) -> Result<(), ConfigError> {
        // Only deserialised options can hold a timeout.
        let timeout = self.options.get(Setting::Timeout).map(|_| {
            "`timeout` belongs to a call, not to its breaker; give it to `guard().timeout(…)`, the layer or the attribute"
        });
        let settings = self.options.without(Setting::Timeout);
        let bad_name = breaker_options::check_name(&self.name).err();
        let causes = bad_name.into_iter().chain(timeout).chain(settings.broken_rules());
        ConfigError::check(causes.map(|cause| ConfigError::problem(&self.name, cause)).collect())
    }

    fn count(self, setting: Setting, count: u32) -> Self {
        self.set(setting, Value::Count(count.into()))
    }

    fn set(self, setting: Setting, value: Value) -> Self {
        Self { options: self.options.with(setting, value), ..self }
    }
}
