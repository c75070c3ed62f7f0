//! Decides about a call before its future is first polled, as the tower layer must.

use super::admission::{Admission, Rejection};
use super::timer::{MaybeTimeout, Timer};
use super::{AdmitFuture, Call};
use crate::circuit::{AsCircuit, Outcome};
use crate::observe::{Mode, State, Total};

impl<C: AsCircuit> Call<C> {
    /// Asks for admission now. Then it passes `service` to `body` if the call is admitted, and to
    /// `on_refusal` if it is not.
    #[inline(always)]
    pub(crate) fn start<L: MaybeTimeout, S, F>(
        self,
        timeout: L,
        service: S,
        body: impl FnOnce(S) -> F,
        on_refusal: impl FnOnce(S),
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

    /// Gives the rejection if the circuit is open. A half-open circuit is left to real admission.
    #[inline(never)]
    pub(crate) fn rejection_if_open(&self, timeout: impl MaybeTimeout) -> Option<Rejection> {
        let circuit = &*self.0;
        match circuit.core.flags.read().mode() {
            Mode::ForcedOpen => Some(Rejection::Open(None)),
            // Reading the state also counts hung calls, which may be what keeps the service busy.
            Mode::Enforce if circuit.state() == State::Open => {
                let refused = circuit.admit(timeout.timer().timeout());
                // If the wait has ended in this moment, give the probe's slot back.
                let refused = refused.map(|ticket| circuit.report(ticket, Outcome::NotStarted));
                refused.err().map(Rejection::Open)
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
