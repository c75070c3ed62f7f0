//! The thread that carries the protocol's requests to the server, and its replies back.

use super::inbox::Inbox;
use super::log;
use super::protocol::{Context, Member, Replica, Request, ServerClock, Versioned};
use super::server::{CircuitId, Connector, Fault, Names, Server};
use crate::breaker::{BreakerInner, FLEET_CONNECTED};
use crate::circuit::Circuit;
use crate::observe::State;
use crate::registry;
use crate::time::{Time, clock};
use smol_str::SmolStr;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// How often the registry is searched for breakers that have come, gone or changed.
const SCAN: Duration = Duration::from_millis(250);
/// The pause before connecting again. It is random, so that a fleet does not return all at once.
const RETRY_MILLIS: std::ops::Range<u64> = 100..750;
/// A replica counts as connected once it has read its records, or has been reading for this long.
const CATCH_UP: Duration = Duration::from_secs(2);
/// A lasting fault is logged once, unless more than this many different faults alternate.
const REMEMBERED_FAULTS: usize = 16;

/// Where a circuit is in memory. It is not reused while we hold a `Weak` to the circuit.
type CircuitPointer = usize;

struct Tracked {
    /// It is weak, so that a key can still be evicted.
    circuit: Weak<Circuit>,
    member: Member,
    wake_at: Option<Time>,
}

pub struct SyncLoop {
    inbox: Arc<Inbox>,
    replica: Replica,
    random: fastrand::Rng,
    /// The `fleet` breakers whose records have been looked up, by name.
    breakers: HashMap<SmolStr, Vec<Weak<BreakerInner>>>,
    circuits: HashMap<CircuitPointer, Tracked>,
    timers: BTreeMap<(Time, CircuitPointer), CircuitId>,
    /// The requests for the next round trip.
    outgoing: HashMap<CircuitPointer, (CircuitId, Request)>,
    /// The latest faults that were logged since we were last connected. Each host may have its own.
    logged_faults: VecDeque<Fault>,
}

impl SyncLoop {
    pub fn new(inbox: Arc<Inbox>, replica: Replica) -> Self {
        Self {
            inbox,
            replica,
            random: fastrand::Rng::with_seed(replica.id),
            breakers: HashMap::new(),
            circuits: HashMap::new(),
            timers: BTreeMap::new(),
            outgoing: HashMap::new(),
            logged_faults: VecDeque::new(),
        }
    }

    /// Runs until the process leaves the fleet.
    pub fn run(mut self, mut connector: Connector, names: &Names) {
        while !self.inbox.is_closed() {
            let server = Server::connect(&mut connector, names, &self.inbox);
            let Err(fault) = server.and_then(|mut server| self.serve(&mut server)) else { return };
            self.disconnect();
            if !self.logged_faults.contains(&fault) && !self.inbox.is_closed() {
                log::away(&fault.0);
                self.logged_faults.push_front(fault);
                self.logged_faults.truncate(REMEMBERED_FAULTS);
            }
            self.inbox.sleep(Duration::from_millis(self.random.u64(RETRY_MILLIS)));
        }
    }

    fn serve(&mut self, server: &mut Server) -> Result<(), Fault> {
        let mut next_scan = clock::now();
        let mut catch_up_until = Some(next_scan + CATCH_UP);
        while !self.inbox.is_closed() {
            server.keep_alive()?;
            let now = clock::now();
            if now >= next_scan {
                self.scan(server)?;
                next_scan = now + SCAN;
            }
            while let Some(timer) = self.timers.first_entry().filter(|timer| timer.key().0 <= now) {
                self.inbox.schedule(timer.remove());
            }

            let next_timer = self.timers.keys().next().map_or(next_scan, |(time, _)| *time);
            let may_sleep = self.outgoing.is_empty() && catch_up_until.is_none();
            let wake_at = next_timer.min(next_scan).min(server.next_heartbeat());
            let batch =
                self.inbox.take(if may_sleep { wake_at.since(now) } else { Duration::ZERO });
            if batch.overflowed {
                self.breakers.clear();
                next_scan = now;
            }
            let is_idle = batch.circuits.is_empty() && self.outgoing.is_empty();
            if catch_up_until.take_if(|until| is_idle || now >= *until).is_some() {
                self.inbox.if_open(|| FLEET_CONNECTED.store(true, Relaxed));
                self.logged_faults.clear();
                log::connected();
            }

            for (id, published) in batch.circuits {
                self.look_at(&id, published, server.clock);
            }
            self.exchange(server)?;
        }
        Ok(())
    }

    /// Finds the `fleet` breakers, and reads the records of those that are new.
    fn scan(&mut self, server: &mut Server) -> Result<(), Fault> {
        self.circuits.retain(|_, tracked| tracked.circuit.strong_count() > 0);
        let known = std::mem::take(&mut self.breakers);
        for breaker in registry::all() {
            let inner = breaker.inner();
            if !inner.core().settings().fleet {
                continue;
            }
            let (name, weak) = (inner.core().name.clone(), Arc::downgrade(&inner));
            if !known.get(&name).is_some_and(|known| known.iter().any(|one| one.ptr_eq(&weak))) {
                self.read_all(&inner, server)?;
            }
            self.breakers.entry(name).or_default().push(weak);
        }
        Ok(())
    }

    /// Schedules a read of each circuit that is open here or in the fleet.
    fn read_all(&mut self, breaker: &BreakerInner, server: &mut Server) -> Result<(), Fault> {
        let core = breaker.core();
        let listed = server.open_circuits(&core.name, core.settings().max_keys)?;
        let open_in_fleet = listed.iter().filter_map(|id| breaker.keys().keep(id.key.as_ref()?));
        let open_here = breaker.keyed_circuits().filter(|key| key.last_state() != State::Closed);
        for circuit in [Arc::clone(&breaker.root)].into_iter().chain(open_here).chain(open_in_fleet)
        {
            if let Some(tracked) = self.circuits.get_mut(&address(&circuit)) {
                tracked.member.invalidate();
            }
            self.inbox.schedule(id_of(&circuit));
        }
        Ok(())
    }

    fn look_at(&mut self, id: &CircuitId, published: Option<Versioned>, clock: ServerClock) {
        // A key that the fleet has opened is made if there is room, so its first call is refused.
        let is_open = published.as_ref().is_some_and(|stored| stored.record.is_open());
        let breakers = self.breakers.get(&id.name).into_iter().flatten().filter_map(Weak::upgrade);
        let circuits = breakers.filter_map(|breaker| match &id.key {
            None => Some(Arc::clone(&breaker.root)),
            Some(key) if is_open => breaker.keys().keep(key),
            Some(key) => breaker.keys().find(key),
        });
        let now = clock::now();
        for circuit in circuits.collect::<Vec<_>>() {
            let tracked = self.circuits.entry(address(&circuit)).or_insert_with(|| Tracked {
                circuit: Arc::downgrade(&circuit),
                member: published.clone().map_or_else(Member::default, Member::with),
                wake_at: None,
            });
            if let Some(published) = published.clone() {
                tracked.member.hear(published, clock.to_server(now));
            }
            self.step(address(&circuit), clock);
        }
    }

    /// One round trip, made outside every circuit's lock.
    fn exchange(&mut self, server: &mut Server) -> Result<(), Fault> {
        if self.outgoing.is_empty() {
            return Ok(());
        }
        let (addresses, requests): (Vec<_>, Vec<_>) = self.outgoing.drain().unzip();
        for (address, reply) in addresses.into_iter().zip(server.exchange(&requests)?) {
            if let Some(tracked) = self.circuits.get_mut(&address) {
                tracked.member.receive(reply);
                self.step(address, server.clock);
            }
        }
        Ok(())
    }

    /// Runs the protocol for one circuit, and replaces its last plan with the new one.
    fn step(&mut self, address: CircuitPointer, clock: ServerClock) {
        let Some(tracked) = self.circuits.get_mut(&address) else { return };
        let Some(circuit) = tracked.circuit.upgrade() else { return };
        let settings = circuit.core.settings();
        let plan = circuit.step(|machine, now| {
            // Leaving releases each circuit under this same lock, and that must be the last word.
            if self.inbox.is_closed() {
                return None;
            }
            let mut context =
                Context::new(&self.replica, &settings, clock, &mut self.random, now());
            tracked.member.step(machine, &mut context)
        });

        if plan.is_none() {
            // The breaker has missed this change. If it is shared again, the scan must see it as new.
            self.breakers.remove(&circuit.core.name);
        }
        let plan = plan.unwrap_or_default();
        if let Some(time) = std::mem::replace(&mut tracked.wake_at, plan.wake_at) {
            self.timers.remove(&(time, address));
        }
        if let Some(time) = plan.wake_at {
            self.timers.insert((time, address), id_of(&circuit));
        }
        match plan.request {
            Some(request) => self.outgoing.insert(address, (id_of(&circuit), request)),
            None => self.outgoing.remove(&address),
        };
    }

    fn disconnect(&mut self) {
        self.inbox.if_open(|| FLEET_CONNECTED.store(false, Relaxed));
        self.breakers.clear();
        self.outgoing.clear();
        for tracked in self.circuits.values_mut().take_while(|_| !self.inbox.is_closed()) {
            if let Some(circuit) = tracked.circuit.upgrade() {
                circuit.step(|machine, now| tracked.member.disconnect(machine, now()));
            }
        }
    }
}

pub fn id_of(circuit: &Circuit) -> CircuitId {
    CircuitId { name: circuit.core.name.clone(), key: circuit.key.clone() }
}

fn address(circuit: &Arc<Circuit>) -> CircuitPointer {
    Arc::as_ptr(circuit).addr()
}
