//! One replica of a service. Start `redis-server`, then run this in three terminals:
//! `cargo run --example fleet --features fleet [redis://127.0.0.1:6379]`.
//!
//! Press Enter in one to make its calls fail, and it opens alone. Press Enter in a second, and the
//! third opens too, without a failure of its own. When its turn to probe comes, all close.

use breaker_runtime::{Breaker, circuit_breaker, fleet};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{env, io, thread};

#[circuit_breaker(name = "payments", fleet = true, max_failures = 3, reset = "5s")]
static PAYMENTS: Breaker;

static FAILING: AtomicBool = AtomicBool::new(false);

#[circuit_breaker(breaker = PAYMENTS)]
fn charge() -> Result<&'static str, String> {
    if FAILING.load(Relaxed) { Err("connection refused".into()) } else { Ok("charged") }
}

fn main() -> Result<(), fleet::JoinError> {
    tracing_subscriber::fmt().without_time().with_target(false).init();
    let url = env::args().nth(1).unwrap_or("redis://127.0.0.1:6379".into());
    let _fleet = fleet::join(&url, "example")?;

    println!("Enter makes this replica's calls fail, or work again. Ctrl-D ends it.");
    let keyboard = thread::spawn(|| {
        for _ in io::stdin().lines().map_while(Result::ok) {
            FAILING.fetch_not(Relaxed);
        }
    });
    while !keyboard.is_finished() {
        println!("{:<10} {:?}", PAYMENTS.state(), charge());
        thread::sleep(Duration::from_millis(400));
    }
    Ok(())
}
