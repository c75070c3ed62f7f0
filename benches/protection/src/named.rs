//! Incidents with names, at 500 requests a second and a latency of 20 ms.

use crate::dependency::Conditions;
use crate::incident::{Callers, Incident};
use std::ops::Range;

const HEALTHY: Conditions = Conditions::HEALTHY;
const DOWN: Conditions = Conditions { errors: 1.0, ..HEALTHY };
const HUNG: Conditions = Conditions { hangs: 1.0, ..HEALTHY };
const SPARE_CAPACITY: Conditions = Conditions { capacity: 750.0, ..HEALTHY };
const HALF_CAPACITY: Conditions = Conditions { capacity: 250.0, ..HEALTHY };
const TROUBLE: Range<f64> = 40.0..143.0;
const BLIP: Range<f64> = 40.0..40.5;

pub fn overload() -> Incident {
    Incident::during("Capacity is half the traffic", TROUBLE, SPARE_CAPACITY, HALF_CAPACITY)
}

pub fn all() -> Vec<Incident> {
    [harmless(), outages(), overloads()].into_iter().flatten().collect()
}

fn trouble(name: &str, bad: Conditions) -> Incident {
    Incident::during(name, TROUBLE, HEALTHY, bad)
}

/// The best that a breaker can do in these is nothing.
pub fn harmless() -> Vec<Incident> {
    vec![
        Incident { burst: 200, ..Incident::new("Healthy, in bursts of 200", |_| HEALTHY) },
        trouble("Healthy, but 20 times slower", Conditions { latency: 0.4, ..HEALTHY }),
        trouble("15% errors", Conditions { errors: 0.15, ..HEALTHY }),
        trouble("25% of calls hang", Conditions { hangs: 0.25, ..HEALTHY }),
    ]
}

fn outages() -> Vec<Incident> {
    let mixed = Conditions { latency: 0.5, cheap: 0.1, ..HEALTHY };
    let sparse = Conditions { traffic: 1.0, ..HEALTHY };
    vec![
        Incident::new("A blip of 0.2 s each minute", |now| {
            if (20.0..20.2).contains(&(now % 60.0)) { DOWN } else { HEALTHY }
        }),
        Incident::during(
            "A blip, mixed latencies",
            BLIP,
            mixed,
            Conditions { errors: 1.0, ..mixed },
        ),
        Incident::new("A blip, then 30% errors", |now| match now {
            _ if BLIP.contains(&now) => DOWN,
            _ if TROUBLE.contains(&now) => Conditions { errors: 0.3, ..HEALTHY },
            _ => HEALTHY,
        }),
        Incident::during("A restart of 7 s", 40.0..47.0, HEALTHY, DOWN),
        trouble("90% errors", Conditions { errors: 0.9, ..HEALTHY }),
        trouble("Outage with errors", DOWN),
        trouble("Outage with hangs", HUNG),
        Incident::during(
            "Outage, one call a second",
            TROUBLE,
            sparse,
            Conditions { hangs: 1.0, ..sparse },
        ),
        Incident { callers: Callers::Retrying, ..trouble("Outage, callers retry", DOWN) },
        Incident { callers: Callers::Threads(64), ..trouble("Hangs, 64 blocking threads", HUNG) },
    ]
}

fn overloads() -> Vec<Incident> {
    let strained = |name, bad| Incident::during(name, TROUBLE, SPARE_CAPACITY, bad);
    vec![
        overload(),
        Incident { replicas: 25, ..strained("Overload, 25 replicas", HALF_CAPACITY) },
        Incident {
            callers: Callers::Retrying,
            ..strained("Overload, callers retry", HALF_CAPACITY)
        },
        strained("Traffic triples", Conditions { traffic: 1500.0, ..SPARE_CAPACITY }),
        strained(
            "It sheds four calls in five",
            Conditions { capacity: 100.0, max_queue: 0.1, ..HEALTHY },
        ),
        trouble("A quota of 200 calls a second", Conditions { quota: 200.0, ..HEALTHY }),
        Incident::new("Outage, then a cold cache", |now| match now {
            ..40.0 => SPARE_CAPACITY,
            ..63.0 => DOWN,
            _ => Conditions { capacity: (50.0 + 6.0 * (now - 63.0)).min(750.0), ..HEALTHY },
        }),
    ]
}
