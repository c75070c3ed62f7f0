//! Finds a circuit by its key. The table is split into shards, so that threads rarely share a lock.

use crate::circuit::Circuit;
use foldhash::fast::RandomState;
use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

const SHARDS: usize = 32;

#[derive(Debug, Default)]
pub struct Table {
    shards: Box<[Shard; SHARDS]>,
    hasher: RandomState,
}

impl Table {
    pub fn get(&self, key: &str) -> Option<Arc<Circuit>> {
        self.shard(key).read().get(key).map(|entry| Arc::clone(&entry.0))
    }

    pub fn insert(&self, circuit: Arc<Circuit>) {
        let entry = ByKey(circuit);
        self.shard(entry.key()).write().insert(entry);
    }

    /// No thread can get the circuit between the test and the removal.
    pub fn remove_if(&self, key: &str, test: impl FnOnce(&Arc<Circuit>) -> bool) -> bool {
        let mut shard = self.shard(key).write();
        shard.get(key).is_some_and(|entry| test(&entry.0)) && shard.remove(key)
    }

    pub fn list(&self) -> Vec<Weak<Circuit>> {
        let mut circuits = Vec::new();
        for shard in self.shards.iter() {
            circuits.extend(shard.read().iter().map(|entry| Arc::downgrade(&entry.0)));
        }
        circuits
    }

    fn shard(&self, key: &str) -> &Shard {
        &self.shards[self.hasher.hash_one(key) as usize % SHARDS]
    }
}

type Entries = HashSet<ByKey, RandomState>;

/// It is aligned so that two locks never share a cache line.
#[derive(Debug, Default)]
#[repr(align(64))]
struct Shard(RwLock<Entries>);

impl Shard {
    fn read(&self) -> RwLockReadGuard<'_, Entries> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Entries> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// It hashes and compares as its key. The table then holds only pointers, so it stays in the cache.
#[derive(Debug)]
struct ByKey(Arc<Circuit>);

impl ByKey {
    fn key(&self) -> &str {
        self.0.key.as_deref().unwrap_or_default()
    }
}

impl Borrow<str> for ByKey {
    fn borrow(&self) -> &str {
        self.key()
    }
}

impl Hash for ByKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for ByKey {}
