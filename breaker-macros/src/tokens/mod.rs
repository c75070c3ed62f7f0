//! Reads and edits the user's code as tokens. Unlike a syntax tree, tokens reach inside macro calls.

/// Like `quote!`, for generated code. The user's code cannot see its locals, and lints skip it.
/// `code!(at tokens => …)` also makes its errors point at those tokens.
macro_rules! code {
    (at $tokens:expr => $($code:tt)*) => {
        quote::quote_spanned!($crate::tokens::span_at(&$tokens)=> $($code)*)
    };
    ($($code:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($code)*)
    };
}

mod formatting;
mod rename;

pub use formatting::never_returns_early;
pub use rename::{keep_precedence, may_move_self, rename_self, renamed_self};

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

/// The span of generated code whose errors should point at `tokens`.
pub fn span_at(tokens: &impl Spanned) -> Span {
    Span::mixed_site().located_at(tokens.span())
}

/// Braces with the span of the user's own. Coverage tools find a function's body by that span.
pub fn braced(span: Span, statements: TokenStream) -> Group {
    let mut group = Group::new(Delimiter::Brace, statements);
    group.set_span(span);
    group
}

/// The tokens inside the invisible brackets of a `macro_rules!` fragment.
pub fn strip_groups(tokens: TokenStream) -> Vec<TokenTree> {
    let trees: Vec<TokenTree> = tokens.into_iter().collect();
    match &trees[..] {
        [TokenTree::Group(group)] if group.delimiter() == Delimiter::None => {
            strip_groups(group.stream())
        }
        _ => trees,
    }
}

/// Whether `code` uses `name` as a variable, and not as a field, a method or a part of a path.
pub fn mentions_variable(code: TokenStream, name: &Ident) -> bool {
    let trees: Vec<TokenTree> = code.into_iter().collect();
    trees.iter().enumerate().any(|(index, tree)| match tree {
        TokenTree::Ident(ident) => {
            ident.unraw() == name.unraw() && is_variable(&trees[..index], &trees[index + 1..])
        }
        TokenTree::Group(group) => mentions_variable(group.stream(), name),
        TokenTree::Literal(literal) => formatting::captures(&literal.to_string(), name),
        TokenTree::Punct(_) => false,
    })
}

/// Whether any token, at any depth, passes `test`. The test also sees the tokens that follow.
pub fn contains(code: impl ToTokens, test: &impl Fn(&TokenTree, &[TokenTree]) -> bool) -> bool {
    let trees: Vec<TokenTree> = code.into_token_stream().into_iter().collect();
    trees.iter().enumerate().any(|(index, tree)| match tree {
        TokenTree::Group(group) => contains(group.stream(), test),
        _ => test(tree, &trees[index + 1..]),
    })
}

pub fn contains_word(code: impl ToTokens, word: &str) -> bool {
    contains(code, &|tree, _| is_word(Some(tree), word))
}

pub fn is_punct(tree: Option<&TokenTree>, character: char) -> bool {
    matches!(tree, Some(TokenTree::Punct(punct)) if punct.as_char() == character)
}

pub fn is_word(tree: Option<&TokenTree>, word: &str) -> bool {
    matches!(tree, Some(TokenTree::Ident(ident)) if ident == word)
}

fn is_variable(before: &[TokenTree], after: &[TokenTree]) -> bool {
    let mut before = before.iter().rev();
    let (last, second_last) = (before.next(), before.next());
    let is_member = is_punct(last, '.') && !is_punct(second_last, '.');
    let ends_path = is_punct(last, ':') && is_punct(second_last, ':');
    let is_macro = is_punct(after.first(), '!') && !is_punct(after.get(1), '=');
    !(is_member || ends_path || is_macro || is_punct(last, '\'') || is_punct(after.first(), ':'))
}
