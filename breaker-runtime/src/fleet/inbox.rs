//! The circuits that the fleet's thread should look at.
//!
//! A circuit is listed once, however often it changes. Each breaker has its own queue, and a batch
//! takes from all of them, so a breaker with thousands of open keys does not delay another.

use super::protocol::Versioned;
use super::server::CircuitId;
use smol_str::SmolStr;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The most circuits that other threads can list. It bounds the memory while the server is away.
const CAPACITY: usize = 65_536;
/// The most circuits of one breaker in a batch.
const BATCH: usize = 128;

#[derive(Debug, Default)]
pub struct Inbox {
    state: Mutex<State>,
    arrived: Condvar,
}

#[derive(Debug, Default)]
struct State {
    /// Each listed circuit, with the last record that was published for it meanwhile.
    listed: HashMap<CircuitId, Option<Versioned>>,
    queues: HashMap<SmolStr, VecDeque<CircuitId>>,
    overflowed: bool,
    closed: bool,
}

#[derive(Debug)]
pub struct Batch {
    pub circuits: Vec<(CircuitId, Option<Versioned>)>,
    /// Some circuits did not fit, so all must be looked at.
    pub overflowed: bool,
}

impl Inbox {
    /// Lists a circuit that changed here, or whose record was `published`.
    pub fn post(&self, id: CircuitId, published: Option<Versioned>) {
        let mut state = self.state();
        if state.listed.len() < CAPACITY || state.listed.contains_key(&id) {
            state.list(id, published);
        } else {
            state.overflowed = true;
        }
        self.arrived.notify_one();
    }

    /// For the fleet's own thread. It lists only circuits that exist, so it needs no limit.
    pub fn schedule(&self, id: CircuitId) {
        self.state().list(id, None);
    }

    /// Waits up to `limit` for a circuit to be listed, and takes the next batch.
    pub fn take(&self, limit: Duration) -> Batch {
        let state = &mut *self.wait(limit, |state| state.listed.is_empty());
        let mut circuits = Vec::new();
        state.queues.retain(|_, queue| {
            let ids = queue.drain(..queue.len().min(BATCH));
            circuits.extend(ids.filter_map(|id| state.listed.remove_entry(&id)));
            !queue.is_empty()
        });
        Batch { circuits, overflowed: std::mem::take(&mut state.overflowed) }
    }

    /// Only closing cuts it short.
    pub fn sleep(&self, length: Duration) {
        drop(self.wait(length, |_| true));
    }

    pub fn close(&self) {
        self.state().closed = true;
        self.arrived.notify_one();
    }

    pub fn is_closed(&self) -> bool {
        self.state().closed
    }

    /// Runs `action` if the inbox is open, and keeps it from closing meanwhile.
    pub fn if_open(&self, action: impl FnOnce()) {
        let state = self.state();
        if !state.closed {
            action();
        }
    }

    fn wait(&self, limit: Duration, is_idle: fn(&State) -> bool) -> MutexGuard<'_, State> {
        let keep_waiting = |state: &mut State| !state.closed && is_idle(state);
        let waited = self.arrived.wait_timeout_while(self.state(), limit, keep_waiting);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn list(&mut self, id: CircuitId, published: Option<Versioned>) {
        match self.listed.entry(id) {
            Entry::Occupied(mut entry) if published.is_some() => *entry.get_mut() = published,
            Entry::Occupied(_) => {}
            Entry::Vacant(entry) => {
                let id = entry.key();
                self.queues.entry(id.name.clone()).or_default().push_back(id.clone());
                entry.insert(published);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(name: &str, key: usize) -> CircuitId {
        CircuitId { name: name.into(), key: Some(key.to_string().into()) }
    }

    #[test]
    fn many_keys_of_one_breaker_do_not_delay_another() {
        let inbox = Inbox::default();
        (0..9000).for_each(|key| inbox.post(id("hosts", key), None));
        inbox.post(id("db", 0), None);
        let batch = inbox.take(Duration::MAX).circuits;
        assert_eq!(batch.len(), BATCH + 1);
        assert!(batch.contains(&(id("db", 0), None)));
    }

    #[test]
    fn a_circuit_is_listed_once_with_its_last_record() {
        let inbox = Inbox::default();
        let record = |version| Some(Versioned { version, ..Versioned::default() });
        for published in [None, record(1), record(2), None] {
            inbox.post(id("db", 0), published);
        }
        assert_eq!(inbox.take(Duration::MAX).circuits, [(id("db", 0), record(2))]);
        assert_eq!(inbox.take(Duration::ZERO).circuits, []);
    }

    #[test]
    fn it_stays_bounded_and_says_when_it_lost_something() {
        let inbox = Inbox::default();
        (0..CAPACITY + 10).for_each(|key| inbox.post(id("db", key), None));
        assert_eq!(inbox.state().listed.len(), CAPACITY);
        assert_eq!([0, 1].map(|_| inbox.take(Duration::MAX).overflowed), [true, false]);
    }

    #[test]
    fn closing_ends_every_wait() {
        let inbox = Inbox::default();
        inbox.close();
        inbox.sleep(Duration::MAX);
        assert_eq!(inbox.take(Duration::MAX).circuits, []);
        inbox.if_open(|| panic!("it is closed"));
    }
}
