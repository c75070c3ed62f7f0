//! Reports the mistakes that show in how the code is written.
//!
//! Mistakes that depend on types are reported by the traits in the runtime's `private` module.

mod settings;
mod worker;

use crate::errors::Errors;
use crate::parse::{
    Attribute, Body, Function, FutureType, ImplBlock, Opaque, is_unmarked, strip_type_parens,
};
use breaker_options::Callers;
use proc_macro2::TokenStream;
use syn::Type;

pub fn shared_static(attribute: &Attribute, errors: &mut Errors) {
    let message = |name: &str| {
        format!("`{name}` belongs on a function; move it to those that say `breaker = …`")
    };
    attribute.timeout().refuse(errors, message("timeout"));
    attribute.clone.refuse(errors, message("clone"));
    attribute.stream.refuse(errors, message("stream"));
    let others = [
        ("fallback", &attribute.fallback),
        ("into_error", &attribute.into_error),
        ("breaker", &attribute.breaker),
        ("key", &attribute.key),
    ];
    for (name, field) in attribute.classifiers().into_iter().chain(others) {
        field.refuse(errors, message(name));
    }
    settings::check(attribute, Callers::Any, &[], errors);
}

/// Checks the block's own options. Each method is checked later, when its mark is expanded.
pub fn impl_block(attribute: &Attribute, block: &ImplBlock, errors: &mut Errors) {
    if block.marks().next().is_none() {
        return errors.at(
            TokenStream::new(),
            "no method of this `impl` is marked, so nothing is guarded; put \
             `#[circuit_breaker]` on each method that calls the dependency",
        );
    }
    settings::check(attribute, block.callers(attribute), &block.params(), errors);
    one_answer_to_refusals(attribute, errors);
    worker::check_block(attribute, block, errors);
}

pub fn function(attribute: &Attribute, function: &Function, errors: &mut Errors) {
    if is_unmarked(&function.attrs) {
        return errors.at(
            TokenStream::new(),
            "the `impl` finds its methods by the name `circuit_breaker`, so it would not guard \
             this one; write `#[circuit_breaker]` here, without renaming it",
        );
    }
    settings::check(attribute, attribute.callers(), &function.params, errors);
    one_answer_to_refusals(attribute, errors);
    signature(function, errors);
    borrows_after_body(attribute, function, errors);
    stream(attribute, function, errors);
    worker::check_function(attribute, function, errors);
}

fn one_answer_to_refusals(attribute: &Attribute, errors: &mut Errors) {
    if attribute.fallback.is_given() {
        attribute.into_error.refuse(
            errors,
            "`into_error` has no effect beside `fallback`, which answers every refusal; remove one",
        );
    }
}

fn borrows_after_body(attribute: &Attribute, function: &Function, errors: &mut Errors) {
    for (param, written) in function.params.iter().zip(&function.signature.inputs) {
        // A stream keeps its classifiers.
        let is_borrowed = param.outlives_body || (attribute.is_stream() && param.is_exclusive());
        let is_used = |name: &&_| is_borrowed && attribute.uses_after_body(name);
        if let Some(name) = param.names().into_iter().find(is_used) {
            errors.at(
                written,
                format!(
                    "the result may still borrow `{name}` mutably, so no fallback or \
                     classifier can use it; return an owned value from an `async fn` or a \
                     plain one, or leave `{name}` out of the options"
                ),
            );
        }
    }
}

fn signature(function: &Function, errors: &mut Errors) {
    if let Some(constness) = function.signature.constness {
        errors
            .at(constness, "a circuit breaker keeps state while the program runs; remove `const`");
    }
    if let Some(never @ Type::Never(_)) = function.output().map(strip_type_parens) {
        errors.at(
            never,
            "a function that never returns cannot report a refusal; return `Result<Infallible, E>`",
        );
    }
    let tracked = function.attrs.iter().find(|attr| attr.path().is_ident("track_caller"));
    if let Some(tracked) = tracked.filter(|_| !matches!(function.body, Body::Async)) {
        errors.at(
            tracked,
            "the guarded body runs in a closure, which loses the caller's location; put \
             `#[track_caller]` on a wrapper that passes `Location::caller()` in",
        );
    }
    if let Body::ReturnsFuture { ty: FutureType::Opaque(opaque), .. } = &function.body {
        lost_bounds(opaque, "future", errors);
    }
}

fn stream(attribute: &Attribute, function: &Function, errors: &mut Errors) {
    if !attribute.is_stream() {
        return;
    }
    let cause = "a `fallback` cannot replace a stream that has begun";
    if attribute.fallback.is_inherited {
        errors.at(
            &function.signature.ident,
            format!(
                "{cause}; give this method `into_error = …`, which replaces the `impl`'s fallback"
            ),
        );
    } else {
        attribute
            .fallback
            .refuse(errors, format!("{cause}; remove it, and handle the stream's `Err` item"));
    }
    if let Some(opaque) = function.opaque_stream() {
        lost_bounds(&opaque, "stream", errors);
    }
}

fn lost_bounds(opaque: &Opaque, noun: &str, errors: &mut Errors) {
    for bound in &opaque.lost_bounds {
        errors.at(
            bound,
            format!(
                "the guarded {noun} cannot keep this bound; remove it, or add it in a function \
                 that wraps this one"
            ),
        );
    }
}
