//! How a handle keeps its breaker alive.
//!
//! `for_key` makes a handle for each call. If each of those counted a reference to the breaker
//! itself, all threads would write to one count.

use super::BreakerInner;
use crate::sync::per_thread::PerThread;
use std::sync::Arc;

#[derive(Clone)]
pub enum Owner {
    /// A declared breaker lives for ever.
    Static(&'static Arc<BreakerInner>),
    Shared(Arc<Shared>),
    Thread(Arc<ThreadShare>),
}

/// The shares are kept here and not in the breaker, which would then never be dropped.
pub struct Shared {
    inner: Arc<BreakerInner>,
    shares: PerThread<Arc<ThreadShare>>,
}

/// It is aligned so that the reference counts of two threads never share a cache line.
#[repr(align(64))]
pub struct ThreadShare(Arc<BreakerInner>);

impl Owner {
    pub fn shared(inner: Arc<BreakerInner>) -> Self {
        Self::Shared(Arc::new(Shared { inner, shares: PerThread::new() }))
    }

    #[inline(always)]
    pub fn inner(&self) -> &Arc<BreakerInner> {
        match self {
            Self::Static(inner) => inner,
            Self::Shared(shared) => &shared.inner,
            Self::Thread(share) => &share.0,
        }
    }

    /// A clone that counts in this thread's own share, where there is one.
    #[inline]
    pub fn for_this_thread(&self) -> Self {
        let Self::Shared(shared) = self else { return self.clone() };
        match shared.shares.get_or(|| Arc::new(ThreadShare(Arc::clone(&shared.inner)))) {
            Some(share) => Self::Thread(Arc::clone(share)),
            None => self.clone(),
        }
    }
}
