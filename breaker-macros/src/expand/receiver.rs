//! Gets `self` into the body, and keeps it for the options that run after the body.

use super::arguments::{Arguments, Offered, mark_used};
use crate::parse::{Attribute, Function, Param, Passing, borrows};
use crate::tokens::{may_move_self, renamed_self};
use proc_macro2::{Ident, TokenStream};

#[derive(Default)]
pub struct Receiver {
    /// It is `None` if `fallback = path` cannot have the receiver.
    pub offered: Option<Offered>,
    /// Whether `self` becomes `__self` in the body.
    pub is_renamed_in_body: bool,
    /// Whether it does so in the options that run after the body.
    pub is_renamed_in_options: bool,
    /// Whether the body only borrows `&mut self`, as a closure or block without `move` does.
    pub is_borrowed_by_body: bool,
    /// The `self` that goes to a worker thread as it is.
    sent: Option<Ident>,
}

impl Receiver {
    /// The value whose `run_on_worker` runs the body. Making it checks that `self` is `Send`.
    pub fn worker(&self) -> TokenStream {
        match &self.sent {
            Some(this) => code!(at this => __rt::Dispatch::of(&#this).send_receiver(__returns)),
            None => code!(__returns),
        }
    }
}

impl Arguments {
    pub(super) fn add_receiver(
        &mut self,
        attribute: &Attribute,
        function: &Function,
        param: &Param,
        is_offered: bool,
    ) {
        let (this, renamed) = (&param.ident, renamed_self(&param.ident));
        let is_used_after = attribute.uses_after_body(this);
        let is_needed_after = is_offered || is_used_after;
        match param.passing {
            // This is preferred to renaming, which would show in the message of an `assert!`.
            Passing::Exclusive if is_needed_after && !may_move_self(function.block.stream()) => {
                self.receiver.is_borrowed_by_body = true;
                // Borrow all of it. If fields were captured one by one, they would need `Sync`.
                self.rebound.extend(code!(let _ = &mut *#this;));
            }
            Passing::Exclusive | Passing::Pinned if is_needed_after => {
                self.receiver.is_renamed_in_body = true;
                let (reborrowed, used) = (self.reborrow(param), mark_used(&renamed, true));
                self.rebound.extend(code!(let mut #renamed = #reborrowed; #used));
            }
            Passing::Shared if self.is_on_worker && borrows(&param.ty) => {
                self.receiver.is_renamed_in_body = true;
                let (copy, used) =
                    (self.copy_for_worker(attribute, param), mark_used(&renamed, false));
                self.rebound.extend(code!(let #renamed = #copy; #used));
            }
            passing => {
                self.receiver.sent = self.is_on_worker.then(|| this.clone());
                if passing == Passing::Owned {
                    self.capture_whole(param, is_mut(function));
                }
            }
        }
        if is_used_after && param.passing == Passing::Owned {
            self.receiver.is_renamed_in_options = true;
            self.keep_by_name(this, &renamed, &TokenStream::new());
        }
        if is_offered {
            self.receiver.offered = Some(self.offer(function, param, &code!(receiver)));
        }
    }
}

fn is_mut(function: &Function) -> bool {
    function.signature.receiver().is_some_and(|receiver| receiver.mutability.is_some())
}
