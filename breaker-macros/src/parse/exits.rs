//! Finds every place where a body returns its future or stream, and takes the box off each.
//!
//! A `Pin<Box<dyn Future<Output = T> + 'a>>` lives only as long as `T`, though the future inside it
//! lives for `'a`. A guarded future that held the box could not be returned, so it holds what is
//! inside. That also saves an allocation. The same is true of a stream.

use super::values::{strip_parens, to_compact_string};
use crate::tokens::{contains, is_punct, never_returns_early};
use proc_macro2::{TokenStream, TokenTree};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Stmt, Type};

/// A body that gives the future itself, where the user's gave a box.
pub struct Unboxed {
    pub statements: TokenStream,
    /// Whether it gives a closure that makes the future. A future that is captured and then awaited
    /// takes its space twice, and such a closure is much smaller.
    pub is_lazy: bool,
    pub exits: usize,
}

impl Unboxed {
    /// Gives `None` unless every exit is a box that can be seen. Several exits give their futures
    /// as the variants of nested `Either`s.
    pub fn of_boxed(statements: Vec<Stmt>) -> Option<Self> {
        Self::of(statements, None)
    }

    /// The same for a stream of the type `declared`, which may be inside an `Ok`.
    pub fn of_stream(statements: Vec<Stmt>, declared: &Type) -> Option<Self> {
        Self::of(statements, Some(declared))
    }

    fn of(mut statements: Vec<Stmt>, stream: Option<&Type>) -> Option<Self> {
        let exits =
            Exits::visit(&mut statements.clone(), 0, stream).filter(|found| found.seen > 0)?;
        // A `cfg` may remove an exit, whose variant would then have no type.
        if exits.seen > 1 && exits.has_attributes {
            return None;
        }
        let is_lazy = Exits::visit(&mut statements, exits.seen, stream)?.is_lazy;
        Some(Self { statements: code!(#(#statements)*), is_lazy, exits: exits.seen })
    }

    /// For an `impl Future`, which has no box. It still gains from the closure.
    pub fn of_opaque(statements: &[Stmt]) -> Option<Self> {
        let (Stmt::Expr(last, None), before) = statements.split_last()? else { return None };
        // No `return` can give the same type as this block, so it is the only exit.
        let statements = code!(#(#before)* move || #last);
        is_async_move(last).then_some(Self { statements, is_lazy: true, exits: 1 })
    }
}

/// The future inside `Box::pin(future)` or `async { … }.boxed()`.
pub fn unbox(expression: &Expr) -> Option<&Expr> {
    take_off_box(expression, None).map(|(future, _)| future)
}

/// Gives what is inside a box, and the same boxing of another value. `stream` is the declared type
/// of a boxed stream, or `None` for a future.
fn take_off_box<'a>(
    expression: &'a Expr,
    stream: Option<&Type>,
) -> Option<(&'a Expr, TokenStream)> {
    let other = stream.map_or_else(|| code!(async {}), |stream| code!(__rt::never::<#stream>()));
    match strip_parens(expression) {
        Expr::Call(syn::ExprCall { func, args, .. })
            if to_compact_string(func).ends_with("Box::pin") =>
        {
            Some((strip_parens(args.first()?), code!(#func(#other))))
        }
        // Streams and HTTP bodies have a `boxed()` too, so only an async block counts as a future.
        Expr::MethodCall(syn::ExprMethodCall { method, receiver, .. })
            if (method == "boxed" || method == "boxed_local")
                && (stream.is_some() || matches!(strip_parens(receiver), Expr::Async(_))) =>
        {
            Some((strip_parens(receiver), code!(#other.#method())))
        }
        _ => None,
    }
}

fn is_async_move(expression: &Expr) -> bool {
    matches!(strip_parens(expression), Expr::Async(block) if block.capture.is_some())
}

#[derive(Default)]
struct Exits<'a> {
    stream: Option<&'a Type>,
    /// How many there are in all. It is 0 while they are being counted.
    total: usize,
    seen: usize,
    is_lazy: bool,
    has_attributes: bool,
    has_unknown_exit: bool,
}

impl<'a> Exits<'a> {
    fn visit(statements: &mut [Stmt], total: usize, stream: Option<&'a Type>) -> Option<Self> {
        let mut exits = Self { total, stream, ..Self::default() };
        statements.iter_mut().for_each(|statement| exits.visit_stmt_mut(statement));
        exits.last_of(statements);
        (!exits.has_unknown_exit).then_some(exits)
    }

    fn last_of(&mut self, statements: &mut [Stmt]) {
        if let Some(Stmt::Expr(last, None)) = statements.last_mut() {
            self.exit(last);
        }
    }

    /// Rewrites an expression whose value the function returns.
    fn exit(&mut self, value: &mut Expr) {
        match value {
            Expr::If(syn::ExprIf {
                then_branch: Block { stmts, .. },
                else_branch: Some((_, otherwise)),
                ..
            }) => {
                self.last_of(stmts);
                self.exit(otherwise);
            }
            Expr::Match(choice) => choice.arms.iter_mut().for_each(|arm| self.exit(&mut arm.body)),
            Expr::Block(block) if block.label.is_none() => self.last_of(&mut block.block.stmts),
            // These give no value. The visit has dealt with the `return`, and checked the macro.
            Expr::Return(_) | Expr::Macro(_) => {}
            Expr::Call(call) if to_compact_string(&call.func) == "Ok" => {
                call.args.iter_mut().for_each(|stream| self.exit(stream));
            }
            Expr::Call(call) if to_compact_string(&call.func) == "Err" => {}
            _ => match take_off_box(value, self.stream) {
                Some((future, boxing)) => *value = Expr::Verbatim(self.next_exit(future, &boxing)),
                None => self.has_unknown_exit = true,
            },
        }
    }

    fn next_exit(&mut self, future: &Expr, boxing: &TokenStream) -> TokenStream {
        self.is_lazy = self.total == 1 && is_async_move(future);
        let mut value = match self.stream {
            Some(declared) => code!(__rt::unboxed::<#declared, _>(#future)),
            None if self.is_lazy => code!(move || #future),
            None => code!(#future),
        };
        if self.seen + 1 < self.total {
            value = code!(__rt::left(#value));
        }
        value = (0..self.seen).fold(value, |inner, _| code!(__rt::right(#inner)));
        self.seen += 1;
        // The imports that the boxing needs must still count as used.
        code!({ let _ = || #boxing; #value })
    }
}

impl VisitMut for Exits<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        // A `return` inside these does not leave the function.
        if matches!(expression, Expr::Async(_) | Expr::Closure(_)) {
            return;
        }
        visit_mut::visit_expr_mut(self, expression);
        if let Expr::Return(syn::ExprReturn { expr: Some(value), .. }) = expression {
            self.exit(value);
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {
        self.has_attributes = true;
    }

    /// A macro that is not well known may hide a `return`.
    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        self.has_unknown_exit |= contains(&*call, &|tree, after| {
            let is_macro =
                is_punct(after.first(), '!') && matches!(after.get(1), Some(TokenTree::Group(_)));
            matches!(tree, TokenTree::Ident(name) if name == "return"
                || is_macro && !never_returns_early(name))
        });
    }
}
