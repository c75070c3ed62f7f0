//! One circuit for each key, up to `max_keys`.

mod eviction;
mod resident;
mod table;
mod text;

use crate::circuit::{BreakerCore, Circuit};
use crate::sync::{Mutex, lock};
use eviction::Eviction;
use once_cell::sync::OnceCell;
use resident::Residents;
use std::borrow::Cow;
use std::fmt::Display;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use table::{Hashed, Table};
pub use text::Key;

/// The key under which the overflow circuit's transitions are reported.
const OVERFLOW: &str = "(overflow)";

#[derive(Debug)]
pub struct Keys {
    /// These are in `circuits` too, but not in `eviction`.
    residents: Residents,
    circuits: Table,
    hasher: foldhash::fast::RandomState,
    /// This lock is also held for every change to `circuits`.
    eviction: Mutex<Eviction>,
    /// New keys share this circuit while no kept key can be evicted.
    overflow: OnceCell<Arc<Circuit>>,
    core: Arc<BreakerCore>,
}

impl Keys {
    pub fn new(core: &Arc<BreakerCore>) -> Self {
        Self {
            residents: Residents::new(),
            circuits: Table::default(),
            hasher: foldhash::fast::RandomState::default(),
            eviction: Mutex::default(),
            overflow: OnceCell::new(),
            core: Arc::clone(core),
        }
    }

    #[inline]
    pub fn circuit(&self, key: Key<'_, impl Display + ?Sized>) -> Cow<'_, Arc<Circuit>> {
        let resident = |text: &str| {
            let key = self.hashed(text);
            self.residents.get(key).map(Cow::Borrowed).ok_or(key.hash)
        };
        let other = |text: &str, hash| Cow::Owned(self.find_or_insert(Hashed { text, hash }));
        text::look_up(key, resident, other)
    }

    /// The circuit for a key's text, in the shortened form that [`Circuit::key`] holds. It is `None`
    /// in place of the overflow circuit.
    #[cfg(feature = "redis")]
    pub fn keep(&self, text: &str) -> Option<Arc<Circuit>> {
        let _safe_from_eviction = self.find_or_insert(self.hashed(text));
        self.find(text)
    }

    #[cfg(feature = "redis")]
    pub fn find(&self, text: &str) -> Option<Arc<Circuit>> {
        self.get(self.hashed(text))
    }

    #[inline]
    fn hashed<'a>(&self, text: &'a str) -> Hashed<'a> {
        Hashed { text, hash: self.hasher.hash_one(text) }
    }

    fn key_of<'a>(&self, circuit: &'a Circuit) -> Hashed<'a> {
        self.hashed(circuit.key.as_deref().unwrap_or_default())
    }

    fn find_or_insert(&self, key: Hashed<'_>) -> Arc<Circuit> {
        self.get(key).unwrap_or_else(|| self.insert(key))
    }

    #[inline]
    fn get(&self, key: Hashed<'_>) -> Option<Arc<Circuit>> {
        let circuit = self.circuits.get(key)?;
        if !circuit.used.load(Relaxed) {
            circuit.used.store(true, Relaxed);
        }
        Some(circuit)
    }

    #[cold]
    fn insert(&self, key: Hashed<'_>) -> Arc<Circuit> {
        let core = &self.core;
        let mut eviction = lock(&self.eviction);
        if let Some(circuit) = self.get(key) {
            return circuit;
        }
        let max_keys = core.settings().max_keys;
        if !self.shrink(&mut eviction, max_keys - 1) {
            let make = || Arc::new(Circuit::new(Arc::clone(core), Some(OVERFLOW.into())));
            return Arc::clone(self.overflow.get_or_init(make));
        }

        let circuit = Arc::new(Circuit::new(Arc::clone(core), Some(key.text.into())));
        self.circuits.insert(key, Arc::clone(&circuit), |other| self.key_of(other).hash);
        if !self.residents.try_add(key, &circuit, max_keys) {
            eviction.add(Arc::clone(&circuit));
        }
        circuit
    }

    /// Evicts as many keys as it can after `max_keys` was lowered. Once this returns, every circuit
    /// that was made under the old settings is in [`all`](Self::all).
    #[cfg(feature = "serde")]
    pub fn enforce_max_keys(&self) {
        let mut eviction = lock(&self.eviction);
        let max_keys = self.core.settings().max_keys;
        self.residents.dismiss_if_too_many(max_keys, |circuit| eviction.add(circuit));
        eviction.sort_again();
        self.shrink(&mut eviction, max_keys);
    }

    fn shrink(&self, eviction: &mut Eviction, most: u32) -> bool {
        let remove = |circuit: &Arc<Circuit>, may_go: &dyn Fn() -> bool| {
            let key = self.key_of(circuit);
            // The map and the eviction order hold one reference each. A call or a handle adds more.
            // A key with abandoned bodies stays, or its next call could abandon ever more.
            let idle = |kept: &Arc<Circuit>| {
                Arc::strong_count(kept) == 2 + usize::from(self.residents.once_held(key, kept))
                    && kept.abandoned() == 0
                    && may_go()
            };
            self.circuits.remove_if(key, idle)
        };
        while eviction.len() + self.residents.len() > most as usize {
            if !eviction.evict_one(self.core.closings(), &remove) {
                return false;
            }
        }
        true
    }

    /// The iterator holds one circuit at a time, because a circuit that is held cannot be evicted.
    pub fn kept(&self) -> impl Iterator<Item = Arc<Circuit>> + use<> {
        self.circuits.list().into_iter().filter_map(|circuit| circuit.upgrade())
    }

    /// The kept circuits and the overflow.
    pub fn all(&self) -> impl Iterator<Item = Arc<Circuit>> + use<> {
        self.kept().chain(self.overflow.get().cloned())
    }
}
