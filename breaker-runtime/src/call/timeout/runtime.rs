//! The tokio runtime that is started on first need: its pool runs sync bodies that have a timeout,
//! and its timer serves executors other than tokio.

use once_cell::sync::Lazy;
use std::time::Duration;
use tokio::runtime::{Builder, Handle};

pub fn handle() -> &'static Handle {
    static RUNTIME: Lazy<Handle> = Lazy::new(|| {
        let runtime = Builder::new_current_thread()
            // A body may find this runtime as the current one, so it must be a whole one.
            .enable_all()
            // Each breaker bounds its own abandoned bodies; a shared cap would let one starve another.
            .max_blocking_threads(1 << 20)
            .thread_stack_size(stack_size())
            .thread_keep_alive(Duration::from_secs(2))
            .thread_name("breaker-worker")
            .build()
            .expect("the system refused a runtime for circuit breaker timeouts");
        let handle = runtime.handle().clone();
        // Never dropped, so no hung body is waited for at exit.
        std::thread::Builder::new()
            .name("breaker-timer".to_owned())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))
            .expect("the system refused a thread for circuit breaker timeouts");
        handle
    });
    &RUNTIME
}

/// As much as a main thread usually has, since a body may come from there.
fn stack_size() -> usize {
    let asked = std::env::var("RUST_MIN_STACK").ok().and_then(|bytes| bytes.parse().ok());
    asked.unwrap_or(0).max(8 << 20)
}
