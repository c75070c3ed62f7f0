//! The breakers and listeners that belong together: the process's, or one sandbox's.

use crate::events::Listeners;
use crate::family::{Bearer, Family};
use crate::sync::{Mutex, lock};
use breaker_options::Options;
use once_cell::sync::Lazy;
use smol_str::SmolStr;
use std::panic::Location;
use std::sync::{Arc, Weak};

/// Work that a higher layer wants done once the process has a breaker.
pub struct AtFirstBreaker(pub fn());
inventory::collect!(AtFirstBreaker);

#[derive(Debug, Default)]
pub struct Realm {
    pub listeners: Arc<Listeners>,
    built: Mutex<Vec<Weak<Family>>>,
    #[cfg(feature = "metrics")]
    pub departed: Arc<crate::departed::Departed>,
    /// Held while overrides are applied, so that two sets never mix.
    #[cfg(feature = "serde")]
    pub configuring: Mutex<()>,
    /// A sandbox's own copies of declared breakers, by the declaration's address.
    #[cfg(feature = "test-util")]
    pub declared: Mutex<std::collections::HashMap<usize, Arc<Family>>>,
}

impl Realm {
    pub fn global() -> &'static Arc<Self> {
        static GLOBAL: Lazy<Arc<Realm>> = Lazy::new(|| {
            inventory::iter::<AtFirstBreaker>().for_each(|start| start.0());
            Arc::default()
        });
        &GLOBAL
    }

    pub fn current() -> Arc<Self> {
        #[cfg(feature = "test-util")]
        if let Some(realm) = sandboxed::current() {
            return realm;
        }
        Arc::clone(Self::global())
    }

    pub fn build(
        &self,
        name: SmolStr,
        options: Options,
        place: &'static Location<'static>,
    ) -> Arc<Family> {
        let family =
            Arc::new(Family::new(name, options, Bearer::Named, place, Arc::clone(&self.listeners)));
        #[cfg(feature = "metrics")]
        family.shared().departed.get_or_init(|| Arc::clone(&self.departed));
        let mut built = lock(&self.built);
        // Sweeping only before the list grows keeps it bounded at a constant cost.
        if built.len() == built.capacity() {
            built.retain(|family| family.strong_count() > 0);
            let live = built.len();
            built.reserve(live);
        }
        built.push(Arc::downgrade(&family));
        family
    }

    pub fn built(&self) -> Vec<Arc<Family>> {
        lock(&self.built).iter().filter_map(Weak::upgrade).collect()
    }
}

#[cfg(feature = "test-util")]
pub mod sandboxed {
    use super::Realm;
    use std::cell::RefCell;
    use std::sync::Arc;

    thread_local! {
        static CURRENT: RefCell<Option<Arc<Realm>>> = const { RefCell::new(None) };
    }

    #[inline]
    pub fn current() -> Option<Arc<Realm>> {
        CURRENT.try_with(|current| current.borrow().clone()).ok()?
    }

    /// Makes `realm` this thread's, and gives back the one that was.
    pub fn replace(realm: Option<Arc<Realm>>) -> Option<Arc<Realm>> {
        CURRENT.try_with(|current| current.replace(realm)).ok()?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_of_built_breakers_keeps_the_live_and_does_not_grow_with_the_dead() {
        let realm = Realm::default();
        let build = || realm.build("a".into(), Options::NONE, Location::caller());
        let live = [build(), build()];
        (0..100).for_each(|_| drop(build()));
        assert_eq!(realm.built().len(), live.len());
        assert!(lock(&realm.built).capacity() < 16);
    }

    #[test]
    fn the_list_is_not_swept_while_it_has_room() {
        let realm = Realm::default();
        lock(&realm.built).reserve(10);
        (0..10).for_each(|_| drop(realm.build("a".into(), Options::NONE, Location::caller())));
        assert_eq!(lock(&realm.built).len(), 10);
    }
}
