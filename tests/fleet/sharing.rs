//! Who opens and who closes.

use crate::support::{Call, Command, Fleet, INDEX, LONG, RECORD, slow_relay, until};
use std::time::Duration;

fn states(fleet: &Fleet) -> Vec<String> {
    fleet.iter().map(|replica| replica.state()).collect()
}

#[test]
#[ignore = "needs redis-server"]
fn one_of_twenty_opens_alone_a_quorum_opens_all_and_a_late_starter_learns() {
    let mut fleet = Fleet::start(20, LONG);
    fleet[0].fail();
    until("the vote is in", || fleet.server.votes(RECORD) == 1);
    assert!(!fleet.server.is_open(RECORD));
    assert_eq!(states(&fleet)[0], "open");
    assert_eq!(states(&fleet)[1..], ["closed"; 19]);

    fleet[1].fail();
    fleet.until_all("open");
    fleet.grow(1);
    assert_eq!(fleet[20].ask(&Command::Call(5)).rejections, 5);
    assert!(fleet.dependency.calls().is_empty());
}

#[test]
#[ignore = "needs redis-server"]
fn twenty_send_one_probe_for_each_wait_and_a_success_closes_all() {
    let reset = Duration::from_secs(1);
    let fleet = Fleet::start(20, reset);
    fleet.begin_outage();
    fleet.tell_all(&Command::Traffic(Duration::from_millis(20)));
    until("six probes fail", || fleet.dependency.calls().len() >= 6);

    let probes = fleet.dependency.calls();
    // A stall of the machine may add a probe. Replicas that acted alone would add nineteen.
    let is_early = |pair: &&[Call]| pair[1].at < pair[0].at + reset.mul_f64(0.99);
    assert!(probes.windows(2).filter(is_early).count() <= 1, "{probes:?}");
    fleet.dependency.set_down(false);
    fleet.until_all("closed");
}

#[test]
#[ignore = "needs redis-server"]
fn healthy_calls_send_redis_nothing() {
    let fleet = Fleet::start(2, LONG);
    fleet.server.run::<()>(&["CONFIG", "RESETSTAT"]);
    fleet.tell_all(&Command::Call(2000));
    // Time for anything that the calls set off to arrive.
    until("heartbeats pass", || fleet.server.usage("ping").0 >= 3);

    assert_eq!(fleet.dependency.calls().len(), 4000);
    let stats: String = fleet.server.run(&["INFO", "commandstats"]);
    let ours_or_heartbeat =
        ["config", "info", "client", "ping", "set"].map(|name| format!("cmdstat_{name}"));
    for line in stats.lines().filter(|line| line.starts_with("cmdstat_")) {
        assert!(ours_or_heartbeat.iter().any(|start| line.starts_with(start)), "{line}");
    }
    assert_eq!(fleet.server.run::<u32>(&["DBSIZE"]), 0);
}

#[test]
#[ignore = "needs redis-server"]
fn trip_is_a_vote_and_close_closes_all() {
    let mut fleet = Fleet::start(0, LONG);
    fleet.config.quorum = 3;
    fleet.grow(4);
    fleet[0].ask(&Command::Trip);
    fleet[1].ask(&Command::Trip);
    until("two votes are in", || fleet.server.votes(RECORD) == 2);
    assert_eq!(states(&fleet), ["open", "open", "closed", "closed"]);

    fleet[2].ask(&Command::Trip);
    fleet.until_all("open");
    fleet[3].ask(&Command::Close);
    fleet.until_all("closed");
    assert_eq!(fleet.server.votes(RECORD), 0);
}

#[test]
#[ignore = "needs redis-server"]
fn a_replica_that_has_closed_alone_no_longer_votes() {
    let fleet = Fleet::start(3, LONG);
    fleet[0].fail();
    until("its vote is in", || fleet.server.votes(RECORD) == 1);
    fleet[0].ask(&Command::Close);
    votes_alone(&fleet, 1);
    assert_eq!(states(&fleet), ["closed", "open", "closed"]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_replica_that_restarts_or_joins_again_counts_once() {
    let mut fleet = Fleet::start(1, LONG);
    for _ in 0..3 {
        fleet.replicas.truncate(1);
        fleet.grow(1);
        votes_alone(&fleet, 1);
    }
    let ballot = fleet.server.record(RECORD);
    fleet[1].ask(&Command::Leave);
    fleet[1].ask(&Command::Join);
    until("it votes again", || fleet.server.record(RECORD) != ballot);
    assert_eq!((fleet.server.votes(RECORD), fleet[0].status().opened), (1, 0));
}

#[track_caller]
fn votes_alone(fleet: &Fleet, replica: usize) {
    let before = fleet.server.record(RECORD);
    fleet[replica].fail();
    until("it has voted", || fleet.server.record(RECORD) != before);
    assert_eq!(fleet.server.votes(RECORD), 1, "{}", fleet.server.record(RECORD));
}

#[test]
#[ignore = "needs redis-server"]
fn two_sick_replicas_of_eight_open_the_others_once_even_if_they_restart() {
    let mut fleet = Fleet::start(6, Duration::from_secs(2));
    let busy = Command::Traffic(Duration::from_millis(20));
    fleet.tell_all(&busy);
    for _ in 0..2 {
        fleet.replicas.truncate(6);
        fleet.grow(2);
        for command in [&Command::Sicken, &busy] {
            fleet[6..].iter().for_each(|replica| drop(replica.ask(command)));
        }
        until("the sick ones have failed again and again", || {
            fleet[6..].iter().all(|replica| replica.status().opened >= 3)
        });
    }
    for replica in &fleet[..6] {
        let status = replica.status();
        assert_eq!((status.state.as_str(), status.opened), ("closed", 1));
    }
}

#[test]
#[ignore = "needs redis-server"]
fn thousands_of_keys_take_few_round_trips() {
    let mut fleet = Fleet::start(0, LONG);
    fleet.config.url = slow_relay(&fleet.server, Duration::from_millis(1));
    fleet.grow(2);
    fleet.tell_all(&Command::FailOtherKeys(2000));
    let index = "breaker:v2:{4:shop}:5:hosts:open";
    until("all keys are open", || fleet.server.run::<u32>(&["ZCARD", index]) == 2000);
    let (scripts, reads) = (fleet.server.usage("evalsha").0, fleet.server.usage("get").0);
    assert!(scripts * 5 < reads, "{scripts} scripts served {reads} requests");
}

#[test]
#[ignore = "needs redis-server"]
fn keys_are_shared_one_by_one_whatever_their_characters() {
    let mut fleet = Fleet::start(0, LONG);
    fleet.config.namespace = "a:1:*\r\n{é}".into();
    fleet.config.name = "2:db:key: [x]".into();
    fleet.grow(3);
    let keys = ["", "(overflow)", ":circuit", "\0\r\nFLUSHALL\r\n", &"long".repeat(500)];
    fleet[0].ask(&Command::Fail(Some("one vote".into())));
    for key in keys {
        fleet[0].ask(&Command::Fail(Some(key.into())));
        fleet[1].ask(&Command::Fail(Some(key.into())));
    }
    let expected = fleet[1].status().keys;
    assert_eq!(expected.len(), keys.len());
    until("a bystander has the keys", || fleet[2].status().keys == expected);

    fleet.grow(1);
    assert_eq!(fleet[3].status().keys, expected);
    assert_eq!(states(&fleet), ["closed"; 4]);
}

#[test]
#[ignore = "needs redis-server"]
fn the_fleet_brings_in_no_more_than_max_keys() {
    let mut fleet = Fleet::start(2, LONG);
    fleet.config.max_keys = 2;
    fleet.grow(1);
    for key in ["a", "b", "c", "d"] {
        fleet[..2].iter().for_each(|replica| drop(replica.ask(&Command::Fail(Some(key.into())))));
    }
    until("all four are open", || fleet.server.run::<u32>(&["ZCARD", INDEX]) == 4);
    fleet.begin_outage();
    let keys = fleet[2].status().keys;
    assert_eq!(keys.iter().map(|(_, state)| state).collect::<Vec<_>>(), ["open", "open"]);
    assert!(!fleet[2].status().log.contains("(overflow)"));
}

#[test]
#[ignore = "needs redis-server"]
fn namespaces_and_databases_never_mix() {
    let mut fleet = Fleet::start(1, LONG);
    fleet.config.url += "/1";
    fleet.grow(1);
    fleet.config.url = fleet.server.url();
    fleet.config.namespace = "shop:2".into();
    fleet.grow(1);
    fleet.tell_all(&Command::Fail(None));

    let records = [("0", RECORD), ("1", RECORD), ("0", "breaker:v2:{6:shop:2}:2:db:circuit")];
    for (database, record) in records {
        let read = "redis.call('SELECT', ARGV[1]) return redis.call('GET', KEYS[1]) or ''";
        until("each holds one vote", || {
            let record: String = fleet.server.run(&["EVAL", read, "1", record, database]);
            record.matches("vote").count() == 1
        });
    }
}

#[test]
#[ignore = "needs redis-server"]
fn modes_stay_local() {
    let fleet = Fleet::start(3, LONG);
    fleet[0].ask(&Command::ForceOpen);
    fleet[1].fail();
    until("the one vote is in", || fleet.server.votes(RECORD) == 1);
    assert_eq!(states(&fleet), ["open", "open", "closed"]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_breaker_built_or_shared_later_learns_the_state() {
    let fleet = Fleet::start(4, LONG);
    assert!(!fleet[3].ask(&Command::Share(false)).connected);
    fleet[..2].iter().for_each(|replica| replica.fail());
    until("a bystander opens", || fleet[2].state() == "open");
    fleet[2].ask(&Command::Rebuild);
    until("its new breaker opens", || fleet[2].state() == "open");

    assert_eq!(fleet[3].state(), "closed");
    fleet[3].ask(&Command::Share(true));
    fleet.until_all("open");
}

#[test]
#[ignore = "needs redis-server"]
fn backoff_is_shared_whoever_probes() {
    let mut fleet = Fleet::start(0, Duration::from_millis(500));
    fleet.config.max_reset = Some(LONG);
    fleet.grow(4);
    fleet.begin_outage();
    fleet.tell_all(&Command::Traffic(Duration::from_millis(10)));
    until("the wait has doubled three times", || {
        fleet.server.numbers(RECORD, "open").unwrap()[3] >= 4000
    });
    // A stall of the machine may add a probe. If each doubled only its own wait, it would take nine.
    assert!((3..=4).contains(&fleet.dependency.calls().len()));
}

#[test]
#[ignore = "needs redis-server"]
fn a_key_that_opened_before_joining_is_a_vote() {
    let fleet = Fleet::start(3, LONG);
    for replica in &fleet[..2] {
        replica.ask(&Command::Leave);
        replica.ask(&Command::Fail(Some("eu".into())));
        replica.ask(&Command::Join);
    }
    until("the key opens", || fleet[2].status().keys == [("eu".into(), "open".into())]);
}
