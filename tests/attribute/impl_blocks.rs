//! The attribute on an `impl` block.

use crate::{Error, Reply, TRIPS, down};
use async_trait::async_trait;
use breaker_runtime::{Breaker, State, circuit_breaker, registry, testing};
use std::future::pending;
use std::time::Duration;
use tokio::time::Instant;

struct Shop;

#[circuit_breaker(max_failures = 2, timeout = "1s", success_if = |error| *error == Error::Refused, fallback = 0)]
impl Shop {
    #[circuit_breaker]
    async fn price(reply: Reply) -> Reply {
        reply
    }

    /// Other attributes may stand on either side of the mark.
    #[breaker_runtime::circuit_breaker(fallback = 9, timeout = "5s")]
    #[inline]
    async fn patient() -> Reply {
        pending().await
    }

    #[cfg_attr(all(test, not(doc)), inline, circuit_breaker(into_error = |_| Error::Refused))]
    async fn hang() -> Reply {
        pending().await
    }

    #[tracing::instrument]
    fn traced() -> Reply {
        down()
    }

    #[cfg_attr(not(test), circuit_breaker)]
    const fn unmarked() -> Reply {
        down()
    }
}

#[tokio::test]
async fn marked_methods_share_one_breaker_named_after_the_type() {
    let _sandbox = testing::sandbox();
    let shop = registry::get("Shop").unwrap();
    assert_eq!(shop.name(), "attribute::impl_blocks::Shop");
    for _ in 0..3 {
        assert_eq!(Shop::price(Err(Error::Refused)).await, Err(Error::Refused));
        assert_eq!([Shop::unmarked(), Shop::traced()], [down(); 2]);
    }
    assert_eq!([Shop::price(down()).await, Shop::price(down()).await], [Ok(0); 2]);
    assert_eq!(shop.state(), State::Open);
    assert_eq!([Shop::patient().await, Shop::hang().await], [Ok(9), Err(Error::Refused)]);
    assert_eq!(shop.snapshot().rejections, 2);
}

#[tokio::test(start_paused = true)]
async fn an_override_replaces_the_block_s_timeout_or_a_method_s_own() {
    async fn seconds(call: impl Future<Output = Reply>) -> u64 {
        let started = Instant::now();
        let _ = call.await;
        registry::get("Shop").unwrap().close();
        started.elapsed().as_secs()
    }
    let _sandbox = testing::sandbox();
    assert_eq!([seconds(Shop::hang()).await, seconds(Shop::patient()).await], [1, 5]);
    let overrides = "Shop.timeout = '2s'\n'Shop::patient'.timeout = '7s'";
    registry::configure(&toml::from_str(overrides).unwrap()).unwrap();
    assert_eq!([seconds(Shop::hang()).await, seconds(Shop::patient()).await], [2, 7]);
}

#[test]
fn a_generic_or_trait_block_may_have_a_name_and_keys() {
    struct Pool<T>(T);
    trait Api {
        const PORT: u16;
        fn get(&self, host: &str) -> Reply;
        fn put(&self, host: &str) -> Reply;
    }
    #[circuit_breaker(name = "pool", key = host, max_failures = 1, max_keys = 9)]
    impl<T> Api for Pool<T>
    where
        T: Copy,
    {
        const PORT: u16 = 80;
        #[circuit_breaker]
        fn get(&self, host: &str) -> Reply {
            down()
        }
        #[circuit_breaker(key = host.to_lowercase())]
        fn put(&self, host: &str) -> Reply {
            Ok(1)
        }
    }
    assert_eq!([Pool(1).get("a"), Pool('x').put("A")], TRIPS);
    assert_eq!((Pool(1).put("b"), Pool::<u8>::PORT), (Ok(1), 80));
    assert_eq!(registry::get("pool").unwrap().keys().len(), 2);
}

#[tokio::test]
async fn it_goes_above_or_below_async_trait() {
    #[async_trait]
    trait Api {
        async fn get(&self, id: u8) -> Reply;
        async fn put(&mut self, id: u8) -> Reply;
    }
    macro_rules! remote {
        ($name:ident $(#[$attribute:meta])*) => {{
            struct $name(u8);
            $(#[$attribute])*
            impl Api for $name {
                #[circuit_breaker]
                async fn get(&self, id: u8) -> Reply {
                    assert_eq!(self.0, id);
                    down()
                }
                #[circuit_breaker(fallback = self.0 + id)]
                async fn put(&mut self, id: u8) -> Reply {
                    Ok(0)
                }
            }
            let mut remote = $name(1);
            assert_eq!([remote.get(1).await, remote.put(2).await], [down(), Ok(3)]);
        }};
    }
    remote!(Above #[circuit_breaker(max_failures = 1, timeout = "1s")] #[async_trait]);
    remote!(Below #[async_trait] #[circuit_breaker(max_failures = 1, timeout = "1s")]);
}

#[test]
fn the_block_may_use_a_breaker_of_each_value() {
    #[circuit_breaker(max_failures = 1)]
    static OTHER: Breaker;
    #[derive(Clone)]
    struct Crm(Breaker, Duration);
    #[circuit_breaker(breaker = self.0, timeout = self.1, clone = self)]
    impl Crm {
        #[circuit_breaker]
        fn get(&self) -> Reply {
            assert!(!self.1.is_zero());
            down()
        }
        #[circuit_breaker]
        async fn later(&self) -> Reply {
            down()
        }
        #[circuit_breaker(breaker = OTHER)]
        fn close(self) -> Reply {
            down()
        }
    }
    let new = || Crm(Breaker::builder("crm").max_failures(1).build().unwrap(), Duration::MAX);
    let (first, second) = (new(), new());
    assert_eq!([first.get(), futures::executor::block_on(first.later())], TRIPS);
    assert_eq!([second.get(), second.get()], TRIPS);
    assert_eq!([first.close(), second.close()], TRIPS);
    assert!(registry::get("impl_blocks::the_block_may_use_a_breaker_of_each_value::Crm").is_err());
}

#[test]
fn two_blocks_of_one_type_share_nothing_and_may_come_from_a_macro() {
    struct Twice;
    macro_rules! block {
        ($sum:expr, $($method:item)*) => {
            #[circuit_breaker(max_failures = $sum * 2 - 3)]
            impl Twice { $($method)* }
        };
    }
    block!(
        1 + 1,
        #[circuit_breaker]
        fn first() -> Reply {
            down()
        }
    );
    block!(
        1 + 1,
        #[circuit_breaker]
        fn second() -> Reply {
            down()
        }
    );
    assert_eq!([Twice::first(), Twice::first()], TRIPS);
    assert_eq!([Twice::second(), Twice::second()], TRIPS);
}
