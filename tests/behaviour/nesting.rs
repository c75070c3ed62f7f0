//! Calls inside other calls on the same circuit.

use crate::support::*;
use breaker_runtime::{Breaker, State};
use futures::future::{join, join_all};
use std::future::pending;

/// Its window shows exactly what the circuit has counted.
fn counting() -> Breaker {
    breaker(|b| b.failure_rate(1.0).window(100).min_calls(100))
}

/// The successes and failures that reached the circuit. It adds one failure to find out.
fn counted(db: &Breaker) -> (u32, u32) {
    let before = db.snapshot().failure_rate;
    fail(db, 1);
    let after = db.snapshot().failure_rate.unwrap();
    let Some(before) = before else { return (0, 0) };
    if before == 1.0 {
        return (0, db.snapshot().failures_in_a_row - 1);
    }
    let calls = (1.0 - after) / (after - before);
    ((calls * (1.0 - before)).round() as u32, (calls * before).round() as u32)
}

/// Runs one nested call for each letter: success, failure, ignored or accepted.
fn nested_calls(db: &Breaker, letters: &str) {
    for letter in letters.chars() {
        match letter {
            's' => succeed(db, 1),
            'f' => fail(db, 1),
            'i' => ignore(db),
            _ => accept(db),
        }
    }
}

#[test]
fn an_outer_call_adds_only_what_its_nested_calls_could_not_see() {
    let cases = [
        ("ss", Ok(()), (2, 0)),
        ("ss", DOWN, (0, 1)),
        ("f", DOWN, (0, 1)),
        ("ff", Ok(()), (0, 2)),
        ("ssf", DOWN, (2, 1)),
        ("fs", Ok(()), (1, 1)),
        ("fs", DOWN, (0, 1)),
        ("i", Ok(()), (0, 0)),
        ("si", DOWN, (0, 0)),
        ("sa", DOWN, (2, 0)),
    ];
    type Shape = fn(&Breaker, &dyn Fn() -> Reply);
    let shapes: [Shape; 4] = [
        |db, body| _ = db.call(body),
        |db, body| _ = at_once(db.call_async(async { body() })),
        |db, body| _ = db.call(|| db.call(body)),
        |db, body| _ = db.call(|| named("between").call(body)),
    ];
    for (letters, reply, expected) in cases {
        for (shape, call) in shapes.iter().enumerate() {
            let db = counting();
            call(&db, &|| {
                nested_calls(&db, letters);
                reply
            });
            assert_eq!(counted(&db), expected, "{letters} then {reply:?}, in shape {shape}");
        }
    }
}

#[test]
fn a_cached_token_does_not_hide_a_dead_api() {
    let db = breaker(|b| b.max_failures(3));
    for _ in 0..3 {
        let _ = db.call(|| db.call(|| Reply::Ok(())).map_err(|_| "no token").and(DOWN));
    }
    assert_eq!(totals(&db), "successes=3 failures=3 opened=1");
}

#[test]
fn held_successes_last_from_one_poll_to_the_next() {
    let (db, (sender, receiver)) = (counting(), futures::channel::oneshot::channel());
    let outer = started(db.call_async(async {
        succeed(&db, 2);
        receiver.await.unwrap()
    }));
    assert_eq!(db.snapshot().failure_rate, None);
    sender.send(Ok::<(), ()>(())).unwrap();
    at_once(outer).unwrap();
    assert_eq!(counted(&db), (2, 0));
}

#[test]
fn siblings_other_keys_and_other_breakers_are_not_nested() {
    let (db, other) = (counting(), counting());
    let _hung =
        started(join(db.call_async(pending::<Reply>()), db.call_async(async { Reply::Ok(()) })));
    assert_eq!(counted(&db), (1, 0));

    let (a, b) = (db.for_key("a"), db.for_key("b"));
    let _ = a.call(|| {
        fail(&b, 1);
        fail(&other, 1);
        DOWN
    });
    assert_eq!([&a, &b, &other].map(counted), [(0, 1); 3]);
}

#[test]
fn a_panic_that_unwinds_through_several_calls_counts_once() {
    let db = counting();
    assert_unwinds(|| db.call(|| db.call(|| db.call(bug::<Reply>))));
    assert_eq!(counted(&db), (0, 1));

    let db = counting();
    assert_unwinds(|| db.call(|| db.call(|| DOWN).or_else(|_| bug::<Reply>())));
    assert_eq!(counted(&db), (0, 2));
}

#[test]
fn a_probe_is_judged_by_its_nested_calls() {
    let clock = stop_clock();
    for (letters, reply, state) in [
        ("s", Ok(()), State::Closed),
        ("a", DOWN, State::Closed),
        ("f", Ok(()), State::Open),
        ("sf", Ok(()), State::Open),
        ("s", DOWN, State::Open),
        ("i", Ok(()), State::HalfOpen),
    ] {
        let db = breaker(|b| b.reset(HOUR));
        db.trip();
        clock.advance(HOUR);
        let _ = db.call(|| {
            nested_calls(&db, letters);
            reply
        });
        assert_eq!(db.state(), state, "{letters} then {reply:?}");
        assert_eq!(db.acquire().is_ok(), state != State::Open);
    }
}

#[test]
fn a_fan_out_gets_one_lent_slot_and_must_find_its_others() {
    let db = breaker(|b| b.max_concurrent(3));
    let outer = started(db.call_async(async {
        succeed(&db, 5);
        join_all((0..10).map(|_| db.call_async(pending::<Reply>()))).await;
        Reply::Ok(())
    }));
    assert_eq!(totals(&db), "successes=5 rejections=7");
    drop(outer);
    let permits: Vec<_> = std::iter::from_fn(|| db.acquire().ok()).collect();
    assert_eq!(permits.len(), 3);
}

#[test]
fn a_nested_call_that_outlives_its_outer_call_keeps_the_slot_and_reports_for_itself() {
    let db = breaker(|b| b.max_concurrent(1).max_failures(2));
    let permit = db.call(|| db.acquire()).unwrap();
    assert!(refusal(&db).is_saturated());
    permit.failure();
    assert_opens_on(&db, 1);
}

#[test]
fn a_caller_that_gives_up_on_nested_calls_counts_once() {
    let clock = stop_clock();
    let db = breaker(|b| b.max_failures(3).reset(secs(1)));
    for expected in [State::Closed, State::Closed, State::Open] {
        let outer = started(db.call_async(db.call_async(db.call_async(pending::<Reply>()))));
        clock.advance(secs(5));
        drop(outer);
        assert_eq!(db.state(), expected);
    }
}

#[cfg(feature = "tokio")]
#[test]
fn an_outer_timeout_counts_once_and_its_held_successes_never() {
    let (clock, db) = (stop_clock(), counting());
    let outer = started(db.guard().timeout(secs(5)).call_async(async {
        succeed(&db, 1);
        db.call_async(pending::<Reply>()).await
    }));
    clock.advance(secs(6));
    assert!(stopped(at_once(outer)).is_timeout());
    assert_eq!(counted(&db), (0, 1));
}

#[cfg(feature = "tokio")]
#[test]
fn calls_on_a_worker_thread_are_nested_in_its_caller() {
    for (letters, reply, expected) in
        [("f", DOWN, (0, 1)), ("s", DOWN, (0, 1)), ("ss", Ok(()), (2, 0))]
    {
        let db = counting();
        let (inner, other) = (db.clone(), named("other"));
        let _ = db.call(|| {
            other.guard().timeout(PATIENCE).call(move || {
                nested_calls(&inner, letters);
                reply
            })
        });
        assert_eq!(counted(&db), expected, "{letters} then {reply:?}");
    }
}

#[test]
fn a_probe_that_hands_its_nested_call_out_still_closes_the_circuit() {
    let (clock, db) = (stop_clock(), breaker(|b| b.reset(HOUR)));
    db.trip();
    clock.advance(HOUR);
    db.call(|| db.acquire()).unwrap().success();
    assert_eq!(db.state(), State::Closed);
}

#[test]
fn an_outer_call_may_read_the_retry_after_of_the_failure_that_opened_the_circuit() {
    let (_clock, db) = (stop_clock(), breaker(|b| b.max_failures(1).reset(secs(1))));
    let _ = db.guard().open_for(|_| Some(secs(60))).call(|| db.call(|| DOWN));
    assert_eq!((wait_left(&db), db.snapshot().opened), (secs(60), 1));
}

#[test]
fn a_dropped_outer_call_has_waited_only_since_its_last_nested_answer() {
    let (clock, db) = (stop_clock(), breaker(|b| b.max_failures(2).reset(secs(1))));
    for _ in 0..5 {
        let mut pages = started(db.call_async(std::future::poll_fn(|_| {
            succeed(&db, 1);
            std::task::Poll::<Reply>::Pending
        })));
        clock.advance(secs(5));
        assert!(poll_once(pages.as_mut()).is_pending());
    }
    assert_eq!(totals(&db), "successes=10 cancelled=5");
}

#[cfg(feature = "tokio")]
#[test]
fn a_nested_call_with_a_short_timeout_makes_its_outer_calls_drop_count() {
    let (clock, db) = (stop_clock(), breaker(|b| b.max_failures(3).reset(secs(1))));
    for expected in [State::Closed, State::Closed, State::Open] {
        let outer =
            started(db.call_async(db.guard().timeout(secs(1)).call_async(pending::<Reply>())));
        clock.advance(ms(800));
        drop(outer);
        assert_eq!(db.state(), expected);
    }
}

#[cfg(all(feature = "tokio", feature = "test-util"))]
#[test]
fn the_late_results_of_an_abandoned_body_count_as_nothing() {
    for reply in [Ok(()), DOWN] {
        let (clock, db, latch) = (stop_clock(), counting(), Latch::default());
        let (inner, held, sandbox) = (db.clone(), latch.clone(), clock.handle());
        let body = move || {
            let _ = inner.call(|| {
                sandbox.advance(secs(5));
                held.wait();
                reply
            });
            inner.call(|| reply)
        };
        assert!(stopped(db.guard().timeout(secs(5)).call(body)).is_timeout());
        latch.release();
        until(|| db.snapshot().abandoned == 0);
        assert_eq!(counted(&db), (0, 1));
    }
}

#[cfg(all(feature = "tokio", feature = "test-util"))]
#[test]
fn a_lent_slot_that_ends_on_a_worker_is_not_lost_in_a_timeout() {
    let (_clock, db, latch) = (stop_clock(), breaker(|b| b.max_concurrent(1)), Latch::default());
    let _ = db.call(|| {
        let (permit, held) = (db.acquire().unwrap(), latch.clone());
        named("other").guard().timeout(secs(5)).call(move || {
            permit.success();
            breaker_runtime::testing::SandboxHandle::current().unwrap().advance(secs(5));
            held.wait();
            DOWN
        })
    });
    succeed(&db, 1);
    latch.release();
}

#[test]
fn nested_races_that_always_have_a_winner_open_nothing() {
    let (clock, db) = (stop_clock(), breaker(|b| b.max_failures(2).reset(secs(1))));
    let races = || {
        for _ in 0..5 {
            let _loser = hung_call(&db);
            clock.advance(secs(2));
            succeed(&db, 1);
        }
        Reply::Ok(())
    };
    db.call(races).unwrap();
    assert_eq!(totals(&db), "successes=6 cancelled=5");
}
