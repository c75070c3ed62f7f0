use breaker_runtime::circuit_breaker;

#[circuit_breaker(failure_if = |status| *status)]
fn not_a_test() -> Result<u16, String> { Ok(200) }

#[circuit_breaker(open_for = |_| 5)]
fn not_a_wait() -> Result<u16, String> { Ok(200) }

#[circuit_breaker(key = bytes)]
fn not_text(bytes: &[u8]) -> Result<usize, String> { Ok(bytes.len()) }

static NUMBER: u8 = 1;

#[circuit_breaker(breaker = NUMBER)]
fn not_a_breaker() -> Result<u16, String> { Ok(200) }

#[circuit_breaker(timeout = seconds)]
async fn not_a_duration(seconds: u64) -> Result<u16, String> { Ok(200) }

#[circuit_breaker(failure_if = str::is_empty)]
fn wrong_subject() -> Result<String, String> { Ok(String::new()) }

#[circuit_breaker(success_if = |error| error.len())]
fn success_if_not_a_test() -> Result<u16, String> { Ok(200) }

#[circuit_breaker(slow_call = "1s", success_if = |_| true, fallback = 0)]
fn success_if_without_errors() -> u16 { 200 }

fn main() {}
