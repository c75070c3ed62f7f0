//! Decides how much the runtime may ask of a function's error type, to get its text.
//!
//! `Wrapper<T>` often implements `Error` only if `T: 'static`. Method lookup ignores lifetimes, so it
//! would choose that impl, and the borrow checker would then refuse a function that was correct.

use crate::parse::{Function, names_type_parameter};
use proc_macro2::TokenStream;
use syn::visit::{self, Visit};
use syn::{GenericArgument, Generics, PathArguments, PathSegment, Type};

/// How careful to be. Each has a method in the runtime's `error_text.rs`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// The type is a plain name, so it wraps no type parameter.
    AnyError,
    /// The type is hidden in an alias, or has arguments that may be type parameters.
    ConcreteError,
    /// The type surely wraps a type parameter.
    Display,
}

/// The expression that gives the function which describes the error of `result`, a `Dispatch`.
pub fn describe(result: &TokenStream, function: &Function) -> TokenStream {
    let mut search = Search { generics: &function.signature.generics, rank: None };
    function.output().into_iter().for_each(|output| search.visit_type(output));
    match search.rank.unwrap_or(Rank::ConcreteError) {
        Rank::AnyError => code!(#result.error_text()),
        Rank::ConcreteError => code!(#result.concrete_error_text()),
        Rank::Display => code!(#result.generic_error_text()),
    }
}

/// Looks at each `Result<_, Error>` in a return type, and keeps the most careful rank.
struct Search<'a> {
    generics: &'a Generics,
    rank: Option<Rank>,
}

impl Search<'_> {
    fn rank_of(&self, error: &Type, is_aliased: bool) -> Rank {
        let is_plain = matches!(error, Type::Path(name) if name.qself.is_none()
            && name.path.segments.iter().all(|part| part.arguments.is_none() && part.ident != "Self"));
        if is_plain && !is_aliased {
            Rank::AnyError
        } else if names_type_parameter(error, self.generics) {
            Rank::Display
        } else {
            Rank::ConcreteError
        }
    }
}

impl Visit<'_> for Search<'_> {
    fn visit_path_segment(&mut self, segment: &PathSegment) {
        let name = segment.ident.to_string();
        if let (true, PathArguments::AngleBracketed(list)) =
            (name.ends_with("Result"), &segment.arguments)
        {
            let rank = match list.args.get(1) {
                Some(GenericArgument::Type(error)) => self.rank_of(error, name != "Result"),
                _ => Rank::ConcreteError,
            };
            self.rank = self.rank.max(Some(rank));
        }
        visit::visit_path_segment(self, segment);
    }
}
