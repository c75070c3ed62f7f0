use crate::service::RATES;
use crate::{Rate, guarded_rate, run, service};
use breaker_runtime::{State, registry, testing};
use std::time::Duration;

#[test]
fn checkouts_go_on_at_the_cached_rate_while_the_service_is_slow() -> anyhow::Result<()> {
    let [[healthy_without, _], [slow_without, slow_with]] = run(Duration::from_millis(500))?;

    assert_eq!(healthy_without.at_cached_rate() + slow_without.at_cached_rate(), 0);
    assert_eq!(
        slow_without.checkouts.len(),
        crate::shop::THREADS,
        "each thread is stuck on its first checkout"
    );
    assert_eq!(slow_with.at_cached_rate(), slow_with.checkouts.len());
    assert!(registry::get("guarded_rate")?.snapshot().opened > 0);

    // The clock stands still here, so the counts are exact.
    let _sandbox = testing::sandbox();
    let hung = service::start(Duration::from_secs(600))?;
    for (region, rate) in RATES {
        assert_eq!(guarded_rate(hung, region)?, Rate::Cached(rate));
    }
    let totals = registry::get("guarded_rate")?.snapshot();
    assert_eq!((totals.state, totals.timeouts, totals.rejections), (State::Open, 3, 1));
    Ok(())
}
