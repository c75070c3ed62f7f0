//! Reads and edits users' code as tokens, which reaches inside their macro calls too.

use proc_macro2::{Delimiter, Group, Ident, Literal, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Expr, LitStr};

/// `quote!` for generated code: its locals are hidden from users' code, and lints skip it.
/// `code!(at tokens => …)` also makes its errors point at those tokens.
macro_rules! code {
    (at $tokens:expr => $($code:tt)*) => {
        quote::quote_spanned!(
            proc_macro2::Span::mixed_site().located_at(syn::spanned::Spanned::span(&$tokens))=>
            $($code)*
        )
    };
    ($($code:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($code)*)
    };
}

/// Whether a macro's input uses `name` as a variable: not as a field, a method or a part of a path.
pub fn macro_mentions(input: TokenStream, name: &Ident) -> bool {
    let trees: Vec<TokenTree> = input.into_iter().collect();
    trees.iter().enumerate().any(|(index, tree)| match tree {
        TokenTree::Ident(ident) => {
            ident.unraw() == *name && is_variable(&trees[..index], &trees[index + 1..])
        }
        TokenTree::Group(group) => macro_mentions(group.stream(), name),
        TokenTree::Literal(literal) => captures(literal, name),
        TokenTree::Punct(_) => false,
    })
}

/// Whether any token, at any depth, passes `test`, which also sees the tokens after it.
pub fn contains(code: impl ToTokens, test: &impl Fn(&TokenTree, &[TokenTree]) -> bool) -> bool {
    let trees: Vec<TokenTree> = code.into_token_stream().into_iter().collect();
    trees.iter().enumerate().any(|(index, tree)| match tree {
        TokenTree::Group(group) => contains(group.stream(), test),
        _ => test(tree, &trees[index + 1..]),
    })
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
    let is_macro = matches!(after.first(), Some(TokenTree::Punct(punct)) if punct.as_char() == '!')
        && !is_punct(after.get(1), '=');
    !(is_member || ends_path || is_macro || is_punct(last, '\'') || is_punct(after.first(), ':'))
}

fn is_macro_input(before: &[TokenTree]) -> bool {
    matches!(before, [.., TokenTree::Ident(name), TokenTree::Punct(bang)]
        if bang.as_char() == '!'
            && bang.spacing() == Spacing::Alone
            && syn::parse2::<Ident>(name.to_token_stream()).is_ok())
}

/// Whether this is a format string that captures `name`.
fn captures(literal: &Literal, name: &Ident) -> bool {
    let format = literal.to_string().replace("{{", "");
    [format!("{{{name}}}"), format!("{{{name}:"), format!("{name}$")]
        .iter()
        .any(|capture| format.contains(capture))
}

/// Whether `code` may move `self`, or needs more of it than its fields and methods.
pub fn may_move_self(code: TokenStream) -> bool {
    contains(code, &|tree: &TokenTree, after: &[TokenTree]| {
        let is_whole = !is_punct(after.first(), '.') && !is_punct(after.first(), ':');
        is_word(Some(tree), "move") || (is_word(Some(tree), "self") && is_whole)
    })
}

/// `self` cannot be bound anew like other arguments, so its stand-in has this name.
pub fn renamed_self(receiver: &Ident) -> Ident {
    Ident::new("__self", receiver.span())
}

pub fn rename_self(code: TokenStream) -> TokenStream {
    rebuild(code, true, false)
}

/// For code whose tokens are taken apart and put together again.
pub fn keep_precedence(code: TokenStream) -> TokenStream {
    rebuild(code, false, false)
}

fn rebuild(code: TokenStream, rename: bool, in_macro: bool) -> TokenStream {
    let trees: Vec<TokenTree> = code.into_iter().collect();
    // A nested function or import has a `self` of its own.
    let mut in_item = false;
    let mut edited = TokenStream::new();
    for (index, tree) in trees.iter().enumerate() {
        let (before, after) = (&trees[..index], &trees[index + 1..]);
        in_item |= is_word(Some(tree), "use")
            || (is_word(Some(tree), "fn") && matches!(after.first(), Some(TokenTree::Ident(_))));
        match tree {
            TokenTree::Group(group) if in_item => {
                in_item = group.delimiter() != Delimiter::Brace;
                tree.to_tokens(&mut edited);
            }
            TokenTree::Group(group) => {
                regroup(group, rebuild(group.stream(), rename, in_macro || is_macro_input(before)))
                    .to_tokens(&mut edited)
            }
            // In a macro, `self = …` names a tracing field.
            TokenTree::Ident(ident)
                if rename
                    && ident == "self"
                    && !in_item
                    && !is_punct(after.first(), ':')
                    && !(in_macro && is_lone_equals(after.first())) =>
            {
                renamed_self(ident).to_tokens(&mut edited)
            }
            TokenTree::Literal(literal) if in_macro && rename => {
                rename_capture(literal).to_tokens(&mut edited)
            }
            _ => {
                in_item &= !is_punct(Some(tree), ';');
                tree.to_tokens(&mut edited);
            }
        }
    }
    edited
}

fn is_lone_equals(tree: Option<&TokenTree>) -> bool {
    matches!(tree, Some(TokenTree::Punct(punct))
        if punct.as_char() == '=' && punct.spacing() == Spacing::Alone)
}

/// The compiler ignores the invisible brackets round a `$fragment` once a macro has rebuilt them,
/// which would turn `$sum * 2` into `1 + 1 * 2`.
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
    let mut rebuilt =
        Group::new(if binds_loosely { Delimiter::Parenthesis } else { group.delimiter() }, stream);
    rebuilt.set_span(if binds_loosely {
        proc_macro2::Span::mixed_site().located_at(group.span())
    } else {
        group.span()
    });
    rebuilt
}

fn rename_capture(literal: &Literal) -> Literal {
    let Ok(format) = syn::parse2::<LitStr>(literal.to_token_stream()).map(|format| format.value())
    else {
        return literal.clone();
    };
    let pieces: Vec<String> = format
        .split("{{")
        .map(|piece| piece.replace("{self}", "{__self}").replace("{self:", "{__self:"))
        .collect();
    let renamed = pieces.join("{{");
    if renamed == format { literal.clone() } else { LitStr::new(&renamed, literal.span()).token() }
}
