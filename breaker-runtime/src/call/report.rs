//! Reports how a call ended: to the totals, to its circuit, and to the call that it is nested in.
//!
//! The totals count every call. A plain success or error goes straight to the circuit. For other
//! calls, `evidence.rs` decides what the circuit hears.

use super::admission::Admission;
use super::evidence::Evidence;
use super::nesting;
use super::state::{CallState, Marks};
use crate::circuit::{Circuit, Failure, FailureKind, Outcome, Ticket, Timing};
use crate::observe::{ErrorText, NO_ERROR_TEXT, Total};
use crate::sync::cost::cold_path;
use crate::time::Stamp;
use std::time::Duration;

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

    /// Says how long a call with a timeout has waited for its answer. Its report is still to come.
    #[inline(never)]
    pub(super) fn report_latency(self, circuit: &Circuit, since: Stamp, timeout: Duration) {
        circuit.report_latency(self.unpack().ticket, since, timeout);
    }

    // The common results each have a function of their own, which does only what they need.
    #[inline(never)]
    fn report_plain_success(self, circuit: &Circuit) {
        if circuit.try_count(self.unpack().ticket, true) {
            circuit.core.totals.add(Total::Successes);
        } else {
            self.report_plain_success_slowly(circuit);
        }
    }

    #[inline(never)]
    fn report_plain_success_slowly(self, circuit: &Circuit) {
        circuit.core.totals.add(Total::Successes);
        circuit.report(self.unpack().ticket, Outcome::Success);
    }

    #[inline(never)]
    fn report_plain_error(self, circuit: &Circuit, text: ErrorText<'_>) {
        if circuit.try_count(self.unpack().ticket, false) {
            circuit.core.totals.add(Total::Failures);
        } else {
            self.report_any(circuit, Outcome::failure(FailureKind::Error), text);
        }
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

    /// Starts the timing for `slow_call` again.
    pub(super) fn restart_timing(&mut self, circuit: &Circuit) {
        self.update(|call| {
            if let (Timing::InTime, Some(limit)) =
                (call.stop_timing(circuit), circuit.core.slow_call())
            {
                call.start_timing(circuit, Stamp::now(limit), nesting::outer_call(circuit));
            }
        });
    }

    /// Ends the timing for `slow_call`, and says whether the call was slow.
    pub(super) fn stop_timing(&mut self, circuit: &Circuit) -> bool {
        self.update(|call| call.stop_timing(circuit)) != Timing::InTime
    }

    pub(super) fn release_slot(&mut self, circuit: &Circuit) {
        self.update(|call| {
            call.give_up_slot(circuit);
            call.marks.set(Marks::SLOT, false);
        });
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
    /// Starts the timing for `slow_call`.
    #[inline(always)]
    pub(super) fn start_timing(&mut self, circuit: &Circuit, now: Stamp, outer: Option<Self>) {
        // If a nested call hangs, its outer call hangs too, and that must count only once.
        let hangs_with_outer = outer.is_some_and(|outer| {
            outer.counts_if_hung() || outer.marks.has(Marks::HANGS_WITH_OUTER.or(Marks::CUT_SHORT))
        });
        let ticket = if hangs_with_outer { Ticket::VOID } else { self.ticket };
        self.timing_index = circuit.timed_calls.start(ticket, now);
        self.marks.insert(Marks::TIMED);
        self.marks.set(Marks::HANGS_WITH_OUTER, hangs_with_outer);
    }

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
            Evidence::Successes(count) => {
                // A probe's own report comes last, because that is the one that may close.
                if count > 1 {
                    circuit.report_successes(self.ticket.without_probe(), count - 1);
                }
                circuit.report(self.ticket, Outcome::Success);
            }
            // This only frees the slot of a probe.
            Evidence::Nothing => circuit.report(self.ticket, Outcome::Ignored),
            Evidence::Other(outcome) => {
                circuit.report_with_text(self.ticket_for(circuit, outcome), outcome, text)
            }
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
    if outcome.is(FailureKind::Timeout) {
        totals.add(Total::Timeouts);
    }
}
