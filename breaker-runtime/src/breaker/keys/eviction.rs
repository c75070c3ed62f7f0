//! Chooses the key that makes room for a new one. Its cost does not grow with the number of keys.

use crate::circuit::Circuit;
use crate::observe::State;
use crate::time::{Time, clock};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Each search looks at this many circuits at most. The next search goes on from where it stopped.
const MAX_STEPS: usize = 64;

/// Tries to remove a circuit from the map, and says whether it did. It must call the test once no
/// caller can reach the circuit any more, and keep the circuit if the test fails.
pub trait Remove: Fn(&Arc<Circuit>, &dyn Fn() -> bool) -> bool {}
impl<F: Fn(&Arc<Circuit>, &dyn Fn() -> bool) -> bool> Remove for F {}

/// Holds the circuit of each kept key once.
#[derive(Debug, Default)]
pub struct Eviction {
    /// The circuits that were closed when last seen, oldest first.
    closed: VecDeque<Arc<Circuit>>,
    /// The others, ordered by the end of their wait, so that a flood of new keys skips them.
    waiting: BTreeMap<(Time, usize), Arc<Circuit>>,
    /// How often any circuit had closed when `waiting` was last checked for closed ones.
    closings_seen: u64,
    searches_since_check: usize,
}

impl Eviction {
    pub fn len(&self) -> usize {
        self.closed.len() + self.waiting.len()
    }

    pub fn add(&mut self, circuit: Arc<Circuit>) {
        self.add_not_before(circuit, Time(0));
    }

    fn add_not_before(&mut self, circuit: Arc<Circuit>, earliest: Time) {
        if circuit.last_state() == State::Closed {
            self.closed.push_back(circuit);
        } else {
            let end = circuit.open_until().unwrap_or_else(clock::now).max(earliest);
            self.waiting.insert((end, Arc::as_ptr(&circuit).addr()), circuit);
        }
    }

    /// Orders the waiting circuits by the waits that they have now.
    #[cfg(feature = "serde")]
    pub fn sort_again(&mut self) {
        std::mem::take(&mut self.waiting).into_values().for_each(|circuit| self.add(circuit));
    }

    /// Evicts a closed circuit, or else one whose wait is over. Says whether it found one.
    pub fn evict_one(&mut self, closings: u64, remove: &impl Remove) -> bool {
        self.find_closed_again(closings);
        self.evict_closed(remove) || self.evict_waited_out(remove)
    }

    /// This walks over all waiting circuits, so the more there are, the more rarely it runs.
    fn find_closed_again(&mut self, closings: u64) {
        self.searches_since_check = self.searches_since_check.saturating_add(1);
        if closings == self.closings_seen
            || self.searches_since_check < self.waiting.len() / MAX_STEPS
        {
            return;
        }
        (self.closings_seen, self.searches_since_check) = (closings, 0);
        self.waiting.retain(|_, circuit| {
            let is_closed = circuit.last_state() == State::Closed;
            self.closed.extend(is_closed.then(|| Arc::clone(circuit)));
            !is_closed
        });
    }

    /// The first lap spares the keys that were used since they were last checked.
    fn evict_closed(&mut self, remove: &impl Remove) -> bool {
        let lap = self.closed.len().min(MAX_STEPS);
        for step in 0..2 * lap {
            let Some(circuit) = self.closed.pop_front() else { break };
            let is_spared = circuit.used.swap(false, Relaxed) && step < lap;
            if !is_spared && remove(&circuit, &|| circuit.last_state() == State::Closed) {
                return true;
            }
            self.add(circuit);
        }
        false
    }

    fn evict_waited_out(&mut self, remove: &impl Remove) -> bool {
        let now = clock::now();
        let mut kept: Vec<Arc<Circuit>> = Vec::new();
        let mut evicted = false;
        while !evicted && kept.len() < MAX_STEPS {
            let first = self.waiting.first_entry().filter(|first| first.key().0 <= now);
            let Some(circuit) = first.map(|first| first.remove()) else { break };
            evicted = remove(&circuit, &|| circuit.open_until().is_none_or(|end| end <= now));
            kept.extend((!evicted).then_some(circuit));
        }
        // These are in use. They go behind the others whose wait is over.
        kept.into_iter().for_each(|circuit| self.add_not_before(circuit, now));
        evicted
    }
}
