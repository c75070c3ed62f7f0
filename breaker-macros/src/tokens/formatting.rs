//! The well-known macros that take a format string, which can name `self` inside a literal.

use super::{is_punct, is_word, renamed_self, strip_groups};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Expr, LitStr, Token};

/// Where a macro takes its format string.
#[derive(Clone, Copy)]
enum FormatAt {
    Argument(usize),
    /// After any number of fields, as in `log` and `tracing`.
    AfterFields,
    /// It takes fields, and its only text is a name, as in a `tracing` span.
    Nowhere,
}

fn format_at(name: &Ident) -> Option<FormatAt> {
    Some(match name.to_string().as_str() {
        "format" | "format_args" | "print" | "println" | "eprint" | "eprintln" | "panic"
        | "todo" | "unimplemented" | "unreachable" | "anyhow" | "eyre" | "format_err" | "bail" => {
            FormatAt::Argument(0)
        }
        "write" | "writeln" | "assert" | "debug_assert" | "ensure" | "log" => FormatAt::Argument(1),
        "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" => FormatAt::Argument(2),
        "trace" | "debug" | "info" | "warn" | "error" | "event" => FormatAt::AfterFields,
        "span" | "trace_span" | "debug_span" | "info_span" | "warn_span" | "error_span" => {
            FormatAt::Nowhere
        }
        _ => return None,
    })
}

/// Whether this is a well-known macro that holds no `return`.
pub fn never_returns_early(name: &Ident) -> bool {
    name == "vec"
        || name == "matches"
        || (format_at(name).is_some() && name != "bail" && name != "ensure")
}

/// Whether a format string captures the variable `name`.
pub fn captures(format: &str, name: &Ident) -> bool {
    let (format, name) = (format.replace("{{", ""), name.unraw().to_string());
    let placeholders = format.split('{').skip(1).filter_map(|rest| rest.split_once('}'));
    placeholders.map(|(inside, _)| inside.split_once(':').unwrap_or((inside, ""))).any(
        |(argument, style)| {
            // A width or a precision is written as `name$`.
            argument.trim_end() == name || style.contains(&format!("{name}$"))
        },
    )
}

/// Applies `rename` to the input of the macro `name`, and keeps the text that it prints.
///
/// `format!("{self}")` becomes `format!("{self}", self = __self)`, and the log field `?self.id`
/// becomes `self.id = ?__self.id`.
pub fn with_self_renamed(
    name: &Ident,
    input: TokenStream,
    rename: impl Fn(TokenStream) -> TokenStream,
) -> TokenStream {
    let (format, mut renamed) = match format_at(name) {
        None => return rename(input),
        Some(FormatAt::Argument(index)) => (literal_argument(&input, index), rename(input)),
        Some(FormatAt::AfterFields) => rename_log_call(input, true, rename),
        Some(FormatAt::Nowhere) => rename_log_call(input, false, rename),
    };
    let Some(format) = format else { return renamed };
    let this = Ident::new("self", format.span());
    let trees: Vec<TokenTree> = renamed.clone().into_iter().collect();
    let is_passed = trees
        .iter()
        .skip_while(|tree| string_literal(tree).is_none_or(|text| text.value() != format.value()))
        .any(|tree| is_word(Some(tree), "self"));
    if captures(&format.value(), &this) && !is_passed {
        let (comma, value) =
            ((!is_punct(trees.last(), ',')).then(|| code!(,)), renamed_self(&this));
        renamed.extend(code!(#comma #this = #value));
    }
    renamed
}

fn literal_argument(input: &TokenStream, index: usize) -> Option<LitStr> {
    let arguments = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(input.clone()).ok()?;
    syn::parse2(arguments.get(index)?.to_token_stream()).ok()
}

fn string_literal(tree: &TokenTree) -> Option<LitStr> {
    syn::parse2(strip_groups(tree.clone().into()).into_iter().collect()).ok()
}

/// Gives the call's format string, if it has one, and the renamed input.
fn rename_log_call(
    input: TokenStream,
    takes_format: bool,
    rename: impl Fn(TokenStream) -> TokenStream,
) -> (Option<LitStr>, TokenStream) {
    let trees: Vec<TokenTree> = input.into_iter().collect();
    let is_separator = |tree: &TokenTree| is_punct(Some(tree), ',') || is_punct(Some(tree), ';');
    let (mut format, mut renamed) = (None, TokenStream::new());
    for piece in trees.split_inclusive(is_separator) {
        let (argument, separator) =
            piece.split_at(piece.len() - usize::from(piece.last().is_some_and(is_separator)));
        let mut rest = argument;
        if format.is_none() {
            if let ([only], true) = (argument, takes_format) {
                format = string_literal(only);
            }
            // A field's name is text, so it keeps its `self`.
            if let Some((label, value)) = field_named_after_self(argument) {
                renamed.extend(code!(#(#label)* =));
                rest = value;
            }
        }
        renamed.extend(rename(rest.iter().cloned().collect()));
        renamed.extend(separator.iter().cloned());
    }
    (format, renamed)
}

/// The name and the value of a log field such as `self.id`, `?self.id` or `self.id = 1`.
fn field_named_after_self(field: &[TokenTree]) -> Option<(&[TokenTree], &[TokenTree])> {
    let has_sigil = is_punct(field.first(), '?') || is_punct(field.first(), '%');
    let (label, value) = match field.iter().position(|tree| is_punct(Some(tree), '=')) {
        Some(at) => (&field[..at], &field[at + 1..]),
        None => (&field[usize::from(has_sigil)..], field),
    };
    let is_path = |tree| matches!(tree, &TokenTree::Ident(_)) || is_punct(Some(tree), '.');
    (is_word(label.first(), "self") && label.iter().all(is_path)).then_some((label, value))
}
