//! What stands between a replica's callers and the dependency.

use crate::models::{self, Model};
use breaker_runtime::{Breaker, circuit_breaker};
use std::cell::RefCell;
use std::io;
use std::time::Duration;
use tokio::time::Instant;

#[derive(Clone, Copy)]
pub struct Contender {
    pub name: &'static str,
    /// Makes the guard of one replica, given the timeout in seconds.
    pub guard: fn(f64) -> Guard,
}

pub const SELF_TUNED: Contender = Contender {
    name: "Self-tuned",
    guard: |_| Guard::Real(Breaker::builder("simulated").build().expect("no settings")),
};
pub const NO_BREAKER: Contender = Contender { name: "No breaker", guard: |_| Guard::None };
pub const FIXED: Contender = Contender {
    name: "`max_failures = 5`",
    guard: |_| Guard::Real(Breaker::builder("simulated").max_failures(5).build().expect("valid")),
};
pub const BEST_FIXED: Contender =
    Contender { name: "Best fixed settings", guard: |_| Guard::model(models::best_fixed()) };
pub const SEATBELT: Contender =
    Contender { name: "seatbelt", guard: |_| Guard::model(models::seatbelt()) };

/// The self-tuned breaker comes first.
pub const CONTENDERS: [Contender; 11] = [
    SELF_TUNED,
    NO_BREAKER,
    FIXED,
    BEST_FIXED,
    Contender { name: "resilience4j", guard: |_| Guard::model(models::resilience4j()) },
    Contender { name: "Polly", guard: |_| Guard::model(models::polly()) },
    Contender { name: "Hystrix", guard: |_| Guard::model(models::hystrix()) },
    SEATBELT,
    Contender { name: "Google SRE", guard: |_| Guard::model(models::Throttle::default()) },
    Contender { name: "Netflix AIMD", guard: |_| Guard::model(models::Aimd::default()) },
    Contender { name: "Levee", guard: |timeout| Guard::model(models::Levee::new(timeout)) },
];

pub enum Guard {
    None,
    /// This library, through the attribute.
    Real(Breaker),
    /// A model, and the instant from which it counts time.
    Model(RefCell<Box<dyn Model>>, Instant),
}

impl Guard {
    fn model(model: impl Model + 'static) -> Self {
        Self::Model(RefCell::new(Box::new(model)), Instant::now())
    }

    /// Runs `call` unless the guard refuses it, and says whether it succeeded in time.
    pub async fn call(&self, timeout: Duration, knows_timeout: bool, call: impl Call) -> bool {
        match self {
            Self::None => within(timeout, call).await.is_ok(),
            Self::Real(breaker) if knows_timeout => {
                with_timeout(breaker, timeout, call).await.is_ok()
            }
            Self::Real(breaker) => without_timeout(breaker, within(timeout, call)).await.is_ok(),
            Self::Model(model, origin) => {
                let started = origin.elapsed().as_secs_f64();
                if !model.borrow_mut().admit(started) {
                    return false;
                }
                let is_ok = within(timeout, call).await.is_ok();
                model.borrow_mut().report(started, origin.elapsed().as_secs_f64(), is_ok);
                is_ok
            }
        }
    }
}

pub trait Call: Future<Output = io::Result<()>> {}
impl<F: Future<Output = io::Result<()>>> Call for F {}

pub async fn within(timeout: Duration, call: impl Call) -> io::Result<()> {
    tokio::time::timeout(timeout, call).await?
}

#[circuit_breaker(breaker = breaker, timeout = timeout)]
async fn with_timeout(breaker: &Breaker, timeout: Duration, call: impl Call) -> io::Result<()> {
    call.await
}

#[circuit_breaker(breaker = breaker)]
async fn without_timeout(breaker: &Breaker, call: impl Call) -> io::Result<()> {
    call.await
}
