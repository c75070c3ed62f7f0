//! Keeps the totals of built breakers that were dropped.
//!
//! A metric's counter then includes their last calls, and continues when a new breaker takes the name.

use crate::observe::Sums;
use crate::sync::{Mutex, lock};
use smol_str::SmolStr;
use std::collections::HashMap;

/// With more names than this, those that no live breaker has are forgotten.
const MAX_NAMES: usize = 1000;

#[derive(Debug, Default)]
pub struct RetiredTotals(Mutex<HashMap<SmolStr, Sums>>);

pub struct Collected {
    pub totals: HashMap<SmolStr, Sums>,
    /// The names that are in `totals` for the last time.
    pub forgotten: Vec<SmolStr>,
}

impl RetiredTotals {
    pub fn add(&self, name: SmolStr, sums: Sums) {
        let mut names = lock(&self.0);
        let before = names.entry(name).or_default();
        *before = before.plus(sums);
    }

    pub fn collect(&self, is_in_use: impl Fn(&str) -> bool) -> Collected {
        let mut names = lock(&self.0);
        let totals = names.clone();
        if names.len() > MAX_NAMES {
            names.retain(|name, _| is_in_use(name));
            names.shrink_to_fit();
        }
        let forgotten = totals.keys().filter(|name| !names.contains_key(*name)).cloned().collect();
        Collected { totals, forgotten }
    }
}
