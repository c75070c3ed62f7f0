//! The three states, with no network and no async.

use breaker_runtime::{State, circuit_breaker, registry};
use std::time::Duration;

#[circuit_breaker(max_failures = 2, reset = "1s")]
fn query(database_is_up: bool) -> Result<u32, String> {
    if database_is_up { Ok(42) } else { Err("connection refused".into()) }
}

/// Prints one call, and returns the state that it found.
fn call(database_is_up: bool, remark: &str) -> State {
    let state = registry::get("query").expect("it is declared above").state();
    println!("{state:<10} {remark:<40} {:?}", query(database_is_up));
    state
}

fn tour(wait: impl Fn(Duration)) -> Vec<State> {
    let mut states = vec![
        call(true, "calls run"),
        call(false, "one failure"),
        call(false, "a second in a row opens the circuit"),
        call(true, "refused: the body does not run"),
    ];
    wait(Duration::from_secs(1));
    states.push(call(true, "a second later, one call probes"));
    states.push(call(true, "its success closed the circuit"));
    states
}

fn main() {
    tour(std::thread::sleep);
}

#[test]
fn the_tour_meets_all_three_states() {
    use State::{Closed, HalfOpen, Open};
    let sandbox = breaker_runtime::testing::sandbox();
    let states = tour(|time| sandbox.advance(time));
    assert_eq!(states, [Closed, Closed, Closed, Open, HalfOpen, Closed]);
}
