//! A `redis-server` of the test's own, on a free loopback port.

use super::{Scratch, until};
use redis::{FromRedisValue, RedisResult};
use std::collections::BTreeSet;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

const CONFIG_FILE: &str = "./server.conf";

/// The ports that were given out. Tests run side by side, so none is given twice.
static PORTS: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

/// These ports are below those of outgoing connections, so a stopped server gets its port back.
pub fn free_port() -> u16 {
    let mut given = PORTS.lock().unwrap();
    let is_free =
        |port: &u16| given.insert(*port) && TcpListener::bind(("127.0.0.1", *port)).is_ok();
    std::iter::repeat_with(|| fastrand::u16(12_000..26_000)).find(is_free).unwrap()
}

/// A process that started while [`free_port`] had a port open would keep it open for a moment.
pub fn spawn(command: &mut Command) -> Child {
    let started = PORTS.lock().map(|_no_port_is_open| command.spawn()).unwrap();
    started.unwrap_or_else(|error| panic!("{:?} did not start: {error}", command.get_program()))
}

pub struct Server {
    pub port: u16,
    arguments: Vec<String>,
    /// The configuration file, which only a sentinel needs.
    pub config: String,
    process: Option<Child>,
    pub scratch: Scratch,
}

impl Server {
    pub fn start(arguments: &[&str]) -> Self {
        let mut server = Self::absent();
        server.start_with(arguments);
        server
    }

    /// A port on which nothing listens yet.
    pub fn absent() -> Self {
        Self {
            port: free_port(),
            arguments: Vec::new(),
            config: String::new(),
            process: None,
            scratch: Scratch::new(),
        }
    }

    pub fn start_with(&mut self, arguments: &[&str]) {
        self.arguments = arguments.iter().map(ToString::to_string).collect();
        self.restart();
    }

    /// Comes back empty.
    pub fn restart(&mut self) {
        self.kill();
        std::fs::write(self.scratch.0.join(CONFIG_FILE), &self.config).unwrap();
        let process = spawn(
            Command::new(std::env::var("REDIS_SERVER").unwrap_or("redis-server".into()))
                .arg(CONFIG_FILE)
                .args(["--bind", "127.0.0.1", "--save", "", "--port", &self.port.to_string()])
                .args(&self.arguments)
                .current_dir(&self.scratch.0)
                .stdout(Stdio::null()),
        );
        self.process = Some(process);
        until("the server listens", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn signal(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.process.as_ref().unwrap().id());
        assert!(spawn(Command::new("sh").args(["-c", &kill])).wait().unwrap().success());
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn run<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_run(words).unwrap()
    }

    pub fn try_run<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        let mut connection = redis::Client::open(self.url())?.get_connection()?;
        redis::cmd(words[0]).arg(&words[1..]).query(&mut connection)
    }

    /// The server's time in milliseconds, as records hold it.
    pub fn now(&self) -> u64 {
        let (seconds, micros): (u64, u64) = self.run(&["TIME"]);
        seconds * 1000 + micros / 1000
    }

    /// The stored text, or an empty one.
    pub fn record(&self, name: &str) -> String {
        self.run::<Option<String>>(&["GET", name]).unwrap_or_default()
    }

    /// The numbers that follow `word` in a record.
    pub fn numbers(&self, record: &str, word: &str) -> Option<Vec<u64>> {
        let record = self.record(record);
        let rest = record.split_once(&format!(" {word} "))?.1;
        Some(rest.split(' ').map_while(|number| number.parse().ok()).collect())
    }

    pub fn is_open(&self, record: &str) -> bool {
        self.numbers(record, "open").is_some()
    }

    pub fn votes(&self, record: &str) -> usize {
        self.record(record).matches("vote").count()
    }

    /// A record of an outage whose round begins now, with a wait of `wait` milliseconds.
    pub fn outage(&self, wait: u64) -> String {
        let now = self.now();
        format!("{now} open {now} {now} {} {wait} 0 0", now + wait)
    }

    /// How often the server has run a command, and the microseconds that took.
    pub fn usage(&self, command: &str) -> (u64, u64) {
        let info: redis::InfoDict = self.run(&["INFO", "commandstats"]);
        let line: String = info.get(&format!("cmdstat_{command}")).unwrap_or_default();
        let mut numbers = line.split(',').filter_map(|pair| pair.split_once('=')?.1.parse().ok());
        (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
