//! `slow_call`, for calls that have not ended.

use crate::support::*;
use breaker_runtime::{Breaker, State};

fn timed(max_failures: u32) -> Breaker {
    breaker(|b| b.slow_call(secs(1)).max_failures(max_failures).reset(HOUR))
}

#[test]
fn the_next_caller_counts_the_calls_that_hang() {
    let (clock, db) = (stop_clock(), timed(3));
    let _hung: Vec<_> = (0..3).map(|_| db.acquire().unwrap()).collect();
    clock.advance(secs(1));
    drop(db.acquire().unwrap());
    clock.advance(NANO);
    assert!(refusal(&db).is_open());
}

#[test]
fn each_hung_call_counts_once_however_many_there_are_and_however_they_end() {
    let (clock, db) = (stop_clock(), timed(5000));
    let mut permits = Vec::new();
    for started in 1..=1500_u32 {
        permits.push(db.acquire().unwrap());
        clock.advance(ms(1));
        assert_eq!(db.snapshot().failures_in_a_row, started.saturating_sub(1000));
    }
    clock.advance(secs(1));
    assert_eq!(db.snapshot().slow_calls, 1500);
    permits.pop().unwrap().success();
    permits.pop().unwrap().failure();
    permits.clear();
    assert_eq!((totals(&db).as_str(), db.snapshot().failures_in_a_row), ("failures=1500", 1500));
}

#[test]
fn a_hung_probe_opens_the_circuit_again() {
    let (clock, db) = (stop_clock(), timed(3));
    db.trip();
    clock.advance(HOUR);
    let probe = db.acquire().unwrap();
    clock.advance(secs(2));
    assert_eq!(wait_left(&db), HOUR);
    probe.success();
    assert_eq!(db.state(), State::Open);
}

#[test]
fn a_slow_nested_call_and_its_outer_call_are_one_failure() {
    let clock = stop_clock();
    for (slow_calls, looks) in [(1, false), (1, true), (3, false), (3, true)] {
        let db = timed(100);
        let slow = || {
            clock.advance(secs(2));
            assert!(!looks || db.state() == State::Closed);
            Reply::Ok(())
        };
        db.call(|| (0..slow_calls).try_for_each(|_| db.call(|| db.call(slow)))).unwrap();
        assert_eq!(db.snapshot().failures_in_a_row, slow_calls, "looks: {looks}");
    }
}

#[test]
fn an_outer_call_counts_its_own_slowness() {
    let (clock, db) = (stop_clock(), timed(1));
    let quick = || {
        clock.advance(ms(600));
        Reply::Ok(())
    };
    db.call(|| db.call(quick).and(db.call(quick))).unwrap();
    assert_eq!(totals(&db), "successes=2 failures=1 opened=1");
}

#[cfg(feature = "test-util")]
#[test]
fn a_listeners_time_does_not_make_a_probe_slow() {
    let (clock, db) = (stop_clock(), timed(1));
    db.trip();
    clock.advance(HOUR);
    let sandbox = clock.handle();
    let _listening = db.on_transition(move |_| sandbox.advance(secs(2)));
    succeed(&db, 1);
    assert_eq!(db.state(), State::Closed);
}

#[test]
fn a_nested_call_that_hangs_after_a_slow_one_is_noticed_too() {
    let (clock, db) = (stop_clock(), timed(100));
    let _ = db.call(|| {
        for expected in [1, 2] {
            let _permit = db.acquire().unwrap();
            clock.advance(secs(2));
            assert_eq!(db.snapshot().failures_in_a_row, expected);
        }
        Reply::Ok(())
    });
    assert_eq!(db.snapshot().failures_in_a_row, 2);
}
