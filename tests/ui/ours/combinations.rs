use breaker_runtime::circuit_breaker;

#[circuit_breaker(window = 10, min_calls = 5)]
fn case1() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(failure_rate = "50%", window = 10, min_calls = 11)]
fn case2() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(max_reset = "10s")]
fn case3() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(max_keys = 10)]
fn case4() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(fallback = 0, into_error = |error| error.to_string())]
fn case5() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(name = "weather", breaker = SHARED)]
fn case6() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(fleet = true)]
fn case7() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(breaker = "weather")]
fn case8() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(breaker = SHARED, reset = "5s")]
fn case9() -> Result<u8, String> { Ok(1) }

fn main() {
    // The function is still there for its callers.
    let _ = case1();
}
