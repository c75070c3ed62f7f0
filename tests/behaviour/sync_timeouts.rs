//! Timeouts on blocking bodies, which run on a worker.

use crate::support::*;
use breaker_runtime::{Breaker, circuit_breaker};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

fn on_worker<T: Send + 'static>(db: &Breaker, body: impl FnOnce() -> T + Send + 'static) -> T {
    db.guard().timeout(PATIENCE).call(|| Ok::<T, ()>(body())).unwrap()
}

#[test]
fn the_caller_is_freed_and_the_body_runs_on_without_its_slot() {
    let (db, latch) = (breaker(|b| b.max_concurrent(1)), Latch::default());
    let (theirs, hang, start) = (db.clone(), latch.clone(), Instant::now());
    within_patience(move || {
        // On a busy host a body may not start in time, and is then not abandoned.
        until(|| {
            let hang = hang.clone();
            let body = move || {
                hang.wait();
                Reply::Ok(())
            };
            theirs.close();
            assert!(stopped(theirs.guard().timeout(ms(30)).call(body)).is_timeout());
            theirs.snapshot().abandoned == 1
        })
    });
    assert!(start.elapsed() >= ms(30));
    succeed(&db, 1);
    latch.release();
    until(|| db.snapshot().abandoned == 0);
    let seen = db.snapshot();
    assert_eq!((seen.successes, seen.failures), (1, seen.timeouts));
}

#[test]
fn the_caller_wakes_when_the_body_ends_and_borrowed_data_is_copied() {
    #[circuit_breaker(timeout = "1h")]
    fn describe(text: &str, numbers: &[u8]) -> Result<String, String> {
        std::thread::sleep(ms(2));
        Ok(format!("{text} {numbers:?} {}", std::thread::current().name().unwrap()))
    }
    let described = within_patience(|| describe(&String::from("a"), &[1]));
    assert_eq!(described.unwrap(), "a [1] breaker-worker");
}

#[test]
fn errors_refusals_and_panics_are_no_timeouts() {
    let db = breaker(|b| b.max_failures(2).reset(HOUR));
    let theirs = db.clone();
    within_patience(move || {
        let guard = theirs.guard().timeout(Duration::MAX);
        assert_eq!(guard.call(|| DOWN), Err(breaker_runtime::Cause::Failed("down")));
        assert_unwinds(|| guard.call(bug::<Reply>));
        assert!(stopped(guard.call(|| DOWN)).is_open());
    });
    assert_eq!(totals(&db), "failures=2 rejections=1 opened=1");
}

#[test]
fn a_body_that_has_not_started_by_its_deadline_never_starts() {
    static STARTED: AtomicBool = AtomicBool::new(false);
    let (db, (alive, dropped)) = (named("db"), std::sync::mpsc::channel::<()>());
    let theirs = db.clone();
    let body = move || {
        STARTED.store(true, SeqCst);
        alive.send(())
    };
    let got = within_patience(move || theirs.guard().timeout(Duration::ZERO).call(body));
    assert!(stopped(got).is_timeout());
    assert_eq!(
        dropped.recv_timeout(PATIENCE),
        Err(std::sync::mpsc::RecvTimeoutError::Disconnected)
    );
    assert_eq!((STARTED.load(SeqCst), db.snapshot().abandoned), (false, 0));
    assert_eq!(db.snapshot().failures_in_a_row, 0);
}

#[tokio::test]
async fn the_tokio_handle_carries_over() {
    let id = || tokio::runtime::Handle::current().id();
    assert_eq!(on_worker(&named("db"), id), id());
}

#[test]
fn the_probe_and_the_slot_carry_over() {
    let db = breaker(|b| b.reset(ms(1)).max_concurrent(1));
    db.trip();
    until(|| db.state() == breaker_runtime::State::HalfOpen);
    let inner = db.clone();
    on_worker(&db, move || succeed(&inner, 1));
    assert_eq!(totals(&db), "successes=2 opened=1");
    assert_eq!(db.state(), breaker_runtime::State::Closed);
}

#[cfg(feature = "tracing")]
#[test]
fn the_span_and_its_subscriber_carry_over() {
    let log = crate::logs::capture(|| {
        let _span = tracing::info_span!("checkout").entered();
        on_worker(&named("db"), || tracing::info!("working"));
    });
    assert_eq!(log, ["INFO checkout: behaviour::sync_timeouts: working"]);
}

#[cfg(feature = "test-util")]
#[test]
fn more_than_32_abandoned_bodies_double_the_wait_up_to_ten_minutes() {
    let clock = stop_clock();
    let (db, latch) = (breaker(|b| b.max_failures(32).reset(secs(100))), Latch::default());
    let after_failed_probe = || {
        clock.advance(HOUR);
        fail(&db, 1);
        wait_left(&db)
    };
    (0..32).for_each(|_| strand(&db, &latch));
    assert_eq!((db.snapshot().abandoned, after_failed_probe()), (32, secs(100)));
    clock.advance(HOUR);
    strand(&db, &latch);
    assert_eq!(wait_left(&db), secs(200));
    assert_eq!([(); 3].map(|()| after_failed_probe()), [400, 600, 600].map(secs));
    latch.release();
    until(|| db.snapshot().abandoned == 0);
    assert_eq!(after_failed_probe(), secs(100));
}

#[cfg(feature = "test-util")]
#[test]
fn an_abandoned_body_lends_its_slot_to_no_nested_call() {
    let clock = stop_clock();
    let (db, latch) = (breaker(|b| b.max_concurrent(1)), Latch::default());
    let (inner, hang, clock, (tell, told)) =
        (db.clone(), latch.clone(), clock.handle(), std::sync::mpsc::channel());
    let body = move || {
        clock.advance(PATIENCE);
        hang.wait();
        tell.send(inner.acquire().is_ok())
    };
    assert!(stopped(db.guard().timeout(PATIENCE).call(body)).is_timeout());
    let _only_slot = db.acquire().unwrap();
    latch.release();
    assert_eq!(told.recv_timeout(PATIENCE), Ok(false));
}

#[cfg(feature = "test-util")]
#[test]
fn a_caller_that_wakes_before_the_deadline_waits_on() {
    let sandbox = stop_clock();
    let clock = sandbox.handle();
    on_worker(&named("db"), move || {
        for _ in 0..20 {
            clock.advance(NANO);
            std::thread::sleep(ms(1));
        }
    });
}

#[test]
fn the_caller_s_own_wake_up_is_left_for_it() {
    within_patience(|| {
        let db = named("db");
        std::thread::current().unpark();
        on_worker(&db, || std::thread::sleep(ms(5)));
        std::thread::park();
    });
}

#[test]
fn a_body_has_a_main_thread_s_stack_or_as_much_as_is_asked() {
    fn use_stack<const BYTES: usize>() -> usize {
        std::hint::black_box(&mut [0_u8; BYTES]).len()
    }
    assert_eq!(on_worker(&named("db"), use_stack::<3_000_000>), 3_000_000);
    in_own_process(&[("RUST_MIN_STACK", "40000000")], || {
        assert_eq!(on_worker(&named("db"), use_stack::<10_000_000>), 10_000_000);
    });
}

/// Tracing forwards events to `log` only while no subscriber has ever been set.
#[cfg(feature = "tracing")]
#[test]
fn a_subscriber_is_set_on_the_worker_only_in_a_program_that_has_one() {
    use tracing::subscriber::NoSubscriber;
    let is_silent = || tracing::dispatcher::get_default(|current| current.is::<NoSubscriber>());
    in_own_process(&[], || {
        assert!(on_worker(&named("db"), is_silent));
        assert!(!tracing::dispatcher::has_been_set());

        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let _silenced = tracing::subscriber::set_default(NoSubscriber::new());
        assert!(on_worker(&named("db"), is_silent));
    });
}
