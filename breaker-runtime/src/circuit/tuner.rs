//! The policy of a breaker with no settings. It takes the time as an argument and does no I/O.
//!
//! It assumes that a failure costs twice as much as a refusal. So a call is worth sending if it
//! is more likely to succeed than to fail, and a dependency is best kept busy but not flooded.
//!
//! A healthy circuit has no tuner. Two failures in a row start one, and it goes through [`Stage`]s:
//!
//! ```text
//!   Watching ── most calls fail ──▶ Probing ── a call succeeds ──▶ Limiting
//!   (Closed)                  (Open, HalfOpen) ◀─ most calls fail ─ (HalfOpen)
//!      ▲                                                              │
//!      └───────────────── nothing is refused for a while ─────────────┘
//! ```
//!
//! Three controls do the work. A *budget* notices that most calls fail. A *limit* on the calls in
//! flight keeps the dependency's queue short of the timeout. A [`Pace`] spaces calls out for a
//! dependency that turns extra calls away. All times are in seconds.

use super::machine::{Decision, MAX_IMPOSED_WAIT};
use crate::time::Time;
use std::collections::BTreeMap;
use std::time::Duration;

/// Each call adds this to the budget, and each failure takes 1. So the budget runs out when about
/// half of the calls fail. Calls earn it when they start, since errors often return first.
const EARNED_PER_CALL: f64 = 0.5;
/// With the two failures that start a tuner, five failures in a row open a healthy circuit.
const FIRST_BUDGET: f64 = 2.5;
/// With this much saved, 30% errors empty the budget less than once in a million calls.
const FULL_BUDGET: f64 = 9.0;
/// After this many more successes than failures, an outage is over and the waits start afresh.
const TRUSTED_LEAD: i32 = 8;

/// The n-th wait is n steps long. With steps of 5 ms, 100 s of outage see 200 probes.
const SHORTEST_STEP: f64 = 0.005;
/// A step is at least this many calls long. Waits then grow as the square root of the outage,
/// which balances wasted probes against a late recovery.
const CALLS_PER_STEP: f64 = 4.0;
/// Steady traffic never waits longer than this, so that it flows soon after a recovery.
const STEADY_WAIT: f64 = 2.0;
/// Traffic with longer gaps is sparse. A probe every two seconds would be most of its calls.
const SPARSE_GAP: f64 = 0.4;
/// Sparse traffic waits for this many calls, which is about the best choice for an outage of 100 calls.
const SPARSE_CALLS_PER_WAIT: f64 = 12.0;
/// No wait is longer, and a call with no longer timeout gives up its slot after this time.
const LONGEST_WAIT: f64 = 30.0;

/// The queue may take this share of the time between the usual latency and the timeout. The rest
/// is room for slow calls, and for replicas that raise their limits at the same moment.
const QUEUE_SHARE: f64 = 0.4;
/// How hard the limit is steered. Results come one round trip late, so more would oscillate.
const STEERING: f64 = 0.25;
/// After an outage, the first round of calls assumes a capacity of this share of the traffic.
const CAUTIOUS_CAPACITY: f64 = 0.15;
/// After errors that lasted no longer than this, the capacity is assumed to be unharmed.
const BLIP: f64 = 10.0;
/// The circuit closes when it has refused nothing for this long, and for eight round trips.
const TIME_TO_CLOSE: f64 = 3.0;
/// The tuner ends after this many successes in a row, and eight bursts. At 10% errors that is rare.
const SUCCESSES_TO_END: f64 = 50.0;

/// The mean closeness of calls that a busy dependency turns away. For scattered errors it is 0.
const SHED_CLOSENESS: f64 = 0.6;
/// Scattered errors add up to this much crowding less than once in a million errors.
const PROOF_OF_SHEDDING: f64 = 15.0;

/// So many relapses suggest that it serves a few calls and turns the rest away. At 30% errors,
/// one good probe in twelve is followed by a relapse.
const RELAPSES_TO_PACE: u32 = 4;
/// Finding a pace by trial takes a hundred calls or so. With longer gaps, that costs too much.
const DENSE_GAP: f64 = 0.15;

/// What became of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Success,
    Error,
    Timeout,
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    /// Every call runs, and is measured.
    Watching,
    /// One call runs after each wait. Calls from before the circuit opened are still returning.
    /// While `late_lead` is set, it counts their successes, which can show a false alarm.
    Probing { late_lead: Option<u32> },
    /// Calls run within the limit and the pace.
    Limiting,
}

/// A call in flight.
#[derive(Clone, Copy, Debug, Default)]
struct Call {
    start: f64,
    timeout: Option<f64>,
    /// The calls in flight when it started, itself included, or the limit if that was less.
    load: f64,
    /// How closely it followed the call before it; see [`Arrivals::record`].
    closeness: f64,
    /// What it added to the budget.
    earned: f64,
}

/// The time since a call was last held back or, while the tuner only watches, failed.
#[derive(Clone, Copy, Debug)]
struct Calm {
    since: f64,
    successes: f64,
}

impl Calm {
    fn since(since: f64) -> Self {
        Self { since, successes: 0.0 }
    }
}

#[derive(Debug)]
pub struct Tuner {
    last_reading: Time,
    /// The time since the tuner began.
    now: f64,
    stage: Stage,
    /// By number, which is the order in which they started.
    in_flight: BTreeMap<u32, Call>,
    last_number: u32,
    /// Calls up to this number started before the circuit last opened.
    opened_at_number: u32,
    /// No call may start before this time.
    next_start: f64,
    /// Calls that may start in spite of the limit; see [`cancel`](Self::cancel).
    spare_slots: u32,
    budget: f64,
    /// The most calls in flight. Half a call means one call, followed by a rest just as long.
    limit: f64,
    /// The highest recent load at which a call succeeded.
    peak_load: f64,
    /// Whether the limit may leap to meet the demand, once, in place of doubling up to it.
    may_leap: bool,
    /// The waits of this outage so far, and when the first one began.
    waits: u32,
    outage_start: f64,
    /// How often in this outage the limit was raised and mostly errors followed.
    relapses: u32,
    /// Probes that each left a thread hanging, when many hung already. Each doubles the wait.
    stranded_probes: u32,
    /// Successes less failures since the last wait.
    lead: i32,
    calm: Calm,
    /// Whether any call has succeeded since the tuner began.
    has_succeeded: bool,
    /// Whether the last failure was a timeout.
    timed_out: bool,
    arrivals: Arrivals,
    latency: Latency,
    /// The share of the last 16 calls or so that failed.
    failing: f64,
    /// Drifts up if the calls that get errors are those that came close behind another.
    crowding: f64,
    pace: Option<Pace>,
}

impl Tuner {
    /// `last_number` is that of the tuner before, whose calls may still be in flight.
    pub fn new(now: Time, last_number: u32) -> Self {
        Self {
            last_reading: now,
            now: 0.0,
            stage: Stage::Watching,
            in_flight: BTreeMap::new(),
            last_number,
            opened_at_number: last_number,
            next_start: 0.0,
            spare_slots: 0,
            budget: FIRST_BUDGET,
            limit: f64::INFINITY,
            peak_load: 0.0,
            may_leap: false,
            waits: 0,
            outage_start: 0.0,
            relapses: 0,
            stranded_probes: 0,
            lead: 0,
            calm: Calm::since(0.0),
            has_succeeded: false,
            timed_out: false,
            arrivals: Arrivals::default(),
            latency: Latency::default(),
            failing: 0.0,
            crowding: 0.0,
            pace: None,
        }
    }

    pub fn last_number(&self) -> u32 {
        self.last_number
    }

    /// How many calls may be in flight, on average, if the tuner limits them.
    pub fn limit(&self) -> Option<f64> {
        let paced = self.pace.as_ref().map_or(f64::INFINITY, |pace| pace.rate * self.latency.mean);
        match self.stage {
            Stage::Probing { .. } => Some(1.0),
            _ => Some(self.limit.min(paced)).filter(|limit| limit.is_finite()),
        }
    }

    /// Whether most calls have been failing, and too few have succeeded since to say otherwise.
    pub fn is_in_outage(&self) -> bool {
        self.waits > 0
    }

    /// Whether the dependency is healthy, so that the circuit can drop the tuner.
    pub fn is_done(&self) -> bool {
        // Calls that hang are the last of their burst to be reported.
        let may_yet_hang =
            self.timed_out && self.now - self.calm.since <= self.latency.last_failure;
        matches!(self.stage, Stage::Watching)
            && self.calm.successes >= SUCCESSES_TO_END + 8.0 * self.arrivals.burst
            && !may_yet_hang
    }

    /// Moves the time on, and frees the slots of calls that will never be reported. It comes
    /// before each other step. A clock that jumps back, as a test's can, counts as standing still.
    pub fn advance(&mut self, now: Time) {
        self.now += now.since(std::mem::replace(&mut self.last_reading, now)).as_secs_f64();
        while let Some(oldest) = self.in_flight.first_entry() {
            let Call { start, timeout, .. } = *oldest.get();
            if self.now - start <= timeout.unwrap_or(0.0).max(LONGEST_WAIT) {
                break;
            }
            oldest.remove();
        }
    }

    /// Gives the number of a call that may start, which is never 0. The circuit is not open.
    /// A call that is nested in an admitted one is part of it, and always starts.
    pub fn admit(&mut self, timeout: Option<Duration>, is_nested: bool) -> Option<u32> {
        let (now, timeout) = (self.now, timeout.map(|timeout| timeout.as_secs_f64()));
        let is_probe = matches!(self.stage, Stage::Probing { .. });
        let closeness = self.arrivals.record(now, self.in_flight.is_empty());
        if !is_nested && !self.has_room() {
            self.calm = Calm::since(now);
            return None;
        }
        let earned = if is_probe { 0.0 } else { self.earn_budget() };
        if is_probe {
            // A probe with a long timeout must not delay the next one. Without a timeout, each
            // probe might hang a thread for good, so they do not overlap.
            let overlap = if timeout.is_some() { STEADY_WAIT } else { LONGEST_WAIT };
            self.next_start = now + self.wait().max(overlap);
        } else {
            self.space_next_call();
        }
        if self.last_number == u32::MAX {
            (self.in_flight, self.last_number, self.opened_at_number) = (BTreeMap::new(), 0, 0);
        }
        self.last_number += 1;
        self.failing *= 15.0 / 16.0;
        let load = (self.flying() + 1.0).min(self.limit);
        let call = Call { start: now, timeout, load, closeness, earned };
        self.in_flight.insert(self.last_number, call);
        Some(self.last_number)
    }

    /// Frees the slot of a call that says nothing about the dependency, and says if it had one.
    ///
    /// In `try_join!(a(), b())`, the refusal of `b` cancels `a`. Such a caller gets a spare slot
    /// for its next try, or it would never see a result.
    pub fn cancel(&mut self, number: u32, needs_more_slots: bool) -> bool {
        let Some(call) = self.in_flight.remove(&number) else { return false };
        self.budget = (self.budget - call.earned).max(0.0);
        self.spare_slots = self.spare_slots.saturating_add(needs_more_slots.into());
        true
    }

    /// Takes a result. `number` is 0 for a call that started before the tuner did.
    pub fn report(&mut self, number: u32, answer: Answer, strands_thread: bool) -> Decision {
        let is_late = number <= self.opened_at_number;
        // A call that has lost its slot was very slow, but its result still counts.
        let overdue = Call { start: self.now - LONGEST_WAIT, load: 1.0, ..Call::default() };
        let call = self.in_flight.remove(&number).or((!is_late).then_some(overdue));
        let answer = call.map_or(answer, |call| self.measure(call, answer));
        (self.spare_slots, self.arrivals.run) = (0, 0.0);

        // The first budget is small, for a dependency that may be dead. This one is not.
        if answer == Answer::Success && !std::mem::replace(&mut self.has_succeeded, true) {
            self.budget = FULL_BUDGET;
        }

        let is_shedding = answer == Answer::Success && self.crowding > PROOF_OF_SHEDDING;
        match (self.stage, call) {
            // Only the tuner's own first opening can be a false alarm.
            (Stage::Probing { late_lead: None }, _) if is_late => Decision::Stay,
            _ if is_shedding => self.start_pacing(),
            (Stage::Watching, _) => self.watch(answer),
            (Stage::Probing { late_lead: Some(lead) }, _) if is_late => {
                self.hear_late(lead, answer)
            }
            (_, None) => Decision::Stay,
            (Stage::Probing { .. }, Some(call)) if answer == Answer::Success => self.resume(call),
            (Stage::Probing { .. }, Some(call)) => {
                self.timed_out = answer == Answer::Timeout;
                self.fail_probe(number, call, strands_thread)
            }
            (Stage::Limiting, Some(call)) if answer == Answer::Success => self.succeed(call),
            (Stage::Limiting, Some(_)) if is_late => Decision::Stay,
            (Stage::Limiting, Some(call)) => self.fail(call, answer),
        }
    }

    /// Opens for a reason from outside, for `wait` or else for the tuner's own next wait.
    pub fn force_open(&mut self, wait: Option<Duration>) -> Duration {
        let own = self.open(None);
        let wait = wait.unwrap_or(own);
        self.refuse_for(wait.as_secs_f64());
        wait
    }

    fn flying(&self) -> f64 {
        self.in_flight.len() as f64
    }

    fn probes_in_flight(&self) -> usize {
        self.in_flight.keys().rev().take_while(|number| **number > self.opened_at_number).count()
    }

    fn has_room(&self) -> bool {
        let (is_due, spare) = (self.now >= self.next_start, f64::from(self.spare_slots));
        match self.stage {
            Stage::Watching => true,
            Stage::Probing { .. } => is_due || self.probes_in_flight() as f64 <= spare,
            Stage::Limiting => {
                (is_due || spare > 0.0) && self.flying() < self.limit.floor().max(1.0) + spare
            }
        }
    }

    fn earn_budget(&mut self) -> f64 {
        // Calls that fail one after another, with nothing else in flight, earn nothing.
        if !self.has_succeeded && self.in_flight.is_empty() {
            return 0.0;
        }
        // The failures of overlapping calls can come back together, above all those of bursts.
        let full = FULL_BUDGET + self.flying().min(20.0) + 4.0 * self.arrivals.within(0.0);
        let earned = (full - self.budget).clamp(-0.1, EARNED_PER_CALL);
        self.budget += earned;
        earned
    }

    fn space_next_call(&mut self) {
        let rest = if self.limit < 1.0 { self.latency.floor / self.limit } else { 0.0 };
        let rest = rest.min(self.longest_wait().max(4.0 * self.latency.mean));
        let gap = self.pace.as_mut().map_or(0.0, Pace::record_start).max(rest).min(LONGEST_WAIT);
        // Callers come at random, so one call that comes late lets the next one come early.
        let now = self.now;
        self.next_start = self.next_start.clamp(now - gap, now) + gap;
        // A pace far above the demand holds nothing back.
        self.pace.take_if(|pace| pace.rate * self.arrivals.gap() > 8.0);
    }

    /// Learns from any call that was timed, and says if an error was in fact a timeout.
    fn measure(&mut self, call: Call, answer: Answer) -> Answer {
        let took = self.now - call.start;
        if answer == Answer::Success {
            self.latency.record_success(took);
            return answer;
        }
        (self.failing, self.arrivals.last_failure) = (self.failing + 1.0 / 16.0, self.now);
        if self.latency.record_failure(took) || answer == Answer::Timeout {
            return Answer::Timeout;
        }
        if self.pace.is_none() {
            self.crowding = (self.crowding + call.closeness - SHED_CLOSENESS / 2.0).max(0.0);
        }
        answer
    }
}

/// Opening, waiting and probing.
impl Tuner {
    fn watch(&mut self, answer: Answer) -> Decision {
        if answer == Answer::Success {
            self.calm.successes += 1.0;
            return Decision::Stay;
        }
        (self.calm, self.timed_out) = (Calm::since(self.now), answer == Answer::Timeout);
        self.budget -= 1.0;
        if self.budget < 0.0 { Decision::Open(self.open(Some(0))) } else { Decision::Stay }
    }

    fn open(&mut self, late_lead: Option<u32>) -> Duration {
        self.stage = Stage::Probing { late_lead };
        (self.opened_at_number, self.pace) = (self.last_number, None);
        self.start_wait(self.now)
    }

    /// Starts the next wait as of `start`, and gives what is left of it.
    fn start_wait(&mut self, start: f64) -> Duration {
        if !self.is_in_outage() {
            self.outage_start = start;
        }
        (self.waits, self.lead) = (self.waits.saturating_add(1), 0);
        let left = (start + self.wait() - self.now).max(SHORTEST_STEP);
        self.refuse_for(left);
        Duration::from_secs_f64(left)
    }

    fn refuse_for(&mut self, wait: f64) {
        self.next_start = self.now + wait;
        // An open circuit refuses calls without telling the tuner, so this time is in no gap.
        self.arrivals.last = self.arrivals.last.min(self.now) + wait;
    }

    fn wait(&self) -> f64 {
        if self.stranded_probes > 0 {
            let doubled = self.longest_wait() * f64::from(self.stranded_probes).exp2();
            return doubled.min(MAX_IMPOSED_WAIT.as_secs_f64());
        }
        let step = (self.arrivals.gap() * CALLS_PER_STEP).max(SHORTEST_STEP);
        // The first opening may be a false alarm, which steady traffic can check at little cost.
        let steps = self.waits.saturating_sub((self.arrivals.gap() < SPARSE_GAP).into());
        (f64::from(steps) * step).clamp(SHORTEST_STEP, self.longest_wait())
    }

    fn longest_wait(&self) -> f64 {
        let gap = self.arrivals.gap();
        if gap < SPARSE_GAP { STEADY_WAIT } else { (gap * SPARSE_CALLS_PER_WAIT).min(LONGEST_WAIT) }
    }

    fn fail_probe(&mut self, number: u32, call: Call, strands_thread: bool) -> Decision {
        self.stranded_probes = if strands_thread { self.stranded_probes + 1 } else { 0 };
        // While a later probe is in flight, that one decides.
        if number == self.last_number || self.probes_in_flight() == 0 {
            Decision::Open(self.start_wait(call.start))
        } else {
            Decision::Stay
        }
    }

    /// The errors of a burst can open the circuit before its successes have had time to return.
    fn hear_late(&mut self, lead: u32, answer: Answer) -> Decision {
        let lead = if answer == Answer::Success { lead + 1 } else { lead.saturating_sub(1) };
        self.stage = Stage::Probing { late_lead: Some(lead) };
        // In a real outage or overload, a lead of three is rare.
        if lead < 3 {
            return Decision::Stay;
        }
        self.start_limiting(f64::INFINITY, FIRST_BUDGET);
        self.waits = 0;
        Decision::HalfOpen
    }

    fn resume(&mut self, probe: Call) -> Decision {
        let took = self.now - probe.start;
        let limit = if self.latency.is_queue { self.limit.clamp(0.25, 1.0) } else { 1.0 };
        // A lucky probe should cost few failures. But where many calls arrive within one round
        // trip, going back to one probe costs more than a few failures do.
        let budget = 1.0 + (0.05 * self.arrivals.within(took)).min(5.0);
        self.start_limiting(limit + self.flying(), budget);
        self.latency.restart(took);
        self.may_leap = true;
        if !self.latency.is_queue {
            self.peak_load = 1.0;
        }
        self.succeed(probe);
        Decision::HalfOpen
    }
}

/// Limiting.
impl Tuner {
    fn start_limiting(&mut self, limit: f64, budget: f64) {
        (self.stage, self.limit, self.budget) = (Stage::Limiting, limit, budget);
        (self.next_start, self.calm, self.stranded_probes) = (self.now, Calm::since(self.now), 0);
    }

    fn start_pacing(&mut self) -> Decision {
        let served = (1.0 - self.failing).max(0.2) / self.arrivals.gap();
        self.start_limiting(f64::INFINITY, FULL_BUDGET);
        self.pace = Some(Pace::new(served, self.latency.last_failure));
        (self.crowding, self.lead) = (0.0, 0);
        Decision::HalfOpen
    }

    fn succeed(&mut self, call: Call) -> Decision {
        self.lead = self.lead.saturating_add(1);
        if self.lead >= TRUSTED_LEAD {
            (self.waits, self.relapses) = (0, 0);
        }
        self.calm.successes += 1.0;
        if self.steer(call) > 0.0 {
            self.leap(call);
            // The peak fades within a few dozen round trips, except while the limit is falling.
            self.peak_load *= 1.0 - 0.1 / (self.peak_load + 4.0);
        }
        self.peak_load = self.peak_load.max(call.load);

        // A replica with little traffic can go unrefused by luck, so known overload needs more.
        let enough = if self.pace.is_some() || self.latency.is_queue { 24.0 } else { 8.0 };
        let is_calm = self.now - self.calm.since > TIME_TO_CLOSE.max(8.0 * self.latency.mean);
        if self.is_in_outage() || self.calm.successes < enough || !is_calm {
            return Decision::Stay;
        }
        (self.stage, self.limit, self.pace) = (Stage::Watching, f64::INFINITY, None);
        (self.latency.is_queue, self.calm.successes) = (false, 0.0);
        Decision::Close
    }

    fn fail(&mut self, call: Call, answer: Answer) -> Decision {
        self.timed_out = answer == Answer::Timeout;
        self.lead = self.lead.saturating_sub(1);
        if let Some(pace) = self.pace.as_mut().filter(|_| answer == Answer::Error) {
            self.calm = Calm::since(self.now);
            // Even at a fifth of the demand, most calls fail.
            let is_hopeless = self.lead < -6;
            if !pace.record_error(self.latency.last_failure, self.arrivals.gap()) || is_hopeless {
                let budget = if is_hopeless { 0.0 } else { FULL_BUDGET };
                (self.pace, self.next_start, self.budget) = (None, self.now, budget);
            }
            return Decision::Stay;
        }
        if self.timed_out {
            self.latency.record_timeout(call);
            // Some calls hang at any load. Only a timeout at the end of a queue lowers the limit.
            if self.latency.queue(call) > 0.7 * self.latency.room(call) {
                self.steer(call);
            }
        }
        self.budget -= 1.0;
        if self.budget >= 0.0 {
            return Decision::Stay;
        }
        if answer == Answer::Error && !self.may_leap {
            self.relapse();
        }
        self.limit = self.limit.min(self.flying() + 1.0) / 2.0;
        (self.budget, self.may_leap, self.calm.since) = (0.0, true, self.now);
        if self.limit < 1.0 { Decision::Open(self.open(None)) } else { Decision::Stay }
    }

    /// When nearly all calls are shed, crowding shows little, so repeated relapses stand in for
    /// it. If pacing does not help, it is tried ever more rarely.
    fn relapse(&mut self) {
        (self.relapses, self.lead) = (self.relapses.saturating_add(1), self.lead.min(0));
        let is_due = self.relapses >= RELAPSES_TO_PACE && self.relapses.is_power_of_two();
        if is_due && self.arrivals.gap() < DENSE_GAP {
            self.crowding = f64::INFINITY;
        }
    }

    /// Moves the limit so that the queue fills the room that it has, and gives the change as a
    /// share of the limit for each round trip.
    fn steer(&mut self, call: Call) -> f64 {
        let took = self.now - call.start;
        let is_light = call.load < 0.1 * self.peak_load && took < self.latency.deadline(call);
        self.latency.follow(call, took, self.limit.min(self.flying() + 1.0), is_light);
        let error = self.latency.room(call) / self.latency.queue(call).max(f64::MIN_POSITIVE) - 1.0;
        // The limit doubles in a round trip, until it is known that the dependency has a queue.
        let mut change = (STEERING * error).min(if self.latency.is_queue { 0.2 } else { 1.0 });
        if change < 0.0 {
            // A limit that is not in use must come down to what is, or cutting it does nothing.
            let load = if self.latency.is_queue { call.load } else { self.peak_load };
            let in_use = (self.flying().max(load) + 1.0).min(1.5 * self.arrivals.within(took));
            self.limit = self.limit.min(in_use);
            change *= 1.5;
        } else if self.limit
            >= call.load * (0.8 * self.latency.deadline(call) / took).clamp(2.0, 5.0)
        {
            // Latency grows at most as fast as load, so a larger limit is not known to be safe.
            return change;
        }
        self.limit = (self.limit + change * self.limit.min(1.0)).max(0.01);
        change
    }

    /// Doubling from one call would take a dozen round trips where thousands are in flight.
    fn leap(&mut self, call: Call) {
        let (took, deadline) = (self.now - call.start, self.latency.deadline(call));
        let was_hung = self.timed_out && took < self.latency.last_failure;
        // One success in a long outage may be luck. Checking is cheap unless calls are slow.
        let is_credible = self.waits <= 3 || self.lead >= 3 || (!was_hung && took > 0.2);
        let may_be_queued = was_hung && took > QUEUE_SHARE * deadline && self.latency.samples < 3.0;
        if !self.may_leap || !is_credible || may_be_queued {
            return;
        }
        let is_blip = !was_hung && self.now - self.outage_start < BLIP;
        // Half as much again as the demand leaves room for chance.
        let share = if is_blip { 1.5 } else { (CAUTIOUS_CAPACITY * deadline / took).min(1.5) };
        let cap = if self.latency.is_queue { self.peak_load / 2.0 } else { f64::INFINITY };
        self.limit = self.limit.max((share * self.arrivals.within(took)).min(cap));
        self.may_leap = false;
    }
}

/// How calls arrive, whether or not they are admitted. Averages cover about 32 calls.
#[derive(Debug, Default)]
struct Arrivals {
    last: f64,
    weight: f64,
    mean_gap: f64,
    variance: f64,
    /// Calls that have come close together with no result between them, and the recent most.
    run: f64,
    burst: f64,
    last_failure: f64,
}

impl Arrivals {
    /// Gives how much sooner than usual the call came, in standard deviations.
    fn record(&mut self, now: f64, is_alone: bool) -> f64 {
        let gap = (now - std::mem::replace(&mut self.last, now)).max(0.0);
        self.run = if gap > self.mean_gap / 2.0 { 1.0 } else { self.run + 1.0 };
        // The cap keeps a caller that retries in a tight loop from being remembered for long.
        self.burst = (self.burst * 0.999).max(self.run).min(4096.0);
        self.weight = self.weight * 0.97 + 1.0;
        let early = self.mean_gap - gap;
        let closeness = (early / (self.variance.sqrt() + 0.05 * self.gap())).clamp(-5.0, 1.0);
        self.mean_gap -= early / self.weight;
        self.variance += (early * early - self.variance) / self.weight;
        // A lone caller that has just seen a quick error comes back early because of that error.
        if is_alone && now - self.last_failure < self.gap() / 20.0 { 0.0 } else { closeness }
    }

    fn gap(&self) -> f64 {
        self.mean_gap.max(1e-6)
    }

    /// How many calls would be in flight, if each took this long and none was refused.
    fn within(&self, time: f64) -> f64 {
        // Runs of about four happen by chance.
        (time / self.gap()).max(self.burst - 4.0)
    }
}

/// Splits latency into what the dependency always takes and what its queue adds.
#[derive(Debug, Default)]
struct Latency {
    samples: f64,
    /// The mean of the last dozen successes, and the mean change from one to the next.
    mean: f64,
    jitter: f64,
    last: f64,
    fastest: Option<f64>,
    slowest: f64,
    /// Follows the quickest recent calls. A queue delays every call, so it raises this. A mix of
    /// cheap and costly calls does not.
    floor: f64,
    /// The latency without a queue.
    base: f64,
    /// Whether timeouts have followed a rise in latency, which shows that the rise was a queue.
    is_queue: bool,
    /// How many of the latest calls at a light load were slow all the same.
    slow_when_light: u32,
    timeouts_in_a_row: f64,
    last_failure: f64,
    /// A timeout inside the guarded call, such as an HTTP client's own.
    inner_timeout: Option<f64>,
}

impl Latency {
    fn record_success(&mut self, took: f64) {
        (self.samples, self.timeouts_in_a_row) = (self.samples + 1.0, 0.0);
        self.mean += (took - self.mean) / self.samples.min(12.0);
        if self.samples > 1.0 {
            self.jitter +=
                ((took - self.last).abs() - self.jitter) / (self.samples - 1.0).min(16.0);
        }
        (self.last, self.slowest) = (took, self.slowest.max(took));
        self.fastest = Some(self.fastest.map_or(took, |fastest| fastest.min(took)));
        self.inner_timeout.take_if(|timeout| took > *timeout);
        // A mean of very few calls may be far too low, so it is not kept as the least.
        let is_settled = self.samples > 4.0 || self.is_queue;
        // The mean also dips when cheap calls come together, but then the jitter is high.
        let usual = self.mean + self.jitter;
        self.base = if is_settled { self.base.min(usual) } else { usual };
    }

    /// Says if it looks like a timeout: as long as the failure before, and longer than any success.
    fn record_failure(&mut self, took: f64) -> bool {
        let before = std::mem::replace(&mut self.last_failure, took);
        let is_timeout = took > self.slowest && (took - before).abs() < 0.05 * took;
        if is_timeout {
            self.inner_timeout = Some(took);
        }
        is_timeout
    }

    /// After an outage the dependency may be a different one, unless the outage was its queue.
    fn restart(&mut self, took: f64) {
        self.floor = took;
        if !self.is_queue {
            (self.samples, self.jitter) = (0.0, 0.0);
            self.record_success(took);
        }
    }

    fn follow(&mut self, call: Call, took: f64, load: f64, is_light: bool) {
        // It falls at once, and rises within a quarter of a round trip.
        self.floor = took.min(self.floor + (took - self.floor) / (load / 4.0).clamp(1.0, 16.0));
        // Latency that does not fall when the load falls is not a queue.
        if is_light {
            let is_slow = took - self.base > self.room(call);
            self.slow_when_light =
                self.slow_when_light.saturating_add_signed(if is_slow { 1 } else { -1 });
        }
        if self.slow_when_light >= 6 {
            (self.base, self.mean, self.is_queue, self.slow_when_light) = (took, took, false, 0);
        }
        // A base that is a little out of date would hold the limit down without ever being found
        // out. So it creeps up over some 64 round trips, though never far enough to cause timeouts.
        let plausible = self.mean.min(0.3 * self.deadline(call));
        self.base += (plausible - self.base).max(0.0) / (64.0 * load.max(1.0));
    }

    /// A queue that overflows makes every call time out, where a slow dependency loses only some.
    /// With many replicas the queue may never have been empty, so the base is then lowered.
    fn record_timeout(&mut self, call: Call) {
        self.timeouts_in_a_row += 1.0;
        let Some(fastest) = self.fastest else { return };
        let has_risen = self.floor > 1.5 * fastest + self.jitter;
        if has_risen && self.timeouts_in_a_row >= 2.0 + call.load / 4.0 {
            (self.base, self.is_queue) = (self.base.min(fastest), true);
        }
    }

    /// The delay that chance does not explain. With few calls in flight, jitter also shows how a
    /// queue moves, so there a known queue gets little allowance for it.
    fn queue(&self, call: Call) -> f64 {
        let chance = if self.is_queue { (call.load / 12.0).min(1.5) } else { 1.0 };
        (self.floor - self.base - chance * self.jitter).max(0.0)
    }

    /// The longest queue that is safe.
    fn room(&self, call: Call) -> f64 {
        (QUEUE_SHARE * (self.deadline(call) - self.base)).max(1e-9)
    }

    fn deadline(&self, call: Call) -> f64 {
        [call.timeout, self.inner_timeout].into_iter().flatten().fold(f64::INFINITY, f64::min)
    }
}

/// A rate of calls that rises while they succeed and falls when they are turned away.
#[derive(Debug)]
struct Pace {
    /// Calls a second.
    rate: f64,
    first_rate: f64,
    /// How long an error takes to come back.
    delay: f64,
    /// The rate rises twice as fast for each unit of this, which grows while errors are rare.
    confidence: f64,
}

impl Pace {
    /// An error undoes the rise of this many calls, so one call in 40 is spent on finding the rate.
    const CALLS_PER_ERROR: f64 = 40.0;
    /// The rise in one round. With the above, a round of only errors just about stops the calls.
    const RISE: f64 = 0.02;

    fn new(rate: f64, delay: f64) -> Self {
        Self { rate, first_rate: rate, delay, confidence: 0.0 }
    }

    /// Gives the gap before the next call.
    fn record_start(&mut self) -> f64 {
        self.confidence += self.confidence_per_call();
        self.rate *= 1.0 + (Self::RISE * self.confidence.exp2()).min(1.0) / self.calls_per_round();
        1.0 / self.rate
    }

    /// Says whether to go on. Errors that last at a far lower rate do not come from load.
    fn record_error(&mut self, delay: f64, demand_gap: f64) -> bool {
        self.delay = delay;
        let lost = Self::CALLS_PER_ERROR * self.confidence_per_call();
        self.confidence = (self.confidence - lost).max(0.0);
        let cut = Self::CALLS_PER_ERROR * Self::RISE / self.calls_per_round();
        self.rate = self.rate.min(1.5 / demand_gap) * (1.0 - cut);
        self.rate > 0.15 * self.first_rate
    }

    /// A round is long enough for a change of rate to show in the errors.
    fn calls_per_round(&self) -> f64 {
        10.0 + 2.0 * self.delay * self.rate
    }

    /// One unit takes a round or so, and at least 0.2 s, so that a queue has time to fill.
    fn confidence_per_call(&self) -> f64 {
        1.0 / (4.0 + (2.0 * self.delay + 0.2) * self.rate)
    }
}
