//! Replicas, a server and the network between them, on a clock that jumps from event to event.
//!
//! Each replica runs the real state machine and the real protocol. Its clock has an origin of its own.

use super::checks::Checks;
use super::store::Store;
use crate::circuit::{FailureKind, Machine, Outcome, Ticket};
use crate::fleet::protocol::{
    Context, Member, Millis, Record, Replica, Reply, Request, ServerClock, Versioned,
};
use crate::observe::State;
use crate::time::Time;
use breaker_options::Settings;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// The server's time when a history begins.
pub const START: Millis = 1_700_000_000_000;
const RESPONSE_TIMEOUT: Millis = 3000;

/// What a replica's calls do, whatever the state of the dependency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Working,
    Failing,
    Hanging,
    Saturated,
}

/// What stays the same when a replica restarts.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub settings: Settings,
    pub health: Health,
    /// The time between calls.
    pub gap: Millis,
    /// How long a call takes.
    pub latency: Millis,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Dependency(Health),
    /// The process is killed, and started again at once.
    Restart(usize),
    /// The process is killed for good.
    Kill(usize),
    /// The fleet's thread of one replica does not run for this long.
    Stall(usize, Millis),
    /// One replica cannot reach the server for this long.
    Cut(usize, Millis),
    /// The server runs nothing for this long, and then runs all that it was sent.
    Freeze(Millis),
    /// The server is down, full or read-only for this long, and keeps its records.
    Refuse(Millis),
    Flush,
    /// A standby takes over, and lacks this many of the last writes.
    FailOver(usize),
}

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
        }
    }

    fn suffer(&mut self, fault: Fault) {
        let now = self.now;
        self.trace(format_args!("{fault:?}"));
        match fault {
            Fault::Dependency(health) => self.dependency = health,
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

    fn call(&mut self, host: usize) {
        let Host { settings, health, gap, latency } = self.hosts[host];
        if !self.processes[host].is_alive {
            return;
        }
        let next = self.now + self.random.u64(gap * 9 / 10..=gap);
        self.schedule(next, Event::Call(host));
        let admit = |process: &mut Process, now| process.machine.admit(settings.timeout, || now);
        let Ok(ticket) = self.step(host, admit) else { return self.checks.refused(host, self.now) };

        let health = if health == Health::Working { self.dependency } else { health };
        let deadline = settings.probe_deadline(settings.timeout).as_millis() as Millis;
        let end = match health {
            Health::Working => Some((latency, Outcome::Success)),
            Health::Failing => Some((latency, Outcome::failure(FailureKind::Error))),
            Health::Hanging => settings.timeout.map(|timeout| {
                (timeout.as_millis() as Millis, Outcome::failure(FailureKind::Timeout))
            }),
            Health::Saturated => Some((0, Outcome::NotStarted)),
        };
        if ticket.probe != 0 && health != Health::Saturated {
            self.trace(format_args!("host {host} probes"));
            let is_overdue = end.is_none_or(|(length, _)| length > deadline);
            self.checks.probe(host, self.now, is_overdue.then_some(deadline));
        }
        if let Some((length, outcome)) = end {
            let id = self.processes[host].replica.id;
            self.schedule(self.now + length, Event::CallEnds { host, id, ticket, outcome });
        }
    }

    fn end_call(&mut self, host: usize, id: u64, ticket: Ticket, outcome: Outcome) {
        let process = &self.processes[host];
        if process.is_alive && process.replica.id == id {
            if matches!(outcome, Outcome::Success)
                && ticket.generation == process.machine.generation()
            {
                self.checks.succeeded(host, self.now);
            }
            self.step(host, |process, now| {
                process.machine.report(ticket, outcome, Default::default(), || now);
            });
        }
    }

    fn serve(&mut self, host: usize, connection: u64, request: Request, sent: Time) {
        if self.now < self.frozen_until {
            let event = Event::Request { host, connection, request, sent };
            return self.schedule(self.frozen_until, event);
        }
        let (arrival, now) = (self.arrival(), self.now);
        if now < self.refusing_until {
            return self
                .schedule(arrival, Event::Input { host, connection, input: Input::Disconnect });
        }
        let mut store = self.stores[self.stores.len() - 1].clone();
        let (before, reply) = (store.read(now), store.serve(request, now));
        if reply.written {
            self.trace(format_args!("host {host} writes: {}", reply.stored.record));
            self.checks.written(host, &before.record, &reply.stored.record);
            self.stores.push(store);
            self.writes.push(reply.stored.record.clone());
            for listener in 0..self.hosts.len() {
                let process = &self.processes[listener];
                let is_listening = process.clock.is_some() && now >= process.cut_until;
                if is_listening && self.random.f64() >= self.loss {
                    let arrival = self.arrival();
                    self.send(listener, arrival, Input::Message(reply.stored.clone()));
                }
            }
        }
        let input = Input::Reply { reply, sent, served: now };
        self.schedule(arrival, Event::Input { host, connection, input });
    }

    /// Does what the fleet's thread does.
    fn deliver(&mut self, host: usize, connection: u64, input: Input) {
        let (now, local_now) = (self.now, self.local_now(host));
        let process = &mut self.processes[host];
        if !process.is_alive || process.connection != connection {
            return;
        }
        let is_blocked = process.awaits_reply && matches!(input, Input::Message(_));
        if now < process.stalled_until || is_blocked {
            let later = process.stalled_until.max(self.frozen_until).max(now + self.delay);
            return self.send(host, later, input);
        }
        let is_away = now < process.cut_until.max(self.refusing_until).max(self.frozen_until);
        match (input, &mut process.clock) {
            (Input::Connect, clock) if !is_away => {
                let reading = now - self.random.u64(..=self.delay.min(20));
                *clock = Some(ServerClock::new(Duration::from_millis(reading), local_now));
            }
            (Input::Connect | Input::Disconnect, _) => return self.reconnect(host),
            (Input::Message(published), Some(clock)) => {
                process.member.hear(published, clock.to_server(local_now));
            }
            (Input::Reply { reply, sent, served }, Some(clock)) => {
                clock.adjust(Duration::from_millis(served), sent, local_now);
                process.awaits_reply = false;
                process.member.receive(reply);
            }
            _ => {}
        }
        self.run_protocol(host);
    }

    fn reconnect(&mut self, host: usize) {
        let connection = self.next_serial();
        self.step(host, |process, now| {
            process.member.disconnect(&mut process.machine, now);
            (process.connection, process.clock) = (connection, None);
            (process.awaits_reply, process.wake_at) = (false, 0);
        });
        let retry = self.now + self.random.u64(100..750);
        self.send(host, retry, Input::Connect);
    }

    fn run_protocol(&mut self, host: usize) {
        let process = &self.processes[host];
        let Some(clock) = process.clock.filter(|_| !process.awaits_reply) else { return };
        let (settings, mut random) = (self.hosts[host].settings, self.random.fork());
        let plan = self.step(host, |process, now| {
            let mut context = Context::new(&process.replica, &settings, clock, &mut random, now);
            process.member.step(&mut process.machine, &mut context).unwrap()
        });

        let (sent, arrival) = (self.local_now(host), self.arrival());
        let process = &mut self.processes[host];
        let (connection, is_cut) = (process.connection, self.now < process.cut_until);
        process.awaits_reply = plan.request.is_some();
        let wake_at = plan.wake_at.map(|time| process.origin + time.0.div_ceil(1_000_000));
        if let Some(time) = wake_at.filter(|time| *time != process.wake_at) {
            process.wake_at = time;
            self.send(host, time, Input::Wake);
        }
        match plan.request {
            Some(_) if is_cut => self.send(host, self.now + RESPONSE_TIMEOUT, Input::Disconnect),
            Some(request) => {
                self.requests += 1;
                self.schedule(arrival, Event::Request { host, connection, request, sent });
            }
            None => {}
        }
    }

    pub fn is_closed_or_dead(&self, host: usize) -> bool {
        let process = &self.processes[host];
        !process.is_alive || process.machine.state() == State::Closed
    }
}
