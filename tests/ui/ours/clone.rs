use breaker_runtime::circuit_breaker;

#[derive(Clone)]
struct Client;

impl Client {
    #[circuit_breaker(timeout = "1s", clone = self)]
    fn exclusive(&mut self) -> Result<u8, String> { Ok(1) }

    #[circuit_breaker(clone = self)]
    fn no_timeout(&self) -> Result<u8, String> { Ok(1) }

    #[circuit_breaker(timeout = "1s", clone = self)]
    async fn not_sync(&self) -> Result<u8, String> { Ok(1) }

    #[circuit_breaker(timeout = "1s", clone = (self, pol, id))]
    fn wrong_names(&self, id: u8) -> Result<u8, String> { Ok(id) }

    #[circuit_breaker(timeout = "1s", clone = self.pool)]
    fn field(&self) -> Result<u8, String> { Ok(1) }

    #[circuit_breaker(timeout = "1s", clone = (self, self))]
    fn twice(&self) -> Result<u8, String> { Ok(1) }
}

#[circuit_breaker(timeout = "1s", clone = (self, pool))]
impl Client {
    #[circuit_breaker]
    fn no_pool(&self) -> Result<u8, String> { Ok(1) }
}

fn main() {}
