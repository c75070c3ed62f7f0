//! The item under the attribute.

use super::attribute::Attribute;
use super::function::Function;
use super::impl_block::ImplBlock;
use crate::errors::Errors;
use crate::tokens::strip_groups;
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Ident, Signature, Token, Type, Visibility};

pub enum Item {
    Function(Box<Function>),
    Impl(Box<ImplBlock>),
    Static(Box<SharedStatic>),
}

/// `pub static WEATHER: Breaker;`
pub struct SharedStatic {
    /// The attributes and the visibility.
    pub head: TokenStream,
    pub static_token: Token![static],
    pub ident: Ident,
    pub ty: Type,
}

impl Item {
    pub fn parse(item: TokenStream, attribute: &Attribute, errors: &mut Errors) -> Option<Self> {
        let (mut trees, mut block): (Vec<TokenTree>, Option<Group>) =
            (strip_groups(item.clone()), None);
        // The body is kept as one token and is not parsed, so rustc reports its syntax errors.
        if let Some(last) = trees.pop() {
            match &strip_groups(last.clone().into())[..] {
                [TokenTree::Group(group)] => block = Some(group.clone()),
                _ => trees.push(last),
            }
        }
        let parser = |input: ParseStream<'_>| Self::parse_head(input, block, attribute, errors);
        parser.parse2(trees.into_iter().collect()).unwrap_or_else(|_| {
            errors.at(
                TokenStream::new(),
                "`#[circuit_breaker]` goes on a function, an `impl` block, or \
                 `static NAME: Breaker;`; in a trait, put it on each method that has a body",
            );
            None
        })
    }

    fn parse_head(
        input: ParseStream<'_>,
        block: Option<Group>,
        attribute: &Attribute,
        errors: &mut Errors,
    ) -> syn::Result<Option<Self>> {
        let attrs = syn::Attribute::parse_outer(input)?;
        let visibility: Visibility = input.parse()?;
        if input.peek(Token![static]) {
            return Self::parse_static(input, code!(#(#attrs)* #visibility), block, errors)
                .map(Some);
        }
        if input.peek(Token![impl]) || input.peek2(Token![impl]) {
            let members = block.ok_or_else(|| input.error("expected a block"))?;
            let block = ImplBlock::parse(attrs, input.parse()?, &members)?;
            return Ok(Some(Self::Impl(Box::new(block))));
        }
        let signature: Signature = input.parse()?;
        let Some(block) = block else {
            input.parse::<Token![;]>()?;
            errors.at(
                &signature.ident,
                "this method has no body to guard; put `#[circuit_breaker]` on each \
                 implementation of it",
            );
            return Ok(None);
        };
        Ok(Some(Self::Function(Box::new(Function::new(
            attrs,
            visibility,
            signature,
            block,
            attribute.is_stream(),
        )))))
    }

    fn parse_static(
        input: ParseStream<'_>,
        head: TokenStream,
        block: Option<Group>,
        errors: &mut Errors,
    ) -> syn::Result<Self> {
        let static_token = input.parse()?;
        if let Some(mutability) = input.parse::<Option<Token![mut]>>()? {
            errors.at(mutability, "a breaker needs no `mut`; remove it");
        }
        let ident: Ident = input.parse()?;
        input.parse::<Token![:]>()?;
        let ty = input.parse()?;
        let mut rest: TokenStream = input.parse()?;
        block.to_tokens(&mut rest);
        if syn::parse2::<Token![;]>(rest.clone()).is_err() {
            errors.at(
                rest,
                format!(
                    "the attribute gives this static its value; write `static {ident}: Breaker;`"
                ),
            );
        }
        Ok(Self::Static(Box::new(SharedStatic { head, static_token, ident, ty })))
    }
}
