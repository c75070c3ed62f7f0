//! A valid model to code. Nothing here can fail, and the code only calls the runtime.
//!
//! ```text
//! fn f(a: A) -> R { body }
//! ```
//! becomes, in outline,
//! ```text
//! fn f(a: A) -> R {
//!     let __call = …;                                    // declaration.rs
//!     let __spare0 = spare(&a);                          // arguments.rs
//!     let __body = move || { let a = a; body };
//!     let __ran = __call.run(__body);
//!     match __kind.or_cause(__ran) { … }                 // fallback.rs
//! }
//! ```

mod arguments;
mod declaration;
mod fallback;

pub use declaration::shared_static;

use crate::parse::{Attribute, Body, Fallback, Function, Wrap, bare, bindings};
use crate::tokens::{keep_precedence, rename_self};
use arguments::Arguments;
use breaker_options::Setting;
use proc_macro2::{Delimiter, Group, Span, TokenStream};
use quote::ToTokens;
use syn::Expr;

const CLASSIFIERS: [&str; 3] = ["failure_if", "ignore", "open_for"];

pub fn function(attribute: &Attribute, mut function: Function) -> TokenStream {
    if let Some(swapped) = instrument_first(attribute, &function) {
        return swapped;
    }
    function.recover_patterns(|pattern| {
        bindings(pattern).iter().any(|binding| attribute.uses(&binding.ident))
    });
    let fallback = attribute.fallback(|name| function.binds(name));
    let arguments =
        Arguments::plan(attribute, &function, matches!(fallback, Some(Fallback::Path(_))));
    let expansion = Expansion { attribute, function: &function, arguments, fallback };

    let Function { attrs, visibility, inner_attrs, block, .. } = &function;
    let (runtime, signature, statements) =
        (&attribute.runtime, expansion.arguments.signature(&function), expansion.statements());
    let block =
        braced(block.span(), code!(#inner_attrs use #runtime::__private as __rt; #statements));
    code!(#(#attrs)* #visibility #signature #block)
}

/// `#[instrument]` reads the names in argument patterns, which we rename, and looks for a returned
/// future, which we replace. In those cases it goes first.
fn instrument_first(attribute: &Attribute, function: &Function) -> Option<TokenStream> {
    let keeps_its_shape = matches!(function.body, Body::Sync | Body::Async)
        && function.params.iter().all(|param| param.destructuring().is_none());
    if !function.is_instrumented() || keeps_its_shape {
        return None;
    }
    let Function { attrs, visibility, signature, inner_attrs, block, .. } = function;
    let (Attribute { runtime, tokens, .. }, statements) =
        (attribute, keep_precedence(block.stream()));
    let block = braced(block.span(), code!(#inner_attrs #statements));
    Some(
        quote::quote!(#(#attrs)* #[#runtime::circuit_breaker(#tokens)] #visibility #signature #block),
    )
}

/// Braces that keep the user's span, by which coverage finds the body.
fn braced(span: Span, statements: TokenStream) -> Group {
    let mut group = Group::new(Delimiter::Brace, statements);
    group.set_span(span);
    group
}

struct Expansion<'a> {
    attribute: &'a Attribute,
    function: &'a Function,
    arguments: Arguments,
    fallback: Option<Fallback<'a>>,
}

impl Expansion<'_> {
    fn statements(&self) -> TokenStream {
        let output = self.function.output_tokens();
        let tie = |probe: TokenStream| {
            let never = code!(at output => #probe.never());
            code!(let #probe = __rt::Probe::NEW; if false { return #never; })
        };
        let (returns, prepare, finish) = (tie(code!(__returns)), self.prepare(), self.finish());
        let capture = self.arguments.capture();
        let limit = if self.has_timeout() { code!(__timeout) } else { code!(__rt::NoTimeout) };
        let run_async = code!(let __ran = __call.run_async(#limit, __body).await; #finish);
        let in_async_block = |block: &Group| {
            let body = self.body(block, code!(__returns.never()), true);
            code!(#returns #prepare let __body = async #capture #body; #run_async)
        };
        match &self.function.body {
            Body::Sync => {
                let body = self.body(&self.function.block, code!(__rt::never()), false);
                let run = if self.has_timeout() {
                    code!(at output => __returns.run_on_worker(__call, __timeout, __body))
                } else {
                    code!(__call.run(__body))
                };
                code! {
                    #returns
                    #prepare
                    let __body = __returns.closure(#capture || #body);
                    let __ran = #run;
                    #finish
                }
            }
            Body::Async => in_async_block(&self.function.block),
            Body::AsyncTrait(block) => {
                // Its own dead `return` tells the block's type, which a boxed future's does not.
                let (declared, statements) = (
                    block
                        .stmts
                        .first()
                        .filter(|first| matches!(first, syn::Stmt::Expr(syn::Expr::If(_), _))),
                    &block.stmts,
                );
                let guarded =
                    in_async_block(&braced(block.brace_token.span.join(), code!(#(#statements)*)));
                code!(__rt::Box::pin(async move { #declared #guarded }))
            }
            Body::ReturnsFuture(wrap) => {
                let body = self.body(&self.function.block, code!(__rt::never()), false);
                let guarded = code!(at output => async move {
                    if false { return __returns.never(); }
                    #run_async
                });
                match wrap {
                    Wrap::Opaque { output, unpin, .. } => {
                        let guarded =
                            if *unpin { code!(__rt::Box::pin(#guarded)) } else { guarded };
                        code! {
                            let __returns = __rt::Probe::<0, #output>::NEW;
                            #prepare
                            let __body = __returns.future(move || #body);
                            #guarded
                        }
                    }
                    Wrap::Boxed => {
                        let (declared, boxer) = (
                            tie(code!(__declared_type)),
                            code!(at output => __declared_type.boxer(__declared_type)),
                        );
                        code! {
                            #declared
                            let __boxer = #boxer;
                            #prepare
                            let (__returns, __body) = __boxer.open(__declared_type.closure(move || #body)());
                            __boxer.close(#guarded)
                        }
                    }
                }
            }
        }
    }

    fn has_timeout(&self) -> bool {
        self.attribute.setting(Setting::Timeout).is_some()
    }

    /// Everything that must happen while the arguments are still whole.
    fn prepare(&self) -> TokenStream {
        let Arguments { wholes_kept, unpacked, handed_over, .. } = &self.arguments;
        let shape = self.shape();
        let call = declaration::call(self.attribute, self.function);
        code!(#shape #wholes_kept #unpacked #call #handed_over)
    }

    /// The user's block, after the arguments are bound anew, so that they drop as they did.
    ///
    /// As an `else` branch it gets the declared type, may diverge without a warning, and is no
    /// needless pair of braces. As a statement, its temporaries drop before the arguments.
    fn body(&self, block: &Group, never: TokenStream, fix_type: bool) -> Group {
        let rebound = &self.arguments.rebound;
        let fixed = fix_type.then(|| code!(if false { return #never; }));
        let block = if self.arguments.renames_in_body {
            braced(block.span(), rename_self(block.stream()))
        } else {
            block.clone()
        };
        braced(block.span(), code!(#fixed #rebound return if false { __rt::never() } else #block;))
    }

    /// Judges `__ran`, and gives the function's value.
    fn finish(&self) -> TokenStream {
        let (attribute, output) = (self.attribute, self.function.output_tokens());
        let can_fail = ["timeout", "slow_call", "failure_if", "breaker"]
            .iter()
            .any(|option| attribute.written(option).is_some());
        let kind = match &self.fallback {
            None => code!(at output => __returns.kind_without_fallback(__returns)),
            Some(_) if !can_fail => code!(at output => __returns.kind_without_failure(__returns)),
            Some(_) if attribute.code("ignore").is_some() => {
                code!(at output => __returns.kind_with_errors(__returns))
            }
            Some(_) => code!(at output => __returns.kind(__returns)),
        };
        let mut judge = code!(at output => __kind);
        for option in CLASSIFIERS {
            if let Some(rule) = attribute.code(option) {
                let (method, rule) =
                    (syn::Ident::new(option, Span::call_site()), self.after_body(rule));
                judge.extend(code!(at rule => .#method(#rule)));
            }
        }
        let may_panic = CLASSIFIERS.iter().chain(&["into_error"]).any(|option| {
            attribute
                .code(option)
                .is_some_and(|code| !matches!(bare(code), Expr::Closure(_) | Expr::Path(_)))
        });
        let watch = may_panic.then(|| code!(let __ran = __ran.watched();));
        let release = may_panic.then(|| code!(.release()));
        let verdict = match (
            &self.fallback,
            attribute.code("into_error").map(|convert| self.after_body(convert)),
        ) {
            (Some(fallback), _) => self.fall_back(
                fallback,
                &code!(#judge.or_cause(__ran #release, __kind.errors().describe())),
            ),
            (None, Some(convert)) => {
                code!(at convert => #judge.or_error_from(#convert, __ran #release))
            }
            (None, None) => code!(at output => #judge.or_error(__ran #release)),
        };
        let restored = &self.arguments.restored;
        code!(let __kind = #kind; #watch #restored #verdict)
    }

    /// An option's code, as it must read once the body has taken the arguments.
    fn after_body(&self, code: impl ToTokens) -> TokenStream {
        let code = code.into_token_stream();
        if self.arguments.renames_in_options { rename_self(code) } else { code }
    }
}
