//! The main table: each path of a call, beside the rivals.

use crate::contender::{Contender, Role};
use crate::ours::{
    self, attribute, built, built_to_stay_open, built_with, unguarded, unguarded_async,
};
use crate::row::Goal::{self, Faster, Within};
use crate::row::Row;
use crate::work::{Dead, FALLBACK, Flaky, Healthy, InTurn, Large, PendingOnce, RESET, TIMEOUT};
use crate::{keys, rivals};
use breaker_runtime::circuit_breaker;
use std::time::Duration;

/// A row's contenders: those listed, then the rest.
macro_rules! field {
    ($($listed:expr),+; $rest:expr) => {
        || [$($listed),+].into_iter().chain($rest).collect()
    };
}

#[circuit_breaker]
static SHARED: breaker_runtime::Breaker;

#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    let mut add = |name, [one_thread, two_threads]: [Goal; 2], contenders| {
        rows.extend(Row::new(name, one_thread, contenders).and_two_threads(two_threads));
    };

    add("Healthy call", [Faster(5.0), Faster(10.0)], field![
        unguarded::<Healthy>(),
        attribute!(Healthy),
        ours::call::<Healthy>(built());
        rivals::sync::<Healthy>()
    ]);
    add("Healthy call, count window", [Faster(4.0), Faster(8.0)], field![
        attribute!(Healthy, failure_rate = "50%", window = 100),
        ours::call::<Healthy>(built_with(|it| it.failure_rate(0.5).window(100)));
        [rivals::recloser_call::<Healthy>(), rivals::failsafe_time_window::<Healthy>()]
    ]);
    add("Healthy call, time window", [Faster(2.0); 2], field![
        attribute!(Healthy, failure_rate = "50%", window = "30s"),
        ours::call::<Healthy>(built_with(|it| it.failure_rate(0.5).window(Duration::from_secs(30))));
        [rivals::failsafe_time_window::<Healthy>()]
    ]);
    add("Refusal", [Faster(2.0); 2], field![
        attribute!(Dead, reset = RESET),
        ours::call::<Dead>(built_to_stay_open());
        rivals::sync::<Dead>()
    ]);
    add("Failure and success in turn", [Faster(2.0), Goal::None], field![
        attribute!(InTurn),
        ours::call::<InTurn>(built());
        rivals::sync::<InTurn>()
    ]);
    add("acquire() on a built breaker", [Faster(2.0); 2], field![
        ours::acquire::<Healthy>(built());
        rivals::sync::<Healthy>()
    ]);
    add("acquire() on a static breaker", [Faster(2.0); 2], field![
        ours::acquire::<Healthy>(SHARED.clone());
        rivals::sync::<Healthy>()
    ]);
    add("Count window, 1% failures", [Faster(2.0); 2], field![
        attribute!(Flaky<100>, failure_rate = "50%", window = 100),
        ours::call::<Flaky<100>>(built_with(|it| it.failure_rate(0.5).window(100)));
        [rivals::recloser_call::<Flaky<100>>()]
    ]);
    add("slow_call", [Faster(2.0); 2], field![
        attribute!(Healthy, slow_call = "10s"),
        ours::call::<Healthy>(built_with(|it| it.slow_call(TIMEOUT)));
        [rivals::failsafe_timing_each_call()]
    ]);
    add("64 text keys", [Faster(2.0); 2], keys::contenders::<64>);
    add("10,000 text keys", [Faster(2.0); 2], keys::contenders::<{ keys::MAX_KEYS }>);
    add("Healthy call, 1 KiB value", [Goal::None; 2], field![
        unguarded::<Large>(),
        attribute!(Large),
        ours::call::<Large>(built());
        rivals::sync::<Large>()
    ]);
    add("Async, ready at once", [Faster(3.0), Goal::None], field![
        unguarded_async::<Healthy>(),
        attribute!(async Healthy),
        ours::call_async::<Healthy>(built()),
        ours::layer::<Healthy>(built());
        rivals::asynchronous::<Healthy>()
    ]);
    add("Async refusal", [Faster(2.0); 2], field![
        attribute!(async Dead, reset = RESET),
        ours::call_async::<Dead>(built_to_stay_open()),
        ours::layer::<Dead>(built_to_stay_open());
        rivals::asynchronous::<Dead>()
    ]);
    add("Async timeout and fallback, ready at once", [Faster(2.0), Goal::None], field![
        attribute!(async Healthy, timeout = "10s", fallback = FALLBACK),
        ours::call_async_with_timeout::<Healthy>(built()),
        ours::layer_with_timeout::<Healthy>(built());
        rivals::with_timeout::<Healthy>()
    ]);
    add("Async timeout and fallback, pending once", [Within(1.1), Goal::None], field![
        unguarded_async::<PendingOnce>(),
        attribute!(async PendingOnce, timeout = "10s", fallback = FALLBACK),
        ours::call_async_with_timeout::<PendingOnce>(built()),
        ours::layer_with_timeout::<PendingOnce>(built()),
        rivals::tokio_timeout::<PendingOnce>();
        rivals::with_timeout::<PendingOnce>()
    ]);
    add("Sync timeout", [Faster(3.0), Goal::None], field![
        attribute!(Healthy, timeout = "10s"),
        ours::call_with_timeout::<Healthy>(built());
        [rivals::thread_per_call::<Healthy>()]
    ]);
    add("Layer, built breaker", [Faster(5.0); 2], field![
        ours::layer::<Healthy>(built());
        rivals::layers::<Healthy>()
    ]);
    add("Layer, static breaker", [Faster(5.0); 2], field![
        ours::layer::<Healthy>(SHARED.clone());
        rivals::layers::<Healthy>()
    ]);
    rows
}
