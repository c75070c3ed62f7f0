use axum::body::Bytes;
use breaker_runtime::circuit_breaker;
use futures::{Stream, TryStreamExt};

#[circuit_breaker(max_failures = 2, reset = "30s", timeout = "5s", stream = true)]
pub async fn download(
    http: &reqwest::Client,
    url: &str,
) -> anyhow::Result<impl Stream<Item = anyhow::Result<Bytes>> + use<>> {
    let reply = http.get(url).send().await?.error_for_status()?;
    Ok(reply.bytes_stream().map_err(anyhow::Error::from))
}
