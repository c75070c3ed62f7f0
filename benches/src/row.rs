//! Contenders that are timed against each other, and what came of it.

use crate::contender::{Contender, Role};

pub const ROUNDS: u64 = 15;
/// Enough to fill a window, to open a circuit, or to meet every key.
const WARM_UP_CALLS: u64 = 10_000;

#[derive(Clone, Copy)]
pub enum Goal {
    None,
    /// At least this many times as fast as the fastest rival.
    Faster(f64),
    /// At most this many times the fastest rival's time.
    Within(f64),
}

pub struct Row {
    name: &'static str,
    threads: u64,
    goal: Goal,
    contenders: fn() -> Vec<Contender>,
    check: fn(),
}

impl Row {
    pub fn new(name: &'static str, goal: Goal, contenders: fn() -> Vec<Contender>) -> Self {
        Self { name, threads: 1, goal, contenders, check: || () }
    }

    /// This row, and the same on two threads that share each breaker.
    pub fn and_two_threads(self, goal: Goal) -> [Self; 2] {
        let two = Self { threads: 2, goal, ..self };
        [self, two]
    }

    /// Asserts, after the last round, what the replies alone cannot show.
    pub fn check(self, check: fn()) -> Self {
        Self { check, ..self }
    }

    pub fn label(&self) -> String {
        match self.threads {
            1 => self.name.to_owned(),
            threads => format!("{}, {threads} threads", self.name),
        }
    }

    /// Times the contenders in turn, round by round, so that drift falls on all alike.
    pub fn measure(&self) -> Measured {
        let label = self.label();
        let contenders = (self.contenders)();
        for contender in &contenders {
            contender.warm_up(WARM_UP_CALLS);
            contender.time(self.threads, 0);
        }
        let mut samples = vec![Vec::new(); contenders.len()];
        for round in 1..=ROUNDS {
            for (contender, samples) in contenders.iter().zip(&mut samples) {
                let (role, tally) = (contender.role, contender.time(self.threads, round));
                assert_eq!(tally.unexpected, 0, "{label}: calls by {role:?} ended the wrong way");
                samples.push(tally.elapsed.as_nanos() as f64 / tally.calls as f64);
            }
        }
        (self.check)();
        let roles = contenders.iter().map(|contender| contender.role);
        let medians = roles.zip(samples.into_iter().map(median)).collect();
        Measured { label, goal: self.goal, medians }
    }
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Times are nanoseconds for one call, as one thread sees it.
pub struct Measured {
    pub label: String,
    pub goal: Goal,
    medians: Vec<(Role, f64)>,
}

impl Measured {
    pub fn time(&self, role: Role) -> Option<f64> {
        self.medians.iter().find(|(timed, _)| *timed == role).map(|(_, time)| *time)
    }

    /// The slower of the attribute and the direct call, or the layer in a row with neither.
    pub fn ours(&self) -> f64 {
        let times = [Role::Attribute, Role::Direct].into_iter().filter_map(|role| self.time(role));
        times.reduce(f64::max).or(self.time(Role::Layer)).expect("each row times this library")
    }

    pub fn rivals(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.medians.iter().filter_map(|&(role, time)| match role {
            Role::Rival(name) => Some((name, time)),
            _ => None,
        })
    }

    pub fn fastest_rival(&self) -> (&'static str, f64) {
        self.rivals().min_by(|a, b| a.1.total_cmp(&b.1)).expect("each row has a rival")
    }

    pub fn speedup(&self) -> f64 {
        self.fastest_rival().1 / self.ours()
    }
}
