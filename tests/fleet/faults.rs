//! Redis goes away, and comes back.

use crate::support::{Command, Fleet, LONG, RECORD, Server, until};
use std::time::Duration;

/// Replicas that would be held for minutes: the wait is over, and another one is probing.
fn held() -> Fleet {
    let mut fleet = Fleet::start(0, LONG);
    let (outage, now) = (fleet.server.outage(0), fleet.server.now());
    let record = format!("{outage} turn 1 0 {now} {} 1", now + 600_000);
    fleet.server.run::<()>(&["SET", RECORD, &record]);
    fleet.grow(3);
    for replica in fleet.iter() {
        assert_eq!(replica.ask(&Command::Call(10)).rejections, 10);
    }
    fleet
}

/// With `--nocapture`, this shows how long it took.
fn all_act_alone(fleet: &Fleet, fault: &str) {
    // Had each of these calls waited for the server, they would take minutes.
    let probe_and_close = || fleet.iter().map(|replica| replica.ask(&Command::Call(100)).state);
    let took = until("each probes by itself", || {
        probe_and_close().filter(|state| state == "closed").count() == fleet.len()
    });
    println!("{fault}: all acted alone after {took:?}");
}

fn all_rejoin(fleet: &Fleet) {
    fleet.until_connected(true);
    fleet.begin_outage();
}

/// The server is back with the record of a round that all have seen end.
fn nobody_reopens(fleet: &Fleet) {
    fleet.until_connected(true);
    until("the record is corrected", || !fleet.server.is_open(RECORD));
    for replica in fleet.iter() {
        let status = replica.status();
        assert_eq!((status.state.as_str(), status.opened), ("closed", 1));
    }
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
    fleet.until_connected(false);
    fleet.server.restart();
    all_rejoin(&fleet);
}

#[test]
#[ignore = "needs redis-server"]
fn frozen_and_thawed() {
    let fleet = held();
    fleet.server.signal("STOP");
    all_act_alone(&fleet, "frozen");
    fleet.until_connected(false);

    fleet.server.signal("CONT");
    nobody_reopens(&fleet);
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
    let fleet = Fleet::start(3, Duration::from_secs(1));
    fleet.begin_outage();
    fleet.server.run::<()>(&["FLUSHALL"]);
    fleet.server.run::<()>(&["SCRIPT", "FLUSH"]);
    fleet.dependency.set_down(false);
    all_act_alone(&fleet, "flushed");
    fleet.tell_all(&Command::Call(1));
    all_rejoin(&fleet);
}

#[test]
#[ignore = "needs redis-server"]
fn votes_outlive_a_restart() {
    let mut fleet = Fleet::start(2, LONG);
    fleet.begin_outage();
    until("the fleet is open", || fleet.server.is_open(RECORD));
    fleet.server.restart();
    fleet.grow(1);
    fleet.until_all("open");
}

#[test]
#[ignore = "needs redis-server"]
fn a_closing_whose_message_was_lost_is_found_on_reconnecting() {
    let fleet = Fleet::start(3, LONG);
    fleet.begin_outage();
    let now = fleet.server.now();
    fleet.server.run::<()>(&["SET", RECORD, &format!("{now} closed {now} 1 0")]);
    assert_eq!(fleet[2].state(), "open");
    fleet.server.run::<()>(&["CLIENT", "KILL", "TYPE", "pubsub"]);
    fleet.until_all("closed");
}

#[test]
#[ignore = "needs redis-server"]
fn a_full_server_is_as_if_absent() {
    let fleet = held();
    refuses_writes(&fleet, &["CONFIG", "SET", "maxmemory", "1"], "OOM");
    fleet.server.run::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    nobody_reopens(&fleet);
}

#[test]
#[ignore = "needs redis-server"]
fn a_read_only_server_is_as_if_absent() {
    let (fleet, primary) = (held(), Server::absent());
    refuses_writes(&fleet, &["REPLICAOF", "127.0.0.1", &primary.port.to_string()], "READONLY");
    fleet.server.run::<()>(&["REPLICAOF", "NO", "ONE"]);
    nobody_reopens(&fleet);
}

fn refuses_writes(fleet: &Fleet, command: &[&str], code: &str) {
    fleet.server.run::<()>(command);
    all_act_alone(fleet, code);
    let attempts = fleet.server.usage("subscribe").0;
    until("they have tried again", || fleet.server.usage("subscribe").0 >= attempts + 6);
    for replica in fleet.iter() {
        let status = replica.status();
        assert!(!status.connected && status.log.contains(code), "{}", status.log);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn both_connections_survive_an_idle_timeout() {
    let mut fleet = Fleet::on(Server::start(&["--timeout", "2"]), LONG);
    fleet.grow(1);
    let is_old = |client: &&str| {
        let age = client.split(' ').find_map(|field| field.strip_prefix("age="));
        age.unwrap().parse::<u32>().unwrap() >= 5
    };
    until("both are older than the timeout", || {
        fleet.server.run::<String>(&["CLIENT", "LIST"]).lines().filter(is_old).count() == 2
    });
}

#[test]
#[ignore = "needs redis-server"]
fn leaving_or_unsharing_ends_the_hold() {
    let fleet = held();
    assert!(!fleet[0].ask(&Command::Leave).connected);
    assert_eq!(fleet[0].ask(&Command::Call(1)).state, "closed");
    fleet[1].ask(&Command::Share(false));
    until("it probes", || fleet[1].ask(&Command::Call(1)).state == "closed");
    assert_eq!(fleet[2].ask(&Command::Call(1)).state, "half-open");

    // Its probe has succeeded in the fleet's present round, and that is news for the others.
    fleet[0].ask(&Command::Join);
    fleet.until_all("closed");
}

#[test]
#[ignore = "needs redis-server"]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_refused_thread_does_not_end_the_sharing() {
    let mut fleet = Fleet::on(Server::absent(), LONG);
    fleet.spawn();
    until("its first thread runs", || fleet[0].status().log.contains("is away"));
    fleet[0].ask(&Command::RefuseThreads(true));
    fleet.server.restart();
    until("its second is refused", || fleet[0].status().log.contains("starting a thread"));
    assert!(!fleet[0].is_connected());
    fleet[0].ask(&Command::RefuseThreads(false));
    fleet.until_connected(true);
}
