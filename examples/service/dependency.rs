//! A loopback service that answers with a number, or with a 503 while it is down.

use crate::support;
use axum::http::StatusCode;
use axum::{Json, Router};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub struct Dependency {
    name: &'static str,
    pub address: SocketAddr,
    up: Arc<AtomicBool>,
}

impl Dependency {
    pub async fn start(name: &'static str, answer: u32) -> io::Result<Self> {
        let up = Arc::new(AtomicBool::new(true));
        let is_up = Arc::clone(&up);
        let handler = move || async move {
            if is_up.load(Relaxed) {
                Ok(Json(answer))
            } else {
                Err(StatusCode::SERVICE_UNAVAILABLE)
            }
        };
        Ok(Self { name, address: support::serve(Router::new().fallback(handler)).await?, up })
    }

    pub fn set_up(&self, up: bool) {
        tracing::info!("{} is {}", self.name, if up { "up" } else { "down" });
        self.up.store(up, Relaxed);
    }

    pub async fn fail_at_random(self) {
        for up in [false, true].into_iter().cycle() {
            tokio::time::sleep(Duration::from_secs(fastrand::u64(10..30))).await;
            self.set_up(up);
        }
    }
}
