//! Gets each argument into the body, and keeps those that options need after it.
//!
//! For `(id, _): (u32, Token)` and `fallback = cached(id)`:
//! ```text
//! let (id, _) = __arg0;                      // unpacked
//! let __clone0 = clone_for_fallback(&id);    // before_body
//! move || { let id = id; … }                 // body_prologue
//! let id = __clone0;                         // restored
//! ```

use super::locals::Locals;
use super::receiver::Receiver;
use crate::parse::{
    Attribute, Body, Function, Param, Passing, bindings, borrows, has_lifetime, optional_reference,
};
use crate::tokens::contains_word;
use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{FnArg, Pat, PatIdent, Signature};

/// The most arguments that the runtime can pass to a fallback function.
const MAX_OFFERED: usize = 16;

#[derive(Default)]
pub struct Arguments {
    /// Moves the owned arguments that options look at into an inner block. See [`Locals`].
    pub inspected: TokenStream,
    /// Clones whole arguments for `fallback = path`, if that function takes them.
    pub fallback_clones: TokenStream,
    /// Binds the names in patterns that options use.
    pub unpacked: TokenStream,
    /// Clones, reborrows or copies what the body cannot simply take.
    pub before_body: TokenStream,
    /// Makes the body capture the arguments that it does not bind again.
    captured: TokenStream,
    /// Binds arguments again inside the body, so that they drop when and as they did.
    pub(super) rebound: TokenStream,
    /// Brings back the names that options use after the body.
    pub restored: TokenStream,
    /// It is `None` if `fallback = path` cannot have the arguments.
    pub offered: Option<Vec<Offered>>,
    pub receiver: Receiver,
    pub locals: Locals,
    pub(super) is_on_worker: bool,
    /// Whether an owned argument was bound again. Every later one must be too, to drop before it.
    has_rebound: bool,
}

/// An argument or the receiver, as `fallback = path` may take it.
pub struct Offered {
    /// A reference to it, which only shows its type.
    pub before_body: TokenStream,
    /// The value to pass.
    pub after_body: TokenStream,
}

impl Arguments {
    pub fn plan(attribute: &Attribute, function: &Function, has_path_fallback: bool) -> Self {
        let (receiver, others): (Vec<&Param>, Vec<&Param>) =
            function.params.iter().partition(|param| param.is_receiver());
        // An `impl Trait` may hide a borrow. That is no error yet, as the path may take nothing.
        let can_offer = |param: &Param| {
            let is_unavailable = param.is_exclusive()
                && (param.outlives_body
                    || contains_word(function.output_tokens(), "impl")
                    || is_unpacked(attribute, param));
            has_path_fallback && !is_unavailable
        };
        let can_offer_others = has_path_fallback
            && others.len() <= MAX_OFFERED
            && others.iter().all(|param| can_offer(param));
        let mut plan = Self {
            offered: can_offer_others.then(Vec::new),
            is_on_worker: function.runs_on_worker(attribute),
            ..Self::default()
        };
        if function.body.is_async() && !others.iter().any(|param| is_unpacked(attribute, param)) {
            plan.inspect_in_a_block(attribute, &others);
        }
        for param in receiver {
            plan.add_receiver(attribute, function, param, can_offer(param));
        }
        for param in others {
            plan.add(attribute, function, param);
        }
        plan
    }

    /// The `move` of the body's closure or block.
    pub fn capture(&self) -> Option<TokenStream> {
        (!self.receiver.is_borrowed_by_body).then(|| code!(move))
    }

    pub fn body_prologue(&self) -> TokenStream {
        let Self { captured, rebound, .. } = self;
        code!(#captured #rebound)
    }

    /// The signature with a plain name for each parameter. Patterns and `mut` move into the body.
    pub fn signature(&self, function: &Function) -> Signature {
        let mut signature = function.signature.clone();
        for (input, param) in signature.inputs.iter_mut().zip(&function.params) {
            match input {
                FnArg::Typed(typed) => {
                    *typed.pat = Pat::Verbatim(param.ident.to_token_stream());
                    typed.attrs.clone_from(&param.attrs);
                }
                // The body now changes `__self`. Only `Pin::as_mut` still needs a `mut self`.
                FnArg::Receiver(receiver)
                    if param.is_exclusive() && self.receiver.is_renamed_in_body =>
                {
                    receiver.mutability = (param.passing == Passing::Pinned).then(Default::default);
                }
                FnArg::Receiver(_) => {}
            }
        }
        signature
    }

    fn inspect_in_a_block(&mut self, attribute: &Attribute, params: &[&Param]) {
        for param in params.iter().filter(|param| param.passing == Passing::Owned) {
            if self.offered.is_some() || attribute.uses(&param.ident) {
                let (cfg, name) = (cfg_of(param), &param.ident);
                self.inspected.extend(code!(#cfg let #name = #name;));
                self.locals = Locals::outside_a_block();
            }
        }
    }

    fn add(&mut self, attribute: &Attribute, function: &Function, param: &Param) {
        let Some(pattern) = &param.pattern else { return };
        let (whole, cfg, names) = (&param.ident, cfg_of(param), bindings(pattern));
        let is_unpacked = is_unpacked(attribute, param);
        let is_captured = self.can_stay_captured(attribute, function, param);
        let is_mut = names.iter().copied().any(is_mutable);

        if self.offered.is_some() {
            let offered = self.offer(function, param, &code!(arguments));
            self.offered.get_or_insert_default().push(offered);
        }
        if is_unpacked {
            let used = names.iter().map(|name| mark_used(&name.ident, is_mutable(name)));
            self.unpacked.extend(code! {
                #cfg let mut #whole = #whole;
                #cfg let #pattern = #whole;
                #(#cfg #used)*
            });
        } else if is_mut && (is_captured || attribute.uses(whole)) {
            let used = (!is_captured).then(|| mark_used(whole, true)).into_iter();
            self.unpacked.extend(code!(#cfg let mut #whole = #whole; #(#cfg #used)*));
        }

        let used_after =
            names.iter().map(|name| &name.ident).filter(|name| attribute.uses_after_body(name));
        let used_after: Vec<&Ident> = used_after.collect();
        let is_reborrowed = param.is_exclusive()
            && !is_unpacked
            && (self.offered.is_some() || !used_after.is_empty());
        for name in used_after.into_iter().filter(|_| !is_reborrowed) {
            self.keep_by_name(name, name, &cfg);
        }
        if is_captured {
            return self.capture_whole(param, is_mut);
        }

        self.has_rebound |= param.passing == Passing::Owned;
        let lints = param.attrs_named(&["allow", "warn", "deny", "forbid", "cfg_attr"]);
        if is_unpacked && param.passing != Passing::Shared {
            for name in &names {
                let (ident, mutability) =
                    (&name.ident, name.mutability.filter(|_| is_mutable(name)));
                let value = self.hand_over(ident, &cfg);
                self.rebound.extend(code!(#cfg #lints let #mutability #ident = #value;));
            }
        } else {
            let value = if is_reborrowed {
                self.reborrow(param)
            } else if self.is_on_worker && borrows(&param.ty) {
                self.copy_for_worker(attribute, param)
            } else {
                self.hand_over(whole, &cfg)
            };
            self.rebound.extend(match param.destructuring() {
                // The whole holds what the pattern leaves unbound, and drops it in its turn. It is
                // `mut` because the pattern may contain `ref mut`.
                Some(_) => code!(#cfg let mut #whole = #value; #cfg #lints let #pattern = #whole;),
                None => code!(#cfg #lints let #pattern = #value;),
            });
        }
        // Options and `#[instrument]` use the outer binding, so the new one might be called unused.
        for name in names {
            let is_in_options = attribute.uses(&name.ident);
            if is_in_options || function.is_instrumented() {
                let used = mark_used(&name.ident, is_in_options && is_mutable(name));
                self.rebound.extend(code!(#cfg #used));
            }
        }
    }

    /// Whether an async body can use this argument where it was captured. Binding it again would
    /// keep one more copy of it in the future.
    fn can_stay_captured(&self, attribute: &Attribute, function: &Function, param: &Param) -> bool {
        let is_simple = match &param.pattern {
            Some(Pat::Wild(_)) => true,
            Some(Pat::Ident(binding)) if param.destructuring().is_none() => {
                let name = &binding.ident;
                // A captured variable cannot be given a borrow of the body's own locals.
                !(is_mutable(binding) && has_lifetime(&param.ty))
                    // An unused one is bound again, so that rustc still warns about it.
                    && (name.to_string().starts_with('_') || function.uses(attribute, name))
            }
            _ => false,
        };
        let can_capture = function.body.is_async() && !self.receiver.is_borrowed_by_body;
        can_capture && !self.has_rebound && param.passing == Passing::Owned && is_simple
    }

    /// Makes the body own all of the argument, even if it uses only one field.
    pub(super) fn capture_whole(&mut self, param: &Param, is_mut: bool) {
        let (cfg, name) = (cfg_of(param), &param.ident);
        // rustc does not see that a captured value is dropped, so it would call a write unused that
        // only `Drop` reads. An assignment shows it a drop.
        let dropped = is_mut.then(|| code!(#cfg if false { #name = __rt::never(); }));
        // Captures drop in the order of their first use, and arguments must drop last to first.
        let (used, earlier) = (mark_used(name, false), &self.captured);
        self.captured = code!(#dropped #cfg #used #earlier);
    }

    /// `part` names the field of the fallback's shape that says whether it takes this parameter.
    pub(super) fn offer(
        &mut self,
        function: &Function,
        param: &Param,
        part: &TokenStream,
    ) -> Offered {
        let (cfg, whole) = (cfg_of(param), &param.ident);
        // A returned future may outlive a shared reference, so it keeps one only if it must.
        let is_still_there = param.is_exclusive()
            || param.passing == Passing::Shared
                && !matches!(function.body, Body::ReturnsFuture { .. });
        let kept = if is_still_there {
            whole.to_token_stream()
        } else {
            let clone = self.locals.fresh("__clone");
            let value = code!(at param.ident => __shape.#part.keep(&#whole));
            self.fallback_clones.extend(self.locals.bind(&cfg, &clone, value));
            clone.into_token_stream()
        };
        Offered { before_body: code!(#cfg &#whole), after_body: code!(#cfg #kept) }
    }

    pub(super) fn keep_by_name(&mut self, name: &Ident, restored_as: &Ident, cfg: &TokenStream) {
        let clone = self.locals.fresh("__clone");
        let value = code!(at name => __rt::clone_for_fallback(&#name));
        self.before_body.extend(self.locals.bind(cfg, &clone, value));
        let used = mark_used(restored_as, true);
        self.restored.extend(code!(#cfg let mut #restored_as = #clone; #cfg #used));
    }

    /// Gives the body a reborrow, so that the original can be used again after it.
    pub(super) fn reborrow(&mut self, param: &Param) -> TokenStream {
        let (reborrowed, cfg) = (self.locals.fresh("__reborrowed"), cfg_of(param));
        let whole = &param.ident;
        self.before_body.extend(match param.passing {
            Passing::Pinned if param.is_receiver() => code!(let #reborrowed = #whole.as_mut();),
            Passing::Pinned => {
                code!(#cfg let mut #whole = #whole; #cfg let #reborrowed = #whole.as_mut();)
            }
            _ => code!(#cfg let #reborrowed = &mut *#whole;),
        });
        reborrowed.into_token_stream()
    }

    /// The expression by which the body takes the variable `name`.
    fn hand_over(&mut self, name: &Ident, cfg: &TokenStream) -> TokenStream {
        let wrapped = if self.is_on_worker {
            code!(at name => __rt::Dispatch::of(&#name).send(#name))
        } else if self.receiver.is_borrowed_by_body {
            code!(__rt::Moved(#name))
        } else {
            return name.to_token_stream();
        };
        let moved = self.locals.fresh("__moved");
        self.before_body.extend(code!(#cfg let #moved = #wrapped;));
        code!(#moved.take())
    }

    /// Sends a copy of what the argument refers to, and gives the body a reference to that copy.
    pub(super) fn copy_for_worker(&mut self, attribute: &Attribute, param: &Param) -> TokenStream {
        let (copy, cfg, name) = (self.locals.fresh("__copy"), cfg_of(param), &param.ident);
        let copy_of = |value: TokenStream| {
            if attribute.clones(name) {
                code!(at name => __rt::Dispatch::of(#value).clone_for_worker(#value))
            } else {
                code!(at name => __rt::Dispatch::of(#value).copy(#value))
            }
        };
        let (value, borrowed) = match optional_reference(&param.ty) {
            Some((_, true)) => {
                let some = copy_of(code!(__some));
                (code!(#name.map(|__some| #some)), code!(#copy.as_ref().map(|__some| __some.get())))
            }
            _ => (copy_of(code!(#name)), code!(#copy.get())),
        };
        self.before_body.extend(code!(#cfg let #copy = #value;));
        borrowed
    }
}

/// A statement that keeps rustc from calling the variable, or its `mut`, unused.
pub fn mark_used(name: &Ident, is_mut: bool) -> TokenStream {
    let mutability = is_mut.then(|| code!(mut));
    code!(let _ = &#mutability #name;)
}

fn cfg_of(param: &Param) -> TokenStream {
    param.attrs_named(&["cfg"])
}

/// Whether it is `mut name`, and not `ref mut name`.
fn is_mutable(binding: &PatIdent) -> bool {
    binding.mutability.is_some() && binding.by_ref.is_none()
}

/// Whether the parameter is a pattern, and an option uses one of its variables.
fn is_unpacked(attribute: &Attribute, param: &Param) -> bool {
    param.destructuring().is_some() && param.names().iter().any(|name| attribute.uses(name))
}
