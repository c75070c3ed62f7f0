use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use breaker_runtime::{BreakerError, circuit_breaker};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Upstream(#[from] reqwest::Error),
    #[error(transparent)]
    Breaker(#[from] BreakerError),
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        match self {
            Self::Upstream(_) => StatusCode::BAD_GATEWAY.into_response(),
            Self::Breaker(error) if error.is_timeout() => {
                StatusCode::GATEWAY_TIMEOUT.into_response()
            }
            Self::Breaker(error) => {
                // Round up, so that the client does not come back too early.
                let seconds =
                    error.retry_after().map_or(1, |wait| wait.as_secs_f64().ceil() as u64);
                (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, seconds)]).into_response()
            }
        }
    }
}

#[derive(Clone)]
pub struct Inventory {
    pub http: reqwest::Client,
    pub url: String,
}

#[circuit_breaker(max_failures = 3, reset = "30s", timeout = "5s")]
pub async fn stock(State(inventory): State<Inventory>) -> Result<Json<u32>, Error> {
    let reply = inventory.http.get(&inventory.url).send().await?;
    Ok(Json(reply.error_for_status()?.json().await?))
}
