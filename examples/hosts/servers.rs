//! Three loopback hosts, of which one is healthy, one is sick, and one is busy at first.

use crate::support;
use axum::Router;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub const RETRY_AFTER: Duration = Duration::from_secs(2);

pub struct Hosts {
    pub healthy: Host,
    pub sick: Host,
    pub busy: Host,
}

impl Hosts {
    pub async fn start() -> io::Result<Self> {
        let unavailable = |_, _: &str| StatusCode::SERVICE_UNAVAILABLE.into_response();
        Ok(Self {
            healthy: Host::start("healthy", |_, path| page(path)).await?,
            sick: Host::start("sick", unavailable).await?,
            busy: Host::start("busy", busy_at_first).await?,
        })
    }
}

fn page(path: &str) -> Response {
    if path == "/" { "hello".into_response() } else { StatusCode::NOT_FOUND.into_response() }
}

fn busy_at_first(earlier_requests: usize, path: &str) -> Response {
    if earlier_requests > 0 {
        return page(path);
    }
    (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, RETRY_AFTER.as_secs())]).into_response()
}

pub struct Host {
    pub name: &'static str,
    pub address: SocketAddr,
    requests: Arc<AtomicUsize>,
}

impl Host {
    async fn start(name: &'static str, answer: fn(usize, &str) -> Response) -> io::Result<Self> {
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&requests);
        let handler =
            move |uri: Uri| async move { answer(counter.fetch_add(1, Relaxed), uri.path()) };
        let address = support::serve(Router::new().fallback(handler)).await?;
        Ok(Self { name, address, requests })
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Relaxed)
    }
}
