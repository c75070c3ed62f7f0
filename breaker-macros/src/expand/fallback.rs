//! Calls the fallback, and makes the function's value of its answer.

use super::Expansion;
use crate::parse::{Body, Fallback, Passing, bare, is_constant_name, spelled};
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::Expr;

impl Expansion<'_> {
    /// For `fallback = path`, binds `__shape`: which of the receiver, arguments and cause it takes.
    pub(super) fn shape(&self) -> TokenStream {
        let Some(Fallback::Path(path)) = self.fallback else {
            return TokenStream::new();
        };
        let receiver = self.arguments.offered_receiver.as_ref().map_or_else(
            || code!(__rt::Absent),
            |(this, _)| code!(__rt::Given::<_, &Self>::new(#this)),
        );
        let arguments = self.arguments.offered.as_ref().map_or_else(
            || code!(__rt::Absent),
            |offered| tuple(offered.iter().map(|(now, _)| now)),
        );
        let shape = self.find_shape(path);
        // A closure, so that a constant is made only when it is needed.
        code! {
            let __fallback = || #path;
            let __offer = __rt::Probe::NEW;
            if false { match __offer.offer(__fallback, #receiver, #arguments) {} }
            let __shape = #shape;
        }
    }

    /// A path that is spelled like a function must fit as one. The message shows its call written
    /// out, which only a trait made for this function can.
    fn find_shape(&self, path: &Expr) -> TokenStream {
        if matches!(bare(path), Expr::Path(path) if is_constant_name(&path.path)) {
            return code!(at path => __offer.shape().0);
        }
        let arguments: Vec<String> = self
            .function
            .params
            .iter()
            .filter(|param| !param.is_receiver() || spelled(path).starts_with("Self::"))
            .flat_map(|param| {
                let borrow = if param.passing == Passing::Owned
                    && !spelled(&param.ty).starts_with(char::is_lowercase)
                {
                    "&"
                } else {
                    ""
                };
                param.names().into_iter().map(move |name| format!("{borrow}{name}"))
            })
            .collect();
        let name = spelled(path).replace(['{', '}'], "");
        let message = format!("the fallback `{name}` does not take this function's arguments");
        let note = format!(
            "to convert or pick arguments, write the call out, as in `fallback = {name}({})`",
            arguments.join(", ")
        );
        code!(at path => {
            __rt::fits!(__Fits, #message, #note);
            __Fits::same(__offer.shape())
        })
    }

    /// `judged` gives `Ok` of the function's value, or `Err` of the cause.
    pub(super) fn fall_back(&self, fallback: &Fallback<'_>, judged: &TokenStream) -> TokenStream {
        let with_cause = code! {
            let __cause = match #judged {
                __rt::Ok(__value) => return __value,
                __rt::Err(__cause) => __cause
            };
        };
        // The cause is gone before an expression that may `await`.
        let without_cause = code!(if let __rt::Ok(__value) = #judged { return __value; });
        let mut receiver = TokenStream::new();
        let (written, judge, answer) = match fallback {
            Fallback::Path(path) => {
                receiver = self
                    .arguments
                    .offered_receiver
                    .as_ref()
                    .map(|(_, kept)| code!(let mut __receiver = __rt::Some(#kept);))
                    .unwrap_or_default();
                (path.to_token_stream(), with_cause, self.call_path(path))
            }
            Fallback::Closure(closure) if closure.inputs.is_empty() => {
                let code = self.after_body(closure);
                (code.clone(), without_cause, code!((#code)()))
            }
            Fallback::Closure(closure) => {
                let code = self.after_body(closure);
                let is_typed = closure.asyncness.is_none() && is_result(&closure.body);
                let apply = if is_typed { code!(__returns.apply) } else { code!(__rt::apply) };
                (code.clone(), with_cause, code!(at code => #apply(__cause, #code)))
            }
            Fallback::Expression(expression) => {
                (expression.to_token_stream(), without_cause, self.evaluate(expression))
            }
        };
        let fit = |answer: TokenStream| code!(let (__fit, __answer) = __kind.fit(#answer););
        // A fallback may do nothing but panic.
        let may_diverge = code!(#[allow(unreachable_code, clippy::diverging_sub_expression)]);
        let (first_fit, now) = (fit(answer), code!(at written => __fit.now(__answer)));
        if matches!(self.function.body, Body::Sync) {
            return code!(#judge #receiver #may_diverge #first_fit #now);
        }
        let (step, second_fit) =
            (code!(at written => __fit.step(__answer)), fit(code!(__later.await)));
        code! {
            #judge
            #receiver
            #may_diverge
            #first_fit
            let __later = match #step {
                __rt::Step::Now(__value) => return __value,
                __rt::Step::Later(__later) => __later
            };
            #second_fit
            #now
        }
    }

    fn call_path(&self, path: &Expr) -> TokenStream {
        let receiver = if self.arguments.offered_receiver.is_some() {
            code!(__shape.receiver.receiver(&mut __receiver, __rt::Probe::<0, Self>::NEW))
        } else {
            code!(())
        };
        let arguments = tuple(self.arguments.offered.iter().flatten().map(|(_, kept)| kept));
        code!(at path => __shape.call(__fallback(), #receiver, __shape.arguments.pass(#arguments), __cause))
    }

    fn evaluate(&self, expression: &Expr) -> TokenStream {
        let code = self.after_body(expression);
        // Told its type, so that what is inside may coerce.
        if is_result(expression) { code!(at code => __returns.exactly(#code)) } else { code }
    }
}

fn is_result(expression: &Expr) -> bool {
    matches!(bare(expression), Expr::Call(call) if ["Ok", "Err"].contains(&spelled(&call.func).as_str()))
}

fn tuple<'a>(elements: impl Iterator<Item = &'a TokenStream>) -> TokenStream {
    code!((#(#elements,)*))
}
