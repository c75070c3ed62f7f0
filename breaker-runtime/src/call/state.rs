//! What is known about a call in flight.

use crate::circuit::Ticket;

/// The unpacked form of an [`Admission`](super::admission::Admission), for the slow paths.
#[derive(Clone, Copy, Debug)]
pub struct CallState {
    pub ticket: Ticket,
    pub marks: Marks,
    /// Successes of nested calls, which count once it is known how this call ends.
    pub held_successes: u16,
    /// Where the circuit keeps this call's start time, if it is marked as `TIMED`.
    pub timing_index: u32,
}

impl CallState {
    pub const fn plain(ticket: Ticket) -> Self {
        Self { ticket, marks: Marks::NONE, held_successes: 0, timing_index: 0 }
    }

    /// Whether the circuit would count a failure if another caller found this call hung.
    #[inline]
    pub fn counts_if_hung(self) -> bool {
        self.marks.has(Marks::TIMED) && !self.marks.has(Marks::HANGS_WITH_OUTER.or(Marks::SAW_SLOW))
    }

    /// Everything but the ticket, as one word. It is zero for a plain call.
    #[inline(always)]
    pub const fn extras(self) -> u64 {
        self.marks.0 as u64
            | ((self.held_successes as u64) << HELD_SHIFT)
            | ((self.timing_index as u64) << INDEX_SHIFT)
    }

    #[inline(always)]
    pub fn with_extras(ticket: Ticket, extras: u64) -> Self {
        Self {
            ticket,
            marks: Marks(extras as u32 % (1 << HELD_SHIFT)),
            held_successes: (extras >> HELD_SHIFT) as u16,
            timing_index: (extras >> INDEX_SHIFT) as u32,
        }
    }
}

/// The marks take the bits below this one.
const HELD_SHIFT: u32 = 20;
const INDEX_SHIFT: u32 = HELD_SHIFT + u16::BITS;

/// Everything that makes a call unusual, as a set of bits. A plain call has none of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marks(u32);

/// What kind of call it is.
impl Marks {
    pub const NONE: Self = Self(0);
    /// It is a probe, or a tuner has numbered it.
    pub const PROBE: Self = Self(1);
    /// It was made inside another call on the same circuit, which is its *outer* call.
    pub const NESTED: Self = Self(1 << 1);
    /// It is running inside another call on any circuit, so leaving it must restore that call.
    pub const HAS_FRAME_BELOW: Self = Self(1 << 2);
    /// It has timed out or been dropped, although its body has not finished.
    pub const CUT_SHORT: Self = Self(1 << 3);
    /// It is a stream that has been reported, and that still gives items.
    pub const REPORTED: Self = Self(1 << 4);
}

/// `slow_call`.
impl Marks {
    /// It is being timed.
    pub const TIMED: Self = Self(1 << 5);
    /// If it hangs, that is counted once, for its outer call.
    pub const HANGS_WITH_OUTER: Self = Self(1 << 6);
    /// Its timing has stopped, and it was slow.
    pub const SLOW: Self = Self(1 << 7);
    /// Its timing has stopped, and another caller had counted it as hung.
    pub const COUNTED_AS_HUNG: Self = Self(1 << 8);
}

/// `max_concurrent`.
impl Marks {
    /// It holds a slot.
    pub const SLOT: Self = Self(1 << 9);
    /// Its slot belongs to its outer call, and goes back there.
    pub const SLOT_BORROWED: Self = Self(1 << 10);
    /// A nested call has its slot at the moment.
    pub const SLOT_LENT: Self = Self(1 << 11);
}

/// What it has seen of the calls that are nested in it.
impl Marks {
    /// A nested call has ended, or was refused.
    pub const SAW_CALL: Self = Self(1 << 12);
    /// A nested call did not return `Ok`.
    pub const SAW_ERROR: Self = Self(1 << 13);
    /// A nested call was slow.
    pub const SAW_SLOW: Self = Self(1 << 14);
    /// A nested call was answered during the present poll.
    pub const SAW_NEW_ANSWER: Self = Self(1 << 15);
    /// A nested call was dropped together with this one, after a long wait.
    pub const SAW_GIVE_UP: Self = Self(1 << 16);
    /// The last nested error was one that `success_if` matched.
    pub const LAST_WAS_ACCEPTED: Self = Self(1 << 17);
    /// The last nested error was a panic.
    pub const LAST_WAS_PANIC: Self = Self(1 << 18);
}

impl Marks {
    /// Whether any of `marks` is in the set.
    #[inline(always)]
    pub const fn has(self, marks: Self) -> bool {
        self.0 & marks.0 != 0
    }

    #[inline(always)]
    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub fn insert(&mut self, marks: Self) {
        self.0 |= marks.0;
    }

    #[inline]
    pub fn replace(&mut self, old: Self, new: Self) {
        self.0 = (self.0 & !old.0) | new.0;
    }

    #[inline]
    pub fn set(&mut self, mark: Self, on: bool) {
        self.replace(mark, if on { mark } else { Self::NONE });
    }

    /// `kind` is one of the `LAST_WAS` marks, or none.
    pub fn note_nested_error(&mut self, kind: Self) {
        self.replace(Self::LAST_WAS_ACCEPTED.or(Self::LAST_WAS_PANIC), Self::SAW_ERROR.or(kind));
        self.insert(Self::SAW_CALL);
    }
}
