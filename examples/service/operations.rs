//! The routes by which operators see and steer the breakers.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use breaker_runtime::{Breaker, Mode, Snapshot, registry};
use metrics_exporter_prometheus::PrometheusHandle;

pub fn status_routes(prometheus: PrometheusHandle) -> Router {
    let metrics = move || async move {
        breaker_runtime::metrics::publish();
        prometheus.render()
    };
    Router::new().route("/health", get(health)).route("/metrics", get(metrics))
}

/// Always a 200: restarting this service would not repair a dependency.
async fn health() -> Json<Vec<Snapshot>> {
    Json(registry::all().iter().map(Breaker::snapshot).collect())
}

pub fn admin_routes() -> Router {
    Router::new().route("/breakers/{name}/mode/{mode}", put(set_mode))
}

async fn set_mode(
    Path((name, mode)): Path<(String, Mode)>,
) -> Result<Json<Snapshot>, (StatusCode, String)> {
    let breaker =
        registry::get(&name).map_err(|error| (StatusCode::NOT_FOUND, format!("{error}\n")))?;
    breaker.set_mode(mode);
    Ok(Json(breaker.snapshot()))
}
