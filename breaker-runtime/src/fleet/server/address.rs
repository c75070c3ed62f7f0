//! Reads the fleet's URL.

use crate::fleet::JoinError;
use redis::io::tcp::TcpSettings;
use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, ProtocolVersion};

const SENTINEL_PORT: u16 = 26379;

/// It has no `Debug`, because it holds passwords.
pub enum Address {
    /// One server, or some nodes of a cluster. There is at least one.
    Nodes(Vec<ConnectionInfo>),
    Sentinel {
        sentinels: Vec<ConnectionInfo>,
        service: String,
        /// How to connect to the primary. The sentinels supply its host and port.
        primary: Box<ConnectionInfo>,
    },
}

impl Address {
    /// Takes the URLs of the `redis` crate, with a list of hosts where it has one, and with
    /// `+sentinel` or `+cluster` after the scheme.
    pub fn parse(url: &str) -> Result<Self, JoinError> {
        let (scheme, rest) = url.trim().split_once(':').ok_or(JoinError::BadUrl)?;
        let scheme = scheme.to_ascii_lowercase();
        let (scheme, kind) = scheme.split_once(['+', '-']).unwrap_or((&scheme, ""));
        if scheme == "unix" || kind == "unix" {
            return Ok(Self::Nodes(vec![connection_info(url)?]));
        }
        if matches!(scheme, "rediss" | "valkeys") {
            check_tls()?;
        }

        let rest = rest.strip_prefix("//").ok_or(JoinError::BadUrl)?;
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let node = |login: &str, host: &str, tail: &str| {
            connection_info(&format!("{scheme}://{login}@{host}{tail}"))
        };
        match kind {
            "" | "cluster" => {
                let nodes = hosts.split(',').map(|host| node(login, host, tail));
                nodes.collect::<Result<_, _>>().map(Self::Nodes)
            }
            "sentinel" => {
                let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
                let path = path.strip_prefix('/').unwrap_or_default();
                let (service, database) = path.split_once('/').unwrap_or((path, ""));
                if service.is_empty() {
                    return Err(JoinError::NoSentinelService);
                }
                let sentinel_login = sentinel_login(query)?;
                let sentinels = hosts.split(',').map(|host| {
                    let has_port = host.rsplit(']').next().is_some_and(|end| end.contains(':'));
                    let port = if has_port { String::new() } else { format!(":{SENTINEL_PORT}") };
                    node(&sentinel_login, host, &port)
                });
                Ok(Self::Sentinel {
                    sentinels: sentinels.collect::<Result<_, _>>()?,
                    service: service.to_owned(),
                    primary: Box::new(node(login, "localhost", &format!("/{database}"))?),
                })
            }
            _ => Err(JoinError::BadUrl),
        }
    }
}

/// The same login and TLS mode as `info`, at another host and port.
pub fn relocate(info: &ConnectionInfo, host: String, port: u16) -> ConnectionInfo {
    let addr = match info.addr().clone() {
        ConnectionAddr::TcpTls { insecure, tls_params, .. } => {
            ConnectionAddr::TcpTls { host, port, insecure, tls_params }
        }
        _ => ConnectionAddr::Tcp(host, port),
    };
    info.clone().set_addr(addr)
}

/// Gives `user:password`, still percent-encoded.
fn sentinel_login(query: &str) -> Result<String, JoinError> {
    let (mut username, mut password) = ("", "");
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some(("sentinel_username", value)) => username = value,
            Some(("sentinel_password", value)) => password = value,
            _ => return Err(JoinError::BadUrl),
        }
    }
    // A query may hold these as they are, but in a login they would end the host.
    let encode = |text: &str| text.replace('/', "%2F").replace('?', "%3F").replace('#', "%23");
    Ok(format!("{}:{}", encode(username), encode(password)))
}

fn connection_info(url: &str) -> Result<ConnectionInfo, JoinError> {
    // The client's own error may quote the URL, and with it the password.
    let info = url.into_connection_info().map_err(|_| JoinError::BadUrl)?;
    let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
    Ok(info.set_redis_settings(settings).set_tcp_settings(tcp_settings()))
}

pub fn tcp_settings() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

fn check_tls() -> Result<(), JoinError> {
    match (cfg!(feature = "redis-rustls"), cfg!(feature = "redis-native-tls")) {
        (false, false) => return Err(JoinError::NoTls),
        // The `redis` crate would then use rustls, but load no root certificates for it.
        (true, true) => return Err(JoinError::TwoTlsLibraries),
        _ => {}
    }
    // Without a provider, rustls would either panic or install one for the whole process.
    #[cfg(feature = "redis-rustls")]
    rustls::crypto::CryptoProvider::get_default().ok_or(JoinError::NoCryptoProvider)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(info: &ConnectionInfo) -> String {
        let settings = info.redis_settings();
        let [user, password] =
            [settings.username(), settings.password()].map(Option::unwrap_or_default);
        format!("{user} {password} {} {}", info.addr(), settings.db())
    }

    #[test]
    fn every_host_in_a_list_gets_the_login_and_the_database() {
        for scheme in ["redis", "valkey", "redis+cluster", "redis-cluster"] {
            let url = format!("{scheme}://me:a%2F,@b@one,two:7001/3");
            let Ok(Address::Nodes(nodes)) = Address::parse(&url) else { panic!("{url}") };
            let nodes: Vec<String> = nodes.iter().map(describe).collect();
            assert_eq!(nodes, ["me a/,@b one:6379 3", "me a/,@b two:7001 3"]);
        }
    }

    #[test]
    fn sentinels_and_the_primary_have_a_login_each() {
        let url = "redis+sentinel://me:data@one,[::1]:5/shop/2?sentinel_password=a/b%40";
        let Ok(Address::Sentinel { sentinels, service, primary }) = Address::parse(url) else {
            panic!("{url}")
        };
        assert_eq!(describe(&sentinels[0]), " a/b@ one:26379 0");
        assert!(matches!(sentinels[1].addr(), ConnectionAddr::Tcp(host, 5) if host == "::1"));
        assert_eq!(service, "shop");
        assert_eq!(describe(&relocate(&primary, "db".into(), 1)), "me data db:1 2");
    }

    #[cfg(unix)]
    #[test]
    fn a_unix_socket_is_one_node() {
        for url in ["unix:///run/redis.sock", "redis+unix:///run/redis.sock"] {
            let Ok(Address::Nodes(nodes)) = Address::parse(url) else { panic!("{url}") };
            assert_eq!(describe(&nodes[0]), "  /run/redis.sock 0");
        }
    }
}
