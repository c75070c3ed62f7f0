//! Random histories on a breaker that tunes itself. No reference predicts the tuner's choices, so
//! this checks what must hold whatever it chooses.

use breaker_runtime::State::{self, Closed, HalfOpen, Open};
use breaker_runtime::testing::{self, Sandbox};
use breaker_runtime::{Breaker, Permit, registry};
use fastrand::Rng;
use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[test]
fn from_any_state_a_healthy_dependency_gets_all_of_its_traffic_back() {
    let mut left_in = HashSet::new();
    for seed in crate::seeds(400) {
        let outcome = std::panic::catch_unwind(|| run(seed));
        left_in.insert(outcome.unwrap_or_else(|_| panic!("replay with MODEL_SEED={seed}")));
    }
    if crate::replayed_seed().is_none() {
        assert_eq!(left_in, HashSet::from([Closed, Open, HalfOpen]));
    }
}

/// Gives the state in which the history left the breaker.
fn run(seed: u64) -> State {
    let clock = testing::sandbox();
    let breaker = Breaker::builder("tuned").build().unwrap();
    let may_forget = seed.is_multiple_of(2);
    let heard = Arc::new(Mutex::new(Closed));
    let last = Arc::clone(&heard);
    let chain = Arc::new(Mutex::new(Vec::new()));
    let gaps = Arc::clone(&chain);
    let _listener = breaker.on_transition(move |event| {
        if std::mem::replace(&mut *last.lock().unwrap(), event.to) != event.from {
            gaps.lock().unwrap().push(event.clone());
        }
    });

    let mut world = World {
        breaker,
        clock,
        random: Rng::with_seed(seed),
        may_forget,
        in_flight: VecDeque::new(),
    };
    for _ in 0..world.random.u32(1..12) {
        world.spell();
    }
    let state = world.breaker.state();
    world.recover();
    assert_eq!(*chain.lock().unwrap(), [], "each transition starts where the last one ended");
    assert_eq!(*heard.lock().unwrap(), Closed);
    state
}

struct World {
    breaker: Breaker,
    clock: Sandbox,
    random: Rng,
    /// Whether some calls are never reported.
    may_forget: bool,
    /// Each with the number of ticks until it ends.
    in_flight: VecDeque<(Permit, u32)>,
}

impl World {
    fn pick<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.random.usize(..values.len())]
    }

    /// A stretch of steady conditions, and then perhaps an action from outside.
    fn spell(&mut self) {
        let tick = Duration::from_micros(self.pick(&[0, 100, 2000, 20_000, 1_000_000]));
        let (latency, burst) = (self.pick(&[0, 1, 10, 50]), self.pick(&[1, 1, 1, 30]));
        let (failing, lost) = (self.pick(&[0, 20, 50, 80, 100]), self.pick(&[0, 0, 10, 100]));
        let (capacity, queues) = (self.pick(&[3, 20, usize::MAX]), self.random.bool());
        for _ in 0..self.random.u32(..300) {
            for _ in 0..self.random.u32(..=2 * burst) {
                let load = self.in_flight.len();
                let Some(permit) = self.try_call() else { continue };
                match (load >= capacity, queues) {
                    (true, false) => permit.failure(),
                    (true, true) => {
                        self.in_flight.push_back((permit, latency + (load as u32).min(60)))
                    }
                    (false, _) => self.in_flight.push_back((permit, latency)),
                }
            }
            self.tick(tick, failing, lost);
        }
        let configure = |json| registry::configure(&serde_json::from_str(json).unwrap()).unwrap();
        match self.random.u8(..12) {
            0 => self.breaker.trip(),
            1 => self.breaker.close(),
            2 => configure(r#"{"tuned": {"max_failures": 3}}"#),
            3 | 4 => configure("{}"),
            5 => drop(
                self.breaker.guard().open_for(|_| Some(LONGEST_WAIT)).call(|| Err::<(), _>("busy")),
            ),
            _ => {}
        }
    }

    fn try_call(&self) -> Option<Permit> {
        let check = |wait: Option<Duration>| assert!(wait <= Some(LONGEST_WAIT), "{wait:?}");
        self.breaker.acquire().map_err(|refusal| check(refusal.retry_after())).ok()
    }

    /// Ends the calls that are due. Of these, `lost` percent are dropped or never reported.
    fn tick(&mut self, length: Duration, failing: u8, lost: u8) {
        self.clock.advance(length);
        for (permit, ticks) in std::mem::take(&mut self.in_flight) {
            match (ticks, self.random.u8(..100) < lost, self.random.u8(..100) < failing) {
                (1.., ..) => self.in_flight.push_back((permit, ticks - 1)),
                (0, true, true) if self.may_forget => std::mem::forget(permit),
                (0, true, _) => drop(permit),
                (0, false, true) => permit.failure(),
                (0, false, false) => permit.success(),
            }
        }
    }

    /// The calls in flight are dropped or never end, and all new ones succeed.
    fn recover(&mut self) {
        registry::configure(&serde_json::from_str("{}").unwrap()).unwrap();
        let in_flight = std::mem::take(&mut self.in_flight);
        if self.may_forget {
            std::mem::forget(in_flight);
        } else {
            drop(in_flight);
            self.assert_no_slot_is_held();
        }
        let (tick, latency) = (Duration::from_millis(50), self.pick(&[0, 2, 10]));
        let refusals_in = |world: &mut Self, seconds: u32| {
            let is_refused = |_: &u32| {
                world.tick(tick, 0, 0);
                world
                    .try_call()
                    .map(|permit| world.in_flight.push_back((permit, latency)))
                    .is_none()
            };
            (0..20 * seconds).filter(is_refused).count()
        };
        // A wait or a lost slot can take 30 s. Finding out that a new, higher latency is not a
        // queue can take as long again.
        refusals_in(self, 60);
        assert_eq!(refusals_in(self, 10), 0, "{:?}", self.breaker.snapshot());
        assert_eq!((self.breaker.state(), self.breaker.snapshot().limit), (Closed, None));
    }

    /// With no call in flight, only a wait or a pause may refuse one. A leaked slot would refuse
    /// calls for 30 s, and a pause in these histories is far shorter.
    fn assert_no_slot_is_held(&self) {
        self.clock.advance(self.breaker.snapshot().retry_after.unwrap_or_default());
        let is_admitted = |_| {
            self.clock.advance(Duration::from_secs(1));
            self.try_call().is_some()
        };
        assert!((0..25).any(is_admitted), "{:?}", self.breaker.snapshot());
    }
}
