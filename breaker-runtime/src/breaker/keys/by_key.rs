//! A circuit as a member of a set of keys.

use crate::circuit::Circuit;
use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// It hashes and compares as its key. The table then holds only pointers, so it stays in the cache.
#[derive(Debug)]
pub struct ByKey(pub Arc<Circuit>);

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
