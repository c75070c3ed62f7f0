//! A breaker with no settings under simulated traffic: queues, quotas and shed load.

use crate::traffic::Fate::{Failed, Refused, Served};
use crate::traffic::*;
use breaker_runtime::{Reason, State};

#[tokio::test(start_paused = true)]
async fn a_growing_queue_is_limited_before_any_call_times_out() {
    for capacity in [100.0, 130.0, 160.0] {
        let db = replicas(1);
        let log =
            Traffic { seconds: 20.0, ..STEADY }.send(&db, queue(capacity, f64::INFINITY)).await;
        assert_eq!(log.count(0.0..20.0, Failed), 0.0, "a capacity of {capacity}");
        let seen = db[0].snapshot();
        assert_eq!((seen.state, seen.reason), (State::HalfOpen, Some(Reason::SlowCalls)));
    }
}

#[tokio::test(start_paused = true)]
async fn latency_that_rises_like_a_queue_and_then_stays_costs_few_calls() {
    for (spread, most) in [(0.0, 0.5), (0.1, 3.0), (0.3, 3.0)] {
        let answer = move |now: f64, draw| {
            ((now / 2.0).min(0.6) * (1.0 + spread * (2.0 * draw - 1.0)), Ok(()))
        };
        let log = STEADY.send(&replicas(1), answer).await;
        let refused = log.count(0.0..60.0, Refused) / STEADY.rate;
        assert!(refused < most, "{refused} s of traffic at a spread of {spread}");
        assert_eq!(log.count(20.0..60.0, Refused), 0.0, "a spread of {spread}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_quota_is_used_up_with_few_errors() {
    let (mut second, mut used) = (0, 0);
    let quota = move |now: f64, _| {
        (second, used) = (now as u32, if now as u32 == second { used + 1 } else { 1 });
        if used > 80 { ERROR } else { GOOD }
    };
    let log = STEADY.send(&replicas(1), quota).await;
    let [served, failed] = [Served, Failed].map(|fate| log.count(20.0..60.0, fate) / 40.0);
    assert!(served > 72.0 && failed < 8.0, "{served} served, {failed} failed");
}

#[tokio::test(start_paused = true)]
async fn replicas_that_share_a_dependency_that_sheds_load_all_slow_down() {
    let log = Traffic { rate: 400.0, ..STEADY }.send(&replicas(10), queue(160.0, 0.1)).await;
    let [served, failed] = [Served, Failed].map(|fate| log.count(20.0..60.0, fate) / 40.0);
    assert!(served > 145.0 && failed < 80.0, "{served} served, {failed} failed");
}

#[tokio::test(start_paused = true)]
async fn little_traffic_is_paced_and_not_kept_waiting() {
    let log = Traffic { rate: 12.0, ..STEADY }.send(&replicas(1), queue(2.4, 0.1)).await;
    let served = log.count(20.0..60.0, Served) / 40.0;
    assert!(served > 1.5, "{served} served");
}

#[tokio::test(start_paused = true)]
async fn a_pace_ends_if_errors_go_on_at_any_load() {
    for (rate, errors) in [(200.0, 0.05), (200.0, 0.3), (50.0, 0.1), (20.0, 0.2)] {
        let mut shedding = queue(0.3 * rate, 0.2);
        let answer = move |now, draw| match now {
            ..10.0 => shedding(now, draw),
            _ if draw < errors => ERROR,
            _ => GOOD,
        };
        let log = Traffic { rate, seconds: 90.0, ..STEADY }.send(&replicas(1), answer).await;
        assert!(log.count(5.0..10.0, Refused) > 0.0);
        assert_eq!(log.count(60.0..90.0, Refused), 0.0, "{errors} errors at {rate} a second");
    }
}

#[tokio::test(start_paused = true)]
async fn errors_that_are_a_little_slower_than_successes_are_no_sign_of_a_queue() {
    let answer = |now, draw: f64| match now {
        _ if draw < 0.15 || (5.0..6.0).contains(&now) => (0.05, ERROR.1),
        _ => (0.03 + 0.01 * draw, Ok(())),
    };
    let log = STEADY.send(&replicas(1), answer).await;
    assert_eq!(log.count(10.0..60.0, Refused), 0.0);
}

#[tokio::test(start_paused = true)]
async fn latency_that_swings_by_itself_is_not_taken_for_a_queue_for_ever() {
    let answer = |now: f64, _| (0.5 - 0.3 * (now * 1.25).cos(), Ok(()));
    let log = Traffic { rate: 50.0, seconds: 200.0, ..STEADY }.send(&replicas(1), answer).await;
    assert_eq!(log.count(150.0..200.0, Refused), 0.0);
}

#[tokio::test(start_paused = true)]
async fn an_overloaded_dependency_is_served_at_its_capacity() {
    for (count, breaker_has_timeout) in [(1, true), (1, false), (10, true), (100, true)] {
        let traffic = Traffic { rate: 500.0, breaker_has_timeout, ..STEADY };
        let log = traffic.send(&replicas(count), queue(250.0, f64::INFINITY)).await;
        let [served, failed] = [Served, Failed].map(|fate| log.count(20.0..60.0, fate) / 40.0);
        assert!(
            served > 225.0 && failed < 25.0,
            "{count} replicas: {served} served, {failed} failed"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_dependency_that_sheds_load_is_sent_what_it_can_take() {
    for capacity in [40.0, 140.0] {
        let log = STEADY.send(&replicas(1), queue(capacity, 0.1)).await;
        let [served, failed] = [Served, Failed].map(|fate| log.count(20.0..60.0, fate) / 40.0);
        assert!(served > 0.85 * capacity, "{served} of {capacity} served");
        assert!(failed < 0.1 * capacity, "{failed} failed");
    }
}

#[tokio::test(start_paused = true)]
async fn the_limit_is_shown_during_an_overload_and_lifted_after_it() {
    let db = replicas(1);
    Traffic { seconds: 20.0, ..STEADY }.send(&db, queue(100.0, f64::INFINITY)).await;
    let seen = db[0].snapshot();
    assert_eq!(seen.state, State::HalfOpen);
    assert!(seen.limit.is_some_and(|limit| (10.0..100.0).contains(&limit)), "{seen:?}");

    let log = Traffic { seconds: 10.0, ..STEADY }.send(&db, |_, _| GOOD).await;
    assert_eq!(log.count(1.0..10.0, Refused), 0.0);
    assert_eq!((db[0].state(), db[0].snapshot().limit), (State::Closed, None));
}

#[tokio::test(start_paused = true)]
async fn latency_that_does_not_fall_with_the_load_stops_holding_the_limit_down() {
    let mut overloaded = queue(100.0, f64::INFINITY);
    let answer = move |now, draw| if now < 15.0 { overloaded(now, draw) } else { (0.7, Ok(())) };
    let log = STEADY.send(&replicas(1), answer).await;
    assert_eq!(log.count(45.0..60.0, Refused), 0.0);
}

#[tokio::test(start_paused = true)]
async fn after_any_run_of_troubles_a_healthy_dependency_gets_all_its_traffic_back() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let troubles: [u8; 4] = std::array::from_fn(|_| random.u8(..6));
        let (usual, spread) = (0.6 * random.f64(), 0.3 * random.f64());
        let (mut long_queue, mut short_queue) = (queue(20.0, f64::INFINITY), queue(20.0, 0.1));
        let answer = move |now: f64, draw: f64| match troubles.get(now as usize / 5) {
            Some(0) => long_queue(now, draw),
            Some(1) => short_queue(now, draw),
            Some(2) => ERROR,
            Some(3) => HANG,
            Some(4) => {
                if draw < 0.5 {
                    HANG
                } else {
                    GOOD
                }
            }
            _ => (usual * (1.0 + spread * (2.0 * draw - 1.0)), Ok(())),
        };
        let traffic = Traffic { rate: 50.0, seconds: 70.0, ..STEADY };
        let db = replicas(1);
        let log = traffic.send(&db, answer).await;
        assert_eq!(log.count(50.0..70.0, Refused), 0.0, "seed {seed}");
        assert_eq!((db[0].state(), db[0].snapshot().limit), (State::Closed, None), "seed {seed}");
    }
}
