//! Warns that fallbacks are answering, because a fallback hides failures from everything else.

use super::log;
use super::totals::{Total, Totals};
use crate::sync::{Mutex, lock};
use crate::time::{Deadline, Wait, clock};
use std::time::Duration;

/// Each breaker warns at most once in this time.
const QUIET_TIME: Duration = Duration::from_secs(60);

/// The kind of cause that a fallback answered.
#[derive(Clone, Copy, Debug)]
pub enum CauseKind {
    Error,
    BadReply,
    Timeout,
    Open,
    Saturated,
}

impl CauseKind {
    pub const ALL: [Self; 5] =
        [Self::Error, Self::BadReply, Self::Timeout, Self::Open, Self::Saturated];
}

#[derive(Debug, Default)]
pub struct FallbackWarnings {
    quiet: Deadline,
    /// The total for each kind of cause at the last warning.
    reported: Mutex<[u64; CauseKind::ALL.len()]>,
}

impl FallbackWarnings {
    #[inline]
    pub fn warn_if_due(&self, breaker: &str, totals: &Totals) {
        if cfg!(feature = "tracing") && self.quiet.left().is_none() {
            self.warn(breaker, totals);
        }
    }

    #[cold]
    fn warn(&self, breaker: &str, totals: &Totals) {
        let mut reported = lock(&self.reported);
        if self.quiet.left().is_some() {
            return;
        }
        self.quiet.set(Wait { start: clock::now(), length: QUIET_TIME });
        let sums = totals.sums();
        let so_far = CauseKind::ALL.map(|kind| sums.of(Total::Fallbacks(kind)));
        let before = std::mem::replace(&mut *reported, so_far);
        drop(reported);
        log::fallbacks(breaker, std::array::from_fn(|kind| so_far[kind] - before[kind]));
    }
}
