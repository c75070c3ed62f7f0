//! A server, replicas, and the dependency that they call.

mod dependency;
mod relay;
mod replica;
mod server;

pub use dependency::{Call, Dependency};
pub use relay::slow_relay;
pub use replica::{Command, Config, Replica, serve_if_replica};
pub use server::{Server, free_port, spawn};

use std::ops::Deref;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

/// How long a test waits for anything, on however busy a machine.
const PATIENCE: Duration = Duration::from_secs(45);

/// A wait that does not end during a test.
pub const LONG: Duration = Duration::from_secs(600);

/// The names on the server for the replicas' breaker, unless a test gives it another name.
pub const RECORD: &str = "breaker:v2:{4:shop}:2:db:circuit";
pub const INDEX: &str = "breaker:v2:{4:shop}:2:db:open";
pub const CHANNEL: &str = "breaker:v2:{4:shop}:db0";

/// Gives how long `done` took to hold.
#[track_caller]
pub fn until(what: &str, mut done: impl FnMut() -> bool) -> Duration {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
    start.elapsed()
}

/// The one clock that the processes share.
pub fn wall_clock() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

/// A directory that is removed when this is dropped.
pub struct Scratch(pub PathBuf);

impl Scratch {
    fn new() -> Self {
        let name = format!("breaker-fleet-{}-{:x}", std::process::id(), fastrand::u64(..));
        let path = std::env::temp_dir().join(name);
        fs::create_dir(&path).unwrap();
        Self(path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Indexes to its replicas.
pub struct Fleet {
    pub replicas: Vec<Replica>,
    pub server: Server,
    pub dependency: Dependency,
    pub config: Config,
    _scratch: Scratch,
}

impl Fleet {
    /// A server and `count` connected replicas, whose breaker waits for `reset`.
    pub fn start(count: usize, reset: Duration) -> Self {
        let mut fleet = Self::on(Server::start(&[]), reset);
        fleet.grow(count);
        fleet
    }

    /// No replicas yet.
    pub fn on(server: Server, reset: Duration) -> Self {
        let scratch = Scratch::new();
        let dependency = Dependency(scratch.0.clone());
        let config = Config::new(server.url(), reset, dependency.clone());
        Self { replicas: Vec::new(), server, dependency, config, _scratch: scratch }
    }

    /// Adds replicas under the present `config`, and waits until they are connected.
    pub fn grow(&mut self, count: usize) {
        let first = self.len();
        (0..count).for_each(|_| self.spawn());
        until("the new replicas connect", || self[first..].iter().all(Replica::is_connected));
    }

    pub fn spawn(&mut self) {
        self.replicas.push(Replica::spawn(self.len(), &self.config));
    }

    pub fn tell_all(&self, command: &Command) {
        self.iter().for_each(|replica| drop(replica.ask(command)));
    }

    #[track_caller]
    pub fn until_all(&self, state: &str) {
        until(&format!("all are {state}"), || self.iter().all(|replica| replica.state() == state));
    }

    #[track_caller]
    pub fn until_connected(&self, connected: bool) {
        until(&format!("all say connected = {connected}"), || {
            self.iter().all(|replica| replica.is_connected() == connected)
        });
    }

    /// The dependency goes down, and the first two replicas find out.
    pub fn begin_outage(&self) {
        self.dependency.set_down(true);
        self[..2].iter().for_each(Replica::fail);
        until("all have opened", || {
            let all_opened = self.iter().all(|replica| replica.state() != "closed");
            // On a busy machine, a short wait can end before the votes are in.
            let is_late = |voter: &&Replica| !all_opened && voter.state() == "half-open";
            self[..2].iter().filter(is_late).for_each(Replica::fail);
            all_opened
        });
    }
}

impl Deref for Fleet {
    type Target = Vec<Replica>;

    fn deref(&self) -> &Vec<Replica> {
        &self.replicas
    }
}
