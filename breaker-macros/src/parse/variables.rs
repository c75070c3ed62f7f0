//! Whether an option's code uses one of the function's variables.

use super::params::bindings;
use crate::tokens::mentions_variable;
use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Expr, Pat};

/// A field, a part of a path, and a variable that the code binds itself do not count.
pub fn uses_variable(code: &Expr, name: &Ident) -> bool {
    let mut search = Search { name: name.unraw(), shadowed: false, found: false };
    search.visit_expr(code);
    search.found
}

struct Search {
    name: Ident,
    shadowed: bool,
    found: bool,
}

impl Search {
    fn scope(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.shadowed;
        visit(self);
        self.shadowed = outer;
    }

    /// The value is visited first, because it cannot see the new binding.
    fn bind(&mut self, pattern: &Pat, value: &Expr) {
        self.visit_expr(value);
        self.visit_pat(pattern);
    }
}

impl Visit<'_> for Search {
    fn visit_expr(&mut self, code: &Expr) {
        match code {
            Expr::Path(path) => {
                self.found |= !self.shadowed
                    && path.path.get_ident().is_some_and(|ident| ident.unraw() == self.name)
            }
            Expr::Let(test) => self.bind(&test.pat, &test.expr),
            Expr::If(choice) => {
                self.scope(|search| {
                    search.visit_expr(&choice.cond);
                    search.visit_block(&choice.then_branch);
                });
                choice.else_branch.iter().for_each(|(_, otherwise)| self.visit_expr(otherwise));
            }
            Expr::ForLoop(each) => self.scope(|search| {
                search.bind(&each.pat, &each.expr);
                search.visit_block(&each.body);
            }),
            Expr::Closure(_) | Expr::While(_) => {
                self.scope(|search| visit::visit_expr(search, code))
            }
            _ => visit::visit_expr(self, code),
        }
    }

    fn visit_pat(&mut self, pattern: &Pat) {
        self.shadowed |= bindings(pattern).iter().any(|binding| binding.ident.unraw() == self.name);
        // This visits a match arm's guard, which syn keeps inside the pattern.
        visit::visit_pat(self, pattern);
    }

    fn visit_local(&mut self, local: &syn::Local) {
        local.init.iter().for_each(|init| self.visit_local_init(init));
        self.visit_pat(&local.pat);
    }

    fn visit_block(&mut self, block: &syn::Block) {
        self.scope(|search| visit::visit_block(search, block));
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.scope(|search| visit::visit_arm(search, arm));
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.found |= !self.shadowed && mentions_variable(call.tokens.clone(), &self.name);
    }
}
