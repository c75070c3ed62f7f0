//! What a sync body would have found on its caller's thread, carried to a worker.

use crate::call::nesting::{self, Entered, Entry, Loan};
use tokio::runtime::Handle;

pub struct CallerContext {
    nesting: Vec<Entry>,
    tokio: Option<Handle>,
    #[cfg(feature = "tracing")]
    tracing: (tracing::Dispatch, tracing::Span),
    #[cfg(feature = "test-util")]
    sandbox: Option<crate::testing::SandboxHandle>,
}

impl CallerContext {
    /// The caller keeps the loan for as long as it waits.
    pub fn capture() -> (Self, Loan) {
        let (nesting, loan) = nesting::lend();
        let context = Self {
            nesting,
            tokio: Handle::try_current().ok(),
            #[cfg(feature = "tracing")]
            tracing: (tracing::dispatcher::get_default(Clone::clone), tracing::Span::current()),
            #[cfg(feature = "test-util")]
            sandbox: crate::testing::SandboxHandle::current(),
        };
        (context, loan)
    }

    pub fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        let _scope: Vec<Entered> = self.nesting.into_iter().map(Entry::enter).collect();
        let _tokio = self.tokio.as_ref().map(Handle::enter);
        #[cfg(feature = "tracing")]
        let _dispatch = subscribe(&self.tracing.0);
        #[cfg(feature = "tracing")]
        let _span = self.tracing.1.entered();
        #[cfg(feature = "test-util")]
        let _sandbox = self.sandbox.as_ref().map(crate::testing::SandboxHandle::enter);
        body()
    }
}

/// Once any subscriber has been set, even none, tracing stops forwarding events to `log` for good.
#[cfg(feature = "tracing")]
fn subscribe(callers: &tracing::Dispatch) -> Option<tracing::dispatcher::DefaultGuard> {
    let is_set = |dispatch: &tracing::Dispatch| !dispatch.is::<tracing::subscriber::NoSubscriber>();
    (is_set(callers) || tracing::dispatcher::get_default(is_set))
        .then(|| tracing::dispatcher::set_default(callers))
}
