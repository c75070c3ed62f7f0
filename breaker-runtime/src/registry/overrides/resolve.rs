//! Matches the names in overrides to breakers, and checks that each entry fits.

use super::plan::{NO_TIMEOUT, Plan, SHARES_A_BREAKER, Target};
use super::{Options, Overrides};
use crate::error::{ConfigError, LookupError};
use crate::registry::lookup;
use breaker_options::{Setting, Settings, Value};
use smol_str::SmolStr;
use std::collections::HashMap;

const WILDCARD: &str = "*";

/// Gives the plan, and the settings of each target under it.
pub fn plan(
    overrides: &Overrides,
    targets: &[Target],
) -> Result<(Plan, Vec<Settings>), ConfigError> {
    let mut resolver = Resolver { targets, plan: Plan::default(), written_as: HashMap::new() };
    let entries = overrides.0.iter();
    let mut problems: Vec<String> =
        entries.filter_map(|(name, options)| resolver.add(name, options).err()).collect();

    let mut settings = Vec::new();
    for target in targets {
        let written = resolver.written_as.get(&Subject::Breaker(&target.name));
        let name = written.copied().unwrap_or(&target.name);
        match resolver.plan.settings(target) {
            Ok(fitting) => settings.push(fitting),
            Err(causes) => problems.extend(causes.iter().map(|it| ConfigError::problem(name, it))),
        }
    }
    // Breakers that have one name usually have the same problem.
    problems.dedup();
    ConfigError::check(problems)?;
    Ok((resolver.plan, settings))
}

/// What an entry sets. Two entries must not set the same thing.
#[derive(PartialEq, Eq, Hash)]
enum Subject<'a> {
    EveryBreaker,
    Breaker(&'a str),
    Timeout(&'a str),
}

struct Resolver<'a> {
    targets: &'a [Target],
    plan: Plan,
    written_as: HashMap<Subject<'a>, &'a str>,
}

impl<'a> Resolver<'a> {
    /// A function on a shared breaker may have nearly the same name as that breaker. So `timeout`,
    /// which belongs to the function, is resolved apart from the options of the breaker.
    fn add(&mut self, written: &'a str, options: &Options) -> Result<(), String> {
        if written.trim() == WILDCARD {
            self.plan.wildcard = options.clone();
            return self.claim(Subject::EveryBreaker, written);
        }
        let rest = Options { settings: options.settings.without(Setting::Timeout), ..*options };
        if rest != Options::default() {
            self.add_breaker_options(written, rest)?;
        }
        match options.settings.get(Setting::Timeout) {
            Some(timeout) => self.add_timeout(written, timeout),
            // An empty entry changes nothing, but a wrong name is still an error.
            None if *options == Options::default() => {
                self.resolve(written, |_| true).map(drop).map_err(|error| error.to_string())
            }
            None => Ok(()),
        }
    }

    fn add_breaker_options(&mut self, written: &'a str, options: Options) -> Result<(), String> {
        let name = self.resolve(written, Target::is_breaker).map_err(|error| {
            let first =
                Setting::ALL.into_iter().find(|setting| options.settings.get(*setting).is_some());
            self.explain(written, &error, first.map_or("mode", Setting::name), SHARES_A_BREAKER)
        })?;
        self.plan.breakers.insert(SmolStr::new(name), options);
        self.claim(Subject::Breaker(name), written)
    }

    fn add_timeout(&mut self, written: &'a str, timeout: Value) -> Result<(), String> {
        // If the name means one breaker, its timeout must not go to a function with another.
        let breaker = self.resolve(written, Target::is_breaker).ok();
        let is_other_breaker = |target: &Target| {
            target.is_breaker() && breaker.is_some_and(|name| name != target.name)
        };
        let name = self
            .resolve(written, |target| target.has_timeout() && !is_other_breaker(target))
            .map_err(|error| self.explain(written, &error, Setting::Timeout.name(), NO_TIMEOUT))?;
        self.plan.timeouts.insert(SmolStr::new(name), timeout);
        self.claim(Subject::Timeout(name), written)
    }

    fn resolve(
        &self,
        written: &str,
        include: impl Fn(&Target) -> bool,
    ) -> Result<&'a str, LookupError> {
        let included = self.targets.iter().filter(|target| include(target));
        let candidates: Vec<_> = included.map(|target| (&*target.name, target.location)).collect();
        lookup::resolve(&candidates, written)
    }

    /// Words a failed lookup. If the name exists but cannot take the option, `cause` says why.
    fn explain(&self, written: &str, error: &LookupError, option: &str, cause: &str) -> String {
        match (error, self.resolve(written, |_| true)) {
            (LookupError::Ambiguous { .. }, _) => error.to_string(),
            (_, Err(unknown @ LookupError::Unknown { .. })) => unknown.to_string(),
            _ => ConfigError::problem(written, format_args!("`{option}` {cause}")),
        }
    }

    fn claim(&mut self, subject: Subject<'a>, written: &'a str) -> Result<(), String> {
        self.written_as.insert(subject, written).map_or(Ok(()), |other| {
            let cause = format!("it is also given as `{}`; keep one", other.escape_debug());
            Err(ConfigError::problem(written, cause))
        })
    }
}
