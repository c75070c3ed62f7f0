//! Decides what must be guarded: the function's body, or the future that the body returns.

use super::exits::{Unboxed, unbox};
use super::opaque::Opaque;
use super::outlives::{arguments_outlive, may_outlive_output};
use super::types::{
    boxed_object, last_segment, names_type_parameter, strip_type_parens, trait_name,
};
use super::values::strip_parens;
use crate::tokens::{contains, is_word, keep_precedence};
use proc_macro2::Group;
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
        unboxed: Option<Unboxed>,
    },
}

pub enum FutureType {
    /// `impl Future<Output = …>`
    Opaque(Opaque),
    /// A boxed future, or an alias that looks like one. The expansion checks its real type.
    Boxed {
        /// Whether the body should run inside a future, if its box cannot be taken off.
        starts_inside: bool,
    },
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
            return Self::ReturnsFuture { ty, unboxed: Unboxed::of_opaque(&statements(block)) };
        }
        let boxed = || {
            // Several futures in one box take the space of the largest, so they share one only where
            // a second box might not compile.
            let is_generic = names_type_parameter(ty, &signature.generics);
            let unboxed =
                Unboxed::of_boxed(statements(block)).filter(|body| body.exits == 1 || is_generic);
            let starts_inside =
                may_outlive_output(ty, signature) && arguments_outlive(ty, signature);
            Self::ReturnsFuture { ty: FutureType::Boxed { starts_inside }, unboxed }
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

/// The block's statements, or none if it has a syntax error.
pub fn statements(block: &Group) -> Vec<Stmt> {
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
        && last_expression(&statements(block)).and_then(unbox).is_some()
}

fn async_trait_block(signature: &Signature, block: &Group) -> Option<Block> {
    signature.generics.lifetimes().find(|own| own.lifetime.ident == "async_trait")?;
    let statements = statements(block);
    match unbox(last_expression(&statements)?)? {
        Expr::Async(inner) if statements.len() == 1 => Some(inner.block.clone()),
        _ => None,
    }
}
