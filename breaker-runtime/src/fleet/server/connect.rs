//! Finds the server that takes writes, and connects to it.

use super::Fault;
use super::address::{Address, relocate, tcp_settings};
use redis::cluster::ClusterClient;
use redis::{Client, Connection, ConnectionInfo, ConnectionLike, RedisResult, Value};
use std::collections::BTreeSet;
use std::time::Duration;

/// For the name lookup, the handshakes and the login together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Long enough that a stall of a busy machine does not look like a frozen server.
pub const RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Connections {
    pub commands: Box<dyn ConnectionLike>,
    pub messages: Connection,
    pub is_cluster: bool,
    pub database: i64,
}

pub struct Connector {
    address: Address,
    /// The nodes that a cluster last listed. They find it again when those in the URL are gone.
    cluster_nodes: Vec<ConnectionInfo>,
    attempts: usize,
}

impl Connector {
    pub fn new(address: Address) -> Self {
        Self { address, cluster_nodes: Vec::new(), attempts: 0 }
    }

    /// Each attempt starts from the next host, so one that is frozen or out of date blocks nothing.
    pub fn connect(&mut self) -> Result<Connections, Fault> {
        let attempt = self.attempts;
        self.attempts = attempt.wrapping_add(1);
        let node = match &self.address {
            Address::Nodes(nodes) => {
                let known: Vec<_> = nodes.iter().chain(&self.cluster_nodes).collect();
                known[attempt % known.len()].clone()
            }
            Address::Sentinel { sentinels, service, primary } => {
                let (host, port) = ask_sentinel(&sentinels[attempt % sentinels.len()], service)?;
                relocate(primary, host, port)
            }
        };

        let mut messages = open(&node)?;
        let cluster = match redis::cmd("CLUSTER").arg("SLOTS").query(&mut messages) {
            Ok(slots) => Some(nodes_in(slots, &node)),
            Err(error) if error.is_io_error() => return Err(Fault::new("CLUSTER SLOTS", &error)),
            // A server that is not part of a cluster refuses the command.
            Err(_) => None,
        };
        let (is_cluster, database) = (cluster.is_some(), node.redis_settings().db());
        let commands: Box<dyn ConnectionLike> = match cluster {
            Some(nodes) => {
                self.cluster_nodes = nodes;
                Box::new(open_cluster(node).map_err(|error| Fault::connecting(&error))?)
            }
            None => Box::new(open(&node)?),
        };
        Ok(Connections { commands, messages, is_cluster, database })
    }
}

fn open(node: &ConnectionInfo) -> Result<Connection, Fault> {
    let open = || {
        let connection =
            Client::open(node.clone())?.get_connection_with_timeout(CONNECT_TIMEOUT)?;
        connection.set_read_timeout(Some(RESPONSE_TIMEOUT))?;
        connection.set_write_timeout(Some(RESPONSE_TIMEOUT))?;
        Ok(connection)
    };
    open().map_err(|error| Fault::connecting(&error))
}

fn open_cluster(node: ConnectionInfo) -> RedisResult<impl ConnectionLike> {
    let client = ClusterClient::builder([node])
        .connection_timeout(CONNECT_TIMEOUT)
        .response_timeout(RESPONSE_TIMEOUT)
        .tcp_settings(tcp_settings())
        // The client retries on the node that failed. Connecting again finds its successor.
        .retries(0)
        .build()?;
    let connection = client.get_connection()?;
    connection.set_write_timeout(Some(RESPONSE_TIMEOUT))?;
    Ok(connection)
}

/// The blocking `SentinelClient` of the `redis` crate has no timeouts. One frozen sentinel or
/// primary would stop it for ever, so we send its one command ourselves.
fn ask_sentinel(sentinel: &ConnectionInfo, service: &str) -> Result<(String, u16), Fault> {
    redis::cmd("SENTINEL")
        .arg(("GET-MASTER-ADDR-BY-NAME", service))
        .query::<Option<(String, u16)>>(&mut open(sentinel)?)
        .map_err(|error| Fault::new("SENTINEL GET-MASTER-ADDR-BY-NAME", &error))?
        .ok_or_else(|| Fault(format!("the sentinel knows no service named {service}")))
}

/// Each range of slots is `[first, last, node, node...]`, and each node is `[host, port, ...]`.
fn nodes_in(slots: Vec<Vec<Value>>, asked: &ConnectionInfo) -> Vec<ConnectionInfo> {
    let address = |node: &Value| match node.as_sequence()? {
        [Value::BulkString(host), Value::Int(port), ..] if !host.is_empty() => {
            Some((String::from_utf8(host.clone()).ok()?, u16::try_from(*port).ok()?))
        }
        _ => None,
    };
    let addresses: BTreeSet<_> = slots.iter().flatten().filter_map(address).collect();
    addresses.into_iter().map(|(host, port)| relocate(asked, host, port)).collect()
}
