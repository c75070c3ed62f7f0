//! Decides what a circuit hears of a call that is nested in another, or has others nested in it.
//!
//! - A nested failure counts at once.
//! - A nested success is held by the outer call. It counts just before the next nested failure,
//!   or when the outer call ends well.
//! - The outer call adds only what its nested calls could not see.

use super::nesting;
use super::state::{CallState, Marks};
use crate::circuit::{Circuit, Failure, FailureKind, Outcome, Ticket, Timing};

/// What a call that has ended says about the dependency.
#[derive(Clone, Copy, Debug)]
pub enum Evidence {
    Nothing,
    Successes(u32),
    /// A failure, or a dropped call.
    Other(Outcome),
}

impl CallState {
    /// What this call adds to what the circuit has already heard.
    #[inline(always)]
    pub(super) fn evidence(self, outcome: Outcome, timing: Timing) -> Evidence {
        let evidence = self.evidence_of_result(outcome);
        // A slow nested call has already counted, and it is what made this call slow.
        if timing == Timing::InTime || self.marks.has(Marks::SAW_SLOW) || outcome.asks_for_a_wait()
        {
            return evidence;
        }
        if timing == Timing::CountedAsHung && !self.marks.has(Marks::HANGS_WITH_OUTER) {
            return Evidence::Nothing;
        }
        match evidence {
            Evidence::Other(Outcome::Failure(_)) => evidence,
            _ => Evidence::Other(outcome.made_slow()),
        }
    }

    #[inline(always)]
    fn evidence_of_result(self, outcome: Outcome) -> Evidence {
        let held = match self.held_successes {
            0 => Evidence::Nothing,
            count => Evidence::Successes(count.into()),
        };
        // An outer call that passes on an accepted error has ended well, as the nested call did.
        let passed_on =
            if self.marks.has(Marks::LAST_WAS_ACCEPTED) { held } else { Evidence::Nothing };
        match outcome {
            Outcome::Success | Outcome::AcceptedError if self.marks.has(Marks::SAW_CALL) => held,
            Outcome::Success | Outcome::AcceptedError => Evidence::Successes(1),
            Outcome::Ignored => passed_on,
            Outcome::NotStarted => Evidence::Nothing,
            Outcome::Failure(Failure { kind, open_for: None }) => match kind {
                FailureKind::Error if self.marks.has(Marks::SAW_ERROR) => passed_on,
                FailureKind::Panic if self.marks.has(Marks::LAST_WAS_PANIC) => Evidence::Nothing,
                _ => Evidence::Other(outcome),
            },
            // A nested call with a shorter timeout may have waited long enough to count.
            Outcome::Cancelled if self.marks.has(Marks::SAW_GIVE_UP) => {
                Evidence::Other(Outcome::GaveUp { timeout: None })
            }
            _ => Evidence::Other(outcome),
        }
    }

    /// Tells the outer call how this one ended, and gives the evidence that counts at once.
    pub(super) fn tell_outer_call(
        self,
        circuit: &Circuit,
        outcome: Outcome,
        timing: Timing,
        mut evidence: Evidence,
    ) -> Evidence {
        // A call that has outlived its outer call, or moved to another task, is on its own.
        let Some(outer) = nesting::outer_call(circuit) else { return evidence };
        if outer.marks.has(Marks::CUT_SHORT) {
            if matches!(evidence, Evidence::Other(Outcome::GaveUp { .. })) {
                nesting::update_outer_call(circuit, |outer| outer.marks.insert(Marks::SAW_GIVE_UP));
            }
            return Evidence::Nothing;
        }
        if timing != Timing::InTime && !self.marks.has(Marks::SAW_SLOW) {
            let was_counted = take_over_slowness(circuit);
            if was_counted && !outcome.asks_for_a_wait() {
                evidence = Evidence::Nothing;
            }
        }
        nesting::update_outer_call(circuit, |outer| {
            outer.note_nested_end(self, outcome);
            // A probe whose outer call is from an earlier state must report for itself.
            let is_own_probe = self.marks.has(Marks::PROBE) && !circuit.is_current(outer.ticket);
            if let (Evidence::Successes(count), false) = (evidence, is_own_probe) {
                outer.hold_successes(circuit, self.ticket, count);
                evidence = Evidence::Nothing;
            }
        });
        if matches!(evidence, Evidence::Other(Outcome::Failure(_) | Outcome::GaveUp { .. })) {
            while let Some((ticket, count)) = nesting::take_held_successes(circuit) {
                circuit.report_successes(ticket.without_probe(), count);
            }
        }
        evidence
    }

    /// The ticket under which this call's `outcome` counts.
    ///
    /// A nested failure may have just opened the circuit, and so outdated this call's ticket. If
    /// only this call can read the Retry-After in that same failure, the wait must still be heard.
    #[inline(always)]
    pub(super) fn ticket_for(self, circuit: &Circuit, outcome: Outcome) -> Ticket {
        let may_be_outdated = outcome.asks_for_a_wait() && self.marks.has(Marks::SAW_ERROR);
        let after_opening = may_be_outdated.then(|| circuit.ticket_after_opening(self.ticket));
        after_opening.flatten().unwrap_or(self.ticket)
    }

    fn note_nested_end(&mut self, nested: Self, outcome: Outcome) {
        self.marks.insert(Marks::SAW_CALL);
        if matches!(outcome, Outcome::Success | Outcome::AcceptedError) {
            self.marks.insert(Marks::SAW_NEW_ANSWER);
        }
        match outcome {
            Outcome::AcceptedError => self.marks.note_nested_error(Marks::LAST_WAS_ACCEPTED),
            Outcome::Failure(Failure { kind: FailureKind::Panic, .. }) => {
                self.marks.note_nested_error(Marks::LAST_WAS_PANIC);
            }
            Outcome::Failure(Failure { kind: FailureKind::Error, .. }) | Outcome::Ignored
                if nested.marks.has(Marks::LAST_WAS_ACCEPTED) =>
            {
                self.marks.note_nested_error(Marks::LAST_WAS_ACCEPTED);
            }
            Outcome::Failure(_) | Outcome::Ignored | Outcome::NotStarted => {
                self.marks.note_nested_error(Marks::NONE);
            }
            _ if nested.marks.has(Marks::SAW_ERROR) => self.marks.note_nested_error(Marks::NONE),
            // The outer call has gone on, so a panic that it saw earlier was caught.
            _ => self.marks.set(Marks::LAST_WAS_PANIC, false),
        }
    }

    fn hold_successes(&mut self, circuit: &Circuit, ticket: Ticket, count: u32) {
        if !circuit.is_current(ticket) {
            return;
        }
        if !circuit.is_current(self.ticket) {
            // The state has changed during this long call, which now works in the new state.
            (self.ticket, self.held_successes) = (ticket, 0);
        }
        let count = u16::try_from(count).unwrap_or(u16::MAX);
        self.held_successes = self.held_successes.saturating_add(count);
    }
}

/// A slow nested call makes its outer calls slow too, and all that is one failure. So this stops
/// the outer calls from counting their slowness, and says whether one of them already has.
fn take_over_slowness(circuit: &Circuit) -> bool {
    let mut was_counted = false;
    nesting::update_every_outer_call(circuit, |outer| {
        if outer.counts_if_hung() {
            was_counted |= circuit.timed_calls.void_ticket(outer.timing_index);
        }
        outer.marks.insert(Marks::SAW_SLOW);
    });
    was_counted
}
