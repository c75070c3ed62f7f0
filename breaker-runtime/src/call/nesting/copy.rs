//! Carries a thread's stack of calls to the worker thread of a sync timeout, and back.

use super::{ENCLOSING, Enclosing, Frame, Task, set_top, top};
use crate::call::state::Marks;
use std::sync::Weak;

/// A copy of one thread's stack, for the worker thread of a sync timeout.
#[derive(Debug)]
pub struct StackCopy(Vec<Enclosing>);

impl StackCopy {
    /// No circuit has this address. It marks a frame that no call is nested in.
    const NO_CIRCUIT: usize = 2;

    /// The copy counts for nested calls only while `caller` is alive.
    pub fn capture(caller: &Weak<()>) -> Self {
        let below = ENCLOSING.try_with(|enclosing| enclosing.borrow().clone());
        let mut frames = below.unwrap_or_default();
        frames.push(Enclosing { frame: top(), caller: None });
        for copy in &mut frames {
            copy.caller.get_or_insert_with(|| Weak::clone(caller));
            if !copy.frame.is_of_this_task() {
                copy.frame.circuit = Self::NO_CIRCUIT;
            }
            // A slot that is lent out now must not come back to a copy, which a timeout would discard.
            copy.frame.call.update(|call| call.marks.set(Marks::SLOT_LENT, false));
        }
        Self(frames)
    }

    /// Runs `body` on a worker, inside the copied calls. `body` must not panic.
    pub fn enter<T>(&mut self, body: impl FnOnce() -> T) -> T {
        self.0.iter_mut().for_each(|copy| copy.frame.task = Task::NONE);
        ENCLOSING.set(std::mem::take(&mut self.0));
        set_top(Frame { circuit: Self::NO_CIRCUIT, ..Frame::NONE });
        let value = body();
        set_top(Frame::NONE);
        self.0 = ENCLOSING.take();
        value
    }

    /// Back on the caller's thread, takes over what the worker's nested calls have added.
    pub fn write_back(mut self) {
        if let Some(copy) = self.0.pop() {
            set_top(Frame { call: copy.frame.call, ..top() });
        }
        let _ = ENCLOSING.try_with(|enclosing| {
            for (own, copy) in enclosing.borrow_mut().iter_mut().zip(self.0) {
                own.frame.call = copy.frame.call;
            }
        });
    }
}
