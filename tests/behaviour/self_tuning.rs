//! A breaker with no settings under simulated traffic: harmless conditions, blips and outages.

use crate::traffic::Fate::{Failed, Refused};
use crate::traffic::*;
use breaker_runtime::{Mode, State};

type Dependency = fn(f64) -> Answer;

/// Conditions in which no call should be refused.
const HARMLESS: [(&str, Traffic, Dependency); 8] = [
    ("bursts", Traffic { burst: 100, ..STEADY }, |_| GOOD),
    ("slow", STEADY, |draw| (0.5 + 0.4 * draw, Ok(()))),
    ("mixed latencies", STEADY, |draw| (if draw < 0.1 { 0.002 } else { 0.7 }, Ok(()))),
    ("30% errors", STEADY, |draw| if draw < 0.3 { ERROR } else { GOOD }),
    ("30% errors, little traffic", Traffic { rate: 10.0, ..STEADY }, |draw| {
        if draw < 0.3 { ERROR } else { GOOD }
    }),
    ("30% errors, in bursts", Traffic { burst: 50, ..STEADY }, |draw| {
        if draw < 0.3 { ERROR } else { GOOD }
    }),
    ("30% errors that are as slow as successes", STEADY, |draw| {
        (0.1 + (1000.0 * draw).fract() / 4.0, if draw < 0.3 { ERROR.1 } else { Ok(()) })
    }),
    ("30% hangs", STEADY, |draw| if draw < 0.3 { HANG } else { GOOD }),
];

#[tokio::test(start_paused = true)]
async fn it_refuses_next_to_nothing_where_no_breaker_is_needed() {
    for (name, traffic, dependency) in HARMLESS {
        let log = traffic.send(&replicas(1), move |_, draw| dependency(draw)).await;
        let refused = log.count(0.0..60.0, Refused) / traffic.rate;
        assert!(refused < 0.5, "{name}: {refused} s of traffic was refused");
    }
}

#[tokio::test(start_paused = true)]
async fn the_stragglers_of_a_burst_do_not_open_it() {
    let burst = Traffic { seconds: 0.001, burst: 200, ..STEADY };
    for (hanging, state) in [(0.1, State::Closed), (1.0, State::HalfOpen)] {
        let db = replicas(1);
        burst.send(&db, |_, _| GOOD).await;
        burst.send(&db, move |_, draw| if draw < hanging { HANG } else { GOOD }).await;
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        assert_eq!(db[0].state(), state, "{hanging} of the calls hang");
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_that_waits_in_a_queue_is_no_stall() {
    let (traffic, mut busy) = (Traffic { rate: 20.0, burst: 50, ..STEADY }, queue(200.0, 0.9));
    let answer = move |now, draw| if now < 10.0 { HANG } else { busy(now, draw) };
    let log = traffic.send(&replicas(1), answer).await;
    assert_eq!(log.count(30.0..60.0, Refused), 0.0);
}

#[tokio::test(start_paused = true)]
async fn a_hang_that_comes_back_is_noticed_before_calls_time_out() {
    let answer = |now: f64, _| if now % 20.0 < 10.0 { GOOD } else { HANG };
    let log = STEADY.send(&replicas(1), answer).await;
    let [first, second] = [10.0, 30.0].map(|start| log.count(start..start + 10.0, Failed));
    assert!(first > TIMEOUT * STEADY.rate && second < first / 4.0, "{first}, then {second}");
}

#[tokio::test(start_paused = true)]
async fn after_a_blip_all_of_the_traffic_comes_back() {
    for (name, traffic, dependency) in HARMLESS {
        for (blip, breaker_has_timeout) in [(ERROR, true), (HANG, true), (HANG, false)] {
            let (db, traffic) =
                (replicas(1), Traffic { seconds: 40.0, breaker_has_timeout, ..traffic });
            let answer =
                move |now, draw| if (2.0..5.0).contains(&now) { blip } else { dependency(draw) };
            let log = traffic.send(&db, answer).await;
            assert!(db[0].snapshot().opened > 0, "{name}, {blip:?}");
            assert_eq!(log.count(25.0..40.0, Refused), 0.0, "{name}, {blip:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_dependency_gets_few_calls_and_traffic_returns_soon_after_it_does() {
    for (rate, dead) in [(10.0, ERROR), (10.0, HANG), (500.0, ERROR), (500.0, HANG)] {
        let traffic = Traffic { seconds: 110.0, rate, ..STEADY };
        let log =
            traffic.send(&replicas(1), move |now, _| if now < 102.0 { dead } else { GOOD }).await;
        let probes = log.count(2.0..102.0, Failed);
        assert!((10.0..=250.0).contains(&probes), "{probes} probes at {rate} a second");
        assert_eq!(log.count(105.0..110.0, Refused), 0.0, "{rate} a second, {dead:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_probe_does_not_hold_back_the_next_until_the_clients_own_timeout() {
    let traffic = Traffic { seconds: 10.0, breaker_has_timeout: false, ..STEADY };
    let log = traffic.send(&replicas(1), |_, _| HANG).await;
    assert!(log.count(4.0..10.0, Failed) > 7.0);
}

#[tokio::test(start_paused = true)]
async fn late_successes_from_before_an_outage_let_no_traffic_back_in() {
    let traffic = Traffic { seconds: 6.0, rate: 4000.0, ..STEADY };
    let answer = |now, draw| match now {
        ..2.0 => (0.6 + 0.3 * draw, Ok(())),
        _ => (0.04 + 0.06 * draw, ERROR.1),
    };
    let log = traffic.send(&replicas(1), answer).await;
    assert!(log.count(2.2..6.0, Failed) < 50.0);
}

#[tokio::test(start_paused = true)]
async fn a_dependency_that_slows_down_just_after_a_blip_gets_its_traffic_back() {
    for cheap in [0.0, 0.1] {
        let answer = move |now, draw| match now {
            ..1.0 => ERROR,
            _ if now < 2.5 || draw < cheap => GOOD,
            _ => (0.7, Ok(())),
        };
        let log = STEADY.send(&replicas(1), answer).await;
        assert_eq!(log.count(21.0..60.0, Refused), 0.0, "{cheap} of the calls are cheap");
    }
}

#[tokio::test(start_paused = true)]
async fn sparse_traffic_spends_few_of_its_calls_on_probes() {
    let traffic = Traffic { seconds: 300.0, rate: 1.0, ..STEADY };
    let log = traffic.send(&replicas(1), |now, _| if now < 200.0 { HANG } else { GOOD }).await;
    assert!(log.count(0.0..200.0, Failed) < 30.0);
    assert_eq!(log.count(235.0..300.0, Refused), 0.0);
}

#[tokio::test(start_paused = true)]
async fn observe_refuses_nothing_and_still_follows_an_outage() {
    let db = replicas(1);
    db[0].set_mode(Mode::Observe);
    let log = Traffic { seconds: 30.0, ..STEADY }
        .send(&db, |now, _| if now < 15.0 { ERROR } else { GOOD })
        .await;
    assert_eq!(log.count(0.0..30.0, Refused), 0.0);
    assert_eq!((db[0].snapshot().opened, db[0].state()), (1, State::Closed));
}
