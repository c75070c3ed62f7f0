//! Random histories. Each asserts what is particular to it, and [`Checks`] asserts the rest.
//!
//! [`Checks`]: super::checks::Checks

use super::checks::longest_hold;
use super::inputs::{Fault, Health, Host};
use super::world::{START, World};
use crate::fleet::protocol::Millis;
use breaker_options::{Options, Settings};
use fastrand::Rng;
use std::time::Duration;

const SICK: [Health; 3] = [Health::Failing, Health::Hanging, Health::Saturated];

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// From 2 to 50. Most fleets are small, because those run fastest and have the tightest races.
pub fn fleet_size(random: &mut Rng) -> usize {
    let largest = if random.u8(..12) == 0 { 50 } else { 7 };
    random.usize(2..=largest)
}

pub fn settings(reset: Millis) -> Settings {
    let mut settings = Options::NONE.settings();
    (settings.fleet, settings.tunes_itself, settings.max_failures) = (true, false, Some(2));
    (settings.reset, settings.max_reset) = (Duration::from_millis(reset), None);
    (settings.failure_rate, settings.jitter, settings.probes) = (None, None, 1);
    settings
}

pub fn busy_host(random: &mut Rng, settings: Settings) -> Host {
    let reset = settings.reset.as_millis() as Millis;
    Host { settings, health: Health::Working, gap: random.u64(reset / 6..reset / 4), latency: 10 }
}

fn any_settings(random: &mut Rng) -> Settings {
    let mut settings = settings(pick(random, &[200, 1000, 2000, 5000]));
    settings.probes = pick(random, &[1, 1, 1, 3]);
    settings.max_reset = pick(random, &[None, None, Some(settings.reset * 3)]);
    settings.jitter = pick(random, &[None, None, Some(0.2)]);
    settings.timeout = pick(random, &[None, Some(settings.reset / 2), Some(settings.reset * 2)]);
    settings
}

fn any_fault(random: &mut Rng, hosts: usize, loses_records: bool) -> Fault {
    let host = random.usize(..hosts);
    let longest = pick(random, &[500, 5000, 20_000]);
    let length = random.u64(1..longest);
    match random.u8(..if loses_records { 13 } else { 9 }) {
        0..=2 => Fault::Restart(host),
        3 => Fault::Kill(host),
        4 => Fault::Stall(host, length),
        5 => Fault::Cut(host, length),
        6 | 7 => Fault::Freeze(length),
        8 => Fault::Refuse(length),
        9 => Fault::Flush,
        10 => Fault::Skew(pick(random, &[-3_600_000, -5000, -500, 500, 5000, 3_600_000])),
        _ => Fault::FailOver(random.usize(..6)),
    }
}

/// Every kind of fault at once. The dependency recovers, but the other faults go on.
pub fn chaos(seed: u64) -> World {
    let mut random = Rng::with_seed(seed);
    let (size, usual) = (fleet_size(&mut random), any_settings(&mut random));
    let wait = usual.reset.as_millis() as Millis;
    let host = |_| {
        let settings = if random.u8(..6) == 0 { any_settings(&mut random) } else { usual };
        let mut host = busy_host(&mut random, usual);
        host.settings = settings;
        host.gap *= pick(&mut random, &[1, 1, 1, 3, 12]);
        host.latency = pick(&mut random, &[1, 10, 10, wait / 3, 3 * wait]);
        if random.usize(..size.max(4)) < 1 + size / 10 {
            host.health = pick(&mut random, &SICK);
        }
        host
    };
    let hosts: Vec<Host> = (0..size).map(host).collect();
    let quorum = pick(&mut random, &[1, 2, 2, 2, 3]);
    let mut world = World::new(random.fork(), hosts.clone(), quorum);
    world.delay = pick(&mut random, &[2, 20, 250]);
    world.loss = pick(&mut random, &[0.0, 0.0, 0.3]);
    world.checks.is_durable = random.bool();

    let mut healed = START;
    for _ in 0..random.u8(1..=2) {
        let breaks = healed + random.u64(..3 * wait);
        healed = breaks + random.u64(wait..6 * wait);
        let health = pick(&mut random, &[Health::Failing, Health::Failing, Health::Hanging]);
        world.inject(breaks, Fault::Dependency(health));
        world.inject(healed, Fault::Dependency(Health::Working));
    }
    let last_fault = healed + 6 * wait;
    for _ in 0..random.u8(..10) {
        let fault = any_fault(&mut random, size, !world.checks.is_durable);
        world.inject(random.u64(START..last_fault), fault);
    }

    // A host may lose the round under way, one to each sick host, and two to hosts behind it.
    let sick = hosts.iter().filter(|host| host.health != Health::Working).count() as Millis;
    let mut waiting: Vec<usize> =
        (0..size).filter(|host| hosts[*host].health == Health::Working).collect();
    let mut now = healed + 2 * wait;
    while !waiting.is_empty() || now < last_fault {
        world.run_until(now);
        waiting.retain(|host| !world.is_closed_or_dead(*host));
        for &index in &waiting {
            let (host, since) = (&hosts[index], healed.max(world.checks.hosts[index].started));
            let own_calls = Millis::from(host.settings.probes + 1) * (host.gap + host.latency);
            let bound = (sick + 3) * longest_hold(host) + own_calls;
            assert!(now <= since + bound, "promise 1: host {index} has not closed by {now}");
        }
        now += wait / 2;
    }
    world
}

/// Just a quorum of replicas is sick, and they restart at random. The dependency is healthy.
pub fn sick_minority(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (quorum, wait) = (random.usize(1..=3), pick(&mut random, &[1000, 5000]));
    let size = quorum + fleet_size(&mut random).min(50 - quorum);
    let mut hosts: Vec<Host> = (0..size).map(|_| busy_host(&mut random, settings(wait))).collect();
    hosts[..quorum].iter_mut().for_each(|host| host.health = Health::Failing);
    let mut world = World::new(random.fork(), hosts, quorum as u32);
    let end = START + 12 * wait;
    for _ in 0..random.u8(..8) {
        world.inject(random.u64(START..end - 4 * wait), Fault::Restart(random.usize(..quorum)));
    }
    // A sick circuit is closed only for a moment after the fleet closes, so try often.
    if random.bool() {
        for at in (START + wait..START + 3 * wait).step_by(wait as usize / 8) {
            (0..quorum).for_each(|host| world.inject(at, Fault::Evict(host)));
        }
    }
    world.run_until(end);

    assert_eq!(world.checks.outages, 1);
    for host in quorum..size {
        let lost = world.checks.hosts[host].time_lost;
        assert!(world.is_closed_or_dead(host), "promise 2: host {host} is still open");
        assert!(lost <= 2 * wait, "promise 2: host {host} lost {lost} ms");
    }
}

/// The dependency fails or hangs for all alike, and the server stalls for a moment now and then.
pub fn plain_outage(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let wait = pick(&mut random, &[1000, 5000]);
    let mut settings = settings(wait);
    let health = pick(&mut random, &[Health::Failing, Health::Failing, Health::Hanging]);
    if health == Health::Failing {
        settings.probes = pick(&mut random, &[1, 3]);
    } else {
        settings.timeout =
            pick(&mut random, &[None, Some(settings.reset), Some(settings.reset * 2)]);
    }
    let size = fleet_size(&mut random);
    let hosts = (0..size).map(|_| busy_host(&mut random, settings)).collect();
    let mut world = World::new(random.fork(), hosts, 2);
    let (opened, healed) = (START + 2 * wait, START + 14 * wait);
    world.inject(START + wait, Fault::Dependency(Health::Failing));
    world.inject(opened, Fault::Dependency(health));
    world.inject(healed, Fault::Dependency(Health::Working));
    let stalls = random.u64(..3);
    for stall in 0..stalls {
        let at = opened + stall * 6 * wait + random.u64(..4 * wait);
        world.inject(at, Fault::Freeze(random.u64(..500)));
    }
    world.run_until(opened);
    let requests_before = world.requests;
    world.run_until(healed - 1);

    let probes = world.checks.probes.clone();
    assert!(probes.len() >= 3, "the fleet has stopped probing: {probes:?}");
    // A stall can keep a replica from hearing that it was outbid. Then two probe.
    let too_early = probes.windows(2).filter(|pair| pair[1].0 + 20 < pair[0].0 + wait).count();
    assert!(too_early as u64 <= stalls, "promise 4: {probes:?}");
    if stalls == 0 && health == Health::Failing {
        let for_each_round = (world.requests - requests_before) / probes.len();
        assert!(for_each_round <= 8, "{for_each_round} requests for each round");
    }

    world.run_until(healed + 5 * wait + 2000);
    assert!((0..size).all(|host| world.is_closed_or_dead(host)));
    assert_eq!(world.checks.probes.len() - probes.len(), settings.probes as usize, "promise 4");
}

/// All replicas are busy, and nothing else goes wrong, so the bound on recovery is tight.
pub fn sick_probers(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let size = 1 + fleet_size(&mut random).min(49);
    let (sick, wait) = (random.usize(..=size - 2).min(6), 5000);
    let mut hosts: Vec<Host> = (0..size).map(|_| busy_host(&mut random, settings(wait))).collect();
    hosts[..sick].iter_mut().for_each(|host| host.health = pick(&mut random, &SICK));
    let mut world = World::new(random.fork(), hosts, 2);
    let healed = START + random.u64(wait..5 * wait);
    world.inject(START, Fault::Dependency(Health::Failing));
    world.inject(healed, Fault::Dependency(Health::Working));

    // A round also lasts until the prober's next call, and through the bidding after a hung probe.
    let round = wait + wait / 4 + 600;
    world.run_until(healed + (1 + sick as Millis) * round);
    assert!((sick..size).all(|host| world.is_closed_or_dead(host)), "promise 1");
}

/// Calls are so rare that no replica could send all the probes by itself in time.
pub fn rare_calls(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (size, wait) = (4 + random.usize(..6), 1000);
    let mut settings = settings(wait);
    (settings.max_failures, settings.probes) = (Some(1), 3);
    let gap = 20 * wait;
    let host = Host { settings, health: Health::Working, gap, latency: 1 };
    let mut world = World::new(random.fork(), vec![host; size], 1);
    world.inject(START, Fault::Dependency(Health::Failing));
    let healed = START + 2 * gap;
    world.inject(healed, Fault::Dependency(Health::Working));

    world.run_until(healed + longest_hold(&host) + gap + 100);
    assert!((0..size).all(|host| world.is_closed_or_dead(host)), "promise 4");
}

/// A few replicas are busy and are the voters. The others call less than once for each wait.
pub fn uneven_traffic(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (wait, size, is_outage) = (1000, random.usize(8..=50), random.bool());
    let mut hosts: Vec<Host> = (0..size).map(|_| busy_host(&mut random, settings(wait))).collect();
    let gap = pick(&mut random, &[1500, 3000]);
    hosts[..2].iter_mut().for_each(|host| host.health = Health::Failing);
    hosts[2..].iter_mut().for_each(|host| host.gap = gap);
    let mut world = World::new(random.fork(), hosts, 2);

    if is_outage {
        world.inject(START, Fault::Dependency(Health::Failing));
        world.run_until(START + 40 * wait);
        let probes = world.checks.probes.len();
        // Acting alone, each replica with rare calls would send 13 or more.
        assert!(probes <= 100, "promise 4: {probes} probes in 40 waits");
    } else {
        world.run_until(START + 4 * wait + gap);
        for host in 2..size {
            let lost = world.checks.hosts[host].time_lost;
            assert!(world.is_closed_or_dead(host), "promise 2: host {host} is still open");
            assert!(lost <= 2 * wait + gap, "promise 2: host {host} lost {lost} ms");
        }
    }
}
