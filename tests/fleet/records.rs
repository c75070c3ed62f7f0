//! Records that these replicas did not write.

use crate::support::{CHANNEL, Command, Fleet, INDEX, LONG, RECORD, until};
use std::time::Duration;

/// A release that fails this needs a new prefix.
#[test]
#[ignore = "needs redis-server"]
fn the_format_in_the_manual_is_read() {
    let mut fleet = Fleet::start(0, LONG);
    let (now, key) = (fleet.server.now(), |key| format!("breaker:v2:{{4:shop}}:2:db:key:{key}"));
    let (before, later) = (now - 5000, now + 500_000);
    let record = format!(
        "{now} closed {before} 1 1700000000000 open {now} {now} {later} 500000 {now} 0 \
         turn 161 0 {later} {} 0",
        later + 500_000
    );
    for name in [RECORD, &key("eu")] {
        fleet.server.run::<()>(&["SET", name, &record]);
        fleet.server.run::<()>(&["ZADD", INDEX, &later.to_string(), name]);
    }
    fleet.grow(1);
    let status = fleet[0].status();
    assert_eq!((status.state.as_str(), status.keys), ("open", vec![("eu".into(), "open".into())]));

    fleet.server.run::<()>(&["PUBLISH", CHANNEL, &format!("{record}\n{}", key("ap"))]);
    until("the message is heard", || {
        fleet[0].status().keys.contains(&("ap".into(), "open".into()))
    });
}

#[test]
#[ignore = "needs redis-server"]
fn everything_written_has_the_prefix_and_expires() {
    let fleet = Fleet::start(3, LONG);
    fleet[0].ask(&Command::Fail(Some("one vote".into())));
    fleet.begin_outage();
    let keys = || fleet.server.run::<Vec<String>>(&["KEYS", "*"]);
    until("two records and an index are stored", || keys().len() == 3);
    for key in keys() {
        let life: i64 = fleet.server.run(&["TTL", &key]);
        assert!(key.starts_with("breaker:v2:") && (1..=1200).contains(&life), "{key}: {life} s");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn no_record_holds_a_circuit_longer_than_its_settings_allow() {
    let mut fleet = Fleet::start(2, Duration::from_secs(2));
    let (outage, far) = (fleet.server.outage(1 << 50), 1u64 << 51);
    let record = format!("{outage} turn 1 0 {} {far} 1", fleet.server.now());
    fleet.server.run::<()>(&["SET", RECORD, &record]);
    fleet.server.run::<()>(&["PUBLISH", CHANNEL, &format!("{record}\n{RECORD}")]);
    until("all follow it", || fleet.iter().all(|replica| replica.state() != "closed"));
    fleet.grow(1);
    fleet[0].ask(&Command::Traffic(Duration::from_millis(10)));
    fleet.until_all("closed");
}

fn is_skipped_with_a_warning(write: &[&str], fault: &str) -> Fleet {
    let mut fleet = Fleet::start(0, LONG);
    fleet.server.run::<()>(write);
    fleet.grow(1);
    let warned = |line: &str| line.contains("WARN") && line.contains(fault);
    until("it warns", || fleet[0].status().log.lines().any(warned));
    assert_eq!(fleet[0].state(), "closed");
    fleet
}

#[test]
#[ignore = "needs redis-server"]
fn a_value_of_another_type_is_left_as_it_is() {
    let fault = "not a string";
    let fleet = is_skipped_with_a_warning(&["HSET", RECORD, "a", "b"], fault);
    fleet[0].fail();
    until("it has looked again", || fleet[0].status().log.matches(fault).count() == 2);
    assert_eq!(fleet.server.run::<Vec<String>>(&["HGETALL", RECORD]), ["a", "b"]);
    assert!(fleet[0].is_connected());
}

#[test]
#[ignore = "needs redis-server"]
fn a_corrupt_record_or_index_does_not_stop_the_sharing() {
    let values = ["soon", "5 open -1", "999999999999999 nan", "99999999999999999999 closed 1 1 1"];
    let writes = values
        .map(|value| (["SET", RECORD, value], "corrupt"))
        .into_iter()
        .chain([(["SET", INDEX, "text"], "not a sorted set")]);
    for (write, fault) in writes {
        let mut fleet = is_skipped_with_a_warning(&write, fault);
        fleet.grow(2);
        fleet.server.run::<()>(&["PUBLISH", CHANNEL, "1 \nbreaker:v2:{4:shop}:99:noise"]);
        fleet.begin_outage();
    }
}
