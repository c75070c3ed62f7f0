//! Guards a function.
//!
//! ```text
//! fn f(a: A) -> R { body }
//! ```
//! becomes, in outline,
//! ```text
//! fn f(a: A) -> R {
//!     static __BREAKER: Declaration = …;                 // declaration.rs
//!     let __call = call(&__BREAKER);
//!     let __clone0 = clone_for_fallback(&a);             // arguments.rs
//!     let __finished = __call.run(move || { let a = a; body });
//!     match __kind.or_cause(__finished) { … }            // finish.rs and fallback.rs
//! }
//! ```

use super::arguments::Arguments;
use super::declaration;
use super::locals::Locals;
use crate::parse::{
    Attribute, Body, Fallback, Function, FutureType, Opaque, Unboxed, infer_impl_trait,
};
use crate::tokens::{braced, contains, is_punct, is_word, keep_precedence, rename_self};
use proc_macro2::{Group, TokenStream};
use quote::ToTokens;
use syn::{Block, Expr, Stmt, Type};

pub fn function(attribute: &Attribute, mut function: Function) -> TokenStream {
    if let Some(swapped) = instrument_first(attribute, &function) {
        return swapped;
    }
    function.recover_patterns(attribute);
    function.hide_unused_names(attribute);
    function.unbox_stream(attribute);
    let fallback = attribute.fallback_form(|name| function.has_variable(name));
    let arguments =
        Arguments::plan(attribute, &function, matches!(fallback, Some(Fallback::Path(_))));
    let expansion = Expansion { attribute, function: &function, arguments, fallback };

    let Function { attrs, visibility, inner_attrs, block, .. } = &function;
    let (runtime, signature) = (attribute.runtime(), expansion.arguments.signature(&function));
    let (declaration, statements) =
        (declaration::of_function(attribute, &function), expansion.statements());
    let block = braced(
        block.span(),
        code!(#inner_attrs use #runtime::__private as __rt; #declaration #statements),
    );
    code!(#(#attrs)* #visibility #signature #block)
}

/// `#[instrument]` reads the names in argument patterns, which we rename. It also looks for a
/// returned future, which we replace. In those two cases it must expand before this attribute.
fn instrument_first(attribute: &Attribute, function: &Function) -> Option<TokenStream> {
    let keeps_its_shape = matches!(function.body, Body::Sync | Body::Async)
        && function.params.iter().all(|param| param.destructuring().is_none());
    if !function.is_instrumented() || keeps_its_shape {
        return None;
    }
    let Function { attrs, visibility, signature, inner_attrs, block, .. } = function;
    let (runtime, options) = (attribute.runtime(), &attribute.tokens);
    let statements = keep_precedence(block.stream());
    let block = braced(block.span(), code!(#inner_attrs #statements));
    Some(
        quote::quote!(#(#attrs)* #[#runtime::circuit_breaker(#options)] #visibility #signature #block),
    )
}

pub(super) struct Expansion<'a> {
    pub attribute: &'a Attribute,
    pub function: &'a Function,
    pub arguments: Arguments,
    pub fallback: Option<Fallback<'a>>,
}

impl Expansion<'_> {
    fn statements(&self) -> TokenStream {
        match &self.function.body {
            Body::Sync => self.sync(),
            Body::Async => self.asynchronous(&self.function.block),
            Body::AsyncTrait(block) => self.async_trait(block),
            Body::ReturnsFuture { ty, unboxed } => self.returned_future(ty, unboxed.as_ref()),
        }
    }

    fn sync(&self) -> TokenStream {
        let (returns, prepare) = (self.bind_body_type(), self.prepare(&mut Locals::default()));
        let (capture, body) = (self.arguments.capture(), self.body(&self.function.block, None));
        let output = self.function.output_tokens();
        let body = code!(__returns.closure(#capture || #body));
        let run = if self.function.starts_stream_lazily(self.attribute) {
            code!(let __items = #body();)
        } else if self.function.runs_on_worker(self.attribute) {
            let worker = self.arguments.receiver.worker();
            let run = code!(at output => .run_on_worker(__call, __timeout, __body));
            code!(let __worker = #worker; let __body = #body; let __finished = __worker #run;)
        } else {
            code!(let __finished = __call.run(#body);)
        };
        let finish = self.finish();
        code!(#returns #prepare #run #finish)
    }

    fn asynchronous(&self, block: &Group) -> TokenStream {
        let returns = self.bind_body_type();
        let mut locals = self.arguments.locals.clone();
        let prepare = self.prepare(&mut locals);
        // An async block cannot declare its type, so a `return` that never runs gives it.
        let body = self.body(
            block,
            Some(code!(if false {
                return __returns.never();
            })),
        );
        let capture = self.arguments.capture();
        let body = code!(__rt::Some(async #capture #body));
        let (before, pinned) = match locals.declarations() {
            None => (prepare, pinned(&body)),
            Some(declarations) => {
                let inspected = &self.arguments.inspected;
                (declarations.clone(), pinned(&code!({ #inspected #prepare #body })))
            }
        };
        let rest = self.await_and_finish(&pinned);
        code!(#returns #before #rest)
    }

    fn async_trait(&self, block: &Block) -> TokenStream {
        // async-trait starts its block with an `if` that gives the block's type. Ours needs it too.
        let type_hint =
            block.stmts.first().filter(|first| matches!(first, Stmt::Expr(Expr::If(_), _)));
        let statements = &block.stmts;
        let guarded =
            self.asynchronous(&braced(block.brace_token.span.join(), code!(#(#statements)*)));
        code!(__rt::Box::pin(async move { #type_hint #guarded }))
    }

    /// The body runs now, and the future that it gives is awaited inside another.
    ///
    /// That one captures nothing whose type mentions the output, because a future may outlive its
    /// output's type. See `parse/exits.rs` for boxes.
    fn returned_future(&self, ty: &FutureType, unboxed: Option<&Unboxed>) -> TokenStream {
        let (output, prepare) =
            (self.function.output_tokens(), self.prepare(&mut Locals::default()));
        let is_lazy = unboxed.is_some_and(|body| body.is_lazy);
        let block = &self.function.block;
        let block = unboxed
            .map_or_else(|| block.clone(), |body| braced(block.span(), body.statements.clone()));
        let body = self.body(&block, None);
        let (make, future) = if is_lazy {
            (code!(__returns.lazy_future(move || #body)), code!(__body()))
        } else {
            (code!(__returns.future(move || #body)), code!(__body))
        };
        let finish = self.await_and_finish(&pinned(&code!(__rt::Some(__body))));
        let type_hint = (!self.replaces_opaque_stream()).then(|| {
            code!(if false {
                return __returns.never();
            })
        });
        let guarded = code!(at output => async move {
            let (__returns, __body) = __rt::with_output(#future);
            #type_hint
            #finish
        });
        match ty {
            FutureType::Opaque(Opaque { associated_type, is_unpin, .. }) => {
                let guarded = if *is_unpin { code!(__rt::Box::pin(#guarded)) } else { guarded };
                code! {
                    let __returns = __rt::Dispatch::<0, #associated_type>::NEW;
                    #prepare
                    let __body = #make;
                    #guarded
                }
            }
            FutureType::Boxed { starts_inside } => {
                let declared = self.bind_return_type(&code!(__boxed));
                let boxer = code!(at output => __boxed.boxer());
                let make = match unboxed {
                    Some(_) => code!({ let __returns = __boxer.output(); #make }),
                    None if *starts_inside => {
                        code!(__rt::start_inside(__boxed.closure(move || #body)))
                    }
                    None => code!(__boxer.unchanged(__boxed.closure(move || #body)())),
                };
                code!(#declared let __boxer = #boxer; #prepare let __body = #make; __boxer.pin(#guarded))
            }
        }
    }

    /// Binds `__returns` to a `Dispatch` on the type that the body gives.
    fn bind_body_type(&self) -> TokenStream {
        let is_hidden = |output: &Type| {
            contains(output, &|tree, _| is_word(Some(tree), "impl") || is_punct(Some(tree), '!'))
        };
        let output = match self.function.output() {
            _ if matches!(self.function.body, Body::AsyncTrait(_)) => None,
            _ if self.function.unboxed_output.is_some() => self.function.unboxed_output.clone(),
            Some(output) if self.replaces_opaque_stream() => Some(infer_impl_trait(output)),
            Some(output) if !is_hidden(output) => Some(output.to_token_stream()),
            _ => None,
        };
        match output {
            Some(output) => code!(let __returns = __rt::Dispatch::<0, #output>::NEW;),
            None => self.bind_return_type(&code!(__returns)),
        }
    }

    /// Whether the body's `impl Stream` is another type than the one that the function returns.
    fn replaces_opaque_stream(&self) -> bool {
        self.attribute.is_stream() && self.function.opaque_stream().is_some()
    }

    /// Binds `name` to a `Dispatch` on the return type. The compiler infers it from a `return` that
    /// never runs, because an `impl Trait` cannot be written inside a function.
    fn bind_return_type(&self, name: &TokenStream) -> TokenStream {
        let never = code!(at self.function.output_tokens() => #name.never());
        code!(let #name = __rt::Dispatch::NEW; if false { return #never; })
    }

    /// Everything that must happen before the body takes the arguments.
    fn prepare(&self, locals: &mut Locals) -> TokenStream {
        let Arguments { fallback_clones, unpacked, before_body, .. } = &self.arguments;
        let shape = self.bind_shape(locals);
        let call = declaration::bind_call(self.attribute, self.function, locals);
        code!(#shape #fallback_clones #unpacked #call #before_body)
    }

    /// The body has a block of its own, so that what it borrows is free again for the options.
    fn await_and_finish(&self, pinned: &TokenStream) -> TokenStream {
        let (timeout, finish) = (self.timeout(), self.finish());
        code! {
            let __finished = { let __body = #pinned; __call.run_pinned(#timeout, __body).await };
            #finish
        }
    }

    pub fn timeout(&self) -> TokenStream {
        if self.attribute.timeout().is_given() { code!(__timeout) } else { code!(__rt::NoTimeout) }
    }

    /// The user's block, written as `return if false { never() } else { … };`.
    ///
    /// - `return` gives it the declared type, so that its value can coerce.
    /// - As one branch of two, it may end in a panic without a warning about unreachable code.
    /// - After `else`, its braces are not reported as needless.
    /// - The `;` drops its temporaries before the arguments.
    fn body(&self, block: &Group, type_hint: Option<TokenStream>) -> Group {
        let prologue = self.arguments.body_prologue();
        let renamed = self
            .arguments
            .receiver
            .is_renamed_in_body
            .then(|| braced(block.span(), rename_self(block.stream())));
        let block = renamed.as_ref().unwrap_or(block);
        braced(
            block.span(),
            code!(#type_hint #prologue return if false { __rt::never() } else #block;),
        )
    }
}

/// The body is pinned where it is made. Each move of it would be one more copy on the stack in a
/// debug build, and each type around it would use up some of rustc's `recursion_limit`.
fn pinned(body: &TokenStream) -> TokenStream {
    code!(__rt::pin!(#body))
}
