//! The totals of built breakers that are gone, so that a metric's counter loses none of their
//! calls, and carries on when another breaker takes the name.

use crate::sync::{Mutex, lock};
use crate::totals::Sums;
use smol_str::SmolStr;
use std::collections::HashMap;

/// Past this many, names that no breaker bears are forgotten.
const MOST_NAMES: usize = 1000;

#[derive(Debug, Default)]
pub struct Departed(Mutex<HashMap<SmolStr, Sums>>);

impl Departed {
    pub fn add(&self, name: SmolStr, sums: Sums) {
        let mut names = lock(&self.0);
        let before = names.entry(name).or_default();
        *before = before.plus(sums);
    }

    /// Gives every name at least once before it is forgotten.
    pub fn collect(&self, is_in_use: impl Fn(&str) -> bool) -> HashMap<SmolStr, Sums> {
        let mut names = lock(&self.0);
        let all = names.clone();
        if names.len() > MOST_NAMES {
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
        let departed = Departed::default();
        let add = |name: usize| departed.add(name.to_string().into(), Sums::default());
        let collect = || departed.collect(|name| name == "0").len();
        (0..MOST_NAMES).for_each(add);
        assert_eq!([collect(), collect()], [MOST_NAMES; 2]);
        add(MOST_NAMES);
        assert_eq!([collect(), collect()], [MOST_NAMES + 1, 1]);
    }
}
