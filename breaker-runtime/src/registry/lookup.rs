//! Finds a breaker by its name, or by the end of its path.

use crate::breaker::Breaker;
use crate::breaker::BreakerInner;
use crate::breaker::Declaration;
use crate::error::LookupError;
use crate::registry::instance::Registry;

/// Every declaration and live built breaker of this thread's realm, by name.
pub fn everything() -> Vec<Breaker> {
    let declared = Declaration::all().map(Breaker::declared);
    let mut all: Vec<Breaker> =
        declared.chain(Registry::current().built().into_iter().map(Breaker::live)).collect();
    all.sort_by_cached_key(|breaker| (breaker.name(), breaker.inner().place));
    all
}

/// A whole name wins over the end of a path, and the exact letter case over another.
pub fn find<'a>(among: &'a [Breaker], wanted: &str) -> Result<&'a Breaker, LookupError> {
    let names: Vec<String> = among.iter().map(Breaker::name).collect();
    let (trimmed, lower) = (wanted.trim(), wanted.trim().to_lowercase());
    let ends_with =
        |name: &str, end: &str| name.strip_suffix(end).is_some_and(|start| start.ends_with("::"));
    let tests: [&dyn Fn(&str) -> bool; 4] = [
        &|name| name == wanted,
        &|name| name.to_lowercase() == lower,
        &|name| ends_with(name, trimmed),
        &|name| ends_with(&name.to_lowercase(), &lower),
    ];
    let wanted = wanted.to_owned();
    for test in tests {
        let found: Vec<&Breaker> = among
            .iter()
            .zip(&names)
            .filter(|(_, name)| test(name))
            .map(|(breaker, _)| breaker)
            .collect();
        match found[..] {
            [] => {}
            [only] => return Ok(only),
            _ => {
                return Err(LookupError::Ambiguous {
                    wanted,
                    rivals: found.iter().map(|rival| with_location(&rival.inner())).collect(),
                });
            }
        }
    }
    let is_near = |name: &&String| {
        let ends = name.match_indices("::").map(|(index, _)| &name[index + 2..]);
        !breaker_options::nearest(trimmed, ends.chain([name.as_str()])).is_empty()
    };
    Err(LookupError::Unknown { wanted, near: names.iter().filter(is_near).cloned().collect() })
}

fn with_location(inner: &BreakerInner) -> String {
    format!("`{}` at {}", inner.core().name.escape_debug(), inner.place)
}
