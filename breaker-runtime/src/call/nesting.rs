//! The guarded calls that the running code is inside of.
//!
//! Each thread keeps a stack of them. A sync call is on the stack while its body runs, and an async
//! call only while its body is polled. So the siblings of a `join!` are not nested in each other.

use super::admission::Admission;
use super::marks::Marks;
use crate::circuit::{Circuit, Ticket};
use crate::sync::cost::cold_path;
use std::cell::{Cell, RefCell};
use std::sync::Weak;

/// One call on the stack.
#[derive(Clone, Copy, Debug)]
struct Frame {
    /// The address of the call's circuit, or [`NO_CALL`].
    circuit: usize,
    admission: Admission,
    /// The task that runs the call. It is noted only under [`PRIVILEGED`], because that takes time.
    task: Task,
}

const NO_CALL: usize = 0;
/// A body that calls `block_on` runs other tasks too, and they must not get its probe or its slot.
const PRIVILEGED: Marks = Marks::PROBE.or(Marks::SLOT).or(Marks::SLOT_LENT);

/// A frame below the top of the stack.
#[derive(Clone, Debug)]
struct Enclosing {
    frame: Frame,
    /// For a frame that was copied to a worker thread: this is alive while its caller waits.
    caller: Option<Weak<()>>,
}

thread_local! {
    /// The top of the stack is kept apart, so that a call that is inside no other touches only this.
    static TOP: Cell<Frame> = const { Cell::new(Frame::NONE) };
    static ENCLOSING: RefCell<Vec<Enclosing>> = const { RefCell::new(Vec::new()) };
}

impl Frame {
    const NONE: Self =
        Self { circuit: NO_CALL, admission: Admission::plain(Ticket::VOID), task: Task::NONE };

    fn is_of_this_task(&self) -> bool {
        !self.admission.marks.has(PRIVILEGED) || self.task == Task::current()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Task(#[cfg(feature = "tokio")] Option<tokio::task::Id>);

impl Task {
    const NONE: Self = Self(
        #[cfg(feature = "tokio")]
        None,
    );

    fn current() -> Self {
        Self(
            #[cfg(feature = "tokio")]
            tokio::task::try_id(),
        )
    }
}

/// Whether this thread is inside no guarded call at all.
#[inline(always)]
pub fn is_idle() -> bool {
    TOP.get().circuit == NO_CALL
}

/// Puts a call on the stack, until [`Entered::leave`].
#[inline(always)]
pub fn enter(circuit: &Circuit, admission: Admission) -> Entered {
    let has_enclosing = !is_idle() && push_top();
    let task = if admission.marks.has(PRIVILEGED) {
        cold_path();
        Task::current()
    } else {
        Task::NONE
    };
    TOP.set(Frame { circuit: address(circuit), admission, task });
    Entered { admission, has_enclosing }
}

#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Entered {
    admission: Admission,
    has_enclosing: bool,
}

impl Entered {
    /// Takes the call off the stack, with what nested calls have added to its admission.
    #[inline(always)]
    pub fn leave(self) -> Admission {
        let top = TOP.get();
        TOP.set(Frame { circuit: NO_CALL, ..top });
        if self.has_enclosing {
            pop_to_top();
        }
        // The frame is lost only in the destructors of an exiting thread, where no push works.
        if top.circuit == NO_CALL { self.admission } else { top.admission }
    }
}

#[cold]
fn push_top() -> bool {
    let top = Enclosing { frame: TOP.get(), caller: None };
    ENCLOSING.try_with(|enclosing| enclosing.borrow_mut().push(top)).is_ok()
}

#[cold]
fn pop_to_top() {
    if let Ok(Some(below)) = ENCLOSING.try_with(|enclosing| enclosing.borrow_mut().pop()) {
        TOP.set(below.frame);
    }
}

/// The innermost running call on `circuit`.
#[inline]
pub fn outer_call(circuit: &Circuit) -> Option<Admission> {
    if is_idle() { None } else { find_running(circuit, |outer| Some(*outer)) }
}

pub fn update_outer_call(circuit: &Circuit, mut update: impl FnMut(&mut Admission)) {
    find_running(circuit, |outer| {
        update(outer);
        Some(())
    });
}

/// Updates every running call on `circuit`.
pub fn update_outer_calls(circuit: &Circuit, mut update: impl FnMut(&mut Admission)) {
    find_running(circuit, |outer| {
        update(outer);
        None::<()>
    });
}

/// Takes the successes of one running call that holds some.
pub fn take_held_successes(circuit: &Circuit) -> Option<(Ticket, u32)> {
    find_running(circuit, |outer| {
        let count = std::mem::take(&mut outer.held_successes);
        (count > 0).then_some((outer.ticket, count.into()))
    })
}

/// Gives a borrowed slot back, and says whether the lender was found.
///
/// A caller that timed out has released its own slot. The borrowed one then goes back to the
/// worker's copy of that call, so that it is not released a second time.
pub fn return_slot(circuit: &Circuit) -> bool {
    let give_back = |frame: &mut Frame, _caller_waits: bool| {
        let marks = &mut frame.admission.marks;
        marks.has(Marks::SLOT_LENT).then(|| marks.replace(Marks::SLOT_LENT, Marks::SLOT))
    };
    find(circuit, give_back).is_some()
}

/// As [`find`], but only among the calls that the running code is really part of.
fn find_running<T>(
    circuit: &Circuit,
    mut visit: impl FnMut(&mut Admission) -> Option<T>,
) -> Option<T> {
    find(circuit, |frame, caller_waits| {
        if caller_waits && frame.is_of_this_task() { visit(&mut frame.admission) } else { None }
    })
}

/// Visits the frames of `circuit` from the innermost one, until `visit` gives something.
/// `visit` must run no code of the user's, since the stack is borrowed.
fn find<T>(circuit: &Circuit, mut visit: impl FnMut(&mut Frame, bool) -> Option<T>) -> Option<T> {
    let mut top = TOP.get();
    if top.circuit == address(circuit) {
        let found = visit(&mut top, true);
        TOP.set(top);
        if found.is_some() {
            return found;
        }
    }
    let search = |enclosing: &RefCell<Vec<Enclosing>>| {
        let mut enclosing = enclosing.borrow_mut();
        let mut ours =
            enclosing.iter_mut().rev().filter(|below| below.frame.circuit == address(circuit));
        ours.find_map(|Enclosing { frame, caller }| {
            visit(frame, caller.as_ref().is_none_or(|caller| caller.strong_count() > 0))
        })
    };
    ENCLOSING.try_with(search).ok()?
}

#[inline(always)]
fn address(circuit: &Circuit) -> usize {
    std::ptr::from_ref(circuit).addr()
}

/// A copy of one thread's stack, for the worker thread of a sync timeout.
#[cfg(feature = "tokio")]
#[derive(Debug)]
pub struct StackCopy(Vec<Enclosing>);

#[cfg(feature = "tokio")]
impl StackCopy {
    /// No circuit has this address. It marks a frame that no call is nested in.
    const NO_CIRCUIT: usize = 1;

    /// The copy counts for nested calls only while `caller` is alive.
    pub fn capture(caller: &Weak<()>) -> Self {
        let below = ENCLOSING.try_with(|enclosing| enclosing.borrow().clone());
        let mut frames = below.unwrap_or_default();
        frames.push(Enclosing { frame: TOP.get(), caller: None });
        for copy in &mut frames {
            copy.caller.get_or_insert_with(|| Weak::clone(caller));
            if !copy.frame.is_of_this_task() {
                copy.frame.circuit = Self::NO_CIRCUIT;
            }
        }
        Self(frames)
    }

    /// Runs `body` on a worker, inside the copied calls. `body` must not panic.
    pub fn enter<T>(&mut self, body: impl FnOnce() -> T) -> T {
        self.0.iter_mut().for_each(|copy| copy.frame.task = Task::NONE);
        ENCLOSING.set(std::mem::take(&mut self.0));
        TOP.set(Frame { circuit: Self::NO_CIRCUIT, ..Frame::NONE });
        let value = body();
        TOP.set(Frame::NONE);
        self.0 = ENCLOSING.take();
        value
    }

    /// Back on the caller's thread, takes over what the worker's nested calls have added.
    pub fn write_back(mut self) {
        if let Some(top) = self.0.pop() {
            TOP.set(Frame { admission: top.frame.admission, ..TOP.get() });
        }
        let _ = ENCLOSING.try_with(|enclosing| {
            for (own, copy) in enclosing.borrow_mut().iter_mut().zip(self.0) {
                own.frame.admission = copy.frame.admission;
            }
        });
    }
}
