use crate::recipes::retries::{Error, Price, Prices};
use crate::support::HTTP;
use crate::upstream::Upstream;
use axum::http::StatusCode;
use breaker_runtime::{registry, testing};
use std::time::Duration;

async fn start() -> (Upstream, Prices) {
    let upstream = Upstream::start().await;
    let prices =
        Prices { http: HTTP.clone(), url: upstream.url.clone(), last_known: Default::default() };
    (upstream, prices)
}

#[tokio::test]
async fn retries_hide_a_blip_and_an_open_circuit_stops_them() -> anyhow::Result<()> {
    let sandbox = testing::sandbox();
    let (upstream, prices) = start().await;
    upstream.will_fail(StatusCode::BAD_GATEWAY, 2);
    upstream.will_reply("250");
    assert_eq!(prices.price(7).await?, Price::Live(250));

    upstream.will_fail(StatusCode::BAD_GATEWAY, 5);
    upstream.will_reply("275");
    for _ in 0..4 {
        assert_eq!(prices.price(7).await?, Price::LastKnown(250));
    }
    assert!(matches!(prices.price(8).await, Err(Error::Breaker(error)) if error.is_open()));
    assert_eq!(upstream.unused_replies(), 1, "only five of the attempts reach the server");
    assert_eq!(registry::get("Prices::fetch")?.snapshot().rejections, 4, "no refusal is retried");

    sandbox.advance(Duration::from_secs(10));
    assert_eq!(prices.price(7).await?, Price::Live(275));
    Ok(())
}

#[tokio::test]
async fn a_404_is_not_retried_not_hidden_and_not_a_failure() -> anyhow::Result<()> {
    let _sandbox = testing::sandbox();
    let (upstream, prices) = start().await;
    upstream.will_reply("250");
    prices.price(7).await?;
    upstream.will_fail(StatusCode::NOT_FOUND, 10);
    for _ in 0..10 {
        assert!(matches!(prices.price(7).await, Err(Error::NotFound)));
    }
    let totals = registry::get("Prices::fetch")?.snapshot();
    assert_eq!((totals.successes, totals.failures), (11, 0));
    Ok(())
}
