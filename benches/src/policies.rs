//! What each option costs, through the attribute.

use crate::contender::{Contender, Role};
use crate::ours::{attribute, built};
use crate::rivals;
use crate::row::{Goal, Row};
use crate::work::Scattered;
use crate::work::{Absorbed, Answer, Dead, FALLBACK, Fault, Healthy, InTurn, RESET, Work};
use breaker_runtime::{Breaker, circuit_breaker};
use futures::{Stream, StreamExt, stream};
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

#[derive(Clone)]
struct Handle;

#[circuit_breaker]
impl Handle {
    #[circuit_breaker]
    #[inline]
    fn get(&self, call: u64) -> Answer<Healthy> {
        <Healthy>::run(call)
    }

    #[circuit_breaker(timeout = "10s", clone = self)]
    fn get_in_time(&self, call: u64) -> Answer<Healthy> {
        <Healthy>::run(call)
    }

    #[circuit_breaker]
    fn get_nested(&self, call: u64) -> Answer<Healthy> {
        self.get(call)
    }
}

#[circuit_breaker(stream = true)]
fn items(call: u64) -> impl Stream<Item = Answer<Healthy>> {
    stream::iter([<Healthy>::run(call)])
}

async fn only_item(items: impl Stream<Item = Answer<Healthy>>) -> Answer<Healthy> {
    items.fold(Err(Fault::Down), async |_, item| item).await
}

#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    vec![
        policy!("failure_if", Healthy, failure_if = |value| *value == 0),
        // One error that counted would open the circuit, and fail the row.
        policy!("ignore, every other call", InTurn, max_failures = 1, ignore = |error| matches!(error, Fault::Down)),
        policy!("success_if, every other call", InTurn, max_failures = 1, success_if = |error| matches!(error, Fault::Down)),
        policy!("open_for, asked every other call", InTurn, open_for = |_| black_box(None::<Duration>)),
        policy!("fallback, taken every other call", InTurn => Absorbed<InTurn>, fallback = FALLBACK),
        policy!("fallback, taken while open", Dead => Absorbed<Dead>, reset = RESET, fallback = FALLBACK),
        policy!("max_concurrent", Healthy, max_concurrent = 50),
        Row::new("breaker = self.breaker, on &self", Goal::None, || method(|client, call| client.by_ref(call))),
        Row::new("breaker = self.breaker, on &mut self", Goal::None, || method(Client::by_mut)),
        Row::new("On an impl block", Goal::None, || vec![
            Contender::sync::<Healthy, _>(Role::Attribute, |call| Handle.get(call)),
            attribute!(Healthy).named("on a function"),
        ]),
        Row::new("clone = self, with a sync timeout", Goal::None, || vec![
            Contender::sync::<Healthy, _>(Role::Attribute, |call| Handle.get_in_time(call)),
            attribute!(Healthy, timeout = "10s").named("on a function"),
        ]),
        Row::new("stream = true, a stream of one item", Goal::None, || vec![
            Contender::asynchronous::<Healthy, _>(Role::Attribute, async |call| only_item(items(call)).await),
            attribute!(async Healthy).named("a future"),
        ]),
        Row::new("Nested in a call on the same breaker", Goal::None, || vec![
            Contender::sync::<Healthy, _>(Role::Attribute, |call| Handle.get_nested(call)),
            attribute!(Healthy).named("one call"),
        ]),
        Row::new("Default settings, 10% failures", Goal::None, || vec![
            attribute!(Scattered),
            rivals::recloser_call::<Scattered>(),
        ]),
    ]
}
