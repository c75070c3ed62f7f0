//! A dashboard polls a weather API through an outage and a recovery.

mod api;
#[path = "../support/mod.rs"]
mod support;
#[cfg(test)]
mod tests;
mod timeline;

use api::WeatherApi;
use breaker_runtime::{Breaker, State, circuit_breaker, registry};
use std::net::SocketAddr;
use std::time::Duration;
use support::HTTP;
use timeline::Timeline;

fn default_temp() -> f64 {
    0.0
}

#[circuit_breaker(max_failures = 3, reset = "5s", timeout = "1s", fallback = default_temp)]
async fn current_temperature(api: SocketAddr, city: &str) -> reqwest::Result<f64> {
    let reply = HTTP.get(format!("http://{api}/temperature/{city}")).send().await?;
    reply.error_for_status()?.json().await
}

const BETWEEN_CALLS: Duration = Duration::from_millis(650);
const MAX_CALLS: usize = 60;

struct Dashboard<P> {
    api: WeatherApi,
    breaker: Breaker,
    timeline: Timeline,
    /// A test passes its own, which moves a fake clock.
    pause: P,
}

impl<P: AsyncFn(Duration)> Dashboard<P> {
    async fn start(pause: P) -> anyhow::Result<Self> {
        let api = WeatherApi::start().await?;
        let breaker = registry::get("current_temperature")?;
        Ok(Self { api, timeline: Timeline::start(&breaker), breaker, pause })
    }

    async fn live_through_an_outage(&mut self) {
        self.poll(3).await;
        self.api.set_healthy(false);
        self.timeline.note("the API starts to fail and stall");
        // The failures open the circuit, and then a failed probe opens it again.
        self.poll_until(|breaker| breaker.snapshot().opened >= 2).await;
        self.poll(3).await;
        self.api.set_healthy(true);
        self.timeline.note("the API recovers");
        self.poll_until(|breaker| breaker.state() == State::Closed).await;
        self.poll(2).await;
    }

    async fn poll(&mut self, calls: usize) {
        for _ in 0..calls {
            let (city, _) = api::CITIES[self.timeline.calls.len() % api::CITIES.len()];
            self.timeline.record(city, current_temperature(self.api.address, city)).await;
            (self.pause)(BETWEEN_CALLS).await;
        }
    }

    async fn poll_until(&mut self, done: impl Fn(&Breaker) -> bool) {
        while !done(&self.breaker) && self.timeline.calls.len() < MAX_CALLS {
            self.poll(1).await;
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    println!("A dashboard polls a weather API on loopback, through\n");
    println!(
        r#"#[circuit_breaker(max_failures = 3, reset = "5s", timeout = "1s", fallback = default_temp)]"#
    );
    let mut dashboard = Dashboard::start(tokio::time::sleep).await?;
    dashboard.live_through_an_outage().await;
    dashboard.timeline.summarise(dashboard.api.requests());
    Ok(())
}
