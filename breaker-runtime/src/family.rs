//! A whole breaker: its own circuit, and one for each key.

use crate::circuit::Circuit;
use crate::events::Listeners;
use crate::keys::Keys;
use crate::per_thread::PerThread;
use crate::shared::Shared;
use crate::target::{Anchor, Target};
use breaker_options::Options;
use once_cell::sync::OnceCell;
use smol_str::SmolStr;
use std::panic::Location;
use std::sync::Arc;

/// What bears a breaker, which decides the options that it can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bearer {
    /// A static with a `name`, or a built breaker.
    Named,
    /// A static that goes by its path.
    Static,
    /// A function without `key`.
    Function,
    /// A function with `key`.
    KeyedFunction,
    /// A function on another's breaker. Only its timeout is its own.
    Borrower,
}

#[derive(Debug)]
pub struct Family {
    pub root: Arc<Circuit>,
    anchors: PerThread<Arc<Anchor>>,
    keys: OnceCell<Keys>,
    /// The options as written in the program, to which overrides return.
    #[cfg(feature = "serde")]
    pub declared: Options,
    pub bearer: Bearer,
    pub place: &'static Location<'static>,
}

impl Family {
    pub fn new(
        name: SmolStr,
        declared: Options,
        bearer: Bearer,
        place: &'static Location<'static>,
        registry_listeners: Arc<Listeners>,
    ) -> Self {
        let shared = Arc::new(Shared::new(name, declared.settings(), registry_listeners));
        Self {
            root: Arc::new(Circuit::new(shared, None)),
            anchors: PerThread::new(),
            keys: OnceCell::new(),
            #[cfg(feature = "serde")]
            declared,
            bearer,
            place,
        }
    }

    #[inline]
    pub fn shared(&self) -> &Shared {
        &self.root.shared
    }

    /// The root, held without a write to memory that other threads use.
    #[inline]
    pub fn anchored_root(&self) -> Target<'static> {
        let root = || Arc::clone(&self.root);
        match self.anchors.get_or(|| Arc::new(Anchor(root()))) {
            Some(anchor) => Target::Anchored(Arc::clone(anchor)),
            None => Target::Owned(root()),
        }
    }

    #[inline]
    pub fn keys(&self) -> &Keys {
        self.keys.get_or_init(|| Keys::new(&self.root.shared))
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
        self.keys().review();
        for circuit in self.circuits() {
            circuit.step(|machine, _| machine.reconfigure(self.shared().settings()));
        }
        // Waits may have grown shorter.
        self.keys().review();
    }
}
