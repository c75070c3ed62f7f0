//! State and totals, through the [`metrics`] facade.
//!
//! Calls record nothing. A thread reads every breaker once a second and hands the figures to
//! whichever recorder is installed by then. Call [`publish`] before rendering to have them exact.
//!
//! | Metric | Labels besides `breaker` |
//! | --- | --- |
//! | `circuit_breaker_state` | `state`: 1 for the present one, else 0. Breakers of one name add up |
//! | `circuit_breaker_mode` | `mode`: likewise |
//! | `circuit_breaker_keys` | `state` |
//! | `circuit_breaker_abandoned_calls` | |
//! | `circuit_breaker_calls_total` | `outcome`: `success`, `failure`, `ignored`, `cancelled`, `rejected` |
//! | `circuit_breaker_timeouts_total` | |
//! | `circuit_breaker_fallbacks_total` | |
//! | `circuit_breaker_opened_total` | |

use crate::breaker::Breaker;
use crate::breaker::shown_state;
use crate::circuit::Circuit;
use crate::observe::{Mode, State};
use crate::observe::{Sums, Total};
use crate::registry::instance::{AtFirstBreaker, Registry};
use crate::sync::{Mutex, lock};
use crate::time::clock;
use metrics::{Label, counter, describe_counter, describe_gauge, gauge};
use once_cell::sync::Lazy;
use smol_str::SmolStr;
use std::collections::HashMap;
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
    // One at a time, or an older reading could overwrite a newer.
    static TURN: Lazy<Mutex<()>> = Lazy::new(Mutex::default);
    let turn = lock(&TURN);
    // Held to the end, so that none is counted both as live and as departed.
    let breakers = crate::registry::all();
    let mut names: HashMap<SmolStr, Figures> = HashMap::new();
    for breaker in &breakers {
        names.entry(breaker.circuit().core.name.clone()).or_default().add(breaker);
    }
    for (name, sums) in Registry::current().retired.collect(|name| names.contains_key(name)) {
        let figures = names.entry(name).or_default();
        figures.sums = figures.sums.plus(sums);
    }

    for metric in [STATE, MODE, KEYS, ABANDONED] {
        describe_gauge!(metric.name, metric.help);
    }
    for metric in [CALLS, TIMEOUTS, FALLBACKS, OPENED] {
        describe_counter!(metric.name, metric.help);
    }
    names.iter().for_each(|(name, figures)| figures.record(name));
    // First, because dropping a breaker's last handle drops its listeners.
    drop(turn);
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

/// The breakers of one name. Once all are gone, its gauges are zero.
#[derive(Default)]
struct Figures {
    states: Vec<State>,
    modes: Vec<Mode>,
    keys: Vec<State>,
    abandoned: u32,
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
        self.sums = self.sums.plus(circuit.core.totals.sums());
    }

    fn record(&self, name: &str) {
        let labels = |other: Option<(&'static str, &'static str)>| -> Vec<Label> {
            let other = other.map(|(key, value)| Label::new(key, value));
            [Label::new("breaker", name.to_owned())].into_iter().chain(other).collect()
        };
        gauge!(ABANDONED.name, labels(None)).set(self.abandoned);
        for (state, label) in STATES {
            gauge!(STATE.name, labels(Some(("state", label)))).set(count(&self.states, state));
            gauge!(KEYS.name, labels(Some(("state", label)))).set(count(&self.keys, state));
        }
        for (mode, label) in MODES {
            gauge!(MODE.name, labels(Some(("mode", label)))).set(count(&self.modes, mode));
        }
        let sums = self.sums;
        for (metric, outcome, total) in [
            (CALLS, Some("success"), sums.of(Total::Successes)),
            (CALLS, Some("failure"), sums.all_failures()),
            (CALLS, Some("ignored"), sums.of(Total::Ignored)),
            (CALLS, Some("cancelled"), sums.of(Total::Cancelled)),
            (CALLS, Some("rejected"), sums.of(Total::Rejections)),
            (TIMEOUTS, None, sums.of(Total::Timeouts)),
            (FALLBACKS, None, sums.of(Total::Fallbacks)),
            (OPENED, None, sums.of(Total::Opened)),
        ] {
            counter!(metric.name, labels(outcome.map(|outcome| ("outcome", outcome))))
                .absolute(total);
        }
    }
}

fn count<T: PartialEq>(all: &[T], wanted: T) -> f64 {
    all.iter().filter(|one| **one == wanted).count() as f64
}
