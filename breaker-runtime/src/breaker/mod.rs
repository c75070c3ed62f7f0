//! The handle that users hold.

mod builder;
mod declaration;
mod guard;
mod inner;
mod keys;
mod owner;
mod path;
mod snapshot;
#[cfg(feature = "stream")]
mod streams;

pub use builder::Builder;
pub use declaration::{Declaration, Name, options_from};
pub use guard::{CallFuture, Guard};
pub use inner::BreakerInner;
pub use keys::Key;
#[cfg(feature = "redis")]
pub use snapshot::FLEET_CONNECTED;
pub use snapshot::{Snapshot, shown_state};

use crate::call::Permit;
use crate::circuit::{Borrowed, Circuit, CircuitRef, ThreadRef};
use crate::error::BreakerError;
use crate::observe::{Mode, Reason, State, Subscription, Transition};
use breaker_options::Callers;
use owner::Owner;
use std::borrow::Cow;
use std::fmt::{self, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A circuit breaker. Clones are cheap, and share one state.
///
/// Declare one with the attribute, or make one with [`Breaker::builder`].
///
/// ```
/// use breaker_runtime::{Breaker, State, circuit_breaker};
///
/// #[circuit_breaker(max_failures = 1, reset = "5s")]
/// static DATABASE: Breaker;
///
/// assert!(DATABASE.call(|| Err::<(), _>("down")).is_err());
/// assert_eq!(DATABASE.state(), State::Open);
/// ```
#[derive(Clone)]
pub struct Breaker(Handle);

#[derive(Clone)]
enum Handle {
    /// It is looked up at each use, because each sandbox has its own copy.
    Declared(&'static Declaration),
    /// The circuit is the breaker's root circuit, or that of one key.
    Live(Arc<Circuit>, Owner),
}

impl Breaker {
    #[inline(always)]
    pub(crate) const fn declared(declaration: &'static Declaration) -> Self {
        Self(Handle::Declared(declaration))
    }

    pub(crate) fn live(inner: Arc<BreakerInner>) -> Self {
        Self(Handle::Live(Arc::clone(&inner.root), Owner::shared(inner)))
    }

    #[inline]
    pub(crate) fn inner(&self) -> Cow<'_, Arc<BreakerInner>> {
        match &self.0 {
            Handle::Declared(declaration) => declaration.inner(),
            Handle::Live(_, owner) => Cow::Borrowed(owner.inner()),
        }
    }

    #[inline(always)]
    pub(crate) fn circuit(&self) -> Borrowed<'_> {
        match &self.0 {
            Handle::Declared(declaration) => declaration.circuit(),
            Handle::Live(circuit, _) => Borrowed::from(&**circuit),
        }
    }

    /// The circuit, for a call that may outlive this handle.
    #[inline(always)]
    pub(crate) fn owned_circuit(&self) -> CircuitRef<'static> {
        match &self.0 {
            #[allow(clippy::useless_conversion, reason = "it is one without `test-util`")]
            Handle::Declared(declaration) => declaration.circuit().into(),
            Handle::Live(circuit, owner) if circuit.key.is_none() => {
                CircuitRef::PerThread(ThreadRef::new(circuit, || &owner.inner().root_refs))
            }
            Handle::Live(circuit, _) => CircuitRef::Owned(Arc::clone(circuit)),
        }
    }

    #[inline]
    pub(crate) fn keyed_circuit(&self, key: Key<'_, impl Display + ?Sized>) -> CircuitRef<'static> {
        // A declared breaker lives for ever, unless it is a sandbox's copy, so it can lend a circuit.
        let inner = match &self.0 {
            Handle::Declared(declaration) => match declaration.inner() {
                Cow::Borrowed(inner) => return inner.keys().circuit(key).into(),
                copy => copy,
            },
            Handle::Live(_, owner) => Cow::Borrowed(owner.inner()),
        };
        CircuitRef::Owned(inner.keys().circuit(key).into_owned())
    }

    /// Asks for the right to make one call.
    ///
    /// # Errors
    ///
    /// The circuit is open, or too many calls are in flight.
    #[inline(always)]
    pub fn acquire(&self) -> Result<Permit, BreakerError> {
        Permit::request(self.owned_circuit())
    }

    /// A handle to the circuit of one key. It has its own state, and shares the breaker's settings,
    /// mode and totals.
    ///
    /// Keys with the same text are the same key. A key is not evicted while a handle to it exists.
    #[must_use]
    pub fn for_key(&self, key: impl Display) -> Self {
        let owner = match &self.0 {
            Handle::Declared(declaration) => match declaration.inner() {
                Cow::Borrowed(inner) => Owner::Static(inner),
                Cow::Owned(sandboxed) => Owner::shared(sandboxed),
            },
            Handle::Live(_, owner) => owner.for_this_thread(),
        };
        Self(Handle::Live(owner.inner().keys().circuit(Key::Display(&key)).into_owned(), owner))
    }

    /// The keys that the breaker has now, sorted, each with its state.
    #[must_use]
    pub fn keys(&self) -> Vec<(String, State)> {
        let circuits = self.inner().keyed_circuits();
        let mut keys: Vec<(String, State)> = circuits
            .filter_map(|circuit| {
                Some((circuit.key.as_deref()?.to_owned(), shown_state(&circuit, Circuit::state)))
            })
            .collect();
        keys.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        keys
    }

    /// The `name` that was given, or else the item's path.
    #[must_use]
    pub fn name(&self) -> String {
        self.circuit().core.name.to_string()
    }

    /// The circuit's state: `HalfOpen` as soon as the wait is over, and `Open` under
    /// [`Mode::ForcedOpen`]. Keys have states of their own; see [`keys`](Self::keys).
    #[must_use]
    pub fn state(&self) -> State {
        let circuit = &self.circuit();
        shown_state(circuit, Circuit::state)
    }

    /// The state, mode, settings and totals.
    #[must_use]
    pub fn snapshot(&self) -> Snapshot {
        let circuit = &self.circuit();
        Snapshot::take(circuit)
    }

    /// Opens the circuit for `reset`, and the circuits of all present keys too. On the handle of
    /// one key, it opens only that key.
    pub fn trip(&self) {
        // All calls of a function with `key` go to its keys, so no probe would close its root.
        let has_root = self.inner().placement.callers != Callers::Keyed;
        self.each_circuit(|circuit| {
            if has_root || circuit.key.is_some() {
                circuit.step(|machine, now| machine.trip(now));
            }
        });
    }

    /// Closes the circuit and those of its keys, and forgets their failures. On the handle of one
    /// key, it closes only that key.
    pub fn close(&self) {
        self.each_circuit(|circuit| circuit.step(|machine, _| machine.close(Reason::Manual)));
    }

    /// Sets the mode, for every key.
    pub fn set_mode(&self, mode: Mode) {
        let inner = self.inner();
        inner.core().flags.set_mode(mode);
        inner.announce_mode(mode);
    }

    /// Calls `listener` for each transition of this breaker and its keys, once and in order. On the
    /// handle of one key, it is called only for that key.
    ///
    /// The listener runs outside every lock. It usually runs on the thread of the call that caused
    /// the transition, so it should be quick.
    pub fn on_transition(
        &self,
        listener: impl Fn(&Transition) + Send + Sync + 'static,
    ) -> Subscription {
        let circuit = self.circuit();
        let listeners = &circuit.core.announcer.listeners;
        let Some(key) = circuit.key.clone() else { return listeners.add(listener) };
        // The count of missed transitions may come with the transition of another key.
        let missed = AtomicU64::new(0);
        listeners.add(move |event| {
            missed.fetch_add(event.missed, Relaxed);
            if event.key.as_deref() == Some(&key) {
                listener(&Transition { missed: missed.swap(0, Relaxed), ..event.clone() });
            }
        })
    }

    fn each_circuit(&self, act: impl Fn(&Circuit)) {
        match &self.0 {
            Handle::Live(circuit, _) if circuit.key.is_some() => act(circuit),
            _ => self.inner().circuits().for_each(|circuit| act(&circuit)),
        }
    }
}

// A panic in a body is recorded as a failure, and leaves nothing half done.
impl UnwindSafe for Breaker {}
impl RefUnwindSafe for Breaker {}

impl fmt::Debug for Breaker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let circuit = self.circuit();
        formatter
            .debug_struct("Breaker")
            .field("name", &circuit.core.name)
            .field("key", &circuit.key)
            .field("state", &self.state())
            .finish()
    }
}
