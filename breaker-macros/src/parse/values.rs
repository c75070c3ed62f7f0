//! Reads the value of each kind of option. An `Err` is the message for the user.

use breaker_options::{Options, Setting, Value};
use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{Expr, ExprLit, ExprUnary, Lit, Path, UnOp};

#[derive(Clone)]
pub enum SettingValue {
    Literal(Value),
    /// Its value is not known until the compiler evaluates it.
    Expression(Expr),
}

impl SettingValue {
    pub fn expression(&self) -> Option<&Expr> {
        match self {
            Self::Literal(_) => None,
            Self::Expression(expression) => Some(expression),
        }
    }
}

pub fn setting(setting: Setting, value: &Expr) -> Result<SettingValue, String> {
    let (name, example) = (setting.name(), setting.example());
    let (sign, unsigned) = match strip_parens(value) {
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => ("-", strip_parens(expr)),
        other => ("", other),
    };
    let number = |digits: &str, suffix: &str| {
        let is_type = suffix.starts_with(['u', 'i', 'f']) && suffix != "us";
        if suffix.is_empty() || is_type {
            Ok(format!("{sign}{digits}"))
        } else if setting.is_duration() || setting == Setting::Window {
            Err(format!("a duration needs quotes; write `{name} = \"{digits}{suffix}\"`"))
        } else {
            Err(format!("`{name}` takes no unit; write it as in `{name} = {example}`"))
        }
    };
    let text = match unsigned {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => format!("{sign}{}", text.value()),
        Expr::Lit(ExprLit { lit: Lit::Int(whole), .. }) => {
            number(whole.base10_digits(), whole.suffix())?
        }
        Expr::Lit(ExprLit { lit: Lit::Float(float), .. }) => {
            number(float.base10_digits(), float.suffix())?
        }
        Expr::Lit(other) => format!("{sign}{}", other.to_token_stream()),
        _ if setting.is_fraction() || setting == Setting::Fleet => {
            return Err(format!("`{name}` takes a literal; write it as in `{name} = {example}`"));
        }
        _ => return Ok(SettingValue::Expression(value.clone())),
    };
    let value = setting.parse(&text)?;
    Options::NONE.with(setting, value).check_range(setting)?;
    Ok(SettingValue::Literal(value))
}

pub fn fallback(_: &str, value: &Expr) -> Result<Expr, String> {
    match strip_parens(value) {
        Expr::Closure(closure) if closure.inputs.len() > 1 => Err("a fallback closure takes only \
            the cause; write `|cause| …`, and name the arguments inside it"
            .into()),
        _ => Ok(value.clone()),
    }
}

/// The value of a classifier or of `into_error`.
pub fn function(name: &str, value: &Expr) -> Result<Expr, String> {
    match strip_parens(value) {
        Expr::Lit(_) => Err(format!("`{name}` takes a closure or a function, without quotes")),
        _ => Ok(value.clone()),
    }
}

pub fn breaker(_: &str, value: &Expr) -> Result<Expr, String> {
    match strip_parens(value) {
        Expr::Lit(_) => Err("breakers are shared through a static, not by name; declare \
            `#[circuit_breaker] static SHARED: Breaker;` and write `breaker = SHARED`"
            .into()),
        _ => Ok(value.clone()),
    }
}

pub fn key(_: &str, value: &Expr) -> Result<Expr, String> {
    let fixed = "a fixed `key` would never tell two calls apart";
    Err(match strip_parens(value) {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. })
            if syn::parse_str::<Path>(&text.value()).is_ok() =>
        {
            format!("{fixed}; to key by an argument, write `key = {}`", text.value())
        }
        Expr::Lit(_) => format!("{fixed}; name an argument, as in `key = host`"),
        Expr::Closure(_) => "`key` is an expression over the arguments, not a closure; write it \
            as in `key = request.host`"
            .into(),
        _ => return Ok(value.clone()),
    })
}

pub fn name(_: &str, value: &Expr) -> Result<Expr, String> {
    match strip_parens(value) {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
            breaker_options::check_name(&text.value())?
        }
        Expr::Lit(_) => return Err("`name` takes text; write it as in `name = \"weather\"`".into()),
        Expr::Path(path) if !is_constant_name(&path.path) => {
            let text = to_compact_string(path);
            return Err(format!("`name` needs quotes; write `name = \"{text}\"`"));
        }
        _ => {}
    }
    Ok(value.clone())
}

/// The arguments in `clone = self` or `clone = (self, pool)`.
pub fn cloned(_: &str, value: &Expr) -> Result<Vec<Ident>, String> {
    let usage =
        "`clone` takes the names of arguments, as in `clone = self` or `clone = (self, pool)`";
    let elements = match strip_parens(value) {
        Expr::Tuple(tuple) if !tuple.elems.is_empty() => tuple.elems.iter().collect(),
        single => vec![single],
    };
    let mut names = Vec::new();
    for element in elements {
        let Expr::Path(path) = strip_parens(element) else { return Err(usage.into()) };
        let name = path.path.get_ident().ok_or(usage)?;
        if names.contains(name) {
            return Err(format!("`clone` names `{name}` twice; keep one"));
        }
        names.push(name.clone());
    }
    Ok(names)
}

pub fn stream(_: &str, value: &Expr) -> Result<bool, String> {
    match strip_parens(value) {
        Expr::Lit(ExprLit { lit: Lit::Bool(on), .. }) if on.value && !cfg!(feature = "stream") => {
            Err("`stream` needs the `stream` feature of breaker-runtime; turn it on in Cargo.toml"
                .into())
        }
        Expr::Lit(ExprLit { lit: Lit::Bool(on), .. }) => Ok(on.value),
        _ => Err("`stream` takes `true` or `false`, without quotes; write `stream = true`".into()),
    }
}

pub fn runtime(_: &str, value: &Expr) -> Result<TokenStream, String> {
    match strip_parens(value) {
        Expr::Path(path) if syn::parse2::<syn::ItemUse>(code!(use #path;)).is_ok() => {
            Ok(path.to_token_stream())
        }
        _ => Err("`crate` takes a path without quotes, as in `crate = ::renamed`".into()),
    }
}

/// Removes parentheses, and the invisible brackets of a `macro_rules!` fragment.
pub fn strip_parens(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(group) => strip_parens(&group.expr),
        Expr::Paren(parenthesised) => strip_parens(&parenthesised.expr),
        other => other,
    }
}

pub fn path_ends_in(path: &Path, name: &str) -> bool {
    path.segments.last().is_some_and(|last| last.ident == name)
}

/// Whether the path's last part starts with a capital, as constants and variants do.
pub fn is_constant_name(path: &Path) -> bool {
    path.segments.last().is_some_and(|last| {
        last.ident.to_string().trim_start_matches('_').starts_with(char::is_uppercase)
    })
}

/// A path as people write it, without spaces between its tokens.
pub fn to_compact_string(path: impl ToTokens) -> String {
    path.into_token_stream().to_string().replace(' ', "")
}
