//! Replicas in processes of their own, against servers that each test starts on loopback:
//! `cargo test -p breaker-tests --test fleet -- --include-ignored`.
//!
//! Set `REDIS_SERVER` to test another program than `redis-server`, such as `valkey-server`.
#![cfg(all(unix, feature = "redis", feature = "serde", feature = "tracing"))]

mod failover;
mod faults;
mod joining;
mod permissions;
mod records;
mod sharing;
mod support;
mod turns;

/// Each replica is this binary again, told to run only this.
#[test]
#[ignore = "the other tests run this as a child process"]
fn replica() {
    support::serve_if_replica();
}
