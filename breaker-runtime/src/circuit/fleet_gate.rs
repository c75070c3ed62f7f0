//! The part of a circuit that only a `fleet` breaker has.
//!
//! The machine notes here what its own calls have shown, and asks whether it may probe. The fleet's
//! thread reads those notes, and sets the hold and the turn. Both of these end by themselves, so a
//! circuit recovers even if that thread never runs again.
#![cfg_attr(not(feature = "redis"), allow(dead_code))]

use super::Circuit;
use super::outcome::{Outcome, Ticket};
use crate::observe::{Reason, State};
use crate::time::{Time, Wait};
use breaker_options::Settings;
use std::sync::OnceLock;
use std::time::Duration;

/// Wakes the fleet's thread when a gate has something new. It runs under the circuit's lock.
pub static ON_GATE_CHANGE: OnceLock<fn(&Circuit)> = OnceLock::new();

/// How long a replica has to start its probe, once it is its turn.
pub fn turn_length(settings: &Settings) -> Duration {
    settings.reset.max(Duration::from_millis(500))
}

/// A *healthy stretch* is this many successes in a row. A sick replica has a success now and then,
/// so one proves little.
const HEALTHY_CALLS: u32 = 10;

/// Where calls are rare, a success and then this long with no failure is a healthy stretch too.
fn healthy_time(settings: &Settings) -> Duration {
    turn_length(settings).saturating_mul(5)
}

/// What a circuit's failures are worth to the other replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    /// It has had no healthy stretch yet.
    #[default]
    Unproven,
    Proven,
    /// It opened on its own calls, a probe then closed the fleet, and it has had no healthy stretch.
    Overruled,
}

/// The successes since the last failure or opening.
#[derive(Clone, Copy, Debug)]
struct Streak {
    since: Time,
    successes: u32,
}

/// The circuit has opened because of its own calls, and none has succeeded since.
#[derive(Clone, Copy, Debug)]
pub struct Failing {
    pub since: Time,
    /// The wait that the latest failure began.
    pub wait: Wait,
}

/// What has happened since the fleet's thread last looked.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalEvents {
    /// When and why the circuit closed. Closing erases the earlier events.
    pub closed: Option<(Time, Reason)>,
    pub opened: bool,
    pub successful_probes: u32,
    /// A probe was admitted but could not start, because of `max_concurrent` for example.
    pub probe_not_started: bool,
}

#[derive(Debug, Default)]
pub struct FleetGate {
    /// While this lasts, the circuit leaves probing to other replicas.
    pub hold: Option<Wait>,
    /// While this lasts, the circuit may probe in spite of the hold.
    pub turn: Option<Wait>,
    pub trust: Trust,
    /// When it first opened on its own calls after its last healthy stretch.
    pub suspect_since: Option<Time>,
    streak: Option<Streak>,
    pub failing: Option<Failing>,
    pub events: LocalEvents,
    /// The deadline of the oldest probe that has given no verdict.
    pub probe: Option<Wait>,
    pub probes_in_flight: u32,
    /// The longest deadline that a probe of this circuit could have, judging by its calls.
    pub probe_deadline: Duration,
    pub traffic: Traffic,
    /// The time of the machine's present step.
    now: Time,
    changed: bool,
}

impl FleetGate {
    pub fn for_settings(settings: &Settings) -> Option<Box<Self>> {
        settings.fleet.then(Box::default)
    }

    pub fn advance(&mut self, now: Time) {
        self.now = now;
        self.hold.take_if(|hold| hold.is_over(now));
        self.turn.take_if(|turn| turn.is_over(now));
    }

    /// What must run out before this replica may probe.
    pub fn probe_blocked_for(&self) -> Option<Wait> {
        self.hold.filter(|_| self.turn.is_none())
    }

    /// Whether calls must leave the fast path, because the gate waits to see one.
    pub fn needs_calls(&self, state: State) -> bool {
        match state {
            State::Closed => self.trust != Trust::Proven || self.suspect_since.is_some(),
            _ => self.traffic.is_watched,
        }
    }

    /// Notes a call that asks to be admitted.
    pub fn note_call(&mut self, timeout: Option<Duration>, settings: &Settings) {
        let deadline = settings.probe_deadline(timeout);
        self.changed |= deadline > self.probe_deadline;
        self.probe_deadline = self.probe_deadline.max(deadline);
        self.changed |= self.traffic.note_call(self.now, turn_length(settings));
    }

    pub fn note_probe(&mut self, deadline: Wait) {
        self.probes_in_flight = self.probes_in_flight.saturating_add(1);
        self.changed |= self.probe.is_none();
        self.probe.get_or_insert(deadline);
    }

    /// Notes how a call ended. A failure is a vote only if it opens the circuit.
    pub fn note_outcome(&mut self, ticket: Ticket, outcome: Outcome, settings: &Settings) {
        let succeeded = matches!(outcome, Outcome::Success | Outcome::AcceptedError);
        if succeeded {
            self.failing = None;
            self.streak.get_or_insert(Streak { since: self.now, successes: 0 }).successes += 1;
        }
        let is_healthy = |streak: &mut Streak| {
            streak.successes >= HEALTHY_CALLS
                || self.now.since(streak.since) >= healthy_time(settings)
        };
        if self.streak.take_if(is_healthy).is_some() {
            (self.trust, self.suspect_since) = (Trust::Proven, None);
        }
        if matches!(outcome, Outcome::Failure(_) | Outcome::GaveUp { .. }) {
            self.streak = None;
        }
        if ticket.probe == 0 {
            return;
        }
        self.probes_in_flight = self.probes_in_flight.saturating_sub(1);
        let not_started = matches!(outcome, Outcome::NotStarted) && self.probes_in_flight == 0;
        if succeeded || not_started {
            self.events.successful_probes += u32::from(succeeded);
            self.events.probe_not_started = not_started;
            (self.probe, self.changed) = (None, true);
        }
    }

    pub fn note_opening(&mut self, wait: Wait, reason: Reason) {
        (self.turn, self.probe, self.probes_in_flight) = (None, None, 0);
        (self.events.successful_probes, self.streak) = (0, None);
        if reason == Reason::Fleet {
            return;
        }
        if reason == Reason::Manual {
            // An operator's `trip()` is always a vote.
            (self.trust, self.suspect_since, self.failing) = (Trust::Proven, None, None);
        }
        self.suspect_since.get_or_insert(wait.start);
        let since = self.failing.map_or(wait.start, |failing| failing.since);
        self.failing = Some(Failing { since, wait });
        (self.events.opened, self.changed) = (true, true);
    }

    pub fn note_closing(&mut self, reason: Reason) {
        let closed = (reason != Reason::Fleet).then_some((self.now, reason));
        *self = Self {
            trust: self.trust,
            suspect_since: self.suspect_since,
            streak: self.streak,
            events: LocalEvents { closed, ..LocalEvents::default() },
            now: self.now,
            changed: closed.is_some(),
            ..Self::default()
        };
    }

    /// Lets the circuit act alone.
    pub fn release(&mut self) {
        (self.hold, self.turn, self.traffic.is_watched) = (None, None, false);
    }

    /// Whether there is something new for the fleet's thread since this was last asked.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }

    pub fn announce_change(&mut self, circuit: &Circuit) {
        if let Some(wake) = ON_GATE_CHANGE.get().filter(|_| self.take_changed()) {
            wake(circuit);
        }
    }
}

/// Finds out whether calls come often enough to use a turn.
///
/// The fast path refuses calls without a trace. It stays off only until two calls have come close
/// together, so a busy circuit takes its lock once or twice for each look.
#[derive(Debug, Default)]
pub struct Traffic {
    is_watched: bool,
    last_call: Option<Time>,
    /// When a call last came within one turn of the call before it.
    pub busy_at: Option<Time>,
}

impl Traffic {
    pub fn watch(&mut self, now: Time) {
        if !std::mem::replace(&mut self.is_watched, true) {
            // A circuit that was busy needs only one call to show that it still is.
            self.last_call = self.busy_at.map(|_| now);
        }
    }

    pub fn has_calls(&self) -> bool {
        self.last_call.is_some()
    }

    /// Returns whether this call ends the watch.
    fn note_call(&mut self, now: Time, turn: Duration) -> bool {
        let busy = self.is_watched
            && self.last_call.replace(now).is_some_and(|last| now.since(last) <= turn);
        if busy {
            (self.is_watched, self.busy_at) = (false, Some(now));
        }
        busy
    }
}

#[cfg(all(test, feature = "redis"))]
mod tests {
    use crate::Breaker;
    use std::time::Duration;

    #[test]
    #[cfg(all(feature = "serde", feature = "test-util"))]
    fn a_healthy_stretch_follows_an_override_of_reset() {
        let sandbox = crate::testing::sandbox();
        let builder = Breaker::builder("gate").fleet(true).reset(Duration::from_secs(3600));
        let breaker = builder.build().unwrap();
        crate::registry::configure(&toml::from_str("gate.reset = '1s'").unwrap()).unwrap();
        let trust_after_a_call = || {
            breaker.call(|| Ok::<(), ()>(())).unwrap();
            breaker.circuit().step(|machine, _| machine.fleet.as_ref().unwrap().trust)
        };
        assert_eq!(trust_after_a_call(), super::Trust::Unproven);
        sandbox.advance(Duration::from_secs(5));
        assert_eq!(trust_after_a_call(), super::Trust::Proven);
    }

    #[test]
    fn calls_return_to_the_fast_path_once_the_gate_has_seen_enough() {
        let builder = Breaker::builder("gate").fleet(true).reset(Duration::from_secs(3600));
        let breaker = builder.build().unwrap();
        let circuit = breaker.circuit();
        let is_fast_after_a_call = || {
            let _ = breaker.call(|| Ok::<(), ()>(()));
            circuit.word().has_fast_path()
        };
        assert!((1..super::HEALTHY_CALLS).all(|_| !is_fast_after_a_call()));
        assert!(is_fast_after_a_call() && circuit.success_is_noop());

        breaker.trip();
        circuit.step(|machine, now| machine.fleet.as_mut().unwrap().traffic.watch(now()));
        assert_eq!([is_fast_after_a_call(), is_fast_after_a_call()], [false, true]);

        breaker.close();
        assert!((1..super::HEALTHY_CALLS).all(|_| !is_fast_after_a_call()));
        assert!(is_fast_after_a_call() && circuit.success_is_noop());
    }
}
