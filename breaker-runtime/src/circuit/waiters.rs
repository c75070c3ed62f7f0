//! Wakes the requests that wait for a service to be ready, when the breaker may start refusing them.
//!
//! This is no listener, because listeners do not hear each opening of a breaker that tunes itself.

use super::{BreakerCore, Circuit};
use crate::observe::{Mode, State};
use crate::sync::{Mutex, lock};
use crate::time::{Stamp, Time, clock};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::Waker;

/// A search for hung calls visits every key, so it runs at most this often in one `slow_call`.
const SEARCHES_PER_SLOW_CALL: u32 = 4;

#[derive(Debug, Default)]
pub struct Waiters {
    wakers: Mutex<HashMap<u64, Waker>>,
    next_id: AtomicU64,
    /// The latest end of any key's wait. It is kept because finding it visits every key.
    keys_open_until: Mutex<Option<Time>>,
    keys_are_known: AtomicBool,
    last_search_for_hung: Mutex<Option<Time>>,
}

impl Waiters {
    pub fn wake_all(&self) {
        let wakers = std::mem::take(&mut *lock(&self.wakers));
        wakers.into_values().for_each(Waker::wake);
    }

    /// Called after any circuit of the breaker has changed state, outside its lock.
    pub(super) fn state_changed(&self, state: State) {
        self.keys_are_known.store(false, Release);
        if state == State::Open {
            self.wake_all();
        }
    }

    fn of(core: &BreakerCore) -> &Arc<Self> {
        core.waiters.get_or_init(Arc::default)
    }

    /// Whether the breaker is refusing the calls of some key now.
    pub fn is_any_key_open<I: Iterator<Item = Arc<Circuit>>>(
        core: &BreakerCore,
        circuits: impl Fn() -> I,
    ) -> bool {
        if core.flags.read().mode() != Mode::Enforce {
            return false;
        }
        let waiters = Self::of(core);
        waiters.count_hung_calls(core, &circuits);
        let mut open_until = lock(&waiters.keys_open_until);
        if !waiters.keys_are_known.swap(true, AcqRel) {
            let open = circuits()
                .filter(|circuit| circuit.key.is_some() && circuit.last_state() == State::Open);
            *open_until = open.filter_map(|circuit| circuit.open_until()).max();
        }
        open_until.is_some_and(|end| clock::now() < end)
    }

    /// Hung calls are usually noticed by the next call on their key. If they keep the service from
    /// being ready, no such call comes.
    fn count_hung_calls<I: Iterator<Item = Arc<Circuit>>>(
        &self,
        core: &BreakerCore,
        circuits: impl Fn() -> I,
    ) {
        let Some(limit) = core.slow_call() else { return };
        let now = clock::now();
        {
            let mut last = lock(&self.last_search_for_hung);
            if last.is_some_and(|last| last <= now && now < last + limit / SEARCHES_PER_SLOW_CALL) {
                return;
            }
            *last = Some(now);
        }
        for circuit in circuits() {
            circuit.count_hung_calls(limit, Stamp::now(limit));
        }
    }
}

/// One request's entry among the waiters. Dropping it removes the entry.
#[derive(Debug)]
pub struct Waiter {
    waiters: Arc<Waiters>,
    id: u64,
}

impl Waiter {
    pub fn new(core: &BreakerCore) -> Self {
        let waiters = Arc::clone(Waiters::of(core));
        Self { id: waiters.next_id.fetch_add(1, Relaxed), waiters }
    }

    /// Asks to be woken at the next opening. Call it before you read the state, or you may miss one.
    pub fn register(&self, waker: &Waker) {
        // A waker is the executor's code, so it is cloned and dropped outside the lock.
        let waker = waker.clone();
        let _replaced = lock(&self.waiters.wakers).insert(self.id, waker);
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let _removed = lock(&self.waiters.wakers).remove(&self.id);
    }
}
