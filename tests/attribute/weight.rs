//! What the expansion costs in a future's size, in stack, and in rustc's recursion limit.
#![allow(clippy::large_futures, clippy::large_stack_arrays, clippy::large_types_passed_by_value)]

use crate::{Reply, down, send};
use breaker_runtime::circuit_breaker;
use futures::executor::block_on;
use std::hint::black_box;
use tokio::task::yield_now;

type Page = [u8; 4096];

#[test]
fn a_large_argument_is_not_copied_again() {
    async fn plain(_: String, page: Page) -> Reply {
        yield_now().await;
        Ok(black_box(&page)[0])
    }
    macro_rules! growth {
        ([$($mut:tt)?] $page:ident $($option:tt)*) => {{
            #[circuit_breaker($($option)*)]
            async fn guarded(_: String, $($mut)? $page: Page) -> Reply {
                yield_now().await;
                Ok(black_box(&$($mut)? $page)[0])
            }
            let sizes = [size_of_val(&guarded(String::new(), [0; 4096])), size_of_val(&plain(String::new(), [0; 4096]))];
            sizes[0] - sizes[1]
        }};
    }
    let growths = [
        growth!([] page),
        growth!([mut] page timeout = "1s", fallback = u8::default),
        growth!([] page key = page.len()),
    ];
    assert!(growths.iter().all(|growth| *growth < 512), "grew by {growths:?}");
}

#[test]
fn three_calls_above_a_large_buffer_take_under_a_mebibyte_of_stack() {
    #[inline(never)]
    fn stack_position() -> usize {
        let local = 0u8;
        std::ptr::from_ref(black_box(&local)).addr()
    }
    #[circuit_breaker]
    async fn read() -> Reply<usize> {
        let buffer = [0u8; 64 << 10];
        std::future::ready(()).await;
        black_box(&buffer);
        Ok(stack_position())
    }
    #[circuit_breaker(timeout = "1h", fallback = usize::default)]
    async fn parse() -> Reply<usize> {
        read().await
    }
    #[circuit_breaker]
    async fn serve() -> Reply<usize> {
        parse().await
    }
    let used = stack_position().abs_diff(block_on(Box::pin(serve())).unwrap());
    assert!(used < 1 << 20, "{} KiB", used >> 10);
}

#[test]
fn fourteen_async_functions_may_nest() {
    macro_rules! chain {
        ($last:ident) => { async fn $last() -> Reply { down() } };
        ($name:ident $next:ident $($rest:ident)*) => {
            #[circuit_breaker]
            async fn $name() -> Reply { $next().await }
            chain!($next $($rest)*);
        };
    }
    chain!(f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12 f13 f14 end);
    assert_eq!(block_on(send(f1())), down());
}
