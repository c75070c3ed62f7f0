//! Replicas, a server and the network between them, on a clock that jumps from event to event.
//!
//! Each replica runs the real state machine and the real protocol. Its clock has an origin of its own.

mod calls;
mod network;

use super::checks::Checks;
use super::inputs::{Fault, Health, Host};
use super::store::Store;
use crate::circuit::{Machine, Outcome, Ticket};
use crate::fleet::protocol::{
    Member, Millis, Record, Replica, Reply, Request, ServerClock, Versioned,
};
use crate::observe::State;
use crate::time::Time;
use std::collections::BTreeMap;
use std::fmt;

/// The server's time when a history begins.
pub const START: Millis = 1_700_000_000_000;
const RESPONSE_TIMEOUT: Millis = 3000;

/// What reaches a replica's fleet thread.
enum Input {
    Wake,
    Connect,
    Disconnect,
    Message(Versioned),
    Reply { reply: Reply, sent: Time, served: Millis },
}

enum Event {
    Fault(Fault),
    Call(usize),
    CallEnds { host: usize, id: u64, ticket: Ticket, outcome: Outcome },
    Request { host: usize, connection: u64, request: Request, sent: Time },
    Input { host: usize, connection: u64, input: Input },
}

struct Process {
    replica: Replica,
    machine: Machine,
    member: Member,
    /// The server's time at which this process's clock was zero.
    origin: Millis,
    /// It is known while the process is connected.
    clock: Option<ServerClock>,
    /// Changes whenever a connection ends, so that what was on its way is lost.
    connection: u64,
    awaits_reply: bool,
    wake_at: Millis,
    stalled_until: Millis,
    cut_until: Millis,
    is_alive: bool,
    has_called: bool,
}

pub struct World {
    pub random: fastrand::Rng,
    pub hosts: Vec<Host>,
    pub checks: Checks,
    /// The longest time that a message takes.
    pub delay: Millis,
    /// The fraction of published records that each replica misses, with no error to tell it so.
    pub loss: f64,
    /// Each record that was written, and how many requests were sent.
    pub writes: Vec<Record>,
    pub requests: usize,
    now: Millis,
    quorum: u32,
    processes: Vec<Process>,
    dependency: Health,
    /// The server's data after each write. The last is the present one.
    stores: Vec<Store>,
    skew: i64,
    frozen_until: Millis,
    refusing_until: Millis,
    events: BTreeMap<(Millis, u64), Event>,
    /// Numbers events, processes and connections.
    serial: u64,
}

impl World {
    pub fn new(random: fastrand::Rng, hosts: Vec<Host>, quorum: u32) -> Self {
        let mut world = Self {
            random,
            checks: Checks::new(&hosts, quorum),
            hosts,
            delay: 5,
            loss: 0.0,
            writes: Vec::new(),
            requests: 0,
            now: START,
            quorum,
            processes: Vec::new(),
            dependency: Health::Working,
            stores: vec![Store::default()],
            skew: 0,
            frozen_until: 0,
            refusing_until: 0,
            events: BTreeMap::new(),
            serial: 0,
        };
        for host in 0..world.hosts.len() {
            let process = world.start_process(host);
            world.processes.push(process);
            let first_call = START + world.random.u64(..world.hosts[host].gap);
            world.schedule(first_call, Event::Call(host));
        }
        world
    }

    pub fn inject(&mut self, at: Millis, fault: Fault) {
        self.schedule(at, Event::Fault(fault));
    }

    pub fn run_until(&mut self, end: Millis) {
        while let Some(next) = self.events.first_entry().filter(|next| next.key().0 <= end) {
            self.now = next.key().0;
            match next.remove() {
                Event::Fault(fault) => self.suffer(fault),
                Event::Call(host) => self.call(host),
                Event::CallEnds { host, id, ticket, outcome } => {
                    self.end_call(host, id, ticket, outcome);
                }
                Event::Request { host, connection, request, sent } => {
                    self.serve(host, connection, request, sent);
                }
                Event::Input { host, connection, input } => self.deliver(host, connection, input),
            }
        }
    }

    /// Prints a line of the history, if only one seed is being run.
    fn trace(&self, line: fmt::Arguments<'_>) {
        if super::ONLY_SEED.is_some() {
            println!("{} {line}", self.now);
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn schedule(&mut self, at: Millis, event: Event) {
        let serial = self.next_serial();
        self.events.insert((at, serial), event);
    }

    fn send(&mut self, host: usize, at: Millis, input: Input) {
        let connection = self.processes[host].connection;
        self.schedule(at, Event::Input { host, connection, input });
    }

    fn arrival(&mut self) -> Millis {
        self.now + self.random.u64(..=self.delay)
    }

    fn local_now(&self, host: usize) -> Time {
        Time((self.now - self.processes[host].origin) * 1_000_000)
    }

    fn start_process(&mut self, host: usize) -> Process {
        let (id, age) = (self.next_serial(), self.random.u64(..1 << 30));
        self.trace(format_args!("host {host} starts as replica {id}: {:?}", self.hosts[host]));
        self.checks.started(host, id, self.now);
        let connects = self.now + self.random.u64(1..50);
        self.schedule(connects, Event::Input { host, connection: id, input: Input::Connect });
        Process {
            replica: Replica { id, quorum: self.quorum, joined: Time(age * 1_000_000) },
            machine: Machine::new(self.hosts[host].settings, self.random.fork()),
            member: Member::default(),
            origin: self.now - age,
            clock: None,
            connection: id,
            awaits_reply: false,
            wake_at: 0,
            stalled_until: 0,
            cut_until: 0,
            is_alive: true,
            has_called: false,
        }
    }

    fn suffer(&mut self, fault: Fault) {
        let now = self.now;
        self.trace(format_args!("{fault:?}"));
        match fault {
            Fault::Dependency(health) => self.dependency = health,
            Fault::Host(host, health) => self.hosts[host].health = health,
            Fault::Restart(host) if self.processes[host].is_alive => {
                self.processes[host] = self.start_process(host);
            }
            Fault::Restart(host) | Fault::Kill(host) => self.processes[host].is_alive = false,
            Fault::Stall(host, length) => self.processes[host].stalled_until = now + length,
            Fault::Cut(host, length) => {
                self.processes[host].cut_until = now + length;
                self.send(host, now + length.min(RESPONSE_TIMEOUT), Input::Disconnect);
            }
            Fault::Freeze(length) => {
                self.frozen_until = self.frozen_until.max(now + length);
                if length > RESPONSE_TIMEOUT {
                    self.disconnect_all(now + RESPONSE_TIMEOUT);
                }
            }
            Fault::Refuse(length) => {
                self.refusing_until = now + length;
                self.disconnect_all(now + RESPONSE_TIMEOUT);
            }
            Fault::Skew(skew) => {
                self.checks.clock_error += skew.abs_diff(self.skew);
                self.skew = skew;
            }
            Fault::Evict(host) if self.is_closed_or_dead(host) => {
                let process = &mut self.processes[host];
                process.machine = Machine::new(self.hosts[host].settings, self.random.fork());
                process.member = Member::default();
            }
            Fault::Evict(_) => {}
            Fault::Flush => self.stores.push(Store::default()),
            Fault::FailOver(lost) => {
                self.stores.truncate(self.stores.len().saturating_sub(lost).max(1));
                self.disconnect_all(now);
            }
        }
    }

    fn disconnect_all(&mut self, at: Millis) {
        (0..self.hosts.len()).for_each(|host| self.send(host, at, Input::Disconnect));
    }

    /// Changes a machine, as a circuit does under its lock.
    fn step<T>(&mut self, host: usize, change: impl FnOnce(&mut Process, Time) -> T) -> T {
        let (now, process) = (self.local_now(host), &mut self.processes[host]);
        process.machine.advance(|| now);
        let before = process.machine.state();
        let result = change(process, now);
        let (after, reason) = (process.machine.state(), process.machine.reason());
        let has_changed = process.machine.fleet.as_mut().unwrap().take_changed();
        if before != after {
            self.trace(format_args!("host {host} is {after} ({reason:?})"));
            self.checks.transition(host, before, after, reason, self.now);
        }
        if has_changed {
            self.send(host, self.now, Input::Wake);
        }
        result
    }

    pub fn is_closed_or_dead(&self, host: usize) -> bool {
        let process = &self.processes[host];
        !process.is_alive || process.machine.state() == State::Closed
    }
}
