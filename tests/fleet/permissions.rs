//! Servers that allow only some commands, keys and channels.

use crate::support::{CHANNEL, Command, Fleet, LONG, until};

/// The manual's own rule, so that it cannot go out of date.
fn least_acl() -> Vec<&'static str> {
    let manual = include_str!("../../breaker-runtime/docs/fleet.md");
    let rule = manual.lines().find(|line| line.starts_with("ACL SETUSER")).unwrap();
    rule.split(' ').collect()
}

fn fleet_under_least_acl() -> Fleet {
    let mut fleet = Fleet::start(0, LONG);
    fleet.server.run::<()>(&least_acl());
    fleet.config.url = fleet.server.url().replace("//", "//breakers:password@");
    fleet
}

#[test]
#[ignore = "needs redis-server"]
fn the_acl_in_the_manual_is_enough() {
    let mut fleet = fleet_under_least_acl();
    fleet.config.url += "/1";
    fleet.grow(3);
    fleet.begin_outage();
    fleet[0].ask(&Command::Close);
    fleet.until_all("closed");
    for replica in fleet.iter() {
        assert!(!replica.status().log.contains("NOPERM"), "{}", replica.status().log);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_warning_names_the_command_or_channel_that_was_refused() {
    let mut fleet = fleet_under_least_acl();
    fleet.config.url += "/1";
    let commands = least_acl().into_iter().filter_map(|word| word.strip_prefix('+'));
    let refusals = commands
        .filter(|command| *command != "cluster|slots")
        .map(|command| (format!("-{command}"), command.to_uppercase()));
    for (refusal, name) in refusals.chain([("resetchannels".into(), CHANNEL.replace("db0", "db1"))])
    {
        fleet.replicas.clear();
        fleet.server.run::<()>(&[least_acl(), vec![&refusal]].concat());
        fleet.server.run::<()>(&["SCRIPT", "FLUSH"]);
        fleet.spawn();
        until(&format!("it warns of {refusal}"), || fleet[0].status().log.contains("is away"));
        let status = fleet[0].status();
        assert!(!status.connected && status.log.contains(&name), "{refusal}: {}", status.log);
        assert!(!status.log.contains("connected to the fleet"), "{refusal}: {}", status.log);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_lasting_fault_is_logged_once_and_again_after_a_recovery() {
    let mut fleet = Fleet::start(0, LONG);
    let set = |fleet: &Fleet, rule| fleet.server.run::<()>(&["ACL", "SETUSER", "default", rule]);
    let warnings = |fleet: &Fleet| fleet[0].status().log.matches("NOPERM").count();
    set(&fleet, "-evalsha");
    fleet.spawn();
    until("it has tried four times", || fleet.server.usage("subscribe").0 >= 4);
    assert_eq!((warnings(&fleet), fleet[0].is_connected()), (1, false));

    set(&fleet, "+evalsha");
    until("it says so", || fleet[0].status().log.contains("connected to the fleet"));
    set(&fleet, "-evalsha");
    fleet[0].fail();
    until("it warns again", || warnings(&fleet) == 2);
}
