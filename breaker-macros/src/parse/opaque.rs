//! A returned `impl Future` or `impl Stream`, which the expansion replaces with a guarded one.

use super::types::{infer_impl_trait, trait_name};
use super::values::to_compact_string;
use proc_macro2::TokenStream;
use syn::visit::{self, Visit};
use syn::{GenericArgument, PathArguments, Type, TypeImplTrait, TypeParamBound};

pub struct Opaque {
    /// The future's `Output` or the stream's `Item`, with `_` for whatever cannot be written.
    pub associated_type: TokenStream,
    pub is_unpin: bool,
    /// The bounds that the guarded future or stream cannot meet.
    pub lost_bounds: Vec<TypeParamBound>,
}

impl Opaque {
    pub fn future(opaque: &TypeImplTrait) -> Option<Self> {
        Self::of(opaque, &["Future"])
    }

    /// Finds an `impl Stream` anywhere in `ty`.
    pub fn stream_in(ty: &Type) -> Option<Self> {
        struct Search(Option<Opaque>);
        impl Visit<'_> for Search {
            fn visit_type_impl_trait(&mut self, opaque: &TypeImplTrait) {
                match Opaque::of(opaque, &["Stream", "FusedStream", "TryStream"]) {
                    None => visit::visit_type_impl_trait(self, opaque),
                    found => self.0 = found,
                }
            }
        }
        let mut search = Search(None);
        search.visit_type(ty);
        // Boxing is what makes a stream `Unpin`, and it also gives this type.
        let is_boxed = to_compact_string(ty).contains("Box<impl");
        search.0.map(|opaque| Self { is_unpin: opaque.is_unpin || is_boxed, ..opaque })
    }

    fn of(opaque: &TypeImplTrait, traits: &[&str]) -> Option<Self> {
        let bound_among = |bound: &TypeParamBound, names: &[&str]| {
            trait_name(bound).is_some_and(|last| names.iter().any(|name| last.ident == name))
        };
        let main =
            opaque.bounds.iter().find(|bound| bound_among(bound, traits)).and_then(trait_name)?;
        let named = |name: &str| {
            let PathArguments::AngleBracketed(list) = &main.arguments else { return None };
            list.args.iter().find_map(|argument| match argument {
                GenericArgument::AssocType(given) if given.ident == name => {
                    Some(infer_impl_trait(&given.ty))
                }
                _ => None,
            })
        };
        let of_try_stream = || {
            let [value, error] =
                ["Ok", "Error"].map(|name| named(name).unwrap_or_else(|| code!(_)));
            if main.ident == "TryStream" { code!(__rt::Result<#value, #error>) } else { code!(_) }
        };
        let associated_type =
            named("Output").or_else(|| named("Item")).unwrap_or_else(of_try_stream);
        let is_lost = |bound: &&TypeParamBound| {
            trait_name(bound).is_some()
                && !bound_among(bound, traits)
                && !bound_among(bound, &["Send", "Sync", "Unpin", "Sized"])
        };
        Some(Self {
            associated_type,
            is_unpin: opaque.bounds.iter().any(|bound| bound_among(bound, &["Unpin"])),
            lost_bounds: opaque.bounds.iter().filter(is_lost).cloned().collect(),
        })
    }
}
