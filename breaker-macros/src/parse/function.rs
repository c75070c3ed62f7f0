//! A function under the attribute.

use super::attribute::Attribute;
use super::body::{Body, statements};
use super::exits::Unboxed;
use super::opaque::Opaque;
use super::outlives::may_outlive_output;
use super::params::{Param, Passing, bindings};
use super::types::{infer_boxed_stream, looks_like_stream};
use super::values::path_ends_in;
use crate::tokens::{braced, is_punct, keep_precedence, mentions_variable, span_at};
use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Pat, ReturnType, Signature, Stmt, Type, Visibility};

pub struct Function {
    pub attrs: Vec<syn::Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    pub params: Vec<Param>,
    /// The body's `#![…]`, which must stay at the top of the function.
    pub inner_attrs: TokenStream,
    pub block: Group,
    pub body: Body,
    /// The type that the body gives after [`unbox_stream`](Self::unbox_stream).
    pub unboxed_output: Option<TokenStream>,
}

impl Function {
    pub fn new(
        attrs: Vec<syn::Attribute>,
        visibility: Visibility,
        signature: Signature,
        block: Group,
        is_stream: bool,
    ) -> Self {
        let (inner_attrs, block) = split_inner_attrs(block);
        let body = Body::of(&signature, &block, is_stream);
        let mut params = Param::all(&signature);
        if matches!(body, Body::ReturnsFuture { .. }) {
            params.iter_mut().for_each(|param| param.outlives_body = param.is_exclusive());
        }
        Self {
            attrs,
            visibility,
            signature,
            params,
            inner_attrs,
            block,
            body,
            unboxed_output: None,
        }
    }

    pub fn output(&self) -> Option<&Type> {
        match &self.signature.output {
            ReturnType::Type(_, ty) => Some(ty),
            ReturnType::Default => None,
        }
    }

    /// The tokens that an error about the return type points at.
    pub fn output_tokens(&self) -> TokenStream {
        self.output()
            .map_or_else(|| self.signature.ident.to_token_stream(), ToTokens::to_token_stream)
    }

    pub fn opaque_stream(&self) -> Option<Opaque> {
        self.output().and_then(Opaque::stream_in)
    }

    /// Whether the body only makes a stream, which asks for admission when it is first polled.
    pub fn starts_stream_lazily(&self, attribute: &Attribute) -> bool {
        attribute.is_stream()
            && matches!(self.body, Body::Sync)
            && self.output().is_some_and(looks_like_stream)
    }

    /// Whether a `timeout` sends the body to a worker thread.
    pub fn runs_on_worker(&self, attribute: &Attribute) -> bool {
        matches!(self.body, Body::Sync)
            && attribute.timeout().is_given()
            && !self.starts_stream_lazily(attribute)
    }

    /// Whether `#[tracing::instrument]` will expand on it after this attribute.
    pub fn is_instrumented(&self) -> bool {
        self.attrs.iter().any(|attr| path_ends_in(attr.path(), "instrument"))
    }

    pub fn has_variable(&self, name: &Ident) -> bool {
        self.params.iter().any(|param| param.names().contains(&name))
    }

    /// Whether the body, an option or another attribute uses the variable `name`.
    pub fn uses(&self, attribute: &Attribute, name: &Ident) -> bool {
        let body = match &self.body {
            Body::AsyncTrait(block) => block.to_token_stream(),
            _ => self.block.stream(),
        };
        attribute.uses(name)
            || mentions_variable(body, name)
            || self.attrs.iter().any(|attr| mentions_variable(attr.meta.to_token_stream(), name))
    }

    /// The expansion uses every argument, and clippy objects to any use of a `_name`. It skips
    /// generated code, so an unused `_name` gets a generated span.
    pub fn hide_unused_names(&mut self, attribute: &Attribute) {
        for index in 0..self.params.len() {
            let name = &self.params[index].ident;
            if name.to_string().starts_with('_') && !self.uses(attribute, name) {
                let param = &mut self.params[index];
                if let Some(Pat::Ident(binding)) = param.pattern.as_mut() {
                    param.ident.set_span(span_at(&param.ident));
                    if binding.ident == param.ident {
                        binding.ident = param.ident.clone();
                    }
                }
            }
        }
    }

    /// Takes the box off the stream that the body gives, if the box may outlive its items' type.
    pub fn unbox_stream(&mut self, attribute: &Attribute) {
        let needs_it = |output: &&Type| {
            attribute.is_stream()
                && matches!(self.body, Body::Sync | Body::Async)
                && may_outlive_output(output, &self.signature)
        };
        let found = self.output().filter(needs_it).and_then(infer_boxed_stream);
        let Some((output, stream)) = found else { return };
        if let Some(body) = Unboxed::of_stream(statements(&self.block), &stream) {
            self.block = braced(self.block.span(), body.statements);
            self.unboxed_output = Some(output.into_token_stream());
        }
    }

    /// async-trait binds each argument again inside its block, as `let pattern = argument;`. This
    /// moves those patterns back to their parameters, where options can name their variables.
    ///
    /// An owned `self` stays in the block and must drop last. So beside it, only the patterns that
    /// options use are moved.
    pub fn recover_patterns(&mut self, attribute: &Attribute) {
        let Body::AsyncTrait(block) = &mut self.body else { return };
        let owns_self =
            self.params.iter().any(|param| param.is_receiver() && param.passing == Passing::Owned);
        block.stmts.retain(|statement| {
            let Some((pattern, source)) = rebinding(statement) else { return true };
            let is_wanted =
                !owns_self || bindings(pattern).iter().any(|name| attribute.uses(&name.ident));
            let param =
                self.params.iter_mut().find(|param| !param.is_receiver() && param.ident == *source);
            param.filter(|_| is_wanted).map(|param| param.pattern = Some(pattern.clone())).is_none()
        });
    }
}

/// The pattern and the name in `let pattern = name;` or `let pattern = { …; __arg1 };`.
fn rebinding(statement: &Stmt) -> Option<(&Pat, &Ident)> {
    let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = statement else { return None };
    match (pat, &*init.expr) {
        (Pat::Ident(name), Expr::Path(source)) if source.path.is_ident(&name.ident) => {
            Some((pat, &name.ident))
        }
        (_, Expr::Block(value)) => match value.block.stmts.last()? {
            Stmt::Expr(Expr::Path(source), None) => {
                let name = source.path.get_ident()?;
                name.to_string().starts_with("__arg").then_some((pat, name))
            }
            _ => None,
        },
        _ => None,
    }
}

/// Each inner attribute is three tokens: `#`, `!` and a bracketed group.
fn split_inner_attrs(block: Group) -> (TokenStream, Group) {
    let trees: Vec<TokenTree> = block.stream().into_iter().collect();
    let count = 3 * trees
        .chunks(3)
        .take_while(|attr| is_punct(attr.first(), '#') && is_punct(attr.get(1), '!'))
        .count();
    if count == 0 {
        return (TokenStream::new(), block);
    }
    let rest = braced(block.span(), keep_precedence(trees.iter().skip(count).cloned().collect()));
    (trees.into_iter().take(count).collect(), rest)
}
