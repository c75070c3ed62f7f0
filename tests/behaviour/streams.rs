//! A stream as one call.

use crate::support::*;
use breaker_runtime::{Breaker, Cause, State};
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::{Stream, StreamExt, stream};
use std::pin::{Pin, pin};

type Items = Pin<Box<dyn Stream<Item = Result<(), Cause<&'static str>>>>>;

/// A stream with a timeout of an hour, and the sender of its items.
fn watch(db: &Breaker) -> (UnboundedSender<Reply>, Items) {
    let (sender, items) = unbounded();
    (sender, Box::pin(db.guard().timeout(HOUR).call_stream(items)))
}

fn pass((sender, items): &mut (UnboundedSender<Reply>, Items), item: Reply) {
    sender.unbounded_send(item).unwrap();
    assert_eq!(at_once(items.next()), Some(item.map_err(Cause::Failed)));
}

#[test]
fn the_items_decide_the_call_once_and_all_reach_the_consumer() {
    let cases: [(&[Reply], &str); 7] = [
        (&[], "successes=1"),
        (&[Ok(()), Ok(())], "successes=1"),
        (&[Ok(()), DOWN, Ok(()), DOWN], "failures=1"),
        (&[Err("404")], "successes=1"),
        (&[Err("invalid")], "ignored=1"),
        (&[Ok(()), Err("invalid")], "successes=1"),
        (&[Err("invalid"), DOWN], "failures=1"),
    ];
    for (items, expected) in cases {
        let db = named("db");
        let guard =
            db.guard().success_if(|e: &&str| *e == "404").ignore(|e: &&str| *e == "invalid");
        let got: Vec<_> = at_once(guard.call_stream(stream::iter(items.to_vec())).collect());
        assert!(got.into_iter().eq(items.iter().map(|item| item.map_err(Cause::Failed))));
        assert_eq!(totals(&db), expected, "{items:?}");
    }
}

#[test]
fn a_refusal_is_the_only_item() {
    let db = breaker(|b| b.reset(HOUR));
    let (_sender, mut items) = watch(&db);
    db.trip();
    assert!(stopped(at_once(items.next()).unwrap()).is_open());
    assert_eq!(at_once(items.next()), None);
}

#[test]
fn a_dropped_stream_has_succeeded_only_if_it_gave_an_item() {
    let db = named("db");
    drop(watch(&db));
    let mut read = watch(&db);
    pass(&mut read, Ok(()));
    drop(read);
    assert_eq!(totals(&db), "successes=1");

    let (_sender, mut items) = watch(&db);
    drop(started(items.next()));
    drop(items);
    assert_eq!(totals(&db), "successes=1 cancelled=1");
}

#[test]
fn the_timeout_limits_each_wait_and_not_the_consumers_own_time() {
    let (clock, db) = (stop_clock(), named("db"));
    let (sender, items) = unbounded();
    let mut items = pin!(db.guard().timeout(secs(3)).call_stream(items));
    for _ in 0..2 {
        let mut next = started(items.next());
        clock.advance(secs(2));
        assert!(poll_once(next.as_mut()).is_pending());
        sender.unbounded_send(Reply::Ok(())).unwrap();
        assert_eq!(at_once(next), Some(Ok(())));
        clock.advance(secs(2));
    }
    let next = started(items.next());
    clock.advance(secs(4));
    assert!(stopped(at_once(next).unwrap()).is_timeout());
    assert_eq!((at_once(items.next()), sender.is_closed()), (None, true));
    assert_eq!(totals(&db), "failures=1 timeouts=1");
}

#[test]
fn slow_call_covers_only_the_first_item() {
    let clock = stop_clock();
    for (first_takes, expected) in [(secs(1), "successes=1"), (secs(2), "failures=1")] {
        let db = breaker(|b| b.slow_call(secs(1)));
        let mut watch = watch(&db);
        drop(started(watch.1.next()));
        clock.advance(first_takes);
        pass(&mut watch, Ok(()));
        clock.advance(secs(5));
        assert_eq!(db.state(), State::Closed);
        drop(watch);
        assert_eq!(totals(&db), expected);
    }
}

#[test]
fn a_probe_reports_at_its_first_item() {
    let (clock, db) = (stop_clock(), breaker(|b| b.reset(secs(1))));
    db.trip();
    clock.advance(secs(1));
    let mut watch = watch(&db);
    pass(&mut watch, Ok(()));
    assert_eq!(db.state(), State::Closed);
}

#[test]
fn a_long_watch_has_succeeded_however_it_ends_and_keeps_its_slot_until_then() {
    let (clock, db) = (stop_clock(), breaker(|b| b.max_failures(1).max_concurrent(1)));
    let mut watch = watch(&db);
    pass(&mut watch, Ok(()));
    clock.advance(secs(10));
    pass(&mut watch, Ok(()));
    assert!(refusal(&db).is_saturated());
    pass(&mut watch, DOWN);
    succeed(&db, 1);
    assert_eq!(totals(&db), "successes=2 rejections=1");
}

#[test]
fn opening_and_reading_are_one_call() {
    let db = breaker(|b| b.max_failures(2).reset(HOUR));
    let open = |opened: Result<(), u8>| {
        at_once(db.guard().open_stream(async move { opened.map(|()| stream::iter([DOWN])) }))
    };
    let items = open(Ok(())).unwrap();
    assert_eq!(totals(&db), "");
    assert_eq!(at_once(items.count()), 1);
    assert_eq!(open(Err(7)).unwrap_err(), Cause::Failed(7));
    assert!(stopped(open(Ok(()))).is_open());
    assert_eq!(totals(&db), "failures=2 rejections=1 opened=1");
}

#[test]
fn a_failed_page_that_is_a_nested_call_counts_once_and_so_does_a_panic() {
    let db = breaker(|b| b.max_failures(9).max_concurrent(1));
    let pages = stream::iter([Ok(()), DOWN]).then(|page| db.call_async(async move { page }));
    assert_eq!(at_once(db.guard().call_stream(pages).count()), 2);
    assert_eq!(db.snapshot().failures_in_a_row, 1);

    assert_unwinds(|| at_once(db.guard().call_stream(stream::repeat_with(bug::<Reply>)).count()));
    assert_eq!(db.snapshot().failures_in_a_row, 2);
    succeed(&db, 1);
}

#[test]
fn a_probe_is_decided_by_its_first_item_that_is_not_ignored() {
    let (clock, db) = (stop_clock(), breaker(|b| b.reset(secs(1))));
    db.trip();
    clock.advance(secs(1));
    let items = db.guard().ignore(|_: &&str| true).call_stream(stream::iter([DOWN, Ok(())]));
    assert_eq!((at_once(items.count()), db.state()), (2, State::Closed));
}

#[test]
fn a_consumer_that_starts_late_does_not_make_a_stream_slow() {
    let (clock, db) = (stop_clock(), breaker(|b| b.slow_call(secs(1))));
    let open = async { Ok::<_, ()>(stream::iter([Reply::Ok(())])) };
    let items = at_once(db.guard().open_stream(open)).unwrap();
    clock.advance(secs(5));
    assert_eq!((db.state(), at_once(items.count())), (State::Closed, 1));
    assert_eq!(totals(&db), "successes=1");
}

#[test]
fn an_error_after_a_long_silence_is_a_failure() {
    let (clock, db) = (stop_clock(), named("db"));
    let mut watch = watch(&db);
    pass(&mut watch, Ok(()));
    clock.advance(secs(30));
    pass(&mut watch, DOWN);
    assert_eq!(totals(&db), "failures=1");
}
