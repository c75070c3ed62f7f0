//! The thread that hears the records which the server publishes.

use super::connect::RESPONSE_TIMEOUT;
use super::names::Names;
use super::{Fault, HEARTBEAT};
use crate::fleet::inbox::Inbox;
use crate::fleet::protocol::Versioned;
use redis::{Connection, PubSub, RedisResult, Value};
use std::sync::{Arc, OnceLock};

/// The thread stops soon after this is dropped.
pub struct Subscriber {
    /// Why the thread stopped by itself.
    fault: Arc<OnceLock<Fault>>,
}

impl Subscriber {
    /// Once this returns, every change reaches `inbox` for as long as the connection lasts.
    pub fn start(
        mut connection: Connection,
        channel: &str,
        names: Names,
        inbox: Arc<Inbox>,
    ) -> Result<Self, Fault> {
        let subscribed = redis::cmd("SUBSCRIBE").arg(channel).exec(&mut connection);
        subscribed.map_err(|error| Fault::new(&format!("SUBSCRIBE {channel}"), &error))?;

        let subscriber = Self { fault: Arc::default() };
        let fault = Arc::clone(&subscriber.fault);
        let started = crate::fleet::spawn(move || {
            let mut messages = connection.as_pubsub();
            let mut result = messages.set_read_timeout(Some(HEARTBEAT));
            while result.is_ok() && Arc::strong_count(&fault) > 1 {
                result = listen(&mut messages, &names, &inbox);
            }
            if let Err(error) = result {
                fault.get_or_init(|| Fault::new("listening", &error));
            }
        });
        started.map_err(|error| Fault(format!("starting a thread: {error}")))?;
        Ok(subscriber)
    }

    pub fn check(&self) -> Result<(), Fault> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }
}

fn listen(messages: &mut PubSub<'_>, names: &Names, inbox: &Inbox) -> RedisResult<()> {
    match messages.get_message() {
        Ok(message) => {
            let text = std::str::from_utf8(message.get_payload_bytes()).unwrap_or_default();
            let (stored, record_name) = text.split_once('\n').unwrap_or_default();
            if let (Some(id), Ok(stored)) = (names.id(record_name), Versioned::parse(stored)) {
                inbox.post(id, Some(stored));
            }
            Ok(())
        }
        // A ping tells a quiet server from a frozen one, and keeps a proxy from hanging up.
        Err(error) if error.is_timeout() => {
            messages.set_read_timeout(Some(RESPONSE_TIMEOUT))?;
            messages.ping::<Value>()?.extract_error()?;
            messages.set_read_timeout(Some(HEARTBEAT))
        }
        Err(error) => Err(error),
    }
}
