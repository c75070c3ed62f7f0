//! State and totals, through the `metrics` crate. Recorders for 0.24 and for 0.25 both work.
//!
//! Calls record nothing. A thread reads every breaker once a second, and gives the figures to the
//! recorder that is installed by then. Call [`publish`] before rendering to bring them up to date.
//!
//! The manual [lists the metrics](crate::guide::operating#metrics).

mod facade;
mod published;

pub(crate) use published::Published;

use crate::breaker::{Breaker, shown_state};
use crate::circuit::Circuit;
use crate::observe::{Mode, Reason, State, Sums, Total};
use crate::registry::instance::Registry;
use crate::sync::lock;
use crate::time::clock;
use smol_str::SmolStr;
use std::collections::HashMap;
use std::time::Duration;

const PUBLISH_INTERVAL: Duration = Duration::from_secs(1);

const STATE: Metric = gauge("circuit_breaker_state", "Whether the breaker is in this state.");
const MODE: Metric = gauge("circuit_breaker_mode", "Whether the breaker is in this mode.");
const KEYS: Metric = gauge("circuit_breaker_keys", "Keys of the breaker that are in this state.");
const ABANDONED: Metric =
    gauge("circuit_breaker_abandoned_calls", "Sync calls that timed out and still run.");
const LIMIT: Metric =
    gauge("circuit_breaker_limit", "Calls in flight that self-tuning allows, or 0 for no limit.");
const CALLS: Metric = counter("circuit_breaker_calls_total", "Calls, by how they ended.");
const TIMEOUTS: Metric = counter("circuit_breaker_timeouts_total", "Failures that were timeouts.");
const FALLBACKS: Metric =
    counter("circuit_breaker_fallbacks_total", "Calls that a fallback answered.");
const OPENED: Metric = counter("circuit_breaker_opened_total", "Times that a circuit opened.");
const OPENED_BY_REASON: Metric = counter(
    "circuit_breaker_opened_by_reason_total",
    "Times that a circuit opened, by the reason.",
);
const SLOW_CALLS: Metric =
    counter("circuit_breaker_slow_calls_total", "Failures that took longer than `slow_call`.");

const METRICS: &[Metric] = &[
    STATE,
    MODE,
    KEYS,
    ABANDONED,
    LIMIT,
    CALLS,
    TIMEOUTS,
    SLOW_CALLS,
    FALLBACKS,
    OPENED,
    OPENED_BY_REASON,
];

const STATES: [(State, &str); 3] =
    [(State::Closed, "closed"), (State::Open, "open"), (State::HalfOpen, "half_open")];
const MODES: [(Mode, &str); 3] =
    [(Mode::Enforce, "enforce"), (Mode::Observe, "observe"), (Mode::ForcedOpen, "forced_open")];

/// Gives the present figures to the recorder. Counters get what they gained since the last time.
pub fn publish() {
    let registry = Registry::current();
    // These handles keep the breakers alive, so that none is counted both as live and as retired.
    // They must outlive the lock below, because dropping a breaker drops its users' listeners.
    let breakers;
    // The lock also keeps an older reading from overwriting a newer one.
    let mut published = lock(&registry.published);
    breakers = crate::registry::all();

    let mut by_name: HashMap<SmolStr, Figures> = HashMap::new();
    for breaker in &breakers {
        by_name.entry(breaker.circuit().core.name.clone()).or_default().add(breaker);
    }
    let retired = registry.retired.collect(|name| by_name.contains_key(name));
    for (name, sums) in retired.totals {
        let figures = by_name.entry(name).or_default();
        figures.sums = figures.sums.plus(sums);
    }

    facade::for_each_recorder(|recorder| {
        METRICS.iter().for_each(|metric| recorder.describe(metric));
        let counters = published.counters_of(recorder.address());
        for (name, figures) in &by_name {
            for (series, value) in figures.gauges() {
                recorder.set_gauge(name, series, value);
            }
            for (series, total) in figures.totals() {
                recorder.increment_counter(name, series, counters.advance(name, series, total));
            }
        }
    });
    retired.forgotten.iter().for_each(|name| published.forget(name));
}

pub(crate) fn start_publishing() {
    let publish_forever = || {
        loop {
            std::thread::sleep(PUBLISH_INTERVAL);
            publish();
        }
    };
    // If no thread can be started, calls still work, and so does `publish`.
    let _ = std::thread::Builder::new().name("breaker-metrics".to_owned()).spawn(publish_forever);
}

/// The sum of the breakers that have one name. Once all are dropped, the gauges are zero.
#[derive(Default)]
struct Figures {
    states: Vec<State>,
    modes: Vec<Mode>,
    keys: Vec<State>,
    abandoned: u32,
    limit: f64,
    sums: Sums,
}

impl Figures {
    fn add(&mut self, breaker: &Breaker) {
        let circuit = &breaker.circuit();
        let flags = circuit.core.flags.read();
        self.states.push(shown_state(circuit, peek));
        self.modes.push(flags.mode());
        self.keys.extend(breaker.inner().keyed_circuits().map(|circuit| peek(&circuit)));
        self.abandoned += flags.abandoned();
        self.limit += circuit.limit().unwrap_or(0.0);
        self.sums = self.sums.plus(circuit.core.totals.sums());
    }

    fn gauges(&self) -> Vec<(Series, f64)> {
        let mut gauges =
            vec![(ABANDONED.series(), self.abandoned.into()), (LIMIT.series(), self.limit)];
        for (state, label) in STATES {
            gauges.push((STATE.labelled("state", label), count(&self.states, state)));
            gauges.push((KEYS.labelled("state", label), count(&self.keys, state)));
        }
        for (mode, label) in MODES {
            gauges.push((MODE.labelled("mode", label), count(&self.modes, mode)));
        }
        gauges
    }

    fn totals(&self) -> Vec<(Series, u64)> {
        let sums = self.sums;
        let mut totals = vec![
            (CALLS.labelled("outcome", "success"), sums.of(Total::Successes)),
            (CALLS.labelled("outcome", "failure"), sums.of(Total::Failures)),
            (CALLS.labelled("outcome", "ignored"), sums.of(Total::Ignored)),
            (CALLS.labelled("outcome", "cancelled"), sums.of(Total::Cancelled)),
            (CALLS.labelled("outcome", "rejected"), sums.of(Total::Rejections)),
            (TIMEOUTS.series(), sums.of(Total::Timeouts)),
            (SLOW_CALLS.series(), sums.of(Total::SlowCalls)),
            (FALLBACKS.series(), sums.fallbacks()),
            (OPENED.series(), sums.opened()),
        ];
        totals.extend(Reason::FOR_OPENING.map(|reason| {
            (OPENED_BY_REASON.labelled("reason", reason.as_str()), sums.of(Total::Opened(reason)))
        }));
        totals
    }
}

/// Reads the state without stepping the machine. A step could run listeners on this thread, and
/// this thread's clock may not be the one that a test has paused.
fn peek(circuit: &Circuit) -> State {
    match circuit.last_state() {
        State::Open if circuit.open_until().is_some_and(|end| end <= clock::now()) => {
            State::HalfOpen
        }
        state => state,
    }
}

fn count<T: PartialEq>(all: &[T], wanted: T) -> f64 {
    all.iter().filter(|one| **one == wanted).count() as f64
}

struct Metric {
    kind: Kind,
    name: &'static str,
    help: &'static str,
}

enum Kind {
    Gauge,
    Counter,
}

const fn gauge(name: &'static str, help: &'static str) -> Metric {
    Metric { kind: Kind::Gauge, name, help }
}

const fn counter(name: &'static str, help: &'static str) -> Metric {
    Metric { kind: Kind::Counter, name, help }
}

impl Metric {
    fn series(&self) -> Series {
        Series { metric: self.name, label: None }
    }

    fn labelled(&self, key: &'static str, value: &'static str) -> Series {
        Series { metric: self.name, label: Some((key, value)) }
    }
}

/// One series of a breaker: a metric, and the label that it has besides `breaker`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Series {
    metric: &'static str,
    label: Option<(&'static str, &'static str)>,
}
