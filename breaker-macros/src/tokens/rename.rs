//! Renames `self`, for the few cases where code must see another value under that name.
//!
//! Any other argument can be bound again with `let`, but `let self = …` is not Rust.

use super::{contains, formatting, is_punct, is_word};
use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::Expr;

/// Whether `code` may move `self`, because it uses more than its fields and methods.
pub fn may_move_self(code: TokenStream) -> bool {
    contains(code, &|tree, after| {
        let is_whole = !is_punct(after.first(), '.') && !is_punct(after.first(), ':');
        is_word(Some(tree), "move") || (is_word(Some(tree), "self") && is_whole)
    })
}

/// The name that takes the place of `self`.
pub fn renamed_self(receiver: &Ident) -> Ident {
    Ident::new("__self", receiver.span())
}

/// Replaces the variable `self` with [`renamed_self`]. No literal changes.
pub fn rename_self(code: TokenStream) -> TokenStream {
    rebuild(code, true, false)
}

/// Prepares code that is about to be taken apart and put together again. See [`regroup`].
pub fn keep_precedence(code: TokenStream) -> TokenStream {
    rebuild(code, false, false)
}

fn rebuild(code: TokenStream, rename: bool, in_macro: bool) -> TokenStream {
    let trees: Vec<TokenTree> = code.into_iter().collect();
    // In a nested function or an import, `self` means something else.
    let mut in_item = false;
    let mut edited = Vec::with_capacity(trees.len());
    for (index, tree) in trees.iter().enumerate() {
        let (before, after) = (&trees[..index], &trees[index + 1..]);
        in_item |= rename
            && (is_word(Some(tree), "use")
                || is_word(Some(tree), "fn") && matches!(after.first(), Some(TokenTree::Ident(_))));
        // In a macro call, `self = …` names a log field or a format argument.
        let is_label = in_macro && is_lone_equals(after.first());
        edited.push(match tree {
            TokenTree::Group(group) if in_item => {
                in_item = group.delimiter() != Delimiter::Brace;
                tree.clone()
            }
            TokenTree::Group(group) => {
                let inside = match macro_name(before).filter(|_| rename) {
                    Some(name) if name == "stringify" => group.stream(),
                    Some(name) => formatting::with_self_renamed(name, group.stream(), |code| {
                        rebuild(code, true, true)
                    }),
                    None => rebuild(group.stream(), rename, in_macro),
                };
                regroup(group, inside).into()
            }
            TokenTree::Ident(ident)
                if rename
                    && ident == "self"
                    && !in_item
                    && !is_label
                    && !is_punct(after.first(), ':') =>
            {
                renamed_self(ident).into()
            }
            _ => {
                in_item &= !is_punct(Some(tree), ';');
                tree.clone()
            }
        });
    }
    edited.into_iter().collect()
}

/// Whether this is an `=` that is not the start of `==` or `=>`.
fn is_lone_equals(tree: Option<&TokenTree>) -> bool {
    matches!(tree, Some(TokenTree::Punct(punct))
        if punct.as_char() == '=' && punct.spacing() == Spacing::Alone)
}

/// The `name` of tokens that end in `name!`. A keyword, as in `if !(…)`, is not one.
fn macro_name(before: &[TokenTree]) -> Option<&Ident> {
    let [.., TokenTree::Ident(name), TokenTree::Punct(bang)] = before else { return None };
    let is_call = bang.as_char() == '!'
        && bang.spacing() == Spacing::Alone
        && syn::parse2::<Ident>(name.to_token_stream()).is_ok();
    is_call.then_some(name)
}

/// The compiler ignores the invisible brackets around a `$fragment` once a macro has rebuilt them.
/// That would turn `$sum * 2` into `1 + 1 * 2`, so such a fragment gets real parentheses.
fn regroup(group: &Group, stream: TokenStream) -> Group {
    let binds_loosely = group.delimiter() == Delimiter::None
        && matches!(
            syn::parse2(stream.clone()),
            Ok(Expr::Binary(_)
                | Expr::Cast(_)
                | Expr::Range(_)
                | Expr::Unary(_)
                | Expr::Reference(_))
        )
        && syn::parse2::<syn::Type>(stream.clone()).is_err();
    let (delimiter, span) = if binds_loosely {
        (Delimiter::Parenthesis, super::span_at(group))
    } else {
        (group.delimiter(), group.span())
    };
    let mut rebuilt = Group::new(delimiter, stream);
    rebuilt.set_span(span);
    rebuilt
}
