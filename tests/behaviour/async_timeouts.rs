//! Timeouts on futures, and tokio's cooperative budget.

use crate::errors::assert_error;
use crate::support::*;
use breaker_runtime::{Breaker, BreakerError, State, circuit_breaker};
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{self, Instant};

async fn timed_out(
    db: &Breaker,
    after: Duration,
    body: impl Future<Output = Reply>,
) -> BreakerError {
    let call = db.guard().timeout(after).call_async(body);
    let limit = after.min(200 * HOUR) + secs(2);
    stopped(time::timeout(limit, call).await.expect("the timeout never came"))
}

#[tokio::test(start_paused = true)]
async fn the_body_is_dropped_at_the_deadline_and_its_slot_freed() {
    let db = breaker(|b| b.max_concurrent(1));
    let (start, alive) = (Instant::now(), Arc::new(()));
    let held = Arc::clone(&alive);
    let mut call = Box::pin(db.guard().timeout(ms(1500)).call_async(async move {
        let _held = held;
        pending::<Reply>().await
    }));
    let error = stopped(time::timeout(secs(9), &mut call).await.unwrap());
    assert_eq!((start.elapsed(), Arc::strong_count(&alive)), (ms(1500), 1));
    assert_error(&error, "circuit `db` timed out after 1.5s", std::io::ErrorKind::TimedOut);
    succeed(&db, 1);
    drop(call);
    assert_eq!(totals(&db), "successes=1 failures=1 timeouts=1");
}

#[tokio::test(start_paused = true)]
async fn a_ready_result_wins_a_tie_and_the_timeout_may_be_an_expression() {
    #[circuit_breaker(timeout = limit, fallback = "late")]
    async fn nap(length: Duration, limit: Duration) -> &'static str {
        time::sleep(length).await;
        "rested"
    }
    assert_eq!(nap(secs(1), secs(1)).await, "rested");
    assert_eq!(nap(ms(1001), secs(1)).await, "late");
}

#[tokio::test(start_paused = true)]
async fn the_timeout_runs_from_the_first_poll_and_is_at_most_seven_days() {
    let db = named("db");
    let call = timed_out(&db, Duration::MAX, pending());
    time::advance(HOUR).await;
    let start = Instant::now();
    assert!(call.await.is_timeout());
    assert_eq!(start.elapsed(), 7 * 24 * HOUR);
}

#[tokio::test(start_paused = true)]
async fn the_wait_follows_a_paused_clock_without_a_sandbox() {
    let db = breaker(|b| b.max_failures(1).reset(HOUR));
    timed_out(&db, secs(1), pending()).await;
    time::advance(HOUR - ms(1)).await;
    assert_eq!(wait_left(&db), ms(1));
    time::advance(ms(1)).await;
    assert_eq!(db.state(), State::HalfOpen);
}

#[tokio::test(start_paused = true)]
async fn impatient_callers_open_it_once_their_drops_span_the_timeout() {
    let _isolated = isolate();
    let db = breaker(|b| b.max_failures(2).reset(HOUR));
    for _ in 0..4 {
        let call = db.guard().timeout(secs(3)).call_async(pending::<Reply>());
        time::timeout(secs(1), call).await.unwrap_err();
    }
    assert_eq!(totals(&db), "cancelled=4 opened=1");
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_no_answer_and_so_ends_no_run_of_drops() {
    let _isolated = isolate();
    let db = breaker(|b| b.max_failures(2).reset(secs(5)));
    let give_up = async || time::timeout(secs(1), hung_call(&db)).await.is_err();
    assert!(give_up().await);
    timed_out(&db, secs(5), pending()).await;
    assert!(give_up().await);
    assert_eq!(db.state(), State::Open);
}

#[test]
fn another_executor_gets_a_timer() {
    let start = std::time::Instant::now();
    let error = within_patience(|| {
        let db = named("db");
        futures::executor::block_on(db.guard().timeout(ms(20)).call_async(pending::<Reply>()))
    });
    assert!(stopped(error).is_timeout());
    assert!(start.elapsed() >= ms(20));
}

async fn slow_to_start() -> Reply {
    std::thread::sleep(ms(200));
    pending().await
}

#[tokio::test]
async fn a_long_first_poll_is_charged_to_the_timeout() {
    let db = named("db");
    let mut call = Box::pin(db.guard().timeout(ms(100)).call_async(slow_to_start()));
    let first = poll_once(call.as_mut());
    // Timers fire in order, so this one outlasts the call's only if the first poll was charged.
    time::sleep(ms(50)).await;
    assert!(first.is_ready() || poll_once(call.as_mut()).is_ready());
    assert_eq!(totals(&db), "failures=1 timeouts=1");
}

#[tokio::test(start_paused = true)]
async fn real_time_is_not_charged_to_a_paused_clock() {
    let start = Instant::now();
    timed_out(&named("db"), secs(1), slow_to_start()).await;
    assert_eq!(start.elapsed(), secs(1));
}

#[tokio::test]
async fn a_body_that_spends_the_whole_budget_still_times_out() {
    let greedy = async {
        loop {
            tokio::task::coop::consume_budget().await;
        }
    };
    assert!(timed_out(&named("db"), ms(5), greedy).await.is_timeout());
}

#[tokio::test]
async fn a_retry_loop_on_refusals_lets_other_tasks_run() {
    let db = breaker(|b| b.reset(HOUR));
    db.trip();
    let other = tokio::spawn(async {});
    let retries = async {
        for _ in 0..1000 {
            assert!(stopped(db.call_async(async { DOWN }).await).is_open());
        }
    };
    time::timeout(PATIENCE, retries).await.unwrap();
    assert!(other.is_finished());
    assert_eq!(totals(&db), "rejections=1000 opened=1");
}
