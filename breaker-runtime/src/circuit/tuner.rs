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
//! flight keeps the dependency's queue short of the timeout. A *pace* spaces calls out for a
//! dependency that turns extra calls away. This file makes the decisions, and its submodules keep
//! the measurements. All times are in seconds.

mod arrivals;
mod calls;
mod latency;
mod pace;

use super::machine::{Decision, MAX_IMPOSED_WAIT};
use crate::time::Time;
use arrivals::Arrivals;
use calls::{Call, Calls};
use latency::Latency;
use pace::Pace;
use std::time::Duration;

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
    /// One call runs after each wait. While the opening may be a false alarm, `late_lead` counts the
    /// successes less the failures of the calls that were in flight at that time.
    Probing { late_lead: Option<u32> },
    /// Calls run within the limit and the pace.
    Limiting,
}

#[derive(Debug)]
pub struct Tuner {
    last_reading: Time,
    /// The time since the tuner began.
    now: f64,
    stage: Stage,
    calls: Calls,
    arrivals: Arrivals,
    latency: Latency,
    history: History,
    budget: f64,
    /// The most calls in flight. Half a call means one call, followed by a pause just as long.
    limit: f64,
    /// Whether the limit may leap to meet the demand, once, in place of doubling up to it.
    may_leap: bool,
    /// Calls that may start in spite of the limit; see [`cancel`](Self::cancel).
    spare_slots: u32,
    pace: Option<Pace>,
    /// No call may start before this time.
    next_start: f64,
}

/// What has happened lately.
#[derive(Debug, Default)]
struct History {
    has_succeeded: bool,
    /// Whether the last failure was a timeout.
    timed_out: bool,
    /// Whether the last outage was one of timeouts.
    was_hung: bool,
    /// The share of recent calls that failed.
    failing: f64,
    /// Drifts up if the calls that get errors are those that came close behind another.
    crowding: f64,
    /// The highest recent load at which a call succeeded.
    peak_load: f64,
    /// For how many round trips the queue has been too long.
    rounds_too_long: f64,
    /// The waits of this outage so far.
    waits: u32,
    wait_end: f64,
    /// Probes that each left a thread hanging, when many hung already. Each doubles the wait.
    stranded_probes: u32,
    /// How often in this outage the limit was raised and mostly errors followed.
    relapses: u32,
    /// Successes less failures since the last wait or relapse.
    lead: i32,
    /// When a call was last held back or, while the tuner only watches, failed.
    calm_since: f64,
    calm_successes: f64,
}

/// No wait is longer, and a call with no longer timeout gives up its slot after this time.
const LONGEST_WAIT: f64 = 30.0;
/// The tuner ends after this many successes in a row, which is a rare run at 10% errors.
const SUCCESSES_TO_END: f64 = 50.0;
/// The failures of a burst come together, so the run must also cover this many bursts.
const BURSTS_TO_END: f64 = 8.0;
/// With shorter gaps between calls, measuring every call costs more than it is worth.
const HURRIED_GAP: f64 = 20e-6;
/// This many successes are enough to judge such traffic. A longer run of close calls is a burst.
const HURRIED_SAMPLE: f64 = 64.0;
/// The share of failing calls is taken over about this many calls.
const FAILING_MEMORY: f64 = 16.0;

/// The steps that the circuit takes.
impl Tuner {
    /// `last_number` is that of the tuner before, whose calls may still be in flight.
    pub fn new(now: Time, last_number: u32) -> Self {
        Self {
            last_reading: now,
            now: 0.0,
            stage: Stage::Watching,
            calls: Calls::after(last_number),
            arrivals: Arrivals::default(),
            latency: Latency::default(),
            history: History::default(),
            budget: FIRST_BUDGET,
            limit: f64::INFINITY,
            may_leap: false,
            spare_slots: 0,
            pace: None,
            next_start: 0.0,
        }
    }

    pub fn last_number(&self) -> u32 {
        self.calls.last_number
    }

    /// How many calls may be in flight, on average, if the tuner limits them.
    pub fn limit(&self) -> Option<f64> {
        let paced = self.pace.as_ref().map_or(f64::INFINITY, |pace| pace.rate * self.latency.mean);
        let limit = if self.is_probing() { 1.0 } else { self.limit.min(paced) };
        limit.is_finite().then_some(limit)
    }

    /// Whether most calls have been failing, and too few have succeeded since to say otherwise.
    pub fn is_in_outage(&self) -> bool {
        self.history.waits > 0
    }

    /// Whether the dependency is healthy, so that the circuit can drop the tuner.
    pub fn is_done(&self) -> bool {
        let History { timed_out, calm_since, calm_successes, .. } = self.history;
        // Calls that hang are reported long after the calls that started with them.
        let may_yet_hang = timed_out && self.now - calm_since <= self.latency.last_failure;
        let enough = SUCCESSES_TO_END + BURSTS_TO_END * self.arrivals.burst();
        matches!(self.stage, Stage::Watching) && calm_successes >= enough && !may_yet_hang
    }

    /// Whether calls come so fast, and enough of them succeed, that samples of them will do.
    pub fn may_rest(&self) -> bool {
        let is_hurried =
            self.arrivals.gap() < HURRIED_GAP && self.arrivals.burst() < HURRIED_SAMPLE;
        let is_safe = self.budget > FULL_BUDGET / 2.0 && !self.history.timed_out;
        let has_sample = self.latency.samples >= HURRIED_SAMPLE;
        matches!(self.stage, Stage::Watching) && is_hurried && is_safe && has_sample
    }

    /// Moves the time on, and frees the slots of calls that will never be reported. It comes
    /// before each other step. A clock that jumps back, as a test's can, counts as standing still.
    pub fn advance(&mut self, now: Time) {
        self.now += now.since(std::mem::replace(&mut self.last_reading, now)).as_secs_f64();
        let patience = |call: &Call| call.timeout.unwrap_or(0.0).max(LONGEST_WAIT);
        self.calls.forget_overdue(|call| self.now - call.start > patience(call));
    }

    /// Gives the number of a call that may start, which is never 0. The circuit is not open.
    /// A call that is nested in an admitted one is part of it, and always starts.
    pub fn admit(&mut self, timeout: Option<Duration>, is_nested: bool) -> Option<u32> {
        self.forget_stale_limit();
        let closeness = self.arrivals.record(self.now, self.calls.count() == 0.0);
        if !is_nested && !self.has_room() {
            self.end_calm();
            return None;
        }
        let timeout = timeout.map(|timeout| timeout.as_secs_f64());
        let earned = if self.is_probing() { 0.0 } else { self.earn_budget() };
        self.next_start =
            if self.is_probing() { self.next_probe(timeout) } else { self.next_spaced_call() };
        self.history.failing *= 1.0 - 1.0 / FAILING_MEMORY;
        let load = self.used_limit();
        Some(self.calls.start(Call { start: self.now, timeout, load, closeness, earned }))
    }

    /// Frees the slot of a call that says nothing about the dependency, and says if it had one.
    ///
    /// In `try_join!(a(), b())`, the refusal of `b` cancels `a`. Such a caller gets a spare slot
    /// for its next try, or it would never see a result.
    pub fn cancel(&mut self, number: u32, needs_more_slots: bool) -> bool {
        let Some(call) = self.calls.end(number) else { return false };
        self.budget = (self.budget - call.earned).max(0.0);
        self.spare_slots = self.spare_slots.saturating_add(needs_more_slots.into());
        true
    }

    /// Takes a result. `number` is 0 for a call that started before the tuner did.
    pub fn report(&mut self, number: u32, answer: Answer, strands_thread: bool) -> Decision {
        let is_late = self.calls.is_late(number);
        // A call that has lost its slot was very slow, but its result still counts.
        let (start, load) = (self.now - LONGEST_WAIT, self.used_limit());
        let overdue = Call { start, load, ..Call::default() };
        let call = self.calls.end(number).or((!is_late).then_some(overdue));
        let answer = call.map_or(answer, |call| self.measure(call, answer));
        let is_success = answer == Answer::Success;
        self.arrivals.note_result(self.now, !is_success);
        self.spare_slots = 0;
        if is_success {
            self.note_sign_of_life();
        }

        match (self.stage, call) {
            (Stage::Probing { late_lead: None }, _) if is_late => Decision::Stay,
            _ if is_success && self.history.crowding > PROOF_OF_SHEDDING => self.start_pacing(),
            (Stage::Watching, _) => self.watch(answer),
            (Stage::Probing { late_lead: Some(lead) }, _) if is_late => {
                self.check_for_false_alarm(lead, is_success)
            }
            (_, None) => Decision::Stay,
            (Stage::Probing { .. }, Some(call)) if is_success => self.resume(call),
            (Stage::Probing { .. }, Some(call)) => {
                self.fail_probe(number, call, answer, strands_thread)
            }
            (Stage::Limiting, Some(call)) if is_success => self.succeed(call),
            (Stage::Limiting, Some(_)) if is_late => Decision::Stay,
            (Stage::Limiting, Some(call)) => self.fail(call, answer),
        }
    }

    /// Takes the success of a nested call, which its outer call has held back until now. It has
    /// no slot and no time of its own.
    pub fn report_held_success(&mut self) {
        self.note_sign_of_life();
        let probe = self.calls.since_opening().next().copied().filter(|_| self.is_probing());
        if let Some(probe) = probe {
            self.resume(probe);
        } else if !self.is_probing() {
            self.earn_budget();
            self.count_success();
        }
    }

    /// Opens for a reason from outside, for `wait` or else for the tuner's own next wait.
    pub fn force_open(&mut self, wait: Option<Duration>) -> Duration {
        self.history.stranded_probes = 0;
        let own = self.open(None);
        let wait = wait.unwrap_or(own);
        self.refuse_for(wait.as_secs_f64());
        wait
    }

    /// The calls that hung have ended, so a wait that was doubled for them ends too.
    pub fn note_threads_freed(&mut self) -> Decision {
        if std::mem::take(&mut self.history.stranded_probes) == 0 {
            return Decision::Stay;
        }
        self.refuse_for(SHORTEST_STEP);
        Decision::Open(Duration::from_secs_f64(SHORTEST_STEP))
    }

    fn is_probing(&self) -> bool {
        matches!(self.stage, Stage::Probing { .. })
    }

    fn has_room(&self) -> bool {
        let (is_due, spare) = (self.now >= self.next_start, self.spare_slots);
        match self.stage {
            Stage::Watching => true,
            Stage::Probing { .. } => is_due || self.calls.since_opening().count() <= spare as usize,
            Stage::Limiting => {
                let slots = self.limit.floor().max(1.0) + f64::from(spare);
                (is_due || spare > 0) && self.calls.count() < slots
            }
        }
    }

    /// The limit, or the load that one more call would make if that is less.
    fn used_limit(&self) -> f64 {
        self.limit.min(self.calls.count() + 1.0)
    }

    fn end_calm(&mut self) {
        (self.history.calm_since, self.history.calm_successes) = (self.now, 0.0);
    }

    /// Learns from a call that was timed, and says if an error was in fact a timeout.
    fn measure(&mut self, call: Call, answer: Answer) -> Answer {
        let took = self.now - call.start;
        if answer == Answer::Success {
            self.latency.record_success(took);
            return answer;
        }
        self.history.failing += 1.0 / FAILING_MEMORY;
        if self.latency.record_failure(took) || answer == Answer::Timeout {
            return Answer::Timeout;
        }
        if self.pace.is_none() {
            let evidence = call.closeness - SHED_CLOSENESS / 2.0;
            self.history.crowding = (self.history.crowding + evidence).max(0.0);
        }
        answer
    }
}

/// Each call adds this to the budget, and each failure takes 1. So the budget runs out when more
/// than half of the calls fail. Calls earn it when they start, since errors often return first.
const EARNED_PER_CALL: f64 = 0.5;
/// With the two failures that start a tuner, five failures in a row open a healthy circuit.
const FIRST_BUDGET: f64 = 2.5;
/// With this much saved, 30% errors empty the budget less than once in a million calls.
const FULL_BUDGET: f64 = 9.0;
/// Results of overlapping calls return out of order, so each adds 1 to that, up to this much.
const BUDGET_FOR_OVERLAP: f64 = 20.0;
/// The timeouts of several bursts can return together, so bursts add this many times their size.
const BUDGET_FOR_BURSTS: f64 = 4.0;
/// A budget above the full one loses this for each call, so that it outlasts a pause in traffic.
const BUDGET_DECAY: f64 = 0.1;
/// In a real outage, late successes do not gain such a lead before the next call comes.
const PROOF_OF_FALSE_ALARM: u32 = 12;
/// One error almost never takes this many times as long as another.
const PROMISING_PROBE: f64 = 4.0;

/// Deciding to open.
impl Tuner {
    fn earn_budget(&mut self) -> f64 {
        // Calls that fail one after another, with nothing else in flight, earn nothing.
        if !self.history.has_succeeded && self.calls.count() == 0.0 {
            return 0.0;
        }
        let full = FULL_BUDGET
            + self.calls.count().min(BUDGET_FOR_OVERLAP)
            + BUDGET_FOR_BURSTS * self.arrivals.burst();
        let earned = (full - self.budget).clamp(-BUDGET_DECAY, EARNED_PER_CALL);
        self.budget += earned;
        earned
    }

    /// The first budget is small, for a dependency that may be dead. This one is not.
    fn note_sign_of_life(&mut self) {
        if !std::mem::replace(&mut self.history.has_succeeded, true) {
            self.budget = FULL_BUDGET;
        }
    }

    fn watch(&mut self, answer: Answer) -> Decision {
        if answer == Answer::Success {
            self.count_success();
            return Decision::Stay;
        }
        self.end_calm();
        self.history.timed_out = answer == Answer::Timeout;
        self.budget -= 1.0;
        if self.budget < 0.0 { Decision::Open(self.open(Some(0))) } else { Decision::Stay }
    }

    /// The errors of a burst can open the circuit before its successes have had time to return.
    fn check_for_false_alarm(&mut self, lead: u32, is_success: bool) -> Decision {
        let lead = if is_success { lead + 1 } else { lead.saturating_sub(1) };
        self.stage = Stage::Probing { late_lead: Some(lead) };
        // Errors return first, so late successes follow a real outage too. They count only if no
        // call has come since, or if a probe has already lasted much longer than an error does.
        let (error_time, has_probed) = (self.latency.last_failure, self.calls.any_since_opening());
        let is_promising = |probe: &Call| self.now - probe.start > PROMISING_PROBE * error_time;
        let looks_up = error_time > 0.0 && self.calls.since_opening().any(is_promising);
        if lead < PROOF_OF_FALSE_ALARM || (has_probed && !looks_up && !self.history.timed_out) {
            return Decision::Stay;
        }
        self.history.waits = 0;
        self.start_limiting(f64::INFINITY, FIRST_BUDGET)
    }
}

/// Each wait is one step longer than the last. With steps of 5 ms, 100 s of outage see 200 probes.
const SHORTEST_STEP: f64 = 0.005;
/// A step is at least this many calls long. Waits then grow as the square root of the outage,
/// which balances wasted probes against a late recovery.
const CALLS_PER_STEP: f64 = 4.0;
/// Steady traffic never waits longer than this, so that it flows soon after a recovery.
const STEADY_WAIT: f64 = 2.0;
/// Traffic with longer gaps is sparse. A probe every two seconds would be too many of its calls.
const SPARSE_GAP: f64 = 0.4;
/// Sparse traffic waits for up to this many calls, which suits an outage of about 100 calls.
const SPARSE_CALLS_PER_WAIT: f64 = 12.0;
/// A good probe may be luck, so a few failures after it open the circuit again.
const BUDGET_AFTER_PROBE: f64 = 1.0;

/// Waiting and probing.
impl Tuner {
    fn open(&mut self, late_lead: Option<u32>) -> Duration {
        (self.stage, self.pace) = (Stage::Probing { late_lead }, None);
        self.calls.make_late();
        self.start_wait(self.now)
    }

    /// Starts the next wait as of `start`, and gives what is left of it.
    fn start_wait(&mut self, start: f64) -> Duration {
        (self.history.waits, self.history.lead) = (self.history.waits.saturating_add(1), 0);
        let left = ((start + self.wait()).max(self.history.wait_end) - self.now).max(SHORTEST_STEP);
        self.refuse_for(left);
        Duration::from_secs_f64(left)
    }

    fn refuse_for(&mut self, wait: f64) {
        (self.next_start, self.history.wait_end) = (self.now + wait, self.now + wait);
        self.arrivals.skip_wait(self.now, wait);
    }

    fn wait(&self) -> f64 {
        if self.history.stranded_probes > 0 {
            let doubled = self.longest_wait() * f64::from(self.history.stranded_probes).exp2();
            return doubled.min(MAX_IMPOSED_WAIT.as_secs_f64());
        }
        let gap = self.arrivals.gap_while_open();
        // The first opening may be a false alarm, which steady traffic can check at little cost.
        let steps = self.history.waits.saturating_sub((gap < SPARSE_GAP).into());
        let step = (gap * CALLS_PER_STEP).max(SHORTEST_STEP);
        (f64::from(steps) * step).clamp(SHORTEST_STEP, self.longest_wait())
    }

    fn longest_wait(&self) -> f64 {
        let gap = self.arrivals.gap_while_open();
        if gap < SPARSE_GAP { STEADY_WAIT } else { (gap * SPARSE_CALLS_PER_WAIT).min(LONGEST_WAIT) }
    }

    /// A probe with a long timeout must not delay the next one. Without a timeout, each probe
    /// might hang a thread for good, so those do not overlap.
    fn next_probe(&self, timeout: Option<f64>) -> f64 {
        self.now + self.wait().max(if timeout.is_some() { STEADY_WAIT } else { LONGEST_WAIT })
    }

    fn fail_probe(&mut self, number: u32, probe: Call, answer: Answer, strands: bool) -> Decision {
        self.history.timed_out = answer == Answer::Timeout;
        self.history.stranded_probes = if strands { self.history.stranded_probes + 1 } else { 0 };
        let awaits_later_probe =
            number != self.calls.last_number && self.calls.since_opening().next().is_some();
        if awaits_later_probe {
            Decision::Stay
        } else {
            Decision::Open(self.start_wait(probe.start))
        }
    }

    fn resume(&mut self, probe: Call) -> Decision {
        let took = self.now - probe.start;
        let decision = self.start_limiting(self.calls.count() + 1.0, BUDGET_AFTER_PROBE);
        if !self.latency.has_queue {
            self.history.peak_load = 1.0;
        }
        self.history.was_hung = self.history.timed_out || self.latency.inner_timeout.is_some();
        self.latency.restart(took);
        self.may_leap = true;
        self.succeed(probe);
        decision
    }
}

/// After this many more successes than failures, an outage is over and the waits start afresh.
const TRUSTED_LEAD: i32 = 8;
/// The circuit closes when it has refused nothing for this long, and for this many round trips.
/// It must also have seen this many successes, so that it does not close by luck.
const TIME_TO_CLOSE: f64 = 3.0;
const ROUNDS_TO_CLOSE: f64 = 8.0;
/// How hard the limit is steered. Results come a round trip late, so more would oscillate.
const STEERING: f64 = 0.3;
/// A real queue shrinks within this many round trips of cuts. Timeouts give it longer.
const ROUNDS_TO_SHRINK: f64 = 3.0;
const ROUNDS_TO_SHRINK_AFTER_TIMEOUTS: f64 = 9.0;
/// After that the limit falls this fast, so that a light load soon shows if there is a queue at all.
const DEEP_CUT: f64 = -0.4;
/// The limit doubles in a round trip. Once a queue is proved, it rises by this share at the most.
const CAREFUL_RISE: f64 = 0.2;
/// Latency grows at most as fast as load. So the limit may exceed a call's load by the factor that
/// takes its latency to this share of the timeout, within a range that leaves room for chance.
const SAFE_LATENCY: f64 = 0.8;
const HEADROOM: (f64, f64) = (2.0, 5.0);
/// A limit of this multiple of the mean demand leaves room for chance.
const FULL_DEMAND: f64 = 1.5;
/// The limit never falls lower, so that it can double back within a few calls.
const LOWEST_LIMIT: f64 = 0.01;
/// The peak load loses about this share of itself in each round trip that raises the limit.
const PEAK_DECAY: f64 = 0.1;
/// At this share of the peak load, a queue of our own making would be short enough. After timeouts
/// it may be other replicas' queue too, so it takes a lighter load to rule it out.
const LIGHT_LOAD: f64 = 0.4;
const LIGHT_LOAD_AFTER_TIMEOUTS: f64 = 0.1;
/// Some calls hang at any load. A timeout lowers the limit only if the queue is this full.
const FULL_QUEUE: f64 = 0.7;
/// The first round of calls assumes a capacity of this share of the traffic. Timeouts suggest an
/// overload, and errors do not.
const CAPACITY_AFTER_TIMEOUTS: f64 = 0.15;
const CAPACITY_AFTER_ERRORS: f64 = 0.4;

/// Limiting the calls in flight.
impl Tuner {
    fn start_limiting(&mut self, limit: f64, budget: f64) -> Decision {
        (self.stage, self.limit, self.budget) = (Stage::Limiting, limit, budget);
        (self.next_start, self.history.stranded_probes) = (self.now, 0);
        self.end_calm();
        Decision::HalfOpen
    }

    /// The circuit closes only on a result. A burst after a quiet time must not meet an old limit.
    fn forget_stale_limit(&mut self) {
        let was_overloaded = self.latency.has_queue || self.pace.is_some() || self.is_in_outage();
        let shelf_life = if was_overloaded { LONGEST_WAIT } else { TIME_TO_CLOSE };
        let is_idle = self.calls.count() == 0.0 && self.arrivals.idle_time(self.now) > shelf_life;
        if is_idle && matches!(self.stage, Stage::Limiting) {
            (self.limit, self.pace, self.next_start) = (f64::INFINITY, None, self.now);
        }
    }

    fn suspects_queue(&self) -> bool {
        self.latency.has_queue || self.history.was_hung
    }

    fn count_success(&mut self) {
        let history = &mut self.history;
        history.calm_successes += 1.0;
        history.lead = history.lead.saturating_add(1);
        if history.lead >= TRUSTED_LEAD {
            (history.waits, history.relapses) = (0, 0);
        }
    }

    fn succeed(&mut self, call: Call) -> Decision {
        self.count_success();
        let light = if self.suspects_queue() { LIGHT_LOAD_AFTER_TIMEOUTS } else { LIGHT_LOAD };
        if call.load < light * self.history.peak_load {
            self.latency.record_light_load(call, self.now - call.start);
        }
        if self.steer(call) > 0.0 {
            if std::mem::take(&mut self.may_leap) {
                self.leap(call);
            }
            self.history.peak_load -= PEAK_DECAY * (self.history.peak_load / HEADROOM.1).min(1.0);
        }
        self.history.peak_load = self.history.peak_load.max(call.load);

        let needed = TIME_TO_CLOSE.max(ROUNDS_TO_CLOSE * self.latency.mean);
        let is_calm = self.now - self.history.calm_since > needed
            && self.history.calm_successes >= ROUNDS_TO_CLOSE;
        if self.is_in_outage() || !is_calm {
            return Decision::Stay;
        }
        (self.stage, self.limit, self.pace) = (Stage::Watching, f64::INFINITY, None);
        self.latency.has_queue = false;
        self.end_calm();
        Decision::Close
    }

    fn fail(&mut self, call: Call, answer: Answer) -> Decision {
        self.history.timed_out = answer == Answer::Timeout;
        self.history.lead = self.history.lead.saturating_sub(1);
        if answer == Answer::Timeout {
            self.latency.record_timeout(call, self.budget < 1.0);
            if self.latency.fullness(call) > FULL_QUEUE {
                self.steer(call);
            }
        } else if self.pace.is_some() {
            self.slow_the_pace();
            return Decision::Stay;
        }
        self.budget -= 1.0;
        if self.budget >= 0.0 {
            return Decision::Stay;
        }
        if answer == Answer::Error && !self.may_leap {
            self.count_relapse();
        }
        (self.limit, self.budget, self.may_leap) = (self.used_limit() / 2.0, 0.0, true);
        self.end_calm();
        if self.limit < 1.0 { Decision::Open(self.open(None)) } else { Decision::Stay }
    }

    /// Moves the limit so that the queue fills the room that it has. Gives the change, as a share
    /// of the limit for each round trip.
    fn steer(&mut self, call: Call) -> f64 {
        let took = self.now - call.start;
        self.latency.move_floor(took, self.used_limit());
        let has_queue = self.latency.has_queue;
        let spare_room = 1.0 / self.latency.fullness(call) - 1.0;
        let mut change = (STEERING * spare_room).min(if has_queue { CAREFUL_RISE } else { 1.0 });
        let rounds = self.history.rounds_too_long + 1.0 / call.load.max(1.0);
        self.history.rounds_too_long = if change < 0.0 { rounds } else { 0.0 };
        let allowed =
            if self.suspects_queue() { ROUNDS_TO_SHRINK_AFTER_TIMEOUTS } else { ROUNDS_TO_SHRINK };
        if self.history.rounds_too_long > allowed {
            change = DEEP_CUT;
        }
        if change < 0.0 {
            // A limit that is not in use must come down to what is, or a cut would do nothing.
            let load = if has_queue { call.load } else { self.history.peak_load };
            let in_use = self.calls.count().max(load) + 1.0;
            self.limit = self.limit.min(in_use).min(FULL_DEMAND * self.arrivals.demand(took));
        }
        let headroom = SAFE_LATENCY * self.latency.deadline(call) / took;
        if change < 0.0 || self.limit < call.load * headroom.clamp(HEADROOM.0, HEADROOM.1) {
            self.limit = (self.limit + change * self.limit.min(1.0)).max(LOWEST_LIMIT);
        }
        change
    }

    /// Doubling from one call would take a dozen round trips where thousands are in flight.
    fn leap(&mut self, call: Call) {
        let took = self.now - call.start;
        // If the capacity is as assumed, the queue from these calls stays short of the timeout.
        let capacity =
            if self.history.was_hung { CAPACITY_AFTER_TIMEOUTS } else { CAPACITY_AFTER_ERRORS };
        let safe_share = capacity * self.latency.deadline(call) / took;
        let target = safe_share.min(FULL_DEMAND) * self.arrivals.demand(took);
        let cap = if self.latency.has_queue { self.history.peak_load / 2.0 } else { f64::INFINITY };
        self.limit = self.limit.max(target.min(cap));
    }
}

/// The mean closeness of calls that a busy dependency turns away. For scattered errors it is 0.
const SHED_CLOSENESS: f64 = 0.6;
/// Scattered errors add up to this much crowding about once in a million errors.
const PROOF_OF_SHEDDING: f64 = 15.0;
/// So many relapses in one outage are rare at 30% errors.
const RELAPSES_TO_PACE: u32 = 4;
/// Finding a pace by trial takes about a hundred calls. With longer gaps, that costs too much.
const DENSE_GAP: f64 = 0.04;
/// The first pace is the rate of successes, but at least this share of the demand.
const LOWEST_FIRST_PACE: f64 = 0.2;
/// If failures lead by this much even at that pace, the dependency is down and not busy.
const HOPELESS_LEAD: i32 = -6;
/// A pause between calls may be longer than a wait only up to this many round trips.
const LONGEST_PAUSE: f64 = 4.0;

/// Spacing calls out.
impl Tuner {
    fn next_spaced_call(&mut self) -> f64 {
        let pause = if self.limit < 1.0 { self.latency.floor / self.limit } else { 0.0 };
        let pause = pause.min(self.longest_wait().max(self.latency.mean * LONGEST_PAUSE));
        let gap = self.pace.as_mut().map_or(0.0, Pace::record_start).max(pause).min(LONGEST_WAIT);
        self.pace.take_if(|pace| pace.is_needless(self.arrivals.gap(), self.now));
        // Callers come at random, so one call that comes late lets the next one come early.
        self.next_start.clamp(self.now - gap, self.now) + gap
    }

    /// When nearly all calls are shed, crowding shows little, so repeated relapses stand in for
    /// it. If pacing does not help, it is tried ever more rarely.
    fn count_relapse(&mut self) {
        let history = &mut self.history;
        (history.relapses, history.lead) =
            (history.relapses.saturating_add(1), history.lead.min(0));
        let is_due = history.relapses >= RELAPSES_TO_PACE && history.relapses.is_power_of_two();
        if is_due && self.arrivals.gap() < DENSE_GAP {
            history.crowding = f64::INFINITY;
        }
    }

    fn start_pacing(&mut self) -> Decision {
        let rate = (1.0 - self.history.failing).max(LOWEST_FIRST_PACE) / self.arrivals.gap();
        // Callers that retry inflate the demand. The load that was served shows the rate too.
        let load = self.history.peak_load.max(self.calls.count() + 1.0);
        let rate = rate.min(FULL_DEMAND * load / self.latency.mean);
        self.pace = Some(Pace::new(rate, self.latency.last_failure, self.now));
        (self.history.crowding, self.history.lead) = (0.0, 0);
        self.start_limiting(f64::INFINITY, FULL_BUDGET)
    }

    fn slow_the_pace(&mut self) {
        self.end_calm();
        let Some(pace) = &mut self.pace else { return };
        pace.record_error(self.latency.last_failure, self.arrivals.gap(), self.now);
        let is_hopeless = self.history.lead < HOPELESS_LEAD;
        if is_hopeless || pace.is_futile() {
            let budget = if is_hopeless { 0.0 } else { FULL_BUDGET };
            (self.pace, self.next_start, self.budget) = (None, self.now, budget);
        }
    }
}
