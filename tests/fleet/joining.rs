//! URLs, passwords and TLS.

use crate::support::{Fleet, LONG, Server, slow_relay, until};
use breaker_runtime::fleet::{self, JoinError};
use std::time::Duration;

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    for url in [
        "",
        "127.0.0.1",
        "http://:sesame@127.0.0.1",
        "redis://127.0.0.1/?protocol=sesame",
        "redis://127.0.0.1,",
        "redis+ring://127.0.0.1",
        "redis+sentinel://127.0.0.1/shop?password=sesame",
    ] {
        let error = fleet::join(url, "shop").unwrap_err();
        assert_eq!(error, JoinError::BadUrl);
        assert!(error.to_string().starts_with("the fleet's URL is bad"));
    }
}

#[test]
fn a_process_is_in_one_fleet_at_a_time() {
    let server = Server::absent();
    let url = server.url().replace("//", "//:sesame@");
    assert_eq!(fleet::join_with_quorum(&url, "shop", 0).unwrap_err(), JoinError::ZeroQuorum);
    let first = fleet::join(&url, "shop").unwrap();
    assert_eq!(format!("{first:?}"), "Fleet { .. }");
    assert_eq!(fleet::join(&url, "other").unwrap_err(), JoinError::AlreadyJoined);
    drop(first);
    drop(fleet::join(&url, "shop").unwrap());
}

#[test]
#[ignore = "needs redis-server"]
fn a_password_works_and_reaches_no_log() {
    let mut fleet = Fleet::on(Server::start(&["--requirepass", "sesame/1"]), LONG);
    fleet.config.url = fleet.server.url().replace("//", "//:sesame%2F1@") + "?protocol=resp3";
    fleet.grow(3);
    fleet.begin_outage();
    assert!(fleet[0].status().log.contains("connected to the fleet"));

    fleet.config.url = fleet.server.url().replace("//", "//:sesame2@");
    fleet.spawn();
    until("a wrong one is reported", || fleet[3].status().log.contains("authentication failed"));
    assert!(!fleet[3].is_connected());

    // A server that lacks the command quotes its arguments.
    fleet.server.start_with(&["--rename-command", "AUTH", ""]);
    fleet.spawn();
    until("that is reported", || fleet[4].status().log.contains("server is away"));
    for replica in fleet.iter() {
        assert!(!replica.status().log.contains("sesame"));
    }
}

#[test]
fn a_url_that_cannot_work_says_what_to_add() {
    let message = |url| fleet::join(url, "shop").unwrap_err().to_string();
    assert!(message("redis+sentinel://127.0.0.1:1").contains("/service"));
    let advice = match (cfg!(feature = "redis-rustls"), cfg!(feature = "redis-native-tls")) {
        (false, false) => "add the `redis-rustls` or the `redis-native-tls` feature",
        (true, false) => "install_default()",
        (true, true) => "keep only one",
        (false, true) => return,
    };
    for url in ["rediss://127.0.0.1:1", "rediss+sentinel://127.0.0.1:1/shop"] {
        assert!(message(url).contains(advice), "{}", message(url));
    }
    #[cfg(feature = "redis-rustls")]
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}

#[test]
#[ignore = "needs redis-server"]
fn a_distant_server_is_reached() {
    let mut fleet = Fleet::start(0, LONG);
    fleet.config.url = slow_relay(&fleet.server, Duration::from_millis(700));
    fleet.grow(1);
}

#[test]
#[ignore = "needs redis-server"]
#[cfg(any(
    all(feature = "redis-rustls", not(feature = "redis-native-tls")),
    all(feature = "redis-native-tls", not(feature = "redis-rustls"))
))]
fn tls_works_and_checks_the_certificate() {
    let mut server = Server::absent();
    let mut openssl = crate::support::spawn(
        std::process::Command::new("openssl")
            .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split(' '))
            .args("-keyout key.pem -out cert.pem -subj /CN=test".split(' '))
            .args(
                "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE".split(' '),
            )
            .current_dir(&server.scratch.0)
            .stderr(std::process::Stdio::null()),
    );
    assert!(openssl.wait().unwrap().success());
    let arguments = format!(
        "--port 0 --tls-port {} --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no",
        server.port
    );
    server.start_with(&arguments.split(' ').collect::<Vec<_>>());

    let mut fleet = Fleet::on(server, LONG);
    fleet.config.url = fleet.server.url().replace("redis:", "rediss:");
    fleet.config.trust = Some(fleet.server.scratch.0.join("cert.pem"));
    fleet.grow(3);
    fleet.begin_outage();

    fleet.config.trust = None;
    fleet.spawn();
    until("a stranger's is refused", || fleet[3].status().log.contains("server is away"));
    assert!(!fleet[3].is_connected());
}

#[test]
#[ignore = "needs redis-server"]
fn leaving_closes_both_connections() {
    let fleet = Fleet::start(1, LONG);
    // One is the connection that asks.
    let connections = || fleet.server.run::<String>(&["CLIENT", "LIST"]).lines().count() - 1;
    until("there are two", || connections() == 2);
    fleet[0].ask(&crate::support::Command::Leave);
    until("there are none", || connections() == 0);
}
