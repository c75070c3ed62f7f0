//! A breaker as a tower layer, for hyper, tonic and axum.
//!
//! ```
//! use breaker_runtime::{Breaker, tower::BreakerLayer};
//! use tower::{ServiceBuilder, ServiceExt};
//!
//! # futures::executor::block_on(async {
//! let breaker = Breaker::builder("status").max_failures(1).build()?;
//! let service = ServiceBuilder::new()
//!     .layer(BreakerLayer::new(breaker).failure_if(|status: &u16| *status >= 500))
//!     .service_fn(async |status: u16| Ok::<u16, std::io::Error>(status));
//!
//! assert_eq!(service.clone().oneshot(503).await?, 503);
//! assert!(service.oneshot(200).await.is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```
//!
//! The manual explains [readiness and errors](crate::guide::direct#the-tower-layer).

mod deferred;
mod error_type;
mod future;
mod inner;
mod key;
mod layer;
mod service;
mod wait;

pub use error_type::{AsCause, AsInnerError, ErrorType};
pub use future::ResponseFuture;
pub use key::{KeyOf, KeyRef};
pub use layer::BreakerLayer;
pub use service::BreakerService;
