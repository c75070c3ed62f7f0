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
//! Once a quorum of replicas has opened a circuit, all open. Together they send one probe for each
//! wait, and its success closes them all. No call waits for the network, and whenever the server is
//! away each replica acts alone. The [manual](crate::guide::fleet) has the details.

mod error;
mod inbox;
mod log;
mod protocol;
mod server;
#[cfg(test)]
mod simulation;
mod sync_loop;

pub use error::JoinError;

use crate::breaker::FLEET_CONNECTED;
use crate::circuit::{Circuit, ON_GATE_CHANGE};
use crate::registry;
use crate::time::clock;
use inbox::Inbox;
use protocol::{MAX_NUMBER, Replica};
use server::{Address, Connector, Names};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io, process, thread};
use sync_loop::SyncLoop;

/// Joins the replicas that use this server and namespace, with a quorum of 2.
///
/// It returns at once, needs no runtime, and connects in the background.
///
/// | Server | URL |
/// | --- | --- |
/// | One server | `redis://[user:password@]host[:port][/db]` |
/// | A cluster | The same, with any of its nodes: `redis://node1:7000,node2:7000` |
/// | Sentinel | `redis+sentinel://[user:password@]host1[:port],host2[:port]/service[/db]` |
///
/// For TLS, write `rediss` and turn on the `redis-rustls` or the `redis-native-tls` feature.
///
/// # Errors
///
/// The URL is bad or cannot work in this build, or the process is already in a fleet.
pub fn join(url: &str, namespace: &str) -> Result<Fleet, JoinError> {
    join_with_quorum(url, namespace, 2)
}

/// Like [`join`], but all replicas open once `quorum` of them have. Give each the same number.
///
/// # Errors
///
/// Those of [`join`], or the quorum is zero.
pub fn join_with_quorum(url: &str, namespace: &str, quorum: u32) -> Result<Fleet, JoinError> {
    if quorum == 0 {
        return Err(JoinError::ZeroQuorum);
    }
    let (connector, names) = (Connector::new(Address::parse(url)?), Names::new(namespace));
    let id = RandomState::new().hash_one(process::id()) % MAX_NUMBER;

    let mut joined = joined();
    if joined.is_some() {
        return Err(JoinError::AlreadyJoined);
    }
    ON_GATE_CHANGE.get_or_init(|| post_change);
    let inbox = Arc::new(Inbox::default());
    let for_thread = Arc::clone(&inbox);
    spawn(move || {
        // The time is read on this thread, because a test may have stopped the caller's clock.
        let replica = Replica { id, quorum, joined: clock::now() };
        SyncLoop::new(for_thread, replica).run(connector, &names);
    })
    .map_err(|_| JoinError::NoThread)?;
    *joined = Some(Arc::clone(&inbox));
    Ok(Fleet { inbox })
}

/// The inbox of the fleet that this process is in.
fn joined() -> MutexGuard<'static, Option<Arc<Inbox>>> {
    static JOINED: Mutex<Option<Arc<Inbox>>> = Mutex::new(None);
    JOINED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn post_change(circuit: &Circuit) {
    if let Some(inbox) = &*joined() {
        inbox.post(sync_loop::id_of(circuit), None);
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("breaker-fleet".into()).spawn(work).map(drop)
}

/// Keeps the process in its fleet.
///
/// Dropping it leaves the fleet, and does not wait for the network. Each circuit keeps its state,
/// and acts alone from then on.
#[must_use = "the process leaves the fleet when this is dropped"]
pub struct Fleet {
    inbox: Arc<Inbox>,
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.inbox.close();
        FLEET_CONNECTED.store(false, Relaxed);
        for breaker in registry::all().iter().filter(|one| one.inner().core().settings().fleet) {
            for circuit in breaker.inner().circuits() {
                circuit.step(|machine, _| machine.fleet.as_mut().map(|gate| gate.release()));
            }
        }
        *joined() = None;
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Fleet").finish_non_exhaustive()
    }
}
