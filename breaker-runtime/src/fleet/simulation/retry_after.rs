//! Histories in which the dependency tells some replicas to stay away for many waits.

use super::for_each_seed;
use super::history::{busy_host, settings};
use super::inputs::{Fault, Health, Host};
use super::world::{START, World};
use crate::fleet::protocol::Millis;
use fastrand::Rng;

const WAIT: Millis = 1000;
/// It is below [`longest_hold`](super::checks::longest_hold), which knows nothing of Retry-After.
const RETRY_AFTER: Millis = 4500;
const SIZE: usize = 5;

fn with_throttled(count: usize, seed: u64) -> World {
    let mut random = Rng::with_seed(seed);
    let mut hosts: Vec<Host> = (0..SIZE).map(|_| busy_host(&mut random, settings(WAIT))).collect();
    hosts[..count].iter_mut().for_each(|host| host.health = Health::Throttled(RETRY_AFTER));
    World::new(random, hosts, 2)
}

#[test]
fn one_replica_waits_alone() {
    for_each_seed(50, |seed| {
        let mut world = with_throttled(1, seed);
        world.run_until(START + RETRY_AFTER);
        assert_eq!((world.checks.outages, world.checks.probes.len()), (0, 0));
        assert!((0..SIZE).all(|host| world.is_closed_or_dead(host) == (host > 0)));
    });
}

#[test]
fn a_quorum_holds_the_others_for_their_own_wait_and_their_probe_closes_all() {
    for_each_seed(50, |seed| {
        let mut world = with_throttled(2, seed);
        (0..2).for_each(|host| world.inject(START + WAIT, Fault::Host(host, Health::Working)));
        world.run_until(START + WAIT);
        assert!((0..SIZE).all(|host| !world.is_closed_or_dead(host)));
        world.run_until(START + 2 * WAIT);
        assert!((0..SIZE).all(|host| world.is_closed_or_dead(host)));
    });
}

#[test]
fn the_fleets_shorter_rounds_do_not_cut_a_replicas_wait() {
    for_each_seed(50, |seed| {
        let mut world = with_throttled(1, seed);
        // By then, the first replica has made a call and been told to wait.
        world.inject(START + WAIT / 2, Fault::Dependency(Health::Failing));
        world.run_until(START + 25 * WAIT);

        let probes = &world.checks.probes;
        let own = probes.iter().filter(|(_, host)| *host == 0).map(|(at, _)| *at);
        let calls: Vec<Millis> = [START].into_iter().chain(own).collect();
        assert!(calls.len() > 1 && probes.len() >= 15, "{probes:?}");
        assert!(calls.windows(2).all(|pair| pair[1] >= pair[0] + RETRY_AFTER), "{probes:?}");
    });
}
