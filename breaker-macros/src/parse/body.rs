//! Decides what must be guarded: the function's body, or the future that the body returns.

use super::opaque::Opaque;
use super::types::{boxed_object, last_segment, strip_type_parens, trait_name};
use super::values::{strip_parens, to_compact_string};
use crate::tokens::{contains, is_formatting_macro, is_punct, is_word, keep_precedence};
use proc_macro2::{Group, TokenStream, TokenTree};
use syn::parse::Parser;
use syn::{Block, Expr, ReturnType, Signature, Stmt, Type};

pub enum Body {
    Sync,
    Async,
    /// The block inside async-trait's `Box::pin(async move { … })`.
    AsyncTrait(Block),
    /// The body runs at the call, and the future that it returns is guarded.
    ReturnsFuture {
        ty: FutureType,
        tail: Option<Box<Tail>>,
    },
}

pub enum FutureType {
    /// `impl Future<Output = …>`
    Opaque(Opaque),
    /// A boxed future, or an alias that looks like one. The expansion checks its real type.
    Boxed,
}

/// A body whose only way out is its last expression.
pub struct Tail {
    pub statements: TokenStream,
    /// The last expression, without the `Box::pin(…)` or `.boxed()` of a boxed future.
    pub future: Expr,
    /// That `Box::pin(…)` or `.boxed()`, around an empty async block.
    pub boxing: Option<TokenStream>,
}

impl Body {
    /// `is_stream` says that the function has `stream = true`.
    pub fn of(signature: &Signature, block: &Group, is_stream: bool) -> Self {
        let ty = match &signature.output {
            _ if signature.asyncness.is_some() => return Self::Async,
            ReturnType::Default => return Self::Sync,
            ReturnType::Type(_, ty) => ty,
        };
        if let Type::ImplTrait(opaque) = strip_type_parens(ty) {
            let Some(ty) = Opaque::future(opaque).map(FutureType::Opaque) else {
                return Self::Sync;
            };
            let tail =
                Tail::of(statements(block), |last| Some(last).filter(|last| is_async_move(last)));
            return Self::ReturnsFuture { ty, tail };
        }
        let boxed = || Self::ReturnsFuture {
            ty: FutureType::Boxed,
            tail: Tail::of(statements(block), unboxed),
        };
        if let Some(object) = boxed_object(ty) {
            if !object.bounds.iter().filter_map(trait_name).any(|name| name.ident == "Future") {
                return Self::Sync;
            }
            return async_trait_block(signature, block).map_or_else(boxed, Self::AsyncTrait);
        }
        // A wrong guess is safe either way, because the expansion then does not compile.
        let name = last_segment(ty).map(|last| last.ident.to_string()).unwrap_or_default();
        let is_named_so = name.ends_with("Future") || name.ends_with("Fut");
        let may_be_stream = is_stream || name.contains("Stream") || name == "Pin";
        if is_named_so || (!may_be_stream && ends_in_a_box(block)) { boxed() } else { Self::Sync }
    }

    /// Whether the body itself runs inside a future.
    pub fn is_async(&self) -> bool {
        matches!(self, Self::Async | Self::AsyncTrait(_))
    }
}

impl Tail {
    /// `pick` finds the future in the last expression.
    fn of(statements: Vec<Stmt>, pick: impl Fn(&Expr) -> Option<&Expr>) -> Option<Box<Self>> {
        let last = last_expression(&statements)?;
        let future = pick(last)?.clone();
        let boxing = match last {
            Expr::Call(syn::ExprCall { func, .. }) => Some(code!(#func(async {}))),
            Expr::MethodCall(syn::ExprMethodCall { method, .. }) => Some(code!(async {}.#method())),
            _ => None,
        };
        let before = &statements[..statements.len() - 1];
        let tail = Self { statements: code!(#(#before)*), future, boxing };
        // An async block cannot return from the function.
        let is_block = matches!(tail.future, Expr::Async(_));
        let may_return = may_return(&tail.statements) || (!is_block && may_return(&tail.future));
        (!may_return).then(|| Box::new(tail))
    }

    pub fn is_async_move(&self) -> bool {
        is_async_move(&self.future)
    }
}

fn is_async_move(expression: &Expr) -> bool {
    matches!(expression, Expr::Async(block) if block.capture.is_some())
}

/// Whether the code has a `return`, or calls a macro that may hide one.
fn may_return(code: &impl quote::ToTokens) -> bool {
    contains(code, &|tree, after| {
        let is_macro =
            is_punct(after.first(), '!') && matches!(after.get(1), Some(TokenTree::Group(_)));
        matches!(tree, TokenTree::Ident(name) if name == "return"
            || is_macro && !is_formatting_macro(name) && name != "vec" && name != "matches")
    })
}

/// The block's statements, or none if it has a syntax error.
fn statements(block: &Group) -> Vec<Stmt> {
    Block::parse_within.parse2(keep_precedence(block.stream())).unwrap_or_default()
}

fn last_expression(statements: &[Stmt]) -> Option<&Expr> {
    match statements.last()? {
        Stmt::Expr(last, None) => Some(strip_parens(last)),
        _ => None,
    }
}

fn ends_in_a_box(block: &Group) -> bool {
    // This quick search rules out most bodies without parsing them.
    let words = ["pin", "boxed", "boxed_local"];
    contains(block.stream(), &|tree, _| words.iter().any(|word| is_word(Some(tree), word)))
        && last_expression(&statements(block)).and_then(unboxed).is_some()
}

/// The future inside `Box::pin(future)` or `async { … }.boxed()`.
fn unboxed(expression: &Expr) -> Option<&Expr> {
    match expression {
        Expr::Call(call) if to_compact_string(&call.func).ends_with("Box::pin") => {
            call.args.first().map(strip_parens)
        }
        // Streams and HTTP bodies have a `boxed()` too, so only an async block counts.
        Expr::MethodCall(call) if call.method == "boxed" || call.method == "boxed_local" => {
            Some(strip_parens(&call.receiver)).filter(|future| matches!(future, Expr::Async(_)))
        }
        _ => None,
    }
}

fn async_trait_block(signature: &Signature, block: &Group) -> Option<Block> {
    signature.generics.lifetimes().find(|own| own.lifetime.ident == "async_trait")?;
    let statements = statements(block);
    match unboxed(last_expression(&statements)?)? {
        Expr::Async(inner) if statements.len() == 1 => Some(inner.block.clone()),
        _ => None,
    }
}
