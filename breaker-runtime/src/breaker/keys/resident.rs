//! The first keys of a breaker stay for as long as it does, so a call can borrow their circuits
//! with no lock and no reference count. Most breakers have no other keys: a few hosts, or shards.

use super::table::Hashed;
use crate::circuit::Circuit;
use once_cell::race::OnceBox;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

const MAX_RESIDENTS: usize = 256;
/// Residents are never evicted, so they may take only one in this many of `max_keys`.
const KEYS_FOR_EACH_RESIDENT: usize = 32;
/// The table stays mostly empty, so that a search soon ends at a free slot.
const SLOTS: usize = 4 * MAX_RESIDENTS;

/// A hash table from which nothing is removed. Only one thread at a time may change it.
#[derive(Debug)]
pub struct Residents {
    slots: Box<[OnceBox<Resident>; SLOTS]>,
    len: AtomicUsize,
    /// Whether they have all become ordinary keys, because an override lowered `max_keys`.
    are_dismissed: AtomicBool,
}

#[derive(Debug)]
struct Resident {
    hash: u64,
    circuit: Arc<Circuit>,
}

impl Residents {
    pub fn new() -> Self {
        Self {
            slots: Box::new([const { OnceBox::new() }; SLOTS]),
            len: AtomicUsize::new(0),
            are_dismissed: AtomicBool::new(false),
        }
    }

    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    #[inline]
    pub fn get(&self, key: Hashed<'_>) -> Option<&Arc<Circuit>> {
        self.find(key).filter(|_| !self.are_dismissed.load(Relaxed))
    }

    /// Says whether there was room for it.
    pub fn try_add(
        &self,
        Hashed { hash, .. }: Hashed<'_>,
        circuit: &Arc<Circuit>,
        max_keys: u32,
    ) -> bool {
        if self.len() >= room(max_keys) || self.are_dismissed.load(Relaxed) {
            return false;
        }
        let resident = || Box::new(Resident { hash, circuit: Arc::clone(circuit) });
        self.len.fetch_add(1, Relaxed);
        self.slots_from(hash).any(|slot| slot.get().is_none() && slot.set(resident()).is_ok())
    }

    #[cfg(feature = "serde")]
    pub fn dismiss_if_too_many(&self, max_keys: u32, dismiss: impl FnMut(Arc<Circuit>)) {
        if self.len() > room(max_keys) {
            self.are_dismissed.store(true, Relaxed);
            self.len.store(0, Relaxed);
            let residents = self.slots.iter().filter_map(OnceBox::get);
            residents.map(|resident| Arc::clone(&resident.circuit)).for_each(dismiss);
        }
    }

    /// Whether the table has a reference to this circuit, as it still does after a dismissal.
    pub fn once_held(&self, key: Hashed<'_>, circuit: &Arc<Circuit>) -> bool {
        self.are_dismissed.load(Relaxed)
            && self.find(key).is_some_and(|held| Arc::ptr_eq(held, circuit))
    }

    #[inline]
    fn find(&self, key: Hashed<'_>) -> Option<&Arc<Circuit>> {
        let is_it = |found: &&Resident| found.hash == key.hash && key.is_key_of(&found.circuit);
        self.slots_from(key.hash).map_while(OnceBox::get).find(is_it).map(|found| &found.circuit)
    }

    #[inline]
    fn slots_from(&self, hash: u64) -> impl Iterator<Item = &OnceBox<Resident>> {
        (0..SLOTS).map(move |step| &self.slots[(hash as usize).wrapping_add(step) % SLOTS])
    }
}

fn room(max_keys: u32) -> usize {
    MAX_RESIDENTS.min(max_keys as usize / KEYS_FOR_EACH_RESIDENT)
}
