//! The attribute's options, each in a field of its own type.

use super::list::{Entry, List};
use super::values::{self, SettingValue, strip_parens};
use super::variables::uses_variable;
use crate::errors::Errors;
use crate::tokens::keep_precedence;
use breaker_options::{Callers, Setting};
use proc_macro2::{Group, Ident, TokenStream};
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Token};

#[derive(Default)]
pub struct Attribute {
    /// The whole list, as it was written.
    pub tokens: TokenStream,
    /// Indexed by [`Setting`].
    settings: [Field<SettingValue>; Setting::ALL.len()],
    pub fallback: Field<Expr>,
    pub failure_if: Field<Expr>,
    pub success_if: Field<Expr>,
    pub ignore: Field<Expr>,
    pub open_for: Field<Expr>,
    pub into_error: Field<Expr>,
    pub clone: Field<Vec<Ident>>,
    pub stream: Field<bool>,
    pub breaker: Field<Expr>,
    pub key: Field<Expr>,
    pub name: Field<Expr>,
    runtime: Field<TokenStream>,
    /// For a method of a guarded `impl`: the static that holds the block's breaker.
    pub block_static: Option<Ident>,
}

/// One option, which may be absent, given with a mistake, or given with a value.
#[derive(Clone)]
pub struct Field<T> {
    /// The name as it was written. It is empty if it was misspelt.
    written: Option<TokenStream>,
    value: Option<T>,
    /// Whether a method has it from its `impl`.
    pub is_inherited: bool,
}

impl<T> Default for Field<T> {
    fn default() -> Self {
        Self { written: None, value: None, is_inherited: false }
    }
}

impl<T> Field<T> {
    pub fn is_given(&self) -> bool {
        self.written.is_some()
    }

    pub fn value(&self) -> Option<&T> {
        self.value.as_ref()
    }

    /// Reports a mistake at the option's name, if it was given. A misspelt one has had its error.
    pub fn refuse(&self, errors: &mut Errors, message: impl std::fmt::Display) {
        if let Some(written) = self.written.as_ref().filter(|written| !written.is_empty()) {
            errors.at(written, message);
        }
    }

    fn read(
        entry: Entry,
        errors: &mut Errors,
        read: impl Fn(&str, &Expr) -> Result<T, String>,
    ) -> Self {
        let value = entry.value.and_then(|value| {
            read(entry.name, &value).map_err(|message| errors.at(value, message)).ok()
        });
        Self { written: Some(entry.written), value, is_inherited: false }
    }

    fn inherit(&mut self, from_block: Self) {
        if !self.is_given() && from_block.is_given() {
            *self = Self { is_inherited: true, ..from_block };
        }
    }
}

pub enum Fallback<'a> {
    /// A function or a constant. Only its type can tell which.
    Path(&'a Expr),
    Closure(&'a syn::ExprClosure),
    Expression(&'a Expr),
}

impl Attribute {
    pub fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut attribute = Self { tokens: tokens.clone(), ..Self::default() };
        let parser = |input: ParseStream<'_>| {
            // An `impl` puts `@STATIC(its options)` before the options of each marked method.
            let block = match input.parse::<Option<Token![@]>>()? {
                Some(_) => Some((input.parse::<Ident>()?, input.parse::<Group>()?)),
                None => None,
            };
            let mut list = List::default();
            while !input.is_empty() {
                if let Some(entry) = list.entry(input, errors)? {
                    attribute.set(entry, errors);
                }
            }
            if let Some((block_static, options)) = block {
                attribute.block_static = Some(block_static);
                attribute.inherit(Self::parse(options.stream(), errors));
            }
            Ok(())
        };
        if let Err(error) = parser.parse2(keep_precedence(tokens.clone())) {
            errors.at(tokens, error);
        }
        attribute
    }

    fn set(&mut self, entry: Entry, errors: &mut Errors) {
        if let Some(setting) = Setting::named(entry.name) {
            self.settings[setting as usize] =
                Field::read(entry, errors, |_, value| values::setting(setting, value));
            return;
        }
        match entry.name {
            "fallback" => self.fallback = Field::read(entry, errors, values::fallback),
            "failure_if" => self.failure_if = Field::read(entry, errors, values::function),
            "success_if" => self.success_if = Field::read(entry, errors, values::function),
            "ignore" => self.ignore = Field::read(entry, errors, values::function),
            "open_for" => self.open_for = Field::read(entry, errors, values::function),
            "into_error" => self.into_error = Field::read(entry, errors, values::function),
            "clone" => self.clone = Field::read(entry, errors, values::cloned),
            "stream" => self.stream = Field::read(entry, errors, values::stream),
            "breaker" => self.breaker = Field::read(entry, errors, values::breaker),
            "key" => self.key = Field::read(entry, errors, values::key),
            "name" => self.name = Field::read(entry, errors, values::name),
            "crate" => self.runtime = Field::read(entry, errors, values::runtime),
            other => unreachable!("the option `{other}` has no field"),
        }
    }

    /// Takes the call options of the method's `impl`, except those that the method gives itself.
    fn inherit(&mut self, block: Self) {
        self.settings[Setting::Timeout as usize].inherit(block.timeout().clone());
        // Both say what a refused call returns, so either one replaces the other.
        if !self.fallback.is_given() && !self.into_error.is_given() {
            self.fallback.inherit(block.fallback);
            self.into_error.inherit(block.into_error);
        }
        self.failure_if.inherit(block.failure_if);
        self.success_if.inherit(block.success_if);
        self.ignore.inherit(block.ignore);
        self.open_for.inherit(block.open_for);
        self.clone.inherit(block.clone);
        self.stream.inherit(block.stream);
        self.breaker.inherit(block.breaker);
        self.key.inherit(block.key);
        self.runtime.inherit(block.runtime);
    }

    pub fn setting(&self, setting: Setting) -> &Field<SettingValue> {
        &self.settings[setting as usize]
    }

    pub fn timeout(&self) -> &Field<SettingValue> {
        self.setting(Setting::Timeout)
    }

    /// The settings that this item's own breaker holds. A `timeout` is among them only as a
    /// literal, which overrides can replace. An expression is evaluated at each call.
    pub fn declared_settings(&self) -> impl Iterator<Item = (Setting, &SettingValue)> {
        Setting::ALL.into_iter().filter_map(|setting| {
            let field = self.setting(setting);
            let value = field.value().filter(|_| !field.is_inherited)?;
            (setting != Setting::Timeout || value.expression().is_none())
                .then_some((setting, value))
        })
    }

    /// Each classifier's name and field.
    pub fn classifiers(&self) -> [(&'static str, &Field<Expr>); 4] {
        [
            ("failure_if", &self.failure_if),
            ("success_if", &self.success_if),
            ("ignore", &self.ignore),
            ("open_for", &self.open_for),
        ]
    }

    /// The path of the `breaker-runtime` crate.
    pub fn runtime(&self) -> TokenStream {
        self.runtime.value().cloned().unwrap_or_else(|| code!(::breaker_runtime))
    }

    /// The calls that reach the breaker of a function with these options.
    pub fn callers(&self) -> Callers {
        if self.breaker.is_given() || self.block_static.is_some() {
            Callers::TimeoutOnly
        } else if self.key.is_given() {
            Callers::Keyed
        } else {
            Callers::Unkeyed
        }
    }

    /// `is_argument` tells the name of one of the function's arguments from any other path.
    pub fn fallback_form(&self, is_argument: impl Fn(&Ident) -> bool) -> Option<Fallback<'_>> {
        self.fallback.value().map(|code| match strip_parens(code) {
            Expr::Path(path) if !path.path.get_ident().is_some_and(is_argument) => {
                Fallback::Path(code)
            }
            Expr::Closure(closure) => Fallback::Closure(closure),
            _ => Fallback::Expression(code),
        })
    }

    pub fn is_stream(&self) -> bool {
        self.stream.value() == Some(&true)
    }

    /// Whether `clone` names this argument.
    pub fn clones(&self, name: &Ident) -> bool {
        self.clone.value().is_some_and(|names| names.contains(name))
    }

    /// Whether an option that runs after the body uses the variable `name`.
    pub fn uses_after_body(&self, name: &Ident) -> bool {
        let classifiers = self.classifiers().map(|(_, field)| field);
        let fields = classifiers.into_iter().chain([&self.fallback, &self.into_error]);
        fields.filter_map(Field::value).any(|code| uses_variable(code, name))
    }

    /// Whether any option uses the variable `name`.
    pub fn uses(&self, name: &Ident) -> bool {
        let timeout = self.timeout().value().and_then(SettingValue::expression);
        let before_body = [self.key.value(), self.breaker.value(), timeout];
        before_body.into_iter().flatten().any(|code| uses_variable(code, name))
            || self.uses_after_body(name)
    }
}
