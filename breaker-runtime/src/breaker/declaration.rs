//! The static that the attribute leaves in a function, or behind a shared `Breaker`.

use crate::breaker::BreakerInner;
use crate::breaker::path::default_name;
use crate::circuit::Borrowed;
use crate::circuit::Circuit;
use crate::registry::instance::Registry;
use breaker_options::{Options, Placement};
use once_cell::race::OnceRef;
use once_cell::sync::OnceCell;
use smol_str::SmolStr;
use std::borrow::Cow;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

/// A breaker as it was written, which comes to life on first use.
#[derive(Debug)]
pub struct Declaration {
    inner: OnceCell<Arc<BreakerInner>>,
    /// The family's root, which a call finds here in one load.
    root: OnceRef<'static, Circuit>,
    options: Options,
    placement: Placement,
    /// Gives the `name` option, or else the compiler's name for a closure inside the item.
    name: fn() -> &'static str,
    short_name: OnceCell<String>,
    place: &'static Location<'static>,
}

/// Lists a declaration before its first use.
#[derive(Debug)]
pub struct Listed(pub &'static Declaration);
inventory::collect!(Listed);

impl Declaration {
    /// The place of the call is the one that lookup errors give.
    #[track_caller]
    pub const fn new(placement: Placement, name: fn() -> &'static str, options: Options) -> Self {
        Self {
            inner: OnceCell::new(),
            root: OnceRef::new(),
            options,
            placement,
            name,
            short_name: OnceCell::new(),
            place: Location::caller(),
        }
    }

    /// The literal `timeout`, as overrides have left it.
    #[inline(always)]
    pub fn timeout(&'static self) -> Duration {
        self.circuit().core.timeout()
    }

    #[inline(always)]
    pub(crate) fn inner(&'static self) -> Cow<'static, Arc<BreakerInner>> {
        #[cfg(feature = "test-util")]
        if let Some(registry) = crate::registry::instance::sandboxed::current() {
            let mut copies = crate::sync::lock(&registry.declared);
            let copy = copies
                .entry(std::ptr::from_ref(self).addr())
                .or_insert_with(|| self.create(&registry));
            return Cow::Owned(Arc::clone(copy));
        }
        Cow::Borrowed(self.global())
    }

    #[inline(always)]
    pub(crate) fn circuit(&'static self) -> Borrowed<'static> {
        #[cfg(feature = "test-util")]
        if let Cow::Owned(copy) = self.inner() {
            return Borrowed::Owned(Arc::clone(&copy.root));
        }
        Borrowed::from(self.root.get_or_init(|| &self.global().root))
    }

    #[inline]
    fn global(&'static self) -> &'static Arc<BreakerInner> {
        self.inner.get_or_init(|| self.create(Registry::global()))
    }

    fn create(&'static self, registry: &Registry) -> Arc<BreakerInner> {
        let name: &'static str = if self.placement.is_named {
            (self.name)()
        } else {
            self.short_name.get_or_init(|| default_name((self.name)()))
        };
        Arc::new(BreakerInner::new(
            SmolStr::new_static(name),
            self.options,
            self.placement,
            self.place,
            Arc::clone(&registry.listeners),
        ))
    }

    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Listed>().map(|listed| listed.0)
    }
}
