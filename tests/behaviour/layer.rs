//! The tower layer.

use crate::support::*;
use breaker_runtime::tower::BreakerLayer;
use breaker_runtime::{Cause, State};
use std::cell::Cell;
use std::future::{Ready, pending, ready};
use std::task::{Context, Poll, Waker};
use tower::{Layer, Service, ServiceExt, service_fn};

type Status = Result<u16, u16>;

#[test]
fn classifiers_apply_and_a_refused_request_never_reaches_the_service() {
    let (db, reached) = (named("db"), Cell::new(0));
    let layer = BreakerLayer::new(db.clone())
        .failure_if(|status: &u16| *status >= 500)
        .success_if(|error: &u16| *error == 404)
        .ignore(|error: &u16| *error == 400)
        .open_for(|reply: &Status| (*reply == Err(429)).then_some(secs(500)));
    let mut service = layer.layer(service_fn(|reply: Status| {
        reached.set(reached.get() + 1);
        ready(reply)
    }));
    for reply in [Ok(200), Ok(503), Err(404), Err(400), Err(429)] {
        assert_eq!(at_once(service.call(reply)), reply.map_err(Cause::Failed));
    }
    assert!(stopped(at_once(service.oneshot(Ok(200)))).retry_after() > Some(secs(400)));
    assert_eq!(reached.get(), 5);
    assert_eq!(totals(&db), "successes=2 failures=2 ignored=1 rejections=1 opened=1");
}

#[test]
fn every_way_to_drop_the_future_frees_its_slot_once() {
    let db = breaker(|b| b.max_concurrent(1));
    let mut service = BreakerLayer::new(db.clone()).layer(service_fn(|()| pending::<Reply>()));
    let unpolled = service.call(());
    drop(service.call(()));
    assert!(refusal(&db).is_saturated());
    drop(unpolled);
    let polled = started(service.call(()));
    drop(service);
    assert!(refusal(&db).is_saturated());
    drop(polled);
    succeed(&db, 1);
    assert_eq!(totals(&db), "successes=1 cancelled=2 rejections=3");
}

#[test]
fn a_panic_in_call_or_in_the_future_is_a_failure() {
    let db = breaker(|b| b.max_concurrent(1));
    let layer = BreakerLayer::new(db.clone());
    assert_unwinds(|| layer.layer(service_fn(|()| bug::<Ready<Reply>>())).call(()));
    assert_unwinds(|| at_once(layer.layer(service_fn(async |()| bug::<Reply>())).call(())));
    assert_eq!(totals(&db), "failures=2");
}

#[test]
fn two_layers_on_one_breaker_take_one_slot() {
    let layer = BreakerLayer::new(breaker(|b| b.max_concurrent(1)));
    let service = layer.layer(layer.layer(service_fn(ready::<Reply>)));
    assert_eq!(at_once(service.oneshot(Ok(()))), Ok(()));
}

#[test]
fn readiness_is_the_inner_services_and_is_not_counted() {
    struct Readiness(Poll<Reply>);
    impl Service<()> for Readiness {
        type Response = ();
        type Error = &'static str;
        type Future = Ready<Reply>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Reply> {
            self.0
        }

        fn call(&mut self, (): ()) -> Self::Future {
            ready(Ok(()))
        }
    }
    let db = named("db");
    for readiness in [Poll::Pending, Poll::Ready(Ok(())), Poll::Ready(DOWN)] {
        let mut service = BreakerLayer::new(db.clone()).layer(Readiness(readiness));
        let got = service.poll_ready(&mut Context::from_waker(Waker::noop()));
        assert_eq!(got, readiness.map_err(Cause::Failed));
    }
    assert_eq!(totals(&db), "");
}

#[test]
fn the_key_comes_from_the_request() {
    let db = breaker(|b| b.max_failures(1));
    let inner = service_fn(|(_, reply): (String, Reply)| ready(reply));
    let layer = BreakerLayer::new(db.clone());
    let owned = layer.clone().key(|(host, _): &(String, Reply)| host.len()).layer(inner);
    let borrowed = layer.key_ref(|(host, _): &(String, Reply)| host.as_str()).layer(inner);
    at_once(owned.oneshot(("abc".into(), Ok(())))).unwrap();
    at_once(borrowed.oneshot(("abc".into(), DOWN))).unwrap_err();
    assert_eq!(db.keys(), [("3".into(), State::Closed), ("abc".into(), State::Open)]);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn a_slow_response_times_out() {
    let layer = BreakerLayer::new(named("db")).timeout(secs(2));
    let (start, call) = (tokio::time::Instant::now(), service_fn(|()| pending::<Reply>()));
    let got = tokio::time::timeout(HOUR, layer.layer(call).oneshot(())).await.unwrap();
    assert!(stopped(got).is_timeout());
    assert_eq!(start.elapsed(), secs(2));
}

#[test]
fn the_inner_service_can_be_reached_and_closures_do_not_prevent_debug() {
    let layer = BreakerLayer::new(named("db")).ignore(|_: &u8| true).key(|key: &u8| *key);
    assert!(format!("{layer:?}").contains("\"db\""));
    let mut service = layer.layer(1);
    *service.get_mut() += 1;
    assert_eq!(*service.get_ref(), 2);
    assert!(format!("{service:?}").starts_with("BreakerService { inner: 2, breaker:"));
    assert_eq!(service.into_inner(), 2);
}
