//! The state machine. It takes the time as an argument, and knows nothing of threads.
//!
//! ```text
//!             too many failures                 the wait is over
//!   Closed ──────────────────────▶ Open ─────────────────────────▶ HalfOpen
//!     ▲                             ▲                                │  │
//!     │                             └────────── probes fail ─────────┘  │
//!     └────────────────────────── probes succeed ───────────────────────┘
//! ```
//!
//! The machine keeps the three states. Its *policy* decides how many failures are too many, how
//! long to wait, and which calls may probe.
//!
//! Each transition starts a new *generation*. A call's ticket holds the generation that admitted
//! it, and its result counts only while that generation lasts.

use super::fast_path::{FastPath, GENERATIONS};
use super::fixed::FixedPolicy;
use super::fleet_gate::FleetGate;
use super::outcome::{Failure, Outcome, Ticket};
use crate::observe::{Reason, State};
use crate::time::{Now, Time, Wait};
use breaker_options::Settings;
use std::time::Duration;

/// The longest wait that `open_for` or hung threads can cause, unless the settings allow more.
pub const MAX_IMPOSED_WAIT: Duration = Duration::from_secs(10 * 60);

#[derive(Debug)]
enum Phase {
    Closed,
    Open(Wait),
    HalfOpen,
}

/// What a policy makes of a result.
#[derive(Clone, Copy, Debug)]
pub enum Decision {
    Stay,
    /// Open, and wait this long.
    Open(Duration),
    Close,
}

/// How near a circuit is to opening.
#[derive(Clone, Copy, Debug)]
pub struct RecentFailures {
    pub in_a_row: u32,
    /// The fraction of failures in the sliding window, if there is one and it holds a call.
    pub rate: Option<f64>,
}

/// What the circuit knows beyond a call's own outcome.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    /// Many earlier calls timed out and still hold a thread each.
    pub many_abandoned: bool,
    /// A call was refused since the last probe was admitted.
    pub refused_since_probe: bool,
}

#[derive(Debug)]
pub struct Machine {
    settings: Settings,
    phase: Phase,
    generation: u32,
    /// Why the circuit last opened or closed.
    reason: Reason,
    policy: FixedPolicy,
    /// When the first of the present run of callers gave up, and how many have done so.
    drops: Option<(Time, u32)>,
    pub fleet: Option<Box<FleetGate>>,
}

impl Machine {
    pub fn new(settings: Settings, random: fastrand::Rng) -> Self {
        Self {
            settings,
            phase: Phase::Closed,
            generation: 0,
            reason: Reason::Recovered,
            policy: FixedPolicy::new(&settings, random),
            drops: None,
            fleet: FleetGate::for_settings(&settings),
        }
    }

    pub fn state(&self) -> State {
        match self.phase {
            Phase::Closed => State::Closed,
            Phase::Open(_) => State::Open,
            Phase::HalfOpen => State::HalfOpen,
        }
    }

    pub fn generation(&self) -> u32 {
        self.generation
    }

    pub fn reason(&self) -> Reason {
        self.reason
    }

    pub fn recent_failures(&self) -> RecentFailures {
        self.policy.recent_failures()
    }

    /// The wait of an open circuit.
    pub fn wait(&self) -> Option<Wait> {
        match self.phase {
            Phase::Open(wait) => Some(wait),
            _ => None,
        }
    }

    /// Applies whatever the passing of time has changed. It comes before each other step.
    pub fn advance(&mut self, now: impl Now) {
        match &mut self.phase {
            Phase::Closed => self.policy.forget_old_results(now),
            Phase::Open(wait) => {
                if wait.is_over(now()) {
                    self.enter(Phase::HalfOpen);
                }
            }
            Phase::HalfOpen => self.policy.release_overdue_probes(now),
        }
        self.tell_fleet(|gate| gate.advance(now()));
    }

    /// Gives a ticket, or a refusal with the wait that is left, if that is known.
    pub fn admit(
        &mut self,
        timeout: Option<Duration>,
        now: impl Now,
    ) -> Result<Ticket, Option<Duration>> {
        let generation = self.generation;
        if let Some(gate) = &mut self.fleet {
            gate.note_call(timeout, &self.settings);
        }
        match self.phase {
            Phase::Closed => Ok(Ticket { generation, probe: 0 }),
            Phase::Open(wait) => Err(Some(wait.left(now()))),
            Phase::HalfOpen if self.probe_blocked_for().is_some() => Err(None),
            Phase::HalfOpen => {
                let deadline = Wait { start: now(), length: self.settings.probe_deadline(timeout) };
                self.tell_fleet(|gate| gate.note_probe(deadline));
                Ok(Ticket { generation, probe: self.policy.admit_probe(deadline) })
            }
        }
    }

    pub fn report(
        &mut self,
        ticket: Ticket,
        outcome: Outcome,
        circumstances: Circumstances,
        now: impl Now,
    ) {
        if ticket.generation != self.generation {
            return;
        }
        self.policy.release_probe(ticket.probe);
        self.tell_fleet(|gate| gate.note_outcome(ticket, outcome));
        let (decision, reason) = match outcome {
            Outcome::Success | Outcome::AcceptedError => {
                self.drops = None;
                let decision = self.policy.record_success(self.state(), ticket, &self.settings);
                (decision, Reason::Recovered)
            }
            Outcome::Failure(failure) => self.record_failure(failure, circumstances),
            Outcome::GaveUp { timeout } => (self.record_drop(timeout, now), Reason::Cancellations),
            // In `try_join!(a(), b())`, the refusal of `b` drops the probe `a`. With only one slot
            // that would happen every time, and the circuit would never close.
            Outcome::Cancelled if ticket.probe != 0 && circumstances.refused_since_probe => {
                return self.policy.add_probe_slot();
            }
            Outcome::Ignored | Outcome::Cancelled | Outcome::NotStarted => return,
        };
        self.apply(decision, reason, now);
    }

    /// Opens for `reset`, whatever the state.
    pub fn trip(&mut self, now: impl Now) {
        let wait = self.policy.first_wait(&self.settings);
        self.apply(Decision::Open(wait), Reason::Manual, now);
    }

    /// Closes and forgets all failures, whatever the state.
    pub fn close(&mut self, reason: Reason) {
        if self.state() != State::Closed {
            self.tell_fleet(|gate| gate.note_closing(reason));
        }
        self.policy.clear(&self.settings);
        self.reason = reason;
        self.enter(Phase::Closed);
    }

    /// Takes new settings. A shorter `reset` also applies to the wait that is already running.
    #[cfg(feature = "serde")]
    pub fn reconfigure(&mut self, settings: Settings) {
        let old = std::mem::replace(&mut self.settings, settings);
        if old.fleet != settings.fleet {
            self.fleet = FleetGate::for_settings(&settings);
        }
        let longest_wait = self.policy.reconfigure(&old, &settings);
        match &mut self.phase {
            Phase::Open(wait) => wait.length = wait.length.min(longest_wait),
            Phase::HalfOpen if self.policy.has_recovered(&settings) => {
                self.close(Reason::Recovered)
            }
            _ => {}
        }
    }

    fn record_failure(
        &mut self,
        failure: Failure,
        circumstances: Circumstances,
    ) -> (Decision, Reason) {
        if failure.kind.is_answer() {
            self.drops = None;
        }
        let (state, settings) = (self.state(), &self.settings);
        let decision = self.policy.record_failure(state, circumstances.many_abandoned, settings);
        match failure.open_for {
            Some(asked) => {
                let cap = settings.max_reset.unwrap_or(settings.reset.max(MAX_IMPOSED_WAIT));
                (Decision::Open(asked.min(cap)), Reason::RetryAfter)
            }
            None => (decision, failure.kind.reason()),
        }
    }

    /// Callers that give up before our timeout would otherwise hide a hung dependency.
    fn record_drop(&mut self, timeout: Option<Duration>, now: impl Now) -> Decision {
        let (since, count) = self.drops.get_or_insert((now(), 0));
        *since = now().min(*since);
        *count = count.saturating_add(1);
        let enough = self.settings.max_failures.unwrap_or(self.settings.min_calls);
        if *count >= enough && now().since(*since) >= timeout.unwrap_or(self.settings.reset) {
            Decision::Open(self.policy.next_wait(self.state(), false, &self.settings))
        } else {
            Decision::Stay
        }
    }

    fn apply(&mut self, decision: Decision, reason: Reason, now: impl Now) {
        match decision {
            Decision::Stay => {}
            Decision::Open(length) => {
                let wait = Wait { start: now(), length };
                self.tell_fleet(|gate| gate.note_opening(wait, reason));
                self.reason = reason;
                self.enter(Phase::Open(wait));
            }
            Decision::Close => self.close(reason),
        }
    }

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.generation = (self.generation + 1) % GENERATIONS;
        self.drops = None;
        self.policy.forget_probes();
    }

    fn tell_fleet(&mut self, note: impl FnOnce(&mut FleetGate)) {
        if let Some(gate) = &mut self.fleet {
            note(gate);
        }
    }

    /// What must run out before another probe may start. `None` means that one may start now.
    fn probe_blocked_for(&self) -> Option<Wait> {
        let hold = self.fleet.as_ref().and_then(|gate| gate.probe_blocked_for());
        hold.or_else(|| self.policy.probe_blocked_for(&self.settings))
    }

    /// What callers may do without the machine, until it next changes.
    pub fn fast_path(&self) -> FastPath {
        let refuse = |during: Wait| FastPath::Refuse { during };
        match self.phase {
            _ if self.fleet.as_ref().is_some_and(|gate| gate.needs_calls(self.state())) => {
                FastPath::None
            }
            Phase::Closed if self.drops.is_some() => FastPath::None,
            Phase::Closed => self.policy.fast_path_while_closed(),
            Phase::Open(wait) => refuse(wait),
            Phase::HalfOpen => self.probe_blocked_for().map_or(FastPath::None, refuse),
        }
    }

    /// Takes over the results that callers counted on the last [`fast_path`](Self::fast_path).
    pub fn absorb_fast_path_count(&mut self, count: u32) {
        self.policy.absorb_fast_path_count(self.fast_path(), count);
    }
}

/// What a fleet reads and causes.
#[cfg(feature = "redis")]
impl Machine {
    pub fn backoff(&self) -> Duration {
        self.policy.backoff
    }

    /// Opens because the fleet is open. A longer wait of its own, such as a Retry-After, stands.
    pub fn follow_opening(&mut self, length: Duration, backoff: Duration, now: Time) {
        self.policy.backoff = self.policy.backoff.max(backoff.min(self.settings.longest_wait()));
        let own = self.wait().map_or(Duration::ZERO, |wait| wait.left(now));
        if self.state() == State::Closed || length > own {
            self.apply(Decision::Open(length), Reason::Fleet, || now);
        }
    }
}
