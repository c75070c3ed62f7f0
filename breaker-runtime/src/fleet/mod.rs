//! Shares the state of `fleet` breakers among replicas, through Redis or Valkey.
//!
//! ```no_run
//! use breaker_runtime::{Breaker, circuit_breaker, fleet};
//!
//! #[circuit_breaker(name = "payments", fleet = true)]
//! static PAYMENTS: Breaker;
//!
//! let _fleet = fleet::join("redis://127.0.0.1:6379", "checkout")?;
//! # Ok::<(), fleet::JoinError>(())
//! ```
//!
//! Once a quorum of replicas has opened a circuit, all open. They send one probe between them for
//! each wait, and its success closes all. No call waits for the network, and whenever the server is
//! away each replica acts alone.

mod inbox;
mod names;
mod record;
mod server;
#[cfg(test)]
mod tests;
mod tie;
mod worker;

use crate::observe::Subscription;
use crate::registry::instance::Registry;
use inbox::Inbox;
use names::Id;
use server::Server;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::{error, fmt};
use worker::Worker;

static JOINED: AtomicBool = AtomicBool::new(false);

/// Joins the replicas that use this server and namespace, with a quorum of 2.
///
/// It returns at once, needs no runtime, and connects in the background. The URL is
/// `redis://[user:password@]host[:port][/db]`, or `rediss://` for TLS.
///
/// # Errors
///
/// The URL is bad, or the process is already in a fleet.
pub fn join(url: &str, namespace: &str) -> Result<Fleet, JoinError> {
    join_with_quorum(url, namespace, 2)
}

/// As [`join`], but all open once `quorum` replicas have. Give every replica the same number.
///
/// # Errors
///
/// Those of [`join`], or the quorum is zero.
pub fn join_with_quorum(url: &str, namespace: &str, quorum: u32) -> Result<Fleet, JoinError> {
    if quorum == 0 {
        return Err(JoinError::ZeroQuorum);
    }
    // The client's own error may quote the URL, and with it the password.
    let server = Server::new(url, namespace).map_err(|_| JoinError::BadUrl)?;
    if JOINED.swap(true, SeqCst) {
        return Err(JoinError::AlreadyJoined);
    }

    let inbox = Arc::new(Inbox::default());
    let listening = Registry::global().listeners.add({
        let inbox = Arc::clone(&inbox);
        move |event| inbox.changed(Id { name: event.name.clone(), key: event.key.clone() })
    });
    let worker = Worker::new(Arc::clone(&inbox), quorum);
    let worker = spawn(move || worker.run(&server));
    Ok(Fleet { inbox, worker: Some(worker), _listening: listening })
}

fn spawn(work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    thread::Builder::new()
        .name("breaker-fleet".into())
        .spawn(work)
        .expect("a thread can be started")
}

/// Keeps the process in its fleet.
///
/// Dropping it leaves: each circuit keeps its state and acts alone. The drop waits for a command or
/// a connection attempt that is under way.
#[must_use = "the process leaves the fleet when this is dropped"]
pub struct Fleet {
    inbox: Arc<Inbox>,
    worker: Option<JoinHandle<()>>,
    _listening: Subscription,
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.inbox.close();
        // A listener may drop the guard on the worker's own thread.
        if let Some(worker) =
            self.worker.take_if(|worker| worker.thread().id() != thread::current().id())
        {
            let _ = worker.join();
        }
        JOINED.store(false, SeqCst);
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Fleet").finish_non_exhaustive()
    }
}

/// Why the process did not join. It never quotes the URL, which may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JoinError {
    /// The URL is not one of a Redis server.
    BadUrl,
    /// The guard of an earlier join still lives.
    AlreadyJoined,
    /// The quorum is zero.
    ZeroQuorum,
}

impl fmt::Display for JoinError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::BadUrl => {
                "the fleet's URL is bad; write `redis://[user:password@]host[:port][/db]`, or `rediss://` for TLS"
            }
            Self::AlreadyJoined => "this process is already in a fleet; drop that guard first",
            Self::ZeroQuorum => "a fleet's quorum must be at least 1",
        })
    }
}

impl error::Error for JoinError {}
