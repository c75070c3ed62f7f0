//! The state machine, as far as it shows without moving a clock.

use crate::support::*;
use breaker_runtime::{Breaker, State, circuit_breaker, registry};
use std::cell::Cell;
use std::sync::LazyLock;

#[test]
fn the_tripping_call_gets_its_own_error_and_the_next_does_not_run() {
    #[circuit_breaker(max_failures = 3, reset = "1h")]
    fn lookup(runs: &Cell<u32>) -> Result<(), String> {
        runs.set(runs.get() + 1);
        Err("down".into())
    }
    let runs = Cell::new(0);
    for _ in 0..3 {
        assert_eq!(lookup(&runs), Err("down".into()));
    }
    assert!(lookup(&runs).unwrap_err().contains("::lookup` is open; retry in "));
    assert_eq!(runs.get(), 3);
}

#[test]
fn opens_on_exactly_max_failures() {
    assert_opens_on(&named("db"), 5);
    for limit in [1, 2, 3, 100] {
        assert_opens_on(&breaker(|b| b.max_failures(limit)), limit);
    }
}

#[test]
fn a_success_ends_the_run_and_an_ignored_error_does_not() {
    let db = breaker(|b| b.max_failures(3));
    fail(&db, 2);
    succeed(&db, 1);
    fail(&db, 2);
    ignore(&db);
    drop(db.acquire());
    drop(hung_call(&db));
    ignore(&db);
    assert_opens_on(&db, 1);
    assert_eq!(totals(&db), "successes=1 failures=5 ignored=2 cancelled=2 opened=1");
}

#[test]
fn a_success_after_a_dropped_call_ends_the_run_too() {
    let db = breaker(|b| b.max_failures(3));
    fail(&db, 2);
    drop(hung_call(&db));
    succeed(&db, 1);
    assert_opens_on(&db, 3);
}

#[test]
fn a_late_result_counts_in_the_totals_but_not_toward_the_state() {
    let db = breaker(|b| b.max_failures(2).reset(HOUR));
    let [good, bad] = [(); 2].map(|()| db.acquire().unwrap());
    fail(&db, 2);
    good.success();
    assert_eq!(db.state(), State::Open);
    db.close();
    bad.failure();
    assert_opens_on(&db, 2);
    assert_eq!(totals(&db), "successes=1 failures=5 opened=2");
}

#[test]
fn a_panic_is_a_failure_that_no_fallback_hides() {
    #[circuit_breaker(max_failures = 1, reset = "1h", fallback = 7)]
    fn buggy() -> Result<u8, String> {
        bug()
    }
    assert_unwinds(buggy);
    assert_eq!(buggy(), Ok(7));
    let totals = totals(&registry::get("buggy").unwrap());
    assert_eq!(totals, "failures=1 rejections=1 fallbacks=1 opened=1");
}

#[test]
fn a_panic_in_a_future_a_classifier_or_beside_a_permit_is_a_failure() {
    let db = named("db");
    assert_unwinds(|| at_once(db.call_async(async { bug::<Reply>() })));
    assert_unwinds(|| db.guard().ignore(|_: &&str| bug()).call(|| DOWN));
    assert_unwinds(|| (db.acquire(), bug::<()>()));
    assert_eq!(totals(&db), "failures=3");
}

#[test]
fn a_future_asks_for_admission_when_first_polled() {
    let db = breaker(|b| b.reset(HOUR));
    drop(db.call_async(async { DOWN }));
    let call = db.call_async(async { DOWN });
    db.trip();
    assert!(stopped(at_once(call)).is_open());
    assert_eq!(totals(&db), "rejections=1 opened=1");
}

#[test]
fn user_code_may_use_the_breaker_that_runs_it() {
    struct Meddler(Breaker);
    impl std::fmt::Display for Meddler {
        fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            self.0.for_key("other").close();
            self.0.close();
            formatter.write_str("meddler")
        }
    }
    let db = named("db");
    let meddler = Meddler(db.clone());
    within_patience(move || {
        let keyed = meddler.0.for_key(&meddler);
        let guard = keyed.guard().failure_if(|_: &String| meddler.to_string() == "meddler");
        guard.call(|| Ok::<_, ()>(meddler.to_string())).unwrap();
    });
    assert_eq!(totals(&db), "failures=1");
}

#[test]
fn a_call_from_a_thread_locals_destructor_runs_and_counts() {
    static DB: LazyLock<Breaker> = LazyLock::new(|| breaker(|b| b.max_concurrent(1)));
    // Once any clock has been paused, tokio looks for a runtime each time that its clock is read.
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap();
    struct Flush;
    impl Drop for Flush {
        fn drop(&mut self) {
            let _ = DB.call(|| Reply::Ok(()));
            let _ = DB.for_key("a").call(|| DOWN);
            #[cfg(feature = "tokio")]
            let _ = DB.guard().timeout(PATIENCE).call(|| Reply::Ok(()));
        }
    }
    thread_local!(static BEFORE: Flush = const { Flush });
    thread_local!(static AFTER: Flush = const { Flush });
    within_patience(|| {
        BEFORE.with(|_| ());
        succeed(&DB, 1);
        AFTER.with(|_| ());
    });
    // Here the thread's first call comes from the destructor.
    within_patience(|| BEFORE.with(|_| ()));
    let successes = if cfg!(feature = "tokio") { 7 } else { 4 };
    assert_eq!(totals(&DB), format!("successes={successes} failures=3"));
}
