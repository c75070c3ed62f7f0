//! The sync timeout. A thread cannot be interrupted, so the body runs on a worker thread while its
//! caller waits.

use super::context::CallerContext;
use super::pool::{self, SPIN_TIME};
use super::sleep::SandboxedDeadline;
use crate::call::nesting::StackCopy;
use crate::circuit::{Abandoned, Circuit};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

/// Why a body gave no value.
#[derive(Clone, Copy, Debug)]
pub enum NoValue {
    TimedOut,
    /// The deadline came before the body could start, which says nothing about the dependency.
    StartedTooLate,
    /// The system refused a thread or a runtime, so the body never started.
    NotStarted,
}

/// Gives the body's value. If the body panics, the panic resumes here.
pub fn run<R: Send + 'static>(
    circuit: &Circuit,
    timeout: Duration,
    body: impl FnOnce() -> R + Send + 'static,
) -> Result<R, NoValue> {
    let job = Arc::new(Job {
        progress: Mutex::new(Progress::Queued),
        changed: Condvar::new(),
        deadline: Instant::now() + timeout,
    });
    let sandboxed = SandboxedDeadline::after(timeout);
    let context = CallerContext::capture().ok_or(NoValue::NotStarted)?;
    let while_caller_waits = Arc::new(());
    let stack = StackCopy::capture(&Arc::downgrade(&while_caller_waits));
    let workers_job = Arc::clone(&job);
    let work = move |become_idle: &mut dyn FnMut()| {
        workers_job.work(stack, || context.enter(body), become_idle);
    };
    pool::start(Box::new(work)).map_err(|_| NoValue::NotStarted)?;

    let (result, stack) = job.wait(circuit, &sandboxed)?;
    stack.write_back();
    Ok(result.unwrap_or_else(|panic| resume_unwind(panic)))
}

struct Job<R> {
    progress: Mutex<Progress<R>>,
    changed: Condvar,
    deadline: Instant,
}

enum Progress<R> {
    Queued,
    Running,
    Finished(thread::Result<R>, StackCopy),
    /// The caller has left. A body that had started is counted as abandoned until it ends.
    CallerLeft {
        still_running: Option<Abandoned>,
    },
}

impl<R: Send + 'static> Job<R> {
    /// The caller's side.
    fn wait(
        self: &Arc<Self>,
        circuit: &Circuit,
        sandboxed: &SandboxedDeadline,
    ) -> Result<(thread::Result<R>, StackCopy), NoValue> {
        let (waker, spin_until) = (Waker::from(Arc::clone(self)), Instant::now() + SPIN_TIME);
        loop {
            let (mut progress, now) = (self.progress(), Instant::now());
            let expired = now >= self.deadline || sandboxed.has_passed(&waker);
            match std::mem::replace(&mut *progress, Progress::CallerLeft { still_running: None }) {
                Progress::Finished(result, stack) => return Ok((result, stack)),
                Progress::Running if expired => {
                    *progress =
                        Progress::CallerLeft { still_running: Some(circuit.abandon_body()) };
                    return Err(NoValue::TimedOut);
                }
                _ if now >= self.deadline => return Err(NoValue::StartedTooLate),
                // A test has moved its clock, and must not depend on how quick the worker was.
                _ if expired => return Err(NoValue::TimedOut),
                unfinished => *progress = unfinished,
            }
            if now < spin_until {
                drop(progress);
                thread::yield_now();
            } else {
                drop(self.changed.wait_timeout(progress, self.deadline - now));
            }
        }
    }

    /// The worker's side. A body never starts after its deadline.
    fn work(&self, mut stack: StackCopy, body: impl FnOnce() -> R, become_idle: &mut dyn FnMut()) {
        match &mut *self.progress() {
            progress @ Progress::Queued if Instant::now() < self.deadline => {
                *progress = Progress::Running;
            }
            _ => return,
        }
        let result = stack.enter(|| catch_unwind(AssertUnwindSafe(body)));
        let mut progress = self.progress();
        if let Progress::CallerLeft { still_running } = &mut *progress {
            *still_running = None;
            return;
        }
        become_idle();
        *progress = Progress::Finished(result, stack);
        drop(progress);
        self.changed.notify_one();
    }

    fn progress(&self) -> MutexGuard<'_, Progress<R>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A sandbox wakes the job when its clock moves.
impl<R: Send + 'static> Wake for Job<R> {
    fn wake(self: Arc<Self>) {
        // Taking the lock makes sure that the caller is not between its check and its sleep.
        let _progress = self.progress();
        self.changed.notify_one();
    }
}
