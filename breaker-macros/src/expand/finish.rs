//! Classifies the finished call, and gives the function's value.

use super::error_text::describe;
use super::function::Expansion;
use crate::parse::{Field, strip_parens};
use crate::tokens::{rename_self, span_at};
use breaker_options::Setting;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident};
use syn::Expr;

impl Expansion<'_> {
    /// The statements that follow `let __finished = …;`.
    pub(super) fn finish(&self) -> TokenStream {
        if self.attribute.is_stream() {
            return self.finish_with_stream();
        }
        let (attribute, output) = (self.attribute, self.function.output_tokens());
        let (classified, (panic_guard, finished)) = (self.classified(), self.fail_on_panic());
        let describe = describe(&code!(__returns), self.function);
        let call = code!(#finished, #describe);
        let value = match (&self.fallback, attribute.into_error.value()) {
            (Some(fallback), _) => self.fall_back(fallback, &code!(#classified.or_cause(#call))),
            (None, Some(convert)) => {
                let convert = self.after_body(convert);
                code!(at convert => #classified.or_error_from(#convert, #call))
            }
            (None, None) => code!(at output => #classified.or_error(#call)),
        };
        let (kind, restored) = (self.kind(), &self.arguments.restored);
        code!(let __kind = #kind; #panic_guard #restored #value)
    }

    /// `__kind`, with each classifier added to it.
    pub(super) fn classified(&self) -> TokenStream {
        let mut classified = code!(at self.function.output_tokens() => __kind);
        for (option, field) in self.attribute.classifiers() {
            if let Some(classifier) = field.value() {
                let (method, classifier) =
                    (format_ident!("{option}"), self.kept_option(classifier));
                classified.extend(code!(at classifier => .#method(#classifier)));
            }
        }
        classified
    }

    /// A classifier or `into_error`. A stream keeps these, so its closures must own what they use.
    pub(super) fn kept_option(&self, code: &Expr) -> TokenStream {
        match strip_parens(code) {
            Expr::Closure(closure) if self.attribute.is_stream() && closure.capture.is_none() => {
                let capture = Some(syn::Token![move](span_at(closure)));
                self.after_body(syn::ExprClosure { capture, ..closure.clone() })
            }
            _ => self.after_body(code),
        }
    }

    /// A statement that guards the finished call against a panic in the options, if they can panic,
    /// and the expression that gives the call afterwards.
    pub(super) fn fail_on_panic(&self) -> (Option<TokenStream>, TokenStream) {
        if self.options_may_panic() {
            (Some(code!(let __finished = __finished.fail_on_panic();)), code!(__finished.release()))
        } else {
            (None, code!(__finished))
        }
    }

    /// Asks whether the return type is a `Result`. The methods differ in the error that they give
    /// if it is not.
    fn kind(&self) -> TokenStream {
        let attribute = self.attribute;
        let can_fail = attribute.timeout().is_given()
            || attribute.setting(Setting::SlowCall).is_given()
            || attribute.failure_if.is_given()
            || attribute.breaker.is_given()
            || attribute.block_static.is_some();
        let output = self.function.output_tokens();
        if self.fallback.is_none() {
            code!(at output => __returns.kind_without_fallback())
        } else if !can_fail {
            code!(at output => __returns.kind_without_failure())
        } else if attribute.ignore.is_given() {
            code!(at output => __returns.kind_with_ignore())
        } else if attribute.success_if.is_given() {
            code!(at output => __returns.kind_with_success_if())
        } else {
            code!(at output => __returns.kind())
        }
    }

    /// Whether an option runs code to make its closure, as `ignore = matcher(code)` does.
    fn options_may_panic(&self) -> bool {
        let classifiers = self.attribute.classifiers().map(|(_, field)| field);
        let fields = classifiers.into_iter().chain([&self.attribute.into_error]);
        fields
            .filter_map(Field::value)
            .any(|code| !matches!(strip_parens(code), Expr::Closure(_) | Expr::Path(_)))
    }

    /// An option's code, as it must be written once the body has taken the arguments.
    pub(super) fn after_body(&self, code: impl ToTokens) -> TokenStream {
        let code = code.into_token_stream();
        if self.arguments.receiver.is_renamed_in_options { rename_self(code) } else { code }
    }
}
