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
//! long to wait, and which calls may probe. The policy has fixed settings, or tunes itself.
//!
//! A call's ticket holds the *generation* that admitted it, and its result counts only while that
//! generation lasts. With fixed settings, each transition starts a new generation. The tuner learns
//! from late results too, so there only a change from outside starts one.

use super::fast_path::{FastPath, GENERATIONS, Rest};
use super::fixed::FixedPolicy;
use super::fleet_gate::FleetGate;
use super::outcome::{Failure, Outcome, Ticket};
use super::self_tuning::SelfTuningPolicy;
use crate::observe::{Reason, State};
use crate::time::{Now, Time, Wait};
use breaker_options::Settings;
use std::time::Duration;

/// The longest wait that `open_for` or hung threads can cause, unless the settings allow more.
pub const MAX_IMPOSED_WAIT: Duration = Duration::from_secs(10 * 60);

/// A [`State`], with the wait of an open circuit.
#[derive(Debug)]
enum Phase {
    Closed,
    Open(Wait),
    HalfOpen,
}

#[derive(Debug)]
enum Policy {
    Fixed(FixedPolicy),
    SelfTuning(SelfTuningPolicy),
}

impl Policy {
    fn new(settings: &Settings, random: fastrand::Rng) -> Self {
        if settings.tunes_itself {
            Self::SelfTuning(SelfTuningPolicy::new())
        } else {
            Self::Fixed(FixedPolicy::new(settings, random))
        }
    }
}

/// What a policy makes of a result.
#[derive(Clone, Copy, Debug)]
pub enum Decision {
    Stay,
    /// Open, and wait this long.
    Open(Duration),
    /// Let some calls through, without a wait first. The reason counts if the circuit was closed.
    HalfOpen(Reason),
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
    /// The call was dropped because the circuit refused one of its siblings; see `refusals.rs`.
    pub dropped_by_refusal: bool,
    /// The call timed out, but others were answered while it waited; see `recent_answers.rs`.
    pub is_straggler: bool,
}

#[derive(Debug)]
pub struct Machine {
    settings: Settings,
    phase: Phase,
    generation: u32,
    /// Why the circuit last opened or closed.
    reason: Reason,
    policy: Policy,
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
            policy: Policy::new(&settings, random),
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

    /// The state as listeners know it. They do not hear of each of the tuner's short waits.
    pub fn announced_state(&self) -> State {
        match &self.policy {
            Policy::Fixed(_) => self.state(),
            Policy::SelfTuning(policy) => policy.announced,
        }
    }

    pub fn limit(&self) -> Option<f64> {
        match &self.policy {
            Policy::Fixed(_) => None,
            Policy::SelfTuning(policy) => policy.limit(),
        }
    }

    pub fn generation(&self) -> u32 {
        self.generation
    }

    pub fn reason(&self) -> Reason {
        self.reason
    }

    pub fn recent_failures(&self) -> RecentFailures {
        match &self.policy {
            Policy::Fixed(policy) => policy.recent_failures(),
            Policy::SelfTuning(policy) => {
                RecentFailures { in_a_row: policy.failures_in_a_row, rate: None }
            }
        }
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
        match (&mut self.policy, &self.phase) {
            (Policy::Fixed(policy), Phase::Closed) => policy.forget_old_results(now),
            (Policy::Fixed(policy), _) => policy.release_overdue_probes(now),
            (Policy::SelfTuning(policy), _) => policy.advance(now),
        }
        if let Phase::Open(wait) = &mut self.phase {
            if wait.is_over(now()) {
                self.enter(Phase::HalfOpen, now);
            }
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
        if let Policy::SelfTuning(policy) = &mut self.policy {
            if let opening @ Decision::Open(_) = policy.check_for_stall() {
                self.apply(opening, Reason::SlowCalls, now);
            }
        }
        let is_blocked = self.state() == State::HalfOpen && self.probe_blocked_for().is_some();
        let probe = match (&mut self.policy, &self.phase) {
            (_, Phase::Open(wait)) => return Err(Some(wait.left(now()))),
            (Policy::SelfTuning(policy), _) => policy.admit(timeout, false).ok_or(None)?,
            (Policy::Fixed(_), Phase::Closed) => 0,
            (Policy::Fixed(_), Phase::HalfOpen) if is_blocked => return Err(None),
            (Policy::Fixed(policy), Phase::HalfOpen) => {
                let deadline = Wait { start: now(), length: self.settings.probe_deadline(timeout) };
                let probe = policy.admit_probe(deadline);
                self.tell_fleet(|gate| gate.note_probe(deadline));
                probe
            }
        };
        Ok(Ticket { generation, probe })
    }

    /// A call that is nested in a probe is never refused, or the probe could never succeed.
    pub fn admit_nested(&mut self, outer: Ticket, timeout: Option<Duration>) -> Ticket {
        match &mut self.policy {
            // The tuner learns only from the calls that it has timed.
            Policy::SelfTuning(policy) if outer.generation == self.generation => {
                Ticket { probe: policy.admit(timeout, true).unwrap_or(0), ..outer }
            }
            _ => outer.without_probe(),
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
        if let Some(gate) = &mut self.fleet {
            gate.note_outcome(ticket, outcome, &self.settings);
        }
        let state = self.state();
        let decision = match &mut self.policy {
            Policy::Fixed(policy) => {
                policy.report(state, ticket, outcome, circumstances, &self.settings)
            }
            Policy::SelfTuning(policy) => policy.report(ticket.probe, outcome, circumstances, now),
        };
        let (decision, reason) = match outcome {
            Outcome::Failure(failure) => self.note_failure(failure, decision, now),
            Outcome::GaveUp { timeout } => {
                (self.note_drop(timeout, now).unwrap_or(decision), Reason::Cancellations)
            }
            Outcome::Success | Outcome::AcceptedError => {
                self.drops = None;
                (decision, Reason::Recovered)
            }
            Outcome::Ignored | Outcome::Cancelled | Outcome::NotStarted => (decision, self.reason),
        };
        self.apply(decision, reason, now);
    }

    /// Tells a tuner that a call which it did not time took much of its timeout.
    pub fn report_lag(&mut self, ticket: Ticket, took: Duration, timeout: Duration, now: impl Now) {
        let is_current = ticket.generation == self.generation;
        if let (Policy::SelfTuning(policy), true) = (&mut self.policy, is_current) {
            let decision = policy.report_lag(took, timeout, now);
            self.apply(decision, Reason::SlowCalls, now);
        }
    }

    /// Tells a tuner of nested successes that an outer call has held back.
    pub fn report_held_successes(&mut self, ticket: Ticket, count: u32, now: impl Now) {
        let is_current = ticket.generation == self.generation && self.state() != State::Open;
        if let (Policy::SelfTuning(policy), true) = (&mut self.policy, is_current) {
            policy.report_held_successes(count);
            self.drops = None;
            self.announce(now);
        }
    }

    /// Opens for `reset`, whatever the state.
    pub fn trip(&mut self, now: impl Now) {
        let wait = match &mut self.policy {
            Policy::Fixed(policy) => policy.first_wait(&self.settings),
            Policy::SelfTuning(policy) => policy.restart_open(self.settings.reset, now),
        };
        self.start_generation();
        self.apply(Decision::Open(wait), Reason::Manual, now);
    }

    /// Closes and forgets all failures, whatever the state.
    pub fn close(&mut self, reason: Reason) {
        if self.state() != State::Closed {
            self.tell_fleet(|gate| gate.note_closing(reason));
        }
        match &mut self.policy {
            Policy::Fixed(policy) => policy.clear(&self.settings),
            Policy::SelfTuning(policy) => *policy = SelfTuningPolicy::new(),
        }
        (self.phase, self.reason) = (Phase::Closed, reason);
        self.start_generation();
    }

    /// Takes new settings. A shorter `reset` also applies to the wait that is already running.
    #[cfg(feature = "serde")]
    pub fn reconfigure(&mut self, settings: Settings, now: impl Now) {
        let old = std::mem::replace(&mut self.settings, settings);
        if old.fleet != settings.fleet {
            self.fleet = FleetGate::for_settings(&settings);
        }
        if old.tunes_itself != settings.tunes_itself {
            return self.switch_policy(now);
        }
        let Policy::Fixed(policy) = &mut self.policy else { return };
        let longest_wait = policy.reconfigure(&old, &settings);
        match &mut self.phase {
            Phase::Open(wait) => wait.length = wait.length.min(longest_wait),
            Phase::HalfOpen if policy.has_recovered(&settings) => self.close(Reason::Recovered),
            _ => {}
        }
    }

    /// The new policy starts in the same state, with no failures counted.
    #[cfg(feature = "serde")]
    fn switch_policy(&mut self, now: impl Now) {
        self.policy = Policy::new(&self.settings, fastrand::Rng::new());
        self.start_generation();
        if let Phase::Open(wait) = &mut self.phase {
            wait.length = wait.length.min(self.settings.reset);
        }
        let (state, left) = (self.state(), self.wait().map(|wait| wait.left(now())));
        if let (Policy::SelfTuning(policy), false) = (&mut self.policy, state == State::Closed) {
            policy.restart_open(left.unwrap_or_default(), now);
            policy.announce(state, left.unwrap_or_default(), now);
        }
    }

    fn note_failure(
        &mut self,
        failure: Failure,
        decision: Decision,
        now: impl Now,
    ) -> (Decision, Reason) {
        if failure.kind.is_answer() {
            self.drops = None;
        }
        let Some(asked) = failure.open_for else { return (decision, failure.kind.reason()) };
        let Settings { reset, max_reset, .. } = self.settings;
        let mut wait = asked.min(max_reset.unwrap_or(reset.max(MAX_IMPOSED_WAIT)));
        let running = self.wait().map_or(Duration::ZERO, |running| running.left(now()));
        if let Policy::SelfTuning(policy) = &mut self.policy {
            // The tuner hears late results, and one of those must not shorten a wait.
            wait = wait.max(running);
            policy.force_open(Some(wait), now);
        }
        (Decision::Open(wait), Reason::RetryAfter)
    }

    /// Callers that give up before our timeout would otherwise hide a hung dependency.
    fn note_drop(&mut self, timeout: Option<Duration>, now: impl Now) -> Option<Decision> {
        let state = self.state();
        if state == State::Open {
            return None;
        }
        let (since, count) = self.drops.get_or_insert((now(), 0));
        *since = now().min(*since);
        *count = count.saturating_add(1);
        let span = timeout.unwrap_or(self.settings.reset);
        (*count >= self.settings.max_drops() && now().since(*since) >= span).then(|| {
            Decision::Open(match &mut self.policy {
                Policy::Fixed(policy) => policy.next_wait(state, false, &self.settings),
                Policy::SelfTuning(policy) => policy.force_open(None, now),
            })
        })
    }

    fn apply(&mut self, decision: Decision, reason: Reason, now: impl Now) {
        match decision {
            Decision::Stay => self.announce(now),
            Decision::Open(length) => {
                let wait = Wait { start: now(), length };
                self.tell_fleet(|gate| gate.note_opening(wait, reason));
                self.reason = reason;
                self.enter(Phase::Open(wait), now);
            }
            Decision::HalfOpen(cause) => {
                if self.state() == State::Closed {
                    self.reason = cause;
                }
                self.enter(Phase::HalfOpen, now);
            }
            Decision::Close if matches!(self.policy, Policy::Fixed(_)) => self.close(reason),
            // The tuner goes on watching, and keeps what it has learnt.
            Decision::Close => {
                self.reason = reason;
                self.enter(Phase::Closed, now);
            }
        }
    }

    fn enter(&mut self, phase: Phase, now: impl Now) {
        (self.phase, self.drops) = (phase, None);
        match self.policy {
            Policy::Fixed(_) => self.start_generation(),
            Policy::SelfTuning(_) => self.announce(now),
        }
    }

    fn start_generation(&mut self) {
        (self.generation, self.drops) = ((self.generation + 1) % GENERATIONS, None);
        if let Policy::Fixed(policy) = &mut self.policy {
            policy.forget_probes();
        }
    }

    fn announce(&mut self, now: impl Now) {
        let (state, wait) = (self.state(), self.wait().map_or(Duration::ZERO, |wait| wait.length));
        if let Policy::SelfTuning(policy) = &mut self.policy {
            policy.announce(state, wait, now);
        }
    }

    fn tell_fleet(&mut self, note: impl FnOnce(&mut FleetGate)) {
        if let Some(gate) = &mut self.fleet {
            note(gate);
        }
    }

    /// What must run out before another probe may start. `None` means that one may start now.
    fn probe_blocked_for(&self) -> Option<Wait> {
        let hold = self.fleet.as_ref().and_then(|gate| gate.probe_blocked_for());
        hold.or_else(|| match &self.policy {
            Policy::Fixed(policy) => policy.probe_blocked_for(&self.settings),
            Policy::SelfTuning(_) => None,
        })
    }

    /// What callers may do without the machine, until it next changes.
    pub fn fast_path(&self) -> FastPath {
        let refuse = |during: Wait| FastPath::Refuse { during };
        match (&self.policy, &self.phase) {
            _ if self.fleet.as_ref().is_some_and(|gate| gate.needs_calls(self.state())) => {
                FastPath::None
            }
            (_, Phase::Open(wait)) => refuse(*wait),
            (Policy::SelfTuning(policy), _) if policy.has_tuner() => FastPath::Watch,
            (_, Phase::Closed) if self.drops.is_some() => FastPath::None,
            (Policy::SelfTuning(policy), _) if policy.rest > 0 => FastPath::Rest(Rest {
                results_left: policy.rest,
                in_a_row: policy.failures_in_a_row,
            }),
            (Policy::SelfTuning(policy), _) => {
                FastPath::CountFailures { so_far: policy.failures_in_a_row }
            }
            (Policy::Fixed(policy), Phase::Closed) => policy.fast_path_while_closed(),
            (Policy::Fixed(_), Phase::HalfOpen) => {
                self.probe_blocked_for().map_or(FastPath::None, refuse)
            }
        }
    }

    /// Takes over the results that callers counted on the last [`fast_path`](Self::fast_path).
    pub fn absorb_fast_path_count(&mut self, count: u32) {
        match (self.fast_path(), &mut self.policy) {
            (fast_path, Policy::Fixed(policy)) => policy.absorb_fast_path_count(fast_path, count),
            (FastPath::CountFailures { .. }, Policy::SelfTuning(policy)) => {
                policy.failures_in_a_row = count;
            }
            (FastPath::Rest(_), Policy::SelfTuning(policy)) => {
                let Rest { results_left, in_a_row } = Rest::unpack(count);
                (policy.rest, policy.failures_in_a_row) = (results_left, in_a_row);
            }
            (_, Policy::SelfTuning(_)) => {}
        }
    }
}

/// What a fleet reads and causes.
#[cfg(feature = "redis")]
impl Machine {
    pub fn backoff(&self) -> Duration {
        match &self.policy {
            Policy::Fixed(policy) => policy.backoff,
            Policy::SelfTuning(_) => self.settings.reset,
        }
    }

    /// Opens because the fleet is open. A longer wait of its own, such as a Retry-After, stands.
    pub fn follow_opening(&mut self, length: Duration, backoff: Duration, now: Time) {
        // An override may just have taken the breaker out of the fleet.
        let Policy::Fixed(policy) = &mut self.policy else { return };
        policy.backoff = policy.backoff.max(backoff.min(self.settings.longest_wait()));
        let own = self.wait().map_or(Duration::ZERO, |wait| wait.left(now));
        if self.state() == State::Closed || length > own {
            self.apply(Decision::Open(length), Reason::Fleet, || now);
        }
    }
}
