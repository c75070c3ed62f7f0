//! The sync timeout. A thread cannot be interrupted, so the body runs on a pooled one.

use super::context::CallerContext;
use super::runtime;
use super::timer::SandboxedDeadline;
use crate::circuit::BreakerCore;
use crate::sync::{Mutex, lock};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar};
use std::task::{Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

/// Waking a sleeping caller takes about this long, so for this long it stays awake.
const SPIN_TIME: Duration = Duration::from_micros(15);

/// The body's value, or `None` once `timeout` has passed. A panic in the body resumes here.
pub fn run<R: Send + 'static>(
    core: &Arc<BreakerCore>,
    timeout: Duration,
    body: impl FnOnce() -> R + Send + 'static,
) -> Option<R> {
    let deadline = Instant::now() + timeout;
    let sandboxed = SandboxedDeadline::after(timeout);
    let job =
        Arc::new(Job { progress: Mutex::new(Progress::Queued), changed: Condvar::new(), deadline });
    let (theirs, (context, _while_waiting)) = (Arc::clone(&job), CallerContext::capture());
    runtime::handle().spawn_blocking(move || theirs.work(|| context.enter(body)));

    let waker = Waker::from(Arc::clone(&job));
    loop {
        let mut progress = lock(&job.progress);
        let left = deadline.saturating_duration_since(Instant::now());
        let expired = left.is_zero() || sandboxed.has_passed(&waker);
        match std::mem::replace(&mut *progress, Progress::Over) {
            Progress::Finished(result) => {
                drop(progress);
                return Some(result.unwrap_or_else(|panic| resume_unwind(panic)));
            }
            Progress::Running if expired => {
                core.flags.add_abandoned();
                *progress = Progress::Abandoned(Arc::clone(core));
                return None;
            }
            _ if expired => return None,
            unfinished => *progress = unfinished,
        }
        if (..SPIN_TIME).contains(&timeout.saturating_sub(left)) {
            drop(progress);
            thread::yield_now();
        } else {
            drop(job.changed.wait_timeout(progress, left));
        }
    }
}

enum Progress<R> {
    Queued,
    Running,
    Finished(thread::Result<R>),
    /// Still running, and counted against this breaker until it ends.
    Abandoned(Arc<BreakerCore>),
    Over,
}

struct Job<R> {
    progress: Mutex<Progress<R>>,
    changed: Condvar,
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
            Progress::Abandoned(core) => core.flags.remove_abandoned(),
            _ => self.changed.notify_one(),
        }
    }
}

/// A sandbox's clock has moved.
impl<R> Wake for Job<R> {
    fn wake(self: Arc<Self>) {
        let _caller_is_not_checking = lock(&self.progress);
        self.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_past_its_deadline_does_not_start_though_its_caller_has_not_yet_noticed() {
        let (progress, deadline) = (Mutex::new(Progress::Queued), Instant::now() - SPIN_TIME);
        let mut started = false;
        Job { progress, changed: Condvar::new(), deadline }.work(|| started = true);
        assert!(!started);
    }
}
