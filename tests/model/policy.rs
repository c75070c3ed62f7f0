//! Random settings, and what the manual says that they mean.

use breaker_runtime::{Breaker, Builder, Overrides, Window};
use fastrand::Rng;
use serde_json::json;
use std::time::Duration;

/// Time moves in whole ticks, so that histories often land on a boundary. A tick is a whole number
/// of every time window's 64 slices, which makes the window exact; and it is long enough that no
/// timeout runs out on the real clock.
pub const TICK: Duration = Duration::from_secs(10);

/// The options that were given. Shares are in percent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    max_failures: Option<u32>,
    reset: Option<Duration>,
    pub max_reset: Option<Duration>,
    pub jitter: Option<u32>,
    probes: Option<u32>,
    pub failure_rate: Option<u32>,
    window: Option<Window>,
    min_calls: Option<u32>,
    pub slow_call: Option<Duration>,
    pub max_concurrent: Option<u32>,
}

/// One of `values`, in one case out of `odds`.
pub fn maybe<T: Copy>(random: &mut Rng, odds: u8, values: &[T]) -> Option<T> {
    random.choice(values).copied().filter(|_| random.u8(..odds) == 0)
}

impl Policy {
    /// Gives each option in one case out of `odds`. The mix may be one that is refused.
    pub fn random(random: &mut Rng, odds: u8) -> Self {
        let calls = [1, 2, 5, 10, 64, 70, 130].map(Window::Calls);
        let times = [4, 8, 16, 32, 64].map(|ticks| Window::Time(TICK * ticks));
        Self {
            max_failures: maybe(random, odds, &[1, 2, 3, 4, 8]),
            reset: maybe(random, odds, &[1, 2, 5, 70].map(|ticks| TICK * ticks)),
            max_reset: maybe(random, odds, &[3, 5, 12, 200].map(|ticks| TICK * ticks)),
            jitter: maybe(random, odds * 2, &[20, 100]),
            probes: maybe(random, odds, &[1, 2, 3]),
            failure_rate: maybe(random, odds, &[7, 10, 30, 50, 75, 100]),
            window: maybe(random, odds, &[&calls[..], &times].concat()),
            min_calls: maybe(random, odds, &[1, 2, 4, 10]),
            slow_call: maybe(random, odds * 2, &[TICK, TICK * 4]),
            max_concurrent: maybe(random, odds * 2, &[1, 2, 4]),
        }
    }

    /// Names the default wait if no wait is given, so that the breaker does not tune itself.
    pub fn made_fixed(self) -> Self {
        Self { reset: Some(self.reset()), ..self }
    }

    pub fn over(self, declared: Self) -> Self {
        Self {
            max_failures: self.max_failures.or(declared.max_failures),
            reset: self.reset.or(declared.reset),
            max_reset: self.max_reset.or(declared.max_reset),
            jitter: self.jitter.or(declared.jitter),
            probes: self.probes.or(declared.probes),
            failure_rate: self.failure_rate.or(declared.failure_rate),
            window: self.window.or(declared.window),
            min_calls: self.min_calls.or(declared.min_calls),
            slow_call: self.slow_call.or(declared.slow_call),
            max_concurrent: self.max_concurrent.or(declared.max_concurrent),
        }
    }

    /// Whether every option can have an effect.
    pub fn is_valid(&self) -> bool {
        let window_fits = match self.window() {
            None => self.window.is_none() && self.min_calls.is_none(),
            Some(Window::Calls(size)) => self.min_calls() <= size,
            Some(Window::Time(_)) => true,
        };
        window_fits && self.longest_wait() >= self.reset()
    }

    pub fn max_failures(&self) -> Option<u32> {
        self.max_failures.or(self.failure_rate.is_none().then_some(5))
    }

    pub fn reset(&self) -> Duration {
        self.reset.unwrap_or(Duration::from_secs(30))
    }

    pub fn longest_wait(&self) -> Duration {
        self.max_reset.unwrap_or(self.reset())
    }

    pub fn probes(&self) -> u32 {
        self.probes.unwrap_or(1)
    }

    pub fn window(&self) -> Option<Window> {
        self.failure_rate.and(self.window.or(Some(Window::Calls(100))))
    }

    pub fn min_calls(&self) -> u32 {
        self.min_calls.unwrap_or(match self.window() {
            Some(Window::Calls(size)) => size.min(20),
            _ => 20,
        })
    }

    pub fn builder(&self, name: &str) -> Builder {
        let mut builder = Breaker::builder(name);
        let fraction = |percent: u32| f64::from(percent) / 100.0;
        macro_rules! pass_on {
            ($($option:ident $(as $convert:ident)?),*) => {$(
                if let Some(value) = self.$option$(.map($convert))? {
                    builder = builder.$option(value);
                }
            )*};
        }
        pass_on!(max_failures, reset, max_reset, probes, window, min_calls, slow_call);
        pass_on!(max_concurrent, jitter as fraction, failure_rate as fraction);
        builder
    }

    pub fn overrides(&self, name: &str) -> Overrides {
        let time = |time: Duration| json!(format!("{}s", time.as_secs()));
        let share = |percent: u32| format!("{percent}%");
        let mut options = json!({
            "max_failures": self.max_failures,
            "reset": self.reset.map(time),
            "max_reset": self.max_reset.map(time),
            "jitter": self.jitter.map(share),
            "probes": self.probes,
            "failure_rate": self.failure_rate.map(share),
            "window": self.window.map(|window| match window {
                Window::Calls(size) => json!(size),
                Window::Time(length) => time(length),
            }),
            "min_calls": self.min_calls,
            "slow_call": self.slow_call.map(time),
            "max_concurrent": self.max_concurrent,
        });
        options.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        serde_json::from_value(json!({ name: options })).unwrap()
    }
}
