//! The options that hold a plain value.

use std::time::Duration;

/// An option whose value is a number, a duration, a fraction or a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    MaxFailures,
    Reset,
    MaxReset,
    Jitter,
    Probes,
    FailureRate,
    Window,
    MinCalls,
    SlowCall,
    MaxConcurrent,
    MaxKeys,
    Fleet,
    Timeout,
}

/// A value as it was given, wide enough to hold one that is out of range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Count(i128),
    Time(Duration),
    /// A fraction: 0.5 is "50%".
    Fraction(f64),
    Switch(bool),
}

impl Setting {
    pub const ALL: [Self; 13] = [
        Self::MaxFailures,
        Self::Reset,
        Self::MaxReset,
        Self::Jitter,
        Self::Probes,
        Self::FailureRate,
        Self::Window,
        Self::MinCalls,
        Self::SlowCall,
        Self::MaxConcurrent,
        Self::MaxKeys,
        Self::Fleet,
        Self::Timeout,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|setting| setting.name() == name)
    }

    pub const fn name(self) -> &'static str {
        self.name_and_example().0
    }

    /// A value to show in a message, as it is written in the attribute.
    pub const fn example(self) -> &'static str {
        self.name_and_example().1
    }

    const fn name_and_example(self) -> (&'static str, &'static str) {
        match self {
            Self::MaxFailures => ("max_failures", "3"),
            Self::Reset => ("reset", "\"5s\""),
            Self::MaxReset => ("max_reset", "\"5m\""),
            Self::Jitter => ("jitter", "\"20%\""),
            Self::Probes => ("probes", "3"),
            Self::FailureRate => ("failure_rate", "\"50%\""),
            Self::Window => ("window", "100"),
            Self::MinCalls => ("min_calls", "20"),
            Self::SlowCall => ("slow_call", "\"2s\""),
            Self::MaxConcurrent => ("max_concurrent", "50"),
            Self::MaxKeys => ("max_keys", "1000"),
            Self::Fleet => ("fleet", "true"),
            Self::Timeout => ("timeout", "\"1s\""),
        }
    }

    pub const fn is_duration(self) -> bool {
        matches!(self, Self::Reset | Self::MaxReset | Self::SlowCall | Self::Timeout)
    }

    pub const fn is_fraction(self) -> bool {
        matches!(self, Self::Jitter | Self::FailureRate)
    }
}
