//! Redis goes away, and comes back.

use crate::support::{Command, Fleet, RECORD, Server, until};
use std::time::Duration;

const LONG: Duration = Duration::from_secs(60);

/// Replicas that would be held for a minute: the wait is over, and another has the lease.
fn held() -> Fleet {
    let mut fleet = Fleet::start(0, LONG);
    let now = fleet.server.now();
    let [wait_end, lease_end] = [now, now + 60_000].map(|time| time.to_string());
    let fields = ["version", "1", "wait_end", &wait_end, "lease_end", &lease_end, "holder", "x"];
    fleet.server.run::<()>(&[&["HSET", RECORD], &fields[..]].concat());
    fleet.grow(3);
    for replica in fleet.iter() {
        assert_eq!(replica.ask(&Command::Call(10)).rejections, 10);
    }
    fleet
}

/// The promise is 2 s. The bound leaves room for a busy machine, and `--nocapture` shows the time.
fn all_act_alone(fleet: &Fleet, fault: &str) {
    // Had each of these calls waited for the server, they would take minutes.
    let probe_and_close = || fleet.iter().map(|replica| replica.ask(&Command::Call(100)).state);
    let took = until("each probes by itself", || {
        probe_and_close().filter(|state| state == "closed").count() == fleet.len()
    });
    println!("{fault}: all acted alone after {took:?}");
    assert!(took < Duration::from_secs(8));
}

fn all_rejoin(fleet: &Fleet) {
    until("all are connected", || fleet.iter().all(|replica| replica.is_connected()));
    fleet.begin_outage();
}

#[test]
#[ignore = "needs redis-server"]
fn absent_at_start() {
    let mut fleet = Fleet::on(Server::absent(), LONG);
    (0..3).for_each(|_| fleet.spawn());
    fleet.tell_all(&Command::Call(100));
    assert_eq!(fleet.dependency.calls().len(), 300);
    for replica in &fleet[..2] {
        let status = replica.ask(&Command::Fail(None));
        assert_eq!((status.state.as_str(), status.connected), ("open", false));
    }

    fleet.server.restart();
    fleet.until_all("open");
}

#[test]
#[ignore = "needs redis-server"]
fn killed_and_restarted() {
    let mut fleet = held();
    fleet.server.kill();
    all_act_alone(&fleet, "killed");
    until("all know", || fleet.iter().all(|replica| !replica.is_connected()));
    fleet.server.restart();
    all_rejoin(&fleet);
}

#[test]
#[ignore = "needs redis-server"]
fn frozen_and_thawed() {
    let fleet = held();
    fleet.server.signal("STOP");
    all_act_alone(&fleet, "frozen");
    until("all know", || fleet.iter().all(|replica| !replica.is_connected()));

    fleet.server.signal("CONT");
    // The record still stands, and what each found out alone speaks only for itself.
    fleet.until_all("half-open");
    fleet[0].ask(&Command::Close);
    fleet.until_all("closed");
    all_rejoin(&fleet);
}

#[test]
#[ignore = "needs redis-server"]
fn frozen_while_nothing_happens() {
    let fleet = Fleet::start(2, LONG);
    fleet.server.signal("STOP");
    let took = until("all know", || fleet.iter().all(|replica| !replica.is_connected()));
    println!("frozen while idle: all knew after {took:?}");
}

#[test]
#[ignore = "needs redis-server"]
fn flushed() {
    let fleet = held();
    fleet.server.run::<()>(&["FLUSHALL"]);
    fleet.server.run::<()>(&["SCRIPT", "FLUSH"]);
    all_act_alone(&fleet, "flushed");
    all_rejoin(&fleet);
}

#[test]
#[ignore = "needs redis-server"]
fn votes_outlive_a_restart() {
    let mut fleet = Fleet::start(2, LONG);
    fleet.begin_outage();
    until("the fleet is open", || fleet.server.field(RECORD, "wait_end").is_some());
    fleet.server.restart();
    fleet.grow(1);
    fleet.until_all("open");
}

#[test]
#[ignore = "needs redis-server"]
fn a_closing_whose_message_was_lost_is_found_on_reconnecting() {
    let fleet = Fleet::start(3, LONG);
    fleet.begin_outage();
    let close = "redis.call('DEL', KEYS[1]) redis.call('HSET', KEYS[1], 'version', 1, 'closed', 1)";
    // The voters must have heard of the quorum, or they would vote anew.
    until("all have gone quiet", || fleet.server.usage("ping").0 >= 6);
    fleet.server.run::<()>(&["EVAL", close, "1", RECORD]);
    assert_eq!(fleet[2].state(), "open");
    fleet.server.run::<()>(&["CLIENT", "KILL", "TYPE", "pubsub"]);
    fleet.until_all("closed");
}

#[test]
#[ignore = "needs redis-server"]
fn a_server_that_refuses_writes_holds_no_one() {
    let fleet = held();
    fleet.server.run::<()>(&["HDEL", RECORD, "lease_end"]);
    fleet.server.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    for replica in fleet.iter() {
        until("it probes", || replica.ask(&Command::Call(1)).state == "closed");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn leaving_or_unsharing_lifts_the_hold() {
    let fleet = held();
    assert!(!fleet[0].ask(&Command::Leave).connected);
    assert_eq!(fleet[0].ask(&Command::Call(1)).state, "closed");
    fleet[1].ask(&Command::Share(false));
    until("it probes", || fleet[1].ask(&Command::Call(1)).state == "closed");
    assert_eq!(fleet[2].ask(&Command::Call(1)).state, "half-open");

    fleet[0].ask(&Command::Join);
    until("it follows again", || fleet[0].state() == "half-open");
}

#[test]
#[ignore = "needs redis-server"]
fn a_lasting_fault_is_logged_once_and_again_after_a_recovery() {
    let mut fleet = Fleet::start(0, LONG);
    let refuse = |fleet: &Fleet| fleet.server.run::<()>(&["ACL", "SETUSER", "default", "-evalsha"]);
    let warnings = |fleet: &Fleet| fleet[0].status().log.matches("NOPERM").count();
    refuse(&fleet);
    fleet.spawn();
    until("it has tried four times", || fleet.server.usage("subscribe").0 >= 4);
    assert_eq!((warnings(&fleet), fleet[0].is_connected()), (1, false));

    fleet.server.run::<()>(&["ACL", "SETUSER", "default", "+evalsha"]);
    until("it connects", || fleet[0].is_connected());
    refuse(&fleet);
    fleet[0].fail();
    until("it warns again", || warnings(&fleet) == 2);
}

#[test]
#[ignore = "needs redis-server"]
fn an_index_that_may_not_be_read_is_a_fault_and_not_an_empty_one() {
    let mut fleet = Fleet::start(0, LONG);
    fleet.server.run::<()>(&["ACL", "SETUSER", "default", "-zrevrange"]);
    fleet.spawn();
    until("it warns", || fleet[0].status().log.contains("NOPERM"));
    assert!(!fleet[0].is_connected());

    fleet.server.run::<()>(&["ACL", "SETUSER", "default", "+zrevrange"]);
    until("it says so", || fleet[0].status().log.contains("connected to the fleet"));
}
