#![deny(warnings)]
#![forbid(unsafe_code)]

use breaker_runtime::{Breaker, circuit_breaker};

#[circuit_breaker(max_failures = 3, reset = "5s")]
static WEATHER: Breaker;

fn default_temp() -> f64 {
    0.0
}

#[circuit_breaker(max_failures = 3, reset = "5s", timeout = "1s", fallback = default_temp)]
fn temperature(city: &str) -> std::io::Result<f64> {
    Err(std::io::Error::other(city))
}

#[circuit_breaker(breaker = WEATHER)]
fn forecast(days: u8) -> Result<u8, String> {
    Ok(days)
}

fn main() {
    assert_eq!(breaker_runtime::registry::all().len(), 2, "listed before their first use");
    assert_eq!(temperature("Oslo").unwrap(), 0.0);
    assert_eq!(forecast(3), Ok(3));
}
