//! Which breakers an override reaches: by name, by `"*"`, and when they are built later.

use crate::support::*;
use breaker_runtime::testing::sandbox;
use breaker_runtime::{Breaker, Mode, Options, Overrides, circuit_breaker, registry};

fn configure(text: &str) -> Result<(), String> {
    let overrides: Overrides = toml::from_str(text).map_err(|error| error.message().to_owned())?;
    registry::configure(&overrides).map_err(|error| error.to_string())
}

fn options(text: &str) -> Options {
    toml::from_str(text).unwrap()
}

fn settings(breaker: &Breaker) -> breaker_runtime::Settings {
    breaker.snapshot().settings
}

fn mode(breaker: &Breaker) -> Mode {
    breaker.snapshot().mode
}

#[test]
fn an_override_reaches_every_breaker_of_its_name_and_those_built_later() {
    let _sandbox = sandbox();
    let (first, second) = (named("crm"), named("crm"));
    configure("CRM.max_failures = 2").unwrap();
    let later = named("crm");
    for crm in [&first, &second, &later, &later.for_key("eu")] {
        assert_opens_on(crm, 2);
    }
    configure("").unwrap();
    assert_eq!(settings(&later), settings(&named("other")));
}

#[test]
fn a_dropped_breaker_can_still_be_named_and_its_options_are_checked() {
    let _sandbox = sandbox();
    assert_eq!(configure("crm.probes = 2").unwrap_err(), "no breaker is named `crm`");
    drop(named("crm"));
    assert!(configure("crm.window = 5").unwrap_err().contains("without `failure_rate`"));
    configure("crm.max_failures = 2").unwrap();
    assert_opens_on(&named("crm"), 2);
}

#[test]
fn past_the_limit_of_remembered_names_a_name_lasts_while_the_overrides_have_it() {
    let _sandbox = sandbox();
    (0..10_000).for_each(|index| drop(named(&format!("tenant-{index}"))));
    let late = named("late");
    configure("late.probes = 2\ntenant-0.probes = 2").unwrap();
    drop(late);
    configure("late.probes = 3").unwrap();
    configure("").unwrap();
    assert!(configure("late.probes = 3").unwrap_err().contains("no breaker is named"));
}

#[test]
fn a_later_build_that_its_own_entry_does_not_fit_is_an_error() {
    let _sandbox = sandbox();
    let _first = breaker(|b| b.reset(secs(1)));
    configure("db.max_reset = '10s'").unwrap();
    let error = Breaker::builder("db").reset(HOUR).build().unwrap_err().to_string();
    assert!(error.starts_with("breaker `db`: the overrides in force do not fit it: `max_reset`"));
}

#[test]
fn the_wildcard_lies_between_the_declared_settings_and_a_breakers_own_entry() {
    let _sandbox = sandbox();
    let db = breaker(|b| b.max_failures(9).reset(HOUR).probes(4));
    configure("'*' = { max_failures = 2, reset = '2s' }\ndb.max_failures = 3").unwrap();
    let seen = settings(&db);
    assert_eq!((seen.max_failures, seen.reset, seen.probes), (Some(3), secs(2), 4));
    assert_opens_on(&Breaker::builder("later").max_failures(9).build().unwrap(), 2);

    // An entry may rely on the wildcard, and the wildcard's settings on each other.
    configure("'*'.failure_rate = '50%'\ndb.window = 10").unwrap();
    assert_eq!((settings(&db).failure_rate, settings(&db).window), (Some(0.5), 10.into()));
    let capped = Breaker::builder("capped").max_reset(HOUR).build().unwrap();
    configure("'*' = { reset = '2h', max_reset = '3h' }").unwrap();
    assert_eq!((settings(&capped).reset, settings(&capped).max_reset), (2 * HOUR, Some(3 * HOUR)));
}

#[test]
fn the_wildcard_skips_what_does_not_fit_and_never_fails_a_build() {
    #[circuit_breaker(max_failures = 1)]
    fn without_keys() -> Result<(), String> {
        Ok(())
    }
    let _sandbox = sandbox();
    without_keys().unwrap();
    let all = "max_reset = '1m', window = 7, max_keys = 5, timeout = '1s', max_concurrent = 8";
    configure(&format!("'*' = {{ {all} }}")).unwrap();

    let built = settings(&breaker(|b| b.reset(HOUR)));
    assert_eq!((built.max_reset, built.timeout, built.window), (None, None, 100.into()));
    assert_eq!((built.max_keys, built.max_concurrent), (5, Some(8)));
    let declared = settings(&registry::get("without_keys").unwrap());
    assert_eq!((declared.max_keys, declared.max_reset), (10_000, Some(secs(60))));
}

#[test]
fn the_wildcard_never_ends_self_tuning() {
    let _sandbox = sandbox();
    let (tuned, expected) = (named("tuned"), settings(&breaker(|b| b.max_concurrent(8))));
    let fixed = "max_failures = 2, failure_rate = '9%', reset = '1s', max_reset = '1h', \
                 jitter = '5%', probes = 2, fleet = true";
    configure(&format!("'*' = {{ {fixed}, max_concurrent = 8 }}")).unwrap();
    assert_eq!([settings(&tuned), settings(&named("later"))], [expected; 2]);

    // Its own entry does end it, and then the wildcard fits.
    configure("'*'.reset = '1s'\ntuned.max_failures = 2").unwrap();
    assert_eq!(settings(&tuned).reset, secs(1));
}

#[test]
fn mode_acts_only_when_its_value_changes_or_goes() {
    let _sandbox = sandbox();
    let db = named("db");
    configure("db.mode = 'Observe'").unwrap();
    assert_eq!([mode(&db), mode(&named("db"))], [Mode::Observe; 2]);
    db.set_mode(Mode::ForcedOpen);
    configure("db = { mode = 'observe', max_concurrent = 3 }").unwrap();
    configure("'*'.mode = 'observe'").unwrap();
    assert_eq!(mode(&db), Mode::ForcedOpen);
    configure("'*'.mode = 'observe'\ndb.mode = 'enforce'").unwrap();
    assert_eq!([mode(&db), mode(&named("other"))], [Mode::Enforce, Mode::Observe]);
    configure("db.mode = 'forced-open'").unwrap();
    assert!(refusal(&db).is_open());
    configure("").unwrap();
    assert_eq!(mode(&db), Mode::Enforce);
    db.set_mode(Mode::Observe);
    configure("").unwrap();
    assert_eq!(mode(&db), Mode::Observe);
}

#[test]
fn a_wrong_mode_or_a_second_wildcard_is_an_error() {
    let _sandbox = sandbox();
    let db = named("db");
    for (text, problem) in [
        ("db.mode = 'off'", "`db`: `mode`: \"off\" is not a mode; write \"observe\" to let every"),
        ("db.mode = false", "`mode`: \"false\" is not a mode"),
        ("db.mod = 'observe'", "did you mean `mode`?"),
        ("db = { mode = 'observe', Mode = 'enforce' }", "`mode` is given twice"),
        ("'*'.mode = 'observe'\n' * '.probes = 2", "it is also given as"),
        ("db.mode = 'observe'\nnobody = {}", "no breaker is named `nobody`"),
    ] {
        let error = configure(text).unwrap_err();
        assert!(error.contains(problem), "{text}: {error}");
        assert_eq!(mode(&db), Mode::Enforce);
    }
}

#[test]
fn options_replace_earlier_builder_calls_and_are_what_overrides_return_to() {
    let _sandbox = sandbox();
    let given = options("max_failures = '2'\nreset = '5 s'\nmode = 'observe'");
    let db = breaker(|b| b.max_failures(9).probes(3).options(&given).reset(HOUR));
    registry::configure(
        &[("db", options("max_failures = 7\nmode = 'enforce'"))].into_iter().collect(),
    )
    .unwrap();
    assert_eq!((settings(&db).max_failures, mode(&db)), (Some(7), Mode::Enforce));
    configure("").unwrap();
    let seen = settings(&db);
    assert_eq!((seen.max_failures, seen.probes, seen.reset), (Some(2), 3, HOUR));
    assert_eq!([mode(&db), mode(&breaker(|b| b.options(&given)))], [Mode::Observe; 2]);
}

#[test]
fn bad_options_name_their_cause() {
    let error = toml::from_str::<Options>("reset = 5").unwrap_err();
    assert!(error.message().starts_with("`reset`: \"5\" has no unit"), "{error}");
    for (text, problem) in
        [("timeout = '1s'", "guard().timeout("), ("window = 5", "`failure_rate`")]
    {
        let error = Breaker::builder("db").options(&options(text)).build().unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
}

#[cfg(feature = "tokio")]
mod with_timeouts {
    use super::*;

    #[circuit_breaker]
    static QUOTES: Breaker;

    #[circuit_breaker(breaker = QUOTES, timeout = "1s")]
    async fn quotes() -> Result<(), String> {
        std::future::pending().await
    }

    #[tokio::test(start_paused = true)]
    async fn a_name_means_the_same_breaker_to_get_and_to_configure() {
        let _sandbox = sandbox();
        configure("quotes = { max_failures = 7, timeout = '3s' }").unwrap();
        assert_eq!(settings(&registry::get("quotes").unwrap()).max_failures, Some(7));
        assert_eq!(settings(&QUOTES).max_failures, Some(7));
        assert!(quotes().await.unwrap_err().ends_with("timed out after 3s"));

        configure("'*'.timeout = '4s'").unwrap();
        assert!(quotes().await.unwrap_err().ends_with("timed out after 4s"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_file_in_format_1_still_loads() {
        #[circuit_breaker(name = "inventory")]
        static INVENTORY: Breaker;
        #[circuit_breaker(breaker = INVENTORY, timeout = "1s")]
        async fn stock() -> Result<(), String> {
            std::future::pending().await
        }
        struct Reviews;
        impl Reviews {
            #[circuit_breaker]
            fn stars() -> Result<(), String> {
                Ok(())
            }
        }
        let _sandbox = sandbox();
        Reviews::stars().unwrap();
        configure(include_str!("overrides-format-1.toml")).unwrap();

        let inventory = Breaker::builder("expected").max_failures(3).reset(secs(5));
        let inventory = inventory.max_reset(secs(300)).jitter(0.2).probes(2).max_keys(1000);
        assert_eq!(settings(&INVENTORY), settings(&inventory.build().unwrap()));
        let stars = Breaker::builder("expected").failure_rate(0.5).window(10).min_calls(4);
        let stars = stars.slow_call(secs(2)).max_concurrent(50).build().unwrap();
        assert_eq!(settings(&registry::get("Reviews::stars").unwrap()), settings(&stars));
        assert!(stock().await.unwrap_err().ends_with("timed out after 300ms"));
    }
}
