//! The sync timeout. A thread cannot be interrupted, so the body runs on a pooled one.

use super::background;
use super::scope::{self, Entry};
use super::timer::SandboxedDeadline;
use crate::shared::Shared;
use crate::sync::{Mutex, lock};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use tokio::runtime::Handle;

/// Waking a parked caller takes about this long, so for this long it does not park.
const QUICK: Duration = Duration::from_micros(15);

/// The body's value, or `None` once `timeout` has passed. A panic in the body resumes here.
pub fn run<R: Send + 'static>(
    shared: &Arc<Shared>,
    timeout: Duration,
    body: impl FnOnce() -> R + Send + 'static,
) -> Option<R> {
    let deadline = Instant::now() + timeout;
    let sandboxed = SandboxedDeadline::after(timeout);
    let job = Arc::new(Job {
        progress: Mutex::new(Progress::Queued),
        caller: thread::current(),
        deadline,
    });
    let (theirs, surroundings) = (Arc::clone(&job), Surroundings::capture());
    background::runtime().spawn_blocking(move || theirs.work(|| surroundings.enter(body)));

    let waker = Waker::from(Arc::clone(&job));
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        let expired = left.is_zero() || sandboxed.has_passed(&waker);
        let mut progress = lock(&job.progress);
        match std::mem::replace(&mut *progress, Progress::Over) {
            Progress::Finished(result) => {
                drop(progress);
                return Some(result.unwrap_or_else(|panic| resume_unwind(panic)));
            }
            Progress::Running if expired => {
                shared.gate.add_abandoned();
                *progress = Progress::Abandoned(Arc::clone(shared));
                return None;
            }
            _ if expired => return None,
            unfinished => *progress = unfinished,
        }
        drop(progress);
        if timeout.saturating_sub(left) < QUICK {
            thread::yield_now();
        } else {
            thread::park_timeout(left);
        }
    }
}

enum Progress<R> {
    Queued,
    Running,
    Finished(thread::Result<R>),
    /// Still running, and counted against this breaker until it ends.
    Abandoned(Arc<Shared>),
    Over,
}

struct Job<R> {
    progress: Mutex<Progress<R>>,
    caller: Thread,
    deadline: Instant,
}

impl<R> Job<R> {
    fn work(&self, body: impl FnOnce() -> R) {
        match &mut *lock(&self.progress) {
            progress @ Progress::Queued if self.deadline.elapsed().is_zero() => {
                *progress = Progress::Running
            }
            _ => return,
        }
        let result = catch_unwind(AssertUnwindSafe(body));
        let before = std::mem::replace(&mut *lock(&self.progress), Progress::Finished(result));
        match before {
            Progress::Abandoned(shared) => shared.gate.remove_abandoned(),
            _ => self.caller.unpark(),
        }
    }
}

impl<R> Wake for Job<R> {
    fn wake(self: Arc<Self>) {
        self.caller.unpark();
    }
}

/// What the body would have found on the caller's thread.
struct Surroundings {
    scope: Vec<Entry>,
    tokio: Option<Handle>,
    #[cfg(feature = "tracing")]
    tracing: (tracing::Dispatch, tracing::Span),
    #[cfg(feature = "test-util")]
    sandbox: Option<crate::testing::SandboxHandle>,
}

impl Surroundings {
    fn capture() -> Self {
        Self {
            scope: scope::entries(),
            tokio: Handle::try_current().ok(),
            #[cfg(feature = "tracing")]
            tracing: (tracing::dispatcher::get_default(Clone::clone), tracing::Span::current()),
            #[cfg(feature = "test-util")]
            sandbox: crate::testing::SandboxHandle::current(),
        }
    }

    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        let _scope: Vec<scope::Entered> = self.scope.into_iter().map(Entry::enter).collect();
        let _tokio = self.tokio.as_ref().map(Handle::enter);
        #[cfg(feature = "tracing")]
        let _dispatch = tracing::dispatcher::set_default(&self.tracing.0);
        #[cfg(feature = "tracing")]
        let _span = self.tracing.1.entered();
        #[cfg(feature = "test-util")]
        let _sandbox = self.sandbox.as_ref().map(crate::testing::SandboxHandle::enter);
        body()
    }
}
