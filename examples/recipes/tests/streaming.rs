use crate::recipes::streaming::download;
use crate::support::HTTP;
use crate::upstream::Upstream;
use axum::body::Body;
use breaker_runtime::{BreakerError, registry, testing};
use futures::channel::mpsc::{self, UnboundedSender};
use futures::{StreamExt, TryStreamExt};
use std::io;
use std::pin::pin;
use std::time::Duration;

/// Queues a reply that has sent its first chunk, and returns the sender for the rest.
fn will_stream(upstream: &Upstream) -> UnboundedSender<io::Result<&'static str>> {
    let (sender, chunks) = mpsc::unbounded();
    sender.unbounded_send(Ok("first")).unwrap();
    upstream.will_reply(Body::from_stream(chunks));
    sender
}

#[tokio::test]
async fn a_body_that_breaks_or_stalls_midway_is_a_failure() -> anyhow::Result<()> {
    let sandbox = testing::sandbox();
    let upstream = Upstream::start().await;

    drop(will_stream(&upstream));
    let whole: Vec<_> = download(&HTTP, &upstream.url).await?.try_collect().await?;
    assert_eq!(whole.concat(), b"first");

    let breaking = will_stream(&upstream);
    let mut broken = pin!(download(&HTTP, &upstream.url).await?);
    assert_eq!(broken.try_next().await?.unwrap(), "first");
    breaking.unbounded_send(Err(io::Error::other("crash")))?;
    assert!(broken.try_next().await.unwrap_err().is::<reqwest::Error>());

    let _silent = will_stream(&upstream);
    let mut stalled = pin!(download(&HTTP, &upstream.url).await?);
    assert_eq!(stalled.try_next().await?.unwrap(), "first");
    assert!(futures::poll!(stalled.next()).is_pending());
    sandbox.advance(Duration::from_secs(5));
    assert!(stalled.try_next().await.unwrap_err().downcast::<BreakerError>()?.is_timeout());

    let refused = download(&HTTP, &upstream.url).await.err().unwrap();
    assert!(refused.downcast::<BreakerError>()?.is_open());
    let totals = registry::get("download")?.snapshot();
    assert_eq!((totals.successes, totals.failures, totals.timeouts), (1, 2, 1));
    Ok(())
}
