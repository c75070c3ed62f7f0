//! The calls in flight that a tuner has admitted.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    pub start: f64,
    pub timeout: Option<f64>,
    /// The calls in flight when it started, itself included, or the limit if that was less.
    pub load: f64,
    /// How much sooner than usual it followed the call before it, in standard deviations.
    pub closeness: f64,
    /// What it added to the budget.
    pub earned: f64,
}

/// Calls are numbered from 1, in the order in which they start.
#[derive(Debug)]
pub struct Calls {
    in_flight: BTreeMap<u32, Call>,
    pub last_number: u32,
    last_late_number: u32,
}

impl Calls {
    pub fn after(last_number: u32) -> Self {
        Self { in_flight: BTreeMap::new(), last_number, last_late_number: last_number }
    }

    pub fn count(&self) -> f64 {
        self.in_flight.len() as f64
    }

    pub fn start(&mut self, call: Call) -> u32 {
        if self.last_number == u32::MAX {
            *self = Self::after(0);
        }
        self.last_number += 1;
        self.in_flight.insert(self.last_number, call);
        self.last_number
    }

    pub fn end(&mut self, number: u32) -> Option<Call> {
        self.in_flight.remove(&number)
    }

    /// Forgets the oldest calls, for as long as `is_overdue` says so.
    pub fn forget_overdue(&mut self, is_overdue: impl Fn(&Call) -> bool) {
        while let Some(oldest) = self.in_flight.first_entry().filter(|call| is_overdue(call.get()))
        {
            oldest.remove();
        }
    }

    /// The circuit has opened, so the results of all calls so far are *late* from now on.
    pub fn make_late(&mut self) {
        self.last_late_number = self.last_number;
    }

    pub fn is_late(&self, number: u32) -> bool {
        number <= self.last_late_number
    }

    pub fn any_since_opening(&self) -> bool {
        !self.is_late(self.last_number)
    }

    /// The calls in flight that have started since the circuit last opened, the newest first.
    pub fn since_opening(&self) -> impl Iterator<Item = &Call> {
        let newest_first = self.in_flight.iter().rev();
        newest_first.map_while(|(number, call)| (!self.is_late(*number)).then_some(call))
    }
}
