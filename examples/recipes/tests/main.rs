//! Runs each recipe against the real library on loopback, and keeps the manual's copy up to date.

/// The recipes are in the folder above. The manual shows each of these files whole.
#[path = ".."]
mod recipes {
    pub mod grpc;
    pub mod handler;
    pub mod mocks;
    pub mod repository;
    pub mod retries;
    pub mod streaming;
}

mod grpc;
mod handler;
mod page;
mod repository;
mod retries;
mod streaming;
#[path = "../../support/mod.rs"]
mod support;
mod upstream;
