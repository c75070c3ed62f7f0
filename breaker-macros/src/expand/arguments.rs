//! Gets each argument into the body, and keeps those that are needed after it.
//!
//! For `(id, _): (u32, Token)` and `fallback = cached(id)`:
//! ```text
//! let (id, _) = __arg0;                  // unpacked
//! let __spare0 = spare(&id);             // handed_over
//! move || { let id = id; … }             // rebound
//! let id = __spare0;                     // restored
//! ```

use crate::parse::{
    Attribute, Body, Function, Param, Passing, bindings, borrows, optional_reference,
};
use crate::tokens::{contains, is_word, may_move_self, renamed_self};
use breaker_options::Setting;
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{FnArg, Signature};

pub struct Arguments {
    /// Keeps whole arguments for `fallback = path`, if its shape takes them.
    pub wholes_kept: TokenStream,
    /// Binds the names in patterns that options use.
    pub unpacked: TokenStream,
    /// Clones, reborrows or copies what the body may not simply take.
    pub handed_over: TokenStream,
    /// The first statements of the body.
    pub rebound: TokenStream,
    /// Brings back the names that options use after the body.
    pub restored: TokenStream,
    /// What `fallback = path` is offered: each argument now, and its stand-in after the body.
    pub offered: Option<Vec<(TokenStream, TokenStream)>>,
    pub offered_receiver: Option<(TokenStream, TokenStream)>,
    /// Whether `self` becomes `__self` in the body, and in options that run after it.
    pub renames_in_body: bool,
    pub renames_in_options: bool,
    /// The body borrows `&mut self`, so it is a closure or block without `move`.
    borrows_self: bool,
    to_worker: bool,
    locals: usize,
}

impl Arguments {
    pub fn plan(attribute: &Attribute, function: &Function, path_fallback: bool) -> Self {
        let (receiver, others): (Vec<&Param>, Vec<&Param>) =
            function.params.iter().partition(|param| param.is_receiver());
        // An `impl Trait` may hide a borrow, and a path may turn out to need nothing.
        let is_opaque = contains(function.output_tokens(), &|tree: &TokenTree, _: &[TokenTree]| {
            is_word(Some(tree), "impl")
        });
        let can_offer = |param: &Param| {
            !(param.is_exclusive()
                && (param.outlives_body || is_opaque || is_unpacked(attribute, param)))
        };
        let mut plan = Self {
            wholes_kept: TokenStream::new(),
            unpacked: TokenStream::new(),
            handed_over: TokenStream::new(),
            rebound: TokenStream::new(),
            restored: TokenStream::new(),
            offered: (path_fallback && others.iter().all(|param| can_offer(param))).then(Vec::new),
            offered_receiver: None,
            renames_in_body: false,
            renames_in_options: false,
            borrows_self: false,
            to_worker: matches!(function.body, Body::Sync)
                && attribute.setting(Setting::Timeout).is_some(),
            locals: 0,
        };
        for param in receiver {
            plan.add_receiver(
                function,
                param,
                path_fallback && can_offer(param),
                attribute.uses_after_body(&param.ident),
            );
        }
        for param in others {
            plan.add(attribute, param, function.is_instrumented());
        }
        plan
    }

    pub fn capture(&self) -> Option<TokenStream> {
        (!self.borrows_self).then(|| code!(move))
    }

    /// The signature with a plain name for each parameter. Patterns and `mut` move into the body.
    pub fn signature(&self, function: &Function) -> Signature {
        let mut signature = function.signature.clone();
        for (input, param) in signature.inputs.iter_mut().zip(&function.params) {
            let ident = &param.ident;
            match input {
                FnArg::Typed(typed) => {
                    *typed.pat = syn::Pat::Verbatim(ident.to_token_stream());
                    typed.attrs.clone_from(&param.attrs);
                    if is_marked_unused(ident) {
                        typed
                            .attrs
                            .push(syn::parse_quote!(#[allow(clippy::used_underscore_binding)]));
                    }
                }
                // Only `Pin::as_mut` changes a receiver that is lent.
                FnArg::Receiver(receiver) if param.is_exclusive() && self.renames_in_body => {
                    receiver.mutability = (param.passing == Passing::Pinned).then(Default::default);
                }
                FnArg::Receiver(_) => {}
            }
        }
        signature
    }

    fn add_receiver(
        &mut self,
        function: &Function,
        param: &Param,
        offered: bool,
        used_after: bool,
    ) {
        let (this, renamed) = (&param.ident, renamed_self(&param.ident));
        match param.passing {
            // Where it can, the body keeps its text, which `assert!` and tracing's fields show.
            Passing::Exclusive
                if (offered || used_after) && !may_move_self(function.block.stream()) =>
            {
                self.borrows_self = true;
                // One whole reborrow: captured field by field, the future would need `Sync`.
                self.rebound.extend(code!(let _ = &mut *#this;));
            }
            Passing::Exclusive | Passing::Pinned if offered || used_after => {
                self.renames_in_body = true;
                let lent = self.lend(param, &TokenStream::new());
                self.rebound.extend(
                    code!(#[allow(unused_mut, unused_variables)] let mut #renamed = #lent;),
                );
            }
            Passing::Shared if self.to_worker && borrows(&param.ty) => {
                self.renames_in_body = true;
                let lent = self.hand_to_worker(param, this, &TokenStream::new());
                self.rebound.extend(code!(#[allow(unused_variables)] let #renamed = #lent;));
            }
            // Captured whole, so that it drops after the other arguments and no sooner.
            Passing::Owned => self.rebound.extend(code!(let _ = &#this;)),
            _ => {}
        }
        if used_after && param.passing == Passing::Owned {
            self.renames_in_options = true;
            self.keep_by_name(this, &renamed, &TokenStream::new());
        }
        if offered {
            self.offered_receiver = Some((
                this.to_token_stream(),
                self.keep_whole(param, &code!(receiver), &TokenStream::new()),
            ));
        }
    }

    fn add(&mut self, attribute: &Attribute, param: &Param, is_logged: bool) {
        let Some(pattern) = &param.pattern else { return };
        let whole = &param.ident;
        let attrs = |names: &[&str]| -> TokenStream {
            param
                .attrs
                .iter()
                .filter(|attr| names.iter().any(|name| attr.path().is_ident(name)))
                .map(ToTokens::to_token_stream)
                .collect()
        };
        let (cfg, mut lints) =
            (attrs(&["cfg"]), attrs(&["allow", "warn", "deny", "forbid", "cfg_attr"]));
        let names = bindings(pattern);
        // These uses are of the outer binding, which the inner one would not be credited with.
        if is_logged || names.iter().any(|name| attribute.uses(&name.ident)) {
            lints.extend(code!(#[allow(unused_mut, unused_variables)]));
        }
        if is_marked_unused(whole) {
            lints.extend(code!(#[allow(clippy::no_effect_underscore_binding)]));
        }

        if self.offered.is_some() {
            let kept = self.keep_whole(param, &code!(arguments), &cfg);
            self.offered.get_or_insert_default().push((code!(#cfg #whole), code!(#cfg #kept)));
        }
        let unpacked = is_unpacked(attribute, param);
        if unpacked {
            self.unpacked.extend(code! {
                #cfg let mut #whole = #whole;
                #[allow(unused_mut, unused_variables, clippy::used_underscore_binding)]
                #cfg let #pattern = #whole;
            });
        }
        if !unpacked
            && names.iter().any(|name| name.mutability.is_some() && attribute.uses(&name.ident))
        {
            self.unpacked.extend(code!(#cfg #[allow(unused_mut)] let mut #whole = #whole;));
        }
        let used_after: Vec<&Ident> = names
            .iter()
            .map(|name| &name.ident)
            .filter(|name| attribute.uses_after_body(name))
            .collect();
        let is_lent =
            param.is_exclusive() && !unpacked && (self.offered.is_some() || !used_after.is_empty());
        for name in used_after.into_iter().filter(|_| !is_lent) {
            self.keep_by_name(name, name, &cfg);
        }

        if unpacked && param.passing != Passing::Shared {
            for name in names {
                let (ident, mutability) =
                    (&name.ident, name.mutability.filter(|_| name.by_ref.is_none()));
                let value = self.hand_over(None, ident, &cfg);
                self.rebound.extend(code!(#cfg #lints let #mutability #ident = #value;));
            }
            return;
        }
        let value =
            if is_lent { self.lend(param, &cfg) } else { self.hand_over(Some(param), whole, &cfg) };
        self.rebound.extend(match param.destructuring() {
            // What the pattern leaves unbound drops with the whole, in the arguments' order.
            // That is `mut` for a `ref mut` in the pattern.
            Some(_) => {
                code!(#cfg let mut #whole = #value; #cfg #lints let #pattern = #whole;)
            }
            None => code!(#cfg #lints let #pattern = #value;),
        });
    }

    fn keep_whole(&mut self, param: &Param, part: &TokenStream, cfg: &TokenStream) -> TokenStream {
        let whole = param.ident.to_token_stream();
        if param.is_exclusive() {
            return whole;
        }
        let spare = self.local("__spare");
        self.wholes_kept
            .extend(code!(at param.ident => #cfg let #spare = __shape.#part.spare(&#whole);));
        spare.into_token_stream()
    }

    fn keep_by_name(&mut self, name: &Ident, restored_as: &Ident, cfg: &TokenStream) {
        let spare = self.local("__spare");
        self.handed_over.extend(code!(at name => #cfg let #spare = __rt::spare(&#name);));
        self.restored.extend(
            code!(#cfg #[allow(unused_mut, unused_variables)] let mut #restored_as = #spare;),
        );
    }

    /// Reborrows, so that the original is there again after the body.
    fn lend(&mut self, param: &Param, cfg: &TokenStream) -> TokenStream {
        let (lent, whole) = (self.local("__lent"), &param.ident);
        self.handed_over.extend(match param.passing {
            Passing::Pinned if param.is_receiver() => code!(let #lent = #whole.as_mut();),
            Passing::Pinned => {
                code!(#cfg let mut #whole = #whole; #cfg let #lent = #whole.as_mut();)
            }
            _ => code!(#cfg let #lent = &mut *#whole;),
        });
        lent.into_token_stream()
    }

    /// The expression by which the body takes `name`, a whole parameter or a binding of one.
    fn hand_over(&mut self, param: Option<&Param>, name: &Ident, cfg: &TokenStream) -> TokenStream {
        if let Some(param) = param.filter(|param| self.to_worker && borrows(&param.ty)) {
            return self.hand_to_worker(param, name, cfg);
        }
        if self.to_worker {
            let sent = self.local("__sent");
            self.handed_over
                .extend(code!(at name => #cfg let #sent = __rt::Probe::of(&#name).send(#name);));
            sent.into_token_stream()
        } else if self.borrows_self {
            let moved = self.local("__moved");
            self.handed_over.extend(code!(#cfg let #moved = __rt::Moved(#name);));
            code!(#moved.take())
        } else {
            name.to_token_stream()
        }
    }

    fn hand_to_worker(&mut self, param: &Param, name: &Ident, cfg: &TokenStream) -> TokenStream {
        let copy = self.local("__copy");
        let (copied, lent) = match optional_reference(&param.ty) {
            Some((_, true)) => (
                code!(at name => #name.map(|__some| __rt::Probe::of(__some).copy(__some))),
                code!(#copy.as_ref().map(__rt::Copied::lend)),
            ),
            _ => (code!(at name => __rt::Probe::of(#name).copy(#name)), code!(#copy.lend())),
        };
        self.handed_over.extend(code!(#cfg let #copy = #copied;));
        lent
    }

    fn local(&mut self, stem: &str) -> Ident {
        self.locals += 1;
        Ident::new(&format!("{stem}{}", self.locals - 1), Span::mixed_site())
    }
}

/// Binding `_name` anew uses it, which is not the user's doing.
fn is_marked_unused(name: &Ident) -> bool {
    name.to_string().strip_prefix('_').is_some_and(|rest| !rest.starts_with('_'))
}

fn is_unpacked(attribute: &Attribute, param: &Param) -> bool {
    param.destructuring().is_some() && param.names().iter().any(|name| attribute.uses(name))
}
