//! Tells a breaker's transitions to listeners and to the log: in order, and outside every lock.
//!
//! A circuit queues each change while it holds its own lock, which fixes the order. Afterwards, one
//! thread at a time empties the queue. A thread that finds another at that work leaves its change
//! to it, so a listener may itself cause a transition.

use super::error_text::ErrorText;
use super::events::{Listeners, Transition};
use super::{Reason, State, log};
use crate::sync::{Mutex, lock};
use smol_str::SmolStr;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// A caller delivers at most this many changes, and leaves the rest to another thread.
const MAX_INLINE_EVENTS: usize = 16;
/// Behind a slow listener, the queue keeps this many of the newest changes.
const MAX_QUEUED_EVENTS: usize = 16_384;

/// A [`Transition`] while it is in the queue.
#[derive(Debug)]
pub struct Change {
    pub key: Option<SmolStr>,
    pub from: State,
    pub to: State,
    pub reason: Reason,
    pub wait: Option<Duration>,
    pub error: Option<PendingText>,
}

/// The place for an error's text. Formatting runs the user's code, so it waits until the circuit's
/// lock is released. The change is not delivered before that.
#[derive(Clone, Debug, Default)]
pub struct PendingText(Arc<OnceLock<Option<String>>>);

#[derive(Debug)]
pub struct Announcer {
    name: SmolStr,
    pub listeners: Arc<Listeners>,
    registry_listeners: Arc<Listeners>,
    queue: Mutex<Queue>,
}

#[derive(Debug)]
struct Queue {
    changes: VecDeque<Change>,
    /// How many changes were dropped from the front since the last delivery.
    missed: u64,
    is_being_emptied: bool,
}

impl Announcer {
    pub fn new(name: SmolStr, registry_listeners: Arc<Listeners>) -> Self {
        let queue =
            Queue { changes: VecDeque::with_capacity(4), missed: 0, is_being_emptied: false };
        Self { name, listeners: Arc::default(), registry_listeners, queue: Mutex::new(queue) }
    }

    pub fn push(&self, change: Change) {
        let mut queue = lock(&self.queue);
        if queue.changes.len() == MAX_QUEUED_EVENTS {
            queue.changes.pop_front();
            queue.missed += 1;
        }
        queue.changes.push_back(change);
    }

    /// Fills in the text of an error, and delivers the queued changes unless another thread is
    /// doing so.
    pub fn announce(self: &Arc<Self>, error: Option<(PendingText, ErrorText<'_>)>) {
        if let Some((pending, text)) = error {
            let text_if_wanted = || self.wants_error_text().then(text)?;
            pending.0.get_or_init(|| catch_unwind(AssertUnwindSafe(text_if_wanted)).ok()?);
        }
        let is_taken = std::mem::replace(&mut lock(&self.queue).is_being_emptied, true);
        if is_taken || self.deliver_up_to(MAX_INLINE_EVENTS) {
            return;
        }
        let announcer = Arc::clone(self);
        let helper = std::thread::Builder::new().name("breaker-listeners".to_owned());
        let spawned = helper.spawn(move || announcer.deliver_up_to(usize::MAX));
        // With no thread to be had, this caller delivers one queue's worth. Whatever other callers
        // add meanwhile waits for the next transition.
        if spawned.is_err() && !self.deliver_up_to(MAX_QUEUED_EVENTS) {
            lock(&self.queue).is_being_emptied = false;
        }
    }

    fn wants_error_text(&self) -> bool {
        !self.listeners.is_empty() || !self.registry_listeners.is_empty() || log::wants_error_text()
    }

    /// Says whether it ran out of changes, and so has left the queue to the next thread.
    fn deliver_up_to(&self, most: usize) -> bool {
        for _ in 0..most {
            let Some((change, missed)) = self.next() else { return true };
            // A log subscriber may panic, and that must not leave the queue taken for ever.
            let _ = catch_unwind(AssertUnwindSafe(|| self.deliver(&change, missed)));
        }
        false
    }

    fn next(&self) -> Option<(Change, u64)> {
        let mut queue = lock(&self.queue);
        let is_complete =
            |change: &Change| change.error.as_ref().is_none_or(|text| text.0.get().is_some());
        queue.is_being_emptied = queue.changes.front().is_some_and(is_complete);
        if !queue.is_being_emptied {
            queue.changes.shrink_to(MAX_INLINE_EVENTS);
            return None;
        }
        Some((queue.changes.pop_front()?, std::mem::take(&mut queue.missed)))
    }

    fn deliver(&self, change: &Change, missed: u64) {
        let last_error = change.error.as_ref().and_then(|text| text.0.get()?.as_deref());
        let transition = || Transition {
            name: self.name.to_string(),
            key: change.key.as_deref().map(str::to_owned),
            from: change.from,
            to: change.to,
            reason: change.reason,
            wait: change.wait,
            last_error: last_error.map(str::to_owned),
            missed,
        };
        self.listeners.notify(transition);
        self.registry_listeners.notify(transition);
        log::transition(&self.name, change, last_error, missed);
    }
}
