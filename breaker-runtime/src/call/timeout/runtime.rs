//! A tokio runtime of our own, started on first need. Its timer serves executors other than tokio,
//! and a sync body finds it as the current runtime if its caller has none.

use once_cell::sync::OnceCell;
use std::panic::catch_unwind;
use tokio::runtime::{Builder, Handle};

/// Gives `None` if the system has no thread or file descriptor to spare. The next call tries again.
pub fn handle() -> Option<&'static Handle> {
    static RUNTIME: OnceCell<Handle> = OnceCell::new();
    RUNTIME.get_or_try_init(|| start().ok_or(())).ok()
}

fn start() -> Option<Handle> {
    let (sender, started) = std::sync::mpsc::channel();
    // The runtime is built on its own thread, because tokio panics if one is dropped inside a task.
    let run = move || {
        // A body may do I/O on this runtime, so it needs every driver. The one for signals panics
        // if it gets no file descriptor.
        let Ok(Ok(runtime)) = catch_unwind(|| Builder::new_current_thread().enable_all().build())
        else {
            return;
        };
        let _ = sender.send(runtime.handle().clone());
        runtime.block_on(std::future::pending::<()>());
    };
    std::thread::Builder::new().name("breaker-timer".to_owned()).spawn(run).ok()?;
    started.recv().ok()
}
