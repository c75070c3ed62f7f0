//! The machine's state and [`FastPath`], packed into one atomic word.
//!
//! ```text
//!  63                32  31   29    24  23          0
//! │ count              │ ask │  flags │ generation  │
//! ```
//!
//! In this order each test that a healthy call makes is one instruction with a 32-bit operand.

use super::outcome::Ticket;
use crate::observe::State;
use crate::time::Wait;

/// Generations wrap around at this number, so that they fit in the word.
pub const GENERATIONS: u32 = 1 << 24;

/// What callers may do without asking the machine, until it next changes.
#[derive(Clone, Copy, Debug)]
pub enum FastPath {
    /// Run, and count failures in a row, except the one that opens the circuit or starts a tuner.
    CountFailures { so_far: u32 },
    /// Run, and count up to `room` successes for the sliding window.
    CountSuccesses { room: u32, during: Option<Wait> },
    /// Run, and count results while a tuner rests.
    Rest(Rest),
    /// Take a refusal.
    Refuse { during: Wait },
    /// Report every result to the machine.
    None,
    /// Also ask the machine before every call, even if the circuit is closed.
    Watch,
}

/// A tuner rests for a number of results, or until a long run of failures.
#[derive(Clone, Copy, Debug)]
pub struct Rest {
    pub results_left: u32,
    pub in_a_row: u32,
}

impl Rest {
    /// The run that ends a rest. At 30% errors it comes less than once in a million calls.
    const LONG_RUN: u32 = 12;
    /// `in_a_row` takes the low bits of the count.
    const ONE_RESULT: u32 = 16;

    #[inline]
    pub fn unpack(count: u32) -> Self {
        Self { results_left: count / Self::ONE_RESULT, in_a_row: count % Self::ONE_RESULT }
    }

    #[inline]
    fn pack(self) -> u64 {
        u64::from(self.results_left * Self::ONE_RESULT + self.in_a_row.min(Self::LONG_RUN))
    }
}

const OPEN: u64 = 0x100_0000;
const HALF_OPEN: u64 = 0x200_0000;
/// The count is room for successes, not failures in a row.
const WINDOWED: u64 = 0x400_0000;
/// The fast path ends at the circuit's deadline.
const HAS_DEADLINE: u64 = 0x800_0000;
/// The machine admits every call itself.
const WATCHED: u64 = 0x1000_0000;
/// The count is a [`Rest`].
const RESTING: u64 = 0x2000_0000;
/// No fast path holds: the machine is being changed, or wants to hear everything.
pub const ASK_MACHINE: u64 = 0x8000_0000;
const ONE_COUNT: u64 = 0x1_0000_0000;
const COUNT: u64 = 0xffff_ffff_0000_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackedState(pub u64);

impl PackedState {
    pub fn new(state: State, generation: u32, fast_path: FastPath) -> Self {
        let state = match state {
            State::Closed => 0,
            State::Open => OPEN,
            State::HalfOpen => HALF_OPEN,
        };
        let fast_path = match fast_path {
            FastPath::CountFailures { so_far } => u64::from(so_far) * ONE_COUNT,
            FastPath::CountSuccesses { room, during: None } => {
                WINDOWED + u64::from(room) * ONE_COUNT
            }
            FastPath::CountSuccesses { room, during: Some(_) } => {
                WINDOWED + HAS_DEADLINE + u64::from(room) * ONE_COUNT
            }
            FastPath::Rest(rest) => RESTING + rest.pack() * ONE_COUNT,
            FastPath::Refuse { .. } => HAS_DEADLINE,
            FastPath::None => ASK_MACHINE,
            FastPath::Watch => ASK_MACHINE + WATCHED,
        };
        Self(u64::from(generation) + state + fast_path)
    }

    #[inline]
    pub fn state(self) -> State {
        match self.0 & (OPEN + HALF_OPEN) {
            0 => State::Closed,
            OPEN => State::Open,
            _ => State::HalfOpen,
        }
    }

    #[inline]
    pub fn generation(self) -> u32 {
        self.0 as u32 % GENERATIONS
    }

    #[inline]
    pub fn count(self) -> u32 {
        (self.0 / ONE_COUNT) as u32
    }

    #[inline]
    pub fn ticket_if_closed(self) -> Option<Ticket> {
        (!self.has(OPEN + HALF_OPEN + WATCHED))
            .then_some(Ticket { generation: self.generation(), probe: 0 })
    }

    #[inline]
    pub fn is_watched(self) -> bool {
        self.has(WATCHED)
    }

    #[inline]
    pub fn is_timed(self) -> bool {
        self.has(HAS_DEADLINE)
    }

    #[inline]
    pub fn has_fast_path(self) -> bool {
        !self.has(ASK_MACHINE)
    }

    /// Whether a success would change nothing, which is how a healthy circuit stands.
    #[inline]
    pub fn success_is_noop(self) -> bool {
        !self.has(COUNT + ASK_MACHINE + HAS_DEADLINE)
    }

    /// The word after a success, if the fast path covers one.
    #[inline]
    pub fn after_success(self) -> Option<Self> {
        match (self.lets_count(), self.has(WINDOWED)) {
            (false, _) => None,
            (true, false) if self.has(RESTING) => Some(self.after_resting_result(0)),
            (true, false) => Some(Self(self.0 & !COUNT)),
            (true, true) => (self.count() > 0).then(|| Self(self.0 - ONE_COUNT)),
        }
    }

    /// The word after a failure, if the fast path covers one.
    #[inline]
    pub fn after_failure(self, max_failures: u32) -> Option<Self> {
        if self.has(RESTING) {
            let Rest { results_left, in_a_row } = Rest::unpack(self.count());
            let covered = self.lets_count() && results_left > 0 && in_a_row + 1 < Rest::LONG_RUN;
            return covered.then(|| self.after_resting_result(in_a_row + 1));
        }
        let covered = self.lets_count() && !self.has(WINDOWED) && self.count() < max_failures - 1;
        covered.then(|| Self(self.0 + ONE_COUNT))
    }

    #[inline]
    fn after_resting_result(self, in_a_row: u32) -> Self {
        let results_left = Rest::unpack(self.count()).results_left.saturating_sub(1);
        Self((self.0 & !COUNT) + Rest { results_left, in_a_row }.pack() * ONE_COUNT)
    }

    #[inline]
    fn lets_count(self) -> bool {
        !self.has(OPEN + HALF_OPEN + ASK_MACHINE)
    }

    #[inline]
    fn has(self, any_of: u64) -> bool {
        self.0 & any_of != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_with_no_room_left_must_ask_the_machine() {
        let with = |room| {
            PackedState::new(State::Closed, 7, FastPath::CountSuccesses { room, during: None })
        };
        assert_eq!(with(1).after_success(), Some(with(0)));
        assert_eq!(with(0).after_success(), None);
    }
}
