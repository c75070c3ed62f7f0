//! Bounds the work that a circuit has in flight: `max_concurrent` slots, and abandoned bodies.
//!
//! A sync body is *abandoned* when its caller has timed out and it still holds a thread.

use super::Circuit;
use super::flags::Flags;
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use once_cell::sync::OnceCell;
use std::sync::Arc;

/// While a circuit has more abandoned bodies than this, each failed probe doubles its wait.
const MANY_ABANDONED: u32 = 32;
/// While a breaker has this many, it refuses the calls of the circuits that abandoned them, so that
/// a dependency that never answers cannot take every thread.
const MAX_ABANDONED: u32 = 1024;
/// A key with fewer abandoned bodies than this is not refused for those of other keys. The
/// allowance shrinks to one as the breaker's total grows, which keeps the total bounded.
const KEY_ALLOWANCE: u32 = 4;

#[derive(Debug, Default)]
pub struct Load {
    slots_taken: AtomicU32,
    /// Shared with the workers, which may outlive the circuit.
    abandoned: OnceCell<Arc<AtomicU32>>,
}

impl Circuit {
    pub fn acquire_slot(&self, limit: u32) -> bool {
        let take = |taken: u32| (taken < limit).then(|| taken + 1);
        self.load.slots_taken.fetch_update(Acquire, Relaxed, take).is_ok()
    }

    pub fn release_slot(&self) {
        let _ = self.load.slots_taken.fetch_update(Release, Relaxed, |taken| taken.checked_sub(1));
    }

    pub fn abandoned(&self) -> u32 {
        self.load.abandoned.get().map_or(0, |count| count.load(Relaxed))
    }

    pub(super) fn has_many_abandoned(&self) -> bool {
        self.abandoned() > MANY_ABANDONED
    }

    #[inline]
    pub fn has_too_many_abandoned(&self, flags: Flags) -> bool {
        let total = flags.abandoned();
        total >= MAX_ABANDONED && self.abandoned() >= (KEY_ALLOWANCE * MAX_ABANDONED / total).max(1)
    }

    #[cfg(feature = "tokio")]
    pub fn abandon_body(&self) -> Abandoned {
        let of_circuit = Arc::clone(self.load.abandoned.get_or_init(Arc::default));
        of_circuit.fetch_add(1, Relaxed);
        self.core.flags.add_abandoned();
        Abandoned { of_circuit, core: Arc::clone(&self.core) }
    }
}

/// Counts one abandoned body until it is dropped.
#[cfg(feature = "tokio")]
#[derive(Debug)]
pub struct Abandoned {
    of_circuit: Arc<AtomicU32>,
    core: Arc<super::BreakerCore>,
}

#[cfg(feature = "tokio")]
impl Drop for Abandoned {
    fn drop(&mut self) {
        self.of_circuit.fetch_sub(1, Relaxed);
        self.core.flags.remove_abandoned();
    }
}
