use crate::{Error, Reply, TRIPS, down};
use breaker_runtime::{Breaker, Window, circuit_breaker, registry};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

#[test]
fn ordinary_spellings_are_read() {
    #[circuit_breaker(
        max_failures = 1_000,
        reset = "1.5s",
        max_reset = "5M",
        slow_call = "1m 30s",
        jitter = "12.5 %",
        failure_rate = "50%",
        window = "5 Seconds",
        probes = 2u8
    )]
    static SPELLED: Breaker;
    let settings = SPELLED.snapshot().settings;
    let seconds = Duration::from_secs_f32;
    assert_eq!((settings.max_failures, settings.probes), (Some(1000), 2));
    assert_eq!(
        (settings.reset, settings.max_reset, settings.slow_call),
        (seconds(1.5), Some(seconds(300.0)), Some(seconds(90.0)))
    );
    assert_eq!(
        (settings.jitter, settings.failure_rate, settings.window),
        (Some(0.125), Some(0.5), Window::Time(seconds(5.0)))
    );
}

#[test]
fn values_may_be_constant_expressions_of_any_integer_type() {
    const LIMIT: usize = 7;
    const MINUTE: Duration = Duration::from_secs(60);
    macro_rules! settings {
        ($($option:tt)*) => {{
            #[circuit_breaker(name = concat!("con", "stant"), failure_rate = "1%", $($option)*)]
            static CONSTANT: Breaker;
            assert_eq!(CONSTANT.name(), "constant");
            CONSTANT.snapshot().settings
        }};
    }
    let settings = settings!(
        max_failures = LIMIT,
        probes = if cfg!(test) { 2 } else { 3 },
        reset = MINUTE,
        window = MINUTE
    );
    assert_eq!((settings.max_failures, settings.probes), (Some(7), 2));
    assert_eq!((settings.reset, settings.window), (MINUTE, Window::Time(MINUTE)));
    assert_eq!(settings!(window = LIMIT * 2, min_calls = 14).window, Window::Calls(14));
    assert_eq!(settings!(window = 10 * 10).window, Window::Calls(100));
}

#[test]
fn a_breaker_may_be_any_expression() {
    fn new() -> Breaker {
        Breaker::builder("expression").max_failures(1).build().unwrap()
    }
    static LAZY: LazyLock<Breaker> = LazyLock::new(new);
    struct Client {
        breaker: Breaker,
        timeout: Duration,
        calls: u8,
    }
    impl Client {
        #[circuit_breaker(breaker = self.breaker, failure_if = |calls| *calls == self.calls)]
        fn exclusive(&mut self) -> Reply {
            self.calls += 1;
            Ok(self.calls)
        }
        #[circuit_breaker(breaker = self.breaker, timeout = self.timeout)]
        fn on_worker(self: &Arc<Self>) -> Reply {
            assert_eq!(self.calls, 0);
            down()
        }
        #[circuit_breaker(breaker = self.breaker)]
        fn shared(&self) -> Reply {
            down()
        }
    }
    #[circuit_breaker(breaker = LAZY)]
    fn lazy() -> Reply {
        down()
    }
    #[circuit_breaker(breaker = given)]
    fn argument(given: Breaker) -> Reply {
        drop(given);
        down()
    }
    let client = || Client { breaker: new(), timeout: Duration::MAX, calls: 0 };
    let (mut first, second, third, given) = (client(), Arc::new(client()), client(), new());
    assert_eq!([first.exclusive(), first.exclusive()], [Ok(1), Err(Error::Refused)]);
    assert_eq!([second.on_worker(), second.on_worker()], TRIPS);
    assert_eq!([third.shared(), third.shared()], TRIPS);
    assert_eq!([lazy(), lazy()], TRIPS);
    assert_eq!([argument(given.clone()), argument(given)], TRIPS);
}

#[test]
fn into_error_serves_a_foreign_error_type() {
    #[circuit_breaker(max_failures = 1, into_error = |error| (code, error.is_open()))]
    fn call(code: u16) -> Result<(), (u16, bool)> {
        Err((0, false))
    }
    assert_eq!([call(503), call(503)], [Err((0, false)), Err((503, true))]);
}

#[test]
fn a_default_name_is_the_item_s_path() {
    struct Client<T>(T);
    trait Api {
        async fn r#try(&self) -> Reply;
    }
    impl<T> Api for Client<T> {
        #[circuit_breaker]
        async fn r#try(&self) -> Reply {
            down()
        }
    }
    drop(Client(1).r#try());
    let name = registry::get("Client::try").unwrap().name();
    assert_eq!(name, "attribute::options::a_default_name_is_the_item_s_path::Client::try");
}

#[test]
fn a_name_is_a_label_that_shares_nothing() {
    #[circuit_breaker(name = "label", max_failures = 1)]
    fn first() -> Reply {
        down()
    }
    #[circuit_breaker(name = "label", max_failures = 1)]
    fn second() -> Reply {
        down()
    }
    assert_eq!([[first(), first()], [second(), second()]], [TRIPS; 2]);
    assert_eq!(registry::all().iter().filter(|breaker| breaker.name() == "label").count(), 2);
}

#[tokio::test]
async fn success_if_counts_a_success_and_skips_the_fallback() {
    #[circuit_breaker(max_failures = 2, success_if = |status| *status == accepted, fallback = 0)]
    async fn accepting(status: u16, accepted: u16) -> Result<u8, u16> {
        Err(status)
    }
    for _ in 0..3 {
        assert_eq!([accepting(500, 404).await, accepting(404, 404).await], [Ok(0), Err(404)]);
    }
    let totals = registry::get("accepting").unwrap().snapshot();
    assert_eq!((totals.successes, totals.failures, totals.opened), (3, 3, 0));
}
