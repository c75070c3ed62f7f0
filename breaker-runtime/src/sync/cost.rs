//! What a call costs. This crate's own tests count the locks and clock readings of each fast path,
//! so that they need not time it. Outside those tests the counting compiles to nothing.

#[derive(Clone, Copy)]
pub enum Cost {
    Lock,
    PreciseClock,
    CoarseClock,
}

#[cfg(test)]
thread_local!(static COUNTS: std::cell::RefCell<[u32; 3]> = const { std::cell::RefCell::new([0; 3]) });

#[inline(always)]
#[cfg_attr(not(test), allow(unused_variables))]
pub fn count(cost: Cost) {
    #[cfg(test)]
    COUNTS.with_borrow_mut(|counts| counts[cost as usize] += 1);
}

/// Tells the compiler that the branch which calls this is rare.
#[cold]
#[inline]
pub const fn cold_path() {}

#[cfg(test)]
mod tests {
    use crate::{Breaker, Builder};
    use std::time::Duration;

    const HOUR: Duration = Duration::from_secs(3600);

    /// The numbers of locks, precise clock readings and coarse clock readings.
    fn cost<T>(work: impl FnOnce() -> T) -> [u32; 3] {
        super::COUNTS.take();
        work();
        super::COUNTS.take()
    }

    fn call(breaker: &Breaker, ok: bool) -> bool {
        breaker.call(|| if ok { Ok(()) } else { Err(()) }).is_ok()
    }

    fn warm(settings: impl FnOnce(Builder) -> Builder) -> Breaker {
        let breaker = settings(Breaker::builder("effort").reset(HOUR)).build().unwrap();
        (0..200).for_each(|_| breaker.acquire().unwrap().success());
        breaker
    }

    #[test]
    fn a_healthy_call_takes_no_lock_and_reads_no_clock() {
        for breaker in [warm(|plain| plain), warm(|counted| counted.failure_rate(0.5))] {
            assert_eq!(cost(|| call(&breaker, true)), [0; 3]);
            assert_eq!(cost(|| breaker.acquire().unwrap().success()), [0; 3]);
            assert_eq!(cost(|| breaker.state()), [0; 3]);
        }
    }

    #[test]
    fn a_permit_writes_no_shared_reference_count() {
        let breaker = warm(|plain| plain);
        let holders = || std::sync::Arc::strong_count(&breaker.inner().root);
        let (before, _permit) = (holders(), breaker.acquire().unwrap());
        assert_eq!(holders(), before);
    }

    #[test]
    fn the_handles_of_keys_do_not_count_references_to_the_breaker() {
        let breaker = warm(|plain| plain);
        let handles: Vec<Breaker> = (0..1000).map(|key| breaker.for_key(key)).collect();
        // Other tests list the registry, and so hold a few references of their own.
        assert!(std::sync::Arc::strong_count(&breaker.inner()) < handles.len());
    }

    #[test]
    fn results_that_open_nothing_take_no_lock() {
        let breaker = warm(|plain| plain);
        for ok in [false, false, false, false, true] {
            assert_eq!(cost(|| call(&breaker, ok)), [0, 0, 0]);
        }
        assert_eq!(cost(|| drop(breaker.acquire())), [0, 0, 0]);

        let filling = warm(|counted| counted.failure_rate(0.5).window(1000).max_concurrent(1));
        assert_eq!(cost(|| call(&filling, true)), [0, 0, 0]);
        let full = warm(|counted| counted.failure_rate(0.5).max_concurrent(1));
        assert_eq!(cost(|| call(&full, true)), [0, 0, 0]);
    }

    #[test]
    fn a_time_window_and_a_refusal_read_only_the_coarse_clock() {
        let breaker = warm(|timed| timed.failure_rate(0.5).window(HOUR * 168));
        // A second try cannot also fall at the end of a slice.
        assert!((0..2).any(|_| cost(|| call(&breaker, true)) == [0, 0, 1]));
        breaker.trip();
        assert_eq!(cost(|| call(&breaker, true)), [0, 0, 1]);
        assert_eq!(cost(|| breaker.state()), [0, 0, 1]);
    }

    #[cfg(feature = "test-util")]
    #[test]
    fn a_refusal_on_a_precise_clock_takes_no_lock_either() {
        let sandbox = crate::testing::sandbox();
        let breaker = warm(|plain| plain);
        breaker.trip();
        assert_eq!(cost(|| call(&breaker, true)), [0, 1, 1]);
        sandbox.advance(HOUR);
        let _probe = breaker.acquire().unwrap();
        // A half-open circuit also notes when it refused, in case that drops the probe.
        assert_eq!(cost(|| call(&breaker, true)), [0, 2, 1]);
    }
}
