//! Guesses from a signature whether a returned box may outlive the type of its output.
//!
//! `Pin<Box<dyn Future<Output = T> + 'a>>` compiles without `T: 'a`, but no type that holds such a
//! box lives for `'a`. The expansion must then avoid holding it. The same is true of a stream.

use super::params::{Param, Passing};
use super::types::{has_lifetime, names_lifetime, strip_type_parens};
use crate::tokens::{contains, contains_word, is_punct};
use proc_macro2::TokenTree;
use syn::{Generics, Signature, Type, TypeParamBound, WherePredicate};

/// Whether the box `output` names a type parameter whose lifetime nothing bounds. An argument that
/// names the parameter may imply a bound.
pub fn may_outlive_output(output: &Type, signature: &Signature) -> bool {
    unbounded_parameters(&signature.generics)
        .any(|name| contains_word(output, &name) && !contains_word(&signature.inputs, &name))
}

/// The names of the type parameters for which no lifetime is written.
fn unbounded_parameters(generics: &Generics) -> impl Iterator<Item = String> {
    let is_lifetime = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Lifetime(_));
    generics.type_params().filter_map(move |param| {
        let name = param.ident.to_string();
        let mut clauses = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let has_clause = clauses.any(|clause| {
            matches!(clause, WherePredicate::Type(clause)
                if contains_word(&clause.bounded_ty, &name) && clause.bounds.iter().any(is_lifetime))
        });
        (!has_clause && !param.bounds.iter().any(is_lifetime)).then_some(name)
    })
}

/// Whether each argument is seen to live as long as the box `output`, so that a future can hold it.
pub fn arguments_outlive(output: &Type, signature: &Signature) -> bool {
    let params = Param::all(signature);
    let lends_self = params.iter().any(|it| it.is_receiver() && it.passing != Passing::Owned);
    params.iter().all(|param| {
        let lasts = |lifetime: &str| match lifetime {
            "static" => true,
            "_" => names_lifetime(output, "_") && (param.is_receiver() || !lends_self),
            name => names_lifetime(output, name),
        };
        // Whatever is behind a reference outlives it.
        if let Type::Reference(reference) = strip_type_parens(&param.ty) {
            return lasts(
                &reference.lifetime.as_ref().map_or("_".into(), |it| it.ident.to_string()),
            );
        }
        let ends_early = contains(&param.ty, &|tree, after| match after.first() {
            Some(TokenTree::Ident(name)) if is_punct(Some(tree), '\'') => !lasts(&name.to_string()),
            next => is_punct(Some(tree), '&') && !is_punct(next, '\'') && !lasts("_"),
        });
        let is_unknown = unbounded_parameters(&signature.generics)
            .any(|name| contains_word(&param.ty, &name))
            || (contains_word(&param.ty, "impl") && !has_lifetime(&param.ty));
        !ends_early && !is_unknown
    })
}
