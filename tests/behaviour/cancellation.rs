//! Calls that are dropped before they end.

use crate::support::*;
use breaker_runtime::{Breaker, State};
use std::time::Duration;

/// Starts a call, lets `wait` pass, and drops the call.
fn give_up(db: &Breaker, wait: impl FnOnce()) {
    let _call = hung_call(db);
    wait();
}

fn half_open(advance: impl Fn(Duration)) -> Breaker {
    let db = breaker(|b| b.max_failures(100).reset(secs(10)));
    db.trip();
    advance(secs(10));
    db
}

#[test]
fn a_run_of_callers_that_give_up_opens_once_it_is_long_enough_in_count_and_time() {
    let clock = stop_clock();
    let in_a_row = breaker(|b| b.max_failures(3).reset(secs(10)));
    let by_rate = breaker(|b| b.failure_rate(0.5).min_calls(3).reset(secs(10)));
    for db in [in_a_row, by_rate] {
        let mut calls: Vec<_> = (0..7).map(|_| hung_call(&db)).collect();
        clock.advance(secs(1));
        calls.truncate(2);
        clock.advance(secs(10) - NANO);
        calls.truncate(1);
        assert_eq!(db.state(), State::Closed);
        clock.advance(NANO);
        calls.clear();
        assert_eq!(wait_left(&db), secs(10));

        db.close();
        give_up(&db, || clock.advance(HOUR));
        give_up(&db, || clock.advance(HOUR));
        assert_eq!(db.state(), State::Closed);
        give_up(&db, || clock.advance(secs(1)));
        assert_eq!(db.state(), State::Open);
    }
}

#[test]
fn a_dropped_call_is_evidence_only_after_a_second() {
    let clock = stop_clock();
    for (waited, state) in [(secs(1) - NANO, State::Closed), (secs(1), State::Open)] {
        let db = breaker(|b| b.max_failures(2).reset(secs(10)));
        for _ in 0..2 {
            clock.advance(HOUR);
            give_up(&db, || clock.advance(waited));
        }
        assert_eq!(db.state(), state);
    }
}

#[cfg(feature = "tokio")]
#[test]
fn or_after_half_its_timeout_if_that_is_less() {
    let clock = stop_clock();
    for (waited, state) in [(ms(900) - NANO, State::Closed), (ms(900), State::Open)] {
        let db = breaker(|b| b.max_failures(2));
        for _ in 0..2 {
            clock.advance(HOUR);
            let _call =
                started(db.guard().timeout(ms(1800)).call_async(std::future::pending::<Reply>()));
            clock.advance(waited);
        }
        assert_eq!(db.state(), state);
    }
}

#[test]
fn an_answer_ends_a_run_of_dropped_calls_and_an_ignored_error_does_not() {
    let clock = stop_clock();
    let state_after = |between: fn(&Breaker)| {
        let db = breaker(|b| b.max_failures(2));
        give_up(&db, || clock.advance(HOUR));
        between(&db);
        give_up(&db, || clock.advance(HOUR));
        db.state()
    };
    assert_eq!(
        [|db: &Breaker| succeed(db, 1), |db: &Breaker| fail(db, 1), accept].map(state_after),
        [State::Closed; 3]
    );
    assert_eq!(state_after(ignore), State::Open);
}

#[test]
fn dropped_permits_never_open() {
    let clock = stop_clock();
    let db = breaker(|b| b.max_failures(1));
    for _ in 0..3 {
        let _permit = db.acquire().unwrap();
        clock.advance(HOUR);
    }
    assert_eq!(totals(&db), "cancelled=3");
}

#[test]
fn callers_that_need_many_calls_together_still_close_the_circuit() {
    let clock = stop_clock();
    let db = half_open(|length| clock.advance(length));
    let all_or_none = || (0..50).map(|_| db.acquire()).collect::<Result<Vec<_>, _>>().ok();
    let (rounds, permits) = (1..20).find_map(|round| Some((round, all_or_none()?))).unwrap();
    permits.into_iter().for_each(|permit| permit.success());
    assert_eq!((rounds, db.state()), (7, State::Closed));
}

#[test]
fn only_a_probe_that_is_dropped_right_after_a_refusal_lets_one_more_in() {
    let clock = stop_clock();
    let free_slots =
        |db: &Breaker| std::iter::from_fn(|| db.acquire().ok()).collect::<Vec<_>>().len();
    for (refuse, waited, slots) in [(true, ms(1), 2), (false, ms(1), 1), (true, ms(100), 1)] {
        let db = half_open(|length| clock.advance(length));
        give_up(&db, || {
            assert!(!refuse || refusal(&db).is_open());
            clock.advance(waited);
        });
        assert_eq!(free_slots(&db), slots);
    }
}

#[cfg(feature = "tokio")]
#[test]
fn refusals_end_under_another_executor_inside_a_tokio_task() {
    let db = breaker(|b| b.reset(HOUR));
    db.trip();
    let refused = within_patience(move || {
        let refuse = || futures::executor::block_on(db.call_async(async { DOWN }));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(async { (0..1000).filter(|_| stopped(refuse()).is_open()).count() })
    });
    assert_eq!(refused, 1000);
}

#[cfg(feature = "tokio")]
mod under_load {
    use super::*;
    use std::sync::Arc;
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::Relaxed;
    use tokio::time::{sleep, timeout};

    async fn answer_in(db: &Breaker, latency: Duration) -> Result<(), breaker_runtime::Cause<()>> {
        let body = async {
            sleep(latency).await;
            Ok(())
        };
        db.call_async(body).await
    }

    #[tokio::test(start_paused = true)]
    async fn siblings_that_start_late_or_are_spawned_still_close_the_circuit() {
        let _isolated = isolate();
        for db in [breaker(|b| b.max_failures(3).reset(secs(5))), named("tuned")] {
            db.trip();
            let late = || async {
                sleep(ms(1500)).await;
                answer_in(&db, ms(10)).await
            };
            for _ in 0..20 {
                sleep(secs(5)).await;
                let _ = tokio::try_join!(answer_in(&db, secs(3)), late());
            }
            assert_eq!(db.state(), State::Closed);

            db.trip();
            for _ in 0..20 {
                sleep(secs(5)).await;
                let mut siblings = tokio::task::JoinSet::new();
                for db in vec![db.clone(); 20] {
                    siblings.spawn(async move { answer_in(&db, ms(50)).await });
                }
                while let Some(Ok(Ok(()))) = siblings.join_next().await {}
            }
            assert_eq!(db.state(), State::Closed);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn impatient_callers_do_not_multiply_the_probes_of_a_hung_dependency() {
        let _isolated = isolate();
        let (db, probes) = (breaker(|b| b.reset(secs(1))), Arc::new(AtomicU32::new(0)));
        db.trip();
        for _ in 0..2000 {
            let (db, probes) = (db.clone(), Arc::clone(&probes));
            let hang = async move {
                probes.fetch_add(1, Relaxed);
                std::future::pending::<Reply>().await
            };
            tokio::spawn(async move { timeout(ms(500), db.call_async(hang)).await });
            sleep(ms(5)).await;
        }
        assert!((10..=20).contains(&probes.load(Relaxed)), "{probes:?} probes in 9 s");
    }
}
