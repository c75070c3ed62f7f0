//! The calls that each replica makes to the dependency.

use super::{Event, Process, World};
use crate::circuit::{Failure, FailureKind, Outcome, Ticket};
use crate::fleet::protocol::Millis;
use crate::fleet::simulation::inputs::{Health, Host};
use std::time::Duration;

impl World {
    pub(super) fn call(&mut self, host: usize) {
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
        let is_first = !std::mem::replace(&mut self.processes[host].has_called, true);
        let end = match health {
            Health::Working => Some((latency, Outcome::Success)),
            Health::Flaky if self.random.u8(..5) == 0 => Some((latency, Outcome::Success)),
            Health::Leaking if is_first => Some((latency, Outcome::Success)),
            Health::Failing | Health::Flaky | Health::Leaking => {
                Some((latency, Outcome::failure(FailureKind::Error)))
            }
            Health::Throttled(wait) => {
                let open_for = Some(Duration::from_millis(wait));
                Some((latency, Outcome::Failure(Failure { kind: FailureKind::Error, open_for })))
            }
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

    pub(super) fn end_call(&mut self, host: usize, id: u64, ticket: Ticket, outcome: Outcome) {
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
}
