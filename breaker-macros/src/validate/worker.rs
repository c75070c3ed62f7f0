//! Checks what a sync `timeout` must send to its worker thread, and the `clone` option.

use crate::errors::Errors;
use crate::parse::{
    Attribute, Function, ImplBlock, Param, Passing, borrows, optional_reference, strip_type_parens,
    to_compact_string, trait_name,
};
use crate::tokens::{contains, contains_word, is_punct, is_word};
use proc_macro2::{Ident, TokenTree};
use syn::{Generics, Type, TypeParamBound, WherePredicate};

const BECAUSE: &str = "a sync `timeout` runs the body on another thread";
const OR_ELSE: &str = "or use `slow_call` in place of `timeout`";
const NO_WORKER: &str =
    "`clone` has no effect without a `timeout` on a sync function; add one, or remove it";

/// Standard traits that do not imply `'static`. Any other trait might.
const NOT_STATIC: &[&str] = &[
    "Send",
    "Sync",
    "Sized",
    "Unpin",
    "Clone",
    "Copy",
    "Debug",
    "Display",
    "Default",
    "ToString",
    "AsRef",
    "Borrow",
    "Into",
    "TryInto",
    "Fn",
    "FnMut",
    "FnOnce",
    "Iterator",
    "IntoIterator",
    "Hash",
    "Eq",
    "PartialEq",
    "Ord",
    "PartialOrd",
    "Read",
    "Write",
];

/// A block's `clone` applies to the methods that it fits, so each name must fit at least one.
pub fn check_block(attribute: &Attribute, block: &ImplBlock, errors: &mut Errors) {
    let Some(names) = attribute.clone.value() else { return };
    let on_worker: Vec<_> = block
        .marks()
        .filter(|mark| attribute.timeout().is_given() || mark.options.timeout().is_given())
        .filter_map(|mark| {
            mark.signature.as_ref().filter(|signature| signature.asyncness.is_none())
        })
        .collect();
    if on_worker.is_empty() {
        return attribute.clone.refuse(errors, NO_WORKER);
    }
    let params: Vec<Param> = on_worker.into_iter().flat_map(Param::all).collect();
    for name in names {
        if !params.iter().any(|param| param.ident == *name && borrows(&param.ty)) {
            errors.at(
                name,
                format!("no marked method with a sync `timeout` borrows `{name}`; remove it"),
            );
        }
    }
}

pub fn check_function(attribute: &Attribute, function: &Function, errors: &mut Errors) {
    let has_own_clone = !attribute.clone.is_inherited;
    if !function.runs_on_worker(attribute) {
        if has_own_clone && attribute.timeout().is_given() {
            let message = "`clone` has no effect here, because only the `timeout` of a sync body uses another thread; remove it";
            attribute.clone.refuse(errors, message);
        } else if has_own_clone {
            attribute.clone.refuse(errors, NO_WORKER);
        }
        return;
    }
    let cloned = attribute.clone.value().filter(|_| has_own_clone);
    for name in cloned.into_iter().flatten() {
        match function.params.iter().find(|param| param.ident == *name) {
            None => errors.at(name, format!("`{name}` is not an argument of this function; `clone` takes whole arguments")),
            Some(param) if !borrows(&param.ty) => errors.at(
                name,
                format!("`{name}` is not borrowed, so the worker gets it as it is; remove it from `clone`"),
            ),
            Some(_) => {}
        }
    }
    // A `clone` that could not be read has had its error, and it may have named any argument.
    if attribute.clone.is_given() && attribute.clone.value().is_none() {
        return;
    }
    let generics = &function.signature.generics;
    for (param, written) in function.params.iter().zip(&function.signature.inputs) {
        if let Some(message) = refusal(attribute, param).or_else(|| not_static(&param.ty, generics))
        {
            errors.at(written, message);
        }
    }
    if let Some(output) = function.output() {
        if borrows(output) {
            let message = format!(
                "{BECAUSE}, which cannot return a borrow; return an owned value, {OR_ELSE}"
            );
            errors.at(output, message);
        } else if errors.is_empty() {
            short_parameter(output, generics)
                .into_iter()
                .for_each(|message| errors.at(output, message));
        }
    }
}

/// Why the worker cannot have this argument, if it cannot.
fn refusal(attribute: &Attribute, param: &Param) -> Option<String> {
    let (name, spelling) = (&param.ident, to_compact_string(&param.ty));
    let reference = optional_reference(&param.ty).map(|(reference, _)| reference);
    let is_shared = reference
        .is_some_and(|reference| reference.mutability.is_none() && !borrows(&reference.elem));
    let is_exclusive = param.is_exclusive() || reference.is_some_and(|it| it.mutability.is_some());
    let is_cloned = attribute.clones(name);
    Some(if param.is_receiver() && spelling.contains("Rc<") {
        format!("{BECAUSE}, which cannot have this `self`; use an `Arc`, {OR_ELSE}")
    } else if !borrows(&param.ty) || (is_shared && (is_cloned || !param.is_receiver())) {
        return None;
    } else if is_cloned && is_exclusive {
        format!(
            "{BECAUSE}, and changes to a clone of `{name}` would be lost; take a shared \
             reference, {OR_ELSE}"
        )
    } else if !param.is_receiver() {
        format!("{BECAUSE}, which cannot borrow this; take an `Arc` or an owned value, {OR_ELSE}")
    } else if param.passing != Passing::Shared {
        format!(
            "{BECAUSE}, which cannot have this `self`; use the client's own timeout, take \
             `&self` with `clone = self`, {OR_ELSE}"
        )
    } else if spelling.contains("Arc<") {
        return None;
    } else {
        format!(
            "{BECAUSE}, which cannot borrow `self`; use the client's own timeout, add \
             `clone = self` if its clones share their state, {OR_ELSE}"
        )
    })
}

/// Finds a generic argument type that is surely not `'static`.
fn not_static(ty: &Type, generics: &Generics) -> Option<String> {
    match strip_type_parens(ty) {
        Type::ImplTrait(opaque) if opaque.bounds.iter().all(is_not_static) => Some(format!(
            "{BECAUSE}, which may outlive what this borrows; add `+ Send + 'static`, {OR_ELSE}"
        )),
        _ => short_parameter(ty, generics),
    }
}

/// Finds a type parameter in `ty` that is surely not `'static`.
fn short_parameter(ty: &Type, generics: &Generics) -> Option<String> {
    // A `&'static T` implies that `T` is `'static`.
    if contains_word(ty, "static") {
        return None;
    }
    let is_held = |name: &Ident| {
        contains(ty, &|tree, after| {
            let is_projected = is_punct(after.first(), ':') || is_word(after.first(), "as");
            matches!(tree, TokenTree::Ident(word) if word == name && !is_projected)
        })
    };
    let is_short = |param: &&syn::TypeParam| {
        let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let more_bounds = predicates.filter_map(|predicate| match predicate {
            WherePredicate::Type(bounded)
                if contains_word(&bounded.bounded_ty, &param.ident.to_string()) =>
            {
                Some(&bounded.bounds)
            }
            _ => None,
        });
        is_held(&param.ident) && param.bounds.iter().chain(more_bounds.flatten()).all(is_not_static)
    };
    let name = &generics.type_params().find(is_short)?.ident;
    Some(format!(
        "{BECAUSE}, which may outlive what `{name}` borrows; add `{name}: Send + 'static`, {OR_ELSE}"
    ))
}

fn is_not_static(bound: &TypeParamBound) -> bool {
    trait_name(bound).is_some_and(|name| NOT_STATIC.iter().any(|known| name.ident == known))
}
