//! `max_concurrent`.

use crate::support::*;
use breaker_runtime::{Breaker, BreakerError, Mode, circuit_breaker};
use std::pin::Pin;
use std::task::{Context, Poll};

#[track_caller]
fn assert_free_slots(db: &Breaker, count: usize) {
    let _held: Vec<_> = (0..count).map(|_| db.acquire().unwrap()).collect();
    assert!(refusal(db).is_saturated());
}

#[test]
fn saturation_is_no_failure_and_is_for_each_key() {
    let db = breaker(|b| b.max_concurrent(2).max_failures(1));
    let _held = db.acquire().unwrap();
    assert_free_slots(&db, 1);
    assert_free_slots(&db.for_key("a"), 2);
    assert_eq!(totals(&db), "cancelled=3 rejections=2");
}

#[test]
fn no_end_of_a_call_loses_or_adds_a_slot() {
    let db = breaker(|b| b.max_concurrent(2).reset(HOUR));
    succeed(&db, 1);
    fail(&db, 1);
    ignore(&db);
    drop(hung_call(&db));
    assert_unwinds(|| db.call(bug::<Reply>));
    assert_unwinds(|| at_once(db.call_async(async { bug::<Reply>() })));
    let late = db.acquire().unwrap();
    db.trip();
    assert!(refusal(&db).is_open());
    late.success();
    db.close();
    assert_free_slots(&db, 2);
}

#[test]
fn a_nested_call_takes_no_second_slot() {
    #[circuit_breaker(max_concurrent = 1)]
    fn depth(left: u32) -> Result<u32, String> {
        if left == 0 { Ok(0) } else { Ok(depth(left - 1)? + 1) }
    }
    assert_eq!(depth(4), Ok(4));
}

#[test]
fn a_slot_is_lent_only_while_its_future_is_polled_and_only_on_its_circuit() {
    let (db, other) = (breaker(|b| b.max_concurrent(1)), breaker(|b| b.max_concurrent(1)));
    let _outer = started(db.call_async(async {
        succeed(&db, 1);
        assert_free_slots(&other, 1);
        std::future::pending::<Reply>().await
    }));
    assert_free_slots(&db, 0);
}

#[test]
fn observing_counts_slots_but_refuses_none() {
    let db = breaker(|b| b.max_concurrent(1));
    db.set_mode(Mode::Observe);
    let [first, second] = [(); 2].map(|()| db.acquire().unwrap());
    db.set_mode(Mode::Enforce);
    first.success();
    assert_free_slots(&db, 0);
    second.success();
    assert_free_slots(&db, 1);
}

#[test]
fn a_call_that_took_no_slot_frees_none() {
    let db = breaker(|b| b.max_concurrent(2).slow_call(HOUR));
    db.call(|| db.call(|| DOWN)).unwrap_err();
    assert_free_slots(&db, 2);
}

#[test]
fn a_panic_between_the_body_and_its_report_frees_the_slot() {
    struct Brittle;
    impl Future for Brittle {
        type Output = Result<(), String>;
        fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
            Poll::Ready(Ok(()))
        }
    }
    impl Drop for Brittle {
        fn drop(&mut self) {
            bug()
        }
    }
    #[circuit_breaker(breaker = db)]
    fn dropping(db: &Breaker) -> impl Future<Output = Result<(), String>> {
        Brittle
    }
    #[circuit_breaker(breaker = db, ignore = bug::<fn(&String) -> bool>())]
    fn classifying(db: &Breaker) -> Result<(), String> {
        Ok(())
    }
    #[circuit_breaker(breaker = db, into_error = converter())]
    async fn converting(db: &Breaker, converter: fn() -> fn(BreakerError) -> u8) -> Result<(), u8> {
        Ok(())
    }
    let db = breaker(|b| b.max_concurrent(1));
    assert_eq!(at_once(converting(&db, || |_| 0)), Ok(()));
    assert_unwinds(|| at_once(converting(&db, bug)));
    assert_unwinds(|| at_once(dropping(&db)));
    assert_unwinds(|| classifying(&db));
    assert_eq!(totals(&db), "successes=1 failures=3");
    assert_free_slots(&db, 1);
}

#[cfg(feature = "tokio")]
#[test]
fn other_tasks_that_a_body_runs_do_not_share_its_slot() {
    let db = breaker(|b| b.max_concurrent(1));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let theirs = db.clone();
    let other = runtime.spawn(async move { theirs.acquire().is_ok() });
    let admitted = async { Ok::<_, ()>((db.acquire().is_ok(), other.await.unwrap())) };
    assert_eq!(db.call(|| runtime.block_on(admitted)), Ok((true, false)));
}
