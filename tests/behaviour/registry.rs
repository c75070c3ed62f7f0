//! Names, and finding breakers by them.
#![expect(dead_code, reason = "a breaker is listed before its first call")]

use crate::support::*;
use breaker_runtime::{Breaker, State, circuit_breaker, registry};

#[circuit_breaker(name = "Ledger")]
static LEDGER: Breaker;

#[circuit_breaker]
static UNNAMED: Breaker;

#[circuit_breaker(breaker = LEDGER)]
fn borrower() -> Result<(), String> {
    Ok(())
}

#[circuit_breaker]
async fn r#loop<T>(_: T) -> Result<(), String> {
    Ok(())
}

struct Client<T>(T);

impl<T> Client<T> {
    #[circuit_breaker(max_failures = 1, reset = "1h")]
    fn fetch(&self) -> Result<(), String> {
        Err("down".into())
    }
}

trait Api<T> {
    fn send(&self) -> Result<(), String>;
}

impl Api<u8> for Client<fn(u8) -> (u8, [u8; 1])> {
    #[circuit_breaker]
    fn send(&self) -> Result<(), String> {
        Ok(())
    }
}

impl Api<u8> for &mut Cache {
    #[circuit_breaker]
    fn send(&self) -> Result<(), String> {
        Ok(())
    }
}

struct Cache;

fn names() -> Vec<String> {
    registry::all().iter().map(Breaker::name).collect()
}

fn error(name: &str) -> String {
    registry::get(name).unwrap_err().to_string()
}

#[test]
fn default_names_are_paths_without_generics_traits_or_raw_marks() {
    let names = names();
    let ours: Vec<&str> =
        names.iter().filter_map(|name| name.strip_prefix("behaviour::registry::")).collect();
    assert_eq!(ours, ["Cache::send", "Client::fetch", "Client::send", "UNNAMED", "loop"]);
    assert!(names.is_sorted());
}

#[test]
fn every_instance_and_instantiation_shares_the_listed_breaker() {
    assert_eq!(Client(1).fetch(), Err("down".into()));
    assert!(Client("a").fetch().unwrap_err().contains("is open"));
    assert_eq!(registry::get("Client::fetch").unwrap().state(), State::Open);
}

#[test]
fn a_whole_name_beats_an_end_and_the_exact_case_beats_another() {
    let _live = ["mail", "Mail", "x::mail", "x::Post", "x::post", "y::QUEUE"].map(named);
    for (asked, found) in [
        ("mail", "mail"),
        ("Mail", "Mail"),
        (" ledger ", "Ledger"),
        ("Post", "x::Post"),
        ("queue", "y::QUEUE"),
    ] {
        assert_eq!(registry::get(asked).unwrap().name(), found);
    }
}

#[test]
fn an_unknown_name_gets_the_near_ones() {
    assert_eq!(error("no\nsuch"), "no breaker is named `no\\nsuch`");
    assert_eq!(error("Ledgre"), "no breaker is named `Ledgre`; did you mean `Ledger`?");
    assert_eq!(
        error("lient::fetch"),
        "no breaker is named `lient::fetch`; did you mean `behaviour::registry::Client::fetch`?"
    );
    assert!(error("lop").ends_with("did you mean `behaviour::registry::loop`?"));
}

#[test]
fn a_name_that_two_breakers_have_gives_both_locations() {
    let (_first, line) = (Breaker::builder("twin").build(), line!());
    let _second = Breaker::builder("twin").build();
    let twins = error("twin");
    assert!(twins.starts_with(&format!("`twin` could be `twin` at {}:{line}:", file!())));
    assert!(twins.contains(&format!(" or `twin` at {}:{}:", file!(), line + 1)));
    assert_eq!(error("send").matches(&format!("::send` at {}:", file!())).count(), 2);
}

#[test]
fn built_breakers_are_listed_while_any_handle_lives() {
    let count = || names().iter().filter(|name| *name == "passing").count();
    let key = named("passing").for_key("a");
    (0..40).for_each(|_| drop(named("passing")));
    // Another test's listing may hold one for a moment.
    until(|| count() == 1);
    drop(key);
    until(|| count() == 0);
}

#[test]
fn a_given_name_is_kept_as_it_is() {
    #[circuit_breaker(name = "r#queue<orders>")]
    static QUEUE: Breaker;
    assert_eq!(QUEUE.name(), "r#queue<orders>");
}
