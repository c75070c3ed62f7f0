//! Plays an incident through one contender, on tokio's paused clock.

use crate::dependency::Dependency;
use crate::guard::{Contender, Guard};
use crate::incident::{Callers, Incident, Request, Tally};
use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{Instant, sleep, sleep_until};

/// Gives a tally for each second, of the requests that arrived in it.
pub fn play(incident: &Arc<Incident>, requests: &[Request], contender: Contender) -> Vec<Tally> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .expect("a runtime with no I/O");
    let _entered = runtime.enter();
    let world = Rc::new(World {
        incident: Arc::clone(incident),
        origin: Instant::now(),
        guards: (0..incident.replicas).map(|_| (contender.guard)(incident.timeout)).collect(),
        dependency: RefCell::default(),
        busy_threads: Cell::new(0),
        tallies: RefCell::new(vec![Tally::default(); incident.seconds.ceil() as usize]),
    });
    let tasks = LocalSet::new();
    tasks.block_on(&runtime, async {
        for &request in requests {
            sleep_until(world.origin + Duration::from_secs_f64(request.time)).await;
            let world = Rc::clone(&world);
            spawn_local(async move { world.handle(request).await });
        }
    });
    runtime.block_on(tasks);
    world.tallies.take()
}

pub fn regret(incident: &Arc<Incident>, requests: &[Request], contender: Contender) -> f64 {
    incident
        .regret(requests, play(incident, requests, contender).into_iter().map(Tally::cost).sum())
}

struct World {
    incident: Arc<Incident>,
    origin: Instant,
    guards: Vec<Guard>,
    dependency: RefCell<Dependency>,
    busy_threads: Cell<usize>,
    tallies: RefCell<Vec<Tally>>,
}

impl World {
    async fn handle(&self, request: Request) {
        let count =
            |change: fn(&mut Tally)| change(&mut self.tallies.borrow_mut()[request.time as usize]);
        count(|tally| tally.requests += 1);
        let Incident { callers, timeout, .. } = *self.incident;
        if callers == Callers::Threads(self.busy_threads.get()) {
            return count(|tally| tally.starved += 1);
        }
        self.busy_threads.set(self.busy_threads.get() + 1);
        for &luck in &request.luck[..self.incident.attempts()] {
            let was_sent = Cell::new(false);
            let call = async {
                was_sent.set(true);
                let now = self.origin.elapsed().as_secs_f64();
                let reply =
                    self.dependency.borrow_mut().call(now, &(self.incident.conditions)(now), luck);
                sleep(Duration::from_secs_f64(reply.after)).await;
                if reply.is_ok { Ok(()) } else { Err(io::ErrorKind::Other.into()) }
            };
            let (guard, knows_timeout) =
                (&self.guards[request.replica], !matches!(callers, Callers::Threads(_)));
            if guard.call(Duration::from_secs_f64(timeout), knows_timeout, call).await {
                count(|tally| tally.served += 1);
                break;
            } else if was_sent.get() {
                count(|tally| tally.failed += 1);
            }
        }
        self.busy_threads.set(self.busy_threads.get() - 1);
    }
}
