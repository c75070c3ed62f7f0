//! The mistakes that spelling alone can show. Those that take types are left to the runtime's probes.

use crate::errors::Errors;
use crate::parse::{
    Attribute, Body, Function, Given, Param, Passing, Wrap, borrows, optional_reference, peeled,
    spelled, uses_variable,
};
use crate::tokens::{contains, is_word};
use breaker_options::{Callers, MAX_DURATION, Misplaced, Options, Placement, Setting, Value};
use proc_macro2::TokenTree;
use std::time::Duration;
use syn::{Expr, Type};

const CALL_OPTIONS: [&str; 8] =
    ["timeout", "fallback", "failure_if", "ignore", "open_for", "into_error", "breaker", "key"];

const ON_STATIC: &str = "`#[circuit_breaker(name = \"weather\")] static WEATHER: Breaker;`, and write \
                         `breaker = WEATHER` here";

pub fn shared_static(attribute: &Attribute, errors: &mut Errors) {
    for option in CALL_OPTIONS {
        refuse(
            attribute,
            option,
            errors,
            &format!("`{option}` belongs on a function; move it to those that say `breaker = …`"),
        );
    }
    settings(attribute, Callers::Any, errors);
}

pub fn function(attribute: &Attribute, function: &Function, errors: &mut Errors) {
    refuse(
        attribute,
        "name",
        errors,
        &format!("functions share a breaker through a static, not by `name`; declare {ON_STATIC}"),
    );
    settings(attribute, attribute.callers(), errors);
    for (setting, given) in &attribute.settings {
        if let Some(value) = given.expression().filter(|_| *setting != Setting::Timeout) {
            constant(setting.name(), value, function, errors);
        }
    }
    if attribute.written("fallback").is_some() {
        refuse(
            attribute,
            "into_error",
            errors,
            "`into_error` has no effect beside `fallback`, which answers every refusal; remove one",
        );
    }

    signature(function, errors);
    for param in function.params.iter().filter(|param| param.outlives_body) {
        if let Some(name) = param.names().into_iter().find(|name| attribute.uses_after_body(name)) {
            errors.at(
                &param.written,
                format!(
                    "the result may still borrow `{name}` mutably, so no fallback or \
                     classifier can use it; return an owned value from an `async fn` or a \
                     plain one, or leave `{name}` out of the options"
                ),
            );
        }
    }
    if matches!(function.body, Body::Sync) && attribute.written("timeout").is_some() {
        sync_timeout(function, errors);
    }
}

fn refuse(attribute: &Attribute, option: &str, errors: &mut Errors, message: &str) {
    // A misspelt option has had its error.
    if let Some(written) = attribute.written(option).filter(|written| !written.is_empty()) {
        errors.at(written, message);
    }
}

/// Checks each setting against the place of the attribute, and then against the other settings.
fn settings(attribute: &Attribute, callers: Callers, errors: &mut Errors) {
    let placement = Placement { callers, is_named: attribute.written("name").is_some() };
    let given =
        Setting::ALL.into_iter().filter(|setting| attribute.written(setting.name()).is_some());
    let options =
        given.clone().fold(Options::NONE, |options, setting| match attribute.setting(setting) {
            Some(Given::Literal(value)) => options.with(setting, *value),
            _ => options.with(setting, most_lenient(setting)),
        });
    for setting in given {
        let name = setting.name();
        let message = match placement.check(setting, &options) {
            Err(Misplaced::BelongsToSharedBreaker) => format!(
                "`{name}` has no effect beside `breaker`; set it where that breaker is declared"
            ),
            Err(Misplaced::NeedsKey) => {
                format!("`{name}` has no effect without `key`; add `key = …`, or remove it")
            }
            Err(Misplaced::NeedsName) if callers == Callers::Any => {
                format!("replicas find a `{name}` breaker by its name; add `name = \"…\"`")
            }
            Err(Misplaced::NeedsName) => {
                format!("`{name}` goes on a static that has a name; add it to {ON_STATIC}")
            }
            Ok(()) => match options.check(setting) {
                Err(rule) if attribute.setting(setting).is_some() => rule.to_owned(),
                _ => continue,
            },
        };
        refuse(attribute, name, errors, &message);
    }
}

/// Stands in for a value that is not known yet, or was refused, so that no other is blamed.
fn most_lenient(setting: Setting) -> Value {
    match setting {
        Setting::MaxReset | Setting::Window => Value::Time(MAX_DURATION),
        Setting::FailureRate => Value::Fraction(1.0),
        Setting::Reset | Setting::SlowCall | Setting::Timeout => {
            Value::Time(Duration::from_millis(1))
        }
        _ => Value::Count(1),
    }
}

/// A function's breaker is a static, which sees neither `Self` nor the arguments.
fn constant(name: &str, value: &Expr, function: &Function, errors: &mut Errors) {
    if function.params.iter().flat_map(Param::names).any(|argument| uses_variable(value, argument))
    {
        errors.at(
            value,
            format!(
                "`{name}` must be a constant; to choose it while running, use \
                 `Breaker::builder` and write `breaker = self.breaker`"
            ),
        );
    } else if contains(value, &|tree: &TokenTree, _: &[TokenTree]| is_word(Some(tree), "Self")) {
        errors.at(
            value,
            format!("`{name}` is kept in a static, which cannot see `Self`; write the type's name"),
        );
    }
}

fn signature(function: &Function, errors: &mut Errors) {
    if let Some(constness) = function.signature.constness {
        errors
            .at(constness, "a circuit breaker keeps state while the program runs; remove `const`");
    }
    if let Some(never @ Type::Never(_)) = function.output().map(peeled) {
        errors.at(
            never,
            "a function that never returns cannot report a refusal; return `Result<Infallible, E>`",
        );
    }
    if let Some(tracked) = function
        .attrs
        .iter()
        .find(|attr| attr.path().is_ident("track_caller") && !matches!(function.body, Body::Async))
    {
        errors.at(
            tracked,
            "the guarded body runs in a closure, which loses the caller's location; put \
             `#[track_caller]` on a wrapper that passes `Location::caller()` in",
        );
    }
    if let Body::ReturnsFuture(Wrap::Opaque { lost_bounds, .. }) = &function.body {
        for bound in lost_bounds {
            errors.at(
                bound,
                "the guarded future cannot keep this bound; remove it, or add it in a \
                 function that wraps this one",
            );
        }
    }
}

fn sync_timeout(function: &Function, errors: &mut Errors) {
    let because = "a sync `timeout` runs the body on another thread";
    let or_else = "or use `slow_call` in place of `timeout`";
    for param in &function.params {
        let is_copied = optional_reference(&param.ty).is_some_and(|(reference, _)| {
            reference.mutability.is_none() && !borrows(&reference.elem)
        });
        let spelling = spelled(&param.ty);
        if param.is_receiver()
            && (spelling.contains("Rc<")
                || (borrows(&param.ty)
                    && !(param.passing == Passing::Shared && spelling.contains("Arc<"))))
        {
            errors.at(
                &param.written,
                format!(
                    "{because}, which cannot have this `self`; take `self: &Arc<Self>` or an \
                     owned `self`, {or_else}"
                ),
            );
        } else if borrows(&param.ty) && !is_copied {
            errors.at(
                &param.written,
                format!(
                    "{because}, which cannot borrow this; take an `Arc` or an owned value, \
                     {or_else}"
                ),
            );
        }
    }
    if let Some(output) = function.output().filter(|output| borrows(output)) {
        errors.at(
            output,
            format!("{because}, which cannot return a borrow; return an owned value, {or_else}"),
        );
    }
}
