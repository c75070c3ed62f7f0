//! The calls in flight that a tuner has admitted.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

/// A call is *lost* after this time, or its timeout if that is longer. It may never be reported.
pub const SLOT_LIFETIME: f64 = 30.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    pub number: u32,
    pub start: f64,
    pub timeout: Option<f64>,
    /// How much sooner than usual it followed the call before it, in standard deviations.
    pub closeness: f64,
    /// The calls in flight when it started, itself included.
    pub load: f64,
    /// What it added to the budget.
    pub earned: f64,
}

/// Calls are numbered from 1, in the order in which they start.
#[derive(Debug)]
pub struct Calls {
    in_flight: BTreeMap<u32, Call>,
    pub last_number: u32,
    /// The highest number of a call that has succeeded.
    pub newest_success: u32,
    last_late_number: u32,
    late_in_flight: usize,
}

impl Calls {
    pub fn after(last_number: u32) -> Self {
        Self {
            in_flight: BTreeMap::new(),
            last_number,
            newest_success: last_number,
            last_late_number: last_number,
            late_in_flight: 0,
        }
    }

    pub fn count(&self) -> f64 {
        self.in_flight.len() as f64
    }

    /// Gives `call` its number and its load.
    pub fn start(&mut self, call: Call) -> u32 {
        if self.last_number == u32::MAX {
            *self = Self::after(0);
        }
        self.last_number += 1;
        self.in_flight.insert(
            self.last_number,
            Call { number: self.last_number, load: self.count() + 1.0, ..call },
        );
        self.last_number
    }

    pub fn end(&mut self, number: u32) -> Option<Call> {
        let call = self.in_flight.remove(&number)?;
        self.late_in_flight -= usize::from(self.is_late(number));
        Some(call)
    }

    pub fn forget_lost(&mut self, now: f64) {
        let is_lost =
            |call: &Call| now - call.start > call.timeout.unwrap_or(0.0).max(SLOT_LIFETIME);
        while let Some(&oldest) = self.in_flight.values().next().filter(|call| is_lost(call)) {
            self.end(oldest.number);
        }
    }

    /// The tuner has changed course, so the results of all calls so far are *late* from now on.
    pub fn make_late(&mut self) {
        (self.last_late_number, self.late_in_flight) = (self.last_number, self.in_flight.len());
    }

    /// A number above the last one is from before the numbers wrapped around.
    pub fn is_late(&self, number: u32) -> bool {
        number <= self.last_late_number || number > self.last_number
    }

    /// The calls in flight that are not late, the oldest first.
    pub fn fresh(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.newer_than(self.last_late_number)
    }

    pub fn count_fresh(&self) -> f64 {
        (self.in_flight.len() - self.late_in_flight) as f64
    }

    /// The fresh calls that started after every call that has succeeded, the oldest first.
    pub fn unanswered(&self) -> impl Iterator<Item = &Call> {
        self.newer_than(self.last_late_number.max(self.newest_success))
    }

    fn newer_than(&self, number: u32) -> impl DoubleEndedIterator<Item = &Call> {
        self.in_flight.range((Excluded(number), Unbounded)).map(|(_, call)| call)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_from_before_the_numbers_wrapped_is_late() {
        let mut calls = Calls::after(u32::MAX - 1);
        let [old, new] = [(); 2].map(|()| calls.start(Call::default()));
        assert_eq!((calls.is_late(old), calls.is_late(new)), (true, false));
    }
}
