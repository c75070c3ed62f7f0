//! Tells the tasks on one thread apart, as far as that can be done.

/// The running tokio task. Outside a task, and under any other executor, it is [`NONE`](Self::NONE).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Task(#[cfg(feature = "tokio")] Option<tokio::task::Id>);

impl Task {
    pub const NONE: Self = Self(
        #[cfg(feature = "tokio")]
        None,
    );

    pub fn current() -> Self {
        Self(
            #[cfg(feature = "tokio")]
            tokio::task::try_id(),
        )
    }
}
