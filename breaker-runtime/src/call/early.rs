//! Decides about a call before its future is first polled, as the tower layer must.

use super::admission::{Admission, Rejection};
use super::timer::{MaybeTimeout, Timer};
use super::{AdmitFuture, Call, nesting};
use crate::circuit::{AsCircuit, Outcome};
use crate::observe::{Mode, Total};

impl<C: AsCircuit> Call<C> {
    /// Asks for admission now. Then it passes `service` to `body` if the call is admitted, and to
    /// `on_refusal` if it is not.
    #[inline(always)]
    pub(crate) fn start<L: MaybeTimeout, S, F>(
        self,
        timeout: L,
        service: &mut S,
        body: impl FnOnce(&mut S) -> F,
        on_refusal: impl FnOnce(&mut S),
    ) -> AdmitFuture<C, F, L::Timer> {
        let (circuit, timer) = (self.0, timeout.timer());
        match Admission::request(&circuit, timer.timeout()) {
            Ok(mut admission) => {
                let body = admission.run(&circuit, || body(service));
                AdmitFuture::admitted(circuit, timer, admission, body)
            }
            Err(rejection) => {
                on_refusal(service);
                AdmitFuture::refused(circuit, timer, rejection)
            }
        }
    }

    /// Says why the circuit's state refuses this call now, if it does. This admits nothing.
    pub(crate) fn refusal(&self, timeout: impl MaybeTimeout) -> Option<Rejection> {
        let circuit = &*self.0;
        match circuit.core.flags.read().mode() {
            Mode::ForcedOpen => Some(Rejection::Open(None)),
            // A call inside another may be part of a probe, so leave that to its admission.
            Mode::Enforce if nesting::outer_call(circuit).is_none() => {
                let ticket = circuit.admit(timeout.timer().timeout());
                ticket
                    .map(|ticket| circuit.report(ticket, Outcome::NotStarted))
                    .err()
                    .map(Rejection::Open)
            }
            _ => None,
        }
    }

    /// Refuses a call that has not asked for admission.
    pub(crate) fn refuse<L: MaybeTimeout, F>(
        self,
        timeout: L,
        rejection: Rejection,
    ) -> AdmitFuture<C, F, L::Timer> {
        self.0.core.totals.add(Total::Rejections);
        AdmitFuture::refused(self.0, timeout.timer(), rejection)
    }
}
