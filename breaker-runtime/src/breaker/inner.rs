//! A whole breaker: its own circuit, and one for each key.

use crate::breaker::keys::Keys;
use crate::circuit::BreakerCore;
use crate::circuit::Circuit;
use crate::circuit::{CircuitRef, ThreadLocalArc};
use crate::observe::Listeners;
use crate::sync::per_thread::PerThread;
use breaker_options::{Options, Placement};
use once_cell::sync::OnceCell;
use smol_str::SmolStr;
use std::panic::Location;
use std::sync::Arc;

#[derive(Debug)]
pub struct BreakerInner {
    pub root: Arc<Circuit>,
    thread_roots: PerThread<Arc<ThreadLocalArc>>,
    keys: OnceCell<Keys>,
    /// The options as written in the program, to which overrides return.
    #[cfg(feature = "serde")]
    pub declared: Options,
    pub placement: Placement,
    pub place: &'static Location<'static>,
}

impl BreakerInner {
    pub fn new(
        name: SmolStr,
        declared: Options,
        placement: Placement,
        place: &'static Location<'static>,
        registry_listeners: Arc<Listeners>,
    ) -> Self {
        let core = Arc::new(BreakerCore::new(name, declared.settings(), registry_listeners));
        Self {
            root: Arc::new(Circuit::new(core, None)),
            thread_roots: PerThread::new(),
            keys: OnceCell::new(),
            #[cfg(feature = "serde")]
            declared,
            placement,
            place,
        }
    }

    #[inline]
    pub fn core(&self) -> &BreakerCore {
        &self.root.core
    }

    /// The root, held without a write to memory that other threads use.
    #[inline]
    pub fn thread_local_root(&self) -> CircuitRef<'static> {
        let root = || Arc::clone(&self.root);
        match self.thread_roots.get_or(|| Arc::new(ThreadLocalArc(root()))) {
            Some(local) => CircuitRef::ThreadLocal(Arc::clone(local)),
            None => CircuitRef::Owned(root()),
        }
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

    /// Hands the shared settings to every circuit. This may tell listeners.
    #[cfg(feature = "serde")]
    pub fn spread_settings(&self) {
        // Made here if need be, so that no other thread is making it from the old settings.
        self.keys().enforce_max_keys();
        for circuit in self.circuits() {
            circuit.step(|machine, _| machine.reconfigure(self.core().settings()));
        }
        // Waits may have grown shorter.
        self.keys().enforce_max_keys();
    }
}
