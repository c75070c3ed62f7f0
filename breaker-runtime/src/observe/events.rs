//! Transitions, and the listeners that hear of them.

use super::{Reason, State};
use crate::sync::{Mutex, lock};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

/// A circuit changed state.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transition {
    /// The breaker's name.
    pub name: String,
    /// The key whose circuit changed, if the breaker has keys.
    pub key: Option<String>,
    /// The state that it left.
    pub from: State,
    /// The state that it entered.
    pub to: State,
    /// Why it changed.
    pub reason: Reason,
    /// How long it will stay open, if it has opened.
    pub wait: Option<Duration>,
    /// The text of the error that opened it, with its sources, cut to 512 bytes.
    ///
    /// It is there if the call came through the attribute and its error type is `Display`. It may
    /// hold secrets, such as a key in a URL.
    pub last_error: Option<String>,
    /// How many of this breaker's transitions were dropped since the last one that this listener
    /// heard. That happens only when a slow listener falls more than 16,384 behind.
    pub missed: u64,
}

type Listener = Arc<dyn Fn(&Transition) + Send + Sync>;

#[derive(Default)]
pub struct Listeners(Mutex<Vec<Listener>>);

impl Listeners {
    pub fn add(
        self: &Arc<Self>,
        listener: impl Fn(&Transition) + Send + Sync + 'static,
    ) -> Subscription {
        let listener: Listener = Arc::new(listener);
        lock(&self.0).push(Arc::clone(&listener));
        Subscription { list: Arc::downgrade(self), listener }
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// The event is built only if somebody listens.
    pub fn notify(&self, event: impl FnOnce() -> Transition) {
        let listeners = lock(&self.0).clone();
        if listeners.is_empty() {
            return;
        }
        let event = event();
        for listener in listeners {
            // The panic hook has already shown the panic, and the caller's own call must go on.
            let _ = catch_unwind(AssertUnwindSafe(|| listener(&event)));
        }
    }
}

impl fmt::Debug for Listeners {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Listeners").finish_non_exhaustive()
    }
}

/// Keeps a listener subscribed until it is dropped.
#[must_use = "the listener is removed when this is dropped; keep it, or call `detach()`"]
pub struct Subscription {
    list: Weak<Listeners>,
    listener: Listener,
}

impl Subscription {
    /// Keeps the listener subscribed for the rest of the program.
    pub fn detach(mut self) {
        self.list = Weak::new();
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some(list) = self.list.upgrade() {
            // We still hold the listener, so whatever it captured is dropped outside the lock.
            lock(&list.0).retain(|other| !Arc::ptr_eq(other, &self.listener));
        }
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Subscription").finish_non_exhaustive()
    }
}
