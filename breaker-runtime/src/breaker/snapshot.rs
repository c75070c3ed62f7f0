//! A breaker's state, settings and totals at one moment.

use crate::circuit::Circuit;
use crate::observe::{Mode, Reason, State, Total};
use breaker_options::Settings;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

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
    /// Why the circuit opened. It is `None` while the circuit is closed.
    pub reason: Option<Reason>,
    /// How long until a probe is let in, while the circuit is open. It serialises as text, such as
    /// `"4s 200ms"`.
    #[cfg_attr(feature = "serde", serde(serialize_with = "serialize_wait"))]
    pub retry_after: Option<Duration>,
    /// How many calls a self-tuning breaker lets be in flight, on average, while it limits them.
    /// Below 1, it pauses between calls.
    pub limit: Option<f64>,
    /// The number of failures since the last success.
    pub failures_in_a_row: u32,
    /// The fraction of failures in the window of `failure_rate`. It is `None` without that setting,
    /// and while the window is empty.
    pub failure_rate: Option<f64>,
    /// The breaker's mode.
    pub mode: Mode,
    /// The settings in force. They serialise as the attribute spells them.
    #[cfg_attr(feature = "serde", serde(serialize_with = "serialize_settings"))]
    pub settings: Settings,
    /// Whether this is a `fleet` breaker, and the fleet's server can be reached.
    pub fleet_connected: bool,
    /// Sync bodies that timed out and still run.
    pub abandoned: u64,
    /// Calls that succeeded, or gave an error that `success_if` matched.
    pub successes: u64,
    /// Calls that failed, panicked, were slow or timed out.
    pub failures: u64,
    /// The failures that were timeouts.
    pub timeouts: u64,
    /// The failures that took longer than `slow_call`.
    pub slow_calls: u64,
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
        // The state comes before the totals, because reading it may count hung calls.
        let state = shown_state(circuit, Circuit::state);
        let (flags, settings, totals) = (core.flags.read(), core.settings(), core.totals.sums());
        let (reason, retry_after, limit, recent) = circuit.step(|machine, now| {
            let reason = (machine.state() != State::Closed).then(|| machine.reason());
            let retry_after = machine.wait().map(|wait| wait.left(now()));
            (reason, retry_after, machine.limit(), machine.recent_failures())
        });
        let is_forced = flags.mode() == Mode::ForcedOpen;
        Self {
            name: core.name.to_string(),
            state,
            reason: if is_forced { Some(Reason::Manual) } else { reason },
            retry_after: retry_after.filter(|_| !is_forced),
            limit: limit.filter(|_| !is_forced),
            failures_in_a_row: recent.in_a_row,
            failure_rate: recent.rate,
            mode: flags.mode(),
            settings,
            fleet_connected: settings.fleet && FLEET_CONNECTED.load(Relaxed),
            abandoned: flags.abandoned().into(),
            successes: totals.of(Total::Successes),
            failures: totals.of(Total::Failures),
            slow_calls: totals.of(Total::SlowCalls),
            timeouts: totals.of(Total::Timeouts),
            ignored: totals.of(Total::Ignored),
            cancelled: totals.of(Total::Cancelled),
            rejections: totals.of(Total::Rejections),
            fallbacks: totals.fallbacks(),
            opened: totals.opened(),
        }
    }
}

/// The state that users see: `Open` under [`Mode::ForcedOpen`], and otherwise what `state` gives.
pub fn shown_state(circuit: &Circuit, state: fn(&Circuit) -> State) -> State {
    match circuit.core.flags.read().mode() {
        Mode::ForcedOpen => State::Open,
        _ => state(circuit),
    }
}

#[cfg(feature = "serde")]
fn serialize_wait<S: serde::Serializer>(
    wait: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let whole_millis =
        |wait: Duration| Duration::from_millis(crate::time::nanos(wait).div_ceil(1_000_000));
    let text = wait.map(|wait| humantime::format_duration(whole_millis(wait)).to_string());
    serde::Serialize::serialize(&text, serializer)
}

/// Leaves out the settings that are off.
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
    let time = |time: Duration| Spelled::Text(humantime::format_duration(time).to_string());
    // Through `f32`, so that "7%" does not come back as "7.000000000000001%".
    let share = |share: f64| Spelled::Text(format!("{}%", (share * 100.0) as f32));
    let spell = |setting: Setting| match setting {
        Setting::Reset | Setting::Probes if settings.tunes_itself => None,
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
