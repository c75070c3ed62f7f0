//! What all the circuits of one breaker have in common.

use super::flags::SlowPathFlags;
use super::recent_answers::RecentAnswers;
use super::self_tuning::FAILURES_TO_START;
use crate::observe::{
    Announcer, CauseKind, Change, FallbackWarnings, Listeners, State, Total, Totals,
};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use crate::sync::{Mutex, lock};
use crate::time::nanos;
use breaker_options::Settings;
use smol_str::SmolStr;
use std::sync::Arc;
use std::time::Duration;

/// What all the circuits of one breaker point to.
#[derive(Debug)]
pub struct BreakerCore {
    pub name: SmolStr,
    pub flags: SlowPathFlags,
    pub totals: Totals,
    pub(super) recent_answers: RecentAnswers,
    pub announcer: Arc<Announcer>,
    fallback_warnings: FallbackWarnings,
    /// A built breaker leaves its totals here when it is dropped.
    #[cfg(feature = "metrics")]
    pub retired: once_cell::sync::OnceCell<Arc<crate::observe::RetiredTotals>>,
    #[cfg(feature = "metrics")]
    retired_so_far: Mutex<crate::observe::Sums>,
    #[cfg(feature = "tower")]
    pub waiters: once_cell::sync::OnceCell<Arc<super::Waiters>>,
    closings: AtomicU64,
    settings: Mutex<Settings>,
    // Copies of the settings that calls read, so that they need no lock. Zero means not set.
    tunes_itself: AtomicBool,
    failures_before_lock: AtomicU32,
    max_concurrent: AtomicU32,
    slow_call: AtomicU64,
    timeout: AtomicU64,
}

impl BreakerCore {
    pub fn new(name: SmolStr, settings: Settings, registry_listeners: Arc<Listeners>) -> Self {
        let core = Self {
            announcer: Arc::new(Announcer::new(name.clone(), registry_listeners)),
            name,
            flags: SlowPathFlags::default(),
            totals: Totals::default(),
            recent_answers: RecentAnswers::new(),
            fallback_warnings: FallbackWarnings::default(),
            #[cfg(feature = "metrics")]
            retired: once_cell::sync::OnceCell::new(),
            #[cfg(feature = "metrics")]
            retired_so_far: Mutex::default(),
            #[cfg(feature = "tower")]
            waiters: once_cell::sync::OnceCell::new(),
            closings: AtomicU64::new(0),
            settings: Mutex::new(settings),
            tunes_itself: AtomicBool::new(false),
            failures_before_lock: AtomicU32::new(0),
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
        self.tunes_itself.store(settings.tunes_itself, Relaxed);
        let unless_set = if settings.tunes_itself { FAILURES_TO_START } else { u32::MAX };
        self.failures_before_lock.store(settings.max_failures.unwrap_or(unless_set), Relaxed);
        self.max_concurrent.store(settings.max_concurrent.unwrap_or(0), Relaxed);
        self.slow_call.store(settings.slow_call.map_or(0, nanos), Relaxed);
        self.timeout.store(settings.timeout.map_or(0, nanos), Relaxed);
        self.flags.set_limits(settings.max_concurrent.is_some() || settings.slow_call.is_some());
    }

    #[inline]
    pub fn tunes_itself(&self) -> bool {
        self.tunes_itself.load(Relaxed)
    }

    /// The number of failures in a row at which the machine must be told.
    #[inline]
    pub fn failures_before_lock(&self) -> u32 {
        self.failures_before_lock.load(Relaxed)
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

    /// The circuit must still hold its lock, which keeps its transitions in order.
    pub fn queue_transition(&self, change: Change) {
        match change.to {
            State::Open => self.totals.add(Total::Opened(change.reason)),
            State::Closed => _ = self.closings.fetch_add(1, Relaxed),
            State::HalfOpen => {}
        }
        self.announcer.push(change);
    }

    #[inline]
    pub fn count_fallback(&self, cause: CauseKind) {
        self.totals.add(Total::Fallbacks(cause));
        self.fallback_warnings.warn_if_due(&self.name, &self.totals);
    }

    /// Hands over the totals that it has not handed over yet. That happens when the breaker is
    /// dropped, and again when the core is, for the calls that outlived the breaker.
    #[cfg(feature = "metrics")]
    pub fn retire_totals(&self) {
        if let Some(retired) = self.retired.get() {
            let sums = self.totals.sums();
            let before = std::mem::replace(&mut *lock(&self.retired_so_far), sums);
            retired.add(self.name.clone(), sums.minus(before));
        }
    }
}

#[cfg(feature = "metrics")]
impl Drop for BreakerCore {
    fn drop(&mut self) {
        self.retire_totals();
    }
}
