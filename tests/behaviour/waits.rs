//! Waits, probes, dropped calls and slow calls, to the nanosecond.

use crate::support::*;
use breaker_runtime::{Breaker, Builder, Mode, State, circuit_breaker};
use std::collections::BTreeSet;
use std::time::Duration;

fn tripped(settings: impl FnOnce(Builder) -> Builder) -> Breaker {
    let db = breaker(|b| settings(b.reset(secs(10))));
    db.trip();
    db
}

#[test]
fn the_wait_ends_exactly_at_reset_with_no_traffic() {
    let clock = stop_clock();
    let db = breaker(|b| b.max_failures(2));
    fail(&db, 2);
    assert_eq!(wait_left(&db), secs(30));
    clock.advance(secs(30) - NANO);
    assert_eq!((db.state(), wait_left(&db)), (State::Open, NANO));
    clock.advance(NANO);
    assert_eq!(db.state(), State::HalfOpen);
    assert_opens_on(&db, 1);
    assert_eq!(wait_left(&db), secs(30));
    clock.advance(secs(30));
    succeed(&db, 1);
    assert_eq!(db.state(), State::Closed);
    assert_opens_on(&db, 2);
}

#[test]
fn late_results_move_no_deadline_and_settle_no_probe() {
    let clock = stop_clock();
    let db = breaker(|b| b.reset(secs(10)));
    let [first, second, third] = [(); 3].map(|()| db.acquire().unwrap());
    db.trip();
    clock.advance(secs(4));
    first.failure();
    assert_eq!(wait_left(&db), secs(6));
    clock.advance(secs(6));
    let _probe = db.acquire().unwrap();
    second.success();
    third.failure();
    assert_eq!((db.state(), refusal(&db).retry_after()), (State::HalfOpen, None));
}

#[test]
fn a_dropped_probe_frees_its_slot_at_once() {
    #[circuit_breaker(reset = "10s")]
    static DB: Breaker;
    #[circuit_breaker(breaker = DB)]
    async fn hang() -> Result<(), String> {
        std::future::pending().await
    }
    let clock = stop_clock();
    DB.trip();
    clock.advance(secs(10));
    let probe = started(hang());
    assert!(at_once(hang()).unwrap_err().ends_with("DB` is open"));
    drop(probe);
    drop(DB.acquire().unwrap());
    assert_eq!(DB.state(), State::HalfOpen);
    succeed(&DB, 1);
    assert_eq!(DB.state(), State::Closed);
}

#[test]
fn that_many_probes_enter_and_all_must_succeed() {
    let clock = stop_clock();
    let db = tripped(|b| b.probes(3));
    clock.advance(secs(10));
    let [first, second, third] = [(); 3].map(|()| db.acquire().unwrap());
    assert!(refusal(&db).is_open());
    first.success();
    assert!(refusal(&db).is_open());
    second.success();
    assert_eq!(db.state(), State::HalfOpen);
    third.failure();
    assert_eq!(wait_left(&db), secs(10));

    clock.advance(secs(10));
    succeed(&db, 2);
    assert_eq!(db.state(), State::HalfOpen);
    ignore(&db);
    assert_eq!(db.state(), State::HalfOpen);
    succeed(&db, 1);
    assert_eq!(db.state(), State::Closed);
}

#[test]
fn each_overdue_probe_lets_one_more_in_and_still_counts() {
    let clock = stop_clock();
    let db = tripped(|b| b.probes(2));
    clock.advance(secs(10));
    let first = db.acquire().unwrap();
    clock.advance(secs(3));
    let second = db.acquire().unwrap();
    clock.advance(secs(7) - NANO);
    assert!(refusal(&db).is_open());
    clock.advance(NANO);
    let _third = db.acquire().unwrap();
    assert!(refusal(&db).is_open());
    first.success();
    second.success();
    assert_eq!(db.state(), State::Closed);
}

#[cfg(feature = "tokio")]
#[test]
fn a_probe_is_overdue_at_its_timeout_if_that_is_longer() {
    let clock = stop_clock();
    for (timeout, overdue) in [(secs(25), secs(25)), (secs(2), secs(10))] {
        let db = tripped(|b| b);
        clock.advance(secs(10));
        let _probe =
            started(db.guard().timeout(timeout).call_async(std::future::pending::<Reply>()));
        clock.advance(overdue - NANO);
        assert!(refusal(&db).is_open());
        clock.advance(NANO);
        succeed(&db, 1);
    }
}

#[test]
fn calls_nested_in_a_probe_pass_as_part_of_it() {
    let clock = stop_clock();
    let (db, other) = (tripped(|b| b), tripped(|b| b.reset(HOUR)));
    clock.advance(HOUR);
    let _others_probe = other.acquire().unwrap();
    let nested = || {
        succeed(&db, 2);
        assert_eq!(db.state(), State::HalfOpen);
        assert!(refusal(&other).is_open());
        Reply::Ok(())
    };
    db.call(nested).unwrap();
    assert_eq!(db.state(), State::Closed);

    db.trip();
    clock.advance(secs(10));
    at_once(db.call_async(async { nested() })).unwrap();
    assert_eq!(db.state(), State::Closed);
}

#[test]
fn a_probe_of_an_earlier_period_lends_no_pass() {
    let clock = stop_clock();
    let db = tripped(|b| b);
    clock.advance(secs(10));
    let stale = db.call(|| {
        db.trip();
        clock.advance(secs(10));
        let _probe = db.acquire().unwrap();
        Ok::<_, ()>(refusal(&db))
    });
    assert!(stale.unwrap().is_open());
}

#[test]
fn backoff_doubles_to_its_cap_stays_there_and_ends_on_closing() {
    let clock = stop_clock();
    let db = breaker(|b| b.max_failures(1).reset(secs(10)).max_reset(secs(75)));
    for wait in [10, 20, 40].into_iter().chain([75; 200]) {
        fail(&db, 1);
        assert_eq!(wait_left(&db), secs(wait));
        clock.advance(secs(wait));
    }
    succeed(&db, 1);
    fail(&db, 1);
    assert_eq!(wait_left(&db), secs(10));
    clock.advance(secs(10));
    fail(&db, 1);
    db.trip();
    assert_eq!(wait_left(&db), secs(10));
}

#[test]
fn jitter_spreads_even_the_shortest_wait_and_does_not_compound() {
    let clock = stop_clock();
    let db = breaker(|b| b.max_failures(1).reset(ms(1)).jitter(0.2));
    let mut waits = BTreeSet::new();
    for _ in 0..300 {
        fail(&db, 1);
        waits.insert(wait_left(&db).as_micros());
        clock.advance(ms(2));
    }
    assert!((1000..1040).contains(waits.first().unwrap()), "{waits:?}");
    assert!((1160..=1200).contains(waits.last().unwrap()), "{waits:?}");

    let first_waits = (0..5).map(|_| wait_left(&tripped(|b| b.jitter(0.2))));
    assert!(first_waits.collect::<BTreeSet<_>>().len() > 1);
}

#[test]
fn open_for_opens_at_once_within_a_bound() {
    let _clock = stop_clock();
    let plain = Breaker::builder("db");
    for (builder, asked, wait) in [
        (plain.clone(), Some(secs(2)), Some(secs(2))),
        (plain.clone(), Some(Duration::MAX), Some(secs(600))),
        (plain.clone().reset(HOUR), Some(Duration::MAX), Some(HOUR)),
        (plain.clone().max_reset(secs(40)), Some(secs(41)), Some(secs(40))),
        (plain.clone(), Some(Duration::ZERO), None),
        (plain, None, None),
    ] {
        let db = builder.build().unwrap();
        let guard = db.guard().open_for(|_: &Reply| asked);
        guard.call(|| Ok(())).unwrap();
        assert_eq!(guard.call(|| DOWN), Err(breaker_runtime::Cause::Failed("down")));
        assert_eq!(db.acquire().err().and_then(|error| error.retry_after()), wait);
    }
}

#[test]
fn a_call_longer_than_slow_call_fails_but_keeps_its_result() {
    let clock = stop_clock();
    let db = breaker(|b| b.slow_call(secs(2)).max_failures(4));
    let taking = |length: Duration, reply: Reply| {
        db.guard().ignore(|_: &&str| true).call(|| {
            clock.advance(length);
            reply
        })
    };
    taking(secs(2), Ok(())).unwrap();
    taking(secs(2), DOWN).unwrap_err();
    drop(hung_call(&db));
    assert_eq!(totals(&db), "successes=1 ignored=1 cancelled=1");

    let unanswered = (hung_call(&db), db.acquire());
    taking(secs(2) + NANO, Ok(())).unwrap();
    taking(secs(3), DOWN).unwrap_err();
    drop(unanswered);
    assert_eq!(totals(&db), "successes=1 failures=4 ignored=1 cancelled=1 opened=1");
}

#[test]
fn an_observed_breaker_probes_and_closes() {
    let clock = stop_clock();
    let db = tripped(|b| b);
    db.set_mode(Mode::Observe);
    clock.advance(secs(10));
    let probe = db.acquire().unwrap();
    fail(&db, 1);
    assert_eq!(db.state(), State::HalfOpen);
    probe.success();
    assert_eq!(db.state(), State::Closed);
}

#[test]
fn a_probe_refused_as_saturated_leaves_the_probe_slot_free() {
    let clock = stop_clock();
    let db = breaker(|b| b.max_concurrent(1));
    let old = db.acquire().unwrap();
    db.trip();
    clock.advance(HOUR);
    assert!(refusal(&db).is_saturated());
    drop(old);
    succeed(&db, 1);
}

#[test]
fn a_time_window_keeps_a_result_for_its_length() {
    let clock = stop_clock();
    // The window moves in 64ths, so a result may leave up to 1 s early here.
    for (age, state) in [(secs(63), State::Open), (secs(64), State::Closed), (HOUR, State::Closed)]
    {
        let db = breaker(|b| b.failure_rate(1.0).window(secs(64)).min_calls(2));
        fail(&db, 1);
        clock.advance(age);
        fail(&db, 1);
        assert_eq!(db.state(), state, "after {age:?}");
    }
}

#[test]
fn a_time_window_slides_under_steady_traffic_and_starts_empty_on_closing() {
    let clock = stop_clock();
    let db = breaker(|b| b.failure_rate(0.5).window(secs(64)).min_calls(4));
    for _ in 0..200 {
        clock.advance(secs(1));
        succeed(&db, 3);
        fail(&db, 1);
    }
    assert_opens_on(&db, 64 * 2);

    db.close();
    succeed(&db, 50);
    clock.advance(secs(40));
    succeed(&db, 7);
    clock.advance(secs(40));
    assert_opens_on(&db, 7);
    db.close();
    assert_opens_on(&db, 4);
}

#[test]
fn retry_text_is_rounded_up() {
    let clock = stop_clock();
    for (left, text) in
        [(ms(3101), "3.2s"), (ms(1001), "1.1s"), (secs(1), "1s"), (ms(901), "901ms"), (NANO, "1ms")]
    {
        let db = tripped(|b| b);
        clock.advance(secs(10) - left);
        assert_eq!(refusal(&db).to_string(), format!("circuit `db` is open; retry in {text}"));
    }
}

#[test]
fn a_wait_begun_on_a_later_clock_still_ends_on_this_one() {
    let db = breaker(|b| b.reset(ms(5)));
    {
        let clock = stop_clock();
        clock.advance(HOUR);
        db.trip();
    }
    let left = db.acquire().err().and_then(|error| error.retry_after());
    assert!(left <= Some(ms(5)), "{left:?}");
    until(|| db.state() == State::HalfOpen);
}

#[test]
fn a_wait_begun_on_the_real_clock_follows_one_that_stops_later() {
    let db = breaker(|b| b.reset(HOUR));
    db.trip();
    let clock = stop_clock();
    assert!(wait_left(&db) <= HOUR);
    clock.advance(HOUR);
    succeed(&db, 1);
}
