//! Figures as a Prometheus exporter renders them.

use crate::support::*;
use breaker_runtime::{Mode, circuit_breaker, metrics::publish};
use metrics_024 as old;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use std::sync::{Arc, Mutex};

fn recorder() -> PrometheusRecorder {
    PrometheusBuilder::new().build_recorder()
}

/// The series that are not zero, among those whose breaker's name ends in `name`.
fn figures(recorder: &PrometheusRecorder, name: &str) -> Vec<String> {
    metrics::with_local_recorder(recorder, publish);
    let rendered = recorder.handle().render();
    let ours = rendered.lines().filter(|line| line.contains(&format!("{name}\"")));
    let mut figures: Vec<String> = ours
        .filter(|line| !line.ends_with(" 0"))
        .map(|line| {
            let (metric, labels) = line.split_once('{').unwrap();
            let rest = labels.split_once(&format!("{name}\"")).unwrap().1.replace(['"', '}'], "");
            format!("{}{rest}", metric.strip_prefix("circuit_breaker_").unwrap())
        })
        .collect();
    figures.sort();
    figures
}

#[test]
fn state_mode_keys_and_totals_are_exported_and_key_names_are_not() {
    #[circuit_breaker(fallback = ())]
    fn metered() -> Reply {
        DOWN
    }
    let (_isolated, recorder) = (isolate(), recorder());
    let db = breaker_runtime::registry::get("metered").unwrap();
    metered().unwrap();
    fail(&db, 1);
    succeed(&db, 3);
    (0..4).for_each(|_| ignore(&db));
    (0..5).for_each(|_| drop(db.acquire()));
    db.for_key("secret").trip();
    refusal(&db.for_key("secret"));
    drop((db.for_key("a"), db.for_key("b")));
    db.set_mode(Mode::Observe);
    let expected = [
        "calls_total,outcome=cancelled 5",
        "calls_total,outcome=failure 2",
        "calls_total,outcome=ignored 4",
        "calls_total,outcome=rejected 1",
        "calls_total,outcome=success 3",
        "fallbacks_total 1",
        "keys,state=closed 2",
        "keys,state=open 1",
        "mode,mode=observe 1",
        "opened_by_reason_total,reason=manual 1",
        "opened_total 1",
        "state,state=closed 1",
    ];
    assert_eq!(figures(&recorder, "metered"), expected);
    let rendered = recorder.handle().render();
    assert!(!rendered.contains("secret"));
    assert_eq!(rendered.matches("# HELP circuit_breaker_").count(), 11);
}

#[cfg(all(feature = "tokio", feature = "test-util"))]
#[test]
fn timeouts_and_abandoned_bodies_are_exported() {
    let (_isolated, latch) = (isolate(), Latch::default());
    let db = named("stranded");
    strand(&db, &latch);
    let figures = figures(&recorder(), "stranded");
    latch.release();
    assert!(figures.contains(&"abandoned_calls 1".into()), "{figures:?}");
    assert!(figures.contains(&"timeouts_total 1".into()), "{figures:?}");
}

#[test]
fn a_name_with_quotes_or_line_breaks_stays_a_label() {
    let (_isolated, recorder) = (isolate(), recorder());
    let _db = named("a\"} 1\nforged");
    assert_eq!(figures(&recorder, "forged"), ["mode,mode=enforce 1", "state,state=closed 1"]);
    assert!(recorder.handle().render().contains(r#"breaker="a\"} 1\nforged""#));
}

#[test]
fn a_dropped_breaker_zeroes_its_gauges_and_the_next_of_its_name_continues_its_counts() {
    let (_isolated, recorder) = (isolate(), recorder());
    let (first, second) = (named("heir"), named("heir"));
    succeed(&first, 2);
    succeed(&second, 3);
    let both = ["calls_total,outcome=success 5", "mode,mode=enforce 2", "state,state=closed 2"];
    assert_eq!([figures(&recorder, "heir"), figures(&recorder, "heir")], [both, both]);

    let last_call = first.acquire().unwrap();
    drop((first, second));
    last_call.success();
    succeed(&named("heir"), 10);
    // Another test's `publish` may still hold one of them.
    until(|| figures(&recorder, "heir") == ["calls_total,outcome=success 16"]);
    let next = named("heir");
    succeed(&next, 1);
    assert_eq!(figures(&recorder, "heir")[0], "calls_total,outcome=success 17");
}

#[test]
fn publishers_that_race_count_a_dropped_breaker_once() {
    in_own_process(&[], || {
        let recorder = recorder();
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    for _ in 0..20 {
                        let db = named("brief");
                        succeed(&db, 1);
                        metrics::with_local_recorder(&recorder, publish);
                    }
                });
            }
        });
        assert_eq!(figures(&recorder, "brief")[0], "calls_total,outcome=success 40");
    });
}

#[cfg(feature = "test-util")]
#[test]
fn a_wait_that_is_over_shows_as_half_open_and_runs_no_listener() {
    let (clock, recorder) = (stop_clock(), recorder());
    let db = named("idle");
    db.trip();
    let (sender, heard) = std::sync::mpsc::channel();
    let _subscription = db.on_transition(move |event| sender.send(event.to).unwrap());
    clock.advance(secs(30) - NANO);
    assert_eq!(figures(&recorder, "idle").last().unwrap(), "state,state=open 1");
    clock.advance(NANO);
    assert_eq!(figures(&recorder, "idle").last().unwrap(), "state,state=half_open 1");
    assert_eq!(heard.try_iter().count(), 0);
}

/// A `metrics` 0.24 recorder that lists the increments of one breaker's successes. Like a statsd
/// exporter, it ignores `absolute`.
struct Increments(&'static str, Arc<IncrementList>);

#[derive(Default)]
struct IncrementList(Mutex<Vec<u64>>);

impl old::CounterFn for IncrementList {
    fn increment(&self, value: u64) {
        self.0.lock().unwrap().push(value);
    }

    fn absolute(&self, _: u64) {}
}

impl old::Recorder for Increments {
    fn describe_counter(&self, _: old::KeyName, _: Option<old::Unit>, _: old::SharedString) {}
    fn describe_gauge(&self, _: old::KeyName, _: Option<old::Unit>, _: old::SharedString) {}
    fn describe_histogram(&self, _: old::KeyName, _: Option<old::Unit>, _: old::SharedString) {}

    fn register_counter(&self, key: &old::Key, _: &old::Metadata<'_>) -> old::Counter {
        if key.labels().map(old::Label::value).eq([self.0, "success"]) {
            old::Counter::from_arc(Arc::clone(&self.1))
        } else {
            old::Counter::noop()
        }
    }

    fn register_gauge(&self, _: &old::Key, _: &old::Metadata<'_>) -> old::Gauge {
        old::Gauge::noop()
    }

    fn register_histogram(&self, _: &old::Key, _: &old::Metadata<'_>) -> old::Histogram {
        old::Histogram::noop()
    }
}

#[test]
fn a_recorder_of_the_older_version_gets_increments_that_include_earlier_calls() {
    let (_isolated, recorder) = (isolate(), Increments("stepwise", Arc::default()));
    let db = named("stepwise");
    for calls in [3, 0, 2] {
        succeed(&db, calls);
        // No recorder is installed here, and that must not use up the increment.
        publish();
        old::with_local_recorder(&recorder, publish);
    }
    assert_eq!(*recorder.1.0.lock().unwrap(), [3, 0, 2]);
}

#[cfg(feature = "test-util")]
#[test]
fn names_of_dropped_breakers_are_forgotten_past_a_limit_and_lose_no_calls() {
    let (_isolated, recorder) = (isolate(), Increments("brief", Arc::default()));
    let published = || {
        old::with_local_recorder(&recorder, publish);
        std::mem::take(&mut *recorder.1.0.lock().unwrap())
    };
    succeed(&named("brief"), 5);
    (1..1000).for_each(|index| drop(named(&index.to_string())));
    assert_eq!([published(), published()], [[5], [0]]);
    drop(named("one too many"));
    assert_eq!([published(), published()], [vec![0], vec![]]);
    succeed(&named("brief"), 2);
    assert_eq!(published(), [2]);
}

#[test]
fn a_dropped_breaker_keeps_its_counts_while_another_thread_has_its_spare_reference() {
    let (_isolated, recorder) = (isolate(), recorder());
    let db = named("spared");
    let (permit, last_permit) = (db.acquire().unwrap(), db.acquire().unwrap());
    let (end_thread, told_to_end) = std::sync::mpsc::channel::<()>();
    let (report, reported) = std::sync::mpsc::channel();
    let other_thread = std::thread::spawn(move || {
        permit.success();
        report.send(()).unwrap();
        let _ = told_to_end.recv();
    });
    reported.recv().unwrap();
    drop(db);
    // Another test's `publish` may still hold it.
    until(|| figures(&recorder, "spared") == ["calls_total,outcome=success 1"]);

    last_permit.success();
    drop(end_thread);
    other_thread.join().unwrap();
    until(|| figures(&recorder, "spared") == ["calls_total,outcome=success 2"]);
}
