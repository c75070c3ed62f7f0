//! A dependency loses half of its capacity for a while. Three copies of it get the same calls: one
//! with no breaker, one behind fixed settings, and one behind a breaker that tunes itself.
//!
//! Run it with `cargo run --example overload`. It takes 25 seconds.

mod dependency;
#[cfg(test)]
mod tests;

use breaker_runtime::{BreakerError, circuit_breaker};
use dependency::Dependency;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

const SECONDS: u32 = 24;
const CALLS_PER_SECOND: u32 = 200;
const INCIDENT: Range<u32> = 2..19;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Breaker(#[from] BreakerError),
    #[error(transparent)]
    Timeout(#[from] tokio::time::error::Elapsed),
}

async fn unguarded(dependency: &Dependency) -> Result<(), Error> {
    Ok(tokio::time::timeout(Duration::from_millis(500), dependency.serve()).await?)
}

#[circuit_breaker(timeout = "500ms", max_failures = 5, reset = "3s")]
async fn with_fixed_settings(dependency: &Dependency) -> Result<(), Error> {
    dependency.serve().await;
    Ok(())
}

#[circuit_breaker(timeout = "500ms")]
async fn self_tuned(dependency: &Dependency) -> Result<(), Error> {
    dependency.serve().await;
    Ok(())
}

/// The calls of one copy that were served, refused and failed.
type Counts = [u32; 3];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("{CALLS_PER_SECOND} calls arrive each second.\n");
    println!("{:17}{:>24}{:>24}{:>24}", "", "no breaker", "fixed settings", "self-tuned");
    println!("second   capacity{}", "   served refused failed".repeat(3));
    let totals =
        play(|second, counts| print_row(&format!("{second:6} {:10}", capacity(second)), counts))
            .await;
    print_row(&format!("{:17}", " total"), totals);
}

fn capacity(second: u32) -> u32 {
    if INCIDENT.contains(&second) { CALLS_PER_SECOND / 2 } else { CALLS_PER_SECOND * 2 }
}

fn print_row(label: &str, counts: [Counts; 3]) {
    let cells = counts.map(|[served, refused, failed]| format!("{served:9}{refused:8}{failed:7}"));
    println!("{label}{}", cells.concat());
}

/// Shows the counts of each second once its calls have ended, and gives the totals.
async fn play(show: impl Fn(u32, [Counts; 3])) -> [Counts; 3] {
    let start = Instant::now();
    let copies = Arc::new([(); 3].map(|()| Dependency::new(start, capacity)));
    let seconds: Vec<_> = (0..SECONDS).map(|second| schedule(start, second, &copies)).collect();

    let mut totals = [Counts::default(); 3];
    for (second, calls) in (0..).zip(seconds) {
        let mut counts = [Counts::default(); 3];
        for (copy, result) in
            calls.join_all().await.into_iter().flat_map(|all| all.into_iter().enumerate())
        {
            let column = match result {
                Ok(()) => 0,
                Err(Error::Breaker(error)) if error.is_open() => 1,
                Err(_) => 2,
            };
            counts[copy][column] += 1;
            totals[copy][column] += 1;
        }
        show(second, counts);
    }
    totals
}

fn schedule(
    start: Instant,
    second: u32,
    copies: &Arc<[Dependency; 3]>,
) -> JoinSet<[Result<(), Error>; 3]> {
    let call = |index: u32| {
        let due =
            start + Duration::from_secs(1) * (second * CALLS_PER_SECOND + index) / CALLS_PER_SECOND;
        let copies = Arc::clone(copies);
        async move {
            sleep_until(due).await;
            let [first, second, third] = &*copies;
            tokio::join!(unguarded(first), with_fixed_settings(second), self_tuned(third)).into()
        }
    };
    (0..CALLS_PER_SECOND).map(call).collect()
}
