//! A model of `store.lua` for one record, and a test that holds it against the real script.

use crate::fleet::protocol::{Millis, Reply, Request, Versioned};

#[derive(Clone, Debug, Default)]
pub struct Store {
    stored: Versioned,
    expires: Millis,
}

impl Store {
    pub fn read(&self, now: Millis) -> Versioned {
        if now < self.expires { self.stored.clone() } else { Versioned::default() }
    }

    /// Whatever is written is also published.
    pub fn serve(&mut self, request: Request, now: Millis) -> Reply {
        let stored = self.read(now);
        match request {
            Request::Write { replaces, record, lifetime } if replaces == stored.version => {
                let is_recent = (now..now + 5000).contains(&replaces);
                let version = if is_recent { replaces + 1 } else { now };
                *self = Self { stored: Versioned { version, record }, expires: now + lifetime };
                Reply { written: true, stored: self.stored.clone() }
            }
            _ => Reply { written: false, stored },
        }
    }
}

mod against_the_script {
    use super::*;
    use crate::fleet::inbox::Inbox;
    use crate::fleet::server::{Address, CircuitId, Connector, Names, Server};
    use crate::fleet::simulation::history;
    use std::net::TcpListener;
    use std::process::{Child, Command, Stdio};
    use std::sync::Arc;
    use std::time::Duration;
    use std::{env, thread};

    struct Process(Child);

    impl Drop for Process {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }

    fn start_server(inbox: &Arc<Inbox>) -> (Process, Server) {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let process = Command::new(env::var("REDIS_SERVER").unwrap_or("redis-server".into()))
            .args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()])
            .stdout(Stdio::null())
            .spawn();
        let process = Process(process.expect("redis-server is installed"));
        let address = Address::parse(&format!("redis://127.0.0.1:{port}")).unwrap();
        let mut connector = Connector::new(address);
        let server = (0..3000).find_map(|_| {
            thread::sleep(Duration::from_millis(10));
            Server::connect(&mut connector, &Names::new("model"), inbox).ok()
        });
        (process, server.expect("the server starts"))
    }

    /// The records come from simulated histories, so this also tests their form as text.
    #[test]
    #[ignore = "needs redis-server"]
    fn the_model_replies_publishes_and_lists_as_the_script_does() {
        let inbox = Arc::new(Inbox::default());
        let (_process, mut server) = start_server(&inbox);
        let (mut model, mut random) = (Store::default(), fastrand::Rng::with_seed(0));
        let id = CircuitId { name: "db".into(), key: Some("a\nb".into()) };
        let records = (0..40).flat_map(|seed| history::chaos(seed).writes).take(500);

        let (mut versions, mut outcomes) = (vec![0], [0; 2]);
        for record in records {
            let latest = versions[versions.len() - 1];
            let replaces = if random.bool() { latest } else { *random.choice(&versions).unwrap() };
            let write = Request::Write { replaces, record, lifetime: 600_000 };
            let batch = [write.clone(), Request::Read, write].map(|request| (id.clone(), request));
            let replies = server.exchange(&batch).unwrap();
            assert_eq!(replies.len(), batch.len());

            // The model is given the time that the server used.
            let now = replies[0].stored.version;
            for ((_, request), reply) in batch.into_iter().zip(&replies) {
                assert_eq!(*reply, model.serve(request, now));
            }
            outcomes[usize::from(replies[0].written)] += 1;
            if replies[0].written {
                assert!(now > latest);
                versions.push(now);
                let heard = inbox.take(Duration::from_secs(30)).circuits;
                assert_eq!(heard, [(id.clone(), Some(model.read(now)))]);
            }
            let listed = server.open_circuits("db", 10).unwrap();
            assert_eq!(listed.contains(&id), model.read(now).record.is_open());
        }
        assert!(outcomes.iter().all(|count| *count > 100), "{outcomes:?}");

        let (replaces, record) = (versions[versions.len() - 1], Default::default());
        let write = Request::Write { replaces, record, lifetime: 1 };
        let now = server.exchange(&[(id.clone(), write.clone())]).unwrap()[0].stored.version;
        model.serve(write, now);
        thread::sleep(Duration::from_millis(5));
        let expired = server.exchange(&[(id, Request::Read)]).unwrap();
        assert_eq!(expired, [model.serve(Request::Read, now + 5)]);
    }
}
