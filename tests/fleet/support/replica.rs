//! A child process with one `fleet` breaker. It answers each line of its input with its status.

use super::{Dependency, LONG, PATIENCE, spawn, wall_clock};
use breaker_runtime::{Breaker, Mode, State, fleet, registry};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{self, Child, ChildStdout, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const VARIABLE: &str = "BREAKER_TEST_REPLICA";
const REPLY: &str = "status: ";

#[derive(Clone, Serialize, Deserialize)]
pub struct Config {
    pub url: String,
    pub namespace: String,
    pub name: String,
    pub quorum: u32,
    pub reset: Duration,
    pub max_reset: Option<Duration>,
    pub probes: u32,
    pub max_keys: u32,
    pub max_concurrent: u32,
    /// The certificate to trust.
    pub trust: Option<PathBuf>,
    dependency: Dependency,
}

#[derive(Serialize, Deserialize)]
pub enum Command {
    Status,
    /// Makes this many calls to the dependency.
    Call(u32),
    /// Calls the dependency with this pause between calls, for a bounded time.
    Traffic(Duration),
    /// Fails a call, on a key or not, without reaching the dependency.
    Fail(Option<String>),
    /// Fails a call on each of this many keys of another breaker.
    FailOtherKeys(u32),
    /// Takes a `max_concurrent` slot, and never gives it back.
    Saturate,
    /// From now on its calls fail, though they reach the dependency.
    Sicken,
    /// From now on its calls never return.
    Hang,
    /// Leaves too little address space for a new thread's stack, or ends that shortage.
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    RefuseThreads(bool),
    Trip,
    Close,
    ForceOpen,
    /// Drops the breaker, and builds it again.
    Rebuild,
    /// Overrides the `fleet` setting.
    Share(bool),
    Leave,
    Join,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub state: String,
    pub connected: bool,
    pub keys: Vec<(String, String)>,
    pub rejections: u64,
    pub opened: u64,
    /// When it last opened.
    pub opened_at: Option<Duration>,
    pub log: String,
}

pub struct Replica(RefCell<(Child, BufReader<ChildStdout>)>);

impl Config {
    pub fn new(url: String, reset: Duration, dependency: Dependency) -> Self {
        Self {
            url,
            namespace: "shop".into(),
            name: "db".into(),
            quorum: 2,
            reset,
            max_reset: None,
            probes: 1,
            max_keys: 100,
            max_concurrent: 1000,
            trust: None,
            dependency,
        }
    }

    fn build(&self) -> Breaker {
        let builder = Breaker::builder(&self.name).fleet(true).max_failures(1).reset(self.reset);
        let builder = builder.max_reset(self.max_reset.unwrap_or(self.reset));
        let builder = builder.max_concurrent(self.max_concurrent);
        builder.probes(self.probes).max_keys(self.max_keys).build().unwrap()
    }

    fn join(&self) -> fleet::Fleet {
        fleet::join_with_quorum(&self.url, &self.namespace, self.quorum).unwrap()
    }
}

impl Replica {
    pub fn spawn(number: usize, config: &Config) -> Self {
        let mut child = spawn(
            process::Command::new(env::current_exe().unwrap())
                .args(["replica", "--exact", "--ignored", "--nocapture"])
                .env(VARIABLE, serde_json::to_string(&(number, config)).unwrap())
                .envs(config.trust.iter().map(|certificate| ("SSL_CERT_FILE", certificate)))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped()),
        );
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(RefCell::new((child, output)))
    }

    pub fn ask(&self, command: &Command) -> Status {
        let (child, output) = &mut *self.0.borrow_mut();
        let line = serde_json::to_string(command).unwrap() + "\n";
        child.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
        let reply =
            output.lines().find_map(|line| Some(line.ok()?.split_once(REPLY)?.1.to_owned()));
        serde_json::from_str(&reply.expect("the replica lives")).unwrap()
    }

    pub fn status(&self) -> Status {
        self.ask(&Command::Status)
    }

    pub fn state(&self) -> String {
        self.status().state
    }

    pub fn is_connected(&self) -> bool {
        self.status().connected
    }

    pub fn fail(&self) {
        self.ask(&Command::Fail(None));
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let (child, _) = self.0.get_mut();
        child.kill().unwrap();
        child.wait().unwrap();
    }
}

/// Returns `false` at once unless [`Replica::spawn`] started this process.
pub fn serve_if_replica() -> bool {
    static SICK: AtomicBool = AtomicBool::new(false);
    static HUNG: AtomicBool = AtomicBool::new(false);
    static OPENED_AT: Mutex<Option<Duration>> = Mutex::new(None);

    let Ok(given) = env::var(VARIABLE) else { return false };
    let (number, config): (usize, Config) = serde_json::from_str(&given).unwrap();
    #[cfg(feature = "redis-rustls")]
    #[allow(deprecated, reason = "ring builds anywhere, and a test needs no more")]
    rustls::crypto::ring::default_provider().install_default().unwrap();
    let log = config.dependency.0.join(format!("log-{}", process::id()));
    tracing_subscriber::fmt().with_writer(Arc::new(fs::File::create(&log).unwrap())).init();
    let _listening = registry::on_transition(|event| {
        if event.to == State::Open {
            *OPENED_AT.lock().unwrap() = Some(wall_clock());
        }
    });
    let call = move |breaker: &Breaker, dependency: &Dependency| {
        let _ = breaker.call(|| {
            let up = dependency.call(number);
            if HUNG.load(Relaxed) {
                thread::sleep(PATIENCE);
            }
            if up && !SICK.load(Relaxed) { Ok(()) } else { Err(()) }
        });
    };

    let mut breaker = config.build();
    let mut other = None;
    let mut guard = Some(config.join());
    for line in io::stdin().lines() {
        match serde_json::from_str(&line.unwrap()).unwrap() {
            Command::Status => {}
            Command::Call(count) => (0..count).for_each(|_| call(&breaker, &config.dependency)),
            Command::Traffic(pause) => {
                let (breaker, dependency) = (breaker.clone(), config.dependency.clone());
                let start = Instant::now();
                thread::spawn(move || {
                    while start.elapsed() < 3 * PATIENCE {
                        call(&breaker, &dependency);
                        thread::sleep(pause);
                    }
                });
            }
            Command::Fail(key) => {
                let breaker = key.map_or(breaker.clone(), |key| breaker.for_key(key));
                let _ = breaker.call(|| Err::<(), ()>(()));
            }
            Command::FailOtherKeys(count) => {
                let builder = Breaker::builder("hosts").fleet(true).max_failures(1).reset(LONG);
                let hosts = other.insert(builder.build().unwrap());
                (0..count).for_each(|key| _ = hosts.for_key(key).call(|| Err::<(), ()>(())));
            }
            Command::Saturate => std::mem::forget(breaker.acquire().unwrap()),
            Command::Sicken => SICK.store(true, Relaxed),
            Command::Hang => HUNG.store(true, Relaxed),
            #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
            Command::RefuseThreads(refuse) => {
                let sizes = fs::read_to_string("/proc/self/statm").unwrap();
                let pages: u64 = sizes.split(' ').next().unwrap().parse().unwrap();
                let (_, hard) = rlimit::Resource::AS.get().unwrap();
                let soft = if refuse { (pages + 256) * 4096 } else { hard };
                rlimit::Resource::AS.set(soft, hard).unwrap();
            }
            Command::Trip => breaker.trip(),
            Command::Close => breaker.close(),
            Command::ForceOpen => breaker.set_mode(Mode::ForcedOpen),
            Command::Rebuild => breaker = config.build(),
            Command::Share(shared) => {
                let overrides = serde_json::json!({ &config.name: { "fleet": shared } });
                registry::configure(&serde_json::from_value(overrides).unwrap()).unwrap();
            }
            Command::Leave => drop(guard.take()),
            Command::Join => guard = Some(config.join()),
        }
        let snapshot = breaker.snapshot();
        let status = Status {
            state: snapshot.state.to_string(),
            connected: snapshot.fleet_connected,
            keys: breaker.keys().into_iter().map(|(key, state)| (key, state.to_string())).collect(),
            rejections: snapshot.rejections,
            opened: snapshot.opened,
            opened_at: *OPENED_AT.lock().unwrap(),
            log: String::from_utf8_lossy(&fs::read(&log).unwrap()).into_owned(),
        };
        println!("{REPLY}{}", serde_json::to_string(&status).unwrap());
    }
    true
}
