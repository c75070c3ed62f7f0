//! A function, and what it is that must be guarded: its body, or the future that it returns.

use super::params::Param;
use super::types::{infer_impl_trait, inside, last_segment, peeled};
use super::values::bare;
use crate::tokens::{contains, is_punct, is_word, keep_precedence};
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parser;
use syn::{
    Block, Expr, GenericArgument, Pat, PathArguments, PathSegment, ReturnType, Signature, Stmt,
    Type, TypeParamBound, Visibility,
};

pub struct Function {
    pub attrs: Vec<syn::Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    pub params: Vec<Param>,
    /// The body's `#![…]`, which must stay at the top of the function.
    pub inner_attrs: TokenStream,
    pub block: Group,
    pub body: Body,
}

pub enum Body {
    Sync,
    Async,
    /// async-trait's `Box::pin(async move { … })`, with the block inside it.
    AsyncTrait(Block),
    /// The body runs at the call, and the future that it gives is guarded.
    ReturnsFuture(Wrap),
}

/// How the guarded future becomes the declared type.
pub enum Wrap {
    /// `impl Future<Output = …>`, with any bounds that a wrapper cannot keep.
    Opaque { output: Box<Type>, unpin: bool, lost_bounds: Vec<TypeParamBound> },
    /// A boxed future, or an alias that looks like one; its type will tell.
    Boxed,
}

impl Function {
    pub fn new(
        attrs: Vec<syn::Attribute>,
        visibility: Visibility,
        signature: Signature,
        block: Group,
    ) -> Self {
        let (inner_attrs, block) = split_inner_attrs(block);
        let body = Body::of(&signature, &block);
        let mut params = Param::all(&signature);
        if matches!(body, Body::ReturnsFuture(_)) {
            params.iter_mut().for_each(|param| param.outlives_body = param.is_exclusive());
        }
        Self { attrs, visibility, signature, params, inner_attrs, block, body }
    }

    pub fn output(&self) -> Option<&Type> {
        output(&self.signature)
    }

    /// What an error about the return type points at.
    pub fn output_tokens(&self) -> TokenStream {
        self.output()
            .map_or_else(|| self.signature.ident.to_token_stream(), ToTokens::to_token_stream)
    }

    /// Whether `#[tracing::instrument]` is yet to expand on it.
    pub fn is_instrumented(&self) -> bool {
        self.attrs
            .iter()
            .any(|attr| attr.path().segments.last().is_some_and(|last| last.ident == "instrument"))
    }

    pub fn binds(&self, name: &syn::Ident) -> bool {
        self.params.iter().any(|param| param.names().contains(&name))
    }

    /// async-trait moves each pattern into the body, as `let pattern = { …; __arg1 };`. This takes
    /// back the `wanted` ones, so that options can name their bindings.
    pub fn recover_patterns(&mut self, wanted: impl Fn(&Pat) -> bool) {
        let Body::AsyncTrait(block) = &mut self.body else { return };
        block.stmts.retain(|statement| {
            let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = statement else {
                return true;
            };
            let Expr::Block(value) = &*init.expr else { return true };
            let Some(Stmt::Expr(Expr::Path(source), None)) = value.block.stmts.last() else {
                return true;
            };
            let param = self.params.iter_mut().find(|param| {
                source.path.is_ident(&param.ident) && param.ident.to_string().starts_with("__arg")
            });
            param.filter(|_| wanted(pat)).map(|param| param.pattern = Some(pat.clone())).is_none()
        });
    }
}

impl Body {
    fn of(signature: &Signature, block: &Group) -> Self {
        if signature.asyncness.is_some() {
            return Self::Async;
        }
        let Some(ty) = output(signature) else { return Self::Sync };
        if let Type::ImplTrait(opaque) = peeled(ty) {
            return opaque_future(opaque).map_or(Self::Sync, Self::ReturnsFuture);
        }
        if let Some(Type::TraitObject(object)) =
            inside("Pin", ty).and_then(|pointer| inside("Box", pointer))
        {
            let by_async_trait =
                signature.generics.lifetimes().any(|own| own.lifetime.ident == "async_trait");
            return match (
                object.bounds.iter().filter_map(trait_name).any(|name| name.ident == "Future"),
                by_async_trait.then(|| sole_pinned_block(block)).flatten(),
            ) {
                (true, Some(inner)) => Self::AsyncTrait(inner),
                (true, None) => Self::ReturnsFuture(Wrap::Boxed),
                (false, _) => Self::Sync,
            };
        }
        // A guess either way is safe: the expansion checks the type, and a wrong one does not compile.
        let name = last_segment(ty).map(|last| last.ident.to_string()).unwrap_or_default();
        let is_named_so = name.ends_with("Future") || name.ends_with("Fut");
        let is_boxed_so = !name.contains("Stream")
            && name != "Pin"
            && statements(block).and_then(|all| tail(&all).map(boxes_a_future)).unwrap_or(false);
        if is_named_so || is_boxed_so { Self::ReturnsFuture(Wrap::Boxed) } else { Self::Sync }
    }
}

fn output(signature: &Signature) -> Option<&Type> {
    match &signature.output {
        ReturnType::Type(_, ty) => Some(ty),
        ReturnType::Default => None,
    }
}

fn trait_name(bound: &TypeParamBound) -> Option<&PathSegment> {
    match bound {
        TypeParamBound::Trait(bound) => bound.path.segments.last(),
        _ => None,
    }
}

fn opaque_future(opaque: &syn::TypeImplTrait) -> Option<Wrap> {
    let named =
        |name: &str| opaque.bounds.iter().filter_map(trait_name).find(|bound| bound.ident == name);
    let mut output = match &named("Future")?.arguments {
        PathArguments::AngleBracketed(bracketed) => match bracketed.args.first()? {
            GenericArgument::AssocType(output) => output.ty.clone(),
            _ => Type::Verbatim(code!(_)),
        },
        _ => Type::Verbatim(code!(_)),
    };
    infer_impl_trait(&mut output);
    let is_lost = |bound: &&TypeParamBound| {
        trait_name(bound).is_some_and(|name| {
            !["Future", "Send", "Sync", "Unpin", "Sized"].iter().any(|kept| name.ident == kept)
        })
    };
    Some(Wrap::Opaque {
        output: Box::new(output),
        unpin: named("Unpin").is_some(),
        lost_bounds: opaque.bounds.iter().filter(is_lost).cloned().collect(),
    })
}

fn statements(block: &Group) -> Option<Vec<Stmt>> {
    // Most bodies are ruled out without being parsed.
    let boxes = |tree: &TokenTree, _: &[TokenTree]| {
        ["pin", "boxed", "boxed_local"].iter().any(|word| is_word(Some(tree), word))
    };
    contains(block.stream(), &boxes).then(|| Block::parse_within.parse2(block.stream()).ok())?
}

fn tail(statements: &[Stmt]) -> Option<&Expr> {
    match statements.last()? {
        Stmt::Expr(tail, None) => Some(bare(tail)),
        _ => None,
    }
}

/// The `future` of `Box::pin(future)`.
fn pinned(expression: &Expr) -> Option<&Expr> {
    let Expr::Call(call) = expression else { return None };
    super::values::spelled(&call.func).ends_with("Box::pin").then(|| call.args.first().map(bare))?
}

fn boxes_a_future(expression: &Expr) -> bool {
    match expression {
        // Streams, bodies and views have a `boxed()` too.
        Expr::MethodCall(call) => {
            (call.method == "boxed" || call.method == "boxed_local")
                && matches!(bare(&call.receiver), Expr::Async(_))
        }
        other => pinned(other).is_some(),
    }
}

fn sole_pinned_block(block: &Group) -> Option<Block> {
    let statements = statements(block).filter(|all| all.len() == 1)?;
    match pinned(tail(&statements)?)? {
        Expr::Async(inner) => Some(inner.block.clone()),
        _ => None,
    }
}

fn split_inner_attrs(block: Group) -> (TokenStream, Group) {
    let trees: Vec<TokenTree> = block.stream().into_iter().collect();
    let count = 3 * trees
        .chunks(3)
        .take_while(|attr| is_punct(attr.first(), '#') && is_punct(attr.get(1), '!'))
        .count();
    if count == 0 {
        return (TokenStream::new(), block);
    }
    let mut rest =
        Group::new(Delimiter::Brace, keep_precedence(trees.iter().skip(count).cloned().collect()));
    rest.set_span(block.span());
    (trees.into_iter().take(count).collect(), rest)
}
