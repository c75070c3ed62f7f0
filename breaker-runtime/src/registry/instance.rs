//! A set of breakers with their listeners. The process has one, and so does each sandbox.

use super::declarations::Declarations;
use crate::breaker::{Breaker, BreakerInner};
use crate::observe::Listeners;
use crate::sync::{Mutex, lock};
use once_cell::sync::Lazy;
use std::sync::{Arc, Weak};

#[derive(Debug, Default)]
pub struct Registry {
    pub listeners: Arc<Listeners>,
    pub declarations: Declarations,
    built: Mutex<Vec<Weak<BreakerInner>>>,
    #[cfg(feature = "metrics")]
    pub retired: Arc<crate::observe::RetiredTotals>,
    #[cfg(feature = "metrics")]
    pub published: Mutex<crate::metrics::Published>,
    /// Locked while overrides are applied or a breaker is built, so that no breaker misses them.
    #[cfg(feature = "serde")]
    pub overrides: Mutex<super::overrides::Applied>,
    /// A sandbox's own copies of declared breakers, by the declaration's address.
    #[cfg(feature = "test-util")]
    pub declared: Mutex<std::collections::HashMap<usize, Arc<BreakerInner>>>,
}

impl Registry {
    pub fn global() -> &'static Arc<Self> {
        static GLOBAL: Lazy<Arc<Registry>> = Lazy::new(|| {
            #[cfg(feature = "metrics")]
            crate::metrics::start_publishing();
            Arc::default()
        });
        &GLOBAL
    }

    pub fn current() -> Arc<Self> {
        #[cfg(feature = "test-util")]
        if let Some(registry) = sandboxed::current() {
            return registry;
        }
        Arc::clone(Self::global())
    }

    /// Lists a built breaker until it is dropped.
    pub fn register(&self, inner: &Arc<BreakerInner>) {
        #[cfg(feature = "metrics")]
        inner.core().retired.get_or_init(|| Arc::clone(&self.retired));
        let mut built = lock(&self.built);
        // Removing dropped breakers only when the list is full keeps the average cost constant.
        if built.len() == built.capacity() {
            built.retain(|inner| inner.strong_count() > 0);
            let live = built.len();
            built.reserve(live);
        }
        built.push(Arc::downgrade(inner));
    }

    /// Lists every declaration and every live built breaker, sorted by name.
    ///
    /// This includes functions that use another breaker and declare only their own timeout.
    pub fn entries(&self) -> Vec<Breaker> {
        let built: Vec<_> = lock(&self.built).iter().filter_map(Weak::upgrade).collect();
        let declared = self.declarations.all().into_iter().map(Breaker::declared);
        let mut entries: Vec<Breaker> =
            declared.chain(built.into_iter().map(Breaker::live)).collect();
        entries.sort_by_cached_key(|entry| (entry.name(), entry.inner().location));
        entries
    }
}

#[cfg(feature = "test-util")]
pub mod sandboxed {
    use super::Registry;
    use std::cell::RefCell;
    use std::sync::Arc;

    thread_local! {
        static CURRENT: RefCell<Option<Arc<Registry>>> = const { RefCell::new(None) };
    }

    #[inline]
    pub fn current() -> Option<Arc<Registry>> {
        CURRENT.try_with(|current| current.borrow().clone()).ok()?
    }

    /// Sets this thread's registry, and returns the previous one.
    pub fn replace(registry: Option<Arc<Registry>>) -> Option<Arc<Registry>> {
        CURRENT.try_with(|current| current.replace(registry)).ok()?
    }
}

#[cfg(all(test, feature = "test-util"))]
mod tests {
    use super::*;

    #[test]
    fn dropped_breakers_do_not_pile_up() {
        let _sandbox = crate::testing::sandbox();
        let build = || Breaker::builder("a").build().unwrap();
        let live = [build(), build()];
        (0..100).for_each(|_| drop(build()));
        let registry = Registry::current();
        assert_eq!(
            registry.entries().iter().filter(|entry| entry.name() == "a").count(),
            live.len()
        );
        assert!(lock(&registry.built).capacity() < 16);
    }
}
