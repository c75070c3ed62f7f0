//! An `impl` block under the attribute, and the marks on its methods.

use super::attribute::Attribute;
use super::params::Param;
use super::types::{strip_type_parens, trait_name};
use super::values::path_ends_in;
use crate::errors::Errors;
use crate::tokens::keep_precedence;
use breaker_options::Callers;
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{ItemImpl, Meta, Path, Signature, Token, Type, Visibility};

/// Common attributes that cannot be another name for ours.
const BUILT_IN: &[&str] = &["doc", "cfg", "allow", "expect", "inline", "must_use", "deprecated"];

pub struct ImplBlock {
    pub attrs: Vec<syn::Attribute>,
    /// From `impl` to the opening brace.
    pub header: TokenStream,
    /// What the breaker is named after.
    pub type_name: Ident,
    pub brace_span: Span,
    pub members: Vec<Member>,
}

/// A piece of the block's contents. Only the marks are looked into.
pub enum Member {
    Tokens(TokenStream),
    Mark(Box<Mark>),
}

/// A `#[circuit_breaker(…)]` on a method.
pub struct Mark {
    /// The conditions of any `cfg_attr` around it.
    pub conditions: Vec<TokenStream>,
    pub path: Path,
    /// The method's own options. Their mistakes are reported when the mark is expanded.
    pub options: Attribute,
    /// It is `None` if the marked member is not a method.
    pub signature: Option<Signature>,
}

impl ImplBlock {
    pub fn parse(
        attrs: Vec<syn::Attribute>,
        header: TokenStream,
        contents: &Group,
    ) -> syn::Result<Self> {
        let empty: ItemImpl = syn::parse2(code!(#header {}))?;
        let mut members = Vec::new();
        let parser = |input: ParseStream<'_>| parse_members(input, &mut members);
        parser.parse2(keep_precedence(contents.stream()))?;
        Ok(Self {
            attrs,
            header,
            type_name: type_name(&empty),
            brace_span: contents.span(),
            members,
        })
    }

    pub fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.members.iter().filter_map(|member| match member {
            Member::Mark(mark) => Some(&**mark),
            Member::Tokens(_) => None,
        })
    }

    /// The parameters of all marked methods.
    pub fn params(&self) -> Vec<Param> {
        self.marks().filter_map(|mark| mark.signature.as_ref()).flat_map(Param::all).collect()
    }

    /// The calls that reach the block's breaker.
    pub fn callers(&self, attribute: &Attribute) -> Callers {
        let callers =
            self.marks()
                .filter(|mark| !attribute.breaker.is_given() && !mark.options.breaker.is_given())
                .map(|mark| {
                    if attribute.key.is_given() { Callers::Keyed } else { mark.options.callers() }
                });
        let merged = callers.reduce(|some, more| if some == more { some } else { Callers::Any });
        merged.unwrap_or(Callers::TimeoutOnly)
    }
}

fn parse_members(input: ParseStream<'_>, members: &mut Vec<Member>) -> syn::Result<()> {
    while !input.is_empty() {
        if !(input.peek(Token![#]) && input.peek2(syn::token::Bracket)) {
            members.push(Member::Tokens(input.parse::<TokenTree>()?.into()));
            continue;
        }
        let attrs = syn::Attribute::parse_outer(input)?;
        let ahead = input.fork();
        let signature = ahead.parse::<Visibility>().and_then(|_| ahead.parse()).ok();
        let may_hide_mark = signature.is_some()
            && !attrs.iter().any(|attr| has_mark(&attr.meta))
            && !attrs.iter().all(|attr| BUILT_IN.iter().any(|name| attr.path().is_ident(name)));
        for attr in attrs {
            if has_mark(&attr.meta) {
                split_marks(attr.meta, &[], signature.as_ref(), members);
            } else {
                members.push(Member::Tokens(attr.into_token_stream()));
            }
        }
        if may_hide_mark {
            members.push(Member::Tokens(code!(#[rustfmt::unmarked_in_guarded_impl])));
        }
    }
    Ok(())
}

/// Whether a block has seen this method and found no mark on it.
///
/// Any unknown attribute may be `circuit_breaker` imported under another name, which would give the
/// method a breaker of its own. So the block leaves a note for it. The compiler accepts and ignores
/// every attribute under `rustfmt::`.
pub fn is_unmarked(attrs: &[syn::Attribute]) -> bool {
    attrs.iter().any(|attr| path_ends_in(attr.path(), "unmarked_in_guarded_impl"))
}

fn is_mark(meta: &Meta) -> bool {
    path_ends_in(meta.path(), "circuit_breaker")
}

fn has_mark(meta: &Meta) -> bool {
    is_mark(meta) || conditional(meta).is_some_and(|(_, metas)| metas.iter().any(has_mark))
}

/// The condition and the attributes of a `cfg_attr`.
fn conditional(meta: &Meta) -> Option<(TokenStream, Punctuated<Meta, Token![,]>)> {
    let parser = |input: ParseStream<'_>| {
        let mut condition = TokenStream::new();
        while input.parse::<Option<Token![,]>>()?.is_none() {
            input.parse::<TokenTree>()?.to_tokens(&mut condition);
        }
        Ok((condition, Punctuated::parse_terminated(input)?))
    };
    meta.require_list()
        .ok()
        .filter(|list| list.path.is_ident("cfg_attr"))?
        .parse_args_with(parser)
        .ok()
}

/// Adds one member for each attribute in `meta`, which may be a `cfg_attr` with several.
fn split_marks(
    meta: Meta,
    conditions: &[TokenStream],
    signature: Option<&Signature>,
    members: &mut Vec<Member>,
) {
    if let Some((condition, metas)) = conditional(&meta) {
        let conditions = [conditions, &[condition]].concat();
        metas.into_iter().for_each(|meta| split_marks(meta, &conditions, signature, members));
    } else if is_mark(&meta) {
        let tokens = meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
        members.push(Member::Mark(Box::new(Mark {
            conditions: conditions.to_vec(),
            path: meta.path().clone(),
            options: Attribute::parse(tokens, &mut Errors::default()),
            signature: signature.cloned(),
        })));
    } else {
        members.push(Member::Tokens(code!(#[cfg_attr(all(#(#conditions),*), #meta)])));
    }
}

/// The type's name. For a type without one, such as a tuple or a type parameter, the trait's name.
fn type_name(block: &ItemImpl) -> Ident {
    let is_parameter =
        |name: &Ident| block.generics.type_params().any(|param| param.ident == *name);
    let of_trait = || Some(block.trait_.as_ref()?.0.segments.last()?.ident.clone());
    let name = name_of(&block.self_ty).filter(|name| !is_parameter(name)).or_else(of_trait);
    name.unwrap_or_else(|| Ident::new("Impl", Span::call_site()))
}

fn name_of(ty: &Type) -> Option<Ident> {
    match strip_type_parens(ty) {
        Type::Path(path) => Some(path.path.segments.last()?.ident.clone()),
        Type::Reference(reference) => name_of(&reference.elem),
        Type::TraitObject(object) => Some(object.bounds.iter().find_map(trait_name)?.ident.clone()),
        _ => None,
    }
}
