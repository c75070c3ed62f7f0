use backon::{ExponentialBuilder, Retryable};
use breaker_runtime::{BreakerError, circuit_breaker};
use reqwest::StatusCode;
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no such product")]
    NotFound,
    #[error(transparent)]
    Http(#[from] reqwest::Error),
    #[error(transparent)]
    Breaker(#[from] BreakerError),
}

#[derive(Debug, PartialEq)]
pub enum Price {
    Live(u64),
    LastKnown(u64),
}

pub struct Prices {
    pub http: reqwest::Client,
    pub url: String,
    pub last_known: Mutex<HashMap<u32, u64>>,
}

impl Prices {
    pub async fn price(&self, product: u32) -> Result<Price, Error> {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(20));
        let attempts = (|| self.fetch(product)).retry(backoff.with_max_times(2).with_jitter());
        match attempts.when(is_worth_retrying).await {
            Ok(cents) => {
                self.last_known.lock().unwrap().insert(product, cents);
                Ok(Price::Live(cents))
            }
            Err(Error::NotFound) => Err(Error::NotFound),
            Err(error) => {
                let last_known = self.last_known.lock().unwrap().get(&product).copied();
                last_known.map(Price::LastKnown).ok_or(error)
            }
        }
    }

    #[circuit_breaker(
        max_failures = 5,
        reset = "10s",
        timeout = "5s",
        success_if = |error| matches!(error, Error::NotFound)
    )]
    async fn fetch(&self, product: u32) -> Result<u64, Error> {
        let reply = self.http.get(format!("{}/prices/{product}", self.url)).send().await?;
        if reply.status() == StatusCode::NOT_FOUND {
            return Err(Error::NotFound);
        }
        Ok(reply.error_for_status()?.json().await?)
    }
}

fn is_worth_retrying(error: &Error) -> bool {
    match error {
        Error::NotFound => false,
        Error::Http(error) => error.status().is_none_or(|status| status.is_server_error()),
        Error::Breaker(error) => error.is_timeout(),
    }
}
