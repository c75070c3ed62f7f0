//! A circuit as a member of a set of keys.

use crate::circuit::Circuit;
use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// Compares as its key. The table then holds only pointers and stays in cache, and the key is read
/// from the line that the call needs next.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Breaker;

    #[test]
    fn circuits_are_equal_where_their_keys_are() {
        let member = |key| ByKey(Breaker::builder("keyed").build().unwrap().keyed_circuit(key));
        assert_eq!(member("a"), member("a"));
        assert_ne!(member("a"), member("b"));
    }
}
