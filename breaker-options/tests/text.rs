//! Values and names as people type them.

use breaker_options::Setting::{self, *};
use breaker_options::Value::{Count, Fraction, Switch, Time};
use breaker_options::{Options, nearest, suggest, unknown_option};
use std::time::Duration;

#[test]
fn ordinary_spellings_are_read() {
    let ms = |count| Time(Duration::from_millis(count));
    for (setting, text, value) in [
        (Probes, " 3 ", Count(3)),
        (MaxKeys, "10_000", Count(10_000)),
        (Probes, &"9".repeat(64), Count(i128::MAX)),
        (Reset, "5 Seconds", ms(5000)),
        (MaxReset, "5M", ms(300_000)),
        (SlowCall, "1.5s", ms(1500)),
        (Timeout, "1m 30s", ms(90_000)),
        (Reset, "250 Milliseconds", ms(250)),
        (Reset, "1 millisecond", ms(1)),
        (Reset, "1000000000ns", ms(1000)),
        (Window, "100", Count(100)),
        (Window, "30s", ms(30_000)),
        (Jitter, "12.5%", Fraction(0.125)),
        (FailureRate, "50 %", Fraction(0.5)),
        (Fleet, "TRUE", Switch(true)),
        (Fleet, "false", Switch(false)),
    ] {
        assert_eq!(setting.parse(text), Ok(value), "{text}");
    }
}

#[test]
fn a_refusal_gives_the_cause_and_what_to_write() {
    let unit = "needs a unit of ms, s, m, h or d after each number";
    let no_sign = "has no % sign, so it could be a fraction or a percentage";
    let comma = "has a comma in its number";
    for (setting, text, cause, fix) in [
        (Probes, "2.5", "is not a whole number", None),
        (Fleet, "yes", "is not true or false", None),
        (Reset, "-1s", "is negative", None),
        (Reset, "5", "has no unit", Some(r#""5s" or "5ms""#)),
        (Reset, "5 parsecs", unit, None),
        (Reset, "10000000000s", "is too large or too precise", None),
        (Reset, "1.5ns", "is too large or too precise", None),
        (Reset, "inf", "is not a duration", None),
        (Reset, "1,5s", comma, Some(r#""1.5s""#)),
        (Reset, "1,500ms", comma, Some(r#""1.500ms" or "1500ms""#)),
        (Reset, "1,s", "is not a duration", None),
        (Jitter, "a,5%", "is not a percentage", None),
        (Jitter, "12,5%", comma, Some(r#""12.5%""#)),
        (Jitter, "nan%", "is not a percentage", None),
        (FailureRate, "0.5", no_sign, None),
    ] {
        let (name, example) = (setting.name(), setting.example());
        let fix = fix.map_or(format!("it as in `{name} = {example}`"), str::to_owned);
        assert_eq!(setting.parse(text), Err(format!("`{name}`: {text:?} {cause}; write {fix}")));
    }
    assert_eq!(Probes.parse(&"9".repeat(65)), Err("`probes` is longer than 64 bytes".into()));
}

#[test]
fn every_option_is_found_by_name_and_takes_its_own_example() {
    for setting in Setting::ALL {
        assert_eq!(Setting::named(setting.name()), Some(setting));
        let value = setting.parse(setting.example().trim_matches('"')).unwrap();
        assert_eq!(Options::NONE.with(setting, value).check_range(setting), Ok(()));
    }
    assert_eq!(Setting::named("Reset"), None);
}

#[test]
fn other_libraries_names_and_slips_are_recognised() {
    let known = Setting::ALL.map(Setting::name);
    for (written, ours) in [
        ("waitDurationInOpenState", Some("reset")),
        ("call-timeout", Some("timeout")),
        ("Failure Threshold", Some("max_failures")),
        ("max_failure", Some("max_failures")),
        ("rsete", Some("reset")),
        ("fallbackMethod", None),
        ("colour", None),
    ] {
        assert_eq!(suggest(written, &known), ours, "{written}");
    }
}

#[test]
fn one_slip_in_four_letters_is_near_and_the_nearest_comes_first() {
    assert_eq!(nearest("abcd", ["abc", "ab", "abxy", "ABCD"].into_iter()), ["ABCD", "abc"]);
    assert_eq!(nearest("abcde", ["abc", "ab", "abcdefg"].into_iter()), ["abc", "abcdefg"]);
}

#[test]
fn an_unknown_option_gets_a_guess_or_the_list() {
    let known = ["reset", "probes"];
    assert_eq!(unknown_option("rest", &known), "unknown option `rest`; did you mean `reset`?");
    assert_eq!(
        unknown_option("a\nb", &known),
        "unknown option `a\\nb`; the options are reset, probes"
    );
}
