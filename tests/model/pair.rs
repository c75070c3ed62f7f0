//! Takes each step on a real breaker and on the reference, and compares them.

use crate::flight::{Flight, nest};
use crate::history::Step;
use crate::policy::Policy;
use crate::reference::{Ending, Reference, Refusal, Totals};
use breaker_runtime::testing::Sandbox;
use breaker_runtime::{Breaker, Mode, Snapshot, State, registry};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub struct Pair<'a> {
    pub reference: Reference,
    pub flights: Vec<Flight<'a>>,
    breaker: &'a Breaker,
    sandbox: &'a Sandbox,
    declared: Policy,
    heard: Arc<Mutex<Vec<(State, State)>>>,
    transitions_compared: usize,
}

impl<'a> Pair<'a> {
    pub fn new(breaker: &'a Breaker, sandbox: &'a Sandbox, declared: Policy) -> Self {
        let heard: Arc<Mutex<Vec<(State, State)>>> = Arc::default();
        let record = Arc::clone(&heard);
        breaker.on_transition(move |it| record.lock().unwrap().push((it.from, it.to))).detach();
        let (reference, flights) = (Reference::new(declared), Vec::new());
        Self { reference, flights, breaker, sandbox, declared, heard, transitions_compared: 0 }
    }

    pub fn take(&mut self, step: Step) {
        match step {
            Step::Acquire => _ = self.admit(Flight::permit(self.breaker), None),
            Step::Start { timeout } => {
                self.admit(Flight::future(self.breaker, timeout), timeout);
            }
            Step::End(index, ending) => self.end(index, ending),
            Step::Poll(index) => {
                let timed_out = self.flights[index].times_out();
                assert_eq!(timed_out, self.reference.is_past_timeout(index), "timed out");
                if timed_out {
                    self.flights.remove(index);
                    self.reference.end(index, Ending::Timeout);
                    self.learn_jitter();
                }
            }
            Step::Calls(count, ending) => {
                for _ in 0..count {
                    if !self.admit(Flight::future(self.breaker, None), None) {
                        break;
                    }
                    self.end(self.flights.len() - 1, ending);
                }
            }
            Step::Nested(count, nested, outer) => {
                let admitted = nest(self.breaker, &nested[..count], outer);
                self.reference.notice_hung_calls();
                let expected = self.reference.admit(None).ok();
                let expected =
                    expected.map(|()| self.reference.end_with_nested(&nested[..count], outer));
                assert_eq!(admitted, expected, "nested admissions");
                self.learn_jitter();
            }
            Step::Advance { length, watched } => {
                self.sandbox.advance(length);
                self.reference.advance(length);
                if !watched {
                    return;
                }
            }
            Step::Reconfigure(overrides) => {
                let policy = overrides.over(self.declared);
                let result = registry::configure(&overrides.overrides(&self.breaker.name()));
                assert_eq!(result.is_ok(), policy.is_valid(), "{result:?}");
                if result.is_ok() {
                    self.reference.reconfigure(policy);
                }
            }
            Step::Trip => {
                self.breaker.trip();
                self.reference.trip();
                self.learn_jitter();
            }
            Step::Close => {
                self.breaker.close();
                self.reference.close("close");
            }
            Step::SetMode(mode) => self.set_mode(mode),
        }
        self.compare();
    }

    fn admit(&mut self, flight: Result<Flight<'a>, Refusal>, timeout: Option<Duration>) -> bool {
        let admission = flight.map(|flight| self.flights.push(flight));
        self.reference.notice_hung_calls();
        self.learn_jitter();
        assert_eq!(admission, self.reference.admit(timeout), "admission");
        admission.is_ok()
    }

    fn end(&mut self, index: usize, wanted: Ending) {
        let ending = self.flights.remove(index).end(wanted);
        self.reference.end(index, ending);
        self.learn_jitter();
    }

    fn set_mode(&mut self, mode: Mode) {
        self.breaker.set_mode(mode);
        self.reference.mode = mode;
    }

    /// The reference knows only the range of a jittered wait. A snapshot tells the rest.
    fn learn_jitter(&mut self) {
        let Some(most) = self.reference.unknown_jitter.take() else { return };
        let (mode, least) = (self.reference.mode, self.reference.wait_left().unwrap());
        self.set_mode(Mode::Enforce);
        let wait = self.breaker.snapshot().retry_after.expect("the circuit has opened");
        self.reference.notice_hung_calls();
        assert!(least < wait && wait <= least + most, "{wait:?} is not {least:?} plus jitter");
        self.reference.add_jitter(wait - least);
        self.set_mode(mode);
    }

    fn compare(&mut self) {
        let snapshot = self.breaker.snapshot();
        if snapshot.mode != Mode::ForcedOpen {
            self.reference.notice_hung_calls();
            self.learn_jitter();
        }
        assert_eq!((snapshot.state, snapshot.mode), (self.reference.state(), self.reference.mode));
        let Snapshot {
            successes, failures, timeouts, ignored, cancelled, rejections, opened, ..
        } = snapshot;
        let totals =
            Totals { successes, failures, timeouts, ignored, cancelled, rejections, opened };
        assert_eq!(totals, self.reference.totals);

        let heard = std::mem::take(&mut *self.heard.lock().unwrap());
        let due = &self.reference.transitions[self.transitions_compared..];
        let due: Vec<(State, State)> = due.iter().map(|(from, to, _)| (*from, *to)).collect();
        assert_eq!(heard, due, "transitions");
        self.transitions_compared += heard.len();
    }
}
