//! Checks the options that describe the breaker itself: its settings and its name.

use crate::errors::Errors;
use crate::parse::{Attribute, Param, SettingValue, uses_variable};
use crate::tokens::contains_word;
use breaker_options::{Callers, MAX_DURATION, Misplaced, Options, Placement, Setting, Value};
use std::time::Duration;
use syn::Expr;

/// Checks each setting against the place of the attribute, and then against the other settings.
/// `params` are the arguments that a setting might wrongly use.
pub fn check(attribute: &Attribute, callers: Callers, params: &[Param], errors: &mut Errors) {
    let placement = Placement { callers, is_named: attribute.name.is_given() };
    let given = Setting::ALL.into_iter().filter(|setting| attribute.setting(*setting).is_given());
    let options = given.clone().fold(Options::NONE, |options, setting| {
        match attribute.setting(setting).value() {
            Some(SettingValue::Literal(value)) => options.with(setting, *value),
            _ => options.with(setting, most_lenient(setting)),
        }
    });
    for setting in given {
        let (name, field) = (setting.name(), attribute.setting(setting));
        if let Err(cause) = placement.check(setting, &options) {
            field.refuse(errors, misplaced(attribute, name, cause));
        } else if let Some(value) = field.value() {
            if let Some(code) = value.expression().filter(|_| setting != Setting::Timeout) {
                constant(name, code, params, errors);
            }
            options.check(setting).unwrap_or_else(|rule| field.refuse(errors, rule));
        }
    }
    if callers == Callers::TimeoutOnly {
        attribute
            .name
            .refuse(errors, misplaced(attribute, "name", Misplaced::BelongsToSharedBreaker));
    } else if let Some(name) = attribute.name.value() {
        constant("name", name, params, errors);
    }
}

fn misplaced(attribute: &Attribute, name: &str, cause: Misplaced) -> String {
    match cause {
        Misplaced::BelongsToSharedBreaker
            if attribute.block_static.is_some() && !attribute.breaker.is_given() =>
        {
            format!(
                "`{name}` belongs on the `impl`, whose methods share one breaker; move it there"
            )
        }
        Misplaced::BelongsToSharedBreaker => {
            format!(
                "`{name}` has no effect beside `breaker`; set it where that breaker is declared"
            )
        }
        Misplaced::NeedsKey => {
            format!("`{name}` has no effect without `key`; add `key = …`, or remove it")
        }
        Misplaced::NeedsName => {
            format!("replicas find a `{name}` breaker by its name; add `name = \"…\"`")
        }
    }
}

/// Stands in for a value that is not known yet or was refused, so that no other option is blamed.
fn most_lenient(setting: Setting) -> Value {
    match setting {
        Setting::MaxReset | Setting::Window => Value::Time(MAX_DURATION),
        _ if setting.is_fraction() => Value::Fraction(1.0),
        _ if setting.is_duration() => Value::Time(Duration::from_millis(1)),
        _ => Value::Count(1),
    }
}

/// The breaker is kept in a static, which sees neither `Self` nor the arguments.
fn constant(name: &str, value: &Expr, params: &[Param], errors: &mut Errors) {
    if params.iter().flat_map(Param::names).any(|argument| uses_variable(value, argument)) {
        errors.at(
            value,
            format!(
                "`{name}` must be a constant; to choose it while running, use \
                 `Breaker::builder` and write `breaker = self.breaker`"
            ),
        );
    } else if contains_word(value, "Self") {
        errors.at(
            value,
            format!("`{name}` is kept in a static, which cannot see `Self`; write the type's name"),
        );
    }
}
