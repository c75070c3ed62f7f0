//! How the fleet opens: a quorum of replicas must be failing at the same moment.
//!
//! A replica that begins to fail starts a new ballot, with only its own vote. The replicas that
//! were already failing hear of it, and add their votes. A replica that has recovered, left or
//! restarted does not answer, so votes never need to be withdrawn.

use super::Context;
use super::clock::{Millis, millis};
use super::limits::MARGIN;
use super::record::{Ballot, Evidence, LINGER, Outage, Phase, Versioned};
use crate::circuit::{FleetGate, Trust};
use std::time::Duration;

/// After this long, the voters in a ballot may no longer be failing, and it takes no more votes.
const BALLOT_LIFETIME: Millis = 2000;

/// What a circuit remembers for the sake of voting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Voter {
    /// When the circuit first took part in the fleet.
    pub first_step: Option<Millis>,
    /// It joins only ballots that start later than this. That excludes the ballot which it read just
    /// after its own failure, and any from before a round that it has followed.
    pub too_early: Millis,
}

/// What this circuit can say against the dependency. `last_closing` is the last that it knows of.
pub fn evidence(
    gate: &FleetGate,
    backoff: Duration,
    last_closing: Millis,
    context: &Context<'_>,
) -> Option<Evidence> {
    let Context { clock, settings, .. } = context;
    // A circuit with no calls stops voting, because it would not notice a recovery.
    let grace = settings.reset.max(gate.probe_deadline) + Duration::from_millis(MARGIN);
    let is_recent = |wait_end| context.now < wait_end + grace;
    let failing = gate.failing.filter(|failing| is_recent(failing.wait.end()))?;
    Some(Evidence {
        failing_since: clock.to_server(failing.since).max(last_closing + 1),
        wait_end: context.limit_wait(failing.wait.start, failing.wait.end()),
        backoff: millis(backoff),
    })
}

/// The phase that the record should have, given that this replica has `evidence`.
pub fn propose(
    stored: &Versioned,
    evidence: Evidence,
    trust: Trust,
    voter: Voter,
    context: &Context<'_>,
) -> Option<Phase> {
    let (record, now) = (&stored.record, context.server_now);
    let recovery = record.last_closing.filter(|closing| closing.by_probe);
    let may_vote = match trust {
        Trust::Proven => true,
        // A circuit that is younger than the last outage may be one of its voters, made again after
        // a restart or an eviction.
        Trust::Unproven => {
            recovery.is_none_or(|closing| voter.first_step < Some(closing.outage_since))
        }
        Trust::Overruled => false,
    };
    if may_vote {
        return vote(&record.phase, evidence, voter, context);
    }
    // Write the record again before it expires, so that it still bars this replica after a restart.
    let is_aging = recovery.is_some() && now >= stored.version.saturating_add(LINGER / 10);
    is_aging.then(|| record.phase.clone())
}

fn vote(phase: &Phase, evidence: Evidence, voter: Voter, context: &Context<'_>) -> Option<Phase> {
    // A ballot from before the join may hold this replica's own vote, under its previous id.
    let voting_since = voter.too_early.max(context.joined()) + 1;
    let (replica, now) = (context.replica, context.server_now.max(voting_since));
    let mut ballot = match phase {
        Phase::Voting(ballot) if ballot.voters.contains(&replica.id) => return None,
        Phase::Voting(ballot)
            if voting_since <= ballot.started && now < ballot.started + BALLOT_LIFETIME =>
        {
            ballot.clone()
        }
        _ => Ballot { started: now, evidence, voters: Vec::new() },
    };
    ballot.voters.push(replica.id);
    ballot.evidence = ballot.evidence.max(evidence);
    if ballot.voters.len() < replica.quorum as usize {
        return Some(Phase::Voting(ballot));
    }
    let Evidence { failing_since, wait_end, backoff } = ballot.evidence;
    Some(Phase::Open(Outage {
        since: failing_since,
        round_started: now.max(failing_since).max(ballot.started),
        wait_end: wait_end.max(now),
        backoff,
        opener_place: now,
        successes: 0,
        turn: None,
    }))
}
