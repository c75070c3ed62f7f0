//! A breaker's state, settings and totals at one moment.

use crate::circuit::Circuit;
use crate::observe::Total;
use crate::observe::{Mode, State};
use breaker_options::Settings;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Whether this process is in touch with its fleet's server.
pub static FLEET_CONNECTED: AtomicBool = AtomicBool::new(false);

/// A breaker's state, settings and totals.
///
/// The totals cover all of the breaker's keys. Each call that has ended is in exactly one of
/// `successes`, `failures`, `ignored`, `cancelled` and `rejections`.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Snapshot {
    /// The breaker's name.
    pub name: String,
    /// What [`Breaker::state`](crate::Breaker::state) says.
    pub state: State,
    /// Whether the state is acted on.
    pub mode: Mode,
    /// The settings in force. They serialise as the attribute spells them.
    #[cfg_attr(feature = "serde", serde(serialize_with = "serialize_settings"))]
    pub settings: Settings,
    /// Whether this is a `fleet` breaker, and the fleet's server can be reached.
    pub fleet_connected: bool,
    /// Sync bodies that timed out and still run.
    pub abandoned: u64,
    /// Calls that succeeded.
    pub successes: u64,
    /// Calls that failed, panicked, were slow or timed out.
    pub failures: u64,
    /// The failures that were timeouts.
    pub timeouts: u64,
    /// Calls whose error `ignore` matched.
    pub ignored: u64,
    /// Calls whose future or permit was dropped.
    pub cancelled: u64,
    /// Calls refused as open or saturated.
    pub rejections: u64,
    /// Calls that a fallback answered.
    pub fallbacks: u64,
    /// How often a circuit opened.
    pub opened: u64,
}

impl Snapshot {
    pub(crate) fn take(circuit: &Circuit) -> Self {
        let core = &circuit.core;
        let (flags, settings, totals) = (core.flags.read(), core.settings(), core.totals.sums());
        Self {
            name: core.name.to_string(),
            state: shown_state(circuit, Circuit::state),
            mode: flags.mode(),
            settings,
            fleet_connected: settings.fleet && FLEET_CONNECTED.load(Relaxed),
            abandoned: flags.abandoned().into(),
            successes: totals.of(Total::Successes),
            failures: totals.all_failures(),
            timeouts: totals.of(Total::Timeouts),
            ignored: totals.of(Total::Ignored),
            cancelled: totals.of(Total::Cancelled),
            rejections: totals.of(Total::Rejections),
            fallbacks: totals.of(Total::Fallbacks),
            opened: totals.of(Total::Opened),
        }
    }
}

/// `Open` while that is forced, else what `state` says.
pub fn shown_state(circuit: &Circuit, state: fn(&Circuit) -> State) -> State {
    match circuit.core.flags.read().mode() {
        Mode::ForcedOpen => State::Open,
        _ => state(circuit),
    }
}

/// Leaves out the policies that are off.
#[cfg(feature = "serde")]
fn serialize_settings<S: serde::Serializer>(
    settings: &Settings,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    use breaker_options::{Setting, Window};

    #[derive(serde::Serialize)]
    #[serde(untagged)]
    enum Spelled {
        Count(u32),
        Text(String),
        Switch(bool),
    }
    let time =
        |time: std::time::Duration| Spelled::Text(humantime::format_duration(time).to_string());
    // Through `f32`, so that "7%" does not come back as "7.000000000000001%".
    let share = |share: f64| Spelled::Text(format!("{}%", (share * 100.0) as f32));
    let spell = |setting: Setting| match setting {
        Setting::MaxFailures => settings.max_failures.map(Spelled::Count),
        Setting::Reset => Some(time(settings.reset)),
        Setting::MaxReset => settings.max_reset.map(time),
        Setting::Jitter => settings.jitter.map(share),
        Setting::Probes => Some(Spelled::Count(settings.probes)),
        Setting::FailureRate => settings.failure_rate.map(share),
        Setting::Window => settings.failure_rate.map(|_| match settings.window {
            Window::Calls(calls) => Spelled::Count(calls),
            Window::Time(length) => time(length),
        }),
        Setting::MinCalls => settings.failure_rate.map(|_| Spelled::Count(settings.min_calls)),
        Setting::SlowCall => settings.slow_call.map(time),
        Setting::MaxConcurrent => settings.max_concurrent.map(Spelled::Count),
        Setting::MaxKeys => Some(Spelled::Count(settings.max_keys)),
        Setting::Fleet => Some(Spelled::Switch(settings.fleet)),
        Setting::Timeout => settings.timeout.map(time),
    };
    let spelled: Vec<(&str, Spelled)> = Setting::ALL
        .into_iter()
        .filter_map(|setting| Some((setting.name(), spell(setting)?)))
        .collect();
    serializer.collect_map(spelled)
}
