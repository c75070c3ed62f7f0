//! What all the circuits of one breaker have in common.

use super::flags::SlowPathFlags;
use crate::observe::State;
use crate::observe::{EventQueue, Listeners, Transition};
use crate::observe::{Total, Totals};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicU32, AtomicU64};
use crate::sync::{Mutex, lock};
use crate::time::nanos;
use breaker_options::Settings;
use smol_str::SmolStr;
use std::sync::Arc;
use std::time::Duration;

const MAX_INLINE_EVENTS: usize = 16;

#[derive(Debug)]
pub struct BreakerCore {
    pub name: SmolStr,
    pub flags: SlowPathFlags,
    pub totals: Totals,
    pub listeners: Arc<Listeners>,
    registry_listeners: Arc<Listeners>,
    transitions: EventQueue<(Option<SmolStr>, State, State)>,
    /// Where a built breaker leaves its totals.
    #[cfg(feature = "metrics")]
    pub retired: once_cell::sync::OnceCell<Arc<crate::observe::RetiredTotals>>,
    closings: AtomicU64,
    settings: Mutex<Settings>,
    // The settings that calls read, where they need no lock. Zero is off.
    max_failures: AtomicU32,
    max_concurrent: AtomicU32,
    slow_call: AtomicU64,
    timeout: AtomicU64,
}

impl BreakerCore {
    pub fn new(name: SmolStr, settings: Settings, registry_listeners: Arc<Listeners>) -> Self {
        let core = Self {
            name,
            flags: SlowPathFlags::default(),
            totals: Totals::new(),
            listeners: Arc::default(),
            registry_listeners,
            transitions: EventQueue::new(),
            #[cfg(feature = "metrics")]
            retired: once_cell::sync::OnceCell::new(),
            closings: AtomicU64::new(0),
            settings: Mutex::new(settings),
            max_failures: AtomicU32::new(0),
            max_concurrent: AtomicU32::new(0),
            slow_call: AtomicU64::new(0),
            timeout: AtomicU64::new(0),
        };
        core.set_settings(settings);
        core
    }

    pub fn settings(&self) -> Settings {
        *lock(&self.settings)
    }

    pub fn set_settings(&self, settings: Settings) {
        let mut current = lock(&self.settings);
        *current = settings;
        self.max_failures.store(settings.max_failures.unwrap_or(u32::MAX), Relaxed);
        self.max_concurrent.store(settings.max_concurrent.unwrap_or(0), Relaxed);
        self.slow_call.store(settings.slow_call.map_or(0, nanos), Relaxed);
        self.timeout.store(settings.timeout.map_or(0, nanos), Relaxed);
        self.flags.set_limits(settings.max_concurrent.is_some() || settings.slow_call.is_some());
    }

    #[inline]
    pub fn max_failures(&self) -> u32 {
        self.max_failures.load(Relaxed)
    }

    #[inline]
    pub fn max_concurrent(&self) -> Option<u32> {
        Some(self.max_concurrent.load(Relaxed)).filter(|limit| *limit > 0)
    }

    #[inline]
    pub fn slow_call(&self) -> Option<Duration> {
        Some(self.slow_call.load(Relaxed)).filter(|limit| *limit > 0).map(Duration::from_nanos)
    }

    #[inline]
    pub fn timeout(&self) -> Duration {
        Duration::from_nanos(self.timeout.load(Relaxed))
    }

    /// How often any of the circuits has closed.
    pub fn closings(&self) -> u64 {
        self.closings.load(Relaxed)
    }

    /// Called under the circuit's lock, which fixes the order.
    pub fn note_transition(&self, key: Option<SmolStr>, from: State, to: State) {
        if to == State::Open {
            self.totals.add(Total::Opened);
        }
        self.transitions.push((key, from, to));
    }

    /// While other threads add to the queue, no caller is kept for more than a few transitions.
    pub fn announce_transitions(self: &Arc<Self>) {
        if self.transitions.claim() && !self.announce(MAX_INLINE_EVENTS) {
            let core = Arc::clone(self);
            let helper = std::thread::Builder::new().name("breaker-listeners".to_owned());
            if helper.spawn(move || core.announce(usize::MAX)).is_err() {
                self.announce(usize::MAX);
            }
        }
    }

    fn announce(&self, most: usize) -> bool {
        self.transitions.drain(most, |(key, from, to)| {
            self.closings.fetch_add(u64::from(to == State::Closed), Relaxed);
            let event = || Transition {
                name: self.name.to_string(),
                key: key.as_deref().map(str::to_owned),
                from,
                to,
            };
            self.listeners.tell(event);
            self.registry_listeners.tell(event);
            crate::observe::log::transition(&self.name, key.as_deref(), from, to);
        })
    }
}

#[cfg(feature = "metrics")]
impl Drop for BreakerCore {
    fn drop(&mut self) {
        if let Some(retired) = self.retired.get() {
            retired.add(self.name.clone(), self.totals.sums());
        }
    }
}
