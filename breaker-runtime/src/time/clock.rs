//! Reads the time. A sandbox's clock comes first, then tokio's, which a test may have paused, and
//! then the system's.

#[cfg(feature = "test-util")]
use super::fake;
use crate::sync::cost::{Cost, count};
use crate::time::{Time, nanos};
use once_cell::sync::Lazy;
use std::time::{Duration, Instant};

/// An upper limit for one tick of the coarse clock. Linux ticks every 1 to 10 ms.
pub const COARSE_TICK: Duration = Duration::from_millis(16);

pub fn now() -> Time {
    count(Cost::PreciseClock);
    #[cfg(feature = "test-util")]
    if let Some(fake) = fake::current() {
        return fake.now(paused());
    }
    from_instant(instant())
}

/// A monotonic time that may lag by one tick, and that no test can move. On Linux it is several
/// times cheaper to read than [`now`], and counts from a different origin.
#[inline]
pub fn coarse() -> Time {
    count(Cost::CoarseClock);
    #[cfg(any(target_os = "linux", target_os = "android"))]
    {
        let ticks = coarsetime::Instant::now_without_cache_update().as_ticks();
        Time(coarsetime::Duration::from_ticks(ticks).as_nanos())
    }
    // Elsewhere `coarsetime` is not safe to use. It steps by up to 39 ms on Windows, has no stated
    // limit on macOS, and reads the wall clock on iOS, NetBSD, OpenBSD and illumos.
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    from_instant(Instant::now())
}

/// Whether [`now`] runs at the pace of [`coarse`].
pub fn is_real() -> bool {
    !is_faked() && paused().is_none()
}

/// A quick check for whether a test may have stopped [`now`], so that [`coarse`] cannot stand in
/// for it. In a build without either crate's `test-util` feature, it is a constant `false`.
#[inline(always)]
pub fn may_be_stopped() -> bool {
    is_in_pausable_runtime() || is_faked()
}

#[inline(always)]
fn is_in_pausable_runtime() -> bool {
    #[cfg(feature = "tokio")]
    return tokio_can_pause() && tokio::runtime::Handle::try_current().is_ok();
    #[cfg(not(feature = "tokio"))]
    false
}

/// Whether any crate in this build has turned on tokio's `test-util` feature, which `cfg` cannot
/// tell us. Only then does `tokio::time::pause` exist, and hide the `pause` that is declared here.
#[cfg(feature = "tokio")]
#[inline(always)]
#[allow(dead_code, unused_imports, reason = "one of the two `pause` functions is always unused")]
fn tokio_can_pause() -> bool {
    fn pause() -> bool {
        false
    }
    fn returns_nothing<T>(_: fn() -> T) -> bool {
        size_of::<T>() == 0
    }
    {
        use tokio::time::*;
        returns_nothing(pause)
    }
}

#[inline]
fn is_faked() -> bool {
    #[cfg(feature = "test-util")]
    return fake::current().is_some();
    #[cfg(not(feature = "test-util"))]
    false
}

/// Tokio's time, if a test has paused or moved it. The only way to find out is to compare it with
/// the system's.
pub(super) fn paused() -> Option<Time> {
    if !is_in_pausable_runtime() {
        return None;
    }
    let (before, tokio, after) = (Instant::now(), instant(), Instant::now());
    (!(before..=after).contains(&tokio)).then(|| from_instant(tokio))
}

fn instant() -> Instant {
    // Only a runtime has a clock of its own. Asking tokio outside one can panic in an exiting thread.
    #[cfg(feature = "tokio")]
    if is_in_pausable_runtime() {
        return tokio::time::Instant::now().into_std();
    }
    Instant::now()
}

fn from_instant(instant: Instant) -> Time {
    static FIRST_READING: Lazy<Instant> = Lazy::new(Instant::now);
    // A paused clock may stand before the first reading, so leave room below it.
    const FIRST: Time = Time(1 << 60);
    match instant.checked_duration_since(*FIRST_READING) {
        Some(later) => FIRST + later,
        None => Time(FIRST.0 - nanos(*FIRST_READING - instant)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instant_before_the_first_reading_is_an_earlier_time() {
        let (now, back) = (Instant::now(), Duration::from_secs(5));
        assert_eq!(from_instant(now).since(from_instant(now - back)), back);
    }
}
