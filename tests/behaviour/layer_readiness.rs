//! The tower layer over a service that is not always ready.

use crate::support::*;
use breaker_runtime::tower::BreakerLayer;
use breaker_runtime::{Breaker, BreakerError, Cause, Mode};
use std::future::{Ready, pending, ready};
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use tower::limit::ConcurrencyLimit;
use tower::util::ServiceFn;
use tower::{Layer, Service, ServiceExt, service_fn};

/// Takes one request at a time, and panics if it is called before it is ready.
type Limited = ConcurrencyLimit<ServiceFn<fn(&'static str) -> Ready<Reply>>>;

fn limited() -> Limited {
    ConcurrencyLimit::new(service_fn(|_| ready(Ok(()))), 1)
}

/// Holds the only permit until the result is dropped.
#[track_caller]
fn occupy(inner: &Limited) -> Limited {
    at_once(inner.clone().ready_oneshot()).unwrap()
}

fn is_ready<S: Service<&'static str>>(service: &mut S) -> bool {
    service.poll_ready(&mut Context::from_waker(Waker::noop())).is_ready()
}

fn by_key(request: &&'static str) -> &'static str {
    request
}

fn fixed() -> Breaker {
    breaker(|b| b.max_failures(1).reset(HOUR))
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// Checks that `request` waits, is woken by `event`, and is then refused as open.
#[track_caller]
fn assert_refused_after(
    request: impl Future<Output = Result<(), Cause<&'static str>>>,
    event: impl FnOnce(),
) {
    let (mut request, wakes) = (pin!(request), Arc::<Wakes>::default());
    let waker = Waker::from(Arc::clone(&wakes));
    assert!(request.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    event();
    assert!(wakes.0.load(Relaxed) > 0, "the request was not woken");
    assert!(stopped(at_once(request)).is_open());
}

#[test]
fn an_open_circuit_refuses_without_waiting_and_a_closed_one_keeps_the_backpressure() {
    let (db, inner) = (fixed(), limited());
    let (_busy, service) = (occupy(&inner), BreakerLayer::new(db.clone()).layer(inner));
    assert!(!is_ready(&mut service.clone()));
    db.trip();
    assert!(stopped(at_once(service.clone().oneshot("a"))).retry_after().is_some());
    db.set_mode(Mode::Observe);
    assert!(!is_ready(&mut service.clone()));
    db.close();
    db.set_mode(Mode::ForcedOpen);
    assert!(stopped(at_once(service.oneshot("a"))).is_open());
    assert_eq!(totals(&db), "rejections=2 opened=1");
}

#[test]
fn a_waiting_request_is_refused_as_soon_as_its_circuit_opens() {
    let (db, inner) = (fixed(), limited());
    let (_busy, layer) = (occupy(&inner), BreakerLayer::new(db.clone()));
    let (plain, keyed) = (layer.layer(inner.clone()), layer.key(by_key).layer(inner));
    assert_refused_after(plain.clone().oneshot("a"), || fail(&db, 1));
    db.close();
    assert_refused_after(keyed.clone().oneshot("a"), || db.for_key("a").trip());
    // Key `a` is open, so this one waits in its response future.
    assert_refused_after(keyed.oneshot("b"), || db.for_key("b").trip());
    assert_refused_after(plain.oneshot("a"), || db.set_mode(Mode::ForcedOpen));
}

#[test]
fn an_open_key_is_refused_at_once_while_other_keys_wait_their_turn() {
    let (db, inner) = (fixed(), limited());
    let (busy, service) = (occupy(&inner), BreakerLayer::new(db.clone()).key(by_key).layer(inner));
    db.for_key("a").trip();
    assert!(stopped(at_once(service.clone().oneshot("a"))).is_open());
    let other = started(service.clone().oneshot("b"));
    db.for_key("a").close();
    assert!(!is_ready(&mut service.clone()), "with no key open, the backpressure is back");
    drop(busy);
    assert_eq!(at_once(other), Ok(()));
}

#[test]
fn no_kind_of_refusal_keeps_a_reservation() {
    let (db, inner) = (breaker(|b| b.reset(HOUR).max_concurrent(1)), limited());
    let layer = BreakerLayer::new(db.clone());
    let (plain, keyed) = (layer.layer(inner.clone()), layer.key(by_key).layer(inner.clone()));
    let (mut plain, mut keyed) = (plain.clone(), keyed.clone());

    assert!(is_ready(&mut plain));
    let slot = db.acquire();
    assert!(stopped(at_once(plain.call("a"))).is_saturated());
    drop((slot, occupy(&inner)));

    db.for_key("a").trip();
    assert!(is_ready(&mut keyed));
    assert!(stopped(at_once(keyed.call("a"))).is_open());
    occupy(&inner);

    assert!(is_ready(&mut plain));
    db.trip();
    assert!(stopped(at_once(plain.call("a"))).is_open());
    let busy = occupy(&inner);

    // A place in the queue for the permit is a reservation too.
    db.close();
    assert!(!is_ready(&mut plain));
    db.trip();
    assert!(is_ready(&mut plain));
    assert!(stopped(at_once(plain.call("a"))).is_open());
    drop(busy);
    occupy(&inner);
}

#[test]
fn if_the_circuit_closes_after_poll_ready_a_request_goes_only_to_a_service_that_is_ready() {
    let (db, inner) = (fixed(), limited());
    let (busy, mut service) = (occupy(&inner), BreakerLayer::new(db.clone()).layer(inner).clone());
    let mut request = || {
        db.trip();
        assert!(is_ready(&mut service));
        db.close();
        assert!(is_ready(&mut service), "a service that was ready stays so");
        at_once(service.call("a"))
    };
    assert!(matches!(request(), Err(Cause::Breaker(BreakerError::Saturated { .. }))));
    drop(busy);
    assert_eq!(request(), Ok(()));
}

#[test]
fn a_readiness_error_reaches_a_deferred_request_and_is_not_counted() {
    #[derive(Clone)]
    struct Broken(Arc<Mutex<Poll<Reply>>>);
    impl Service<&'static str> for Broken {
        type Response = ();
        type Error = &'static str;
        type Future = Ready<Reply>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Reply> {
            *self.0.lock().unwrap()
        }

        fn call(&mut self, _: &'static str) -> Self::Future {
            panic!("it was never ready")
        }
    }
    let db = fixed();
    let readiness = Arc::new(Mutex::new(Poll::Pending));
    let mut service = BreakerLayer::new(db.clone()).layer(Broken(Arc::clone(&readiness)));
    db.trip();
    assert!(is_ready(&mut service));
    db.close();
    *readiness.lock().unwrap() = Poll::Ready(DOWN);
    assert_eq!(at_once(service.call("a")), Err(Cause::Failed("down")));

    // With keys and a clone, the request meets the error while it waits in its future.
    let layer = BreakerLayer::new(db.clone()).key(by_key);
    let mut service = layer.layer(service.into_inner()).clone();
    *readiness.lock().unwrap() = Poll::Pending;
    db.for_key("b").trip();
    assert!(is_ready(&mut service));
    let response = started(service.call("a"));
    *readiness.lock().unwrap() = Poll::Ready(DOWN);
    assert_eq!(at_once(response), Err(Cause::Failed("down")));
    assert_eq!(totals(&db), "opened=2");
}

#[test]
fn a_service_that_was_never_cloned_reserves_nothing_while_open_and_releases_when_it_is_cloned() {
    let (db, inner) = (fixed(), limited());
    let layer = BreakerLayer::new(db.clone());
    let mut plain = layer.layer(inner.clone());
    db.trip();
    assert!(stopped(at_once((&mut plain).oneshot("a"))).is_open());
    occupy(&inner);

    let mut keyed = layer.key(by_key).layer(inner);
    db.for_key("a").trip();
    for _ in 0..2 {
        assert!(stopped(at_once((&mut keyed).oneshot("a"))).is_open());
    }
    assert_eq!(at_once(keyed.clone().oneshot("b")), Ok(()));
    assert_eq!(at_once(keyed.oneshot("b")), Ok(()));
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn a_rate_limit_which_is_not_clone_works_under_the_layer() {
    let db = breaker(|b| b.reset(secs(100)));
    let mut service = tower::ServiceBuilder::new()
        .layer(BreakerLayer::new(db.clone()).timeout(secs(2)))
        .rate_limit(1, secs(60))
        .service_fn(|_: &'static str| ready(Reply::Ok(())));
    assert_eq!((&mut service).oneshot("a").await, Ok(()));
    assert!(stopped((&mut service).oneshot("a").await).is_saturated());
    assert_refused_after((&mut service).oneshot("a"), || db.trip());

    // The circuit closes between `poll_ready` and `call`, before and after the limit has room.
    assert!(is_ready(&mut service));
    db.close();
    assert!(stopped(service.call("a").await).is_saturated());
    db.trip();
    tokio::time::sleep(secs(60)).await;
    assert!(is_ready(&mut service));
    db.close();
    assert_eq!(service.call("a").await, Ok(()));
    assert_eq!(totals(&db), "successes=2 rejections=3 opened=2");
}

#[cfg(any(feature = "test-util", feature = "tokio"))]
#[test]
fn while_half_open_a_request_waits_for_readiness_and_takes_no_probe_slot() {
    let clock = stop_clock();
    let (db, inner) = (fixed(), limited());
    let (busy, service) = (occupy(&inner), BreakerLayer::new(db.clone()).layer(inner));
    db.trip();
    clock.advance(HOUR);
    let probe = started(service.clone().oneshot("a"));
    drop(db.acquire().unwrap());
    drop(busy);
    assert_eq!((at_once(probe), db.state()), (Ok(()), breaker_runtime::State::Closed));
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn a_wait_that_outlasts_the_timeout_is_saturated_and_keeps_no_place_in_the_queue() {
    let (db, inner) = (fixed(), limited());
    let layer = BreakerLayer::new(db.clone()).timeout(secs(2)).key(by_key);
    let (busy, mut service) = (occupy(&inner), layer.layer(inner.clone()).clone());
    for another_key_is_open in [false, false, true] {
        if another_key_is_open {
            db.for_key("other").trip();
        }
        let start = tokio::time::Instant::now();
        let got = tokio::time::timeout(secs(60), (&mut service).oneshot("a")).await.unwrap();
        assert!(stopped(got).is_saturated());
        assert_eq!(start.elapsed(), secs(2));
    }
    drop(busy);
    occupy(&inner);
    assert_eq!(totals(&db), "rejections=3 opened=1");
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn a_wait_that_its_caller_gave_up_does_not_shorten_a_later_one() {
    let inner = limited();
    let _busy = occupy(&inner);
    let mut service = BreakerLayer::new(fixed()).timeout(secs(5)).layer(inner);
    assert!(tokio::time::timeout(secs(1), service.ready()).await.is_err());
    tokio::time::sleep(secs(5)).await;

    let start = tokio::time::Instant::now();
    assert!(stopped(service.oneshot("a").await).is_saturated());
    assert_eq!(start.elapsed(), secs(5));
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn time_in_the_queue_does_not_shorten_the_dependencys_timeout() {
    let db = breaker(|b| b.max_failures(1).slow_call(secs(4)));
    let inner = ConcurrencyLimit::new(
        service_fn(async |()| {
            tokio::time::sleep(secs(3)).await;
            Reply::Ok(())
        }),
        1,
    );
    let service = BreakerLayer::new(db.clone()).timeout(secs(4)).layer(inner);
    let both = tokio::join!(service.clone().oneshot(()), service.oneshot(()));
    assert_eq!((both, totals(&db).as_str()), ((Ok(()), Ok(())), "successes=2"));
}

#[tokio::test(start_paused = true)]
async fn with_into_error_it_fits_between_towers_buffer_and_timeout() {
    let service = tower::ServiceBuilder::new()
        .buffer(4)
        .layer(BreakerLayer::new(fixed()).into_error())
        .timeout(secs(1))
        .service_fn(|()| pending::<std::io::Result<()>>());
    let error = async || tokio::spawn(service.clone().oneshot(())).await.unwrap().unwrap_err();
    assert!(error().await.is::<tower::timeout::error::Elapsed>());
    assert!(error().await.is::<breaker_runtime::BreakerError>());
}

#[tokio::test(start_paused = true)]
async fn an_inner_box_error_works_inside_a_spawned_task() {
    let inner = tower::timeout::Timeout::new(service_fn(ready::<std::io::Result<u8>>), secs(1));
    let mut service = BreakerLayer::new(fixed()).into_error().layer(inner);
    let task = tokio::spawn(async move { service.ready().await?.call(Ok(7)).await });
    assert_eq!(task.await.unwrap().unwrap(), 7);
}

#[tokio::test(start_paused = true)]
async fn a_boxed_service_under_towers_adapters_works_inside_a_spawned_task() {
    use tower::{BoxError, timeout::Timeout, util::BoxCloneService};
    let boxed = BoxCloneService::new(service_fn(async |number: u8| Ok::<u8, BoxError>(number)));
    let (timed, mapped) = (Timeout::new(boxed.clone(), secs(1)), boxed.map_err(|error| error));
    let mut keyed = BreakerLayer::new(fixed()).key(|number: &u8| *number).layer(timed.clone());
    let mut timed = BreakerLayer::new(fixed()).layer(timed);
    let mut mapped = BreakerLayer::new(fixed()).layer(mapped);
    std::future::poll_fn(|context| timed.poll_ready(context)).await.unwrap();
    std::future::poll_fn(|context| keyed.poll_ready(context)).await.unwrap();
    let task = tokio::spawn(async move {
        let first = mapped.ready().await.unwrap().call(1).await.unwrap();
        first + timed.call(2).await.unwrap() + keyed.call(4).await.unwrap()
    });
    assert_eq!(task.await.unwrap(), 7);
}

#[tokio::test(start_paused = true)]
async fn without_keys_the_future_may_outlive_a_borrowed_request() {
    let inner = service_fn(|text: &str| ready(std::io::Result::Ok(text.len())));
    let mut service = BreakerLayer::new(fixed()).layer(inner);
    let text = String::from("abc");
    let response = service.ready().await.unwrap().call(&text);
    assert_eq!(tokio::spawn(response).await.unwrap().unwrap(), 3);
}

#[cfg(any(feature = "test-util", feature = "tokio"))]
#[test]
fn calls_that_hang_and_hold_every_permit_open_the_circuit() {
    let clock = stop_clock();
    let hanging = || ConcurrencyLimit::new(service_fn(|_: &'static str| pending::<Reply>()), 1);
    let layer = BreakerLayer::new(breaker(|b| b.max_failures(1).reset(HOUR).slow_call(secs(2))));
    let (plain, keyed) = (layer.layer(hanging()), layer.key(by_key).layer(hanging()));
    let _hung = (started(plain.clone().oneshot("a")), started(keyed.clone().oneshot("a")));
    assert!(!is_ready(&mut plain.clone()) && !is_ready(&mut keyed.clone()));
    clock.advance(secs(3));
    assert!(stopped(at_once(plain.oneshot("a"))).is_open());
    assert!(stopped(at_once(keyed.oneshot("a"))).is_open());
}

#[cfg(any(feature = "test-util", feature = "tokio"))]
#[test]
fn each_opening_of_a_self_tuning_breaker_refuses_the_waiting_requests() {
    let clock = stop_clock();
    let (db, inner) = (named("db"), limited());
    let (_busy, layer) = (occupy(&inner), BreakerLayer::new(db.clone()));
    let (plain, keyed) = (layer.layer(inner.clone()), layer.key(by_key).layer(inner));
    let open =
        |circuit: &Breaker| while !matches!(circuit.call(|| DOWN), Err(Cause::Breaker(_))) {};
    for _ in 0..4 {
        assert_refused_after(plain.clone().oneshot("a"), || open(&db));
        assert_refused_after(keyed.clone().oneshot("a"), || open(&db.for_key("a")));
        assert!(stopped(at_once(keyed.clone().oneshot("a"))).is_open());
        clock.advance(wait_left(&db).max(wait_left(&db.for_key("a"))));
    }
}
