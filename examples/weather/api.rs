//! A weather API on loopback that can be made to fail.

use crate::support;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub const CITIES: [(&str, f64); 4] =
    [("Oslo", 4.5), ("Lisbon", 17.2), ("Nairobi", 24.8), ("Osaka", 11.3)];
const STALL: Duration = Duration::from_secs(2);
const SEED: u64 = 1;

pub struct WeatherApi {
    pub address: SocketAddr,
    condition: Arc<Mutex<Condition>>,
}

struct Condition {
    healthy: bool,
    random: fastrand::Rng,
    requests: usize,
}

impl WeatherApi {
    pub async fn start() -> io::Result<Self> {
        let random = fastrand::Rng::with_seed(SEED);
        let condition = Arc::new(Mutex::new(Condition { healthy: true, random, requests: 0 }));
        let routes = Router::new().route("/temperature/{city}", get(temperature));
        let address = support::serve(routes.with_state(Arc::clone(&condition))).await?;
        Ok(Self { address, condition })
    }

    pub fn set_healthy(&self, healthy: bool) {
        self.condition.lock().unwrap().healthy = healthy;
    }

    pub fn requests(&self) -> usize {
        self.condition.lock().unwrap().requests
    }
}

async fn temperature(
    State(condition): State<Arc<Mutex<Condition>>>,
    Path(city): Path<String>,
) -> Result<Json<f64>, StatusCode> {
    let (healthy, stalls) = {
        let mut condition = condition.lock().unwrap();
        condition.requests += 1;
        (condition.healthy, !condition.healthy && condition.random.bool())
    };
    if stalls {
        tokio::time::sleep(STALL).await;
    }
    if !healthy {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    let known = CITIES.into_iter().find(|(name, _)| *name == city);
    known.map(|(_, degrees)| Json(degrees)).ok_or(StatusCode::NOT_FOUND)
}
