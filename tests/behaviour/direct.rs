//! The builder, direct calls, permits and modes.

use crate::support::*;
use breaker_runtime::{Breaker, Cause, Mode, State, Window, circuit_breaker};
use std::time::Duration;

#[test]
fn the_builder_and_the_attribute_give_the_same_settings() {
    const PROBES: u32 = 4;
    const SLOW: Duration = secs(2);
    #[circuit_breaker(
        max_failures = 3, reset = "5s", max_reset = "5M", jitter = "20%", probes = PROBES,
        failure_rate = "50%", window = "30s", min_calls = 7, slow_call = SLOW,
        max_concurrent = 50, max_keys = 9
    )]
    static DECLARED: Breaker;
    let built = breaker(|b| {
        let b = b.max_failures(3).reset(secs(5)).max_reset(secs(300)).jitter(0.2).probes(4);
        let b = b.failure_rate(0.5).window(secs(30)).min_calls(7).slow_call(secs(2));
        b.max_concurrent(50).max_keys(9).fleet(false)
    });
    assert_eq!(built.snapshot().settings, DECLARED.snapshot().settings);
    assert_eq!(built.snapshot().settings.window, Window::Time(secs(30)));
    assert!(!built.snapshot().fleet_connected);
    assert_eq!(Breaker::builder("db").fleet(true).build().is_ok(), cfg!(feature = "redis"));
}

#[test]
fn the_builder_reports_every_broken_rule() {
    let error = Breaker::builder("d\nb").max_failures(0).jitter(f64::NAN).build().unwrap_err();
    let expected = "breaker `d\\nb`: `max_failures` must be from 1 to 4,294,967,295\n\
                    breaker `d\\nb`: `jitter` must be above 0% and at most 100%";
    assert_eq!(error.to_string(), expected);
    assert_eq!(format!("{error:?}"), expected);

    let db = || Breaker::builder("db");
    for (builder, cause) in [
        (Breaker::builder(" "), "`name` is blank"),
        (db().reset(Duration::MAX), "`reset` must be from"),
        (db().window(10), "`window` has no effect"),
        (db().min_calls(10), "`min_calls` has no effect"),
        (db().failure_rate(0.5).min_calls(101), "`min_calls` is above"),
        (db().max_reset(secs(29)), "`max_reset` is below"),
    ] {
        assert!(builder.build().unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn classifiers_decide_the_count_and_never_the_result() {
    let db = named("db");
    let guard = db
        .guard()
        .failure_if(|status: &u16| *status >= 500)
        .ignore(|status: &u16| *status == 404)
        .open_for(|reply: &Result<u16, u16>| {
            (*reply == Ok(529) || *reply == Ok(200)).then_some(HOUR)
        });
    for reply in [Ok(200), Ok(404), Ok(503), Err(404), Err(1)] {
        assert_eq!(guard.call(|| reply), reply.map_err(Cause::Failed));
        assert_eq!(at_once(guard.call_async(async { reply })), reply.map_err(Cause::Failed));
    }
    assert_eq!(totals(&db), "successes=4 failures=4 ignored=2");
    assert_eq!(guard.call(|| Ok(529)), Ok(529));
    assert_eq!(db.state(), State::Open);
}

#[test]
fn an_ignored_error_passes_the_fallback_and_other_causes_reach_it() {
    #[circuit_breaker(
        max_failures = 2, reset = "1h",
        failure_if = |status| *status == 503,
        ignore = |error| *error == 404,
        fallback = |cause| match cause {
            Cause::Failed(error) => error + 1,
            Cause::BadReply => 2,
            _ => 3,
        }
    )]
    fn status(reply: Result<u16, u16>) -> Result<u16, u16> {
        reply
    }
    let got = [Ok(200), Err(404), Err(10), Ok(503), Ok(200)].map(status);
    assert_eq!(got, [Ok(200), Err(404), Ok(11), Ok(2), Ok(3)]);
}

#[test]
fn a_plain_value_fails_by_failure_if() {
    #[circuit_breaker(max_failures = 2, reset = "1h", failure_if = |n| *n < 0, fallback = 0)]
    fn level(reading: i32) -> i32 {
        reading
    }
    assert_eq!([4, -1, 5, -1, -1, 6].map(level), [4, 0, 5, 0, 0, 0]);
}

#[test]
fn permits_report_once_and_may_outlive_their_handle_and_thread() {
    let db = breaker(|b| b.max_failures(1).reset(HOUR));
    let permit = db.clone().acquire().unwrap();
    within_patience(move || permit.success());
    drop(db.acquire());
    db.acquire().unwrap().failure();
    assert!(db.acquire().unwrap_err().is_open());
    assert_eq!(totals(&db), "successes=1 failures=1 cancelled=1 rejections=1 opened=1");
}

#[test]
fn close_forgets_failures_and_a_second_trip_opens_nothing() {
    let db = breaker(|b| b.max_failures(3));
    fail(&db, 2);
    db.close();
    assert_opens_on(&db, 3);
    db.trip();
    assert_eq!(db.snapshot().opened, 1);
}

#[test]
fn forced_open_refuses_every_key_and_leaves_the_state_beneath() {
    let db = breaker(|b| b.max_failures(2));
    fail(&db, 1);
    db.set_mode(Mode::Observe);
    db.set_mode(Mode::ForcedOpen);
    assert_eq!(refusal(&db.for_key("new")).to_string(), "circuit `db` is open");
    assert_eq!(refusal(&db).retry_after(), None);
    assert_eq!(db.keys(), [("new".into(), State::Open)]);
    assert_eq!((db.snapshot().state, db.snapshot().mode), (State::Open, Mode::ForcedOpen));
    db.set_mode(Mode::Enforce);
    assert_eq!((db.snapshot().state, db.snapshot().mode), (State::Closed, Mode::Enforce));
    assert_opens_on(&db, 1);
}

#[test]
fn observing_keeps_state_and_lets_every_call_through() {
    let db = breaker(|b| b.max_failures(2).reset(HOUR));
    db.set_mode(Mode::Observe);
    fail(&db, 4);
    succeed(&db, 1);
    assert_eq!((db.state(), db.snapshot().mode), (State::Open, Mode::Observe));
    assert_eq!(totals(&db), "successes=1 failures=4 opened=1");
    db.set_mode(Mode::Enforce);
    assert!(refusal(&db).is_open());
}

#[test]
fn totals_outlive_the_threads_that_made_them() {
    let db = named("db");
    for _ in 0..2 {
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| succeed(&db, 100));
            }
        });
    }
    assert_eq!(totals(&db), "successes=600");
}

#[test]
fn debug_text_says_what_a_thing_is() {
    let db = named("db");
    let key = format!("{:?}", db.for_key("a"));
    assert_eq!(key, r#"Breaker { name: "db", key: Some("a"), state: Closed }"#);
    assert_eq!(format!("{:?}", db.call_async(async { DOWN })), "CallFuture { .. }");
    assert_eq!(format!("{:?}", db.on_transition(|_| ())), "Subscription { .. }");
    assert!(format!("{:?}", db.acquire()).contains("Listeners { .. }"));
    let states = format!("{} {:>5} {}", State::Closed, State::Open, State::HalfOpen);
    assert_eq!(states, "closed  open half-open");
}

#[test]
fn an_accepted_error_is_a_success_and_an_ignored_one_is_nothing() {
    let db = breaker(|b| b.failure_rate(0.5).window(4));
    (0..3).for_each(|_| accept(&db));
    (0..9).for_each(|_| ignore(&db));
    fail(&db, 1);
    assert_eq!(db.snapshot().failure_rate, Some(0.25));
    assert_eq!(totals(&db), "successes=3 failures=1 ignored=9");
}

#[test]
fn open_for_is_asked_before_success_if_and_ignore() {
    for status in [429, 430] {
        let db = named("db");
        let guard = db
            .guard()
            .success_if(|status: &u16| *status < 430)
            .ignore(|status: &u16| *status >= 430)
            .open_for(|reply: &Result<(), u16>| (*reply == Err(status)).then_some(HOUR));
        assert_eq!([404, 499].map(|other| guard.call(|| Err(other)).is_err()), [true; 2]);
        assert_eq!(guard.call(|| Err(status)), Err(Cause::Failed(status)));
        assert_eq!(totals(&db), "successes=1 failures=1 ignored=1 opened=1");
    }
}
