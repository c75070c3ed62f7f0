//! The text that listeners get of the error that opened a circuit.

use breaker_runtime::{Breaker, State, circuit_breaker};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::{fmt, io};

#[derive(Debug, thiserror::Error)]
#[error("request failed")]
struct Request(#[source] io::Error);

fn request() -> Request {
    Request(io::Error::other("reset"))
}

fn opens_at(failures: u32) -> Breaker {
    Breaker::builder("last_error").max_failures(failures).build().unwrap()
}

/// The text that a listener gets when `fail` opens a new breaker.
fn heard(fail: impl FnOnce(&Breaker)) -> Option<String> {
    let (breaker, (sender, heard)) = (opens_at(1), std::sync::mpsc::channel());
    let _listening =
        breaker.on_transition(move |event| sender.send(event.last_error.clone()).unwrap());
    fail(&breaker);
    heard.try_recv().expect("the circuit has opened")
}

macro_rules! texts {
    ($($test:ident: $ty:ty = $error:expr => $expected:expr;)*) => {$(
        #[test]
        fn $test() {
            #[circuit_breaker(breaker = breaker, into_error = |_| unreachable!())]
            fn now(breaker: &Breaker) -> Result<(), $ty> {
                Err($error)
            }
            #[circuit_breaker(breaker = breaker, fallback = ())]
            async fn later(breaker: &Breaker) -> Result<(), $ty> {
                Err($error)
            }
            assert_eq!(heard(|breaker| assert!(now(breaker).is_err())).as_deref(), $expected);
            let fall_back = |breaker: &_| assert!(futures::executor::block_on(later(breaker)).is_ok());
            assert_eq!(heard(fall_back).as_deref(), $expected);
        }
    )*};
}

struct Silent;

texts! {
    an_error_has_its_sources: Request = request() => Some("request failed: reset");
    so_has_a_box: Box<dyn std::error::Error> = request().into() => Some("request failed: reset");
    so_has_anyhow: anyhow::Error = anyhow::Error::new(request()).context("sync") => Some("sync: request failed: reset");
    display_is_enough: String = "down".into() => Some("down");
    long_text_is_cut_between_characters: String = "€".repeat(200) => Some(&*"€".repeat(170));
    debug_is_not_enough: crate::Error = crate::Error::Down => None;
    nor_is_no_trait: Silent = Silent => None;
}

#[test]
fn an_error_that_is_generic_has_its_sources_only_if_it_surely_can() {
    /// It is an `Error` only if `E` is `'static`.
    #[derive(Debug, thiserror::Error)]
    #[error("wrapped")]
    struct Wrapped<E>(#[source] E);
    type Aliased<E> = Result<(), Wrapped<E>>;
    #[circuit_breaker(breaker = breaker, into_error = |_| unreachable!())]
    fn bare<E: std::error::Error>(breaker: &Breaker, error: E) -> Result<(), E> {
        Err(error)
    }
    #[circuit_breaker(breaker = breaker, into_error = |_| unreachable!())]
    fn wrapped<E: std::error::Error + Unpin>(
        breaker: &Breaker,
        error: E,
    ) -> Result<(), Wrapped<E>> {
        Err(Wrapped(error))
    }
    #[circuit_breaker(breaker = breaker, into_error = |_| unreachable!())]
    fn aliased<E: std::error::Error>(breaker: &Breaker, error: E) -> Aliased<E> {
        Err(Wrapped(error))
    }
    #[circuit_breaker(breaker = breaker, into_error = |_| unreachable!())]
    fn concrete(breaker: &Breaker) -> Aliased<Request> {
        Err(Wrapped(request()))
    }
    let texts = [
        heard(|breaker| drop(bare(breaker, request()))),
        heard(|breaker| drop(wrapped(breaker, request()))),
        heard(|breaker| drop(aliased(breaker, request()))),
        heard(|breaker| drop(concrete(breaker))),
    ];
    let expected =
        ["request failed: reset", "wrapped", "wrapped", "wrapped: request failed: reset"];
    assert_eq!(texts.map(Option::unwrap), expected);
}

/// An error that runs this when it is formatted.
struct Hook<'a>(&'a dyn Fn());

impl fmt::Display for Hook<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0();
        formatter.write_str("hook")
    }
}

#[circuit_breaker(breaker = breaker, into_error = |_| unreachable!())]
fn fail<'a>(breaker: &Breaker, hook: &'a dyn Fn()) -> Result<(), Hook<'a>> {
    Err(Hook(hook))
}

#[test]
fn the_text_is_made_only_for_an_opening_that_somebody_hears() {
    let _sandbox = breaker_runtime::testing::sandbox();
    let formatted = AtomicU8::new(0);
    let count = || _ = formatted.fetch_add(1, Relaxed);
    assert!(fail(&opens_at(1), &count).is_err());
    let breaker = opens_at(2);
    let _listening = breaker.on_transition(|_| {});
    for expected in [0, 1] {
        assert!(fail(&breaker, &count).is_err());
        assert_eq!(formatted.load(Relaxed), expected);
    }
}

#[test]
fn formatting_may_use_the_breaker_or_panic() {
    let use_it = |breaker: &Breaker| {
        assert!(fail(breaker, &|| assert_eq!(breaker.snapshot().state, State::Open)).is_err());
    };
    assert_eq!(heard(use_it).as_deref(), Some("hook"));
    assert_eq!(heard(|breaker| assert!(fail(breaker, &|| panic!("a bug")).is_err())), None);
}
