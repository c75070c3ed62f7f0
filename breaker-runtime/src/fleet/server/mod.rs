//! Everything that speaks to Redis. A replica has one connection for commands, and one that listens.

mod address;
mod connect;
mod names;
mod subscriber;

pub use address::Address;
pub use connect::Connector;
pub use names::{CircuitId, Names};

use super::inbox::Inbox;
use super::log;
use super::protocol::{Reply, Request, ServerClock, Versioned};
use crate::time::{Time, clock};
use connect::Connections;
use redis::{ConnectionLike, RedisError, Script};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use subscriber::Subscriber;

/// The longest silence on either connection. It is below the shortest idle `timeout` of a server.
const HEARTBEAT: Duration = Duration::from_millis(750);
/// How often a heartbeat also asks whether the server still takes writes.
const WRITE_CHECK: Duration = Duration::from_secs(3);
/// How often a quiet replica reads the server's clock, because two clocks drift apart.
const CLOCK_CHECK: Duration = Duration::from_secs(30);

const SCRIPT: &str = include_str!("store.lua");
/// The script's arguments for a read.
const READ: [&str; 4] = ["read", "", "", ""];

/// Why the server cannot be used, in words that are safe to log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(pub String);

impl Fault {
    fn new(command: &str, error: &RedisError) -> Self {
        if error.is_timeout() {
            return Self(format!("{command}: no answer in time"));
        }
        match error.code().zip(error.detail()) {
            Some(("MOVED", _)) => Self(format!(
                "{command}: MOVED; the cluster has changed, or the ACL does not allow CLUSTER SLOTS"
            )),
            Some((code, detail)) => Self(format!("{command}: {code} {detail}")),
            None => Self(format!("{command}: {error}")),
        }
    }

    /// Leaves out what the server said, which may quote `AUTH` and so the password.
    fn connecting(error: &RedisError) -> Self {
        if error.is_io_error() {
            return Self::new("connecting", error);
        }
        if error.to_string().contains("switch database") {
            return Self("connecting: the server refused SELECT".to_owned());
        }
        let code = error.code().map(|code| format!(" ({code})")).unwrap_or_default();
        Self(format!("connecting: {}{code}", error.category()))
    }
}

/// Lasts until either connection fails.
pub struct Server {
    commands: Box<dyn ConnectionLike>,
    is_cluster: bool,
    subscriber: Subscriber,
    names: Names,
    channel: String,
    pub clock: ServerClock,
    last_command: Time,
    last_write_check: Time,
    last_clock_check: Time,
}

/// The script's keys and arguments.
#[derive(Default)]
struct ScriptCall {
    keys: Vec<String>,
    arguments: Vec<String>,
}

impl Server {
    /// Succeeds only if the server allows every command that the fleet needs.
    pub fn connect(
        connector: &mut Connector,
        names: &Names,
        inbox: &Arc<Inbox>,
    ) -> Result<Self, Fault> {
        let Connections { mut commands, mut messages, is_cluster, database } =
            connector.connect()?;
        // Heartbeats need `PING`. If it were first refused there, we would connect again and again.
        ping(&mut messages)?;
        let channel = names.channel(database);
        let subscriber = Subscriber::start(messages, &channel, names.clone(), Arc::clone(inbox))?;

        // One write that is listed and one that is not use every command of the script.
        let trial = ScriptCall::check(names, &[["any", "", "1", "1"], ["any", "", "1", "0"]]);
        let (reading, _) = trial.run(&names.check("channel"), &mut *commands)?;
        let now = clock::now();
        Ok(Self {
            commands,
            is_cluster,
            subscriber,
            names: names.clone(),
            channel,
            clock: ServerClock::new(reading, now),
            last_command: now,
            last_write_check: now,
            last_clock_check: now,
        })
    }

    /// Sends all the requests in one round trip.
    pub fn exchange(&mut self, requests: &[(CircuitId, Request)]) -> Result<Vec<Reply>, Fault> {
        let mut batch = ScriptCall::default();
        for (id, request) in requests {
            batch.keys.extend([self.names.record(id), self.names.index(&id.name)]);
            batch.arguments.extend(match request {
                Request::Read => READ.map(str::to_owned),
                Request::Write { replaces, record, lifetime } => [
                    replaces.to_string(),
                    record.to_string(),
                    lifetime.to_string(),
                    u8::from(record.is_open()).to_string(),
                ],
            });
        }
        let replies = self.run(&batch)?;
        let records = batch.keys.iter().step_by(2);
        Ok(records.zip(replies).map(|(record, reply)| read_reply(record, &reply)).collect())
    }

    fn run(&mut self, batch: &ScriptCall) -> Result<Vec<Vec<u8>>, Fault> {
        let sent = clock::now();
        let (reading, replies) = batch.run(&self.channel, &mut *self.commands)?;
        let received = clock::now();
        self.clock.adjust(reading, sent, received);
        (self.last_command, self.last_clock_check) = (received, received);
        Ok(replies)
    }

    /// The circuits of a breaker that the fleet holds open: at most its own and `max_keys` more.
    pub fn open_circuits(&mut self, name: &str, max_keys: u32) -> Result<Vec<CircuitId>, Fault> {
        let index = self.names.index(name);
        let mut latest = redis::cmd("ZREVRANGE");
        match latest.arg((&index, 0, max_keys)).query::<Vec<Vec<u8>>>(&mut *self.commands) {
            Ok(records) => {
                let id = |record: &Vec<u8>| self.names.id(std::str::from_utf8(record).ok()?);
                Ok(records.iter().filter_map(id).collect())
            }
            Err(error) if error.code() == Some("WRONGTYPE") => {
                log::skipped(&index, "it is not a sorted set");
                Ok(Vec::new())
            }
            Err(error) => Err(Fault::new("ZREVRANGE", &error)),
        }
    }

    /// Fails if either connection has. Call it often, because it also sends the heartbeat.
    pub fn keep_alive(&mut self) -> Result<(), Fault> {
        self.subscriber.check()?;
        let now = clock::now();
        if now < self.next_heartbeat() {
            return Ok(());
        }
        self.last_command = now;
        if now >= self.last_clock_check + CLOCK_CHECK {
            return self.run(&ScriptCall::check(&self.names, &[READ])).map(drop);
        }
        // A cluster's client sends a ping to every node, but only one of them matters to us.
        if !self.is_cluster && now < self.last_write_check + WRITE_CHECK {
            return ping(&mut *self.commands);
        }
        self.last_write_check = now;
        // The key never exists, so this stores nothing. A read-only or full server refuses it.
        let mut write = redis::cmd("SET");
        let answer = write.arg((self.names.check("none"), "", "XX")).exec(&mut *self.commands);
        answer.map_err(|error| Fault::new("SET", &error))
    }

    pub fn next_heartbeat(&self) -> Time {
        self.last_command + HEARTBEAT
    }
}

impl ScriptCall {
    /// Requests that touch no circuit's record.
    fn check(names: &Names, requests: &[[&str; 4]]) -> Self {
        let keys = requests.iter().flat_map(|_| ["record", "index"].map(|part| names.check(part)));
        let arguments = requests.iter().flatten().map(ToString::to_string);
        Self { keys: keys.collect(), arguments: arguments.collect() }
    }

    /// Gives the server's time, and a reply for each request.
    fn run(
        &self,
        channel: &str,
        connection: &mut dyn ConnectionLike,
    ) -> Result<(Duration, Vec<Vec<u8>>), Fault> {
        static HASHED: LazyLock<Script> = LazyLock::new(|| Script::new(SCRIPT));
        let mut send = |command: &'static str, script: &str| {
            let mut call = redis::cmd(command);
            call.arg((script, self.keys.len())).arg(&self.keys).arg(channel).arg(&self.arguments);
            call.query(connection).map_err(|error| (command, error))
        };
        // `SCRIPT LOAD` would need every node of a cluster to be up. `EVAL` needs only ours.
        let answer = send("EVALSHA", HASHED.get_hash()).or_else(|(command, error)| {
            if error.code() == Some("NOSCRIPT") {
                send("EVAL", SCRIPT)
            } else {
                Err((command, error))
            }
        });
        let (seconds, micros, replies): (u64, u32, _) =
            answer.map_err(|(command, error)| Fault::new(command, &error))?;
        Ok((Duration::from_secs(seconds) + Duration::from_micros(micros.into()), replies))
    }
}

fn ping(connection: &mut dyn ConnectionLike) -> Result<(), Fault> {
    redis::cmd("PING").exec(connection).map_err(|error| Fault::new("PING", &error))
}

fn read_reply(record: &str, reply: &[u8]) -> Reply {
    let Some((verdict @ (b'r' | b'w'), stored)) = reply.split_first() else {
        log::skipped(record, "it is not a string");
        return Reply { written: false, stored: Versioned::FOREIGN };
    };
    let stored = Versioned::parse(&String::from_utf8_lossy(stored)).unwrap_or_else(|empty| {
        log::skipped(record, "it is corrupt");
        empty
    });
    Reply { written: *verdict == b'w', stored }
}
