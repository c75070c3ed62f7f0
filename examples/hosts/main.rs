//! One HTTP client, several hosts, and a circuit for each.

mod servers;
#[path = "../support/mod.rs"]
mod support;
#[cfg(test)]
mod tests;

use breaker_runtime::{BreakerError, circuit_breaker, registry};
use reqwest::StatusCode;
use reqwest::header::RETRY_AFTER;
use servers::{Host, Hosts};
use std::net::SocketAddr;
use std::time::Duration;
use support::HTTP;

#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error("404: no such page")]
    NotFound,
    #[error("429: too many requests")]
    RateLimited { retry_after: Option<Duration> },
    #[error("{0}")]
    Status(StatusCode),
    #[error(transparent)]
    Transport(#[from] reqwest::Error),
    #[error(transparent)]
    Breaker(#[from] BreakerError),
}

struct Client;

// Each marked method has these options, and they all share one circuit for each host.
#[circuit_breaker(
    key = host,
    max_failures = 3,
    reset = "30s",
    timeout = "10s",
    success_if = |error| matches!(error, FetchError::NotFound),
    open_for = |result| match result {
        Err(FetchError::RateLimited { retry_after }) => *retry_after,
        _ => None,
    },
)]
impl Client {
    #[circuit_breaker]
    async fn fetch(&self, host: SocketAddr, path: &str) -> Result<String, FetchError> {
        let reply = HTTP.get(format!("http://{host}{path}")).send().await?;
        Ok(checked(reply)?.text().await?)
    }

    #[circuit_breaker(timeout = "1s")]
    async fn ping(&self, host: SocketAddr) -> Result<(), FetchError> {
        checked(HTTP.head(format!("http://{host}/")).send().await?).map(drop)
    }
}

fn checked(reply: reqwest::Response) -> Result<reqwest::Response, FetchError> {
    match reply.status() {
        StatusCode::OK => Ok(reply),
        StatusCode::NOT_FOUND => Err(FetchError::NotFound),
        StatusCode::TOO_MANY_REQUESTS => {
            Err(FetchError::RateLimited { retry_after: retry_after(&reply) })
        }
        status => Err(FetchError::Status(status)),
    }
}

/// Reads Retry-After as a number of seconds. A 429 without it counts like any other failure.
fn retry_after(reply: &reqwest::Response) -> Option<Duration> {
    reply.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

/// Gives what each call returned. A test passes its own `wait`, which moves a fake clock.
async fn tour(
    Hosts { healthy, sick, busy }: &Hosts,
    wait: impl AsyncFn(Duration),
) -> anyhow::Result<Vec<Result<String, FetchError>>> {
    let breaker = registry::get("Client")?;
    let mut results = Vec::new();
    let mut show = async |calls: usize, host: &Host, path: &str| {
        for _ in 0..calls {
            let result = Client.fetch(host.address, path).await;
            let said = result.as_ref().map_or_else(ToString::to_string, Clone::clone);
            let state = breaker.for_key(host.address).state();
            println!("  {:<8} {path:<9} now {state:<7} {said}", host.name);
            results.push(result);
        }
    };

    println!("A 404 reaches the caller and counts as a success.");
    show(4, healthy, "/missing").await;
    println!("\nA 503 counts, and the third opens that host's circuit.");
    show(4, sick, "/").await;
    println!("\nA 429 opens it at once, for as long as Retry-After says.");
    show(2, busy, "/").await;
    wait(servers::RETRY_AFTER).await;
    println!("\n{:?} later, only the sick host is open.", servers::RETRY_AFTER);
    for host in [busy, healthy, sick] {
        show(1, host, "/").await;
    }

    println!("\nOther methods share those circuits.");
    for host in [healthy, sick] {
        let said = Client
            .ping(host.address)
            .await
            .map_or_else(|error| error.to_string(), |()| "up".into());
        println!("  {:<8} ping      {said}", host.name);
    }

    println!("\nRequests that each host received:");
    for host in [healthy, sick, busy] {
        println!("  {:<8} {}", host.name, host.requests());
    }
    Ok(results)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tour(&Hosts::start().await?, tokio::time::sleep).await.map(drop)
}
