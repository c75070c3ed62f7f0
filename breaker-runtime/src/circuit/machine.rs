//! The state machine. It takes the time as an argument, and knows nothing of threads.
//!
//! ```text
//!             too many failures                 the wait is over
//!   Closed ──────────────────────▶ Open ─────────────────────────▶ HalfOpen
//!     ▲                             ▲                                │  │
//!     │                             └──────── a probe fails ─────────┘  │
//!     └──────────────────────── `probes` probes succeed ────────────────┘
//! ```
//!
//! Each transition starts a new generation. A call's ticket bears the generation that admitted
//! it, and its result counts only while that one lasts.

#[cfg(feature = "redis")]
mod fleet;

use super::window::Recent;
use crate::state::State;
use crate::time::{Time, Wait};
use breaker_options::Settings;
use std::time::Duration;

/// Generations wrap here, to fit beside the rest of the circuit's word.
pub const GENERATIONS: u32 = 1 << 24;

/// The cap on waits that the dependency or its hung calls impose, unless settings allow more.
const IMPOSED_WAIT_CAP: Duration = Duration::from_secs(10 * 60);

/// Reads the time, which most results never need.
pub trait Now: Fn() -> Time + Copy {}
impl<F: Fn() -> Time + Copy> Now for F {}

#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    pub generation: u32,
    /// Which probe of its generation this is, from 1; or 0.
    pub probe: u32,
}

impl Ticket {
    /// For a call that runs without a say in the state.
    pub const VOID: Self = Self { generation: u32::MAX, probe: 0 };
}

#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    Success,
    /// An error that says nothing against the dependency.
    Ignored,
    Failure(Failure),
    /// The caller stopped waiting. `timeout` is the call's own.
    Dropped {
        timeout: Option<Duration>,
    },
    /// The call was never made.
    Withdrawn,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Failure {
    /// The dependency asked for this much rest.
    pub open_for: Option<Duration>,
    /// The call timed out, or was dropped after it had grown slow.
    pub unanswered: bool,
    /// Many earlier calls still hang, each on a thread.
    pub stranding: bool,
}

/// What callers may do without consulting the machine, until it next changes.
#[derive(Clone, Copy, Debug)]
pub enum Shortcut {
    /// Enter, and count failures in a row short of the one that opens.
    CountFailures {
        so_far: u32,
    },
    /// Enter, and count up to `room` successes.
    CountSuccesses {
        room: u32,
        during: Option<Wait>,
    },
    /// Leave, refused.
    Refuse {
        during: Wait,
    },
    None,
}

/// What a machine last did by itself, which a fleet may want to hear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    Opened(Wait),
    /// A probe began under a hold, and is overdue after this long.
    Probing(Duration),
    Closed,
}

#[derive(Debug)]
enum Phase {
    Closed,
    Open(Wait),
    HalfOpen { admitted: u32, successes: u32 },
}

#[derive(Debug)]
pub struct Machine {
    settings: Settings,
    phase: Phase,
    generation: u32,
    failures_in_a_row: u32,
    recent: Option<Recent>,
    /// When the present run of dropped calls began, and its length.
    drops: Option<(Time, u32)>,
    /// The probes that hold a place, each until it is overdue.
    probes: Vec<(u32, Wait)>,
    /// The last wait, before jitter.
    backoff: Duration,
    /// While this lasts, someone else has the right to probe.
    hold: Option<Wait>,
    /// While this lasts, the hold is lifted.
    lease: Option<Wait>,
    news: Option<News>,
    random: fastrand::Rng,
}

impl Machine {
    pub fn new(settings: Settings, random: fastrand::Rng) -> Self {
        Self {
            settings,
            phase: Phase::Closed,
            generation: 0,
            failures_in_a_row: 0,
            recent: window_of(&settings).map(Recent::new),
            drops: None,
            probes: Vec::with_capacity(settings.probes.min(64) as usize),
            backoff: settings.reset,
            hold: None,
            lease: None,
            news: None,
            random,
        }
    }

    pub fn state(&self) -> State {
        match self.phase {
            Phase::Closed => State::Closed,
            Phase::Open(_) => State::Open,
            Phase::HalfOpen { .. } => State::HalfOpen,
        }
    }

    pub fn generation(&self) -> u32 {
        self.generation
    }

    /// The wait of an open circuit.
    pub fn wait(&self) -> Option<Wait> {
        match self.phase {
            Phase::Open(wait) => Some(wait),
            _ => None,
        }
    }

    /// Lets time pass. Comes before each of the steps below.
    pub fn advance(&mut self, now: impl Now) {
        match &mut self.phase {
            Phase::Closed => {
                if let Some(recent) = &mut self.recent {
                    recent.advance(now);
                }
            }
            Phase::Open(wait) => {
                if wait.is_over(now()) {
                    self.enter(Phase::HalfOpen { admitted: 0, successes: 0 });
                }
            }
            Phase::HalfOpen { .. } => {
                self.probes.retain_mut(|(_, patience)| !patience.is_over(now()))
            }
        }
        self.hold.take_if(|hold| hold.is_over(now()));
        self.lease.take_if(|lease| lease.is_over(now()));
    }

    /// A ticket, or a refusal with the wait that is left, if one is known.
    pub fn admit(
        &mut self,
        timeout: Option<Duration>,
        now: impl Now,
    ) -> Result<Ticket, Option<Duration>> {
        let generation = self.generation;
        let blocked = self.next_probe().is_some();
        match &mut self.phase {
            Phase::Closed => Ok(Ticket { generation, probe: 0 }),
            Phase::Open(wait) => Err(Some(wait.left(now()))),
            Phase::HalfOpen { .. } if blocked => Err(None),
            Phase::HalfOpen { admitted, .. } => {
                *admitted = admitted.checked_add(1).unwrap_or(1);
                let length = self.settings.reset.max(timeout.unwrap_or_default());
                let patience = Wait { start: now(), length };
                self.probes.push((*admitted, patience));
                if self.hold.is_some() {
                    self.lease = Some(patience);
                    self.news = Some(News::Probing(length));
                }
                Ok(Ticket { generation, probe: *admitted })
            }
        }
    }

    pub fn report(&mut self, ticket: Ticket, outcome: Outcome, now: impl Now) {
        if ticket.generation != self.generation {
            return;
        }
        self.probes.retain(|(probe, _)| *probe != ticket.probe);
        match outcome {
            Outcome::Success | Outcome::Ignored => {
                self.succeed(matches!(outcome, Outcome::Ignored))
            }
            Outcome::Failure(failure) => self.fail(failure, now),
            Outcome::Dropped { timeout } => self.lose(timeout.unwrap_or(self.settings.reset), now),
            Outcome::Withdrawn => {}
        }
    }

    /// Opens for `reset`, whatever the state.
    pub fn trip(&mut self, now: impl Now) {
        self.backoff = self.settings.reset;
        self.open(None, now);
    }

    /// Closes with a clean record, whatever the state.
    pub fn close(&mut self) {
        if self.state() != State::Closed {
            self.news = Some(News::Closed);
        }
        self.failures_in_a_row = 0;
        self.backoff = self.settings.reset;
        self.hold = None;
        if let Some(recent) = &mut self.recent {
            recent.clear();
        }
        self.enter(Phase::Closed);
    }

    #[cfg(feature = "serde")]
    pub fn reconfigure(&mut self, settings: Settings) {
        let old = std::mem::replace(&mut self.settings, settings);
        if window_of(&old) != window_of(&settings) {
            self.recent = window_of(&settings).map(Recent::new);
        }
        // Shortening the wait during an incident must not take an old wait to show.
        let longest = if settings.reset < old.reset {
            settings.reset
        } else if settings.max_reset != old.max_reset {
            settings.max_reset.unwrap_or(settings.reset)
        } else {
            Duration::MAX
        };
        self.backoff = self.backoff.clamp(settings.reset, longest);
        if let Phase::Open(wait) = &mut self.phase {
            wait.length = wait.length.min(longest);
        }
        self.close_if_proven();
    }

    fn succeed(&mut self, ignored: bool) {
        self.drops = None;
        match &mut self.phase {
            Phase::HalfOpen { successes, .. } => {
                *successes += 1;
                self.close_if_proven();
            }
            _ if ignored => {}
            _ => self.count_successes(1),
        }
    }

    fn count_successes(&mut self, count: u32) {
        self.failures_in_a_row = 0;
        if let Some(recent) = &mut self.recent {
            recent.add_successes(count);
        }
    }

    fn close_if_proven(&mut self) {
        if matches!(self.phase, Phase::HalfOpen { successes, .. } if successes >= self.settings.probes)
        {
            self.close();
        }
    }

    fn fail(&mut self, failure: Failure, now: impl Now) {
        if !failure.unanswered {
            self.drops = None;
        }
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        if let Some(recent) = &mut self.recent {
            recent.add_failure();
        }
        let asked = failure.open_for.filter(|rest| !rest.is_zero());
        if self.state() == State::HalfOpen || asked.is_some() || self.too_many_failures() {
            self.back_off(failure.stranding);
            self.open(asked, now);
        }
    }

    fn too_many_failures(&self) -> bool {
        let Settings { max_failures, failure_rate, min_calls, .. } = self.settings;
        let in_a_row = max_failures.is_some_and(|limit| self.failures_in_a_row >= limit);
        let by_rate = failure_rate.zip(self.recent.as_ref()).is_some_and(|(limit, recent)| {
            let total = recent.total();
            // The allowance keeps "at the share" true where the division rounds down.
            total.calls >= u64::from(min_calls)
                && total.failures as f64 / total.calls as f64 >= limit * (1.0 - 1e-12)
        });
        in_a_row || by_rate
    }

    /// Callers who give up before our timeout would otherwise hide a hung dependency.
    fn lose(&mut self, span: Duration, now: impl Now) {
        let (since, count) = self.drops.get_or_insert((now(), 0));
        *since = now().min(*since);
        *count = count.saturating_add(1);
        let enough = self.settings.max_failures.unwrap_or(self.settings.min_calls);
        if *count >= enough && now().since(*since) >= span {
            self.back_off(false);
            self.open(None, now);
        }
    }

    fn back_off(&mut self, stranding: bool) {
        if self.state() == State::HalfOpen {
            let usual = self.settings.max_reset.unwrap_or(self.settings.reset);
            let cap = if stranding { usual.max(IMPOSED_WAIT_CAP) } else { usual };
            self.backoff = (self.backoff * 2).min(cap);
        }
    }

    fn open(&mut self, asked: Option<Duration>, now: impl Now) {
        let Settings { reset, max_reset, jitter, .. } = self.settings;
        let length = match asked {
            Some(rest) => rest.min(max_reset.unwrap_or(reset.max(IMPOSED_WAIT_CAP))),
            None => self.backoff + self.backoff.mul_f64(jitter.unwrap_or(0.0) * self.random.f64()),
        };
        let wait = Wait { start: now(), length };
        self.news = Some(News::Opened(wait));
        self.enter(Phase::Open(wait));
    }

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.generation = (self.generation + 1) % GENERATIONS;
        self.drops = None;
        self.lease = None;
        self.probes.clear();
    }

    /// While half-open, what must run out before another probe may enter; `None` if one may now.
    fn next_probe(&self) -> Option<Wait> {
        let Phase::HalfOpen { successes, .. } = self.phase else {
            return None;
        };
        let full = self.probes.len() >= (self.settings.probes - successes) as usize;
        let first_overdue = || {
            self.probes.iter().map(|(_, patience)| *patience).min_by_key(|patience| patience.end())
        };
        self.hold.filter(|_| self.lease.is_none()).or_else(|| full.then(first_overdue)?)
    }

    pub fn shortcut(&self) -> Shortcut {
        match (&self.phase, self.recent.as_ref().map(Recent::room)) {
            (Phase::Closed, _) if self.drops.is_some() => Shortcut::None,
            (Phase::Closed, None) => Shortcut::CountFailures { so_far: self.failures_in_a_row },
            (Phase::Closed, Some((room, during))) => Shortcut::CountSuccesses { room, during },
            _ => self
                .wait()
                .or(self.next_probe())
                .map_or(Shortcut::None, |during| Shortcut::Refuse { during }),
        }
    }

    /// Takes over what callers did under the last [`shortcut`](Self::shortcut): `count` is where
    /// they left its `so_far` or `room`.
    pub fn catch_up(&mut self, count: u32) {
        match self.shortcut() {
            Shortcut::CountFailures { .. } => self.failures_in_a_row = count,
            Shortcut::CountSuccesses { room, .. } if count < room => {
                self.count_successes(room - count)
            }
            _ => {}
        }
    }
}

fn window_of(settings: &Settings) -> Option<breaker_options::Window> {
    settings.failure_rate.map(|_| settings.window)
}
