//! Turns a valid model into code. Nothing here can fail, and the code only calls the runtime.
//!
//! The files in `snapshots/` show whole expansions. None of them may contain an `#[allow]`, because
//! that is an error in a crate that forbids the lint.

mod arguments;
mod declaration;
mod error_text;
mod fallback;
mod finish;
mod function;
mod impl_block;
mod locals;
mod receiver;
mod stream;

pub use declaration::shared_static;
pub use function::function;
pub use impl_block::impl_block;
