//! What `key` costs, with few keys, with many, and under a flood of new ones.

use crate::contender::{Contender, Role};
use crate::ours::{attribute, built};
use crate::rivals;
use crate::row::{Goal, Row};
use crate::work::{Answer, Healthy, Work};
use breaker_runtime::{Breaker, circuit_breaker};
use std::hint::black_box;

/// The default of `max_keys`.
pub const MAX_KEYS: u64 = 10_000;

/// A function keyed by `$key`, on the static `$breaker`. Each call gets its key from `$key_of`.
macro_rules! keyed {
    ($breaker:ident, $key:ty, $key_of:expr) => {{
        #[circuit_breaker(breaker = $breaker, key = key)]
        #[inline]
        fn guarded(key: $key, call: u64) -> Answer<Healthy> {
            <Healthy>::run(call)
        }
        let key_of = $key_of;
        Contender::sync::<Healthy, _>(Role::Attribute, move |call| {
            guarded(black_box(key_of(call)), call)
        })
    }};
}

/// The attribute, a direct call and the rival, on this many host names.
pub fn contenders<const KEYS: u64>() -> Vec<Contender> {
    #[circuit_breaker]
    static FEW: Breaker;
    #[circuit_breaker]
    static MANY: Breaker;
    let (key_of, breaker) = (hosts(KEYS), built());
    vec![
        if KEYS < MAX_KEYS { keyed!(FEW, &str, key_of) } else { keyed!(MANY, &str, key_of) },
        Contender::sync::<Healthy, _>(Role::Direct, move |call| {
            breaker.for_key(black_box(key_of(call))).call(|| <Healthy>::run(call))
        }),
        rivals::failsafe_for_each_key(key_of),
    ]
}

/// The worst case for keys: each call evicts one.
pub fn flood() -> Row {
    #[circuit_breaker]
    static FLOODED: Breaker;
    let contenders =
        || vec![keyed!(FLOODED, u64, |call: u64| call), attribute!(Healthy).named("without it")];
    Row::new("key, a new one each call", Goal::None, contenders)
        .check(|| assert!(FLOODED.keys().len() as u64 <= MAX_KEYS))
}

/// `distinct` host names in a shuffled order. The list is as long for few keys as for many, so that
/// only the breaker's own memory differs.
fn hosts(distinct: u64) -> impl Fn(u64) -> &'static str + Copy {
    let host = |visit: u64| &*format!("host-{:05}.example", visit % distinct).leak();
    let mut keys: Vec<&str> = (0..MAX_KEYS).map(host).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut keys);
    let keys: &[&str] = keys.leak();
    move |call| keys[(call % MAX_KEYS) as usize]
}
