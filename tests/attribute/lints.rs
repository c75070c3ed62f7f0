//! The expansion allows none of rustc's lints, so it compiles where they are forbidden.
#![forbid(unreachable_code, unused_assignments, unused_mut, unused_variables, unused_parens)]
#![forbid(non_upper_case_globals, non_camel_case_types, non_snake_case, unsafe_code, dead_code)]
#![forbid(clippy::used_underscore_binding, clippy::diverging_sub_expression)]
#![deny(clippy::no_effect_underscore_binding)]

use crate::{Reply, down};
use breaker_runtime::circuit_breaker;
use futures::executor::block_on;

#[derive(Clone)]
struct Lease {
    is_held: bool,
}

impl Drop for Lease {
    fn drop(&mut self) {
        assert!(!self.is_held);
    }
}

impl Lease {
    #[circuit_breaker]
    fn release(mut self) -> Reply {
        self.is_held = false;
        Ok(1)
    }
    #[circuit_breaker]
    async fn release_both(mut self, mut other: Self) -> Reply {
        self.is_held = false;
        other.is_held = false;
        Ok(2)
    }
}

#[test]
fn a_write_that_only_drop_reads_is_not_unused() {
    let held = || Lease { is_held: true };
    assert_eq!([held().release(), block_on(held().release_both(held()))], [Ok(1), Ok(2)]);
}

#[test]
fn arguments_that_only_options_use_and_fallbacks_that_panic_are_quiet() {
    struct Client(u8);
    impl Client {
        #[circuit_breaker(key = ids.next().unwrap(), fallback = self.0 + first + spare)]
        async fn get(
            &mut self,
            mut ids: std::ops::Range<u8>,
            (first, _): (u8, u8),
            spare: u8,
            _unused: u8,
        ) -> Reply {
            let this = self;
            this.0 += 1;
            down()
        }
    }
    #[circuit_breaker(timeout = "1h", fallback = panic!("no answer"))]
    fn fatal(_text: &str, _count: u8) -> Reply {
        Ok(1)
    }
    assert_eq!([block_on(Client(0).get(0..1, (2, 0), 4, 0)), fatal("", 0)], [Ok(7), Ok(1)]);
}
