//! Tells listeners of each transition once and in order, outside every lock.

use crate::observe::State;
use crate::sync::{Mutex, lock};
use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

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

    /// The event is only built if someone listens.
    pub fn tell(&self, event: impl FnOnce() -> Transition) {
        let listeners = lock(&self.0).clone();
        if listeners.is_empty() {
            return;
        }
        let event = event();
        for listener in listeners {
            // The panic hook has reported it, and the call that caused the transition must go on.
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
    /// Keeps the listener subscribed for good.
    pub fn detach(mut self) {
        self.list = Weak::new();
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some(list) = self.list.upgrade() {
            // Our own reference outlives the lock, so the listener's captures drop outside it.
            lock(&list.0).retain(|other| !Arc::ptr_eq(other, &self.listener));
        }
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Subscription").finish_non_exhaustive()
    }
}

/// A queue that one thread at a time empties. Whoever finds it being emptied leaves its item to
/// that thread, so a listener may itself cause a transition.
#[derive(Debug)]
pub struct EventQueue<T>(Mutex<Queue<T>>);

#[derive(Debug)]
struct Queue<T> {
    items: VecDeque<T>,
    draining: bool,
}

impl<T> EventQueue<T> {
    pub fn new() -> Self {
        Self(Mutex::new(Queue { items: VecDeque::with_capacity(4), draining: false }))
    }

    pub fn push(&self, item: T) {
        lock(&self.0).items.push_back(item);
    }

    /// Whether the queue is now this thread's to empty.
    pub fn claim(&self) -> bool {
        !std::mem::replace(&mut lock(&self.0).draining, true)
    }

    /// Delivers up to `most` items, and says whether it found the queue empty and gave it up.
    pub fn drain(&self, most: usize, deliver: impl Fn(T)) -> bool {
        for _ in 0..most {
            let Some(item) = self.next() else { return true };
            // A log subscriber may panic too, and that must not leave the queue claimed.
            let _ = catch_unwind(AssertUnwindSafe(|| deliver(item)));
        }
        false
    }

    fn next(&self) -> Option<T> {
        let mut queue = lock(&self.0);
        let item = queue.items.pop_front();
        queue.draining = item.is_some();
        item
    }
}
