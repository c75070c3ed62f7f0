//! The probes and `max_concurrent` places that the running code is inside of.
//!
//! A call nested in one of them, on the same circuit, passes as part of it. Were it refused, a
//! probe that recurses could never succeed.

use crate::circuit::{Circuit, Ticket};
use std::cell::RefCell;
use std::sync::Weak;

#[derive(Clone, Debug)]
pub struct Entry {
    circuit: usize,
    ticket: Ticket,
    /// The task that entered it: a body that calls `block_on` runs other tasks too.
    task: Task,
    /// On a worker, the entry holds only while its caller waits.
    loan: Option<Weak<()>>,
}

thread_local! {
    static ENTRIES: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Task(#[cfg(feature = "tokio")] Option<tokio::task::Id>);

impl Task {
    fn current() -> Self {
        Self(
            #[cfg(feature = "tokio")]
            tokio::task::try_id(),
        )
    }
}

impl Entry {
    pub fn new(circuit: &Circuit, ticket: Ticket) -> Self {
        Self {
            circuit: std::ptr::from_ref(circuit).addr(),
            ticket,
            task: Task::default(),
            loan: None,
        }
    }

    pub fn enter(mut self) -> Entered {
        self.task = Task::current();
        let _ = ENTRIES.try_with(|entries| entries.borrow_mut().push(self));
        Entered(())
    }

    fn is_in_force(&self) -> bool {
        self.task == Task::current()
            && self.loan.as_ref().is_none_or(|loan| loan.strong_count() > 0)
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
    let fits =
        |entry: &Entry| entry.circuit == circuit && entry.is_in_force() && test(entry.ticket);
    ENTRIES.try_with(|entries| entries.borrow().iter().any(fits)).unwrap_or(false)
}

/// Keeps the entries that were lent with it in force.
#[cfg(feature = "tokio")]
pub type Loan = std::sync::Arc<()>;

/// For a worker thread to enter in the caller's stead.
#[cfg(feature = "tokio")]
pub fn lend() -> (Vec<Entry>, Loan) {
    let loan = Loan::default();
    let mut lent: Vec<Entry> =
        ENTRIES.try_with(|entries| entries.borrow().clone()).unwrap_or_default();
    lent.retain(Entry::is_in_force);
    for entry in &mut lent {
        entry.loan.get_or_insert_with(|| Loan::downgrade(&loan));
    }
    (lent, loan)
}
