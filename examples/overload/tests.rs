use super::*;

#[tokio::test(start_paused = true)]
async fn the_self_tuned_breaker_serves_nearly_all_that_can_be_served() {
    let [[unguarded, ..], [fixed, _, fixed_failures], [tuned, _, tuned_failures]] =
        play(|_, _| ()).await;
    let possible: u32 = (0..SECONDS).map(|second| capacity(second).min(CALLS_PER_SECOND)).sum();
    assert!(tuned * 10 >= possible * 9, "{tuned} of {possible}");
    assert!(unguarded < fixed && fixed * 3 < tuned * 2, "{unguarded}, {fixed}, {tuned}");
    assert!(tuned_failures * 2 < fixed_failures, "{tuned_failures}, {fixed_failures}");
}
