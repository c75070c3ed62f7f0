//! Checkout threads, and what they got done.

use crate::Rate;
use crate::service::RATES;
use std::time::{Duration, Instant};
use std::{io, thread};

pub const THREADS: usize = 8;
const MAX_CHECKOUTS_PER_THREAD: usize = 1000;
/// What a checkout takes apart from the tax.
const PAYMENT: Duration = Duration::from_millis(15);

pub struct Checkout {
    pub rate: Rate,
    latency: Duration,
}

pub struct Results {
    /// Quickest first.
    pub checkouts: Vec<Checkout>,
    pub elapsed: Duration,
}

impl Results {
    pub fn per_second(&self) -> f64 {
        self.checkouts.len() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn at_cached_rate(&self) -> usize {
        self.checkouts.iter().filter(|checkout| matches!(checkout.rate, Rate::Cached(_))).count()
    }

    pub fn latency_millis(&self, quantile: f64) -> f64 {
        let index = ((self.checkouts.len() - 1) as f64 * quantile) as usize;
        self.checkouts[index].latency.as_secs_f64() * 1000.0
    }
}

/// Each thread serves one customer after another until closing time, and then finishes its last one.
pub fn run_checkouts(
    open_for: Duration,
    rate_of: impl Fn(&str) -> io::Result<Rate> + Sync,
) -> io::Result<Results> {
    let opened = Instant::now();
    let serve = |region: &str| -> io::Result<Vec<Checkout>> {
        let mut checkouts = Vec::new();
        loop {
            let began = Instant::now();
            let rate = rate_of(region)?;
            thread::sleep(PAYMENT);
            checkouts.push(Checkout { rate, latency: began.elapsed() });
            if opened.elapsed() >= open_for || checkouts.len() == MAX_CHECKOUTS_PER_THREAD {
                return Ok(checkouts);
            }
        }
    };
    let by_thread: io::Result<Vec<Vec<Checkout>>> = thread::scope(|scope| {
        let regions = RATES.iter().cycle().take(THREADS);
        let threads: Vec<_> = regions.map(|(region, _)| scope.spawn(|| serve(region))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("a checkout thread panicked"))
            .collect()
    });
    let mut checkouts: Vec<Checkout> = by_thread?.into_iter().flatten().collect();
    checkouts.sort_by_key(|checkout| checkout.latency);
    Ok(Results { checkouts, elapsed: opened.elapsed() })
}
