//! Chooses the steps of a history.

use crate::policy::{Policy, TICK, maybe};
use crate::reference::{Ending, FAILURE, Reference};
use breaker_runtime::Mode;
use fastrand::Rng;
use std::time::Duration;

/// An index names one of the calls in flight.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Acquire,
    Start {
        timeout: Option<Duration>,
    },
    End(usize, Ending),
    Poll(usize),
    /// Whole calls, one after another, until one is refused.
    Calls(u32, Ending),
    /// One whole call that makes this many of those nested calls, and then ends in this way.
    Nested(usize, [Ending; 4], Ending),
    /// Unless `watched`, the next step is the first to notice that time has passed.
    Advance {
        length: Duration,
        watched: bool,
    },
    Reconfigure(Policy),
    Trip,
    Close,
    SetMode(Mode),
}

/// Each history leans its own way, since an even mix seldom makes a long run of anything.
pub struct History {
    random: Rng,
    usual_ending: Ending,
    /// Whether an operator steps in, which wipes much of what has built up.
    operated: bool,
}

impl History {
    pub fn new(mut random: Rng) -> Self {
        let usual = [Ending::Success, Ending::Success, FAILURE, Ending::FutureDropped];
        Self { usual_ending: random.choice(usual).unwrap(), operated: random.bool(), random }
    }

    pub fn next(&mut self, reference: &Reference, in_flight: usize) -> Step {
        let index = self.random.choice(0..in_flight);
        let modes = [Mode::Enforce, Mode::Enforce, Mode::Enforce, Mode::Observe, Mode::ForcedOpen];
        match (self.random.u8(..if self.operated { 100 } else { 86 }), index) {
            (0..22, Some(index)) => Step::End(index, self.ending()),
            (22..27, Some(index)) => Step::Poll(index),
            (0..44, _) if self.random.u8(..4) == 0 => Step::Acquire,
            (0..44, _) => {
                Step::Start { timeout: maybe(&mut self.random, 2, &[TICK * 2, TICK * 6]) }
            }
            (44..50, _) => {
                let nested = [(); 4].map(|()| self.answer(Ending::Ignored));
                Step::Nested(self.random.usize(1..=4), nested, self.answer(Ending::Panic))
            }
            (50..62, _) => Step::Calls(self.random.u32(1..4), self.ending()),
            (62, _) => Step::Calls(self.random.u32(4..140), Ending::Success),
            (63..65, _) => Step::Calls(self.random.u32(4..70), FAILURE),
            (65..86, _) => {
                Step::Advance { length: self.length(reference), watched: self.random.bool() }
            }
            (86..93, _) => Step::Reconfigure(Policy::random(&mut self.random, 4)),
            (93..95, _) => Step::Trip,
            (95..97, _) => Step::Close,
            _ => Step::SetMode(self.random.choice(modes).unwrap()),
        }
    }

    /// The ending of a call that is not dropped. `instead` replaces a drop or a panic.
    fn answer(&mut self, instead: Ending) -> Ending {
        match self.ending() {
            Ending::FutureDropped | Ending::Panic => instead,
            answer => answer,
        }
    }

    fn ending(&mut self) -> Ending {
        match self.random.u8(..24) {
            0..3 => Ending::Success,
            3..6 => FAILURE,
            6..8 => Ending::Ignored,
            8 => Ending::FutureDropped,
            9 => Ending::Panic,
            10 => {
                Ending::Failure { open_for: self.random.choice([0, 1, 4, 300].map(|n| TICK * n)) }
            }
            11..13 => Ending::Accepted,
            _ => self.usual_ending,
        }
    }

    /// Mostly to a boundary, or to the tick on either side of it.
    fn length(&mut self, reference: &Reference) -> Duration {
        let boundary = self.random.choice(reference.boundaries()).unwrap_or(TICK);
        let ticks = boundary.as_nanos().div_ceil(TICK.as_nanos()) as u32;
        TICK * self.random.choice([1, ticks - 1, ticks, ticks, ticks + 1]).unwrap()
    }
}
