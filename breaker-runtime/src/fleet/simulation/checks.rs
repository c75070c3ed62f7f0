//! What must hold at every moment of every history. It sees only calls, transitions and writes.

use super::inputs::Host;
use crate::fleet::protocol::{Millis, Phase, Record};
use crate::observe::{Reason, State};
use std::collections::{BTreeMap, BTreeSet};

const USUAL_CLOCK_ERROR: Millis = 300;

#[derive(Clone, Debug, Default)]
pub struct HostLog {
    /// The longest that it may be refused after the last failed probe of any replica.
    longest_hold: Millis,
    pub started: Millis,
    /// When a probe of its own last closed it.
    recovered: Millis,
    last_success: Millis,
    /// The latest round that it has followed, and whether it has stopped following since.
    round: Millis,
    has_round_ended: bool,
    /// The present second, and the requests that it has sent in it.
    requests: (Millis, u32),
    /// When it last opened from closed, and for how long it has been not closed in all.
    opened: Millis,
    pub time_lost: Millis,
}

pub struct Checks {
    pub hosts: Vec<HostLog>,
    /// When each probe began, and on which host.
    pub probes: Vec<(Millis, usize)>,
    pub outages: usize,
    /// Whether the server never loses a record. If it does, a restarted voter is forgotten.
    pub is_durable: bool,
    /// The most that a replica's idea of the server's clock can be off.
    pub clock_error: Millis,
    quorum: usize,
    host_of: BTreeMap<u64, usize>,
    /// When a circuit last opened on its own evidence, or a hung probe will be overdue.
    last_failure: Millis,
    /// The voters of the present outage.
    voters: BTreeSet<usize>,
    outage_began: Millis,
    /// The voters of outages that a probe has ended, and when those outages began.
    overruled: BTreeMap<usize, Millis>,
}

/// The bound of the first promise: a wait, a turn, another turn or a probe, and two seconds.
pub fn longest_hold(host: &Host) -> Millis {
    let settings = &host.settings;
    let wait = settings.longest_wait().mul_f64(1.0 + settings.jitter.unwrap_or(0.0));
    let turn = crate::circuit::turn_length(settings);
    (wait + turn + turn.max(settings.timeout.unwrap_or_default())).as_millis() as Millis + 2000
}

impl Checks {
    pub fn new(hosts: &[Host], quorum: u32) -> Self {
        let log = |host| HostLog { longest_hold: longest_hold(host), ..HostLog::default() };
        Self {
            hosts: hosts.iter().map(log).collect(),
            probes: Vec::new(),
            outages: 0,
            is_durable: true,
            clock_error: USUAL_CLOCK_ERROR,
            quorum: quorum as usize,
            host_of: BTreeMap::new(),
            last_failure: 0,
            voters: BTreeSet::new(),
            outage_began: 0,
            overruled: BTreeMap::new(),
        }
    }

    pub fn started(&mut self, host: usize, id: u64, now: Millis) {
        self.host_of.insert(id, host);
        self.hosts[host].round = 0;
        (self.hosts[host].started, self.hosts[host].recovered) = (now, 0);
    }

    pub fn succeeded(&mut self, host: usize, now: Millis) {
        self.hosts[host].last_success = now;
    }

    pub fn follows(&mut self, host: usize, round: Option<Millis>) {
        let log = &mut self.hosts[host];
        // Rounds cannot be told apart by their times once the server's clock has jumped.
        if let Some(round) = round.filter(|_| self.clock_error == USUAL_CLOCK_ERROR) {
            let is_new = round > log.round || round == log.round && !log.has_round_ended;
            assert!(is_new, "promise 3: host {host} follows round {round}, which it saw end");
            log.round = round;
        }
        log.has_round_ended = round.is_none();
    }

    pub fn requested(&mut self, host: usize, now: Millis) {
        let (second, count) = &mut self.hosts[host].requests;
        *count = if std::mem::replace(second, now / 1000) == now / 1000 { *count + 1 } else { 1 };
        assert!(*count <= 100, "host {host} floods the server at {now}");
    }

    pub fn probe(&mut self, host: usize, now: Millis, overdue_after: Option<Millis>) {
        self.probes.push((now, host));
        self.last_failure = self.last_failure.max(overdue_after.map_or(0, |length| now + length));
    }

    pub fn refused(&self, host: usize, now: Millis) {
        let log = &self.hosts[host];
        let own_probe = self.probes.iter().rev().find(|probe| probe.1 == host).map(|probe| probe.0);
        let since = self.last_failure.max(self.outage_began).max(own_probe.unwrap_or(0));
        assert!(
            now <= since + log.longest_hold + self.clock_error.min(10_000),
            "promise 1: host {host} is refused at {now}, and nothing has failed since {since}"
        );
    }

    pub fn transition(&mut self, host: usize, from: State, to: State, reason: Reason, now: Millis) {
        let log = &mut self.hosts[host];
        if from == State::Closed {
            log.opened = now;
        }
        match (to, reason) {
            (State::Closed, _) => {
                log.time_lost += now - log.opened;
                log.recovered = if reason == Reason::Fleet { log.recovered } else { now };
            }
            (_, Reason::Fleet) => assert!(
                from != State::Closed || self.last_failure + self.clock_error >= log.recovered,
                "promise 3: host {host} reopens at {now}, and nothing has failed since it recovered"
            ),
            _ => self.last_failure = self.last_failure.max(now),
        }
    }

    pub fn written(&mut self, writer: usize, before: &Record, after: &Record, now: Millis) {
        if after.last_closing != before.last_closing {
            let began = self.outage_began;
            self.overruled
                .extend(std::mem::take(&mut self.voters).into_iter().map(|one| (one, began)));
        }
        let Phase::Open(outage) = after.phase else { return };
        let earlier_votes = match &before.phase {
            Phase::Open(earlier) if earlier.since == outage.since => {
                // To the others, a probe has also failed if its replica has died or gone silent.
                let was_probing = earlier.turn.is_some_and(|turn| turn.probing);
                if was_probing && outage.round_started > earlier.round_started {
                    self.last_failure = self.last_failure.max(now);
                }
                return;
            }
            Phase::Voting(ballot) if self.quorum > 1 => &ballot.voters[..],
            _ => &[],
        };
        self.outages += 1;
        self.outage_began = now;
        self.voters = earlier_votes.iter().map(|id| self.host_of[id]).chain([writer]).collect();
        assert_eq!(self.voters.len(), self.quorum, "promise 2: a host counts twice in {before}");
        for (voter, voted) in self.overruled.iter().filter(|_| self.is_durable) {
            assert!(
                !self.voters.contains(voter) || self.hosts[*voter].last_success + 2000 >= *voted,
                "promise 2: host {voter} reopens the fleet, with no success since its last vote"
            );
        }
    }
}
