use crate::servers::Hosts;
use crate::{FetchError, tour};
use breaker_runtime::State::{Closed, Open};
use breaker_runtime::{registry, testing};

#[tokio::test]
async fn only_the_sick_host_stays_open() -> anyhow::Result<()> {
    let sandbox = testing::sandbox();
    let hosts = Hosts::start().await?;
    let results = tour(&hosts, async |time| sandbox.advance(time)).await?;

    let seen = results.into_iter().map(|result| match result {
        Ok(page) => page,
        Err(FetchError::Breaker(refusal)) => format!("wait {:?}", refusal.retry_after().unwrap()),
        Err(error) => error.to_string()[..3].to_owned(),
    });
    assert_eq!(
        seen.collect::<Vec<_>>().join(", "),
        "404, 404, 404, 404, 503, 503, 503, wait 30s, 429, wait 2s, hello, hello, wait 28s"
    );
    let breaker = registry::get("Client")?;
    let ends = [&hosts.healthy, &hosts.sick, &hosts.busy]
        .map(|host| (host.requests(), breaker.for_key(host.address).state()));
    assert_eq!(ends, [(6, Closed), (3, Open), (2, Closed)]);
    assert_eq!(breaker.snapshot().successes, 7);
    Ok(())
}
