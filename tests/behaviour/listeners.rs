//! Transition listeners.

use crate::support::*;
use breaker_runtime::{State, Transition, registry};
use std::sync::mpsc::{Receiver, channel};

fn recorder() -> (impl Fn(&Transition) + Send + Sync + 'static, Receiver<String>) {
    let (sender, heard) = channel();
    let listener = move |Transition { name, key, from, to, .. }: &Transition| {
        let _ = sender.send(format!("{name}/{} {from}>{to}", key.as_deref().unwrap_or("")));
    };
    (listener, heard)
}

fn so_far(heard: &Receiver<String>) -> Vec<String> {
    heard.try_iter().collect()
}

#[cfg(any(feature = "test-util", feature = "tokio"))]
#[test]
fn each_change_is_heard_once_and_in_order() {
    let clock = stop_clock();
    let db = breaker(|b| b.max_failures(5));
    let (listener, heard) = recorder();
    let _subscription = db.on_transition(listener);
    fail(&db, 5);
    clock.advance(HOUR);
    db.trip();
    assert_eq!(so_far(&heard), ["db/ closed>open", "db/ open>half-open", "db/ half-open>open"]);
    clock.advance(HOUR);
    assert_eq!([db.state(), db.state()], [State::HalfOpen; 2]);
    assert_eq!(so_far(&heard), ["db/ open>half-open"]);
    succeed(&db, 2);
    db.close();
    assert_eq!(so_far(&heard), ["db/ half-open>closed"]);
}

#[test]
fn a_keys_listener_hears_that_key_alone() {
    let db = breaker(|b| b.max_keys(2));
    let [(to_all, all), (to_one, one)] = [recorder(), recorder()];
    let _subscriptions = (db.on_transition(to_all), db.for_key("a").on_transition(to_one));
    ["a", "b", "c"].into_iter().for_each(|key| db.for_key(key).trip());
    assert_eq!(so_far(&one), ["db/a closed>open"]);
    assert_eq!(so_far(&all), ["db/a closed>open", "db/b closed>open", "db/(overflow) closed>open"]);
}

#[test]
fn a_subscription_ends_when_dropped_unless_detached() {
    let db = named("db");
    let [(first, dropped), (second, detached)] = [recorder(), recorder()];
    let subscription = db.on_transition(first);
    db.on_transition(second).detach();
    db.trip();
    drop(subscription);
    db.close();
    assert_eq!((so_far(&dropped).len(), so_far(&detached).len()), (1, 2));
}

#[test]
fn the_registry_hears_breakers_made_later() {
    let (listener, heard) = recorder();
    let _subscription = registry::on_transition(listener);
    named("later").trip();
    let ours: Vec<String> = heard.try_iter().filter(|line| line.starts_with("later/")).collect();
    assert_eq!(ours, ["later/ closed>open"]);
}

#[test]
fn a_listener_that_panics_disturbs_nobody() {
    let db = breaker(|b| b.max_failures(1));
    let (listener, heard) = recorder();
    let _subscriptions = (db.on_transition(|_| bug()), db.on_transition(listener));
    fail(&db, 1);
    db.close();
    assert_eq!(so_far(&heard), ["db/ closed>open", "db/ open>closed"]);
}

#[test]
fn a_listener_may_cause_a_transition_and_the_order_holds() {
    let db = named("db");
    let (listener, heard) = recorder();
    let inner = db.clone();
    let closer = db.on_transition(move |event| {
        drop(inner.on_transition(|_| ()));
        if event.to == State::Open {
            inner.close();
        }
    });
    let _subscriptions = (closer, db.on_transition(listener));
    within_patience(move || db.trip());
    assert_eq!(so_far(&heard), ["db/ closed>open", "db/ open>closed"]);
}

#[test]
fn a_caller_is_not_kept_to_deliver_a_flood_of_others_transitions() {
    let (db, (sender, heard)) = (named("db"), channel());
    let others = db.clone();
    let _subscription = db.on_transition(move |event| {
        let key: u32 = event.key.as_deref().unwrap().parse().unwrap();
        if key == 0 {
            let others = others.clone();
            within_patience(move || (1..100).for_each(|key| others.for_key(key).trip()));
        }
        sender.send((key, std::thread::current().id())).unwrap();
    });
    db.for_key(0).trip();
    let all: Vec<_> = (0..100).map(|_| heard.recv_timeout(PATIENCE).unwrap()).collect();
    assert!(all.iter().map(|(key, _)| *key).eq(0..100));
    assert_eq!(all.iter().filter(|(_, thread)| *thread == std::thread::current().id()).count(), 16);
}

#[test]
fn a_slow_listener_is_told_how_many_changes_it_missed() {
    let (db, latch, (sender, heard)) = (named("db"), Latch::default(), channel());
    let held = latch.clone();
    let _subscription = db.on_transition(move |event| {
        sender.send((event.to, event.missed)).unwrap();
        held.wait();
    });
    std::thread::scope(|scope| {
        scope.spawn(|| db.trip());
        assert_eq!(heard.recv_timeout(PATIENCE), Ok((State::Open, 0)));
        for _ in 0..10_000 {
            db.close();
            db.trip();
        }
        latch.release();
    });
    let rest: Vec<_> = (0..16_384).map(|_| heard.recv_timeout(PATIENCE).unwrap()).collect();
    assert_eq!(rest[0], (State::Closed, 20_000 - 16_384));
    assert!(rest[1..].iter().all(|(_, missed)| *missed == 0));
    assert_eq!(rest.last(), Some(&(State::Open, 0)));
}
