//! Timeouts in a process that is short of threads or file descriptors.

use crate::support::*;
use breaker_runtime::{Breaker, State};
use rlimit::Resource;

/// Runs `body` with a lower limit on `resource`.
fn limited<T>(resource: Resource, limit: u64, body: impl FnOnce() -> T) -> T {
    let (soft, hard) = resource.get().unwrap();
    resource.set(limit, hard).unwrap();
    let value = body();
    resource.set(soft, hard).unwrap();
    value
}

/// Leaves no address space for a thread's stack. Unlike a limit on threads, this binds root too.
fn without_threads<T>(body: impl FnOnce() -> T) -> T {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:")).unwrap();
    let kibibytes: u64 = size.trim_end_matches("kB").trim().parse().unwrap();
    limited(Resource::AS, (kibibytes + 1024) << 10, body)
}

fn sync_call(db: &Breaker) -> Result<(), breaker_runtime::Cause<&'static str>> {
    db.guard().timeout(PATIENCE).call(|| Ok(()))
}

#[test]
fn a_body_without_a_file_descriptor_is_saturated_and_the_next_call_works() {
    in_own_process(&[], || {
        let (_isolated, db) = (isolate(), breaker(|b| b.max_failures(1).max_concurrent(1)));
        for limit in 3..6 {
            assert!(stopped(limited(Resource::NOFILE, limit, || sync_call(&db))).is_saturated());
        }
        assert_eq!(sync_call(&db), Ok(()));
        assert_eq!(totals(&db), "successes=1 rejections=3");
    });
}

#[test]
fn a_probe_without_a_thread_is_saturated_and_the_next_call_probes() {
    in_own_process(&[], || {
        // Inside a runtime, the worker is the only thread that a call needs.
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let _entered = runtime.enter();
        let (clock, db) = (stop_clock(), breaker(|b| b.reset(secs(1))));
        db.trip();
        clock.advance(secs(1));
        assert!(stopped(without_threads(|| sync_call(&db))).is_saturated());
        assert_eq!((sync_call(&db), db.state()), (Ok(()), State::Closed));
    });
}

#[test]
fn a_future_times_out_although_no_timer_thread_can_start() {
    in_own_process(&[], || {
        let db = named("db");
        let hang = || db.guard().timeout(ms(30)).call_async(std::future::pending::<Reply>());
        assert!(stopped(without_threads(|| futures::executor::block_on(hang()))).is_timeout());
        assert!(stopped(futures::executor::block_on(hang())).is_timeout());
    });
}
