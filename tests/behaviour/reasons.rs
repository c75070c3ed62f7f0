//! What transitions and snapshots say about why a circuit opened.

use crate::support::*;
use breaker_runtime::{Breaker, Reason, Transition};
use std::sync::mpsc::{Receiver, channel};

fn heard(db: &Breaker) -> Receiver<Transition> {
    let (sender, heard) = channel();
    db.on_transition(move |event| drop(sender.send(event.clone()))).detach();
    heard
}

#[test]
fn each_way_to_open_has_its_reason_and_its_wait() {
    let clock = stop_clock();
    let slow = || {
        clock.advance(secs(11));
        Reply::Ok(())
    };
    let give_up = |db: &Breaker| {
        let _call = hung_call(db);
        clock.advance(secs(6));
    };
    type Way<'a> = &'a dyn Fn(&Breaker);
    let ways: [(Reason, u64, Way); _] = [
        (Reason::Errors, 5, &|db| fail(db, 1)),
        (Reason::Panics, 5, &|db| assert_unwinds(|| db.call(bug::<Reply>))),
        (Reason::SlowCalls, 5, &|db| db.call(slow).unwrap()),
        (Reason::Cancellations, 5, &|db| (0..2).for_each(|_| give_up(db))),
        (Reason::RetryAfter, 7, &|db| _ = db.guard().open_for(|_| Some(secs(7))).call(|| DOWN)),
        (Reason::Manual, 5, &Breaker::trip),
        #[cfg(feature = "tokio")]
        (Reason::Timeouts, 5, &|db| {
            let call =
                started(db.guard().timeout(secs(5)).call_async(std::future::pending::<Reply>()));
            clock.advance(secs(6));
            at_once(call).unwrap_err();
        }),
    ];
    for (reason, wait, open) in ways {
        let db = breaker(|b| b.max_failures(1).reset(secs(5)).slow_call(secs(10)));
        let heard = heard(&db);
        open(&db);
        let event = heard.try_recv().unwrap();
        assert_eq!((event.reason, event.wait), (reason, Some(secs(wait))));
        clock.advance(secs(1));
        let snapshot = db.snapshot();
        assert_eq!((snapshot.reason, snapshot.retry_after), (Some(reason), Some(secs(wait - 1))));
    }
}

#[test]
fn the_way_back_has_reasons_too() {
    let (clock, db) = (stop_clock(), breaker(|b| b.max_failures(1)));
    let heard = heard(&db);
    fail(&db, 1);
    clock.advance(HOUR);
    assert_eq!((db.snapshot().reason, db.snapshot().retry_after), (Some(Reason::Errors), None));
    succeed(&db, 1);
    assert_eq!(db.snapshot().reason, None);
    let rest: Vec<_> = heard.try_iter().skip(1).map(|event| (event.reason, event.wait)).collect();
    assert_eq!(rest, [(Reason::WaitOver, None), (Reason::Recovered, None)]);
}

#[test]
fn a_snapshot_shows_how_near_the_circuit_is_to_opening() {
    let (in_a_row, by_rate) = (breaker(|b| b.max_failures(9)), breaker(|b| b.failure_rate(0.9)));
    for (db, rate) in [(in_a_row, None), (by_rate, Some(0.75))] {
        fail(&db, 1);
        succeed(&db, 1);
        fail(&db, 2);
        assert_eq!((db.snapshot().failures_in_a_row, db.snapshot().failure_rate), (2, rate));
    }
}
