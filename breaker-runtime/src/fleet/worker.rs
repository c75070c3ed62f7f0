//! The thread that keeps circuits and their records in step.

use super::inbox::Inbox;
use super::names::Id;
use super::server::{self, Link, Server};
use super::tie::Tie;
use crate::breaker::BreakerInner;
use crate::breaker::FLEET_CONNECTED;
use crate::circuit::Circuit;
use crate::observe::State;
use crate::observe::log;
use crate::registry;
use crate::time::clock;
use redis::RedisResult;
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// How often demand is polled while the fleet holds a circuit.
const TICK: Duration = Duration::from_millis(20);
/// How often the registry is searched for breakers that have come, gone or changed.
const SCAN: Duration = Duration::from_millis(250);
/// The pause before connecting again: random, so that a fleet does not return all at once.
const RETRY_MILLIS: std::ops::Range<u64> = 250..1000;

pub struct Worker {
    inbox: Arc<Inbox>,
    quorum: u32,
    /// The `fleet` breakers that are in step, by name.
    breakers: HashMap<String, Vec<Weak<BreakerInner>>>,
    /// The circuits that are not closed, by address. Weak, so that their keys can be evicted.
    ties: HashMap<usize, (Weak<Circuit>, Tie)>,
}

impl Worker {
    pub fn new(inbox: Arc<Inbox>, quorum: u32) -> Self {
        Self { inbox, quorum, breakers: HashMap::new(), ties: HashMap::new() }
    }

    pub fn run(mut self, server: &Server) {
        let mut last_cause = None;
        while !self.inbox.is_closed() {
            let ended = server.link(&self.inbox).and_then(|mut link| self.serve(&mut link));
            self.unlink(Unlink::All);
            let was_connected = FLEET_CONNECTED.swap(false, Relaxed);
            let Err(error) = ended else { return };
            let cause = server::describe(&error);
            if was_connected || last_cause.as_ref() != Some(&cause) {
                log::fleet_away(&cause);
            }
            last_cause = Some(cause);
            self.inbox.sleep(Duration::from_millis(fastrand::u64(RETRY_MILLIS)));
        }
    }

    /// Works until the link fails, or the process leaves the fleet.
    fn serve(&mut self, link: &mut Link<'_>) -> RedisResult<()> {
        // Messages were missed, so every breaker is met anew.
        self.breakers.clear();
        self.scan(link)?;
        FLEET_CONNECTED.store(true, Relaxed);
        log::fleet_connected();

        let mut scanned = clock::now();
        while !self.inbox.is_closed() {
            let following = self.ties.values().any(|(_, tie)| tie.is_following());
            let mail = self.inbox.take(if following { TICK } else { SCAN });
            link.check()?;
            if mail.overflowed {
                // The next scan meets them all anew.
                self.breakers.clear();
            }
            if clock::now() >= scanned + SCAN {
                self.scan(link)?;
                scanned = clock::now();
            }
            for (ids, heard) in [(mail.changed, false), (mail.heard, true)] {
                let circuits = ids.iter().flat_map(|id| self.circuits(id, heard)).collect();
                self.exchange_all(link, circuits, heard)?;
            }
            let due = self.due();
            self.exchange_all(link, due, false)?;
        }
        Ok(())
    }

    /// Brings new `fleet` breakers into step, and lets go of those that no longer are.
    fn scan(&mut self, link: &mut Link<'_>) -> RedisResult<()> {
        self.unlink(Unlink::Unshared);
        let known = std::mem::take(&mut self.breakers);
        for breaker in registry::all() {
            let inner = breaker.inner();
            let settings = inner.core().settings();
            if !settings.fleet {
                continue;
            }
            let (name, weak) = (breaker.name(), Arc::downgrade(&inner));
            if !known.get(&name).is_some_and(|known| known.iter().any(|one| one.ptr_eq(&weak))) {
                let open = link.open_circuits(&name, settings.max_keys)?;
                let mut circuits: Vec<Arc<Circuit>> = inner
                    .keyed_circuits()
                    .filter(|circuit| circuit.last_state() != State::Closed)
                    .collect();
                circuits.push(Arc::clone(&inner.root));
                circuits.extend(open.iter().filter_map(|id| inner.keys().keep(id.key.as_ref()?)));
                circuits.sort_by_key(Arc::as_ptr);
                circuits.dedup_by_key(|circuit| Arc::as_ptr(circuit));
                self.exchange_all(link, circuits, true)?;
            }
            self.breakers.entry(name).or_default().push(weak);
        }
        Ok(())
    }

    /// A key that was `heard` of is made if there is room, so that its first call is refused.
    fn circuits(&self, id: &Id, heard: bool) -> impl Iterator<Item = Arc<Circuit>> {
        let breakers = self.breakers.get(&id.name).into_iter().flatten().filter_map(Weak::upgrade);
        breakers.filter_map(move |inner| match &id.key {
            None => Some(Arc::clone(&inner.root)),
            Some(key) if heard => inner.keys().keep(key),
            Some(key) => inner.keys().find(key),
        })
    }

    fn due(&mut self) -> Vec<Arc<Circuit>> {
        let now = clock::now();
        let due = self.ties.values_mut().filter_map(|(circuit, tie)| {
            circuit.upgrade().filter(|circuit| tie.is_due(circuit.demand.take(), now))
        });
        due.collect()
    }

    fn exchange_all(
        &mut self,
        link: &mut Link<'_>,
        circuits: Vec<Arc<Circuit>>,
        stale: bool,
    ) -> RedisResult<()> {
        let inbox = Arc::clone(&self.inbox);
        circuits
            .into_iter()
            .take_while(|_| !inbox.is_closed())
            .try_for_each(|circuit| self.exchange(link, &circuit, stale))
    }

    /// At most one round trip, made outside the circuit's lock.
    fn exchange(
        &mut self,
        link: &mut Link<'_>,
        circuit: &Arc<Circuit>,
        stale: bool,
    ) -> RedisResult<()> {
        let (address, settings) = (Arc::as_ptr(circuit).addr(), circuit.core.settings());
        if !settings.fleet {
            // It misses this change, so it must be met anew if it is back by the next scan.
            self.breakers.remove(circuit.core.name.as_str());
            return Ok(());
        }
        let fresh = || (Arc::downgrade(circuit), Tie::new(self.quorum));
        let (_, tie) = self.ties.entry(address).or_insert_with(fresh);

        let asked = clock::now();
        let request = circuit.step(|machine, now| tie.request(machine, &settings, stale, now()));
        if let Some(request) = request {
            let view = link.send(&circuit.core.name, circuit.key.as_deref(), &request)?;
            circuit.step(|machine, now| tie.apply(machine, &request, view, asked, now()));
        }
        if tie.is_spent(circuit.last_state()) {
            self.ties.remove(&address);
        }
        Ok(())
    }

    /// Lets circuits act alone, and forgets those that are gone or no longer shared.
    fn unlink(&mut self, which: Unlink) {
        self.ties.retain(|_, (circuit, tie)| {
            let Some(circuit) = circuit.upgrade() else { return false };
            let shared = circuit.core.settings().fleet;
            if which == Unlink::All || !shared {
                circuit.step(|machine, _| tie.unlink(machine));
            }
            shared
        });
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unlink {
    All,
    Unshared,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Breaker;

    #[test]
    fn only_the_fleet_s_word_brings_back_a_key_that_is_gone() {
        let breaker = Breaker::builder("db").build().unwrap();
        let mut worker = Worker::new(Arc::default(), 2);
        worker.breakers.insert("db".into(), vec![Arc::downgrade(&breaker.inner())]);
        let id = Id { name: "db".into(), key: Some("eu".into()) };
        assert_eq!(
            [false, true, false].map(|heard| worker.circuits(&id, heard).count()),
            [0, 1, 1]
        );
    }
}
