//! The two connections to the server: one for commands, and one that listens.

use super::inbox::Inbox;
use super::names::{Id, Names};
use super::record::{Answer, Request, View};
use crate::observe::log;
use redis::{
    Client, Connection, ConnectionAddr, IntoConnectionInfo, ProtocolVersion, PubSub, RedisError,
    RedisResult, Script, Value,
};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// A frozen server is noticed within three of these: silence, a ping, and a command under way.
const TIMEOUT: Duration = Duration::from_millis(600);

/// Has no `Debug`, since the client holds the password.
pub struct Server {
    client: Client,
    names: Names,
    channel: String,
    replica: String,
    script: Script,
}

/// Lasts until either connection fails.
pub struct Link<'a> {
    server: &'a Server,
    commands: Connection,
    /// Why the listener stopped. It also stops once it is the only owner.
    failure: Arc<OnceLock<RedisError>>,
}

impl Server {
    pub fn new(url: &str, namespace: &str) -> RedisResult<Self> {
        let info = url.into_connection_info()?;
        if matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
            // Left to choose between two providers, rustls panics. One already installed stays.
            #[allow(
                deprecated,
                reason = "ring lacks post-quantum key exchange, but builds anywhere"
            )]
            let _ = rustls::crypto::ring::default_provider().install_default();
        }
        let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
        let names = Names::new(namespace);
        Ok(Self {
            channel: names.channel(settings.db()),
            client: Client::open(info.set_redis_settings(settings))?,
            names,
            replica: format!("{:016x}", RandomState::new().hash_one(std::process::id())),
            script: Script::new(include_str!("record.lua")),
        })
    }

    /// Every change from here on reaches `inbox`, for as long as the link lasts.
    pub fn link(&self, inbox: &Arc<Inbox>) -> RedisResult<Link<'_>> {
        let (commands, mut messages) = (self.connect()?, self.connect()?);
        redis::cmd("SUBSCRIBE").arg(&self.channel).exec(&mut messages)?;

        let link = Link { server: self, commands, failure: Arc::default() };
        let (failure, names, inbox) =
            (Arc::clone(&link.failure), self.names.clone(), Arc::clone(inbox));
        super::spawn(move || {
            let mut messages = messages.as_pubsub();
            while Arc::strong_count(&failure) > 1 {
                if let Err(error) = listen(&mut messages, &names, &inbox) {
                    return drop(failure.set(error));
                }
            }
        });
        Ok(link)
    }

    fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        Ok(connection)
    }
}

fn listen(messages: &mut PubSub<'_>, names: &Names, inbox: &Inbox) -> RedisResult<()> {
    match messages.get_message() {
        Ok(message) => {
            if let Some(id) = names.id(message.get_payload_bytes()) {
                inbox.heard(id);
            }
            Ok(())
        }
        // Silence or a fault: a ping tells which.
        Err(_) => messages.ping::<Value>()?.extract_error().map(drop),
    }
}

impl Link<'_> {
    pub fn check(&self) -> RedisResult<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub fn send(&mut self, name: &str, key: Option<&str>, request: &Request) -> RedisResult<View> {
        let Server { names, channel, replica, script, .. } = self.server;
        let (record, (verb, numbers)) = (names.record(name, key), request.arguments());
        let (fault, answer): (Option<String>, Answer) = script
            .key(&record)
            .key(names.index(name))
            .arg((channel, replica, verb))
            .arg(&numbers)
            .invoke(&mut self.commands)?;
        if let Some(fault) = fault {
            log::fleet_skipped(&record, &fault);
        }
        Ok(answer.into())
    }

    /// The circuits of a breaker that the fleet holds open: at most its own and `max_keys` more.
    pub fn open_circuits(&mut self, name: &str, max_keys: u32) -> RedisResult<Vec<Id>> {
        let names = &self.server.names;
        let index = names.index(name);
        let mut latest = redis::cmd("ZREVRANGE");
        match latest.arg(&index).arg(0).arg(max_keys).query::<Vec<Vec<u8>>>(&mut self.commands) {
            Ok(records) => Ok(records.iter().filter_map(|record| names.id(record)).collect()),
            Err(error) if error.code() == Some("WRONGTYPE") => {
                log::fleet_skipped(&index, "it is not a sorted set");
                Ok(Vec::new())
            }
            Err(error) => Err(error),
        }
    }
}

/// Leaves out what the server said, which may quote a command and so the password.
pub fn describe(error: &RedisError) -> String {
    if error.is_io_error() {
        return error.to_string();
    }
    error
        .code()
        .map_or(error.category().to_owned(), |code| format!("{} ({code})", error.category()))
}
