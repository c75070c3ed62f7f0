//! What each option costs, through the attribute.

use crate::contender::{Contender, Role};
use crate::ours::{attribute, built};
use crate::row::{Goal, Row};
use crate::work::{Absorbed, Answer, Dead, FALLBACK, Fault, Healthy, InTurn, RESET, Work};
use breaker_runtime::{Breaker, circuit_breaker};
use std::hint::black_box;
use std::time::Duration;

/// A row that times `$work` under the options, and `$plain` (the same, unless given) without them.
macro_rules! policy {
    ($name:literal, $work:ty, $($options:tt)+) => {
        policy!($name, $work => $work, $($options)+)
    };
    ($name:literal, $plain:ty => $work:ty, $($options:tt)+) => {
        Row::new($name, Goal::None, || {
            vec![attribute!($work, $($options)+), attribute!($plain, reset = RESET).named(PLAIN)]
        })
    };
}

const PLAIN: &str = "without it";

#[derive(Clone)]
struct Client {
    breaker: Breaker,
}

impl Client {
    #[circuit_breaker(breaker = self.breaker)]
    #[inline]
    fn by_ref(&self, call: u64) -> Answer<Healthy> {
        <Healthy>::run(call)
    }

    #[circuit_breaker(breaker = self.breaker)]
    #[inline]
    fn by_mut(&mut self, call: u64) -> Answer<Healthy> {
        <Healthy>::run(call)
    }
}

fn method(
    method: impl Fn(&mut Client, u64) -> Answer<Healthy> + Clone + Sync + 'static,
) -> Vec<Contender> {
    let mut client = Client { breaker: built() };
    vec![
        Contender::sync::<Healthy, _>(Role::Attribute, move |call| method(&mut client, call)),
        attribute!(Healthy).named("a function's own breaker"),
    ]
}

#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    vec![
        policy!("failure_if", Healthy, failure_if = |value| *value == 0),
        // One error that counted would open the circuit, and fail the row.
        policy!("ignore, every other call", InTurn, max_failures = 1, ignore = |error| matches!(error, Fault::Down)),
        policy!("open_for, asked every other call", InTurn, open_for = |_| black_box(None::<Duration>)),
        policy!("fallback, taken every other call", InTurn => Absorbed<InTurn>, fallback = FALLBACK),
        policy!("fallback, taken while open", Dead => Absorbed<Dead>, reset = RESET, fallback = FALLBACK),
        policy!("max_concurrent", Healthy, max_concurrent = 50),
        policy!("Count window of 1,000,000", Healthy, failure_rate = "50%", window = 1_000_000)
            .warm_up(1_000_000),
        Row::new("breaker = self.breaker, on &self", Goal::None, || method(|client, call| client.by_ref(call))),
        Row::new("breaker = self.breaker, on &mut self", Goal::None, || method(Client::by_mut)),
    ]
}
