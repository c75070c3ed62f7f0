use crate::recipes::handler::{Inventory, stock};
use crate::support::{self, HTTP};
use crate::upstream::Upstream;
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use breaker_runtime::testing;
use std::time::Duration;

#[tokio::test]
async fn errors_timeouts_and_refusals_each_get_their_status() -> anyhow::Result<()> {
    let sandbox = testing::sandbox();
    let upstream = Upstream::start().await;
    let inventory = Inventory { http: HTTP.clone(), url: upstream.url.clone() };
    let address =
        support::serve(Router::new().route("/", get(stock)).with_state(inventory)).await?;
    let request = || HTTP.get(format!("http://{address}/")).send();

    upstream.will_fail(StatusCode::INTERNAL_SERVER_ERROR, 2);
    assert_eq!([request().await?.status(), request().await?.status()], [502, 502]);
    let (timed_out, ()) = tokio::join!(request(), async {
        upstream.stalled.notified().await;
        sandbox.advance(Duration::from_secs(5));
    });
    assert_eq!(timed_out?.status(), 504);

    sandbox.advance(Duration::from_millis(10_500));
    let refused = request().await?;
    assert_eq!(refused.status(), 503);
    assert_eq!(refused.headers()["retry-after"], "20");

    sandbox.advance(Duration::from_secs(20));
    upstream.will_reply("12");
    assert_eq!(request().await?.text().await?, "12");
    Ok(())
}
