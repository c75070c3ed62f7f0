//! The breakers and listeners that belong together: the process's, or one sandbox's.

use crate::breaker::BreakerInner;
use crate::observe::Listeners;
use crate::sync::{Mutex, lock};
use breaker_options::{Options, Placement};
use once_cell::sync::Lazy;
use smol_str::SmolStr;
use std::panic::Location;
use std::sync::{Arc, Weak};

#[derive(Debug, Default)]
pub struct Registry {
    pub listeners: Arc<Listeners>,
    built: Mutex<Vec<Weak<BreakerInner>>>,
    #[cfg(feature = "metrics")]
    pub retired: Arc<crate::observe::RetiredTotals>,
    #[cfg(feature = "metrics")]
    pub published: Mutex<crate::metrics::Published>,
    /// Held while overrides are applied, so that two sets never mix.
    #[cfg(feature = "serde")]
    pub configuring: Mutex<()>,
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

    pub fn build(
        &self,
        name: SmolStr,
        options: Options,
        place: &'static Location<'static>,
    ) -> Arc<BreakerInner> {
        let inner = Arc::new(BreakerInner::new(
            name,
            options,
            Placement::BUILT,
            place,
            Arc::clone(&self.listeners),
        ));
        #[cfg(feature = "metrics")]
        inner.core().retired.get_or_init(|| Arc::clone(&self.retired));
        let mut built = lock(&self.built);
        // Sweeping only before the list grows keeps it bounded at a constant cost.
        if built.len() == built.capacity() {
            built.retain(|inner| inner.strong_count() > 0);
            let live = built.len();
            built.reserve(live);
        }
        built.push(Arc::downgrade(&inner));
        inner
    }

    pub fn built(&self) -> Vec<Arc<BreakerInner>> {
        lock(&self.built).iter().filter_map(Weak::upgrade).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_of_built_breakers_keeps_the_live_and_does_not_grow_with_the_dead() {
        let registry = Registry::default();
        let build = || registry.build("a".into(), Options::NONE, Location::caller());
        let live = [build(), build()];
        (0..100).for_each(|_| drop(build()));
        assert_eq!(registry.built().len(), live.len());
        assert!(lock(&registry.built).capacity() < 16);
    }
}
