//! Counts what calls cost, so that a test can hold the fast paths to their promises without timing
//! them. Outside this crate's own tests it compiles to nothing.

#[derive(Clone, Copy)]
pub enum Cost {
    /// A call took one more step away from the inlined path.
    Detour,
    Lock,
    PreciseClock,
    CoarseClock,
    /// A thread's own slot was looked for the slow way.
    Claim,
}

#[cfg(test)]
thread_local!(static SPENT: std::cell::Cell<[u32; 5]> = const { std::cell::Cell::new([0; 5]) });

#[inline(always)]
#[cfg_attr(not(test), allow(unused_variables))]
pub fn count(effort: Cost) {
    #[cfg(test)]
    SPENT.with(|spent| spent.as_array_of_cells()[effort as usize].update(|count| count + 1));
}

#[cfg(test)]
mod tests {
    use crate::{Breaker, Builder};
    use std::time::Duration;

    const HOUR: Duration = Duration::from_secs(3600);

    /// Detours, locks, precise and coarse clock readings, and claims.
    fn cost<T>(work: impl FnOnce() -> T) -> [u32; 5] {
        super::SPENT.take();
        work();
        super::SPENT.take()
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
    fn a_healthy_call_takes_no_detour_no_lock_and_no_time() {
        for breaker in [warm(|plain| plain), warm(|counted| counted.failure_rate(0.5))] {
            assert_eq!(cost(|| call(&breaker, true)), [0; 5]);
            assert_eq!(cost(|| breaker.acquire().unwrap().success()), [0; 5]);
            assert_eq!(cost(|| breaker.state()), [0; 5]);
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
    fn results_that_open_nothing_take_no_lock() {
        let breaker = warm(|plain| plain);
        for ok in [false, false, false, false, true] {
            assert_eq!(cost(|| call(&breaker, ok)), [1, 0, 0, 0, 0]);
        }
        assert_eq!(cost(|| drop(breaker.acquire())), [2, 0, 0, 0, 0]);

        let filling = warm(|counted| counted.failure_rate(0.5).window(1000).max_concurrent(1));
        assert_eq!(cost(|| call(&filling, true)), [4, 0, 0, 0, 0]);
        let full = warm(|counted| counted.failure_rate(0.5).max_concurrent(1));
        assert_eq!(cost(|| call(&full, true)), [4, 0, 0, 0, 0]);
    }

    #[test]
    fn a_time_window_and_a_refusal_read_only_the_coarse_clock() {
        let breaker = warm(|timed| timed.failure_rate(0.5).window(HOUR * 168));
        // A second try cannot also fall at the end of a slice.
        assert!((0..2).any(|_| cost(|| call(&breaker, true)) == [1, 0, 0, 1, 0]));
        breaker.trip();
        assert_eq!(cost(|| call(&breaker, true)), [1, 0, 0, 1, 0]);
        assert_eq!(cost(|| breaker.state()), [0, 0, 0, 1, 0]);
    }

    #[cfg(feature = "tokio")]
    #[test]
    fn the_caller_of_a_slow_sync_body_sleeps() {
        let breaker = warm(|plain| plain);
        let body = || {
            std::thread::sleep(Duration::from_millis(100));
            Ok::<(), ()>(())
        };
        let [_, locks, ..] = cost(|| breaker.guard().timeout(HOUR).call(body));
        // It looks once for each time that it yields, which it does for only microseconds.
        assert!(locks < 1000, "it looked {locks} times");
    }

    #[cfg(feature = "test-util")]
    #[test]
    fn a_refusal_on_a_precise_clock_takes_no_lock_either() {
        let sandbox = crate::testing::sandbox();
        let breaker = warm(|plain| plain);
        breaker.trip();
        assert_eq!(cost(|| call(&breaker, true)), [1, 0, 1, 1, 0]);
        sandbox.advance(HOUR);
        let _probe = breaker.acquire().unwrap();
        assert_eq!(cost(|| call(&breaker, true)), [1, 0, 1, 1, 0]);
    }
}
