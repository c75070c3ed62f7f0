//! Everything that the handles of one breaker share: its root circuit, and a circuit for each key.

use crate::breaker::keys::Keys;
use crate::circuit::{BreakerCore, Circuit, ThreadRefs};
use crate::observe::{Listeners, Mode};
use breaker_options::{Options, Placement, Settings};
use once_cell::sync::OnceCell;
use smol_str::SmolStr;
use std::panic::Location;
use std::sync::Arc;

/// Owns the circuits of one breaker.
#[derive(Debug)]
pub struct BreakerInner {
    /// The circuit for calls without a key.
    pub root: Arc<Circuit>,
    /// The references to `root` of calls that may outlive the breaker.
    pub root_refs: ThreadRefs,
    keys: OnceCell<Keys>,
    /// The options as the program gives them. They apply again when an override is removed.
    #[cfg_attr(not(feature = "serde"), allow(dead_code))]
    pub declared: Options,
    #[cfg_attr(not(feature = "serde"), allow(dead_code))]
    pub declared_mode: Mode,
    pub placement: Placement,
    /// Where it is declared or built.
    pub location: &'static Location<'static>,
}

impl BreakerInner {
    /// `settings` are the declared ones, with any overrides that are in force.
    pub fn new(
        name: SmolStr,
        declared: Options,
        declared_mode: Mode,
        settings: Settings,
        placement: Placement,
        location: &'static Location<'static>,
        registry_listeners: Arc<Listeners>,
    ) -> Self {
        let core = Arc::new(BreakerCore::new(name, settings, registry_listeners));
        Self {
            root: Arc::new(Circuit::new(core, None)),
            root_refs: ThreadRefs::default(),
            keys: OnceCell::new(),
            declared,
            declared_mode,
            placement,
            location,
        }
    }

    #[inline]
    pub fn core(&self) -> &BreakerCore {
        &self.root.core
    }

    #[inline]
    pub fn keys(&self) -> &Keys {
        self.keys.get_or_init(|| Keys::new(&self.root.core))
    }

    pub fn keyed_circuits(&self) -> impl Iterator<Item = Arc<Circuit>> + use<> {
        self.keys.get().map(Keys::kept).into_iter().flatten()
    }

    pub fn circuits(&self) -> impl Iterator<Item = Arc<Circuit>> + use<> {
        self.keys.get().map(Keys::all).into_iter().flatten().chain([Arc::clone(&self.root)])
    }

    /// Makes a new mode known. This runs user code, so no lock may be held.
    pub fn announce_mode(&self, mode: Mode) {
        crate::observe::log::mode(&self.core().name, mode);
        #[cfg(feature = "tower")]
        if let Some(waiters) = self.core().waiters.get() {
            waiters.wake_all();
        }
    }

    /// Passes the core's settings on to every circuit. This may run listeners.
    #[cfg(feature = "serde")]
    pub fn apply_settings(&self) {
        // This takes the keys' lock, so it waits for any thread that is adding a key with the old
        // settings. That key is then among the circuits below.
        self.keys().enforce_max_keys();
        for circuit in self.circuits() {
            circuit.step(|machine, now| machine.reconfigure(self.core().settings(), now));
        }
        // A shorter wait may allow more keys to be evicted.
        self.keys().enforce_max_keys();
    }
}

#[cfg(feature = "metrics")]
impl Drop for BreakerInner {
    fn drop(&mut self) {
        self.core().retire_totals();
    }
}
