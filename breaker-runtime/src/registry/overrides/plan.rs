//! Works out each breaker's settings: its own entry, over `"*"`, over what it declares.

use crate::breaker::BreakerInner;
use crate::observe::Mode;
use breaker_options::{Callers, Misplaced, Options, Placement, Setting, Settings, Value};
use smol_str::SmolStr;
use std::collections::HashMap;
use std::panic::Location;
use std::sync::Arc;

/// Something that overrides can name: a breaker, or a function that only has its own `timeout`.
#[derive(Clone, Debug)]
pub struct Target {
    pub name: SmolStr,
    pub declared: Arc<Options>,
    pub placement: Placement,
    pub location: &'static Location<'static>,
}

impl Target {
    pub fn of(inner: &BreakerInner) -> Self {
        Self {
            name: inner.core().name.clone(),
            declared: Arc::new(inner.declared),
            placement: inner.placement,
            location: inner.location,
        }
    }

    pub fn is_breaker(&self) -> bool {
        self.placement.callers != Callers::TimeoutOnly
    }

    pub fn has_timeout(&self) -> bool {
        self.declared.get(Setting::Timeout).is_some()
    }

    /// Lists why this target cannot run with these options.
    fn problems(&self, options: &Options) -> Vec<String> {
        let is_overridden =
            |setting: &Setting| options.get(*setting) != self.declared.get(*setting);
        let misplaced = Setting::ALL.into_iter().filter(is_overridden).filter_map(|setting| {
            let cause = match self.placement.check(setting, options) {
                Ok(()) if setting == Setting::Timeout && !self.has_timeout() => NO_TIMEOUT,
                Ok(()) => return None,
                Err(Misplaced::BelongsToSharedBreaker) => SHARES_A_BREAKER,
                Err(Misplaced::NeedsKey) => "has no effect on a function without `key`",
                Err(Misplaced::NeedsName) => "needs a breaker that has a `name`",
            };
            Some(format!("`{}` {cause}", setting.name()))
        });
        misplaced.chain(options.broken_rules().map(str::to_owned)).collect()
    }
}

pub const NO_TIMEOUT: &str = "can be overridden only where a function's attribute gives it as text, under that function's name";
pub const SHARES_A_BREAKER: &str =
    "belongs to the breaker that this function shares; override it under that breaker's name";

/// Overrides whose names have been resolved to whole names.
#[derive(Debug, Default)]
pub struct Plan {
    /// The entry `"*"`.
    pub wildcard: super::Options,
    /// The other entries, without their timeouts.
    pub breakers: HashMap<SmolStr, super::Options>,
    pub timeouts: HashMap<SmolStr, Value>,
}

impl Plan {
    /// Whether this breaker has an entry of its own.
    pub fn names(&self, target: &Target) -> bool {
        self.entry(target).is_some()
    }

    pub fn mode(&self, target: &Target) -> Option<Mode> {
        let own = self.entry(target).and_then(|entry| entry.mode);
        own.or(self.wildcard.mode).filter(|_| target.is_breaker())
    }

    /// Gives the target's settings, or why its own entry does not fit it. `"*"` always fits.
    pub fn settings(&self, target: &Target) -> Result<Settings, Vec<String>> {
        let options = self.options(target);
        let problems = target.problems(&options);
        if problems.is_empty() { Ok(options.settings()) } else { Err(problems) }
    }

    fn entry(&self, target: &Target) -> Option<&super::Options> {
        self.breakers.get(&target.name).filter(|_| target.is_breaker())
    }

    fn options(&self, target: &Target) -> Options {
        let mut own = self.entry(target).map(|entry| entry.settings).unwrap_or_default();
        if let Some(timeout) = self.timeouts.get(&target.name).filter(|_| target.has_timeout()) {
            own = own.with(Setting::Timeout, *timeout);
        }

        let mut options = own.over(&target.declared);
        let tunes_itself = options.tunes_itself();
        // One setting may fit only after a later one, such as a `reset` that needs a higher
        // `max_reset`. So each is tried twice.
        for setting in [Setting::ALL, Setting::ALL].into_iter().flatten() {
            let (None, Some(value)) = (own.get(setting), self.wildcard.settings.get(setting))
            else {
                continue;
            };
            let (known_problems, changed) =
                (target.problems(&options), options.with(setting, value));
            let fits =
                target.problems(&changed).iter().all(|problem| known_problems.contains(problem));
            if fits && (changed.tunes_itself() || !tunes_itself) {
                options = changed;
            }
        }
        options
    }
}
