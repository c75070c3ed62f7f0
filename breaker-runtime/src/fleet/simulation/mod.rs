//! Checks the fleet's four promises over thousands of random histories.
//!
//! A failure prints its seed. `FLEET_SEED=17` runs and prints only that history, and `FLEET_HISTORIES=100000`
//! runs more than usual.

mod checks;
mod history;
mod inputs;
mod retry_after;
mod store;
mod trust;
mod world;

use std::sync::LazyLock;
use std::{env, panic};

static ONLY_SEED: LazyLock<Option<u64>> = LazyLock::new(|| number("FLEET_SEED"));

fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().unwrap())
}

fn for_each_seed(usual_count: u64, history: fn(u64)) {
    let seeds = match *ONLY_SEED {
        Some(seed) => seed..seed + 1,
        None => 0..number("FLEET_HISTORIES").unwrap_or(usual_count),
    };
    let fails = |seed: &u64| panic::catch_unwind(|| history(*seed)).is_err();
    let failing: Vec<u64> = seeds.filter(fails).take(5).collect();
    assert!(failing.is_empty(), "these values of FLEET_SEED fail: {failing:?}");
}

#[test]
fn healthy_replicas_recover_whatever_else_goes_wrong() {
    for_each_seed(2000, |seed| drop(history::chaos(seed)));
}

#[test]
fn a_sick_minority_costs_the_others_at_most_two_waits() {
    for_each_seed(500, history::sick_minority);
}

#[test]
fn a_plain_outage_sees_one_probe_for_each_wait() {
    for_each_seed(500, history::plain_outage);
}

#[test]
fn each_sick_replica_adds_at_most_one_wait() {
    for_each_seed(500, history::sick_probers);
}

#[test]
fn rare_successes_add_up_over_the_fleet() {
    for_each_seed(500, history::rare_calls);
}

#[test]
fn replicas_with_rare_calls_add_few_probes_and_still_recover() {
    for_each_seed(100, history::uneven_traffic);
}
