//! Histories in which replicas lose their vote, and earn it again.

use super::for_each_seed;
use super::history::{busy_host, fleet_size, pick, settings};
use super::inputs::{Fault, Health, Host};
use super::world::{START, World};
use crate::fleet::protocol::Millis;
use fastrand::Rng;

const WAIT: Millis = 1000;

/// Two replicas are sick from `START + 6 * WAIT` on, and the others and the dependency are healthy.
fn two_fall_sick(random: &mut Rng, health: Health) -> World {
    let mut settings = settings(WAIT);
    settings.probes = pick(random, &[1, 3]);
    let size = 2 + fleet_size(random).min(10);
    let hosts = (0..size).map(|_| busy_host(random, settings)).collect();
    let mut world = World::new(random.fork(), hosts, 2);
    (0..2).for_each(|host| world.inject(START + 6 * WAIT, Fault::Host(host, health)));
    world
}

fn assert_the_healthy_lose_little(mut world: World) {
    world.run_until(START + 40 * WAIT);
    assert_eq!(world.checks.outages, 1);
    for host in 2..world.hosts.len() {
        let lost = world.checks.hosts[host].time_lost;
        assert!(world.is_closed_or_dead(host), "promise 2: host {host} is still open");
        assert!(lost <= 2 * WAIT, "promise 2: host {host} lost {lost} ms");
    }
}

#[test]
fn replicas_that_succeed_now_and_then_open_the_others_once() {
    for_each_seed(200, |seed| {
        assert_the_healthy_lose_little(two_fall_sick(&mut Rng::with_seed(seed), Health::Flaky));
    });
}

#[test]
fn replicas_that_succeed_once_after_each_restart_open_the_others_once() {
    for_each_seed(200, |seed| {
        let mut random = Rng::with_seed(seed);
        let mut world = two_fall_sick(&mut random, Health::Leaking);
        for at in (START + 8 * WAIT..START + 36 * WAIT).step_by(2 * WAIT as usize) {
            (0..2).for_each(|host| world.inject(at + random.u64(..200), Fault::Restart(host)));
        }
        assert_the_healthy_lose_little(world);
    });
}

/// Both replicas have voted in an outage, which ended at the time that this gives.
fn after_an_outage(seed: u64, gap: Millis) -> (World, Millis) {
    let host = Host { settings: settings(WAIT), health: Health::Working, gap, latency: 1 };
    let mut world = World::new(Rng::with_seed(seed), vec![host; 2], 2);
    let mut now = START + 5 * WAIT;
    world.inject(START, Fault::Dependency(Health::Failing));
    world.inject(now, Fault::Dependency(Health::Working));
    world.run_until(now);
    while !(0..2).all(|host| world.is_closed_or_dead(host)) {
        assert!(now < START + 20 * WAIT, "promise 1");
        now += 10;
        world.run_until(now);
    }
    assert_eq!(world.checks.outages, 1);
    (world, now)
}

#[test]
fn a_healthy_stretch_lets_voters_and_newcomers_share_the_next_outage() {
    for_each_seed(200, |seed| {
        // Busy replicas count their successes. For the others, the time is enough.
        let (gap, stretch) = [(20, 250), (WAIT, 6 * WAIT + 100)][seed as usize % 2];
        let (mut world, closed) = after_an_outage(seed, gap);
        if seed % 4 < 2 {
            (0..2).for_each(|host| world.inject(closed + 20, Fault::Restart(host)));
        }
        world.inject(closed + stretch, Fault::Dependency(Health::Failing));
        world.run_until(closed + stretch + 5 * WAIT);
        assert_eq!(world.checks.outages, 2);
    });
}

#[test]
fn replicas_that_restart_into_the_next_outage_act_alone_and_recover() {
    for_each_seed(50, |seed| {
        let (mut world, closed) = after_an_outage(seed, 100);
        let (restarted, healed) = (closed + WAIT, closed + 6 * WAIT);
        world.inject(restarted, Fault::Dependency(Health::Failing));
        (0..2).for_each(|host| world.inject(restarted, Fault::Restart(host)));
        world.inject(healed, Fault::Dependency(Health::Working));
        world.run_until(healed + WAIT + 200);
        assert_eq!(world.checks.outages, 1);
        assert!((0..2).all(|host| world.is_closed_or_dead(host)));
    });
}
