//! The static in which the attribute keeps a breaker.

use crate::breaker::BreakerInner;
use crate::breaker::path::default_name;
use crate::circuit::{Borrowed, Circuit};
use crate::observe::Mode;
use crate::registry::instance::Registry;
use breaker_options::{Callers, Options, Placement, Setting, Value};
use once_cell::race::OnceRef;
use once_cell::sync::OnceCell;
use smol_str::SmolStr;
use std::borrow::Cow;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

/// A breaker's options as they were written. The breaker itself is made on first use.
#[derive(Debug)]
pub struct Declaration {
    inner: OnceCell<Arc<BreakerInner>>,
    /// The breaker's own circuit, kept here so that a call finds it with one load.
    root: OnceRef<'static, Circuit>,
    name: Name,
    callers: Callers,
    settings: &'static [(Setting, Value)],
    default_name: OnceCell<String>,
    location: &'static Location<'static>,
}

/// Where a declared breaker gets its name.
#[derive(Debug)]
pub enum Name {
    /// Gives the `name` option.
    Given(fn() -> &'static str),
    /// Gives the compiler's name for a type that is declared inside the item.
    Path(fn() -> &'static str),
}

pub const fn options_from(mut settings: &[(Setting, Value)]) -> Options {
    let mut options = Options::NONE;
    while let [(setting, value), rest @ ..] = settings {
        (options, settings) = (options.with(*setting, *value), rest);
    }
    options
}

impl Declaration {
    /// Lookup errors show the location of the caller.
    #[track_caller]
    pub const fn new(name: Name, callers: Callers, settings: &'static [(Setting, Value)]) -> Self {
        // The compiler evaluates a `const` block once, and not again for each declaration.
        Self {
            inner: const { OnceCell::new() },
            root: const { OnceRef::new() },
            name,
            callers,
            settings,
            default_name: const { OnceCell::new() },
            location: Location::caller(),
        }
    }

    /// The literal `timeout`, or the override that has replaced it.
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
        let (name, is_named): (&'static str, _) = match self.name {
            Name::Given(name) => (name(), true),
            Name::Path(path) => (self.default_name.get_or_init(|| default_name(path())), false),
        };
        registry.declarations.add(self);
        let declared = options_from(self.settings);
        Arc::new(BreakerInner::new(
            SmolStr::new_static(name),
            declared,
            Mode::Enforce,
            declared.settings(),
            Placement { callers: self.callers, is_named },
            self.location,
            Arc::clone(&registry.listeners),
        ))
    }
}
