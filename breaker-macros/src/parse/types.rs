//! Questions about a type that can be answered from how it is written.

use crate::tokens::{contains, is_punct, is_word};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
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
    let mut ty = ty.clone();
    replace_impl_trait(&mut ty);
    ty.into_token_stream()
}

fn replace_impl_trait(ty: &mut Type) {
    match ty {
        Type::ImplTrait(_) => *ty = Type::Verbatim(code!(_)),
        Type::Group(syn::TypeGroup { elem, .. })
        | Type::Paren(syn::TypeParen { elem, .. })
        | Type::Reference(TypeReference { elem, .. })
        | Type::Array(syn::TypeArray { elem, .. }) => replace_impl_trait(elem),
        Type::Tuple(tuple) => tuple.elems.iter_mut().for_each(replace_impl_trait),
        Type::Path(path) => {
            for segment in &mut path.path.segments {
                if let PathArguments::AngleBracketed(bracketed) = &mut segment.arguments {
                    for argument in &mut bracketed.args {
                        if let GenericArgument::Type(inner) = argument {
                            replace_impl_trait(inner);
                        }
                    }
                }
            }
        }
        _ => {}
    }
}
