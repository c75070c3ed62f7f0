//! Random histories under random policies, on a real breaker and on a plain reference model.
//!
//! `MODEL_SEED=7` replays one history and prints its steps. `MODEL_HISTORIES=100000` runs more.
#![cfg(all(feature = "tokio", feature = "serde", feature = "test-util"))]

mod flight;
mod history;
mod pair;
mod policy;
mod reference;
mod tuning;

use breaker_runtime::State::{self, Closed, HalfOpen, Open};
use breaker_runtime::{Mode, testing};
use history::{History, Step};
use pair::Pair;
use policy::Policy;
use reference::Ending;
use std::collections::HashSet;
use std::panic::catch_unwind;

const STEPS: usize = 120;

const EVERY_TRANSITION: [(State, State, &str); 15] = [
    (Closed, Open, "failures in a row"),
    (Closed, Open, "rate over calls"),
    (Closed, Open, "rate over time"),
    (Closed, Open, "dropped calls"),
    (Closed, Open, "open_for"),
    (Closed, Open, "trip"),
    (Open, HalfOpen, "wait over"),
    (Open, Closed, "close"),
    (HalfOpen, Open, "probe failed"),
    (HalfOpen, Open, "dropped calls"),
    (HalfOpen, Open, "open_for"),
    (HalfOpen, Open, "trip"),
    (HalfOpen, Closed, "probes succeeded"),
    (HalfOpen, Closed, "fewer probes needed"),
    (HalfOpen, Closed, "close"),
];

#[test]
fn a_breaker_does_what_the_reference_does() {
    if let Some(seed) = replayed_seed() {
        run(seed, true);
        return;
    }
    let mut reached = HashSet::new();
    for seed in seeds(400) {
        let transitions = catch_unwind(|| run(seed, false));
        reached.extend(transitions.unwrap_or_else(|_| panic!("replay with MODEL_SEED={seed}")));
    }
    assert_eq!(reached, HashSet::from(EVERY_TRANSITION), "the transitions that were reached");
}

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect(name))
}

fn replayed_seed() -> Option<u64> {
    variable("MODEL_SEED")
}

fn seeds(usual_count: u64) -> std::ops::Range<u64> {
    replayed_seed()
        .map_or(0..variable("MODEL_HISTORIES").unwrap_or(usual_count), |seed| seed..seed + 1)
}

fn run(seed: u64, aloud: bool) -> Vec<(State, State, &'static str)> {
    // A breaker draws its jitter from this thread's generator.
    fastrand::seed(seed);
    let mut random = fastrand::Rng::new();
    let sandbox = testing::sandbox();
    let (policy, mut breaker) = loop {
        let policy = Policy::random(&mut random, 2).made_fixed();
        let built = policy.builder("modelled").build();
        assert_eq!(built.is_ok(), policy.is_valid(), "{policy:?}");
        if let Ok(breaker) = built {
            break (policy, breaker);
        }
    };
    if random.bool() {
        breaker = breaker.for_key("key");
    }
    if aloud {
        println!("{breaker:?} with {policy:?}");
    }

    let (mut pair, mut history) = (Pair::new(&breaker, &sandbox, policy), History::new(random));
    for _ in 0..STEPS {
        let step = history.next(&pair.reference, pair.flights.len());
        if aloud {
            println!("{step:?}");
        }
        pair.take(step);
    }
    recover(&mut pair);
    assert_eq!(breaker.state(), Closed, "a healthy dependency closes the circuit");
    pair.reference.transitions
}

/// Calls in flight hang for good, unless they could hold a `max_concurrent` slot. New ones succeed.
fn recover(pair: &mut Pair<'_>) {
    pair.take(Step::SetMode(Mode::Enforce));
    while pair.reference.policy.max_concurrent.is_some() && !pair.flights.is_empty() {
        pair.take(Step::End(0, Ending::Success));
    }
    // This lets every hung call outlive `slow_call`, so that none opens the circuit later.
    pair.take(Step::Advance { length: policy::TICK * 5, watched: true });
    let length = pair.reference.boundaries().into_iter().max().unwrap_or_default();
    pair.take(Step::Advance { length, watched: false });
    pair.take(Step::Calls(pair.reference.policy.probes(), Ending::Success));
}
