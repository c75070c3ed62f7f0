use breaker_runtime::circuit_breaker;

#[circuit_breaker(max_failures = 0, probes = -1, max_concurrent = 99999999999999999999999999999999999999999)]
fn case1() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(max_failures = 2.5, probes = 1,000)]
fn case2() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(reset = 5)]
fn case3() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(reset = 5s, timeout = 1m 30s)]
fn case4() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(reset = "1,5s", slow_call = "5 parsecs", timeout = "-1s")]
fn case5() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(reset = "0s", timeout = "8 days")]
fn case6() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(failure_rate = 0.5, window = 2000000, jitter = "120%")]
fn case7() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(failure_rate = 50%)]
fn case8() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(fallback = |city, cause| 0)]
fn case10() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(ignore = "is_not_found", key = "host", crate = "renamed")]
fn case11() -> Result<u8, String> { Ok(1) }

#[circuit_breaker(success_if = "is_not_found", name = 3, stream = "true")]
fn code_in_quotes() -> Result<u8, String> { Ok(1) }

fn main() {
    // The function is still there for its callers.
    let _ = case1();
}
