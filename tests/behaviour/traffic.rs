//! Sends seeded traffic through breakers on tokio's paused clock, and records what became of it.

use crate::support::*;
use breaker_runtime::{Breaker, Cause};
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{Instant, sleep, sleep_until};

pub const TIMEOUT: f64 = 1.0;

/// How long an answer takes, in seconds, and what it is.
pub type Answer = (f64, Reply);
pub const GOOD: Answer = (0.02, Ok(()));
pub const ERROR: Answer = (0.002, DOWN);
pub const HANG: Answer = (1000.0, DOWN);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Served,
    Failed,
    Refused,
}

#[derive(Clone, Copy)]
pub struct Traffic {
    pub seconds: f64,
    /// Calls a second, at random times.
    pub rate: f64,
    pub burst: u32,
    /// If not, the body has a timeout of its own, which the breaker sees as an error.
    pub breaker_has_timeout: bool,
}

pub const STEADY: Traffic =
    Traffic { seconds: 60.0, rate: 200.0, burst: 1, breaker_has_timeout: true };

pub fn replicas(count: usize) -> Vec<Breaker> {
    (0..count).map(|_| Breaker::builder("tuned").build().unwrap()).collect()
}

/// When each call arrived, and what became of it.
pub struct Log(Vec<(f64, Fate)>);

impl Log {
    pub fn count(&self, time: Range<f64>, fate: Fate) -> f64 {
        self.0.iter().filter(|call| time.contains(&call.0) && call.1 == fate).count() as f64
    }
}

impl Traffic {
    /// Each call goes to a random replica. `dependency` gets the time and a draw from 0 to 1.
    pub async fn send(
        self,
        replicas: &[Breaker],
        dependency: impl FnMut(f64, f64) -> Answer + 'static,
    ) -> Log {
        let (start, dependency) = (Instant::now(), Rc::new(RefCell::new(dependency)));
        let (mut random, mut time, mut calls) = (fastrand::Rng::with_seed(1), 0.0, JoinSet::new());
        let all = async {
            while time < self.seconds {
                sleep_until(start + Duration::from_secs_f64(time)).await;
                let replica = &replicas[random.usize(..replicas.len())];
                for _ in 0..self.burst {
                    let (replica, dependency, draw) =
                        (replica.clone(), Rc::clone(&dependency), random.f64());
                    let answer = move || dependency.borrow_mut()(time, draw);
                    calls.spawn_local(async move { (time, self.call(&replica, answer).await) });
                }
                time -= (1.0 - random.f64()).ln() * f64::from(self.burst) / self.rate;
            }
            Log(calls.join_all().await)
        };
        LocalSet::new().run_until(all).await
    }

    async fn call(self, breaker: &Breaker, answer: impl FnOnce() -> Answer) -> Fate {
        let body = async {
            let (latency, reply) = answer();
            sleep(Duration::from_secs_f64(latency)).await;
            reply
        };
        let timeout = Duration::from_secs_f64(TIMEOUT);
        let result = if self.breaker_has_timeout {
            breaker.guard().timeout(timeout).call_async(body).await
        } else {
            breaker
                .call_async(async { tokio::time::timeout(timeout, body).await.unwrap_or(DOWN) })
                .await
        };
        match result {
            Ok(()) => Fate::Served,
            Err(Cause::Breaker(error)) if error.is_open() => Fate::Refused,
            Err(_) => Fate::Failed,
        }
    }
}

/// A dependency that serves `capacity` calls a second, and sheds those that would wait too long.
pub fn queue(capacity: f64, longest_wait: f64) -> impl FnMut(f64, f64) -> Answer {
    let mut busy_until = 0.0_f64;
    move |now, _| {
        let wait = (busy_until - now).max(0.0);
        if wait > longest_wait {
            return ERROR;
        }
        busy_until = now + wait + 1.0 / capacity;
        (wait + GOOD.0, Ok(()))
    }
}
