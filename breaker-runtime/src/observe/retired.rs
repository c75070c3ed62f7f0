//! The totals of built breakers that are gone, so that a metric's counter loses none of their
//! calls, and carries on when another breaker takes the name.

use crate::observe::Sums;
use crate::sync::{Mutex, lock};
use smol_str::SmolStr;
use std::collections::HashMap;

/// Past this many, names that no breaker bears are forgotten.
const MAX_NAMES: usize = 1000;

#[derive(Debug, Default)]
pub struct RetiredTotals(Mutex<HashMap<SmolStr, Sums>>);

impl RetiredTotals {
    pub fn add(&self, name: SmolStr, sums: Sums) {
        let mut names = lock(&self.0);
        let before = names.entry(name).or_default();
        *before = before.plus(sums);
    }

    /// Gives every name at least once before it is forgotten.
    pub fn collect(&self, is_in_use: impl Fn(&str) -> bool) -> HashMap<SmolStr, Sums> {
        let mut names = lock(&self.0);
        let all = names.clone();
        if names.len() > MAX_NAMES {
            names.retain(|name, _| is_in_use(name));
            names.shrink_to_fit();
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_kept_are_bounded() {
        let retired = RetiredTotals::default();
        let add = |name: usize| retired.add(name.to_string().into(), Sums::default());
        let collect = || retired.collect(|name| name == "0").len();
        (0..MAX_NAMES).for_each(add);
        assert_eq!([collect(), collect()], [MAX_NAMES; 2]);
        add(MAX_NAMES);
        assert_eq!([collect(), collect()], [MAX_NAMES + 1, 1]);
    }
}
