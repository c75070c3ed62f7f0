use breaker_runtime::{Breaker, circuit_breaker};

#[circuit_breaker]
struct Client;

#[circuit_breaker]
trait Whole {}

trait Api {
    #[circuit_breaker]
    fn required(&self) -> Result<u8, String>;
}

#[circuit_breaker]
const fn constant() -> Result<u8, String> { Ok(1) }

#[circuit_breaker]
fn endless() -> ! { loop {} }

#[circuit_breaker]
#[track_caller]
fn tracked() -> Result<u8, String> { Ok(1) }

#[circuit_breaker]
fn cloneable() -> impl Future<Output = Result<u8, String>> + Clone { std::future::ready(Ok(1)) }

#[circuit_breaker(timeout = "1s", name = weather)]
static CALL_OPTION: Breaker;

#[circuit_breaker(name = "weather", fleet = true)]
static FEATURE_OFF: Breaker;

#[circuit_breaker]
static INITIALISED: Breaker = Breaker::new();

impl Client {
    const LIMIT: u32 = 3;

    #[circuit_breaker(max_failures = Self::LIMIT, probes = probes)]
    fn not_constant(&self, probes: u8) -> Result<u8, String> { Ok(probes) }

    #[circuit_breaker(fallback = self.spare())]
    fn still_borrowed(&mut self) -> Result<&str, String> { Ok("") }
}

fn main() {
    let _ = (Client, constant(), CALL_OPTION.state());
}
