//! Holds the inner service, and releases what it has reserved for a request that was refused.
//!
//! A ready service may have reserved capacity, such as a permit of a concurrency limit. Tower
//! releases that only when the service is called or dropped. So we replace the service with a clone.
//!
//! Not every service is `Clone`, and generic code cannot ask. We learn it when our own `clone` is
//! called, which is also when a reservation starts to stand in the way of others.

use std::mem;
use std::sync::{Mutex, OnceLock, PoisonError};

pub struct InnerService<S> {
    /// This is empty while the service is in `unreleased`.
    service: OnceLock<S>,
    /// The service after a refusal, until it is used or cloned. `clone` has only `&self`, so it
    /// needs the lock to drop it.
    unreleased: Mutex<Option<S>>,
    clone: OnceLock<fn(&S) -> S>,
}

impl<S> InnerService<S> {
    pub fn new(service: S) -> Self {
        Self { service: service.into(), unreleased: Mutex::new(None), clone: OnceLock::new() }
    }

    pub fn get(&self) -> &S {
        self.service.get_or_init(|| self.take_unreleased())
    }

    #[inline(always)]
    pub fn get_mut(&mut self) -> &mut S {
        self.get();
        self.service.get_mut().expect("`get` has filled it")
    }

    pub fn into_inner(mut self) -> S {
        self.service.take().unwrap_or_else(|| self.take_unreleased())
    }

    #[inline(always)]
    pub fn is_clone(&self) -> bool {
        self.clone.get().is_some()
    }

    /// Takes the service with its reservation, and leaves a clone. `None` if we cannot clone it.
    pub fn take(&mut self) -> Option<S> {
        let fresh = self.clone.get()?(self.get());
        Some(mem::replace(self.get_mut(), fresh))
    }

    /// Releases the reservation now if it can, and otherwise when this is cloned. If the service is
    /// used before that, the reservation serves its next request.
    pub fn release(&mut self) {
        if self.take().is_none() && self.service.get().is_some() {
            self.unreleased = Mutex::new(self.service.take());
        }
    }

    fn take_unreleased(&self) -> S {
        let unreleased = self.unreleased.lock().unwrap_or_else(PoisonError::into_inner).take();
        unreleased.expect("the inner service was lost when its `clone` panicked")
    }
}

impl<S: Clone> Clone for InnerService<S> {
    fn clone(&self) -> Self {
        let clone = *self.clone.get_or_init(|| S::clone);
        let service = self.service.get_or_init(|| clone(&self.take_unreleased()));
        Self { clone: clone.into(), ..Self::new(clone(service)) }
    }
}
