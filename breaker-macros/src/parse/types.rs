//! Questions about a type that can be answered from how it is written.

use crate::tokens::{contains, is_punct, is_word};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Lifetime, PathArguments, PathSegment, Type, TypeParamBound, TypeReference,
    TypeTraitObject,
};

/// Removes parentheses, and the invisible brackets of a `macro_rules!` fragment.
pub fn strip_type_parens(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => strip_type_parens(&group.elem),
        Type::Paren(parenthesised) => strip_type_parens(&parenthesised.elem),
        other => other,
    }
}

pub fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match strip_type_parens(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

/// The `T` of `wrapper<T>`.
pub fn inside<'a>(wrapper: &str, ty: &'a Type) -> Option<&'a Type> {
    match &last_segment(ty).filter(|last| last.ident == wrapper)?.arguments {
        PathArguments::AngleBracketed(bracketed) => match bracketed.args.first()? {
            GenericArgument::Type(inner) => Some(strip_type_parens(inner)),
            _ => None,
        },
        _ => None,
    }
}

/// The `dyn Trait` of `Pin<Box<dyn Trait>>`.
pub fn boxed_object(ty: &Type) -> Option<&TypeTraitObject> {
    match inside("Box", inside("Pin", ty)?)? {
        Type::TraitObject(object) => Some(object),
        _ => None,
    }
}

/// Whether a type that has a stream looks like the stream itself, and not like a `Result` of it.
pub fn looks_like_stream(ty: &Type) -> bool {
    let Some(last) = last_segment(ty) else { return true };
    let name = last.ident.to_string();
    let has_type_arguments = matches!(&last.arguments, PathArguments::AngleBracketed(list)
        if list.args.iter().any(|argument| matches!(argument, GenericArgument::Type(_))));
    name.ends_with("Stream")
        || name == "Pin"
        || name == "Box"
        || !(has_type_arguments || name.contains("Result"))
}

/// The reference in `&T` or `Option<&T>`, and whether it is optional.
pub fn optional_reference(ty: &Type) -> Option<(&TypeReference, bool)> {
    match (strip_type_parens(ty), inside("Option", ty)) {
        (Type::Reference(reference), _) => Some((reference, false)),
        (_, Some(Type::Reference(reference))) => Some((reference, true)),
        _ => None,
    }
}

/// Whether the type borrows for less than `'static`. The `&` in `Fn(&T)` does not count.
pub fn borrows(ty: &Type) -> bool {
    let is_short = |lifetime: &Lifetime| lifetime.ident != "static";
    match strip_type_parens(ty) {
        Type::Reference(reference) => reference.lifetime.as_ref().is_none_or(is_short),
        Type::Tuple(tuple) => tuple.elems.iter().any(borrows),
        Type::Array(array) => borrows(&array.elem),
        Type::Slice(slice) => borrows(&slice.elem),
        Type::Path(path) => path.path.segments.iter().any(|segment| match &segment.arguments {
            PathArguments::AngleBracketed(bracketed) => {
                bracketed.args.iter().any(|argument| match argument {
                    GenericArgument::Lifetime(lifetime) => is_short(lifetime),
                    GenericArgument::Type(inner) => borrows(inner),
                    _ => false,
                })
            }
            _ => false,
        }),
        other => names_lifetime(other, "_"),
    }
}

pub fn names_lifetime(ty: &Type, name: &str) -> bool {
    contains(ty, &|tree, after| is_punct(Some(tree), '\'') && is_word(after.first(), name))
}

/// Whether the type seems to name a type parameter. A method cannot see those of its `impl`, but most
/// are named by one letter.
pub fn names_type_parameter(ty: &Type, generics: &syn::Generics) -> bool {
    contains(ty, &|tree, _| {
        matches!(tree, TokenTree::Ident(name)
            if matches!(name.to_string().as_bytes(), [b'A'..=b'Z'])
                || generics.type_params().any(|param| param.ident == *name))
    })
}

/// Whether a reference or a lifetime is written anywhere in the type.
pub fn has_lifetime(ty: &Type) -> bool {
    contains(ty, &|tree, _| is_punct(Some(tree), '&') || is_punct(Some(tree), '\''))
}

/// The last segment of a bound's path, such as `Future<Output = T>`.
pub fn trait_name(bound: &TypeParamBound) -> Option<&PathSegment> {
    match bound {
        TypeParamBound::Trait(bound) => bound.path.segments.last(),
        _ => None,
    }
}

pub fn elides_lifetime(ty: &Type) -> bool {
    names_lifetime(ty, "_")
        || contains(ty, &|tree, after| is_punct(Some(tree), '&') && !is_punct(after.first(), '\''))
}

/// `Result<impl Trait, E>` becomes `Result<_, E>`, which is allowed inside an expression.
pub fn infer_impl_trait(ty: &Type) -> TokenStream {
    infer(ty, |part| matches!(part, Type::ImplTrait(_))).0.into_token_stream()
}

/// For `Result<BoxStream<'a, T>, E>`, gives `Result<_, E>` and the `BoxStream<'a, T>`.
pub fn infer_boxed_stream(ty: &Type) -> Option<(Type, Type)> {
    let is_named_so = |last: &PathSegment| last.ident.to_string().ends_with("Stream");
    let is_stream =
        |part: &Type| boxed_object(part).is_some() || last_segment(part).is_some_and(is_named_so);
    let (outside, stream) = infer(ty, is_stream);
    Some((outside, stream?))
}

/// Writes `_` for each part of the type that is wanted. It also gives the first such part.
fn infer(ty: &Type, is_wanted: impl Fn(&Type) -> bool) -> (Type, Option<Type>) {
    struct Infer<F>(F, Option<Type>);
    impl<F: Fn(&Type) -> bool> VisitMut for Infer<F> {
        fn visit_type_mut(&mut self, part: &mut Type) {
            if self.0(part) {
                self.1.get_or_insert(std::mem::replace(part, Type::Verbatim(code!(_))));
            } else {
                visit_mut::visit_type_mut(self, part);
            }
        }
    }
    let (mut ty, mut infer) = (ty.clone(), Infer(is_wanted, None));
    infer.visit_type_mut(&mut ty);
    (ty, infer.1)
}
