//! Each main form of the attribute, as a user's program. `.ci/compatibility` runs it on the oldest
//! Rust and the oldest dependencies, so it may use no crate but tokio.
#![deny(warnings)]
#![forbid(unsafe_code)]

use breaker_runtime::testing::{SandboxHandle, sandbox};
use breaker_runtime::{Breaker, State, circuit_breaker, registry};
use std::io::{self, ErrorKind};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

fn paused_runtime() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap()
}

#[test]
fn an_async_function_times_out_falls_back_and_recovers() {
    fn cached(city: &str) -> usize {
        city.len()
    }

    #[circuit_breaker(max_failures = 1, reset = "1.5s", timeout = "1s", fallback = cached)]
    async fn temperature(city: &str) -> io::Result<usize> {
        if city == "Atlantis" {
            std::future::pending::<()>().await;
        }
        Ok(20)
    }

    paused_runtime().block_on(async {
        assert_eq!(temperature("Atlantis").await.unwrap(), 8);
        assert_eq!(temperature("Oslo").await.unwrap(), 4);
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert_eq!(temperature("Oslo").await.unwrap(), 20);
    });
}

#[test]
fn a_sync_function_times_out_and_is_listed_before_its_first_call() {
    #[circuit_breaker(max_failures = 1, timeout = "1h")]
    fn receive(channel: Receiver<u8>) -> io::Result<u8> {
        SandboxHandle::current().unwrap().advance(Duration::from_secs(3600));
        channel.recv().map_err(io::Error::other)
    }

    let _sandbox = sandbox();
    let breaker = registry::get("receive").unwrap();
    let (_silent, channel) = mpsc::channel();
    assert_eq!(receive(channel).unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(breaker.state(), State::Open);
}

#[test]
fn methods_share_a_static_and_have_a_circuit_for_each_key() {
    const FAILURES: u32 = 1;

    #[circuit_breaker(max_failures = FAILURES)]
    static HOSTS: Breaker;

    struct Client;

    impl Client {
        #[circuit_breaker(breaker = HOSTS, key = host, failure_if = |status| *status >= 500)]
        fn get(&self, host: &str, status: u16) -> Result<u16, String> {
            Ok(status)
        }
    }

    assert_eq!([Client.get("a", 503), Client.get("b", 200)], [Ok(503), Ok(200)]);
    assert_eq!(HOSTS.keys(), [("a".into(), State::Open), ("b".into(), State::Closed)]);
}

#[test]
fn an_impl_block_gives_its_options_to_its_methods() {
    #[derive(Clone)]
    struct Crm;

    #[circuit_breaker(name = "crm", max_failures = 1, success_if = |error| error == "missing")]
    impl Crm {
        #[circuit_breaker(timeout = "1m", clone = self)]
        fn contact(&self, problem: &str) -> Result<(), String> {
            Err(problem.to_owned())
        }
    }

    let state_after = |problem| {
        assert_eq!(Crm.contact(problem), Err(problem.to_owned()));
        registry::get("crm").unwrap().state()
    };
    assert_eq!([state_after("missing"), state_after("down")], [State::Closed, State::Open]);
}
