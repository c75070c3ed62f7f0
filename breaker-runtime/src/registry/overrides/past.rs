//! Remembers built breakers, so that overrides can name one while it is dropped.

use super::plan::Target;
use breaker_options::Options;
use smol_str::SmolStr;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// Keeps a program that makes up names without end from filling its memory.
const MAX_NAMES: usize = 10_000;

#[derive(Debug, Default)]
pub struct PastBreakers {
    /// The latest breaker that was built under each name.
    by_name: HashMap<SmolStr, Target>,
    /// The breakers that the overrides in force name. These are kept even beyond the limit.
    named: Vec<Target>,
    /// Options are large and mostly equal, so breakers that are built in a row share them.
    last_options: Arc<Options>,
}

impl PastBreakers {
    pub fn add(&mut self, mut target: Target) {
        if self.by_name.len() < MAX_NAMES || self.by_name.contains_key(&target.name) {
            if target.declared == self.last_options {
                target.declared = Arc::clone(&self.last_options);
            }
            self.last_options = Arc::clone(&target.declared);
            self.by_name.insert(target.name.clone(), target);
        }
    }

    pub fn keep_named<'a>(&mut self, named: impl Iterator<Item = &'a Target>) {
        self.named = named.cloned().collect();
    }

    /// Lists one breaker for each remembered name that no live breaker has.
    pub fn dropped(&self, live: &[Target]) -> Vec<Target> {
        let live = live.iter().filter(|target| target.is_breaker());
        let mut seen: HashSet<&str> = live.map(|target| &*target.name).collect();
        let remembered = self.by_name.values().chain(&self.named);
        let mut dropped: Vec<Target> =
            remembered.filter(|target| seen.insert(&target.name)).cloned().collect();
        dropped.sort_by(|left, right| left.name.cmp(&right.name));
        dropped
    }
}
