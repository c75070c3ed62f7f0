//! Lets a call keep a built breaker's circuit alive, usually without an atomic write.
//!
//! Each thread has a reference count of its own, so that threads share none. A call that ends leaves
//! its reference with its thread as a *spare*, which the next call takes without counting.
//!
//! A spare holds only the circuit, so it does not keep a dropped breaker listed. No thread can take
//! another's spare, so the circuit of a dropped breaker may stay in memory until the spare is
//! replaced or its thread ends.

use crate::circuit::Circuit;
use crate::sync::per_thread::PerThread;
use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// A thread has this many places for spares. A circuit always uses the same place.
const PLACES: usize = 8;

thread_local! {
    static SPARES: [Cell<Option<Arc<Holder>>>; PLACES] = const { [const { Cell::new(None) }; PLACES] };
}

/// It is aligned so that the reference counts of two threads never share a cache line.
#[derive(Debug)]
#[repr(align(64))]
struct Holder {
    circuit: Arc<Circuit>,
    is_breaker_dropped: AtomicBool,
}

/// Each thread's count of its references to one circuit. The breaker owns this.
#[derive(Debug, Default)]
pub struct ThreadRefs(PerThread<Arc<Holder>>);

impl ThreadRefs {
    #[inline(never)]
    fn count_one_more(&self, circuit: &Arc<Circuit>) -> Arc<Holder> {
        let make =
            || Arc::new(Holder { circuit: Arc::clone(circuit), is_breaker_dropped: false.into() });
        self.0.get_or(make).map_or_else(make, Arc::clone)
    }
}

impl Drop for ThreadRefs {
    fn drop(&mut self) {
        for holder in self.0.iter() {
            holder.is_breaker_dropped.store(true, Relaxed);
            take_spare(&holder.circuit);
        }
    }
}

/// A reference to a circuit. It may move to another thread, and then becomes that thread's spare.
#[derive(Debug)]
pub struct ThreadRef(Option<Arc<Holder>>);

impl ThreadRef {
    /// `refs` is called only if this thread has no spare.
    #[inline(never)]
    pub fn new<'a>(circuit: &Arc<Circuit>, refs: impl FnOnce() -> &'a ThreadRefs) -> Self {
        Self(Some(take_spare(circuit).unwrap_or_else(|| refs().count_one_more(circuit))))
    }
}

impl Deref for ThreadRef {
    type Target = Circuit;

    #[inline(always)]
    fn deref(&self) -> &Circuit {
        &self.0.as_ref().expect("only `drop` takes the reference").circuit
    }
}

impl Drop for ThreadRef {
    #[inline(always)]
    fn drop(&mut self) {
        leave_spare(self.0.take());
    }
}

#[inline(always)]
fn take_spare(circuit: &Arc<Circuit>) -> Option<Arc<Holder>> {
    let spare = SPARES.try_with(|spares| spares[place_of(circuit)].take()).ok()?;
    spare.filter(|spare| Arc::ptr_eq(&spare.circuit, circuit))
}

#[inline(never)]
fn leave_spare(holder: Option<Arc<Holder>>) {
    if let Some(holder) = holder.filter(|holder| !holder.is_breaker_dropped.load(Relaxed)) {
        // A thread that is ending has no places, and then the reference is simply dropped.
        let _ = SPARES.try_with(|spares| spares[place_of(&holder.circuit)].set(Some(holder)));
    }
}

#[inline(always)]
fn place_of(circuit: &Arc<Circuit>) -> usize {
    Arc::as_ptr(circuit).addr() / size_of::<Circuit>() % PLACES
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Breaker, Permit};
    use std::sync::Weak;

    /// The breaker is not registered, so no other test can hold it.
    fn breaker() -> (Breaker, Weak<Circuit>) {
        let options = breaker_options::Options::NONE;
        let inner = crate::breaker::BreakerInner::new(
            "spare".into(),
            options,
            crate::Mode::Enforce,
            options.settings(),
            breaker_options::Placement::BUILT,
            std::panic::Location::caller(),
            Arc::default(),
        );
        let circuit = Arc::downgrade(&inner.root);
        (Breaker::live(Arc::new(inner)), circuit)
    }

    #[test]
    fn breakers_that_share_a_place_never_get_each_others_spares() {
        let breakers: Vec<Breaker> = (0..=PLACES).map(|_| breaker().0).collect();
        for breaker in breakers.iter().chain(&breakers) {
            breaker.acquire().unwrap().success();
        }
        assert!(breakers.iter().all(|breaker| breaker.snapshot().successes == 2));
    }

    #[test]
    fn a_breaker_that_one_thread_used_is_freed_with_its_last_call() {
        let (breaker, circuit) = breaker();
        let [first, second, third] = [(); 3].map(|()| breaker.acquire().unwrap());
        drop((first, breaker, second));
        assert!(circuit.upgrade().is_some());
        drop(third);
        assert!(circuit.upgrade().is_none());
    }

    #[test]
    fn a_thread_that_ends_gives_up_its_spares_and_can_still_make_calls() {
        struct CallsWhenDropped(Breaker, Permit);
        impl Drop for CallsWhenDropped {
            fn drop(&mut self) {
                std::mem::replace(&mut self.1, self.0.acquire().unwrap()).success();
            }
        }
        thread_local!(static LAST: Cell<Option<CallsWhenDropped>> = const { Cell::new(None) });

        let (breaker, circuit) = breaker();
        let last = CallsWhenDropped(breaker.clone(), breaker.acquire().unwrap());
        let permit = breaker.acquire().unwrap();
        let thread = std::thread::spawn(|| {
            LAST.set(Some(last));
            permit.success();
        });
        thread.join().unwrap();
        let totals = breaker.snapshot();
        assert_eq!((totals.successes, totals.cancelled), (2, 1));
        drop(breaker);
        assert!(circuit.upgrade().is_none());
    }
}
