//! Calls the fallback, and turns what it gives into the function's value.

use super::arguments::Offered;
use super::function::Expansion;
use super::locals::Locals;
use crate::parse::{Body, Fallback, is_constant_name, strip_parens, to_compact_string};
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::Expr;

impl Expansion<'_> {
    /// For `fallback = path`, binds `__fallback` and its `__shape`, which says whether it takes the
    /// receiver, the arguments and the cause.
    pub(super) fn bind_shape(&self, locals: &mut Locals) -> TokenStream {
        let Some(Fallback::Path(path)) = self.fallback else { return TokenStream::new() };
        let arguments = self.arguments.offered.as_ref().map_or_else(
            || code!(__rt::NoArguments),
            |offered| tuple(offered.iter().map(|argument| &argument.before_body)),
        );
        let (fallback, function) = if self.is_lazy(path) {
            (code!(|| #path), code!(__rt::output_of(&__fallback)))
        } else {
            (code!(#path), code!(&__fallback))
        };
        let offer = match &self.arguments.receiver.offered {
            Some(Offered { before_body: this, .. }) => {
                code!(__rt::offer_to_method::<&Self, _, _, _, _>(#function, #this, #arguments))
            }
            None => code!(__rt::offer(#function, #arguments)),
        };
        let shape = if may_be_constant(path) {
            code!(at path => #offer.shape_or_constant())
        } else {
            code!(at path => #offer.shape())
        };
        let always = TokenStream::new();
        let fallback = locals.bind(&always, code!(__fallback), fallback);
        let shape = locals.bind(&always, code!(__shape), shape);
        code!(#fallback #shape)
    }

    /// Whether `__fallback` is a closure that gives the path. A constant is then made only when it
    /// is needed, and a returned future does not capture a generic function's types.
    fn is_lazy(&self, path: &Expr) -> bool {
        may_be_constant(path) || matches!(self.function.body, Body::ReturnsFuture { .. })
    }

    /// `classified` gives `Ok` with the function's value, or `Err` with the cause.
    pub(super) fn fall_back(
        &self,
        fallback: &Fallback<'_>,
        classified: &TokenStream,
    ) -> TokenStream {
        let (written, takes_cause, output) = match fallback {
            Fallback::Path(path) => (path.to_token_stream(), true, self.call_path(path)),
            Fallback::Closure(closure) => {
                let (code, takes_cause) = (self.after_body(closure), !closure.inputs.is_empty());
                let output = if !takes_cause {
                    code!((#code)())
                } else if closure.asyncness.is_none() && is_result(&closure.body) {
                    code!(at code => __returns.apply(__cause, #code))
                } else {
                    code!(at code => __rt::apply(__cause, #code))
                };
                (code, takes_cause, output)
            }
            Fallback::Expression(expression) => {
                let code = self.after_body(expression);
                // With its type known, the value inside `Ok(…)` can coerce.
                let output = if is_result(expression) {
                    code!(at code => __returns.exactly(#code))
                } else {
                    code
                };
                (expression.to_token_stream(), false, output)
            }
        };
        let is_literal = matches!(fallback, Fallback::Expression(code) if matches!(strip_parens(code), Expr::Lit(_)));
        // As one branch of two, the fallback may panic without a warning about unreachable code.
        let output =
            if is_literal { output } else { code!(if false { __rt::never() } else { #output }) };
        let fit = if takes_cause {
            // The fallback's future may borrow the receiver, so that is declared outside the match.
            let receiver =
                self.arguments.receiver.offered.iter().map(|offered| &offered.after_body);
            let declared = receiver.clone().map(|_| code!(let mut __receiver;));
            code! {
                #(#declared)*
                let (__fit, __output) = match #classified {
                    __rt::Ok(__value) => return __value,
                    __rt::Err(__cause) => {
                        #(__receiver = __rt::Some(#receiver);)*
                        let __output = #output;
                        __kind.fit(__output)
                    }
                };
            }
        } else {
            // This drops the cause before the expression, which may `await`.
            code! {
                if let __rt::Ok(__value) = #classified { return __value; }
                let (__fit, __output) = __kind.fit(#output);
            }
        };
        let now = code!(at written => __fit.now(__output));
        let value = if is_literal || matches!(self.function.body, Body::Sync) {
            now
        } else {
            let now_or_later = code!(at written => __fit.now_or_later(__output));
            code! {
                let __later = match #now_or_later {
                    __rt::MaybeAsync::Now(__value) => return __value,
                    __rt::MaybeAsync::Later(__later) => __later,
                };
                let (__fit, __output) = __kind.fit(__later.await);
                #now
            }
        };
        code!(#fit #value)
    }

    fn call_path(&self, path: &Expr) -> TokenStream {
        let fallback = if self.is_lazy(path) { code!(__fallback()) } else { code!(__fallback) };
        let receiver = if self.arguments.receiver.offered.is_some() {
            code!(__shape.receiver.pass(&mut __receiver, __rt::Dispatch::<0, Self>::NEW))
        } else {
            code!(())
        };
        let offered = self.arguments.offered.iter().flatten();
        let arguments = tuple(offered.map(|argument| &argument.after_body));
        code!(at path => __shape.call(#fallback, #receiver, #arguments, __cause))
    }
}

fn may_be_constant(path: &Expr) -> bool {
    matches!(strip_parens(path), Expr::Path(path) if is_constant_name(&path.path))
}

/// Whether the expression is `Ok(…)` or `Err(…)`.
fn is_result(expression: &Expr) -> bool {
    matches!(strip_parens(expression), Expr::Call(call)
        if ["Ok", "Err"].contains(&to_compact_string(&call.func).as_str()))
}

fn tuple<'a>(elements: impl Iterator<Item = &'a TokenStream>) -> TokenStream {
    code!((#(#elements,)*))
}
