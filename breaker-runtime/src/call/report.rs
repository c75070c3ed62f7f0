//! Reports how a call ended: to the totals, to its circuit, and to the call that it is nested in.
//!
//! The totals count every call. The circuit hears only *evidence*, which for nested calls means:
//!
//! - A nested failure counts at once.
//! - A nested success is held by the outer call. It counts just before the next nested failure,
//!   or when the outer call ends well.
//! - The outer call adds only what its nested calls could not see.

use super::admission::Admission;
use super::nesting;
use super::state::{CallState, Marks};
use crate::circuit::{Circuit, Failure, FailureKind, Outcome, Ticket, Timing};
use crate::observe::{ErrorText, NO_ERROR_TEXT, Total};
use crate::sync::cost::cold_path;

impl Admission {
    #[inline(always)]
    pub fn report(self, circuit: &Circuit, outcome: Outcome) {
        self.report_with_text(circuit, outcome, NO_ERROR_TEXT);
    }

    /// `text` is asked for only if this call opens the circuit and somebody listens.
    #[inline(always)]
    pub fn report_with_text(self, circuit: &Circuit, outcome: Outcome, text: ErrorText<'_>) {
        match outcome {
            Outcome::Success if self.is_plain() && circuit.success_is_noop() => {
                circuit.core.totals.add(Total::Successes);
            }
            Outcome::Success if self.is_plain() => {
                cold_path();
                self.report_plain_success(circuit);
            }
            Outcome::Failure(Failure { kind: FailureKind::Error, open_for: None })
                if self.is_plain() =>
            {
                self.report_plain_error(circuit, text);
            }
            Outcome::Success => {
                cold_path();
                self.report_success(circuit);
            }
            _ => self.report_any(circuit, outcome, text),
        }
    }

    // The common results each have a function of their own, which does only what they need.
    #[inline(never)]
    fn report_plain_success(self, circuit: &Circuit) {
        circuit.core.totals.add(Total::Successes);
        circuit.report(self.unpack().ticket, Outcome::Success);
    }

    #[inline(never)]
    fn report_plain_error(self, circuit: &Circuit, text: ErrorText<'_>) {
        circuit.core.totals.add(Total::Failures);
        circuit.report_with_text(self.unpack().ticket, Outcome::failure(FailureKind::Error), text);
    }

    #[inline(never)]
    fn report_success(self, circuit: &Circuit) {
        self.unpack().report(circuit, Outcome::Success, NO_ERROR_TEXT);
    }

    #[inline(never)]
    fn report_any(self, circuit: &Circuit, outcome: Outcome, text: ErrorText<'_>) {
        self.unpack().report(circuit, outcome, text);
    }
}

/// A stream's call may be decided long before the stream ends.
#[cfg(feature = "stream")]
impl Admission {
    pub(super) fn is_probe(self) -> bool {
        self.unpack().marks.has(Marks::PROBE)
    }

    pub(super) fn is_reported(self) -> bool {
        self.unpack().marks.has(Marks::REPORTED)
    }

    /// Ends the timing for `slow_call`, and says whether the call was slow.
    pub(super) fn stop_timing(&mut self, circuit: &Circuit) -> bool {
        let mut call = self.unpack();
        let timing = call.stop_timing(circuit);
        *self = Self::pack(call);
        timing != Timing::InTime
    }

    /// Reports the call, but keeps its `max_concurrent` slot. The later [`report`](Self::report)
    /// gives up that slot, and ignores its outcome.
    pub(super) fn report_early(
        &mut self,
        circuit: &Circuit,
        outcome: Outcome,
        text: ErrorText<'_>,
    ) {
        let mut call = self.unpack();
        let mut rest = CallState::plain(Ticket::VOID);
        rest.marks = Marks::REPORTED;
        for mark in [Marks::SLOT, Marks::SLOT_BORROWED, Marks::SLOT_LENT] {
            rest.marks.set(mark, call.marks.has(mark));
            call.marks.set(mark, false);
        }
        *self = Self::pack(rest);
        Self::pack(call).report_any(circuit, outcome, text);
    }
}

impl CallState {
    #[inline(always)]
    fn report(mut self, circuit: &Circuit, outcome: Outcome, text: ErrorText<'_>) {
        let timing = self.stop_timing(circuit);
        // The slot comes first, because a listener that hears of this result may make a call.
        self.give_up_slot(circuit);
        if self.marks.has(Marks::REPORTED) {
            return circuit.report_successes(self.ticket, self.held_successes.into());
        }
        count_in_totals(circuit, outcome, timing);

        let mut evidence = self.evidence(outcome, timing);
        if self.marks.has(Marks::NESTED) {
            evidence = self.tell_outer_call(circuit, outcome, timing, evidence);
        }
        match evidence {
            Evidence::Successes(count @ 1..) => {
                // A probe's own report comes last, because that is the one that may close.
                if count > 1 {
                    circuit.report_successes(self.ticket.without_probe(), count - 1);
                }
                circuit.report(self.ticket, Outcome::Success);
            }
            Evidence::Successes(0) => circuit.report(self.ticket, Outcome::Ignored),
            Evidence::Other(outcome) => circuit.report_with_text(self.ticket, outcome, text),
        }
    }

    /// Ends the timing for `slow_call`, if it still runs, and gives its result.
    #[inline(always)]
    fn stop_timing(&mut self, circuit: &Circuit) -> Timing {
        if self.marks.has(Marks::TIMED) {
            let result =
                match circuit.timed_calls.finish(self.timing_index, circuit.core.slow_call()) {
                    Timing::InTime => Marks::NONE,
                    Timing::Slow => Marks::SLOW,
                    Timing::CountedAsHung => Marks::COUNTED_AS_HUNG,
                };
            self.marks.replace(Marks::TIMED, result);
            self.timing_index = 0;
        }
        match self.marks {
            marks if marks.has(Marks::SLOW) => Timing::Slow,
            marks if marks.has(Marks::COUNTED_AS_HUNG) => Timing::CountedAsHung,
            _ => Timing::InTime,
        }
    }

    #[inline(always)]
    fn give_up_slot(self, circuit: &Circuit) {
        if self.marks.has(Marks::SLOT)
            && !(self.marks.has(Marks::SLOT_BORROWED) && nesting::return_slot(circuit))
        {
            circuit.release_slot();
        }
    }

    /// What this call adds to what the circuit has already heard.
    #[inline(always)]
    fn evidence(self, outcome: Outcome, timing: Timing) -> Evidence {
        let saw = |mark: Marks| self.marks.has(mark);
        let held = Evidence::Successes(self.held_successes.into());
        // An outer call that passes on an accepted error has ended well, like the nested one.
        let passed_on = if saw(Marks::LAST_WAS_ACCEPTED) { held } else { Evidence::NOTHING };
        let evidence = match outcome {
            // The dependency's request to stay away must be heard, whatever has been counted.
            Outcome::Failure(Failure { open_for: Some(_), .. }) => return Evidence::Other(outcome),
            Outcome::Success | Outcome::AcceptedError if saw(Marks::SAW_CALL) => held,
            Outcome::Success | Outcome::AcceptedError => Evidence::Successes(1),
            Outcome::Ignored => passed_on,
            Outcome::NotStarted => Evidence::NOTHING,
            Outcome::Failure(Failure { kind, .. }) => match kind {
                FailureKind::Error if saw(Marks::SAW_ERROR) => passed_on,
                FailureKind::Panic if saw(Marks::LAST_WAS_PANIC) => Evidence::NOTHING,
                _ => Evidence::Other(outcome),
            },
            Outcome::GaveUp { .. } | Outcome::Cancelled => Evidence::Other(outcome),
        };
        match timing {
            Timing::InTime => evidence,
            _ if saw(Marks::SAW_SLOW) => evidence,
            Timing::CountedAsHung if !saw(Marks::NESTED) => Evidence::NOTHING,
            _ if matches!(evidence, Evidence::Other(Outcome::Failure(_))) => evidence,
            _ => Evidence::Other(outcome.made_slow()),
        }
    }

    /// Tells the outer call how this one ended, and gives the evidence that counts at once.
    fn tell_outer_call(
        self,
        circuit: &Circuit,
        outcome: Outcome,
        timing: Timing,
        mut evidence: Evidence,
    ) -> Evidence {
        // A call that has outlived its outer call, or moved to another task, is on its own.
        let Some(outer) = nesting::outer_call(circuit) else { return evidence };
        if outer.marks.has(Marks::ENDING) {
            return Evidence::NOTHING;
        }
        let is_slow = timing != Timing::InTime && !self.marks.has(Marks::SAW_SLOW);
        if is_slow && was_counted_with_outer_calls(circuit) {
            evidence = Evidence::NOTHING;
        }
        nesting::update_outer_call(circuit, |outer| {
            outer.note_nested_end(self, outcome);
            // A probe of its own reports for itself, or its slot would stay taken.
            if let (Evidence::Successes(count), false) = (evidence, self.marks.has(Marks::PROBE)) {
                outer.hold_successes(circuit, self.ticket, count);
                evidence = Evidence::NOTHING;
            }
        });
        if matches!(evidence, Evidence::Other(Outcome::Failure(_))) {
            while let Some((ticket, count)) = nesting::take_held_successes(circuit) {
                circuit.report_successes(ticket.without_probe(), count);
            }
        }
        evidence
    }

    fn note_nested_end(&mut self, nested: Self, outcome: Outcome) {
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
                self.marks.note_nested_error(Marks::NONE)
            }
            _ if nested.marks.has(Marks::SAW_ERROR) => self.marks.note_nested_error(Marks::NONE),
            // The outer call has gone on, so a panic that it saw earlier was caught.
            _ => self.marks.set(Marks::LAST_WAS_PANIC, false),
        }
    }

    fn hold_successes(&mut self, circuit: &Circuit, ticket: Ticket, count: u32) {
        if count == 0 || !circuit.is_current(ticket) {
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

#[derive(Clone, Copy, Debug)]
enum Evidence {
    Successes(u32),
    /// A failure, or a cancellation.
    Other(Outcome),
}

impl Evidence {
    const NOTHING: Self = Self::Successes(0);
}

/// A slow nested call makes its outer calls slow too, and all that is one failure. This keeps the
/// outer calls from counting it from now on, and says whether one of them has already done so.
fn was_counted_with_outer_calls(circuit: &Circuit) -> bool {
    let mut was_counted = false;
    nesting::update_outer_calls(circuit, |outer| {
        if outer.marks.has(Marks::TIMED) && !outer.marks.has(Marks::SAW_SLOW.or(Marks::NESTED)) {
            was_counted |= circuit.timed_calls.excuse(outer.timing_index);
        }
        outer.marks.insert(Marks::SAW_SLOW);
    });
    was_counted
}

#[inline(always)]
fn count_in_totals(circuit: &Circuit, outcome: Outcome, timing: Timing) {
    let totals = &circuit.core.totals;
    match (timing, outcome) {
        (Timing::CountedAsHung, _) => {}
        (Timing::Slow, _) => totals.add_slow_call(),
        (_, Outcome::Success | Outcome::AcceptedError) => totals.add(Total::Successes),
        (_, Outcome::Ignored) => totals.add(Total::Ignored),
        (_, Outcome::NotStarted) => totals.add(Total::Rejections),
        (_, Outcome::Failure(_)) => totals.add(Total::Failures),
        (_, Outcome::GaveUp { .. } | Outcome::Cancelled) => totals.add(Total::Cancelled),
    }
    if matches!(outcome, Outcome::Failure(Failure { kind: FailureKind::Timeout, .. })) {
        totals.add(Total::Timeouts);
    }
}
