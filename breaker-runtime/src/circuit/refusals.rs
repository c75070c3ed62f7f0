//! Finds out whether a probe was dropped because the circuit refused one of its siblings.
//!
//! In `try_join!(a(), b())`, the refusal of `b` drops the probe `a`. With only one probe slot that
//! would happen every time, so the circuit then adds a slot. It must not add one for a caller that
//! merely lost patience while others were refused, or such callers would flood a hung dependency.

use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::task::Task;
use crate::time::Stamp;
use std::cell::Cell;
use std::time::Duration;

/// A drop this soon after a refusal is taken to follow from it.
const RIGHT_AFTER: Duration = Duration::from_millis(100);
const NO_REFUSAL: u64 = 0;

thread_local! {
    /// This thread's last refusal: the address of its `Refusals`, the task, and the time.
    static LAST_HERE: Cell<Option<(usize, Task, Stamp)>> = const { Cell::new(None) };
}

/// The refusals of one half-open circuit.
#[derive(Debug, Default)]
pub struct Refusals {
    /// When the first refusal since the last probe's admission came.
    first: AtomicU64,
}

impl Refusals {
    pub fn note_probe(&self) {
        if self.first.load(Relaxed) != NO_REFUSAL {
            self.first.store(NO_REFUSAL, Relaxed);
        }
    }

    pub fn note_refusal(&self) {
        let now = Stamp::now(RIGHT_AFTER);
        LAST_HERE.set(Some((self.address(), Task::current(), now)));
        // Only the first one writes, so that refusals on many threads share the cache line.
        if self.first.load(Relaxed) == NO_REFUSAL {
            self.first.store(now.to_bits(), Relaxed);
        }
    }

    /// Whether a probe that is being dropped now follows a refusal. Either its own task has just
    /// been refused, or nobody was refused until just now, as when siblings are spawned together.
    pub fn explain_a_drop(&self) -> bool {
        let first = self.first.load(Relaxed);
        let is_recent = |refusal: Stamp| refusal.elapsed() < RIGHT_AFTER;
        let is_ours = |(address, task, time): (usize, Task, Stamp)| {
            address == self.address() && task == Task::current() && is_recent(time)
        };
        first != NO_REFUSAL
            && (is_recent(Stamp::from_bits(first)) || LAST_HERE.get().is_some_and(is_ours))
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}
