//! A circuit for each key, in bounded memory.

use crate::support::*;
use breaker_runtime::{Breaker, State, circuit_breaker, registry};

fn kept(db: &Breaker) -> String {
    db.keys().into_iter().map(|(key, _)| key).collect::<Vec<_>>().join(" ")
}

fn touch(db: &Breaker, keys: &str) {
    keys.split(' ').for_each(|key| succeed(&db.for_key(key), 1));
}

#[test]
fn only_the_sick_key_opens_and_errors_do_not_name_it() {
    #[circuit_breaker(key = host, max_failures = 1, reset = "1h")]
    fn by_host(host: &str, up: bool) -> Result<(), String> {
        if up { Ok(()) } else { Err("down".into()) }
    }
    by_host("secret", false).unwrap_err();
    by_host("fine", true).unwrap();
    let error = by_host("secret", true).unwrap_err();
    assert!(error.contains("is open") && !error.contains("secret"), "{error}");
    let db = registry::get("by_host").unwrap();
    assert_eq!(db.keys(), [("fine".into(), State::Closed), ("secret".into(), State::Open)]);
    assert_eq!(db.state(), State::Closed);
    assert_eq!(totals(&db), "successes=1 failures=1 rejections=1 opened=1");
}

#[test]
fn keys_with_one_text_are_one_key() {
    let db = breaker(|b| b.max_failures(2));
    fail(&db.for_key(17), 1);
    assert_opens_on(&db.for_key("17"), 1);
}

#[test]
fn trip_and_close_reach_every_key_or_just_their_own() {
    let db = named("db");
    let (a, b) = (db.for_key("a"), db.for_key("b"));
    let open = || [&db, &a, &b].map(|each| each.state() == State::Open);
    a.trip();
    assert_eq!(open(), [false, true, false]);
    db.trip();
    assert_eq!(open(), [true; 3]);
    b.close();
    assert_eq!(open(), [true, true, false]);
    db.close();
    assert_eq!(open(), [false; 3]);
}

#[test]
fn the_oldest_idle_key_goes_first() {
    let _isolated = isolate();
    let db = breaker(|b| b.max_keys(3));
    touch(&db, "a b c");
    assert_eq!(kept(&db), "a b c");
    touch(&db, "a d");
    assert_eq!(kept(&db), "a c d");
    touch(&db, "a c d e");
    assert_eq!(kept(&db), "a d e");
}

#[test]
fn a_flood_evicts_no_key_that_is_open_held_or_in_a_call() {
    let _isolated = isolate();
    let db = breaker(|b| b.max_keys(4).reset(HOUR));
    db.for_key("open").trip();
    let _held = (db.for_key("held"), db.for_key("busy").acquire());
    (0..500).for_each(|key| succeed(&db.for_key(key), 1));
    assert_eq!(kept(&db), "499 busy held open");
}

#[test]
fn new_keys_share_one_overflow_until_a_kept_key_closes() {
    let _isolated = isolate();
    let db = breaker(|b| b.max_keys(2).max_failures(2).reset(HOUR));
    db.for_key("a").trip();
    db.for_key("b").trip();
    fail(&db.for_key("c"), 1);
    fail(&db.for_key("d"), 1);
    assert!(refusal(&db.for_key("e")).is_open());
    assert_eq!((kept(&db).as_str(), db.state()), ("a b", State::Closed));
    db.for_key("b").close();
    touch(&db, "e");
    assert_eq!(kept(&db), "a e");

    db.close();
    let _held = (db.for_key("a"), db.for_key("e"));
    touch(&db, "f");
    assert_eq!(kept(&db), "a e");
}

#[cfg(any(feature = "test-util", feature = "tokio"))]
#[test]
fn an_open_key_goes_after_the_closed_ones_and_only_once_its_wait_is_over() {
    let clock = stop_clock();
    let db = breaker(|b| b.max_keys(2).reset(secs(10)));
    db.for_key("a").trip();
    clock.advance(secs(10));
    touch(&db, "b c");
    assert_eq!(kept(&db), "a c");

    db.trip();
    clock.advance(secs(1));
    db.for_key("c").trip();
    clock.advance(secs(9) - NANO);
    drop(db.for_key("d"));
    assert_eq!(kept(&db), "a c");
    clock.advance(NANO);
    let probe = db.for_key("a").acquire().unwrap();
    drop(db.for_key("d"));
    assert_eq!(kept(&db), "a c");
    drop(probe);
    touch(&db, "d");
    assert_eq!(kept(&db), "c d");
}

#[test]
fn long_keys_stay_apart_in_bounded_text() {
    let db = named("db");
    let whole = "k".repeat(256);
    let huge = "é".repeat(50_000);
    db.for_key(&whole).trip();
    db.for_key(format!("{whole}a")).trip();
    db.for_key(format!("x{huge}a")).trip();
    succeed(&db.for_key(format!("{whole}b")), 1);
    succeed(&db.for_key(format!("x{huge}b")), 1);
    let (start, end) = ("x".to_owned(), "a".to_owned());
    assert!(refusal(&db.for_key(format_args!("{start}{huge}{end}"))).is_open());

    let lengths: Vec<usize> = db.keys().iter().map(|(key, _)| key.len()).collect();
    assert_eq!(lengths, [256, 291, 291, 290, 290]);
}

#[cfg(any(feature = "tokio", feature = "test-util"))]
#[test]
fn listing_the_keys_keeps_none_from_eviction() {
    let clock = stop_clock();
    let db = breaker(|b| b.max_keys(3));
    db.for_key("a").trip();
    drop((db.for_key("b"), db.for_key("c")));
    clock.advance(HOUR);
    // Listing ends a's wait, so the listener runs in the middle of it.
    let inner = db.clone();
    let _listening = db.on_transition(move |_| drop(inner.for_key("new")));
    let _ = db.keys();
    assert!(db.keys().iter().any(|(key, _)| key == "new"));
}

#[test]
fn a_much_used_idle_key_is_found_behind_busy_ones() {
    let db = breaker(|b| b.max_keys(4));
    let _busy = ["a", "b", "c"].map(|key| db.for_key(key));
    drop([db.for_key("idle"), db.for_key("idle")]);
    drop(db.for_key("new"));
    assert_eq!(db.keys()[3].0, "new");
}

#[test]
fn tripping_a_keyed_function_leaves_nothing_open_that_no_call_would_close() {
    #[circuit_breaker(key = host)]
    fn tripped_by_host(host: &str) -> Result<(), String> {
        Ok(())
    }
    tripped_by_host("a").unwrap();
    let db = breaker_runtime::registry::get("tripped_by_host").unwrap();
    db.trip();
    assert_eq!((db.state(), db.keys()), (State::Closed, vec![("a".into(), State::Open)]));
}

#[test]
fn among_many_held_keys_an_idle_one_is_found_within_a_few_new_keys() {
    let db = breaker(|b| b.max_keys(1000));
    let _held: Vec<Breaker> = (1..1000).map(|key| db.for_key(key)).collect();
    touch(&db, "idle");
    let is_kept = |key: &str| db.keys().iter().any(|(kept, _)| kept == key);
    let tries = (0..20).take_while(|_| !is_kept("new")).map(|_| touch(&db, "new")).count();
    assert!(!is_kept("idle"));
    assert!(tries > 1, "one new key searched all the others");
}

#[test]
fn the_first_few_keys_of_a_large_table_stay_through_a_flood() {
    let db = breaker(|b| b.max_keys(64));
    (0..1000).for_each(|key| succeed(&db.for_key(key), 1));
    let kept = kept(&db);
    assert!(kept.starts_with("0 1 938 "), "{kept}");
    assert_eq!(db.keys().len(), 64);
}

#[cfg(feature = "serde")]
#[test]
fn a_lower_max_keys_evicts_the_first_keys_too() {
    let (_isolated, db) = (isolate(), named("shrunk"));
    (0..100).for_each(|key| succeed(&db.for_key(key), 1));
    let overrides = toml::from_str("shrunk = { max_keys = 2 }").unwrap();
    breaker_runtime::registry::configure(&overrides).unwrap();
    assert_eq!(db.keys().len(), 2);
    touch(&db, "0 a");
    assert_eq!(kept(&db), "0 a");
}

#[test]
fn text_and_a_value_that_displays_as_that_text_are_one_key_whatever_the_length() {
    #[circuit_breaker(breaker = db, key = host)]
    fn fetch(db: &Breaker, host: &str) -> Result<(), String> {
        Err("down".into())
    }
    let db = breaker(|b| b.max_failures(1));
    for length in [0, 1, 256, 257] {
        let host = "a".repeat(length);
        assert!(fetch(&db, &host).is_err());
        assert_eq!(db.for_key(format_args!("{host}")).state(), State::Open);
    }
    assert_eq!(db.keys().len(), 4);
}
