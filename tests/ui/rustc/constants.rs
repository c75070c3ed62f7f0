use breaker_runtime::{Breaker, circuit_breaker};
use std::time::Duration;

const NONE: usize = 0;
const HALF: f64 = 0.5;
const HOUR: Duration = Duration::from_secs(3600);

#[circuit_breaker(max_failures = NONE, reset = HOUR, max_reset = "1m")]
static OUT_OF_RANGE: Breaker;

#[circuit_breaker(failure_rate = "50%", window = NONE + 10, min_calls = 20)]
static TOO_SMALL: Breaker;

#[circuit_breaker(probes = HALF)]
static NOT_WHOLE: Breaker;

#[circuit_breaker(reset = NONE)]
static NOT_A_DURATION: Breaker;

#[circuit_breaker(max_failures = HOUR)]
static NOT_A_COUNT: Breaker;

#[circuit_breaker(failure_rate = "50%", window = HALF)]
static NOT_A_WINDOW: Breaker;

fn main() {}
