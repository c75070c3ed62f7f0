use breaker_runtime::circuit_breaker;

struct Client;

impl Client {
    #[circuit_breaker(timeout = "1s")]
    fn borrowed_self(&self) -> Result<u8, String> { Ok(1) }
}

#[circuit_breaker(timeout = "1s")]
fn exclusive(_buffer: &mut Vec<u8>, _names: &[&str]) -> Result<u8, String> { Ok(1) }

#[circuit_breaker(timeout = "1s")]
fn lends(text: &str) -> Result<&str, String> { Ok(text) }

#[circuit_breaker(timeout = "1s")]
fn not_static<T: Send>(_value: T, _text: impl AsRef<str>) -> Result<u8, String> { Ok(1) }

fn main() {}
