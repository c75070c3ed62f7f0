//! The probes and `max_concurrent` places that the running code is inside of.
//!
//! A call nested in one of them, on the same circuit, passes as part of it. Were it refused, a
//! probe that recurses could never succeed.

use crate::circuit::{Circuit, Ticket};
use std::cell::RefCell;

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    circuit: usize,
    ticket: Ticket,
}

thread_local! {
    static ENTRIES: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

impl Entry {
    pub fn new(circuit: &Circuit, ticket: Ticket) -> Self {
        Self { circuit: std::ptr::from_ref(circuit).addr(), ticket }
    }

    pub fn enter(self) -> Entered {
        let _ = ENTRIES.try_with(|entries| entries.borrow_mut().push(self));
        Entered(())
    }
}

/// Leaves the innermost entry when dropped.
#[derive(Debug)]
pub struct Entered(());

impl Drop for Entered {
    fn drop(&mut self) {
        let _ = ENTRIES.try_with(|entries| entries.borrow_mut().pop());
    }
}

pub fn is_inside(circuit: &Circuit, test: impl Fn(Ticket) -> bool) -> bool {
    let circuit = std::ptr::from_ref(circuit).addr();
    let find = |entries: &RefCell<Vec<Entry>>| {
        entries.borrow().iter().any(|entry| entry.circuit == circuit && test(entry.ticket))
    };
    ENTRIES.try_with(find).unwrap_or(false)
}

/// For a worker thread to enter in the caller's stead.
#[cfg(feature = "tokio")]
pub fn entries() -> Vec<Entry> {
    ENTRIES.try_with(|entries| entries.borrow().clone()).unwrap_or_default()
}
