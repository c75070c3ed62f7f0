use breaker_runtime::circuit_breaker;
use futures_core::stream::{BoxStream, Stream};

type Events = BoxStream<'static, Result<u8, String>>;

fn events() -> Events { unimplemented!() }

#[circuit_breaker(stream = true, fallback = events)]
fn with_fallback() -> Events { events() }

#[circuit_breaker(stream = true)]
fn lost_bound() -> impl Stream<Item = Result<u8, String>> + std::ops::Deref { events() }

struct Client;

#[circuit_breaker(fallback = Default::default)]
impl Client {
    #[circuit_breaker(stream = true)]
    fn watch(&self) -> Events { events() }
}

fn main() {}
