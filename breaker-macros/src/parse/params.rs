//! A function's parameters, including the receiver.

use super::types::{elides_lifetime, inside, names_lifetime, strip_type_parens};
use crate::tokens::span_at;
use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{FnArg, Pat, PatIdent, ReceiverKind, ReturnType, Signature, Type, TypeReference};

/// How an argument is passed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Owned,
    /// `&T`
    Shared,
    /// `&mut T`
    Exclusive,
    /// `Pin<&mut T>`
    Pinned,
}

pub struct Param {
    /// The name of the whole value: `self`, the parameter's name, or a made-up name for a pattern.
    pub ident: Ident,
    /// The pattern as written. The receiver has none.
    pub pattern: Option<Pat>,
    pub ty: Type,
    pub attrs: Vec<syn::Attribute>,
    pub passing: Passing,
    /// Whether the result may keep its `&mut` borrow, so that no option can use it after the body.
    pub outlives_body: bool,
}

impl Param {
    pub fn all(signature: &Signature) -> Vec<Self> {
        let mut params: Vec<Self> = signature
            .inputs
            .iter()
            .enumerate()
            .map(|(index, input)| Self::new(index, input))
            .collect();
        let lasting: Vec<bool> =
            params.iter().map(|param| param.may_last(signature, &params)).collect();
        params.iter_mut().zip(lasting).for_each(|(param, lasts)| param.outlives_body = lasts);
        params
    }

    fn new(index: usize, input: &FnArg) -> Self {
        let (ident, pattern, ty, attrs) = match input {
            FnArg::Receiver(receiver) => {
                let ty = match &receiver.kind {
                    ReceiverKind::Reference(and, lifetime, mutability) => {
                        syn::parse_quote!(#and #lifetime #mutability Self)
                    }
                    ReceiverKind::Typed(_, ty) => (**ty).clone(),
                    _ => syn::parse_quote!(Self),
                };
                (Ident::new("self", receiver.self_token.span), None, ty, &receiver.attrs)
            }
            FnArg::Typed(typed) => {
                let made_up = || Ident::new(&format!("__arg{index}"), span_at(&typed.pat));
                (
                    plain_name(&typed.pat).cloned().unwrap_or_else(made_up),
                    Some((*typed.pat).clone()),
                    (*typed.ty).clone(),
                    &typed.attrs,
                )
            }
        };
        let passing = match (strip_type_parens(&ty), inside("Pin", &ty)) {
            (Type::Reference(TypeReference { mutability: None, .. }), _) => Passing::Shared,
            (Type::Reference(_), _) => Passing::Exclusive,
            (_, Some(Type::Reference(TypeReference { mutability: Some(_), .. }))) => {
                Passing::Pinned
            }
            _ => Passing::Owned,
        };
        Self {
            ident,
            pattern,
            ty,
            attrs: attrs.iter().cloned().map(expect_as_allow).collect(),
            passing,
            outlives_body: false,
        }
    }

    /// Whether the result, or another parameter, may keep this one's exclusive borrow.
    fn may_last(&self, signature: &Signature, all: &[Self]) -> bool {
        let (true, Type::Reference(reference)) =
            (self.is_exclusive(), inside("Pin", &self.ty).unwrap_or(strip_type_parens(&self.ty)))
        else {
            return false;
        };
        let output = match &signature.output {
            ReturnType::Type(_, ty) => Some(&**ty),
            ReturnType::Default => None,
        };
        let elision_picks_another = !self.is_receiver()
            && all.iter().any(|other| other.is_receiver() && other.passing != Passing::Owned);
        let by_name =
            reference.lifetime.as_ref().filter(|lifetime| lifetime.ident != "_").is_some_and(
                |lifetime| {
                    let mut others = all
                        .iter()
                        .filter(|other| !std::ptr::eq(*other, self))
                        .map(|other| &other.ty)
                        .chain(output);
                    !signature.generics.lifetimes().any(|own| own.lifetime == *lifetime)
                        || others.any(|ty| names_lifetime(ty, &lifetime.ident.to_string()))
                },
            );
        by_name || (!elision_picks_another && output.is_some_and(elides_lifetime))
    }

    pub fn is_receiver(&self) -> bool {
        self.pattern.is_none()
    }

    pub fn is_exclusive(&self) -> bool {
        matches!(self.passing, Passing::Exclusive | Passing::Pinned)
    }

    /// Its pattern, if that is more than a name.
    pub fn destructuring(&self) -> Option<&Pat> {
        self.pattern.as_ref().filter(|pattern| plain_name(pattern).is_none())
    }

    /// Its attributes that have one of these names.
    pub fn attrs_named(&self, names: &[&str]) -> TokenStream {
        let is_wanted =
            |attr: &&syn::Attribute| names.iter().any(|name| attr.path().is_ident(name));
        self.attrs.iter().filter(is_wanted).map(ToTokens::to_token_stream).collect()
    }

    /// The variables that it declares.
    pub fn names(&self) -> Vec<&Ident> {
        match &self.pattern {
            Some(pattern) => bindings(pattern).into_iter().map(|binding| &binding.ident).collect(),
            None => vec![&self.ident],
        }
    }
}

/// The body may bind the parameter again. A lint then fires on only one of the two bindings, so
/// `#[expect]` would fail on the other.
fn expect_as_allow(mut attr: syn::Attribute) -> syn::Attribute {
    match &mut attr.meta {
        syn::Meta::List(list) if list.path.is_ident("expect") => {
            list.path = syn::parse_quote!(allow)
        }
        _ => {}
    }
    attr
}

fn plain_name(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(PatIdent { by_ref: None, subpat: None, ident, .. }) => Some(ident),
        _ => None,
    }
}

/// The variables that a pattern binds, in order.
pub fn bindings(pattern: &Pat) -> Vec<&PatIdent> {
    match pattern {
        Pat::Ident(binding) => std::iter::once(binding)
            .chain(binding.subpat.iter().flat_map(|(_, inner)| bindings(inner)))
            .collect(),
        Pat::Paren(syn::PatParen { pat, .. })
        | Pat::Reference(syn::PatReference { pat, .. })
        | Pat::Type(syn::PatType { pat, .. }) => bindings(pat),
        Pat::Tuple(syn::PatTuple { elems, .. })
        | Pat::TupleStruct(syn::PatTupleStruct { elems, .. })
        | Pat::Slice(syn::PatSlice { elems, .. }) => elems.iter().flat_map(bindings).collect(),
        Pat::Struct(fields) => {
            fields.fields.iter().flat_map(|field| bindings(&field.pat)).collect()
        }
        Pat::Or(cases) => cases.cases.first().map(bindings).unwrap_or_default(),
        _ => Vec::new(),
    }
}
