//! The fleet recovers, whatever becomes of the replica with the right to probe.

use crate::support::{Command, Fleet, RECORD, until};
use std::time::Duration;

const RESET: Duration = Duration::from_millis(500);
const BUSY: Command = Command::Traffic(Duration::from_millis(10));

/// All are half-open, and the dependency is well again.
fn after_an_outage(mut fleet: Fleet) -> Fleet {
    fleet.grow(3);
    fleet.begin_outage();
    fleet.until_all("half-open");
    fleet.dependency.set_down(false);
    fleet
}

#[test]
#[ignore = "needs redis-server"]
fn the_prober_is_killed_while_it_probes() {
    let mut fleet = after_an_outage(Fleet::start(0, RESET));
    fleet[2].ask(&Command::Hang);
    fleet[2].ask(&BUSY);
    until("it probes", || !fleet.dependency.calls().is_empty());
    drop(fleet.replicas.pop());

    fleet[0].ask(&BUSY);
    fleet.until_all("closed");
}

#[test]
#[ignore = "needs redis-server"]
fn the_next_prober_has_no_more_calls() {
    let fleet = Fleet::start(3, Duration::from_secs(2));
    fleet.begin_outage();
    fleet.dependency.set_down(false);
    assert_eq!(fleet.server.numbers(RECORD, "turn"), None, "without calls, nobody bids");
    assert_eq!(fleet[2].ask(&Command::Call(2)).rejections, 2);
    until("it has the turn", || fleet.server.numbers(RECORD, "turn").is_some());
    let turn_end = fleet.server.numbers(RECORD, "turn").unwrap()[3];

    fleet[0].ask(&BUSY);
    fleet.until_all("closed");
    let probe = fleet.dependency.calls()[0];
    assert_eq!(probe.replica, 0);
    assert!(probe.at >= Duration::from_millis(turn_end));
}

#[test]
#[ignore = "needs redis-server"]
fn the_prober_is_saturated() {
    let mut fleet = Fleet::start(2, RESET);
    fleet.config.max_concurrent = 1;
    fleet.grow(1);
    fleet[2].ask(&Command::Saturate);
    fleet[2].ask(&BUSY);
    fleet.begin_outage();
    fleet.dependency.set_down(false);
    fleet[0].ask(&BUSY);
    fleet.until_all("closed");
}

#[test]
#[ignore = "needs redis-server"]
fn the_prober_is_the_one_sick_replica() {
    let fleet = after_an_outage(Fleet::start(0, RESET));
    fleet[2].ask(&Command::Sicken);
    fleet[2].ask(&BUSY);
    until("it fails two probes", || fleet.dependency.calls().len() >= 2);

    fleet[0].ask(&BUSY);
    until("the others close", || fleet[..2].iter().all(|replica| replica.state() == "closed"));
    until("it opens alone", || fleet[2].state() == "open");
    assert!(!fleet.server.is_open(RECORD));
}

#[test]
#[ignore = "needs redis-server"]
fn a_busy_sick_replica_does_not_shut_out_one_whose_calls_are_rare() {
    let fleet = after_an_outage(Fleet::start(0, RESET));
    fleet[2].ask(&Command::Sicken);
    fleet[2].ask(&BUSY);
    until("it fails a probe", || !fleet.dependency.calls().is_empty());
    fleet[0].ask(&Command::Traffic(Duration::from_millis(1500)));
    until("a bystander closes", || fleet[1].state() == "closed");
}

#[test]
#[ignore = "needs redis-server"]
fn every_replica_calls_less_often_than_a_turn_lasts() {
    let fleet = after_an_outage(Fleet::start(0, RESET));
    fleet.tell_all(&Command::Traffic(Duration::from_millis(1500)));
    fleet.until_all("closed");
}

#[test]
#[ignore = "needs redis-server"]
fn successful_probes_add_up_over_the_fleet() {
    let mut fleet = Fleet::start(0, RESET);
    fleet.config.probes = 3;
    let fleet = after_an_outage(fleet);
    for (earlier, replica) in fleet.iter().enumerate() {
        assert_eq!(replica.state(), "half-open");
        until("one call gets through", || {
            replica.ask(&Command::Call(1));
            fleet.dependency.calls().len() > earlier
        });
    }
    fleet.until_all("closed");
    assert_eq!(fleet.dependency.calls().len(), 3);
}
