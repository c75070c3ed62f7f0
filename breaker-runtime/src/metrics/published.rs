//! Remembers what each recorder has been told, to turn totals into increments.
//!
//! A total cannot be published as it is: statsd exporters ignore `Counter::absolute`, and
//! OpenTelemetry exporters add it to the counter each time.

use super::Series;
use smol_str::SmolStr;
use std::collections::HashMap;

/// A program has at most two recorders for each version. Only tests, with local ones, have more.
const MAX_RECORDERS: usize = 16;

/// Each recorder's address and counters, with the most recently used one last.
#[derive(Debug, Default)]
pub struct Published(Vec<(usize, Counters)>);

impl Published {
    /// A new recorder starts from zero, so it also learns of calls made before it was installed.
    pub fn counters_of(&mut self, address: usize) -> &mut Counters {
        let known = self.0.iter().position(|(known, _)| *known == address);
        let counters = known.map(|index| self.0.remove(index).1).unwrap_or_default();
        if self.0.len() == MAX_RECORDERS {
            self.0.remove(0);
        }
        self.0.push((address, counters));
        &mut self.0.last_mut().expect("one was just added").1
    }

    pub fn forget(&mut self, breaker: &str) {
        for (_, counters) in &mut self.0 {
            counters.0.remove(breaker);
        }
    }
}

/// The totals that one recorder has, by breaker name.
#[derive(Debug, Default)]
pub struct Counters(HashMap<SmolStr, HashMap<Series, u64>>);

impl Counters {
    /// Returns the increment that brings the recorder's counter up to `total`.
    pub fn advance(&mut self, breaker: &SmolStr, series: Series, total: u64) -> u64 {
        let published = self.0.entry(breaker.clone()).or_default().entry(series).or_default();
        // A total is too low for a moment while its breaker is being dropped.
        let increment = total.saturating_sub(*published);
        *published += increment;
        increment
    }
}
