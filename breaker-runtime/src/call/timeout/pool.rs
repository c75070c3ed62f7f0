//! The worker threads for sync bodies that have a timeout.
//!
//! A job gets an idle thread or a new one, and never waits in a queue. Tokio's blocking pool does
//! not fit: if the system refuses it a thread, it panics or queues the job behind hung ones.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// An idle worker exits after this long.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

/// Waking a thread on an idle core can take this long. So a caller and a worker each stay awake
/// for this long before they sleep, in case the other is quick.
pub const SPIN_TIME: Duration = Duration::from_micros(60);

/// A job calls its argument just before it wakes its caller. The worker is then listed as idle, so
/// that the caller's next job finds it.
type Job = Box<dyn FnOnce(&mut dyn FnMut()) + Send>;

/// The idle workers. The last one is used first, so that the others can reach `KEEP_ALIVE`.
fn idle_workers() -> MutexGuard<'static, Vec<(ThreadId, Sender<Job>)>> {
    static IDLE: Mutex<Vec<(ThreadId, Sender<Job>)>> = Mutex::new(Vec::new());
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Fails if the system refuses a new thread. The job is then dropped without running.
pub fn start(mut job: Job) -> io::Result<()> {
    let idle = idle_workers().pop();
    if let Some((_, worker)) = idle {
        // The send fails if that worker has died, as it does when a `Drop` of the user's panics.
        match worker.send(job) {
            Ok(()) => return Ok(()),
            Err(unsent) => job = unsent.0,
        }
    }
    let builder = thread::Builder::new().name("breaker-worker".to_owned());
    builder.stack_size(stack_size()).spawn(move || work(job)).map(drop)
}

fn work(first: Job) {
    let (id, (sender, jobs)) = (thread::current().id(), mpsc::channel());
    let mut next = Some(first);
    while let Some(job) = next {
        let mut unlisted = Some((id, sender.clone()));
        let mut become_idle = || idle_workers().extend(unlisted.take());
        job(&mut become_idle);
        become_idle();
        next = wait_for_job(id, &jobs);
    }
}

fn wait_for_job(id: ThreadId, jobs: &Receiver<Job>) -> Option<Job> {
    let idle_since = Instant::now();
    while idle_since.elapsed() < SPIN_TIME {
        match jobs.try_recv() {
            Ok(job) => return Some(job),
            Err(_) => thread::yield_now(),
        }
    }
    if let Ok(job) = jobs.recv_timeout(KEEP_ALIVE) {
        return Some(job);
    }
    let mut idle = idle_workers();
    let Some(position) = idle.iter().position(|(worker, _)| *worker == id) else {
        // A caller has just taken this worker off the list, so its job is on the way.
        drop(idle);
        return jobs.recv().ok();
    };
    idle.remove(position);
    None
}

/// As much as a main thread usually has, since a body may have been written for one.
fn stack_size() -> usize {
    let asked = std::env::var("RUST_MIN_STACK").ok().and_then(|bytes| bytes.parse().ok());
    asked.unwrap_or(0).max(8 << 20)
}
