//! Races on the code that ships, explored by loom. The command is in `docs/guarantees.md`.
//!
//! Loom's threads share one OS thread, and so its sandbox. They would also share the record of
//! nested calls, which is why these tests hold permits and run no bodies.
#![cfg(breaker_loom)]

use State::{Closed, HalfOpen, Open};
use breaker_runtime::testing::{self, Sandbox};
use breaker_runtime::{Breaker, Builder, Permit, State, Window, registry};
use std::collections::HashSet;
use std::fmt::Debug;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const RESET: Duration = Duration::from_secs(10);
const MINUTE: Duration = Duration::from_secs(60);
const WINDOWS: [Window; 2] = [Window::Calls(8), Window::Time(MINUTE)];

fn breaker() -> Builder {
    Breaker::builder("raced").reset(RESET)
}

/// Runs `scenario` under each schedule. It must give each of `outcomes` under some schedule, which
/// shows that the race took place, and nothing else under any.
fn explore<T: Debug + Eq + Hash + Send + 'static>(
    builder: Builder,
    outcomes: impl IntoIterator<Item = T>,
    scenario: impl Fn(&Scene) -> T + Send + Sync + 'static,
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    let seen: Arc<Mutex<HashSet<T>>> = Arc::default();
    let scenario = Arc::new(scenario);
    // Loom can miss the schedules in which a spawned thread gets ahead of one that only reads.
    for swapped in [false, true] {
        let (builder, scenario, seen) = (builder.clone(), Arc::clone(&scenario), Arc::clone(&seen));
        model.check(move || {
            let outcome = scenario(&Scene::new(builder.clone(), swapped));
            seen.lock().unwrap().insert(outcome);
        });
    }
    assert_eq!(*seen.lock().unwrap(), HashSet::from_iter(outcomes));
}

struct Scene {
    breaker: Breaker,
    heard: Arc<Mutex<Vec<(State, State)>>>,
    clock: Sandbox,
    /// Which side of a race is spawned.
    swapped: bool,
}

impl Scene {
    fn new(builder: Builder, swapped: bool) -> Self {
        let clock = testing::sandbox();
        let scene =
            Self { breaker: builder.build().unwrap(), heard: Arc::default(), clock, swapped };
        let heard = Arc::clone(&scene.heard);
        let listener = scene.breaker.on_transition(move |event| {
            heard.lock().unwrap().push((event.from, event.to));
        });
        listener.detach();
        scene
    }

    fn race<A: 'static, B: 'static>(
        &self,
        theirs: impl FnOnce(&Breaker) -> A + 'static,
        ours: impl FnOnce(&Breaker) -> B + 'static,
    ) -> (A, B) {
        let breaker = self.breaker.clone();
        if self.swapped {
            let thread = loom::thread::spawn(move || ours(&breaker));
            (theirs(&self.breaker), thread.join().unwrap())
        } else {
            let thread = loom::thread::spawn(move || theirs(&breaker));
            let ours = ours(&self.breaker);
            (thread.join().unwrap(), ours)
        }
    }

    fn permits<const N: usize>(&self) -> [Permit; N] {
        std::array::from_fn(|_| self.breaker.acquire().unwrap())
    }

    /// Opens the circuit and lets its wait pass, which nobody has yet noticed.
    fn wait_out(&self) {
        self.breaker.trip();
        self.clock.advance(RESET);
    }

    /// How many more calls are let in at once, up to 4.
    fn room(&self) -> usize {
        (0..4).filter_map(|_| self.breaker.acquire().ok()).collect::<Vec<_>>().len()
    }

    /// Reads the circuit's record by how many more failures it takes.
    fn failures_left(&self) -> usize {
        (0..20).map_while(|_| self.breaker.acquire().ok()).map(Permit::failure).count()
    }

    /// The states that the listener heard of. Each transition must start where the last ended.
    fn path(&self) -> Vec<State> {
        let heard = self.heard.lock().unwrap().clone();
        let mut at = Closed;
        for &(from, to) in &heard {
            assert_eq!(from, at, "{heard:?}");
            at = to;
        }
        let openings = heard.iter().filter(|(_, to)| *to == Open).count();
        let snapshot = self.breaker.snapshot();
        assert_eq!((snapshot.state, snapshot.opened), (at, openings as u64), "{heard:?}");
        heard.into_iter().map(|(_, to)| to).collect()
    }
}

mod tuner {
    use super::*;

    fn tuned() -> Builder {
        Breaker::builder("raced")
    }

    /// From wherever a race has left it, a healthy dependency gets all its calls, and no limit stays.
    fn assert_recovers(scene: &Scene) {
        for _ in 0..10 {
            // Under 30 s in all, so that a slot that has leaked would not lapse.
            scene.clock.advance(Duration::from_millis(500));
            scene.breaker.acquire().unwrap().success();
        }
        assert_eq!((scene.path().last(), scene.breaker.snapshot().limit), (Some(&Closed), None));
    }

    #[test]
    fn no_failure_is_lost_while_the_tuner_starts() {
        explore(tuned(), [3], |scene| {
            let [theirs, ours] = scene.permits();
            scene.race(|_| theirs.failure(), |_| ours.failure());
            let left = scene.failures_left();
            assert_recovers(scene);
            left
        });
    }

    #[test]
    fn one_of_two_callers_is_the_probe_and_gives_its_slot_back() {
        explore(tuned(), [(true, false), (false, true)], |scene| {
            scene.failures_left();
            scene.clock.advance(RESET);
            let (theirs, ours) = scene.race(Breaker::acquire, Breaker::acquire);
            let admitted = (theirs.is_ok(), ours.is_ok());
            drop((theirs, ours));
            assert_recovers(scene);
            admitted
        });
    }

    #[test]
    fn a_call_that_races_with_the_opening_leaks_no_slot() {
        explore(tuned(), [true, false], |scene| {
            (0..4).for_each(|_| scene.breaker.acquire().unwrap().failure());
            let [last] = scene.permits();
            let call = |breaker: &Breaker| breaker.acquire().map(Permit::failure).is_ok();
            let was_admitted = scene.race(|_| last.failure(), call).1;
            assert_recovers(scene);
            was_admitted
        });
    }

    #[test]
    fn a_limit_holds_while_a_result_raises_it() {
        explore(tuned(), [true, false], |scene| {
            scene.failures_left();
            scene.clock.advance(RESET);
            scene.breaker.acquire().unwrap().success();
            let mut held: Vec<Permit> =
                std::iter::from_fn(|| scene.breaker.acquire().ok()).collect();
            let last = held.pop().unwrap();
            let extra = scene.race(|_| last.success(), Breaker::acquire).1;
            let was_admitted = extra.is_ok();
            drop((held, extra));
            assert_recovers(scene);
            was_admitted
        });
    }

    #[test]
    fn a_probe_that_races_with_close_leaves_it_closed() {
        explore(tuned(), [Closed], |scene| {
            scene.failures_left();
            scene.clock.advance(RESET);
            let [probe] = scene.permits();
            scene.race(|_| probe.failure(), Breaker::close);
            assert_recovers(scene);
            scene.breaker.state()
        });
    }
}

mod probes {
    use super::*;

    #[test]
    fn one_of_two_callers_is_the_probe() {
        explore(breaker(), [(true, false), (false, true)], |scene| {
            scene.wait_out();
            let (theirs, ours) = scene.race(Breaker::acquire, Breaker::acquire);
            assert_eq!(scene.path(), [Open, HalfOpen]);
            (theirs.is_ok(), ours.is_ok())
        });
    }

    /// One lock-free deadline serves both, so a reader may pair the old state with the new time.
    #[test]
    fn a_probes_deadline_is_not_taken_for_the_wait() {
        explore(breaker(), [HalfOpen], |scene| {
            scene.wait_out();
            scene.race(Breaker::acquire, Breaker::state).1
        });
    }

    #[test]
    fn an_overdue_probe_lets_only_one_more_in() {
        explore(breaker(), [(true, false), (false, true)], |scene| {
            scene.wait_out();
            let [_overdue] = scene.permits();
            scene.clock.advance(RESET);
            let (theirs, ours) = scene.race(Breaker::acquire, Breaker::acquire);
            (theirs.is_ok(), ours.is_ok())
        });
    }

    #[test]
    fn a_success_makes_no_room_for_an_extra_probe() {
        explore(breaker().probes(2), [false], |scene| {
            scene.wait_out();
            let [first, _second] = scene.permits();
            scene.race(|_| first.success(), Breaker::acquire).1.is_ok()
        });
    }

    #[test]
    fn no_caller_slips_in_as_a_probe_fails() {
        explore(breaker(), [Err(None), Err(Some(RESET))], |scene| {
            scene.wait_out();
            let [probe] = scene.permits();
            let (_, ours) = scene.race(|_| probe.failure(), Breaker::acquire);
            ours.map(drop).map_err(|refusal| refusal.retry_after())
        });
    }

    #[test]
    fn two_successes_close_once() {
        explore(breaker().probes(2), [vec![Open, HalfOpen, Closed]], |scene| {
            scene.wait_out();
            let [theirs, ours] = scene.permits();
            scene.race(|_| theirs.success(), |_| ours.success());
            scene.path()
        });
    }

    #[test]
    fn a_failure_reopens_whatever_the_other_probe_says() {
        explore(breaker().probes(2), [vec![Open, HalfOpen, Open]], |scene| {
            scene.wait_out();
            let [theirs, ours] = scene.permits();
            scene.race(|_| theirs.success(), |_| ours.failure());
            scene.path()
        });
    }
}

mod counts {
    use super::*;

    #[test]
    fn two_failures_both_count() {
        for (limit, left) in [(1, 0), (2, 0), (3, 1), (4, 2)] {
            explore(breaker().max_failures(limit), [(left, vec![Open])], |scene| {
                let [theirs, ours] = scene.permits();
                scene.race(|_| theirs.failure(), |_| ours.failure());
                (scene.failures_left(), scene.path())
            });
        }
    }

    #[test]
    fn a_success_ends_the_run_before_or_after_a_failure() {
        for (limit, left) in [(2, [0, 1]), (3, [3, 2])] {
            explore(breaker().max_failures(limit), left, |scene| {
                let [earlier, theirs, ours] = scene.permits();
                earlier.failure();
                scene.race(|_| theirs.success(), |_| ours.failure());
                scene.failures_left()
            });
        }
    }

    /// Three successes take three failures to make half; each one lost would take one fewer.
    #[test]
    fn a_window_misses_no_success_while_a_failure_holds_the_lock() {
        for window in WINDOWS {
            explore(breaker().failure_rate(0.5).window(window).min_calls(4), [2], |scene| {
                let [earlier, first, second, ours] = scene.permits();
                earlier.success();
                scene.race(|_| [first, second].map(Permit::success), |_| ours.failure());
                scene.failures_left()
            });
        }
    }

    #[test]
    fn a_window_counts_two_successes_as_two() {
        for window in WINDOWS {
            explore(breaker().failure_rate(0.5).window(window).min_calls(1), [3], |scene| {
                let [earlier, theirs, ours] = scene.permits();
                earlier.success();
                scene.race(|_| theirs.success(), |_| ours.success());
                scene.failures_left()
            });
        }
    }

    #[test]
    fn a_success_is_not_filed_under_a_slice_that_has_expired() {
        explore(breaker().failure_rate(0.5).window(MINUTE).min_calls(1), [2], |scene| {
            let [expired, theirs, ours] = scene.permits();
            expired.success();
            scene.clock.advance(MINUTE);
            scene.race(|_| theirs.success(), |_| ours.success());
            scene.failures_left()
        });
    }

    #[test]
    fn reconfiguring_loses_no_failure() {
        for (limit, left) in [(3, 1), (6, 4)] {
            explore(breaker().max_failures(4), [left], move |scene| {
                let overrides = toml::from_str(&format!("raced.max_failures = {limit}")).unwrap();
                let failing: [Permit; 2] = scene.permits();
                scene.race(
                    |_| failing.map(Permit::failure),
                    move |_| registry::configure(&overrides).unwrap(),
                );
                scene.failures_left()
            });
        }
    }
}

mod late_results {
    use super::*;

    #[test]
    fn a_failure_does_not_outlive_a_close() {
        for limit in [1, 2] {
            explore(breaker().max_failures(limit), [limit as usize], |scene| {
                let [late] = scene.permits();
                scene.race(|_| late.failure(), Breaker::close);
                scene.failures_left()
            });
        }
    }

    #[test]
    fn a_success_does_not_enter_the_next_window() {
        for window in WINDOWS {
            explore(breaker().failure_rate(1.0).window(window).min_calls(1), [1], |scene| {
                let [late] = scene.permits();
                scene.race(|_| late.success(), Breaker::close);
                scene.failures_left()
            });
        }
    }

    #[test]
    fn a_probe_does_not_undo_a_trip() {
        let paths = [vec![Open, HalfOpen, Open], vec![Open, HalfOpen, Closed, Open]];
        explore(breaker(), paths, |scene| {
            scene.wait_out();
            let [probe] = scene.permits();
            scene.race(|_| probe.success(), Breaker::trip);
            scene.path()
        });
    }

    #[test]
    fn an_old_success_is_not_taken_for_the_probe() {
        explore(breaker(), [(vec![Open, HalfOpen], 0)], |scene| {
            let [late] = scene.permits();
            let clock = scene.clock.handle();
            let (_, _probe) = scene.race(
                |_| late.success(),
                move |breaker| {
                    breaker.trip();
                    clock.advance(RESET);
                    breaker.acquire().unwrap()
                },
            );
            (scene.path(), scene.room())
        });
    }
}

mod slots {
    use super::*;

    #[test]
    fn one_of_two_callers_gets_the_last_slot() {
        explore(breaker().max_concurrent(1), [(true, false), (false, true)], |scene| {
            let (theirs, ours) = scene.race(Breaker::acquire, Breaker::acquire);
            let admitted = (theirs.map(drop).is_ok(), ours.map(drop).is_ok());
            assert_eq!(scene.room(), 1);
            admitted
        });
    }

    #[test]
    fn every_end_gives_its_slot_back() {
        for end in [Permit::success, Permit::failure, drop] {
            explore(breaker().max_concurrent(2), [2], move |scene| {
                let call = move |breaker: &Breaker| end(breaker.acquire().unwrap());
                scene.race(call, call);
                scene.room()
            });
        }
    }

    #[test]
    fn a_dropped_probe_leaves_its_slot_and_after_a_refusal_one_more() {
        explore(breaker(), [(true, 0), (false, 1), (false, 2)], |scene| {
            scene.wait_out();
            let [probe] = scene.permits();
            let (_, ours) = scene.race(|_| drop(probe), Breaker::acquire);
            (ours.is_ok(), scene.room())
        });
    }

    #[test]
    fn a_probe_refused_as_saturated_holds_nothing() {
        explore(breaker().max_concurrent(1), [(Ok(()), 0), (Err(true), 1)], |scene| {
            let [old] = scene.permits();
            scene.wait_out();
            let (_, ours) = scene.race(|_| drop(old), Breaker::acquire);
            (ours.as_ref().map(drop).map_err(|refusal| refusal.is_saturated()), scene.room())
        });
    }
}

mod hung_calls {
    use super::*;

    /// Races two things over one call that has outlived `slow_call`.
    fn assert_counted_once(ours: fn(&Breaker, Permit)) {
        explore(breaker().slow_call(RESET).max_failures(9), [(1, 1)], move |scene| {
            let [hung] = scene.permits();
            scene.clock.advance(MINUTE);
            scene.race(Breaker::state, move |breaker| ours(breaker, hung));
            let snapshot = scene.breaker.snapshot();
            (snapshot.failures, snapshot.failures_in_a_row)
        });
    }

    #[test]
    fn a_call_that_ends_while_it_is_noticed_counts_once() {
        assert_counted_once(|_, hung| hung.success());
    }

    #[test]
    fn a_call_that_two_callers_notice_counts_once() {
        assert_counted_once(|breaker, _hung| _ = breaker.state());
    }
}

mod listeners {
    use super::*;

    #[test]
    fn transitions_from_two_threads_are_heard_once_and_in_order() {
        let paths = [vec![Open], vec![Open, Closed], vec![Open, Closed, Open]];
        explore(breaker(), paths, |scene| {
            scene.race(Breaker::close, |breaker| {
                breaker.trip();
                breaker.trip();
            });
            scene.path()
        });
    }

    #[test]
    fn the_end_of_a_wait_is_heard_once() {
        explore(breaker(), [vec![Open, HalfOpen]], |scene| {
            scene.wait_out();
            assert_eq!(scene.race(Breaker::state, Breaker::state), (HalfOpen, HalfOpen));
            scene.path()
        });
    }

    #[test]
    fn a_listener_may_cause_a_transition() {
        explore(breaker(), [vec![Open, Closed], vec![Open, Closed, Open, Closed]], |scene| {
            let breaker = scene.breaker.clone();
            let _closer = scene.breaker.on_transition(move |event| {
                if event.to == Open {
                    breaker.close();
                }
            });
            scene.race(Breaker::trip, Breaker::trip);
            scene.path()
        });
    }

    #[test]
    fn a_transition_is_in_force_before_it_is_heard() {
        explore(breaker(), [vec![Open, Closed], vec![Open, Closed, Open]], |scene| {
            scene.breaker.trip();
            let (breaker, admitted) = (scene.breaker.clone(), Arc::new(Mutex::new(false)));
            let record = Arc::clone(&admitted);
            let _caller = scene.breaker.on_transition(move |event| {
                if event.to == Open && breaker.acquire().is_ok() {
                    *record.lock().unwrap() = true;
                }
            });
            scene.race(Breaker::close, Breaker::trip);
            assert!(!*admitted.lock().unwrap(), "a call got in after the opening was heard");
            scene.path()
        });
    }
}
