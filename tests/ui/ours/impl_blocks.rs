use breaker_runtime::circuit_breaker;

struct Client;

#[circuit_breaker(max_failures = 3)]
impl Client {
    fn none_marked(&self) -> Result<u8, String> { Ok(1) }
}

// A mistake on the block is reported once, however many methods it has.
#[circuit_breaker(reset = 5, max_keys = 10)]
impl Client {
    #[circuit_breaker]
    fn first(&self) -> Result<u8, String> { Ok(1) }

    #[circuit_breaker]
    fn second(&self) -> Result<u8, String> { Ok(1) }
}

#[circuit_breaker(timeout = "1s")]
impl Client {
    #[circuit_breaker(max_failures = 3, name = "own")]
    async fn own_settings(&self) -> Result<u8, String> { Ok(1) }

    #[circuit_breaker]
    fn sync_timeout(&self) -> Result<u8, String> { Ok(1) }

    #[circuit_breaker]
    const NO_METHOD: u8 = 1;
}

#[circuit_breaker(breaker = self.breaker, probes = 2)]
impl Client {
    #[circuit_breaker]
    fn beside_breaker(&self) -> Result<u8, String> { Ok(1) }
}

use breaker_runtime::circuit_breaker as guarded;

#[circuit_breaker]
impl Client {
    #[circuit_breaker]
    fn marked(&self) -> Result<u8, String> { Ok(1) }

    #[guarded]
    fn renamed(&self) -> Result<u8, String> { Ok(1) }
}

fn main() {
    let _ = (Client.none_marked(), Client.first(), Client.own_settings());
}
