//! An incident, the requests that arrive during it, and its score.

use crate::dependency::{Conditions, Luck};
use std::ops::Range;

/// How often a caller that retries tries in all.
pub const MAX_ATTEMPTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Callers {
    /// Each request is a task that tries once.
    Async,
    /// A request that fails or is refused is tried again at once.
    Retrying,
    /// Each request blocks one of this many threads. The guard is not told of the timeout, which
    /// is the client's own.
    Threads(usize),
}

pub struct Incident {
    pub name: String,
    pub seconds: f64,
    pub timeout: f64,
    /// Each replica has a guard of its own.
    pub replicas: usize,
    /// Requests arrive in groups of this size.
    pub burst: usize,
    pub callers: Callers,
    pub conditions: Box<dyn Fn(f64) -> Conditions + Send + Sync>,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub time: f64,
    pub replica: usize,
    pub luck: [Luck; MAX_ATTEMPTS],
}

/// What happened to the requests of an incident, or of one second of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub requests: u32,
    pub served: u32,
    /// Calls that reached the dependency and failed. A request that is retried can have several.
    pub failed: u32,
    /// Requests that found no free thread.
    pub starved: u32,
}

impl Tally {
    /// A request that is not served costs 1. A failed call costs 1 more, because it held a caller
    /// and loaded the dependency. So does a lack of threads, because it stops other work too.
    pub fn cost(self) -> f64 {
        f64::from(self.requests - self.served + self.failed + self.starved)
    }
}

impl Incident {
    /// Four minutes, with one replica and a timeout of 1 s.
    pub fn new(name: &str, conditions: impl Fn(f64) -> Conditions + Send + Sync + 'static) -> Self {
        Self {
            name: name.to_owned(),
            seconds: 240.0,
            timeout: 1.0,
            replicas: 1,
            burst: 1,
            callers: Callers::Async,
            conditions: Box::new(conditions),
        }
    }

    /// The conditions are `bad` for a time, and `usual` before and after.
    pub fn during(name: &str, time: Range<f64>, usual: Conditions, bad: Conditions) -> Self {
        Self::new(name, move |now| if time.contains(&now) { bad } else { usual })
    }

    pub fn attempts(&self) -> usize {
        if self.callers == Callers::Retrying { MAX_ATTEMPTS } else { 1 }
    }

    /// Bursts arrive as a Poisson process, each at a random replica.
    pub fn requests(&self, seed: u64) -> Vec<Request> {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut time, mut requests) = (0.0, Vec::new());
        while time < self.seconds {
            let replica = random.usize(..self.replicas);
            for _ in 0..self.burst {
                let luck = std::array::from_fn(|_| Luck::new(&mut random));
                requests.push(Request { time, replica, luck });
            }
            let mean_gap = self.burst as f64 / (self.conditions)(time).traffic;
            time += mean_gap * -(1.0 - random.f64()).ln();
        }
        requests
    }

    /// The cost above that of an ideal guard, in seconds of the incident's mean traffic.
    pub fn regret(&self, requests: &[Request], cost: f64) -> f64 {
        let ideal: f64 = requests.iter().map(|request| self.ideal_cost(request)).sum();
        (cost - ideal).max(0.0) / (requests.len() as f64 / self.seconds)
    }

    /// The ideal guard knows the conditions, but not the luck of a call. It sends nothing while
    /// most calls would fail, and otherwise as much as the dependency can serve.
    fn ideal_cost(&self, request: &Request) -> f64 {
        let now = (self.conditions)(request.time);
        let bad_share = now.errors + now.hangs;
        if bad_share >= 0.5 {
            return 1.0;
        }
        let fails = |luck: &&Luck| luck.draw < bad_share || now.service_time(**luck) > self.timeout;
        let failed = request.luck[..self.attempts()].iter().take_while(fails).count();
        let cost_if_sent = (failed + usize::from(failed == self.attempts())) as f64;
        let sent = (now.capacity.min(now.quota) / now.traffic).min(1.0);
        sent * cost_if_sent + (1.0 - sent)
    }
}
