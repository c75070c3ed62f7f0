//! Timeouts: a timer for a future, and a worker thread for a sync body.

pub mod blocking;
mod context;
mod pool;
mod runtime;
mod sleep;
