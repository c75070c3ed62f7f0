//! Ranges, combinations and defaults, at their exact edges.

use breaker_options::Setting::{self, *};
use breaker_options::Value::{self, Count, Fraction, Switch, Time};
use breaker_options::{Options, Window as Span, check_name};
use std::time::Duration;

const NANO: Duration = Duration::from_nanos(1);

fn secs(count: u64) -> Value {
    Time(Duration::from_secs(count))
}

fn options(given: &[(Setting, Value)]) -> Options {
    given.iter().fold(Options::NONE, |options, (setting, value)| options.with(*setting, *value))
}

#[track_caller]
fn assert_range(settings: &[Setting], inside: &[Value], outside: &[Value]) {
    for setting in settings.iter().copied() {
        let check = |value: &Value| Options::NONE.with(setting, *value).check_range(setting);
        inside.iter().for_each(|value| assert_eq!(check(value), Ok(()), "{value:?}"));
        for value in outside {
            assert!(check(value).unwrap_err().starts_with(&format!("`{}` must", setting.name())));
        }
    }
}

#[test]
fn each_range_holds_both_of_its_ends_and_nothing_beyond() {
    assert_range(
        &[MaxFailures, Probes, MinCalls, MaxConcurrent, MaxKeys],
        &[1, 4_294_967_295].map(Count),
        &[-1, 0, 4_294_967_296].map(Count),
    );
    assert_range(&[Window], &[1, 1_000_000].map(Count), &[0, 1_000_001].map(Count));
    let (shortest, longest) = (Duration::from_millis(1), Duration::from_secs(604_800));
    assert_range(
        &[Reset, MaxReset, SlowCall, Timeout, Window],
        &[shortest, longest].map(Time),
        &[shortest - NANO, longest + NANO].map(Time),
    );
    assert_range(
        &[Jitter, FailureRate],
        &[1e-9, 1.0].map(Fraction),
        &[0.0, -0.1, 1.000_001, f64::NAN].map(Fraction),
    );
}

#[test]
fn a_mix_without_effect_breaks_exactly_one_rule() {
    let rate = (FailureRate, Fraction(0.5));
    let unless = |feature_is_on: bool, rule| if feature_is_on { "" } else { rule };
    let cases: &[(&[(Setting, Value)], &str)] = &[
        (&[], ""),
        (&[(Window, Count(10))], "`window` has no effect"),
        (&[(MinCalls, Count(10))], "`min_calls` has no effect"),
        (&[rate, (MinCalls, Count(100))], ""),
        (&[rate, (MinCalls, Count(101))], "`min_calls` is above"),
        (&[rate, (Window, Count(5)), (MinCalls, Count(4))], ""),
        (&[rate, (Window, secs(1)), (MinCalls, Count(101))], ""),
        (&[rate, (Window, Count(0)), (MinCalls, Count(1))], "`window` must"),
        (&[(MaxReset, secs(30))], ""),
        (&[(MaxReset, secs(31))], ""),
        (&[(MaxReset, secs(29))], "`max_reset` is below"),
        (&[(Reset, secs(999_999)), (MaxReset, secs(1))], "`reset` must"),
        (&[(Fleet, Switch(false))], ""),
        (&[(Fleet, Switch(true))], unless(cfg!(feature = "redis"), "`fleet` needs")),
        (&[(Timeout, secs(1))], unless(cfg!(feature = "tokio"), "`timeout` needs")),
    ];
    for &(given, rule) in cases {
        let broken: Vec<&str> = options(given).broken_rules().collect();
        assert_eq!(broken.len(), usize::from(!rule.is_empty()), "{given:?}: {broken:?}");
        assert!(broken.iter().all(|text| text.starts_with(rule)), "{given:?}: {broken:?}");
    }
}

#[test]
#[should_panic(expected = "`probes` must be from 1")]
fn require_panics_with_the_rule() {
    options(&[(Probes, Count(0))]).require(Probes);
}

#[test]
fn defaults_fill_what_is_not_given() {
    let usual = Options::NONE.settings();
    assert_eq!((usual.max_failures, usual.reset.as_secs(), usual.probes), (None, 30, 1));
    let fixed = Options::NONE.with(Probes, Count(1)).settings();
    assert_eq!(
        (usual.tunes_itself, fixed.tunes_itself, fixed.max_failures),
        (true, false, Some(5))
    );
    assert_eq!((usual.window, usual.min_calls, usual.max_keys), (Span::Calls(100), 20, 10_000));
    assert_eq!([usual.max_reset, usual.slow_call, usual.timeout], [None; 3]);
    assert_eq!((usual.jitter, usual.failure_rate), (None, None));
    assert_eq!((usual.max_concurrent, usual.fleet), (None, false));

    for (window, min_calls) in [(Count(19), 19), (Count(21), 20), (secs(3), 20)] {
        let rated = options(&[(FailureRate, Fraction(0.25)), (Window, window)]).settings();
        assert_eq!((rated.max_failures, rated.failure_rate), (None, Some(0.25)));
        assert_eq!(rated.min_calls, min_calls);
    }
}

#[test]
fn given_options_win_over_the_base() {
    let base = options(&[(Probes, Count(2)), (Reset, secs(9))]);
    let merged = options(&[(Probes, Count(3))]).over(&base).settings();
    assert_eq!((merged.probes, merged.reset.as_secs()), (3, 9));
}

#[test]
fn a_name_is_not_blank() {
    assert_eq!(
        ["", " \n", "*", "a"].map(|name| check_name(name).is_ok()),
        [false, false, false, true]
    );
}
