//! Isolated breakers and a fake clock for tests.
//!
//! ```
//! use breaker_runtime::{circuit_breaker, testing};
//! use std::time::Duration;
//!
//! #[circuit_breaker(max_failures = 1, reset = "1h")]
//! fn ping(up: bool) -> Result<(), String> {
//!     if up { Ok(()) } else { Err("down".into()) }
//! }
//!
//! let sandbox = testing::sandbox();
//! assert!(ping(false).is_err());
//! assert!(ping(true).is_err());
//! sandbox.advance(Duration::from_secs(3600));
//! assert!(ping(true).is_ok());
//! ```

use crate::registry::instance::{Registry, sandboxed};
use crate::time::fake::{self, FakeClock};
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

/// Puts this thread in a new sandbox, until the result is dropped. There it has fresh copies of all
/// declared breakers, its own registry, and a clock that stands still.
pub fn sandbox() -> Sandbox {
    SandboxHandle { registry: Arc::default(), clock: Arc::new(FakeClock::starting_now()) }.enter()
}

/// Keeps this thread in a sandbox. Dropping it restores what was there before.
#[derive(Debug)]
#[must_use = "the sandbox ends when this is dropped"]
pub struct Sandbox {
    handle: SandboxHandle,
    outer: Option<SandboxHandle>,
    on_this_thread: PhantomData<std::sync::MutexGuard<'static, ()>>,
}

impl Sandbox {
    /// Moves the clock forward. Waits, windows, `slow_call` and timeouts all follow it.
    pub fn advance(&self, duration: Duration) {
        self.handle.advance(duration);
    }

    /// A handle that lets other threads enter this sandbox.
    #[must_use]
    pub fn handle(&self) -> SandboxHandle {
        self.handle.clone()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        SandboxHandle::install(self.outer.take());
    }
}

/// A reference to a sandbox, which any thread can use to enter it.
#[derive(Clone, Debug)]
pub struct SandboxHandle {
    registry: Arc<Registry>,
    clock: Arc<FakeClock>,
}

impl SandboxHandle {
    /// The sandbox that this thread is in.
    #[must_use]
    pub fn current() -> Option<Self> {
        Some(Self { registry: sandboxed::current()?, clock: fake::current()? })
    }

    /// Puts this thread in the sandbox until the result is dropped.
    pub fn enter(&self) -> Sandbox {
        Sandbox {
            handle: self.clone(),
            outer: Self::install(Some(self.clone())),
            on_this_thread: PhantomData,
        }
    }

    /// Puts this thread in the sandbox for the rest of its life. Call it from a runtime's
    /// `on_thread_start`.
    pub fn adopt_thread(&self) {
        Self::install(Some(self.clone()));
    }

    /// Moves the clock, as [`Sandbox::advance`] does.
    pub fn advance(&self, duration: Duration) {
        self.clock.advance(duration);
    }

    fn install(sandbox: Option<Self>) -> Option<Self> {
        let (registry, clock) = sandbox.map(|sandbox| (sandbox.registry, sandbox.clock)).unzip();
        let (registry, clock) = (sandboxed::replace(registry), fake::replace(clock));
        Some(Self { registry: registry?, clock: clock? })
    }
}
