//! One circuit's dealings with its record: what to send, and what to make of the answer. Like the
//! machine, it takes the time as an argument and knows nothing of Redis.

use super::record::{Action, Outage, Request, View};
use crate::circuit::{LocalEvent, Machine};
use crate::observe::State;
use crate::time::{Time, Wait};
use breaker_options::Settings;
use std::time::Duration;

/// How long a replica that wins the lease has to start its probe.
const GRANT: Duration = Duration::from_millis(500);
/// A lease lasts this much longer on the server, for the news of a probe to get there.
const MARGIN: Duration = Duration::from_millis(250);
/// The replica that failed last claims this much later; the one before it, half as much; and so on.
const HANDICAP: Duration = Duration::from_millis(400);
/// The longest pause between claims. A claim is also how a flushed record is noticed.
const RECLAIM: Duration = Duration::from_secs(1);
/// With calls refused and no probe for this long beyond a probe's patience, a replica goes ahead.
const STARVATION: Duration = Duration::from_secs(2);
/// A record is read again this long after its wait, in case it has expired.
const REFRESH: Duration = Duration::from_secs(30);
/// A hold ends by itself this long after the wait, should the worker be stuck in a listener.
const HOLD: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Tie {
    quorum: u32,
    /// The last wait that the circuit began on its own evidence.
    own_wait: Option<Wait>,
    /// The timeout of the calls that would probe.
    timeout: Duration,
    following: Option<Following>,
    /// Whether the server has answered since the circuit last had to act alone.
    linked: bool,
}

#[derive(Debug)]
struct Following {
    round: u64,
    probe: u64,
    /// The waits begun by others since this replica's probe failed, if one has.
    rounds_since_failure: Option<u32>,
    /// Whether a call has come since the last claim.
    wanted: bool,
    /// When the first call came, since the fleet last probed.
    wanted_since: Option<Time>,
    claim_at: Time,
    refresh_at: Time,
}

impl Tie {
    pub fn new(quorum: u32) -> Self {
        Self { quorum, own_wait: None, timeout: Duration::ZERO, following: None, linked: false }
    }

    pub fn is_following(&self) -> bool {
        self.following.is_some()
    }

    /// Whether it can be forgotten. A circuit that closed while following has yet to tell the fleet.
    pub fn is_spent(&self, state: State) -> bool {
        state == State::Closed && !self.is_following()
    }

    /// Whether [`request`](Self::request) may have work that no transition or message announces.
    pub fn is_due(&mut self, demand: Option<Duration>, now: Time) -> bool {
        self.timeout = demand.unwrap_or(self.timeout);
        self.following.as_mut().is_some_and(|following| {
            if demand.is_some() {
                following.wanted = true;
                following.wanted_since.get_or_insert(now);
            }
            following.wanted_since.is_some() || now >= following.refresh_at
        })
    }

    /// What to send now, if anything. `stale` says that the record may have changed.
    pub fn request(
        &mut self,
        machine: &mut Machine,
        settings: &Settings,
        stale: bool,
        now: Time,
    ) -> Option<Request> {
        let patience = settings.probe_deadline(Some(self.timeout));
        let longest_lease = patience.max(GRANT) + MARGIN;
        let action = self
            .report(machine, longest_lease, now)
            .or_else(|| self.following.as_mut()?.pursue(machine, patience, now))
            .or(stale.then_some(Action::Look))?;

        // Fewer than a quorum must not keep the fleet open by taking turns to fail.
        let others = self.following.as_ref().and_then(|following| following.rounds_since_failure);
        let wait = settings.longest_wait();
        Some(Request {
            action,
            round: self.following.as_ref().map(|following| following.round),
            counts: self.linked && others.is_none_or(|others| others >= (self.quorum - 1).max(1)),
            quorum: self.quorum,
            longest_wait: wait + wait.mul_f64(settings.jitter.unwrap_or(0.0)),
            longest_lease,
        })
    }

    /// What the circuit has found out by itself. A vote outlasts its wait by `grace`.
    fn report(&mut self, machine: &mut Machine, grace: Duration, now: Time) -> Option<Action> {
        let news = machine.fleet.event.take();
        if !self.linked && news.is_some() {
            // What it found out alone, perhaps long ago, speaks only for itself.
            self.following = None;
        }
        match news {
            Some(LocalEvent::Opened(wait)) => self.own_wait = Some(wait),
            Some(LocalEvent::Probing(length)) => {
                self.following.as_mut()?.wanted_since = None;
                return Some(Action::Probing(length.saturating_add(MARGIN)));
            }
            Some(LocalEvent::Closed) => {
                self.own_wait = None;
                return Some(Action::Closed);
            }
            None if self.linked => return None,
            // The server may have restarted, and lost the vote.
            None => {}
        }
        let wait = self.own_wait.filter(|wait| now < wait.end() + grace)?;
        Some(Action::Opened { wait: wait.left(now), backoff: machine.backoff() })
    }

    /// Acts on the answer to a request that was made at `asked`.
    pub fn apply(
        &mut self,
        machine: &mut Machine,
        request: &Request,
        view: View,
        asked: Time,
        now: Time,
    ) {
        self.linked = true;
        if machine.fleet.event.is_some() {
            // The answer is out of date already. Sending the news fetches another.
            return;
        }
        match view {
            View::Open(outage) => self.follow(machine, request, outage, asked, now),
            View::Closed if self.is_following() => {
                machine.follow_closing();
                (self.following, self.own_wait) = (None, None);
            }
            _ => {
                machine.fleet.hold = None;
                self.following = None;
            }
        }
    }

    /// Lets the circuit act alone, until the server next answers.
    pub fn unlink(&mut self, machine: &mut Machine) {
        machine.fleet.hold = None;
        self.linked = false;
    }

    fn follow(
        &mut self,
        machine: &mut Machine,
        request: &Request,
        outage: Outage,
        asked: Time,
        now: Time,
    ) {
        let Outage { round, probe, wait_left, .. } = outage;
        let before = self.following.take();
        let new_round = before.as_ref().is_none_or(|before| before.round != round);
        if new_round || machine.state() == State::Closed {
            machine.follow_opening(wait_left, outage.backoff, || now);
        }
        machine.fleet.hold = Some(Wait { start: now, length: wait_left + HOLD });

        let failed = matches!(request.action, Action::Opened { .. }) && request.counts;
        let rounds_since_failure = before.as_ref().and_then(|before| match new_round {
            true if failed => Some(0),
            _ => Some(before.rounds_since_failure?.saturating_add(new_round.into())),
        });
        let handicap = rounds_since_failure.map(|rounds| HANDICAP / rounds.saturating_add(1));
        let pause = wait_left.max(outage.lease_left.min(RECLAIM)) + handicap.unwrap_or_default();

        let unmoved = before.filter(|before| (before.round, before.probe) == (round, probe));
        if !outage.lease_is_ours && unmoved.is_none() {
            machine.fleet.lease = None;
        } else if outage.lease_is_ours && matches!(request.action, Action::Claim(_)) {
            // Counted from the asking, so that it lapses here before it does on the server.
            let length = outage.lease_left.saturating_sub(MARGIN);
            machine.fleet.lease = Some(Wait { start: asked, length });
        }
        self.following = Some(Following {
            round,
            probe,
            rounds_since_failure,
            wanted: false,
            wanted_since: unmoved.and_then(|before| before.wanted_since),
            claim_at: now + pause,
            refresh_at: now + wait_left + REFRESH,
        });
    }
}

impl Following {
    /// Seeks the right to probe, if calls are coming.
    fn pursue(&mut self, machine: &mut Machine, patience: Duration, now: Time) -> Option<Action> {
        if machine.state() != State::HalfOpen {
            (self.wanted, self.wanted_since) = (false, None);
        }
        // Where calls are further apart than a grant, the lease would change hands for ever.
        if self.wanted_since.take_if(|since| now >= *since + patience + STARVATION).is_some() {
            machine.fleet.lease = Some(Wait { start: now, length: Duration::MAX });
            self.wanted = false;
        }
        if self.wanted && now >= self.claim_at {
            return Some(Action::Claim(GRANT + MARGIN));
        }
        (now >= self.refresh_at).then_some(Action::Look)
    }
}
