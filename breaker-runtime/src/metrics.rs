//! State and totals, through the [`metrics`] facade.
//!
//! Calls record nothing. A thread reads every breaker once a second and hands the figures to
//! whichever recorder is installed by then. Call [`publish`] before rendering to have them exact.
//!
//! | Metric | Labels besides `breaker` |
//! | --- | --- |
//! | `circuit_breaker_state` | `state`: 1 for the present one, else 0 |
//! | `circuit_breaker_mode` | `mode`: likewise |
//! | `circuit_breaker_keys` | `state` |
//! | `circuit_breaker_abandoned_calls` | |
//! | `circuit_breaker_calls_total` | `outcome`: `success`, `failure`, `ignored`, `cancelled`, `rejected` |
//! | `circuit_breaker_timeouts_total` | |
//! | `circuit_breaker_fallbacks_total` | |
//! | `circuit_breaker_opened_total` | |

use crate::circuit::Circuit;
use crate::clock;
use crate::family::Family;
use crate::realm::{AtFirstBreaker, Realm};
use crate::snapshot::Snapshot;
use crate::state::{Mode, State};
use crate::sync::{Mutex, lock};
use metrics::{Label, counter, describe_counter, describe_gauge, gauge};
use once_cell::sync::Lazy;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

struct Metric {
    name: &'static str,
    help: &'static str,
}

const STATE: Metric =
    Metric { name: "circuit_breaker_state", help: "Whether the breaker is in this state." };
const MODE: Metric =
    Metric { name: "circuit_breaker_mode", help: "Whether the breaker is in this mode." };
const KEYS: Metric =
    Metric { name: "circuit_breaker_keys", help: "Keys of the breaker that are in this state." };
const ABANDONED: Metric = Metric {
    name: "circuit_breaker_abandoned_calls",
    help: "Sync calls that timed out and still run.",
};
const CALLS: Metric =
    Metric { name: "circuit_breaker_calls_total", help: "Calls, by how they ended." };
const TIMEOUTS: Metric =
    Metric { name: "circuit_breaker_timeouts_total", help: "Failures that were timeouts." };
const FALLBACKS: Metric =
    Metric { name: "circuit_breaker_fallbacks_total", help: "Calls that a fallback answered." };
const OPENED: Metric =
    Metric { name: "circuit_breaker_opened_total", help: "Times that a circuit opened." };

const STATES: [(State, &str); 3] =
    [(State::Closed, "closed"), (State::Open, "open"), (State::HalfOpen, "half_open")];
const MODES: [(Mode, &str); 3] =
    [(Mode::Enforce, "enforce"), (Mode::Observe, "observe"), (Mode::ForcedOpen, "forced_open")];

/// A metric, a breaker's name and at most one more label.
type Series = (&'static str, String, Option<(&'static str, &'static str)>);
type Figures = HashMap<Series, u64>;

inventory::submit!(AtFirstBreaker(|| {
    let publish_for_good = || {
        loop {
            std::thread::sleep(Duration::from_secs(1));
            publish();
        }
    };
    // Without the thread, calls still work and `publish` still publishes.
    let _ = std::thread::Builder::new().name("breaker-metrics".to_owned()).spawn(publish_for_good);
}));

/// Hands the present figures to the recorder.
pub fn publish() {
    let mut gauges = Figures::new();
    let mut counters: Vec<(Weak<Family>, Figures)> = Vec::new();
    for breaker in crate::registry::all() {
        let circuit = &breaker.circuit();
        let snapshot = Snapshot::take(circuit, peek);
        let keys: Vec<State> =
            breaker.family().keyed_circuits().map(|circuit| peek(&circuit)).collect();
        add(&mut gauges, gauges_of(&snapshot, &keys));
        counters.push((Arc::downgrade(&breaker.family()), counters_of(&snapshot)));
    }
    static HISTORY: Lazy<Mutex<History>> = Lazy::new(Mutex::default);
    let (gauges, counters) = match Arc::ptr_eq(&Realm::current(), Realm::global()) {
        true => lock(&HISTORY).update(gauges, counters),
        false => History::default().update(gauges, counters),
    };

    for metric in [STATE, MODE, KEYS, ABANDONED] {
        describe_gauge!(metric.name, metric.help);
    }
    for metric in [CALLS, TIMEOUTS, FALLBACKS, OPENED] {
        describe_counter!(metric.name, metric.help);
    }
    for ((name, breaker, label), value) in gauges {
        gauge!(name, labels(breaker, label)).set(value as f64);
    }
    for ((name, breaker, label), value) in counters {
        counter!(name, labels(breaker, label)).absolute(value);
    }
}

/// The state, without stepping the machine: this thread's clock may not be the one that a test has
/// paused, and listeners should not run here.
fn peek(circuit: &Circuit) -> State {
    match circuit.last_state() {
        State::Open if circuit.open_until().is_some_and(|end| end <= clock::now()) => {
            State::HalfOpen
        }
        state => state,
    }
}

/// What must outlive a built breaker: a recorder keeps each series' last value for ever, and a
/// counter must not fall when another breaker takes the name.
#[derive(Default)]
struct History {
    gauges: Figures,
    live: Vec<(Weak<Family>, Figures)>,
    retired: Figures,
}

impl History {
    fn update(
        &mut self,
        gauges: Figures,
        live: Vec<(Weak<Family>, Figures)>,
    ) -> (Figures, Figures) {
        for (family, last) in std::mem::replace(&mut self.live, live) {
            if family.strong_count() == 0
                && !self.live.iter().any(|(other, _)| other.ptr_eq(&family))
            {
                add(&mut self.retired, last);
            }
        }
        let mut counters = self.retired.clone();
        add(&mut counters, self.live.iter().flat_map(|(_, figures)| figures.clone()));
        let mut zeroed = std::mem::replace(&mut self.gauges, gauges.clone());
        zeroed.values_mut().for_each(|value| *value = 0);
        zeroed.extend(gauges);
        (zeroed, counters)
    }
}

/// Breakers of one name add up to one series.
fn add(sum: &mut Figures, more: impl IntoIterator<Item = (Series, u64)>) {
    for (series, value) in more {
        *sum.entry(series).or_default() += value;
    }
}

fn gauges_of(snapshot: &Snapshot, keys: &[State]) -> Figures {
    let series = |metric: Metric, label: Option<(&'static str, &'static str)>| {
        (metric.name, snapshot.name.clone(), label)
    };
    let mut gauges = Figures::from([(series(ABANDONED, None), snapshot.abandoned)]);
    for (state, label) in STATES {
        gauges.insert(series(STATE, Some(("state", label))), u64::from(state == snapshot.state));
        gauges.insert(
            series(KEYS, Some(("state", label))),
            keys.iter().filter(|key| **key == state).count() as u64,
        );
    }
    for (mode, label) in MODES {
        gauges.insert(series(MODE, Some(("mode", label))), u64::from(mode == snapshot.mode));
    }
    gauges
}

fn counters_of(snapshot: &Snapshot) -> Figures {
    [
        (CALLS, Some("success"), snapshot.successes),
        (CALLS, Some("failure"), snapshot.failures),
        (CALLS, Some("ignored"), snapshot.ignored),
        (CALLS, Some("cancelled"), snapshot.cancelled),
        (CALLS, Some("rejected"), snapshot.rejections),
        (TIMEOUTS, None, snapshot.timeouts),
        (FALLBACKS, None, snapshot.fallbacks),
        (OPENED, None, snapshot.opened),
    ]
    .into_iter()
    .map(|(metric, outcome, total)| {
        ((metric.name, snapshot.name.clone(), outcome.map(|outcome| ("outcome", outcome))), total)
    })
    .collect()
}

fn labels(breaker: String, other: Option<(&'static str, &'static str)>) -> Vec<Label> {
    std::iter::once(Label::new("breaker", breaker))
        .chain(other.map(|(key, value)| Label::new(key, value)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Breaker;

    #[test]
    fn a_breaker_that_is_dropped_while_it_is_read_counts_once() {
        let breaker = Breaker::builder("brief").build().unwrap();
        let family = Arc::downgrade(&breaker.family());
        let figures = Figures::from([((OPENED.name, breaker.name(), None), 1)]);
        let mut history = History::default();
        let mut counters = |live| history.update(Figures::new(), live).1;

        assert_eq!(counters(vec![(family.clone(), figures.clone())]), figures);
        drop(breaker);
        assert_eq!(counters(vec![(family, figures.clone())]), figures);
        assert_eq!(counters(Vec::new()), figures);
    }
}
