//! A call on a thread that came after many others, whose totals take longer to find.

use crate::contender::{Contender, Role};
use crate::ours::{attribute, built};
use crate::rivals;
use crate::row::{Goal, Row};
use crate::work::{Healthy, Work};
use std::sync::{Arc, Barrier};
use std::thread;

const THREADS: usize = 200;

pub fn row() -> Row {
    Row::new("Healthy call, after 200 other threads", Goal::None, || {
        gather();
        [attribute!(Healthy)].into_iter().chain(rivals::sync::<Healthy>()).collect()
    })
}

/// Each thread makes one call and then sleeps for good, so this row must come last.
fn gather() {
    let (breaker, gathered) = (built(), Arc::new(Barrier::new(THREADS + 1)));
    for _ in 0..THREADS {
        let (breaker, gathered) = (breaker.clone(), Arc::clone(&gathered));
        thread::spawn(move || {
            let _ = breaker.call(|| <Healthy>::run(0));
            gathered.wait();
            loop {
                thread::park();
            }
        });
    }
    gathered.wait();
}
