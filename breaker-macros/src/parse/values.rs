//! The values of settings.

use breaker_options::{Options, Setting, Value};
use quote::ToTokens;
use syn::{Expr, ExprLit, ExprUnary, Lit, Path, UnOp};

pub enum Given {
    Literal(Value),
    /// Known only once the compiler evaluates it.
    Expression(Expr),
}

impl Given {
    pub fn expression(&self) -> Option<&Expr> {
        match self {
            Self::Literal(_) => None,
            Self::Expression(expression) => Some(expression),
        }
    }
}

pub fn read(setting: Setting, value: &Expr) -> Result<Given, String> {
    let (name, example) = (setting.name(), setting.example());
    let (sign, unsigned) = match bare(value) {
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => ("-", bare(expr)),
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
        _ => return Ok(Given::Expression(value.clone())),
    };
    let value = setting.parse(&text)?;
    Options::NONE.with(setting, value).check_range(setting)?;
    Ok(Given::Literal(value))
}

/// Without the parentheses, or the invisible brackets of a `macro_rules!` fragment.
pub fn bare(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(group) => bare(&group.expr),
        Expr::Paren(parenthesised) => bare(&parenthesised.expr),
        other => other,
    }
}

/// Whether the path ends as constants and variants do, not as functions do.
pub fn is_constant_name(path: &Path) -> bool {
    path.segments.last().is_some_and(|last| {
        last.ident.to_string().trim_start_matches('_').starts_with(char::is_uppercase)
    })
}

/// A path as people write it.
pub fn spelled(path: impl ToTokens) -> String {
    path.into_token_stream().to_string().replace(' ', "")
}
