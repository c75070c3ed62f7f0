//! The range of each option, the rules for combining options, and the defaults.

use crate::{Setting, Value};
use std::time::Duration;

/// The longest duration that any option takes.
pub const MAX_DURATION: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const MIN_DURATION: Duration = Duration::from_millis(1);
const DEFAULT_MAX_FAILURES: u32 = 5;
const MAX_WINDOW_CALLS: i128 = 1_000_000;

/// The options that were given, before any default.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options([Option<Value>; Setting::ALL.len()]);

/// The calls over which `failure_rate` is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// This number of most recent calls.
    Calls(u32),
    /// The calls that ended within this time before now.
    Time(Duration),
}

impl From<u32> for Window {
    fn from(calls: u32) -> Self {
        Self::Calls(calls)
    }
}

impl From<Duration> for Window {
    fn from(length: Duration) -> Self {
        Self::Time(length)
    }
}

/// The settings in force, with defaults filled in. `None` means that a rule is off.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// Whether the breaker chooses its own thresholds and waits. If so, `probes` has no effect,
    /// and `reset` is only the wait after `trip()` and the span of the rule for dropped calls.
    pub tunes_itself: bool,
    /// Failures in a row that open the circuit.
    pub max_failures: Option<u32>,
    /// The wait before a probe.
    pub reset: Duration,
    /// The limit for the wait, which doubles after each failed probe if this is set.
    pub max_reset: Option<Duration>,
    /// The largest random amount that is added to a wait, as a fraction of it.
    pub jitter: Option<f64>,
    /// Trial calls that must succeed to close the circuit.
    pub probes: u32,
    /// The fraction of failed calls in the window that opens the circuit.
    pub failure_rate: Option<f64>,
    /// What `failure_rate` is measured over.
    pub window: Window,
    /// How many calls the window must hold before `failure_rate` applies.
    pub min_calls: u32,
    /// A call that takes longer than this counts as a failure.
    pub slow_call: Option<Duration>,
    /// The limit for calls in flight, for each key.
    pub max_concurrent: Option<u32>,
    /// How many keys are kept at most.
    pub max_keys: u32,
    /// Whether state is shared among replicas.
    pub fleet: bool,
    /// The function's timeout, where the attribute gives it as text.
    pub timeout: Option<Duration>,
}

/// Values that follow from the settings. They are for the runtime, and not part of the API.
#[doc(hidden)]
impl Settings {
    /// The longest that failed probes can make the wait, before jitter.
    pub fn longest_wait(&self) -> Duration {
        self.max_reset.unwrap_or(self.reset)
    }

    /// How many calls in a row must be dropped to open the circuit.
    pub fn max_drops(&self) -> u32 {
        let unless_set = if self.tunes_itself { DEFAULT_MAX_FAILURES } else { self.min_calls };
        self.max_failures.unwrap_or(unless_set)
    }

    /// How long a probe with this timeout keeps its slot.
    pub fn probe_deadline(&self, timeout: Option<Duration>) -> Duration {
        self.reset.max(timeout.unwrap_or_default())
    }
}

impl Options {
    pub const NONE: Self = Self([None; Setting::ALL.len()]);

    #[must_use]
    pub const fn with(mut self, setting: Setting, value: Value) -> Self {
        self.0[setting as usize] = Some(value);
        self
    }

    #[must_use]
    pub const fn without(mut self, setting: Setting) -> Self {
        self.0[setting as usize] = None;
        self
    }

    pub const fn get(&self, setting: Setting) -> Option<Value> {
        self.0[setting as usize]
    }

    /// Returns these options, and takes those that are not given from `base`.
    #[must_use]
    pub fn over(&self, base: &Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].or(base.0[index])))
    }

    /// Whether the breaker tunes itself, which it does if no threshold and no wait is given.
    pub const fn tunes_itself(&self) -> bool {
        self.get(Setting::MaxFailures).is_none()
            && self.get(Setting::FailureRate).is_none()
            && self.get(Setting::Reset).is_none()
            && self.get(Setting::MaxReset).is_none()
            && self.get(Setting::Jitter).is_none()
            && self.get(Setting::Probes).is_none()
            && !matches!(self.get(Setting::Fleet), Some(Value::Switch(true)))
    }

    /// Checks one option against its range, and then against the other options.
    ///
    /// # Errors
    ///
    /// The rule that it breaks. If a rule involves two options, only one of them gets the error.
    pub const fn check(&self, setting: Setting) -> Result<(), &'static str> {
        match self.check_range(setting) {
            Ok(()) if self.get(setting).is_some() => self.check_combination(setting),
            other => other,
        }
    }

    pub fn broken_rules(&self) -> impl Iterator<Item = &'static str> {
        Setting::ALL.into_iter().filter_map(|setting| self.check(setting).err())
    }

    /// [`check`](Self::check) for constant evaluation, where a panic is a compile error.
    #[track_caller]
    pub const fn require(&self, setting: Setting) {
        if let Err(rule) = self.check(setting) {
            panic!("{}", rule);
        }
    }

    /// Checks one option against its range.
    ///
    /// # Errors
    ///
    /// The range that it must be in.
    pub const fn check_range(&self, setting: Setting) -> Result<(), &'static str> {
        let in_range = match self.get(setting) {
            None | Some(Value::Switch(_)) => true,
            Some(Value::Count(count)) if matches!(setting, Setting::Window) => {
                1 <= count && count <= MAX_WINDOW_CALLS
            }
            Some(Value::Count(count)) => 1 <= count && count <= u32::MAX as i128,
            Some(Value::Time(time)) => {
                MIN_DURATION.as_nanos() <= time.as_nanos()
                    && time.as_nanos() <= MAX_DURATION.as_nanos()
            }
            Some(Value::Fraction(fraction)) => 0.0 < fraction && fraction <= 1.0,
        };
        if in_range {
            return Ok(());
        }
        Err(match setting {
            Setting::MaxFailures => "`max_failures` must be from 1 to 4,294,967,295",
            Setting::Probes => "`probes` must be from 1 to 4,294,967,295",
            Setting::MinCalls => "`min_calls` must be from 1 to 4,294,967,295",
            Setting::MaxConcurrent => "`max_concurrent` must be from 1 to 4,294,967,295",
            Setting::MaxKeys => "`max_keys` must be from 1 to 4,294,967,295",
            Setting::Window => "`window` must be from 1 to 1,000,000 calls, or from 1 ms to 7 days",
            Setting::Reset => "`reset` must be from 1 ms to 7 days",
            Setting::MaxReset => "`max_reset` must be from 1 ms to 7 days",
            Setting::SlowCall => "`slow_call` must be from 1 ms to 7 days",
            Setting::Timeout => "`timeout` must be from 1 ms to 7 days",
            Setting::Jitter => "`jitter` must be above 0% and at most 100%",
            Setting::FailureRate => "`failure_rate` must be above 0% and at most 100%",
            Setting::Fleet => unreachable!(),
        })
    }

    const fn check_combination(&self, setting: Setting) -> Result<(), &'static str> {
        let settings = self.settings();
        let has_rate = settings.failure_rate.is_some();
        Err(match (setting, settings.window, settings.max_reset) {
            (Setting::Window, ..) if !has_rate => {
                "`window` has no effect without `failure_rate`; add `failure_rate = \"50%\"`, or remove it"
            }
            (Setting::MinCalls, ..) if !has_rate => {
                "`min_calls` has no effect without `failure_rate`; add `failure_rate = \"50%\"`, or remove it"
            }
            (Setting::MinCalls, Window::Calls(calls), _)
                if self.check_range(Setting::Window).is_ok() && settings.min_calls > calls =>
            {
                "`min_calls` is above `window` (100 calls unless set), so the rate would never count; lower it, or raise `window`"
            }
            (Setting::MaxReset, _, Some(cap))
                if self.check_range(Setting::Reset).is_ok()
                    && cap.as_nanos() < settings.reset.as_nanos() =>
            {
                "`max_reset` is below `reset` (30 s unless set); raise it, or lower `reset`"
            }
            (Setting::Fleet, ..) if settings.fleet && !cfg!(feature = "redis") => {
                "`fleet` needs the `redis` feature of breaker-runtime; turn it on in Cargo.toml"
            }
            (Setting::Timeout, ..) if !cfg!(feature = "tokio") => {
                "`timeout` needs the `tokio` feature of breaker-runtime; turn it on in Cargo.toml"
            }
            _ => return Ok(()),
        })
    }

    /// Fills in the defaults. Meaningful once every option has passed [`check`](Self::check).
    pub const fn settings(&self) -> Settings {
        let failure_rate = self.fraction(Setting::FailureRate);
        let window = match self.time(Setting::Window) {
            Some(length) => Window::Time(length),
            None => Window::Calls(or(self.count(Setting::Window), 100)),
        };
        let usual_min_calls = match window {
            Window::Calls(calls @ ..20) => calls,
            _ => 20,
        };
        Settings {
            tunes_itself: self.tunes_itself(),
            max_failures: match (self.count(Setting::MaxFailures), failure_rate) {
                (None, None) if !self.tunes_itself() => Some(DEFAULT_MAX_FAILURES),
                (given, _) => given,
            },
            reset: or(self.time(Setting::Reset), Duration::from_secs(30)),
            max_reset: self.time(Setting::MaxReset),
            jitter: self.fraction(Setting::Jitter),
            probes: or(self.count(Setting::Probes), 1),
            failure_rate,
            window,
            min_calls: or(self.count(Setting::MinCalls), usual_min_calls),
            slow_call: self.time(Setting::SlowCall),
            max_concurrent: self.count(Setting::MaxConcurrent),
            max_keys: or(self.count(Setting::MaxKeys), 10_000),
            fleet: matches!(self.get(Setting::Fleet), Some(Value::Switch(true))),
            timeout: self.time(Setting::Timeout),
        }
    }

    const fn count(&self, setting: Setting) -> Option<u32> {
        match self.get(setting) {
            Some(Value::Count(count)) => Some(count as u32),
            _ => None,
        }
    }

    const fn time(&self, setting: Setting) -> Option<Duration> {
        match self.get(setting) {
            Some(Value::Time(time)) => Some(time),
            _ => None,
        }
    }

    const fn fraction(&self, setting: Setting) -> Option<f64> {
        match self.get(setting) {
            Some(Value::Fraction(fraction)) => Some(fraction),
            _ => None,
        }
    }
}

/// # Errors
///
/// The name is blank, or is the wildcard of overrides.
pub fn check_name(name: &str) -> Result<(), &'static str> {
    match name.trim() {
        "" => Err("`name` is blank; give one that says what the breaker guards"),
        "*" => Err("`name` cannot be \"*\", because that means every breaker in overrides"),
        _ => Ok(()),
    }
}

/// Stands in for `Option::unwrap_or`, which is not `const`.
const fn or<T: Copy>(given: Option<T>, default: T) -> T {
    match given {
        Some(value) => value,
        None => default,
    }
}
