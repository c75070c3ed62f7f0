//! Who opens and who closes.

use crate::support::{Command, Fleet, RECORD, until};
use std::time::Duration;

const LONG: Duration = Duration::from_secs(60);

fn states(fleet: &Fleet) -> Vec<String> {
    fleet.iter().map(|replica| replica.state()).collect()
}

#[test]
#[ignore = "needs redis-server"]
fn one_of_twenty_opens_alone_a_quorum_opens_all_and_a_late_starter_learns() {
    let mut fleet = Fleet::start(20, LONG);
    fleet[0].fail();
    until("the vote is in", || fleet.server.votes(RECORD) == 1);
    assert_eq!(fleet.server.field(RECORD, "wait_end"), None);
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
    let reset = Duration::from_millis(500);
    let fleet = Fleet::start(20, reset);
    fleet.begin_outage();
    fleet.tell_all(&Command::Traffic(Duration::from_millis(20)));
    until("six probes fail", || fleet.dependency.calls().len() >= 6);

    let probes = fleet.dependency.calls();
    for pair in probes.windows(2) {
        assert!(pair[1].at - pair[0].at >= reset.mul_f64(0.99), "{probes:?}");
    }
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
    let ours_or_heartbeat = ["cmdstat_config", "cmdstat_info", "cmdstat_client", "cmdstat_ping"];
    for line in stats.lines().filter(|line| line.starts_with("cmdstat_")) {
        assert!(ours_or_heartbeat.iter().any(|start| line.starts_with(start)), "{line}");
    }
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
fn a_replica_that_closes_alone_withdraws_only_its_own_vote() {
    let mut fleet = Fleet::start(0, LONG);
    fleet.config.quorum = 3;
    fleet.grow(2);
    fleet.tell_all(&Command::Trip);
    until("both votes are in", || fleet.server.votes(RECORD) == 2);
    fleet[0].ask(&Command::Close);
    until("one is withdrawn", || fleet.server.votes(RECORD) == 1);
    assert_eq!(states(&fleet), ["closed", "open"]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_lapsed_vote_makes_no_quorum() {
    let fleet = Fleet::start(2, LONG);
    let past = (fleet.server.now() - 1).to_string();
    fleet.server.run::<()>(&["HSET", RECORD, "version", "1", "vote:gone", &past]);
    fleet[0].fail();
    until("the old vote is swept", || fleet.server.field(RECORD, "vote:gone").is_none());
    assert_eq!((fleet.server.votes(RECORD), fleet.server.field(RECORD, "wait_end")), (1, None));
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
    let index = "breaker:4:shop:2:db:open";
    until("all four are open", || fleet.server.run::<u32>(&["ZCARD", index]) == 4);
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

    let records = [("0", RECORD), ("1", RECORD), ("0", "breaker:6:shop:2:2:db:circuit")];
    for (database, record) in records {
        let fields = "redis.call('SELECT', ARGV[1]) return redis.call('HKEYS', KEYS[1])";
        until("each holds one vote", || {
            let fields: Vec<String> = fleet.server.run(&["EVAL", fields, "1", record, database]);
            fields.iter().filter(|field| field.starts_with("vote:")).count() == 1
        });
    }
    assert_eq!(fleet.server.usage("publish").0, 0);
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
    let mut fleet = Fleet::start(0, Duration::from_millis(100));
    fleet.config.max_reset = Some(LONG);
    fleet.grow(4);
    fleet.begin_outage();
    fleet.tell_all(&Command::Traffic(Duration::from_millis(10)));
    until("four probes fail", || fleet.server.field(RECORD, "backoff") >= Some(1600));
    assert_eq!(fleet.dependency.calls().len(), 4);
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
