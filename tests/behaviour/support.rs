//! Steps that many tests take. No wait here is unbounded.
#![allow(dead_code, reason = "each binary and set of features uses its own part")]

use breaker_runtime::{Breaker, BreakerError, Builder, Cause, State};
use std::future::pending;
use std::pin::Pin;
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

pub const NANO: Duration = Duration::from_nanos(1);
pub const HOUR: Duration = secs(3600);
/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = secs(10);

pub type Reply = Result<(), &'static str>;
pub const DOWN: Reply = Err("down");

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn breaker(settings: impl FnOnce(Builder) -> Builder) -> Breaker {
    settings(Breaker::builder("db")).build().unwrap()
}

pub fn named(name: &str) -> Breaker {
    Breaker::builder(name).build().unwrap()
}

#[track_caller]
pub fn succeed(breaker: &Breaker, times: u32) {
    for _ in 0..times {
        assert_eq!(breaker.call(|| Reply::Ok(())), Ok(()));
    }
}

#[track_caller]
pub fn fail(breaker: &Breaker, times: u32) {
    for _ in 0..times {
        assert_eq!(breaker.call(|| DOWN), Err(Cause::Failed("down")));
    }
}

#[track_caller]
pub fn ignore(breaker: &Breaker) {
    assert_eq!(breaker.guard().ignore(|_: &&str| true).call(|| DOWN), Err(Cause::Failed("down")));
}

/// Each of these failures must be let in, and the last must open the circuit.
#[track_caller]
pub fn assert_opens_on(breaker: &Breaker, failures: u32) {
    fail(breaker, failures);
    assert_eq!(breaker.state(), State::Open);
}

#[track_caller]
pub fn stopped<T: std::fmt::Debug, E: std::fmt::Debug>(got: Result<T, Cause<E>>) -> BreakerError {
    match got {
        Err(Cause::Breaker(error)) => error,
        other => panic!("the breaker did not stop the call: {other:?}"),
    }
}

#[track_caller]
pub fn refusal(breaker: &Breaker) -> BreakerError {
    stopped(breaker.call(|| -> Reply { panic!("a refused body ran") }))
}

#[track_caller]
pub fn wait_left(breaker: &Breaker) -> Duration {
    refusal(breaker).retry_after().expect("the circuit is waiting")
}

/// The totals that are not zero, as in `"successes=2 opened=1"`.
pub fn totals(breaker: &Breaker) -> String {
    let seen = breaker.snapshot();
    let all = [
        ("successes", seen.successes),
        ("failures", seen.failures),
        ("timeouts", seen.timeouts),
        ("ignored", seen.ignored),
        ("cancelled", seen.cancelled),
        ("rejections", seen.rejections),
        ("fallbacks", seen.fallbacks),
        ("opened", seen.opened),
    ];
    let shown = all.iter().filter(|(_, total)| *total > 0);
    shown.map(|(name, total)| format!("{name}={total}")).collect::<Vec<_>>().join(" ")
}

pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

#[track_caller]
pub fn at_once<F: Future>(future: F) -> F::Output {
    let Poll::Ready(output) = poll_once(std::pin::pin!(future)) else { panic!("not ready") };
    output
}

#[track_caller]
pub fn started<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    assert!(poll_once(future.as_mut()).is_pending(), "the call is already over");
    future
}

/// An admitted call that never ends.
#[track_caller]
pub fn hung_call(breaker: &Breaker) -> impl Future {
    started(breaker.call_async(pending::<Reply>()))
}

/// Panics without the hook, which is slow to print a backtrace.
pub fn bug<T>() -> T {
    std::panic::resume_unwind(Box::new("bug"))
}

#[track_caller]
pub fn assert_unwinds<T>(body: impl FnOnce() -> T) {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).err();
    assert_eq!(panic.expect("the panic was swallowed").downcast_ref(), Some(&"bug"));
}

#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(ms(1));
    }
}

/// Runs `body` on another thread, so that a deadlock fails the test.
#[track_caller]
pub fn within_patience<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> T {
    let thread = std::thread::spawn(body);
    until(|| thread.is_finished());
    thread.join().unwrap()
}

/// Holds threads until it is released.
#[derive(Clone, Default)]
pub struct Latch(Arc<(Mutex<bool>, Condvar)>);

impl Latch {
    pub fn wait(&self) {
        let (released, changed) = &*self.0;
        drop(changed.wait_timeout_while(released.lock().unwrap(), 3 * PATIENCE, |open| !*open));
    }

    pub fn release(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }
}

/// Runs `body` in a new process of the calling test, which must exit in time.
pub fn in_own_process(variables: &[(&str, &str)], body: impl FnOnce()) {
    const MARK: &str = "IN_OWN_PROCESS";
    if std::env::var_os(MARK).is_some() {
        return body();
    }
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact", "--include-ignored"])
        .env(MARK, "1")
        .envs(variables.iter().copied())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    until(|| child.try_wait().unwrap().is_some());
    let report = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}

/// Keeps other tests, and the metrics thread, away from this one's breakers where that can be done.
#[must_use]
pub fn isolate() -> impl Sized {
    #[cfg(feature = "test-util")]
    return breaker_runtime::testing::sandbox();
    #[cfg(not(feature = "test-util"))]
    "nothing to hold"
}

/// Stops this thread's clock: by a sandbox, or else by pausing tokio.
#[cfg(feature = "test-util")]
pub fn stop_clock() -> breaker_runtime::testing::Sandbox {
    breaker_runtime::testing::sandbox()
}

#[cfg(all(feature = "tokio", not(feature = "test-util")))]
pub fn stop_clock() -> PausedClock {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = Box::leak(Box::new(builder.enable_time().start_paused(true).build().unwrap()));
    PausedClock { _entered: runtime.enter(), runtime }
}

pub struct PausedClock {
    runtime: &'static tokio::runtime::Runtime,
    _entered: tokio::runtime::EnterGuard<'static>,
}

impl PausedClock {
    pub fn advance(&self, duration: Duration) {
        self.runtime.block_on(tokio::time::advance(duration));
    }
}

/// Leaves one more body of `breaker` running past its 5 s timeout, until `latch` is released.
#[cfg(all(feature = "tokio", feature = "test-util"))]
#[track_caller]
pub fn strand(breaker: &Breaker, latch: &Latch) {
    let latch = latch.clone();
    let got = breaker.guard().timeout(secs(5)).call(move || {
        breaker_runtime::testing::SandboxHandle::current().unwrap().advance(secs(5));
        latch.wait();
        Reply::Ok(())
    });
    assert!(stopped(got).is_timeout());
}

/// A call whose error `success_if` matches.
#[track_caller]
pub fn accept(breaker: &Breaker) {
    let got = breaker.guard().success_if(|_: &&str| true).call(|| DOWN);
    assert_eq!(got, Err(Cause::Failed("down")));
}
