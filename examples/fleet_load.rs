//! Measures what a fleet asks of Redis, and how fast a quorum spreads:
//! `cargo run -p breaker-tests --example fleet_load`. It starts its own `redis-server` on loopback,
//! and a process for each replica. The last row is measured while a loop keeps each core busy.

#[cfg(unix)]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/fleet/support/mod.rs"]
mod support;

fn main() {
    #[cfg(unix)]
    if !support::serve_if_replica() {
        measure::all();
    }
}

#[cfg(unix)]
mod measure {
    use crate::support::{Command, Fleet, RECORD, until};
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;
    use std::thread;
    use std::time::{Duration, Instant};

    const RESET: Duration = Duration::from_secs(5);
    const BETWEEN_CALLS: Duration = Duration::from_millis(100);
    const OUTAGES: usize = 25;

    pub fn all() {
        spread(20);
        println!(
            "replicas  dependency  commands/s  beats/s  scripts/s  reconnects  µs/script  probes/wait"
        );
        for replicas in [20, 200] {
            let fleet = Fleet::start(replicas, RESET);
            fleet.tell_all(&Command::Traffic(BETWEEN_CALLS));
            load(&fleet, "healthy", RESET);
            fleet.begin_outage();
            // From the middle of a wait, so that the span holds a whole number of probes.
            thread::sleep(RESET / 2);
            load(&fleet, "down", 4 * RESET);
            if replicas == 200 {
                with_busy_cores(|| load(&fleet, "down, busy", 4 * RESET));
            }
        }
    }

    fn with_busy_cores(measure: impl FnOnce()) {
        let done = AtomicBool::new(false);
        thread::scope(|scope| {
            // Several for each core, so that the replicas have to queue behind them.
            for _ in 0..4 * thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(|| {
                    while !done.load(Relaxed) {
                        std::hint::spin_loop();
                    }
                });
            }
            measure();
            done.store(true, Relaxed);
        });
    }

    /// From the opening that completes the quorum to that of the last replica.
    fn spread(replicas: usize) {
        let fleet = Fleet::start(replicas, Duration::from_secs(60));
        let outage = |_| {
            fleet[0].fail();
            until("the first vote is in", || fleet.server.votes(RECORD) == 1);
            let quorum = fleet[1].ask(&Command::Fail(None)).opened_at;
            // Asking the replicas at once would compete with what is being timed.
            thread::sleep(Duration::from_millis(200));
            fleet.until_all("open");
            let last = fleet.iter().filter_map(|replica| replica.status().opened_at).max();
            fleet[0].ask(&Command::Close);
            fleet.until_all("closed");
            last.zip(quorum).map(|(last, quorum)| last - quorum).expect("all have opened")
        };
        let mut times: Vec<Duration> = (0..OUTAGES).map(outage).collect();
        times.sort();
        let (median, worst) = (times[OUTAGES / 2], times[OUTAGES - 1]);
        println!(
            "quorum to all {replicas} open, {OUTAGES} times: median {median:?}, worst {worst:?}"
        );
    }

    fn load(fleet: &Fleet, dependency: &str, span: Duration) {
        fleet.server.run::<()>(&["CONFIG", "RESETSTAT"]);
        let (start, calls_before) = (Instant::now(), fleet.dependency.calls().len());
        thread::sleep(span);
        let (scripts, micros) = fleet.server.usage("evalsha");
        // A script's own `SET` is followed by a `PUBLISH`. The others are heartbeats.
        let [pings, sets, writes] =
            ["ping", "set", "publish"].map(|name| fleet.server.usage(name).0);
        let beats = pings + sets.saturating_sub(writes);
        let (seconds, calls) =
            (start.elapsed().as_secs_f64(), fleet.dependency.calls().len() - calls_before);

        let [all, beats, runs] = [beats + scripts, beats, scripts].map(|sum| sum as f64 / seconds);
        print!("{:>8}  {:<10}", fleet.len(), dependency);
        let (reconnects, _) = fleet.server.usage("subscribe");
        print!("  {all:>10.1}  {beats:>7.1}  {runs:>9.1}  {reconnects:>10}");
        if let Some(micros_each) = micros.checked_div(scripts) {
            let waits = span.div_duration_f64(RESET);
            print!("  {micros_each:>9}  {:>11.2}", calls as f64 / waits);
        }
        println!();
    }
}
