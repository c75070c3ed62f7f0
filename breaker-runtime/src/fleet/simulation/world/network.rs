//! The server, and what each replica's fleet thread does with its messages.

use super::{Event, Input, RESPONSE_TIMEOUT, World};
use crate::fleet::protocol::{Context, Request, ServerClock};
use crate::time::Time;
use std::time::Duration;

impl World {
    pub(super) fn serve(&mut self, host: usize, connection: u64, request: Request, sent: Time) {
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
        let served = now.saturating_add_signed(self.skew);
        let (before, reply) = (store.read(served), store.serve(request, served));
        if reply.written {
            self.trace(format_args!("host {host} writes: {}", reply.stored.record));
            self.checks.written(host, &before.record, &reply.stored.record, now);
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
        let input = Input::Reply { reply, sent, served };
        self.schedule(arrival, Event::Input { host, connection, input });
    }

    /// Does what the fleet's thread does.
    pub(super) fn deliver(&mut self, host: usize, connection: u64, input: Input) {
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
                let reading =
                    now.saturating_add_signed(self.skew) - self.random.u64(..=self.delay.min(20));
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

        self.checks.follows(host, self.processes[host].member.latest_round());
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
                self.checks.requested(host, self.now);
                self.schedule(arrival, Event::Request { host, connection, request, sent });
            }
            None => {}
        }
    }
}
