//! Blocking checkout threads call a tax service that slows from 200 ms to 25 s.
//!
//! All times here are a twentieth of those, so that the run is short.

mod service;
mod shop;
#[cfg(test)]
mod tests;

use breaker_runtime::circuit_breaker;
use shop::Results;
use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Duration;

const HEALTHY: Duration = Duration::from_millis(10);
const SLOW: Duration = Duration::from_millis(1250);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rate {
    Live(f64),
    Cached(f64),
}

static LAST_RATES: Mutex<BTreeMap<String, f64>> = Mutex::new(BTreeMap::new());

fn live_rate(service: SocketAddr, region: &str) -> io::Result<Rate> {
    let rate = service::ask(service, region)?;
    LAST_RATES.lock().unwrap().insert(region.to_owned(), rate);
    Ok(Rate::Live(rate))
}

fn cached_rate(region: &str) -> io::Result<Rate> {
    let rate = LAST_RATES.lock().unwrap().get(region).copied();
    rate.map(Rate::Cached).ok_or_else(|| io::Error::other(format!("no rate for {region} yet")))
}

#[circuit_breaker(max_failures = 3, reset = "1s", timeout = "100ms", fallback = cached_rate(region))]
fn guarded_rate(service: SocketAddr, region: &str) -> io::Result<Rate> {
    live_rate(service, region)
}

/// Runs the shop without the breaker and then with it, while the service takes `delay` to answer.
fn compare(delay: Duration, open_for: Duration) -> io::Result<[Results; 2]> {
    let service = service::start(delay)?;
    let without = shop::run_checkouts(open_for, |region| live_rate(service, region))?;
    let with = shop::run_checkouts(open_for, |region| guarded_rate(service, region))?;
    for (breaker, results) in [("without", &without), ("with", &with)] {
        println!(
            "{:>8} ms  {breaker:<7}  {:>9}  {:>10.1}  {:>11}  {:>7.1} ms  {:>7.1} ms",
            delay.as_millis(),
            results.checkouts.len(),
            results.per_second(),
            results.at_cached_rate(),
            results.latency_millis(0.5),
            results.latency_millis(1.0),
        );
    }
    Ok([without, with])
}

fn run(open_for: Duration) -> io::Result<[[Results; 2]; 2]> {
    println!("{} checkout threads take customers for {open_for:?} in each row.", shop::THREADS);
    println!("The tax service slows from 200 ms to 25 s, here scaled to a twentieth.\n");
    println!("tax service  breaker  completed  per second  cached rate      median     slowest");
    Ok([compare(HEALTHY, open_for)?, compare(SLOW, open_for)?])
}

fn main() -> io::Result<()> {
    run(Duration::from_secs(3)).map(drop)
}
