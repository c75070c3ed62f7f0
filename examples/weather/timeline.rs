//! Prints each call and transition as it happens.

use breaker_runtime::{Breaker, Snapshot, State, Subscription, Transition};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Answered,
    Failed,
    TimedOut,
    Refused,
}

impl Outcome {
    const ALL: [Self; 4] = [Self::Answered, Self::Failed, Self::TimedOut, Self::Refused];

    /// The fallback hides the cause from the caller, but the breaker's totals show it.
    fn between(before: &Snapshot, after: &Snapshot) -> Self {
        if after.rejections > before.rejections {
            Self::Refused
        } else if after.timeouts > before.timeouts {
            Self::TimedOut
        } else if after.failures > before.failures {
            Self::Failed
        } else {
            Self::Answered
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Answered => "ok",
            Self::Failed => "error",
            Self::TimedOut => "timeout",
            Self::Refused => "refused",
        }
    }
}

pub struct Call {
    pub outcome: Outcome,
    pub degrees: f64,
    latency: Duration,
}

pub struct Timeline {
    pub calls: Vec<Call>,
    /// Each state that the circuit entered.
    pub entered: Vec<State>,
    breaker: Breaker,
    start: Instant,
    transitions: Receiver<Transition>,
    _listening: Subscription,
}

impl Timeline {
    pub fn start(breaker: &Breaker) -> Self {
        println!("\n  time  circuit    city       latency  outcome     shown");
        let (sender, transitions) = mpsc::channel();
        Self {
            calls: Vec::new(),
            entered: Vec::new(),
            breaker: breaker.clone(),
            start: Instant::now(),
            transitions,
            _listening: breaker.on_transition(move |event| drop(sender.send(event.clone()))),
        }
    }

    pub async fn record(&mut self, city: &str, call: impl Future<Output = reqwest::Result<f64>>) {
        let (before, began) = (self.breaker.snapshot(), Instant::now());
        let degrees = call.await.expect("the fallback answers every failure");
        let latency = began.elapsed();
        let outcome = Outcome::between(&before, &self.breaker.snapshot());

        // The change to half-open comes before the call that probes. Other changes come after.
        let (earlier, later): (Vec<_>, Vec<_>) =
            self.transitions.try_iter().partition(|event| event.to == State::HalfOpen);
        let state = earlier.last().map_or(before.state, |event| event.to);
        self.announce(earlier);
        println!(
            "{:>5.1}s  {state:<9}  {city:<7}  {:>9}  {:<7}  {degrees:>5.1} °C{}",
            (began - self.start).as_secs_f64(),
            millis(latency),
            outcome.label(),
            if outcome == Outcome::Answered { "" } else { "  fallback" },
        );
        self.announce(later);
        self.calls.push(Call { outcome, degrees, latency });
    }

    pub fn note(&self, what: &str) {
        println!("        ~~ {what}");
    }

    fn announce(&mut self, transitions: Vec<Transition>) {
        for Transition { from, to, .. } in transitions {
            let why = match (from, to) {
                (State::Closed, _) => "3 failures in a row; no call reaches the API for 5 s",
                (_, State::HalfOpen) => "the wait is over; one call may probe",
                (_, State::Open) => "the probe failed; 5 s more",
                (_, State::Closed) => "the probe succeeded",
            };
            println!("        => {}: {why}", to.to_string().to_uppercase());
            self.entered.push(to);
        }
    }

    pub fn summarise(&self, requests: usize) {
        println!("\noutcome  calls  mean latency");
        for outcome in Outcome::ALL {
            let calls = self.calls.iter().filter(|call| call.outcome == outcome);
            let count = calls.clone().count() as u32;
            let total: Duration = calls.clone().map(|call| call.latency).sum();
            let mean = total.checked_div(count).unwrap_or_default();
            println!("{:<7}  {count:>5}  {:>12}", outcome.label(), millis(mean));
        }
        let live = self.calls.iter().filter(|call| call.degrees != crate::default_temp()).count();
        let calls = self.calls.len();
        println!("\n{calls} calls: {live} live readings and {} fallbacks.", calls - live);
        println!("The API received {requests} requests, and was spared {}.", calls - requests);
    }
}

fn millis(time: Duration) -> String {
    let millis = time.as_secs_f64() * 1000.0;
    let decimals = if millis < 100.0 { 2 } else { 0 };
    format!("{millis:.decimals$} ms")
}
