//! `BreakerError` and `Cause`.

use crate::support::*;
use breaker_runtime::{BreakerError, Cause, Mode};
use std::error::Error;
use std::io::{self, ErrorKind};

#[track_caller]
pub fn assert_error(error: &BreakerError, text: &str, kind: ErrorKind) {
    assert_eq!(error.to_string(), text);
    assert_eq!(String::from(error.clone()), text);
    assert_eq!(Cause::<String>::from(error.clone()).to_string(), text);
    assert_eq!(Cause::<String>::Breaker(error.clone()).into_error(), text);
    assert_eq!(error.is_open(), kind == ErrorKind::ConnectionRefused);
    assert_eq!(error.is_timeout(), kind == ErrorKind::TimedOut);
    assert_eq!(error.is_saturated(), kind == ErrorKind::ResourceBusy);
    assert_eq!(error.retry_after(), None);
    let converted = io::Error::from(error.clone());
    assert_eq!(converted.kind(), kind);
    assert_eq!(converted.get_ref().unwrap().downcast_ref(), Some(error));
}

#[test]
fn an_open_error_names_the_breaker_on_one_line() {
    let db = named("d\nb");
    db.set_mode(Mode::ForcedOpen);
    assert_error(&refusal(&db), "circuit `d\\nb` is open", ErrorKind::ConnectionRefused);
    assert_eq!(refusal(&db).name(), Some("d\nb"));
}

#[test]
fn a_saturated_error_says_so() {
    let db = breaker(|b| b.max_concurrent(1));
    let _held = db.acquire();
    let text = "circuit `db` has too many calls in flight";
    assert_error(&refusal(&db), text, ErrorKind::ResourceBusy);
}

#[test]
fn a_bad_reply_folds_into_an_error_without_a_name() {
    let error = Cause::<BreakerError>::BadReply.into_error();
    assert_error(&error, "the reply counts as a failure", ErrorKind::InvalidData);
    assert_eq!(error.name(), None);
    assert_eq!(Cause::<String>::BadReply.to_string(), error.to_string());
}

#[test]
fn a_failed_cause_prints_as_its_error_and_has_it_as_source() {
    #[derive(Debug, thiserror::Error)]
    #[error("query failed")]
    struct Query(#[source] std::fmt::Error);
    let cause: Box<dyn Error + Send + Sync> = Box::new(Cause::Failed(Query(std::fmt::Error)));
    assert_eq!(cause.to_string(), "query failed");
    let query = cause.source().unwrap();
    assert!(query.is::<Query>() && query.source().unwrap().is::<std::fmt::Error>());
    assert!(Cause::<Query>::BadReply.source().is_none());
    assert_eq!(Cause::Failed("own".to_owned()).into_error(), "own");
}

#[test]
fn the_source_of_a_refusal_is_the_breakers_error() {
    let cause = Cause::<io::Error>::Breaker(BreakerError::saturated("db"));
    assert_eq!(cause.source().unwrap().downcast_ref(), Some(&BreakerError::saturated("db")));
}

#[test]
fn constructed_errors_equal_the_real_ones() {
    let db = breaker(|b| b.max_concurrent(1));
    let _held = db.acquire();
    assert_eq!(refusal(&db), BreakerError::saturated("db"));
    db.set_mode(Mode::ForcedOpen);
    assert_eq!(refusal(&db), BreakerError::open("db", None));
    assert_eq!(Cause::<BreakerError>::BadReply.into_error(), BreakerError::bad_reply());
    assert_eq!(BreakerError::open("db", Some(secs(2))).retry_after(), Some(secs(2)));
    let timeout = BreakerError::timeout("db", secs(2));
    assert_error(&timeout, "circuit `db` timed out after 2s", ErrorKind::TimedOut);
}

#[test]
fn under_anyhow_both_kinds_of_error_can_be_downcast() {
    let db = breaker(|b| b.max_failures(1));
    let read = || -> anyhow::Result<u8> { Ok("seven".parse()?) };
    let guarded = || db.call(read).map_err(Cause::into_error);
    assert!(guarded().unwrap_err().is::<std::num::ParseIntError>());
    assert!(guarded().unwrap_err().is::<BreakerError>());
}

#[test]
fn a_config_error_lists_each_problem() {
    let error = breaker_runtime::Breaker::builder("db").probes(0).max_keys(0).build().unwrap_err();
    let problems: Vec<&str> = error.problems().collect();
    assert!(problems[0].contains("`probes`") && problems[1].contains("`max_keys`"), "{error}");
    assert_eq!(error.to_string(), problems.join("\n"));
}
