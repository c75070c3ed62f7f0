use breaker_runtime::circuit_breaker;
use std::io;

#[cfg_attr(test, mockall::automock)]
pub trait Carrier {
    fn quote(&self, grams: u32) -> io::Result<u32>;
}

const FLAT_RATE: u32 = 990;

pub struct Shipping<C>(pub C);

impl<C: Carrier> Shipping<C> {
    #[circuit_breaker(max_failures = 2, reset = "1m", fallback = FLAT_RATE)]
    pub fn cost(&self, grams: u32) -> io::Result<u32> {
        self.0.quote(grams)
    }
}

#[test]
fn a_failing_carrier_is_left_alone_for_a_minute() -> io::Result<()> {
    let sandbox = breaker_runtime::testing::sandbox();
    let mut shipping = Shipping(MockCarrier::new());

    // Only two of the ten calls may reach the carrier.
    shipping.0.expect_quote().times(2).returning(|_| Err(io::Error::other("down")));
    for _ in 0..10 {
        assert_eq!(shipping.cost(500)?, FLAT_RATE);
    }
    shipping.0.checkpoint();

    sandbox.advance(std::time::Duration::from_secs(60));
    shipping.0.expect_quote().once().returning(|grams| Ok(grams / 2));
    assert_eq!(shipping.cost(500)?, 250);
    Ok(())
}
