//! Makes a breaker while the program runs.

use crate::breaker::Breaker;
use crate::registry::instance::Registry;
use breaker_options::{Options, Setting, Value, Window};
use smol_str::SmolStr;
use std::panic::Location;
use std::time::Duration;
use std::{error, fmt};

impl Breaker {
    /// Starts a breaker that the registry lists under `name` while a handle to it lives.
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
        Builder { name: SmolStr::new(name), options: Options::NONE }
    }
}

/// The settings of a breaker to be. They are those of the attribute, under the same rules.
#[derive(Clone, Debug)]
#[must_use = "call `build()` to get the breaker"]
pub struct Builder {
    name: SmolStr,
    options: Options,
}

impl Builder {
    /// Opens on this many failures in a row: 5 unless set, and off if only `failure_rate` is.
    pub fn max_failures(self, failures: u32) -> Self {
        self.count(Setting::MaxFailures, failures)
    }

    /// The wait before a probe: 30 s unless set.
    pub fn reset(self, wait: Duration) -> Self {
        self.set(Setting::Reset, Value::Time(wait))
    }

    /// Doubles the wait with each failed probe, up to this.
    pub fn max_reset(self, wait: Duration) -> Self {
        self.set(Setting::MaxReset, Value::Time(wait))
    }

    /// Adds a random share of up to this to each wait. `0.2` is 20%.
    pub fn jitter(self, fraction: f64) -> Self {
        self.set(Setting::Jitter, Value::Fraction(fraction))
    }

    /// Trial calls that must succeed to close the circuit: 1 unless set.
    pub fn probes(self, probes: u32) -> Self {
        self.count(Setting::Probes, probes)
    }

    /// Opens when a failure leaves the window at or above this share. `0.5` is 50%.
    pub fn failure_rate(self, fraction: f64) -> Self {
        self.set(Setting::FailureRate, Value::Fraction(fraction))
    }

    /// What `failure_rate` is measured over, a number of calls or a `Duration`: 100 calls unless set.
    pub fn window(self, window: impl Into<Window>) -> Self {
        match window.into() {
            Window::Calls(calls) => self.count(Setting::Window, calls),
            Window::Time(length) => self.set(Setting::Window, Value::Time(length)),
        }
    }

    /// Calls that the window needs before the rate counts: 20 unless set, or the window if smaller.
    pub fn min_calls(self, calls: u32) -> Self {
        self.count(Setting::MinCalls, calls)
    }

    /// Counts a longer call as a failure. Its caller still gets its result.
    pub fn slow_call(self, limit: Duration) -> Self {
        self.set(Setting::SlowCall, Value::Time(limit))
    }

    /// Refuses further callers of one key while this many are in flight.
    pub fn max_concurrent(self, calls: u32) -> Self {
        self.count(Setting::MaxConcurrent, calls)
    }

    /// The most keys kept: 10,000 unless set.
    pub fn max_keys(self, keys: u32) -> Self {
        self.count(Setting::MaxKeys, keys)
    }

    /// Shares state with the breakers of this name in other replicas. Needs the `redis` feature.
    pub fn fleet(self, shared: bool) -> Self {
        self.set(Setting::Fleet, Value::Switch(shared))
    }

    /// Makes the breaker.
    ///
    /// # Errors
    ///
    /// A setting is out of range, or could have no effect.
    #[track_caller]
    pub fn build(self) -> Result<Breaker, ConfigError> {
        let broken_rules = breaker_options::check_name(&self.name)
            .err()
            .into_iter()
            .chain(self.options.broken_rules());
        ConfigError::unless_empty(
            broken_rules.map(|rule| ConfigError::fault(&self.name, rule)).collect(),
        )?;
        Ok(Breaker::live(Registry::current().build(self.name, self.options, Location::caller())))
    }

    fn count(self, setting: Setting, count: u32) -> Self {
        self.set(setting, Value::Count(count.into()))
    }

    fn set(self, setting: Setting, value: Value) -> Self {
        Self { options: self.options.with(setting, value), ..self }
    }
}

/// Settings were refused. It names each breaker, option and cause, a line each.
#[derive(Clone, PartialEq, Eq)]
pub struct ConfigError(Vec<String>);

impl ConfigError {
    pub(crate) fn fault(breaker: &str, cause: impl fmt::Display) -> String {
        format!("breaker `{}`: {cause}", breaker.escape_debug())
    }

    pub(crate) fn unless_empty(faults: Vec<String>) -> Result<(), Self> {
        if faults.is_empty() { Ok(()) } else { Err(Self(faults)) }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.join("\n"))
    }
}

/// The message itself, since this is what `main` prints when it returns the error.
impl fmt::Debug for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl error::Error for ConfigError {}
