//! Finds a circuit by its key. The table is split into shards, so that threads rarely share a lock.

use crate::circuit::Circuit;
use hashbrown::HashTable;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

const SHARDS: usize = 32;

/// A key's text with its hash, which is computed once for all tables.
#[derive(Clone, Copy)]
pub struct Hashed<'a> {
    pub text: &'a str,
    pub hash: u64,
}

impl Hashed<'_> {
    #[inline]
    pub fn is_key_of(self, circuit: &Circuit) -> bool {
        circuit.key.as_deref() == Some(self.text)
    }
}

#[derive(Debug, Default)]
pub struct Table {
    shards: Box<[Shard; SHARDS]>,
}

impl Table {
    #[inline]
    pub fn get(&self, key: Hashed<'_>) -> Option<Arc<Circuit>> {
        self.shard(key).read().find(key.hash, |circuit| key.is_key_of(circuit)).cloned()
    }

    /// The key must be new. `hash_of` gives the hashes of the others, if they must move.
    pub fn insert(
        &self,
        key: Hashed<'_>,
        circuit: Arc<Circuit>,
        hash_of: impl Fn(&Arc<Circuit>) -> u64,
    ) {
        self.shard(key).write().insert_unique(key.hash, circuit, hash_of);
    }

    /// No thread can get the circuit between the test and the removal.
    pub fn remove_if(&self, key: Hashed<'_>, test: impl FnOnce(&Arc<Circuit>) -> bool) -> bool {
        let mut shard = self.shard(key).write();
        let found = shard.find_entry(key.hash, |circuit| key.is_key_of(circuit)).ok();
        found.filter(|entry| test(entry.get())).map(|entry| entry.remove()).is_some()
    }

    pub fn list(&self) -> Vec<Weak<Circuit>> {
        let mut circuits = Vec::new();
        for shard in self.shards.iter() {
            circuits.extend(shard.read().iter().map(Arc::downgrade));
        }
        circuits
    }

    /// A shard uses the lowest and the highest bits of the hash, so this uses the middle ones.
    #[inline]
    fn shard(&self, key: Hashed<'_>) -> &Shard {
        &self.shards[(key.hash >> 32) as usize % SHARDS]
    }
}

type Entries = HashTable<Arc<Circuit>>;

/// It is aligned so that two locks never share a cache line.
#[derive(Debug, Default)]
#[repr(align(64))]
struct Shard(RwLock<Entries>);

impl Shard {
    #[inline]
    fn read(&self) -> RwLockReadGuard<'_, Entries> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Entries> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}
