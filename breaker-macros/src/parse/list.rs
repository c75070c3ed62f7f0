//! Splits the attribute into `name = value` entries, and carries on after each mistake.

use super::values::to_compact_string;
use crate::errors::Errors;
use crate::tokens::is_punct;
use breaker_options::{Setting, suggest, unknown_option};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::parse::discouraged::Speculative;
use syn::{Expr, Lit, Token};

/// The options that are not a [`Setting`], each with an example for messages.
const OTHER_OPTIONS: &[(&str, &str)] = &[
    ("fallback", "default_value"),
    ("failure_if", "|reply| reply.is_bad()"),
    ("success_if", "|error| error.is_not_found()"),
    ("ignore", "|error| error.is_invalid_input()"),
    ("open_for", "|result| retry_after(result)"),
    ("into_error", "MyError::Breaker"),
    ("clone", "self"),
    ("stream", "true"),
    ("breaker", "SHARED"),
    ("key", "host"),
    ("name", "\"weather\""),
    ("crate", "::renamed"),
];

/// One option of the list.
pub struct Entry {
    pub name: &'static str,
    /// The name as it was written. It is empty if `name` is only a guess at a misspelt name.
    pub written: TokenStream,
    /// It is `None` after a mistake, which has been reported.
    pub value: Option<Expr>,
}

#[derive(Default)]
pub struct List {
    seen: Vec<&'static str>,
}

impl List {
    /// Reads one option and the comma after it. Gives `None` if it cannot tell which was meant.
    pub fn entry(
        &mut self,
        input: ParseStream<'_>,
        errors: &mut Errors,
    ) -> syn::Result<Option<Entry>> {
        let entry = self.entry_without_comma(input, errors)?;
        input.parse::<Option<Token![,]>>()?;
        Ok(entry)
    }

    fn entry_without_comma(
        &mut self,
        input: ParseStream<'_>,
        errors: &mut Errors,
    ) -> syn::Result<Option<Entry>> {
        if !input.peek(Ident::peek_any) {
            let first: TokenTree = input.parse()?;
            let rest = if is_punct(Some(&first), ',') {
                TokenStream::new()
            } else {
                rest_of_option(input)?
            };
            errors.at(code!(#first #rest), "expected an option, such as `max_failures = 3`");
            return Ok(None);
        }
        let written = option_name(input)?;
        let text = to_compact_string(&written).replace("r#", "");
        let Some((name, example)) = known_options().find(|(name, _)| *name == text) else {
            let names: Vec<&'static str> = known_options().map(|(name, _)| name).collect();
            errors.at(&written, unknown_option(&text, &names));
            rest_of_option(input)?;
            // The guess counts as given, so that no other option is blamed for its absence.
            let guess = suggest(&text, &names).filter(|name| !self.seen.contains(name));
            return Ok(guess.map(|name| Entry { name, written: TokenStream::new(), value: None }));
        };
        if self.seen.contains(&name) {
            errors.at(&written, format!("`{name}` is given twice; keep one"));
            return rest_of_option(input).map(|_| None);
        }
        self.seen.push(name);

        let value = value(input, errors);
        if value.is_none() {
            let rest = rest_of_option(input)?;
            errors.at(
                code!(#written #rest),
                format!(
                    "`{name}` is not followed by one value; write it as in `{name} = {example}`"
                ),
            );
        }
        Ok(Some(Entry { name, written, value }))
    }
}

/// Each option's name and example.
fn known_options() -> impl Iterator<Item = (&'static str, &'static str)> {
    let settings = Setting::ALL.into_iter().map(|setting| (setting.name(), setting.example()));
    settings.chain(OTHER_OPTIONS.iter().copied())
}

/// Reads `= value`, or reads nothing if that is not what follows.
fn value(input: ParseStream<'_>, errors: &mut Errors) -> Option<Expr> {
    let ahead = input.fork();
    let value = ahead.parse::<Token![=]>().and_then(|_| ahead.parse::<Expr>()).ok()?;
    // In `1,5s` and `1,000` the comma is a part of the value.
    let ends_here = ahead.is_empty() || (ahead.peek(Token![,]) && !ahead.peek2(Lit));
    if !ends_here {
        if !(ahead.peek(Ident::peek_any) && ahead.peek2(Token![=])) {
            return None;
        }
        errors.at(&value, "write a `,` after this, before the next option");
    }
    input.advance_to(&ahead);
    Some(value)
}

/// Reads `max-failures` as one name, so that the error can suggest `max_failures`.
fn option_name(input: ParseStream<'_>) -> syn::Result<TokenStream> {
    let mut name = Ident::parse_any(input)?.into_token_stream();
    while input.peek(Token![-]) && input.peek2(Ident::peek_any) {
        input.parse::<Token![-]>()?.to_tokens(&mut name);
        Ident::parse_any(input)?.to_tokens(&mut name);
    }
    Ok(name)
}

/// Skips to the comma before the next `name =`, or to the end.
fn rest_of_option(input: ParseStream<'_>) -> syn::Result<TokenStream> {
    let mut rest = TokenStream::new();
    loop {
        let ahead = input.fork();
        let at_comma = ahead.parse::<Token![,]>().is_ok();
        if input.is_empty()
            || (at_comma
                && (ahead.is_empty()
                    || (option_name(&ahead).is_ok()
                        && (ahead.is_empty() || ahead.peek(Token![=])))))
        {
            return Ok(rest);
        }
        input.parse::<TokenTree>()?.to_tokens(&mut rest);
    }
}
