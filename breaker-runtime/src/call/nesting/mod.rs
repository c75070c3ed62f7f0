//! The guarded calls that the running code is inside of.
//!
//! Each thread keeps a stack of them. A sync call is on the stack while its body runs, and an async
//! call only while its body is polled. So the siblings of a `join!` are not nested in each other.

#[cfg(feature = "tokio")]
mod copy;

#[cfg(feature = "tokio")]
pub use copy::StackCopy;

use super::admission::Admission;
use super::state::{CallState, Marks};
use crate::circuit::{Circuit, Ticket};
use crate::sync::cost::cold_path;
use crate::sync::task::Task;
use std::cell::{Cell, RefCell};
use std::sync::Weak;

/// One call on the stack.
#[derive(Clone, Copy, Debug)]
struct Frame {
    /// The address of the call's circuit, or [`NO_CALL`].
    circuit: usize,
    call: Admission,
    /// The task that runs the call. It is noted only under [`HOLDS_PROBE_OR_SLOT`], because that takes time.
    task: Task,
}

const NO_CALL: usize = 0;
/// A body that calls `block_on` runs other tasks too, and they must not get its probe or its slot.
const HOLDS_PROBE_OR_SLOT: Marks = Marks::PROBE.or(Marks::SLOT).or(Marks::SLOT_LENT);

/// A frame below the top of the stack.
#[derive(Clone, Debug)]
struct Enclosing {
    frame: Frame,
    /// For a frame that was copied to a worker thread: this is alive while its caller waits.
    caller: Option<Weak<()>>,
}

thread_local! {
    /// The circuit of the call on top of the stack. A plain call that is inside no other call writes
    /// only this. Otherwise it has the bit [`HAS_DETAILS`], and the rest of the frame is below.
    static TOP_CIRCUIT: Cell<usize> = const { Cell::new(NO_CALL) };
    static TOP_DETAILS: Cell<(Admission, Task)> = const { Cell::new((Frame::NONE.call, Task::NONE)) };
    static ENCLOSING: RefCell<Vec<Enclosing>> = const { RefCell::new(Vec::new()) };
}

/// The address of a circuit is even, so this bit is free.
const HAS_DETAILS: usize = 1;

/// A plain call has written no details, so its frame gets a void ticket. [`pop`] restores the real one.
#[inline]
fn top() -> Frame {
    let circuit = TOP_CIRCUIT.get();
    if circuit & HAS_DETAILS == 0 {
        return Frame { circuit, ..Frame::NONE };
    }
    let (call, task) = TOP_DETAILS.get();
    Frame { circuit: circuit - HAS_DETAILS, call, task }
}

#[inline]
fn set_top(frame: Frame) {
    TOP_CIRCUIT.set(if frame.circuit == NO_CALL { NO_CALL } else { frame.circuit + HAS_DETAILS });
    TOP_DETAILS.set((frame.call, frame.task));
}

impl Frame {
    const NONE: Self = Self {
        circuit: NO_CALL,
        call: Admission::pack(CallState::plain(Ticket::VOID)),
        task: Task::NONE,
    };

    fn is_of_this_task(&self) -> bool {
        !self.call.unpack().marks.has(HOLDS_PROBE_OR_SLOT) || self.task == Task::current()
    }
}

/// Whether this thread is inside no guarded call at all.
#[inline(always)]
pub fn is_idle() -> bool {
    TOP_CIRCUIT.get() == NO_CALL
}

/// Puts a call on the stack, until [`leave`].
#[inline(always)]
pub fn enter(circuit: &Circuit, admission: Admission) {
    if admission.is_plain() && is_idle() {
        TOP_CIRCUIT.set(address(circuit));
    } else {
        cold_path();
        push(circuit, admission);
    }
}

/// Takes a call off the stack, and gives its admission with what nested calls have added to it.
#[inline(always)]
pub fn leave(circuit: &Circuit, admission: Admission) -> Admission {
    if TOP_CIRCUIT.get() == address(circuit) {
        TOP_CIRCUIT.set(NO_CALL);
        admission
    } else {
        cold_path();
        pop(admission)
    }
}

#[inline(never)]
fn push(circuit: &Circuit, admission: Admission) {
    let mut call = admission.unpack();
    // The stack is gone in the destructors of an exiting thread. The enclosing frame is then lost.
    let push_top = |enclosing: &RefCell<Vec<Enclosing>>| {
        enclosing.borrow_mut().push(Enclosing { frame: top(), caller: None });
    };
    call.marks.set(Marks::HAS_FRAME_BELOW, !is_idle() && ENCLOSING.try_with(push_top).is_ok());
    let task = if call.marks.has(HOLDS_PROBE_OR_SLOT) { Task::current() } else { Task::NONE };
    set_top(Frame { circuit: address(circuit), call: Admission::pack(call), task });
}

#[inline(never)]
fn pop(entered: Admission) -> Admission {
    let Frame { circuit, call, .. } = top();
    let mut call = call.unpack();
    TOP_CIRCUIT.set(NO_CALL);
    if circuit == NO_CALL {
        return entered;
    }
    if call.marks.has(Marks::HAS_FRAME_BELOW) {
        call.marks.set(Marks::HAS_FRAME_BELOW, false);
        if let Ok(Some(below)) = ENCLOSING.try_with(|enclosing| enclosing.borrow_mut().pop()) {
            set_top(below.frame);
        }
    }
    if call.ticket == Ticket::VOID {
        call.ticket = entered.unpack().ticket;
    }
    Admission::pack(call)
}

/// The innermost running call on `circuit`.
#[inline(always)]
pub fn outer_call(circuit: &Circuit) -> Option<CallState> {
    if is_on_stack(circuit) { find_running(circuit, |outer| Some(*outer)) } else { None }
}

#[inline]
fn is_on_stack(circuit: &Circuit) -> bool {
    let is_below = |enclosing: &RefCell<Vec<Enclosing>>| {
        enclosing.borrow().iter().any(|below| below.frame.circuit == address(circuit))
    };
    let top = TOP_CIRCUIT.get();
    // A frame without details is the only one on the stack.
    (top & !HAS_DETAILS) == address(circuit)
        || (top & HAS_DETAILS != 0 && ENCLOSING.try_with(is_below) == Ok(true))
}

pub fn update_outer_call(circuit: &Circuit, mut update: impl FnMut(&mut CallState)) {
    find_running(circuit, |outer| {
        update(outer);
        Some(())
    });
}

/// Updates every running call on `circuit`.
pub fn update_every_outer_call(circuit: &Circuit, mut update: impl FnMut(&mut CallState)) {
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
        frame.call.update(|call| {
            let is_lender = call.marks.has(Marks::SLOT_LENT);
            is_lender.then(|| call.marks.replace(Marks::SLOT_LENT, Marks::SLOT))
        })
    };
    find(circuit, give_back).is_some()
}

/// As [`find`], but only among the calls that the running code is really part of.
fn find_running<T>(
    circuit: &Circuit,
    mut visit: impl FnMut(&mut CallState) -> Option<T>,
) -> Option<T> {
    find(circuit, |frame, caller_waits| {
        if !caller_waits {
            // This is an abandoned body. Its timeout has counted, and nothing that it does adds to it.
            return visit(&mut CallState {
                marks: Marks::CUT_SHORT,
                ..CallState::plain(Ticket::VOID)
            });
        }
        if frame.is_of_this_task() { frame.call.update(&mut visit) } else { None }
    })
}

/// Visits the frames of `circuit` from the innermost one, until `visit` gives something.
/// `visit` must run no code of the user's, since the stack is borrowed.
fn find<T>(circuit: &Circuit, mut visit: impl FnMut(&mut Frame, bool) -> Option<T>) -> Option<T> {
    let mut top = self::top();
    if top.circuit == address(circuit) {
        let found = visit(&mut top, true);
        set_top(top);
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
