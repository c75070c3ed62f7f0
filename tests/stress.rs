//! Behaviour that takes many threads, a process of its own or a second of real time.
#![cfg(all(feature = "tokio", feature = "test-util"))]

#[path = "behaviour/support.rs"]
mod support;

use breaker_runtime::testing::{SandboxHandle, sandbox};
use breaker_runtime::{Breaker, State, circuit_breaker};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Barrier, mpsc};
use std::thread;
use support::*;

/// Runs `body` on that many threads at once, in this thread's sandbox.
fn together<T: Send>(threads: usize, body: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, sandbox, body) = (&Barrier::new(threads), &SandboxHandle::current(), &body);
    thread::scope(|scope| {
        let spawn = |index| {
            scope.spawn(move || {
                let _entered = sandbox.as_ref().map(SandboxHandle::enter);
                start.wait();
                body(index)
            })
        };
        let running: Vec<_> = (0..threads).map(spawn).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn of_1000_threads_arriving_as_the_wait_ends_exactly_one_runs() {
    let (sandbox, db) = (sandbox(), named("db"));
    db.trip();
    sandbox.advance(secs(30));
    let permits = together(1000, |_| db.acquire());
    assert_eq!(permits.iter().flatten().count(), 1);
    assert_eq!(totals(&db), "rejections=999 opened=1");
}

#[test]
fn of_1000_tasks_arriving_as_the_wait_ends_exactly_one_runs() {
    #[circuit_breaker(timeout = "1h")]
    async fn hang(runs: &AtomicU64) -> Result<(), String> {
        runs.fetch_add(1, SeqCst);
        std::future::pending().await
    }
    static RUNS: AtomicU64 = AtomicU64::new(0);
    let sandbox = sandbox();
    let (db, handle) = (breaker_runtime::registry::get("hang").unwrap(), sandbox.handle());
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(4).enable_time().on_thread_start(move || handle.adopt_thread());
    let runtime = builder.build().unwrap();
    db.trip();
    sandbox.advance(secs(30));
    (0..1000).for_each(|_| drop(runtime.spawn(hang(&RUNS))));
    until(|| db.snapshot().rejections + RUNS.load(SeqCst) == 1000);
    assert_eq!(RUNS.load(SeqCst), 1);
}

#[test]
fn all_of_300_stranded_callers_return_and_the_circuit_then_closes() {
    #[circuit_breaker(max_failures = 300, reset = "50ms")]
    static TAX: Breaker;
    #[circuit_breaker(breaker = TAX, timeout = "500ms")]
    fn rate(latch: Option<Latch>) -> std::io::Result<()> {
        latch.inspect(Latch::wait);
        Ok(())
    }
    let latch = Latch::default();
    let hang = latch.clone();
    let errors = within_patience(move || together(300, |_| rate(Some(hang.clone())).unwrap_err()));
    assert!(errors.iter().all(|error| error.kind() == std::io::ErrorKind::TimedOut));
    assert_eq!(totals(&TAX), "failures=300 timeouts=300 opened=1");

    until(|| rate(None).is_ok());
    assert_eq!(TAX.state(), State::Closed);
    assert!(TAX.snapshot().abandoned > 0);
    latch.release();
    until(|| TAX.snapshot().abandoned == 0);
}

#[test]
fn at_1024_abandoned_bodies_calls_are_refused_and_other_breakers_run() {
    let (_sandbox, latch) = (sandbox(), Latch::default());
    let db = breaker(|b| b.max_failures(5000));
    (0..1024).for_each(|_| strand(&db, &latch));
    assert!(refusal(&db).is_saturated());
    assert_eq!(named("other").guard().timeout(PATIENCE).call(|| Reply::Ok(())), Ok(()));
    latch.release();
    until(|| db.snapshot().abandoned == 0);
    succeed(&db, 1);
}

#[test]
fn hung_keys_use_up_only_their_own_share_of_abandoned_bodies() {
    let (_sandbox, latch) = (sandbox(), Latch::default());
    let db = breaker(|b| b.max_failures(5000).max_keys(3));
    (0..1023).for_each(|_| strand(&db.for_key("hung"), &latch));
    strand(&db.for_key("hung once"), &latch);
    (0..9).for_each(|key| succeed(&db.for_key(key), 1));
    succeed(&db.for_key("hung once"), 1);
    assert!(refusal(&db.for_key("hung")).is_saturated());
    latch.release();
}

#[test]
fn a_hung_body_delays_neither_a_runtimes_end_nor_the_exit() {
    in_own_process(&[], || {
        let _sandbox = sandbox();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(async { strand(&named("db"), &Latch::default()) });
    });
}

#[test]
fn racing_transitions_are_heard_as_one_unbroken_chain() {
    let (_sandbox, db) = (sandbox(), named("db"));
    let (sender, heard) = mpsc::channel();
    db.on_transition(move |event| sender.send((event.from, event.to)).unwrap()).detach();
    together(4, |_| {
        for _ in 0..2000 {
            db.trip();
            db.close();
        }
    });
    let changes = 2 * db.snapshot().opened;
    drop(db);
    // The listener goes with the breaker, once the last change is delivered.
    let chain: Vec<(State, State)> =
        std::iter::from_fn(|| heard.recv_timeout(PATIENCE).ok()).collect();
    assert_eq!(chain.len() as u64, changes);
    assert!(chain.windows(2).all(|pair| pair[0].1 == pair[1].0));
}

#[cfg(feature = "serde")]
#[test]
fn reconfiguring_under_load_loses_no_count_and_strands_no_slot() {
    let (_sandbox, db) = (sandbox(), breaker(|b| b.max_failures(1000)));
    let configure = |options: &str| {
        let overrides = toml::from_str(&format!("db = {{ {options} }}")).unwrap();
        breaker_runtime::registry::configure(&overrides).unwrap();
    };
    let settings = ["max_concurrent = 2", "", "failure_rate = '100%'", "max_keys = 1"];
    let [successes, failures, rejections, rounds] = [(); 4].map(|()| AtomicU64::new(0));
    let start = std::time::Instant::now();
    together(5, |index| {
        let mut calls = 0;
        while rounds.load(SeqCst) < 200 && start.elapsed() < 3 * PATIENCE {
            calls += 1;
            if index == 0 {
                configure(settings[rounds.fetch_add(1, SeqCst) as usize % settings.len()]);
                thread::yield_now();
                continue;
            }
            let circuit = if calls % 2 == 0 { db.clone() } else { db.for_key(calls % 3) };
            let total = match circuit.call(|| if calls % 5 == 0 { DOWN } else { Ok(()) }) {
                Ok(()) => &successes,
                Err(breaker_runtime::Cause::Failed(_)) => &failures,
                Err(_) => &rejections,
            };
            total.fetch_add(1, SeqCst);
        }
    });
    let seen = db.snapshot();
    let counted = [successes, failures, rejections].map(AtomicU64::into_inner);
    assert_eq!([seen.successes, seen.failures, seen.rejections], counted);
    configure("max_concurrent = 2");
    db.close();
    let permits = [(); 3].map(|()| db.acquire());
    assert_eq!(permits.iter().flatten().count(), 2);
}

#[cfg(feature = "metrics")]
#[test]
fn a_recorder_installed_after_the_first_call_gets_every_count_unasked() {
    in_own_process(&[], || {
        let db = named("db");
        succeed(&db, 3);
        let recorder = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder();
        let (recorder, line) = (recorder.unwrap(), r#"{breaker="db",outcome="success"} 3"#);
        until(|| recorder.render().contains(line));
    });
}
