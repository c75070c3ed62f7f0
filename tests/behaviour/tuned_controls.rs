//! The controls, events and limits of a breaker with no settings, on a sandbox's clock.

use crate::support::*;
use breaker_runtime::State::{Closed, HalfOpen, Open};
use breaker_runtime::testing::{Sandbox, sandbox};
use breaker_runtime::{Breaker, Builder, Reason};
use std::sync::{Arc, Mutex};
use std::time::Duration;

fn tuned() -> Breaker {
    Breaker::builder("tuned").build().unwrap()
}

/// Makes a call after each `gap`, and gives the number that were let in.
fn call_every(
    gap: Duration,
    span: Duration,
    clock: &Sandbox,
    mut call: impl FnMut() -> bool,
) -> usize {
    let calls = span.as_nanos() / gap.as_nanos();
    (0..calls).inspect(|_| clock.advance(gap)).filter(|_| call()).count()
}

fn is_let_in(db: &Breaker, reply: Reply) -> bool {
    !matches!(db.call(|| reply), Err(breaker_runtime::Cause::Breaker(_)))
}

#[test]
fn only_a_breaker_that_names_no_threshold_and_no_wait_tunes_itself() {
    let tunes = |settings: fn(Builder) -> Builder| {
        settings(Breaker::builder("db")).build().unwrap().snapshot().settings.tunes_itself
    };
    assert!(tunes(|b| b) && tunes(|b| b.slow_call(HOUR).max_concurrent(3).max_keys(9)));
    assert!(!tunes(|b| b.max_failures(5)) && !tunes(|b| b.failure_rate(0.5)));
    assert!(!tunes(|b| b.reset(HOUR)) && !tunes(|b| b.max_reset(HOUR)));
    assert!(!tunes(|b| b.jitter(0.1)) && !tunes(|b| b.probes(1)));
}

#[test]
fn five_failures_in_a_row_open_it_for_milliseconds() {
    let (clock, db) = (sandbox(), tuned());
    assert_opens_on(&db, 5);
    assert_eq!(wait_left(&db), ms(5));
    clock.advance(ms(5));
    let probe = db.acquire().unwrap();
    assert_eq!((db.state(), db.snapshot().limit), (HalfOpen, Some(1.0)));
    assert_eq!(refusal(&db).retry_after(), None);
    probe.success();
    succeed(&db, 10);
}

#[test]
fn callers_that_retry_in_a_tight_loop_send_a_dead_dependency_few_calls() {
    let (clock, db) = (sandbox(), tuned());
    assert_opens_on(&db, 5);
    let sent = call_every(Duration::from_micros(250), secs(100), &clock, || is_let_in(&db, DOWN));
    assert!((100..=250).contains(&sent), "{sent}");
}

#[test]
fn callers_that_give_up_at_once_send_a_dead_dependency_few_calls() {
    let (clock, db, mut sent) = (sandbox(), tuned(), 0);
    fail(&db, 5);
    call_every(ms(10), secs(100), &clock, || db.acquire().map(|_| sent += 1).is_ok());
    assert!((10..=250).contains(&sent), "{sent}");
    clock.advance(secs(3));
    succeed(&db, 20);
}

#[test]
fn a_lone_caller_that_is_stuck_in_each_probe_is_not_taken_for_sparse_traffic() {
    let (clock, db) = (sandbox(), tuned());
    for _ in 0..50 {
        match db.acquire() {
            Ok(permit) => {
                clock.advance(secs(1));
                permit.failure();
            }
            Err(refusal) => clock.advance(refusal.retry_after().unwrap()),
        }
    }
    assert!(db.snapshot().retry_after <= Some(secs(2)), "{:?}", db.snapshot());
    assert!(db.snapshot().failures > 20);
}

#[test]
fn sleeping_for_retry_after_is_enough_and_no_wait_is_above_30_seconds() {
    let (clock, db) = (sandbox(), tuned());
    assert_opens_on(&db, 5);
    for idle in [Duration::ZERO, HOUR] {
        for _ in 0..500 {
            let wait = wait_left(&db);
            assert!(wait <= secs(30), "{wait:?}");
            clock.advance(wait + idle);
            fail(&db, 1);
        }
    }
    assert!(wait_left(&db) > secs(10), "so rare a caller should wait long");
}

#[test]
fn listeners_hear_of_an_outage_once() {
    let (clock, db, heard) = (sandbox(), tuned(), Arc::new(Mutex::new(Vec::new())));
    let list = Arc::clone(&heard);
    let _listener =
        db.on_transition(move |event| list.lock().unwrap().push((event.to, event.reason)));
    assert!(call_every(ms(5), secs(100), &clock, || is_let_in(&db, DOWN)) > 50);
    call_every(ms(5), secs(10), &clock, || is_let_in(&db, Ok(())));
    let expected =
        [(Open, Reason::Errors), (HalfOpen, Reason::WaitOver), (Closed, Reason::Recovered)];
    assert_eq!(*heard.lock().unwrap(), expected);
}

#[test]
fn listeners_hear_of_a_flapping_dependency_only_now_and_then() {
    let (clock, db) = (sandbox(), tuned());
    for _ in 0..100 {
        call_every(ms(2), ms(500), &clock, || is_let_in(&db, DOWN));
        call_every(ms(2), ms(500), &clock, || is_let_in(&db, Ok(())));
    }
    assert_eq!(db.snapshot().opened, 4);
}

#[test]
fn trip_opens_for_30_seconds_whatever_returns_meanwhile_and_close_forgets_everything() {
    let (clock, db) = (sandbox(), tuned());
    let earlier: Vec<_> = (0..10).map(|_| db.acquire().unwrap()).collect();
    db.trip();
    earlier.into_iter().for_each(|permit| permit.success());
    assert_eq!(wait_left(&db), secs(30));
    clock.advance(secs(30));
    assert_opens_on(&db, 1);

    db.close();
    assert_eq!((db.state(), db.snapshot().limit), (Closed, None));
    assert_opens_on(&db, 5);
}

#[test]
fn open_for_is_obeyed_whatever_returns_meanwhile() {
    let (clock, db) = (sandbox(), tuned());
    let earlier: Vec<_> = (0..10).map(|_| db.acquire().unwrap()).collect();
    db.guard().open_for(|_: &Reply| Some(secs(90))).call(|| DOWN).unwrap_err();
    earlier.into_iter().for_each(|permit| permit.success());
    assert_eq!(wait_left(&db), secs(90));
    clock.advance(secs(90));
    succeed(&db, 10);
}

#[test]
fn five_dropped_calls_over_30_seconds_open_it() {
    let (clock, db) = (sandbox(), tuned());
    for _ in 0..5 {
        assert_eq!(db.state(), Closed);
        let call = hung_call(&db);
        clock.advance(secs(10));
        drop(call);
    }
    assert_eq!((db.state(), db.snapshot().reason), (Open, Some(Reason::Cancellations)));
}

#[test]
fn a_probe_that_never_ends_loses_its_slot() {
    let (clock, db) = (sandbox(), tuned());
    assert_opens_on(&db, 5);
    clock.advance(secs(1));
    std::mem::forget(db.acquire().unwrap());
    clock.advance(secs(29));
    assert!(refusal(&db).is_open());
    clock.advance(secs(2));
    succeed(&db, 10);
}

#[cfg(feature = "tokio")]
#[test]
fn calls_that_hang_just_after_a_recovery_do_not_block_others_until_their_timeout() {
    let (clock, db) = (sandbox(), tuned());
    fail(&db, 5);
    clock.advance(wait_left(&db));
    succeed(&db, 1);
    let hang = || db.guard().timeout(HOUR).call_async(std::future::pending::<Reply>());
    let _hung = [started(hang()), started(hang())];
    refusal(&db);
    clock.advance(secs(3));
    succeed(&db, 20);
}

#[test]
fn errors_of_equal_length_do_not_let_probes_without_a_timeout_pile_up() {
    let (clock, db, mut hung) = (sandbox(), tuned(), Vec::new());
    while let Ok(permit) = db.acquire() {
        clock.advance(ms(2));
        permit.failure();
    }
    call_every(ms(10), secs(25), &clock, || db.acquire().map(|permit| hung.push(permit)).is_ok());
    assert_eq!(hung.len(), 2);
}

#[test]
fn probes_that_hang_their_threads_for_good_become_rare() {
    let (clock, db) = (sandbox(), Breaker::builder("hung").slow_call(secs(1)).build().unwrap());
    let mut hung = Vec::new();
    call_every(ms(100), secs(600), &clock, || db.acquire().map(|permit| hung.push(permit)).is_ok());
    assert!(hung.len() < 40, "{} threads hang", hung.len());
}

#[test]
fn a_wait_for_hung_threads_ends_when_they_return() {
    let (clock, db) = (sandbox(), Breaker::builder("hung").slow_call(secs(1)).build().unwrap());
    let mut hung = Vec::new();
    call_every(ms(10), secs(50), &clock, || db.acquire().map(|permit| hung.push(permit)).is_ok());
    assert!(wait_left(&db) > secs(10));
    hung.into_iter().for_each(|permit| permit.success());
    assert_eq!(wait_left(&db), ms(5));
}

#[test]
fn a_pause_does_not_make_steady_traffic_wait_long() {
    let (clock, db) = (sandbox(), tuned());
    call_every(ms(2), secs(5), &clock, || is_let_in(&db, DOWN));
    clock.advance(HOUR);
    call_every(ms(2), secs(20), &clock, || is_let_in(&db, DOWN));
    assert!(wait_left(&db) <= secs(2));
}

#[test]
fn a_burst_after_a_quiet_time_meets_no_old_limit() {
    let (clock, db) = (sandbox(), tuned());
    assert_opens_on(&db, 5);
    call_every(ms(20), secs(1), &clock, || is_let_in(&db, Ok(())));
    clock.advance(HOUR);
    let burst: Vec<_> = (0..200).filter_map(|_| db.acquire().ok()).collect();
    assert_eq!(burst.len(), 200);
}

#[test]
fn a_long_wait_is_announced_even_just_after_another_opening() {
    let (clock, db) = (sandbox(), tuned());
    assert_opens_on(&db, 5);
    call_every(ms(20), secs(1), &clock, || is_let_in(&db, Ok(())));
    db.guard().open_for(|_: &Reply| Some(secs(600))).call(|| DOWN).unwrap_err();
    assert_eq!(db.snapshot().opened, 2);
}

#[test]
fn calls_that_outlast_their_slots_get_all_their_traffic_back() {
    let (clock, db) = (sandbox(), tuned());
    assert_opens_on(&db, 5);
    let mut in_flight = std::collections::VecDeque::new();
    // Each call takes 200 ticks, which is at least 40 s.
    let mut call = || {
        in_flight.push_back(db.acquire().ok());
        if in_flight.len() > 200 {
            in_flight.pop_front().flatten().into_iter().for_each(|permit| permit.success());
        }
        in_flight.back().unwrap().is_some()
    };
    call_every(secs(2), secs(600), &clock, &mut call);
    call_every(ms(200), secs(600), &clock, &mut call);
    assert_eq!(call_every(ms(200), secs(100), &clock, &mut call), 500);
}

#[test]
fn failures_of_nested_calls_open_it_and_keep_it_open() {
    let (clock, db) = (sandbox(), tuned());
    let mut sent = 0;
    let mut nested = |reply: Reply| db.call(|| db.call(|| (sent += 1, reply).1)).is_ok();
    call_every(ms(2), secs(20), &clock, || nested(DOWN));
    call_every(ms(2), secs(5), &clock, || nested(Ok(())));
    assert_eq!(db.state(), Closed);
    assert!(sent - db.snapshot().successes / 2 < 120, "{sent}");
}

#[test]
fn a_cached_token_does_not_hide_a_dead_api() {
    let (clock, db) = (sandbox(), tuned());
    let call =
        |reply: Reply| db.call(|| db.call(|| Reply::Ok(())).map_err(|_| "no token").and(reply));
    call_every(ms(10), secs(10), &clock, || call(DOWN).is_ok());
    assert!(db.snapshot().failures < 50, "{}", totals(&db));
    call_every(ms(10), secs(10), &clock, || call(Ok(())).is_ok());
    assert_eq!(db.state(), Closed);
}

#[test]
fn a_batch_that_swallows_scattered_errors_gets_all_its_calls_before_and_after_an_outage() {
    let (clock, db, mut random) = (sandbox(), tuned(), fastrand::Rng::with_seed(1));
    let mut refusals_in = |span: Duration, failing: u8| {
        let before = db.snapshot().rejections;
        let mut item = || is_let_in(&db, if random.u8(..100) < failing { DOWN } else { Ok(()) });
        let mut batch = || Ok::<_, ()>((0..50).filter(|_| item()).count());
        call_every(ms(100), span, &clock, || db.call(&mut batch).is_ok());
        db.snapshot().rejections - before
    };
    assert_eq!(refusals_in(secs(20), 20), 0);
    assert!(refusals_in(secs(5), 100) > 0);
    refusals_in(secs(10), 20);
    assert_eq!(refusals_in(secs(20), 20), 0);
}

#[test]
fn a_caller_that_needs_many_calls_at_once_gets_them() {
    let (clock, db) = (sandbox(), tuned());
    assert_opens_on(&db, 5);
    // A refusal drops the calls that have started, as `try_join_all` does.
    let join = || {
        let permits: Result<Vec<_>, _> = (0..50).map(|_| db.acquire()).collect();
        permits.map(|all| all.into_iter().for_each(|permit| permit.success())).is_ok()
    };
    call_every(ms(100), secs(5), &clock, join);
    assert_eq!(call_every(ms(100), secs(5), &clock, join), 50);
    assert_eq!(db.state(), Closed);
}

#[test]
fn with_very_fast_traffic_it_rests_and_still_notices_an_outage() {
    let (clock, db) = (sandbox(), tuned());
    let run = |calls: u32, reply: fn(u32) -> Reply| {
        for call in 0..calls {
            clock.advance(Duration::from_micros(1));
            assert!(is_let_in(&db, reply(call)));
        }
    };
    let scattered = |call| if call % 10 < 2 { DOWN } else { Ok(()) };
    // Twelve failures end the rest, and three more use up the first budget.
    run(1000, scattered);
    assert_opens_on(&db, 15);

    // A rest ends by itself, so a later outage is noticed as soon as usual.
    db.close();
    run(1000, scattered);
    run(20_000, |_| Ok(()));
    assert_opens_on(&db, 5);
}

#[cfg(feature = "tokio")]
#[test]
fn sync_calls_that_take_longer_and_longer_are_limited_before_one_times_out() {
    let (clock, db) = (sandbox(), tuned());
    for took in [250, 360, 520, 740] {
        assert_eq!(db.state(), Closed);
        let clock = clock.handle();
        let body = move || {
            clock.enter().advance(ms(took));
            Reply::Ok(())
        };
        db.guard().timeout(secs(1)).call(body).unwrap();
    }
    assert_eq!((db.state(), db.snapshot().timeouts), (HalfOpen, 0));
}

#[test]
fn each_key_tunes_itself() {
    let (_clock, hosts) = (sandbox(), tuned());
    assert_opens_on(&hosts.for_key("down"), 5);
    succeed(&hosts.for_key("up"), 1);
    assert_eq!(wait_left(&hosts.for_key("down")), ms(5));
}

#[cfg(feature = "serde")]
#[test]
fn overrides_switch_it_to_fixed_settings_and_back() {
    let (clock, db) = (sandbox(), tuned());
    let configure =
        |json| breaker_runtime::registry::configure(&serde_json::from_str(json).unwrap()).unwrap();
    configure(r#"{"tuned": {"reset": "1h"}}"#);
    assert_opens_on(&db, 5);
    assert_eq!(wait_left(&db), HOUR);

    configure("{}");
    assert_eq!(wait_left(&db), secs(30));
    clock.advance(secs(30));
    assert_opens_on(&db, 1);
    assert!(wait_left(&db) < secs(1));

    configure(r#"{"tuned": {"max_failures": 2}}"#);
    clock.advance(secs(1));
    succeed(&db, 1);
    assert_opens_on(&db, 2);
    assert_eq!(wait_left(&db), secs(30));
}
