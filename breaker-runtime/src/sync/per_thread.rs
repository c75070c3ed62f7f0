//! A value for each thread, which other threads can read.
//!
//! Every call looks one up. We do not use the `thread_local` crate, because its lookup takes as long
//! as all the rest of a healthy call, and it panics in the destructors of an exiting thread.

use once_cell::race::OnceBox;
use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

const SLOTS: usize = 64;

/// A table that is indexed by each thread's [`Number`]. A value outlives its thread, and goes to
/// the next thread that gets the same number.
#[derive(Debug)]
pub struct PerThread<T> {
    slots: [OnceBox<T>; SLOTS],
    more: OnceBox<Self>,
}

impl<T> Default for PerThread<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> PerThread<T> {
    pub const fn new() -> Self {
        Self { slots: [const { OnceBox::new() }; SLOTS], more: OnceBox::new() }
    }

    /// Gives `None` in the destructors of an exiting thread, once it has given up its number.
    #[inline(always)]
    pub fn get_or(&self, make: impl FnOnce() -> T) -> Option<&T> {
        self.get_quickly().or_else(|| self.find(make))
    }

    /// Gives this thread's value if it has one, and is among the first threads.
    #[inline(always)]
    pub fn get_quickly(&self) -> Option<&T> {
        self.slots.get(NUMBER.try_with(Cell::get).ok()?)?.get()
    }

    #[cold]
    fn find(&self, make: impl FnOnce() -> T) -> Option<&T> {
        let number = HELD.try_with(|number| number.0).ok()?;
        let block = (0..number / SLOTS)
            .fold(self, |block, _| block.more.get_or_init(|| Box::new(Self::new())));
        Some(block.slots[number % SLOTS].get_or_init(|| Box::new(make())))
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(Some(self), |block| block.more.get())
            .flat_map(|block| block.slots.iter().filter_map(OnceBox::get))
    }
}

thread_local! {
    static HELD: Number = Number::take();
    /// A copy of the number that is quicker to read. It is out of range while the thread has none.
    static NUMBER: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// A small number that no other running thread has, or `usize::MAX` before its first lookup.
#[inline]
pub fn number() -> usize {
    NUMBER.get()
}

/// The lowest number that no other thread held when this one asked.
struct Number(usize);

impl Number {
    fn take() -> Self {
        let mut taken = Self::taken();
        let number = taken.iter().position(|taken| !taken).unwrap_or_else(|| {
            taken.push(false);
            taken.len() - 1
        });
        taken[number] = true;
        NUMBER.set(number);
        Self(number)
    }

    /// This lock also makes the writes of a number's last owner visible to its next owner.
    fn taken() -> MutexGuard<'static, Vec<bool>> {
        static TAKEN: Mutex<Vec<bool>> = Mutex::new(Vec::new());
        TAKEN.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Number {
    fn drop(&mut self) {
        NUMBER.set(usize::MAX);
        Self::taken()[self.0] = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;
    use std::thread;

    #[test]
    fn threads_that_run_together_each_keep_a_value_of_their_own() {
        const THREADS: usize = 3 * SLOTS;
        let (values, all_have_one) = (&PerThread::new(), &Barrier::new(THREADS));
        thread::scope(|scope| {
            for own in 0..THREADS {
                scope.spawn(move || {
                    values.get_or(|| own);
                    all_have_one.wait();
                    assert_eq!(values.get_or(|| THREADS), Some(&own));
                });
            }
        });
        let mut seen: Vec<usize> = values.iter().copied().collect();
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(0..THREADS));
        assert!(std::iter::successors(Some(values), |block| block.more.get()).count() < 16);
    }

    #[test]
    fn threads_that_come_and_go_hand_their_values_on() {
        static VALUES: PerThread<()> = PerThread::new();
        for _ in 0..1000 {
            thread::spawn(|| VALUES.get_or(|| ())).join().unwrap();
        }
        // Other tests' threads hold numbers meanwhile.
        assert!(VALUES.iter().count() < 500);
    }
}
