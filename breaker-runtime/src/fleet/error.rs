//! Why a process could not join a fleet.

use std::{error, fmt};

/// Why the process did not join. It never quotes the URL, which may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JoinError {
    /// The URL is not one of a Redis server, a cluster or its sentinels.
    BadUrl,
    /// The process is in a fleet already, because an earlier [`Fleet`](super::Fleet) still exists.
    AlreadyJoined,
    /// The quorum is zero.
    ZeroQuorum,
    /// A Sentinel URL does not name the service that the sentinels watch.
    NoSentinelService,
    /// The URL asks for TLS, but neither `redis-rustls` nor `redis-native-tls` is on.
    NoTls,
    /// The URL asks for TLS, and both `redis-rustls` and `redis-native-tls` are on.
    TwoTlsLibraries,
    /// The URL asks for TLS, but the application has not installed a crypto provider for rustls.
    NoCryptoProvider,
    /// The system refused to start the fleet's thread.
    NoThread,
}

impl fmt::Display for JoinError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::BadUrl => {
                "the fleet's URL is bad; write `redis://[user:password@]host[:port][,host...][/db]`, \
                 or `redis+sentinel://host[:port][,host...]/service`, with `rediss` for TLS"
            }
            Self::AlreadyJoined => "this process is already in a fleet; drop that guard first",
            Self::ZeroQuorum => "a fleet's quorum must be at least 1",
            Self::NoSentinelService => {
                "the fleet's URL names no service; write `redis+sentinel://host[:port]/service`"
            }
            Self::NoTls => {
                "the fleet's URL needs TLS; add the `redis-rustls` or the `redis-native-tls` \
                 feature of breaker-runtime"
            }
            Self::TwoTlsLibraries => {
                "with both `redis-rustls` and `redis-native-tls`, the Redis client trusts no \
                 certificate; keep only one of these features of breaker-runtime"
            }
            Self::NoCryptoProvider => {
                "rustls has no crypto provider; add `rustls` to your dependencies, and call \
                 `rustls::crypto::aws_lc_rs::default_provider().install_default()` (or the same \
                 for `ring`) before you join"
            }
            Self::NoThread => "the system refused to start the fleet's thread",
        })
    }
}

impl error::Error for JoinError {}
