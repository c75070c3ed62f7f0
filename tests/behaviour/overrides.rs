//! Settings that change while the program runs, and snapshots as serde writes them.

use crate::support::*;
use breaker_runtime::{Breaker, Builder, Mode, Overrides, circuit_breaker, registry};
use serde_json::json;
use std::sync::{Mutex, PoisonError};

/// Each `configure` replaces the last, so tests without a sandbox take turns.
#[must_use]
fn turn() -> impl Sized {
    static TURN: Mutex<()> = Mutex::new(());
    (isolate(), TURN.lock().unwrap_or_else(PoisonError::into_inner))
}

fn configure(text: &str) -> Result<(), String> {
    let overrides: Overrides = toml::from_str(text).map_err(|error| error.message().to_owned())?;
    registry::configure(&overrides).map_err(|error| error.to_string())
}

/// A breaker with the test's own name, and a way to override its options.
fn tunable(settings: impl FnOnce(Builder) -> Builder) -> (Breaker, impl Fn(&str)) {
    let name = std::thread::current().name().unwrap().to_owned();
    let db = settings(Breaker::builder(&name)).build().unwrap();
    (db, move |options: &str| configure(&format!("'{name}' = {{ {options} }}")).unwrap())
}

#[circuit_breaker(name = "weather", max_failures = 2, reset = "1m")]
static WEATHER: Breaker;

fn weather() -> (Option<u32>, u64) {
    let settings = WEATHER.snapshot().settings;
    (settings.max_failures, settings.reset.as_secs())
}

#[test]
fn each_call_replaces_the_last() {
    let _turn = turn();
    configure("WEATHER = { ' Max_Failures' = '3' }").unwrap();
    assert_eq!(weather(), (Some(3), 60));
    configure("weather.reset = '5 Seconds'").unwrap();
    assert_eq!(weather(), (Some(2), 5));
    registry::configure(&Overrides::default()).unwrap();
    assert_eq!(weather(), (Some(2), 60));
}

#[test]
fn a_problem_names_breaker_option_and_cause_and_changes_nothing() {
    #[circuit_breaker]
    fn keyless() -> Result<(), String> {
        Ok(())
    }
    #[circuit_breaker(key = id)]
    fn keyful(id: u8) -> Result<(), String> {
        Ok(())
    }
    let _turn = turn();
    keyless().and(keyful(1)).unwrap();
    configure("weather.max_failures = 9\nkeyful.max_keys = 5\nkeyless.fleet = false").unwrap();
    for (text, problem) in [
        ("wether.probes = 1", "no breaker is named `wether`; did you mean `weather`?"),
        ("keyless.rest = '1s'", "`keyless`: unknown option `rest`; did you mean `reset`?"),
        ("keyless.reset = 5", "`keyless`: `reset`: \"5\" has no unit"),
        ("keyless.failure_rate = 0.5", "`keyless`: `failure_rate`: \"0.5\" has no % sign"),
        ("keyless.probes = -1", "`keyless`: `probes` must be from 1"),
        ("keyless.probes = true", "`keyless`: `probes`: \"true\" is not a whole number"),
        ("keyless.probes = [1]", "a value such as 3 for `probes` of breaker `keyless`"),
        ("keyless = 3", "the options of breaker `keyless`, as a map"),
        ("keyless = { probes = 1, PROBES = 2 }", "`keyless`: `probes` is given twice"),
        ("keyless.window = 10", "`keyless`: `window` has no effect without `failure_rate`"),
        ("keyless.max_reset = '1s'", "`keyless`: `max_reset` is below `reset`"),
        ("keyless.max_keys = 5", "`keyless`: `max_keys` has no effect on a function without"),
        ("keyless.timeout = '1s'", "`keyless`: `timeout` can be overridden only where"),
        ("keyless.fleet = true", "`keyless`: `fleet` needs a breaker that has a `name`"),
        ("Weather.probes = 2", "it is also given as"),
    ] {
        let error = configure(&format!("weather.max_failures = 4\n{text}")).unwrap_err();
        assert!(error.contains(problem), "{text}: {error}");
        assert_eq!(weather(), (Some(9), 60));
    }
    let error = serde_json::from_str::<Overrides>("[]").unwrap_err().to_string();
    assert!(error.contains("expected a map of breaker names to their options"), "{error}");
    assert_eq!(configure("weather.fleet = true").is_ok(), cfg!(feature = "redis"));
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn a_literal_timeout_is_overridden_under_its_functions_name() {
    #[circuit_breaker(breaker = WEATHER, timeout = "1s")]
    async fn forecast() -> Result<(), String> {
        tokio::time::sleep(HOUR).await;
        Ok(())
    }
    let _turn = turn();
    configure("forecast.timeout = '7s'").unwrap();
    assert_eq!(forecast().await.unwrap_err(), "circuit `weather` timed out after 7s");
    assert!(configure("forecast.probes = 2").unwrap_err().contains("`probes` belongs to"));
    assert!(configure("weather.timeout = '2s'").is_err());
    WEATHER.close();
}

#[test]
fn the_environment_layers_over_a_file_in_figment_and_config() {
    use figment::providers::{Env, Format, Toml};
    const FILE: &str = "[weather]\nmax_failures = 3\nreset = '9s'";
    in_own_process(&[("BREAKER__WEATHER__MAX_FAILURES", "7")], || {
        let by_figment = figment::Figment::from(Toml::string(FILE))
            .merge(Env::prefixed("BREAKER__").split("__"))
            .extract::<Overrides>();
        let by_config = config::Config::builder()
            .add_source(config::File::from_str(FILE, config::FileFormat::Toml))
            .add_source(config::Environment::with_prefix("BREAKER").separator("__"))
            .build()
            .and_then(config::Config::try_deserialize::<Overrides>);
        for overrides in [by_figment.unwrap(), by_config.unwrap()] {
            configure("").unwrap();
            registry::configure(&overrides).unwrap();
            assert_eq!(weather(), (Some(7), 9));
        }
    });
}

#[test]
fn a_snapshots_settings_are_spelled_as_overrides() {
    let _turn = turn();
    let db = named("spelled");
    let settings = json!({
        "max_failures": 3, "reset": "1s 500ms", "max_reset": "5m", "jitter": "7%", "probes": 2,
        "failure_rate": "12.5%", "window": "30s", "min_calls": 4, "slow_call": "2s",
        "max_concurrent": 50, "max_keys": 9, "fleet": false,
    });
    registry::configure(&serde_json::from_value(json!({ "spelled": settings })).unwrap()).unwrap();
    assert_eq!(json!(db.snapshot())["settings"], settings);

    configure("").unwrap();
    succeed(&db, 1);
    db.set_mode(serde_json::from_str::<Mode>("\"forced_open\"").unwrap());
    let expected = json!({
        "name": "spelled", "state": "open", "mode": "forced_open", "fleet_connected": false,
        "settings": {
            "max_keys": 10_000, "fleet": false,
        },
        "abandoned": 0, "successes": 1, "failures": 0, "timeouts": 0, "ignored": 0,
        "cancelled": 0, "rejections": 0, "fallbacks": 0, "opened": 0, "slow_calls": 0,
        "reason": "manual", "retry_after": null, "limit": null, "failures_in_a_row": 0, "failure_rate": null,
    });
    assert_eq!(json!(db.snapshot()), expected);
}

#[test]
fn the_run_of_failures_is_kept_and_keys_get_the_new_limit() {
    let _turn = turn();
    let (db, set) = tunable(|b| b.max_failures(3));
    let old = db.for_key("old");
    fail(&db, 2);
    fail(&old, 2);
    set("max_failures = 5");
    assert_opens_on(&old, 3);
    assert_opens_on(&db.for_key("new"), 5);
    set("max_failures = 1");
    assert_opens_on(&db, 1);
}

#[test]
fn the_window_is_kept_unless_it_is_what_changes() {
    let _turn = turn();
    let (db, set) = tunable(|b| b.failure_rate(0.5).window(10));
    fail(&db, 6);
    set("failure_rate = '60 %'");
    assert_opens_on(&db, 4);
    db.close();
    fail(&db, 6);
    set("window = 8");
    assert_opens_on(&db, 8);
}

#[test]
fn a_lower_max_keys_evicts_at_once() {
    let _turn = turn();
    let (db, set) = tunable(|b| b);
    (0..9).for_each(|key| drop(db.for_key(key)));
    set("max_keys = 4");
    assert_eq!(db.keys().len(), 4);
}

#[cfg(any(feature = "test-util", feature = "tokio"))]
#[test]
fn a_key_whose_wait_was_cut_short_can_be_evicted() {
    let _turn = turn();
    let clock = stop_clock();
    let (db, set) = tunable(|b| b.max_keys(1).reset(HOUR));
    db.for_key("a").trip();
    drop(db.for_key("b"));
    set("reset = '1s'");
    clock.advance(secs(1));
    drop(db.for_key("c"));
    assert_eq!(db.keys(), [("c".into(), breaker_runtime::State::Closed)]);
}

#[cfg(any(feature = "test-util", feature = "tokio"))]
#[test]
fn only_a_shorter_reset_or_another_max_reset_cuts_the_wait_and_its_doubling() {
    let _turn = turn();
    let clock = stop_clock();
    let (db, set) = tunable(|b| b.max_failures(1).max_reset(HOUR));
    let after_failed_probe = || {
        clock.advance(HOUR);
        fail(&db, 1);
        wait_left(&db)
    };
    set("reset = '20s'");
    assert_eq!([(); 3].map(|()| after_failed_probe()), [20, 40, 80].map(secs));
    set("reset = '25s'");
    assert_eq!([wait_left(&db), after_failed_probe()], [80, 160].map(secs));
    set("reset = '25s', max_reset = '50s'");
    assert_eq!([wait_left(&db), after_failed_probe()], [50, 50].map(secs));
    set("reset = '1s'");
    assert_eq!([wait_left(&db), after_failed_probe()], [1, 2].map(secs));
}

#[test]
fn a_breaker_without_keys_gains_none_by_an_override() {
    let _turn = turn();
    let (db, set) = tunable(|b| b);
    set("probes = 2");
    db.trip();
    assert_eq!(totals(&db), "opened=1");
}

#[test]
fn slots_are_neither_lost_nor_made_up_as_the_limit_comes_and_goes() {
    let _turn = turn();
    let (db, set) = tunable(|b| b);
    let before = db.acquire().unwrap();
    set("max_concurrent = 1");
    let during = db.acquire().unwrap();
    before.success();
    assert!(refusal(&db).is_saturated());
    set("");
    succeed(&db, 1);
    during.success();
    set("max_concurrent = 1");
    let _only = db.acquire().unwrap();
    assert!(refusal(&db).is_saturated());
}

#[cfg(any(feature = "test-util", feature = "tokio"))]
#[test]
fn a_shorter_reset_cuts_the_present_wait_and_a_longer_one_starts_with_the_next() {
    let _turn = turn();
    let clock = stop_clock();
    let (db, set) = tunable(|b| b.reset(secs(100)));
    fail(&db.for_key("a"), 1);
    db.guard().open_for(|_: &Reply| Some(secs(300))).call(|| DOWN).unwrap_err();
    set("probes = 2");
    assert_eq!(wait_left(&db), secs(300));
    set("reset = '200s'");
    assert_eq!(wait_left(&db), secs(300));
    set("reset = '10s'");
    assert_eq!(wait_left(&db), secs(10));
    set("reset = '1h'");
    assert_eq!(wait_left(&db), secs(10));
    assert_opens_on(&db.for_key("a"), 4);
    assert_eq!(wait_left(&db.for_key("a")), HOUR);

    set("probes = 3");
    clock.advance(secs(10));
    succeed(&db, 2);
    set("probes = 2");
    assert_eq!(db.state(), breaker_runtime::State::Closed);
}
