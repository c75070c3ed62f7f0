//! Chooses the key that gives way to a new one, in constant time on average.

use crate::circuit::Circuit;
use crate::observe::State;
use crate::time::Time;
use crate::time::clock;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Holds each kept key's circuit once.
#[derive(Debug, Default)]
pub struct Eviction {
    /// Circuits that were closed when last seen, oldest first.
    closed: VecDeque<Arc<Circuit>>,
    /// The others, by the end of their wait, so that a flood of new keys never walks over them.
    waiting: BTreeMap<(Time, usize), Arc<Circuit>>,
    closings_seen: u64,
}

impl Eviction {
    pub fn len(&self) -> usize {
        self.closed.len() + self.waiting.len()
    }

    pub fn add(&mut self, circuit: Arc<Circuit>) {
        if circuit.last_state() == State::Closed {
            self.closed.push_back(circuit);
        } else {
            let end = circuit.open_until().unwrap_or_else(clock::now);
            self.waiting.insert((end, Arc::as_ptr(&circuit).addr()), circuit);
        }
    }

    /// Orders the waiting circuits by the waits that they have now.
    #[cfg(feature = "serde")]
    pub fn sort_again(&mut self) {
        std::mem::take(&mut self.waiting).into_values().for_each(|circuit| self.add(circuit));
    }

    /// Offers circuits to `remove` until it takes one: closed ones first, then those whose wait is
    /// over. `remove` gets a test to repeat once no caller can reach the circuit.
    pub fn evict_one(
        &mut self,
        closings: u64,
        remove: impl Fn(&Arc<Circuit>, &dyn Fn() -> bool) -> bool,
    ) -> bool {
        if std::mem::replace(&mut self.closings_seen, closings) != closings {
            let closed_again =
                self.waiting.extract_if(.., |_, circuit| circuit.last_state() == State::Closed);
            self.closed.extend(closed_again.map(|(_, circuit)| circuit));
        }

        // A key that was used since the last lap is passed over once.
        for _ in 0..2 * self.closed.len() {
            let Some(circuit) = self.closed.pop_front() else { break };
            if !circuit.used.swap(false, Relaxed)
                && remove(&circuit, &|| circuit.last_state() == State::Closed)
            {
                return true;
            }
            self.add(circuit);
        }

        let now = clock::now();
        let mut kept: Vec<Arc<Circuit>> = Vec::new();
        let evicted =
            self.waiting.extract_if(..=(now, usize::MAX), |_, _| true).any(|(_, circuit)| {
                let removed =
                    remove(&circuit, &|| circuit.open_until().is_none_or(|end| end <= now));
                kept.extend((!removed).then_some(circuit));
                removed
            });
        kept.into_iter().for_each(|circuit| self.add(circuit));
        evicted
    }
}
