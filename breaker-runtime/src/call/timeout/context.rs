//! What a sync body would have found on its caller's thread, carried over to a worker thread.

use super::runtime;
use tokio::runtime::Handle;

pub struct CallerContext {
    tokio: Handle,
    #[cfg(feature = "tracing")]
    tracing: (tracing::Dispatch, tracing::Span),
    #[cfg(feature = "test-util")]
    sandbox: Option<crate::testing::SandboxHandle>,
}

impl CallerContext {
    /// Gives `None` if the caller has no tokio runtime, and ours cannot be started.
    pub fn capture() -> Option<Self> {
        Some(Self {
            tokio: Handle::try_current().ok().or_else(|| runtime::handle().cloned())?,
            #[cfg(feature = "tracing")]
            tracing: (tracing::dispatcher::get_default(Clone::clone), tracing::Span::current()),
            #[cfg(feature = "test-util")]
            sandbox: crate::testing::SandboxHandle::current(),
        })
    }

    pub fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        let _tokio = self.tokio.enter();
        #[cfg(feature = "tracing")]
        let _dispatch = subscribe(&self.tracing.0);
        #[cfg(feature = "tracing")]
        let _span = self.tracing.1.entered();
        #[cfg(feature = "test-util")]
        let _sandbox = self.sandbox.as_ref().map(crate::testing::SandboxHandle::enter);
        body()
    }
}

/// Sets the caller's subscriber only if the program has one. Setting even an empty subscriber would
/// stop tracing from forwarding events to the `log` crate, for the rest of the process.
#[cfg(feature = "tracing")]
fn subscribe(callers: &tracing::Dispatch) -> Option<tracing::dispatcher::DefaultGuard> {
    let is_set = |dispatch: &tracing::Dispatch| !dispatch.is::<tracing::subscriber::NoSubscriber>();
    (is_set(callers) || tracing::dispatcher::get_default(is_set))
        .then(|| tracing::dispatcher::set_default(callers))
}
