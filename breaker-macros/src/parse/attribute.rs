//! The attribute's option list.

use super::values::{self, Given, bare};
use super::variables::uses_variable;
use crate::errors::Errors;
use crate::tokens::{self, is_punct};
use breaker_options::{Callers, Setting, suggest, unknown_option};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Lit, Path, Token};

/// The options that hold code, each with a value to show in messages.
const CODE_OPTIONS: [(&str, &str); 9] = [
    ("fallback", "default_value"),
    ("failure_if", "|reply| reply.is_bad()"),
    ("ignore", "|error| error.is_not_found()"),
    ("open_for", "|result| retry_after(result)"),
    ("into_error", "MyError::Breaker"),
    ("breaker", "SHARED"),
    ("key", "host"),
    ("name", "\"weather\""),
    ("crate", "::renamed"),
];

pub struct Attribute {
    pub tokens: TokenStream,
    /// Each option that was given or evidently meant, with its name as written.
    written: Vec<(&'static str, TokenStream)>,
    pub settings: Vec<(Setting, Given)>,
    code: Vec<(&'static str, Expr)>,
    pub runtime: TokenStream,
}

pub enum Fallback<'a> {
    /// A function or a constant; which, only its type can tell.
    Path(&'a Expr),
    Closure(&'a syn::ExprClosure),
    Expression(&'a Expr),
}

impl Attribute {
    pub fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut attribute = Self {
            tokens: tokens.clone(),
            written: Vec::new(),
            settings: Vec::new(),
            code: Vec::new(),
            runtime: code!(::breaker_runtime),
        };
        let list = |input: ParseStream<'_>| {
            while !input.is_empty() {
                attribute.parse_option(input, errors)?;
                input.parse::<Option<Token![,]>>()?;
            }
            Ok(())
        };
        if let Err(error) = list.parse2(tokens::keep_precedence(tokens.clone())) {
            errors.at(tokens, error);
        }
        attribute
    }

    /// The name of this option as written, if it was given. Its value may have been refused.
    pub fn written(&self, option: &str) -> Option<&TokenStream> {
        self.written.iter().find(|(name, _)| *name == option).map(|(_, written)| written)
    }

    pub fn setting(&self, wanted: Setting) -> Option<&Given> {
        self.settings.iter().find(|(setting, _)| *setting == wanted).map(|(_, given)| given)
    }

    /// The calls that reach the breaker of a function with these options.
    pub fn callers(&self) -> Callers {
        match (self.written("breaker"), self.written("key")) {
            (Some(_), _) => Callers::TimeoutOnly,
            (None, Some(_)) => Callers::Keyed,
            (None, None) => Callers::Unkeyed,
        }
    }

    pub fn code(&self, option: &str) -> Option<&Expr> {
        self.code.iter().find(|(name, _)| *name == option).map(|(_, code)| code)
    }

    /// `is_argument` tells a path from the name of one of the function's arguments.
    pub fn fallback(&self, is_argument: impl Fn(&Ident) -> bool) -> Option<Fallback<'_>> {
        self.code("fallback").map(|code| match bare(code) {
            Expr::Path(path) if !path.path.get_ident().is_some_and(is_argument) => {
                Fallback::Path(code)
            }
            Expr::Closure(closure) => Fallback::Closure(closure),
            _ => Fallback::Expression(code),
        })
    }

    /// Whether code that runs after the body uses the variable `name`.
    pub fn uses_after_body(&self, name: &Ident) -> bool {
        ["fallback", "failure_if", "ignore", "open_for", "into_error"]
            .iter()
            .filter_map(|option| self.code(option))
            .any(|code| uses_variable(code, name))
    }

    pub fn uses(&self, name: &Ident) -> bool {
        let timeout = self.setting(Setting::Timeout).and_then(Given::expression);
        self.uses_after_body(name)
            || [self.code("key"), self.code("breaker"), timeout]
                .into_iter()
                .flatten()
                .any(|code| uses_variable(code, name))
    }

    fn parse_option(&mut self, input: ParseStream<'_>, errors: &mut Errors) -> syn::Result<()> {
        if !input.peek(Ident::peek_any) {
            let first: TokenTree = input.parse()?;
            let rest = if is_punct(Some(&first), ',') {
                TokenStream::new()
            } else {
                rest_of_option(input)?
            };
            errors.at(code!(#first #rest), "expected an option, such as `max_failures = 3`");
            return Ok(());
        }
        let written = option_name(input)?;
        let text = written.to_string().replace(' ', "").replace("r#", "");
        let known: Vec<&'static str> = Setting::ALL
            .map(Setting::name)
            .into_iter()
            .chain(CODE_OPTIONS.map(|(name, _)| name))
            .collect();
        let Some(name) = known.iter().copied().find(|name| *name == text) else {
            errors.at(&written, unknown_option(&text, &known));
            // So that no other option is blamed for this one's absence.
            self.written.extend(suggest(&text, &known).map(|name| (name, TokenStream::new())));
            return rest_of_option(input).map(drop);
        };
        if self.written(name).is_some_and(|earlier| !earlier.is_empty()) {
            errors.at(&written, format!("`{name}` is given twice; keep one"));
            return rest_of_option(input).map(drop);
        }
        self.written.insert(0, (name, written.clone()));

        let setting = Setting::named(name);
        let example = setting
            .map(Setting::example)
            .or(CODE_OPTIONS
                .iter()
                .find(|(option, _)| *option == name)
                .map(|(_, example)| *example))
            .unwrap_or_default();
        let ahead = input.fork();
        let value = ahead.parse::<Token![=]>().and_then(|_| ahead.parse::<Expr>()).ok();
        let forgot_comma = ahead.peek(Ident::peek_any) && ahead.peek2(Token![=]);
        // `1,5s` and `1,000` go on after what looks like their end.
        let ends_here = ahead.is_empty() || (ahead.peek(Token![,]) && !ahead.peek2(Lit));
        let Some(value) = value.filter(|_| ends_here || forgot_comma) else {
            let rest = rest_of_option(input)?;
            errors.at(
                code!(#written #rest),
                format!(
                    "`{name}` is not followed by one value; write it as in `{name} = {example}`"
                ),
            );
            return Ok(());
        };
        input.advance_to(&ahead);
        if forgot_comma {
            errors.at(&value, "write a `,` after this, before the next option");
        }
        let outcome = match setting {
            Some(setting) => {
                values::read(setting, &value).map(|given| self.settings.push((setting, given)))
            }
            None => self.set_code(name, &value),
        };
        outcome.unwrap_or_else(|message| errors.at(value, message));
        Ok(())
    }

    fn set_code(&mut self, name: &'static str, value: &Expr) -> Result<(), String> {
        match (name, bare(value)) {
            ("name", Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. })) => {
                breaker_options::check_name(&text.value())?
            }
            ("crate", Expr::Path(path))
                if syn::parse2::<syn::ItemUse>(code!(use #path;)).is_ok() =>
            {
                self.runtime = path.to_token_stream()
            }
            (_, value) => misuse(name, value).map_or(Ok(()), Err)?,
        }
        self.code.push((name, value.clone()));
        Ok(())
    }
}

/// What to write instead, if this is a kind of expression that the option cannot mean.
fn misuse(name: &str, value: &Expr) -> Option<String> {
    let fixed_key = "a fixed `key` would never tell two calls apart";
    Some(match (name, value) {
        ("name", Expr::Path(path)) if !values::is_constant_name(&path.path) => {
            format!("`name` needs quotes; write `name = \"{}\"`", values::spelled(path))
        }
        ("crate", _) => "`crate` takes a path without quotes, as in `crate = ::renamed`".into(),
        ("breaker", Expr::Lit(_)) => format!(
            "breakers are shared through a static, not by name; \
             declare `#[circuit_breaker] static SHARED: Breaker;` and write `{name} = SHARED`"
        ),
        ("key", Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }))
            if syn::parse_str::<Path>(&text.value()).is_ok() =>
        {
            format!("{fixed_key}; to key by an argument, write `key = {}`", text.value())
        }
        ("key", Expr::Lit(_)) => format!("{fixed_key}; name an argument, as in `key = host`"),
        ("key", Expr::Closure(_)) => format!(
            "`{name}` is an expression over the arguments, not a closure; \
             write it as in `{name} = request.host`"
        ),
        ("fallback", Expr::Closure(closure)) if closure.inputs.len() > 1 => format!(
            "a {name} closure takes only the cause; \
             write `|cause| …`, and name the arguments inside it"
        ),
        ("failure_if" | "ignore" | "open_for" | "into_error", Expr::Lit(_)) => {
            format!("`{name}` takes a closure or a function, without quotes")
        }
        _ => return None,
    })
}

/// Takes `max-failures` as one name, so that it can be corrected as one.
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
